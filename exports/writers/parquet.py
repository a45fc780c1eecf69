"""Parquet. A file cannot grow, so appending copies its rows first."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from exports.common.errors import DataError
from exports.common.rows import Rows
from exports.writers.checks import emptying_refused, match_columns, would_empty
from exports.writers.columns import BATCH_ROWS, Column, numbered_batches
from exports.writers.contract import WriteRequest, Written
from exports.writers.matching import Comparison, find_delivered

GROUP_BYTES = 16 << 20
SAMPLE_ROWS = 4096


def write(destination: Path, request: WriteRequest, name: str) -> Written:
    """Writes a file. For `append` it starts with the existing file's rows, and keeps their types."""
    rows, existing = request.rows, request.existing
    _refuse_emptying(request)
    if existing and request.if_exists == "append":
        with existing.open("rb") as file:
            old = _opened(file, existing)
            schema = old.schema_arrow
            _store(destination, schema, chain(old.iter_batches(), _in_schema(rows, schema, existing.name)))
    else:
        _store(destination, rows.schema, rows.batches())
    return Written(rows.count)


def take_back(destination: Path, request: WriteRequest, name: str) -> Written:
    """Copies the existing file without the rows of a delivery."""
    existing, taken = request.existing, request.take_back[0]
    assert existing
    with existing.open("rb") as file:
        old = _opened(file, existing)
        schema = old.schema_arrow
        comparison = Comparison(
            lambda: _spelt(old.iter_batches(BATCH_ROWS)), lambda: _spelt(_in_schema(taken.rows, schema, existing.name))
        )
        gone = find_delivered(taken, [comparison], existing.name)
        _store(destination, schema, _without(old.iter_batches(), gone))
    return Written(0, taken_back=taken.rows.count)


def check(trial: Path, request: WriteRequest, name: str) -> None:
    """Tries the rows against the file that they are appended to.

    Only the types of an existing file can refuse a value.
    """
    _refuse_emptying(request)
    if request.existing and request.if_exists == "append":
        with request.existing.open("rb") as file:
            schema = _opened(file, request.existing).schema_arrow
        for _ in _in_schema(request.rows, schema, request.existing.name):
            pass


def _refuse_emptying(request: WriteRequest) -> None:
    if request.existing and would_empty(request):
        with request.existing.open("rb") as file:
            if _opened(file, request.existing).metadata.num_rows:
                raise emptying_refused(request.existing.name)


def _spelt(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[object, ...]]:
    """Streams rows as plain values. Dates, times and decimals are text, which is quicker and has no range to pass."""
    for batch in batches:
        columns = (
            values.cast(pa.string())
            if pa.types.is_temporal(values.type) or pa.types.is_decimal(values.type)
            else values
            for values in batch.columns
        )
        yield from zip(*(values.to_pylist() for values in columns), strict=True)


def _without(batches: Iterable[pa.RecordBatch], gone: np.ndarray) -> Iterator[pa.RecordBatch]:
    start = 0
    for batch in batches:
        yield batch.filter(pa.array(~gone[start : start + batch.num_rows]))
        start += batch.num_rows


def _opened(file: BinaryIO, path: Path) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(file)
    except pa.ArrowInvalid:
        raise DataError(f"{path.name} is not a Parquet file, or is damaged. Move it away, or change `path`.") from None


def _store(destination: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """Writes the batches in row groups of about `GROUP_BYTES`."""
    rest = iter(batches)
    first = list(islice(rest, 1))
    repeating = _repeating_columns(first[0]) if first else []
    with destination.open("wb") as file, pq.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        group, size = [], 0
        for batch in chain(first, rest):
            group.append(batch)
            size += batch.nbytes
            if size >= GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group, schema))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group, schema))


def _repeating_columns(batch: pa.RecordBatch) -> list[str]:
    """Names the columns that are worth a dictionary. For the others it takes thrice the time, and saves no room."""
    sample = batch.slice(0, SAMPLE_ROWS)
    repeating = []
    for name, values in zip(sample.schema.names, sample.columns, strict=True):
        # An existing file may have nested columns, whose values Arrow cannot count.
        with suppress(pa.ArrowNotImplementedError):
            repeating += [name] * (len(values.unique()) <= SAMPLE_ROWS // 2)
    return repeating


def _in_schema(rows: Rows, schema: pa.Schema, target: str) -> Iterator[pa.RecordBatch]:
    """Streams our rows in an existing file's columns and types."""
    ours = {place: name for name, place in match_columns(rows.schema.names, schema.names, target).items()}
    for before, batch in numbered_batches(rows):
        arrays = []
        for place, field in enumerate(schema):
            values = batch[ours[place]] if place in ours else pa.nulls(batch.num_rows, field.type)
            column = Column(ours.get(place, field.name), values, before)
            if not field.nullable:
                column.refuse_any(values.is_null(), f"is not allowed: {target} requires this column.")
            arrays.append(column.cast(field.type, f"the type {field.type} that {target} has for it"))
        yield pa.RecordBatch.from_arrays(arrays, schema=schema)
