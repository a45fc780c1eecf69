"""Declares the record type `delimited`."""

from collections.abc import Iterator

from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.delimited.settings import DelimitedSettings
from processes.extract.record_type import MessageTest, RecordType, can_join_lines, is_one_line
from processes.extract.settings import CommonSettings, TextSettings, codec_name


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.delimited.reader import read

    return read(source, layout.narrowed_to(DelimitedSettings), limits, summary)


def _propose(source: Source, limits: Limits, text: TextSettings) -> DelimitedSettings:
    from processes.extract.delimited.proposing import propose_delimited

    return propose_delimited(source, limits, text)


def _one_record_test(layout: CommonSettings) -> MessageTest | None:
    """A message is one record if it is one line, with no open quote or escape that would run on into the next."""
    settings = layout.narrowed_to(DelimitedSettings)
    quote, codec = settings.field_optionally_enclosed_by, codec_name(settings.encoding)
    if settings.record_delimiter or settings.escape not in (None, quote or '"') or not can_join_lines(settings):
        return None
    if any(settings.other_records()):
        return None
    return lambda message: is_one_line(message) and not (quote and message.count(quote.encode(codec)) % 2)


DELIMITED = RecordType(
    name="delimited",
    label="Delimited text (CSV)",
    settings=DelimitedSettings,
    extensions=(".csv", ".tsv", ".tab", ".psv"),
    read=_read,
    propose=_propose,
    is_streamed=True,
    is_read_ahead=True,
    may_have_decimal_commas=True,
    one_record_test=_one_record_test,
)
