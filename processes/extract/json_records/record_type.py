"""Declares the record type `json`."""

from collections.abc import Iterator

from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.json_records.settings import JsonSettings
from processes.extract.record_type import RecordType
from processes.extract.settings import CommonSettings, TextSettings


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.json_records.reader import read

    return read(source, layout.narrowed_to(JsonSettings), limits, summary)


def _propose(source: Source, limits: Limits, text: TextSettings) -> JsonSettings:
    from processes.extract.json_records.proposing import propose_json

    return propose_json(source, text)


JSON = RecordType(
    name="json",
    label="JSON",
    settings=JsonSettings,
    extensions=(".json", ".jsonl", ".ndjson"),
    read=_read,
    propose=_propose,
    is_streamed=True,
    has_keyed_records=True,
    has_nested_columns=True,
)
