"""Declares the record type `fixed_width_text`."""

from collections.abc import Iterator

from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.fixed_text.settings import FixedTextSettings
from processes.extract.record_type import MessageTest, RecordType, can_join_lines, is_one_line
from processes.extract.settings import CommonSettings


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.fixed_text.reader import read

    return read(source, layout.narrowed_to(FixedTextSettings), limits, summary)


def _one_record_test(layout: CommonSettings) -> MessageTest | None:
    settings = layout.narrowed_to(FixedTextSettings)
    return is_one_line if can_join_lines(settings) and not any(settings.other_records()) else None


FIXED_TEXT = RecordType(
    name="fixed_width_text",
    label="Fixed-width text",
    settings=FixedTextSettings,
    read=_read,
    has_ruler=True,
    one_record_test=_one_record_test,
)
