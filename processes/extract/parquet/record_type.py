"""Declares the record type `parquet`."""

from collections.abc import Iterator

from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.record_type import RecordType
from processes.extract.settings import CommonSettings


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.parquet.reader import read

    return read(source, layout, limits)


PARQUET = RecordType(
    name="parquet",
    label="Parquet",
    settings=CommonSettings,
    extensions=(".parquet", ".parq"),
    read=_read,
    is_read_ahead=True,
    has_stated_types=True,
    has_nested_columns=True,
    is_binary=True,
)
