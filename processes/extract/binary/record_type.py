"""Declares the record type `fixed_width_binary`."""

from collections.abc import Iterator

from processes.extract.binary.settings import BinarySettings
from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.record_type import MessageTest, RecordType
from processes.extract.settings import CommonSettings


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.binary.reader import read

    return read(source, layout.narrowed_to(BinarySettings), limits, summary)


def _one_record_test(layout: CommonSettings) -> MessageTest | None:
    settings = layout.narrowed_to(BinarySettings)
    if any(settings.other_records()) or settings.record_format != "fixed":
        return None
    return lambda message: len(message) == settings.record_width


# A sample alone does not tell the columns. Its proposal is made from a copybook, in `copybook`.
BINARY = RecordType(
    name="fixed_width_binary",
    label="Mainframe binary",
    settings=BinarySettings,
    read=_read,
    is_read_ahead=True,
    is_binary=True,
    one_record_test=_one_record_test,
)
