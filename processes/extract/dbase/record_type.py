"""Declares the record type `dbase`."""

from collections.abc import Iterator

from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.record_type import RecordType
from processes.extract.settings import CommonSettings, TextSettings


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.dbase.reader import read

    return read(source, layout.narrowed_to(TextSettings), limits, summary)


DBASE = RecordType(
    name="dbase",
    label="dBase or FoxPro",
    settings=TextSettings,
    extensions=(".dbf",),
    read=_read,
    is_streamed=True,
    has_stated_types=True,
    is_binary=True,
)
