"""dBase tables. New files are dBase III; an existing file keeps its own fields, version and code page."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from exports.common.errors import DataError
from exports.writers.checks import emptying_refused, would_empty
from exports.writers.columns import BATCH_BYTES, numbered_batches
from exports.writers.contract import WriteRequest, Written
from exports.writers.dbase.fields import match_fields, new_fields
from exports.writers.dbase.header import Field, Header, check_editable, new_encoding, new_header, read_header
from exports.writers.dbase.records import DELETED, encode, keys_of

END_OF_FILE = b"\x1a"
LARGEST_FILE = 2 << 30


@dataclass(frozen=True)
class _Table:
    """The file that is being written: its header, its field for each of our columns, and its old records."""

    request: WriteRequest
    header: Header
    targets: Mapping[str, Field]
    # The file whose records are kept.
    source: Path | None = None

    def new_records(self) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
        step = BATCH_BYTES // self.header.record_length
        for before, batch in numbered_batches(self.request.rows):
            for start in range(0, batch.num_rows, step):
                part = batch.slice(start, step)
                yield part, encode(part, before + start, self.header, self.targets)

    def old_records(self) -> Iterator[np.ndarray]:
        if self.source is None:
            return
        length, count = self.header.record_length, self.header.count
        step = BATCH_BYTES // length
        with self.source.open("rb") as file:
            file.seek(len(self.header.raw))
            for start in range(0, count, step):
                yield np.frombuffer(file.read(min(step, count - start) * length), np.uint8).reshape(-1, length)

    def keys(self, records: np.ndarray) -> list[tuple[object, ...]]:
        return keys_of(records, [self.targets[name] for name in self.request.keys])


def write(destination: Path, request: WriteRequest, name: str) -> Written:
    """Writes a file with our rows and, unless the mode is `overwrite`, the existing file's records."""
    table = _table(request)
    header = table.header
    # With `update` no row is added, and with the other keyed modes it is only known afterwards how many are.
    if request.if_exists in ("overwrite", "append"):
        _check_size((header.count + request.rows.count) * header.record_length)
    with destination.open("w+b") as file:
        file.write(header.raw)
        written = _update(file, table) if request.if_exists in ("update", "upsert") else _append(file, table)
        size = file.seek(0, 2) - len(header.raw)
        _check_size(size)
        file.write(END_OF_FILE)
        file.seek(0)
        file.write(header.with_count(size // header.record_length))
    return replace(written, notes=tuple(_notes(table)))


def _table(request: WriteRequest) -> _Table:
    rows, existing = request.rows, request.existing
    if existing and request.if_exists != "overwrite":
        header = read_header(existing, request.options.encoding)
        check_editable(header, existing)
        return _Table(request, header, match_fields(rows.schema.names, header.fields, existing.name), existing)
    if existing and would_empty(request) and read_header(existing, None).count:
        raise emptying_refused(existing.name)
    encoding = new_encoding(request.options.encoding)
    fields = new_fields(rows, encoding, will_grow=request.if_exists != "overwrite")
    return _Table(request, new_header(fields, encoding), dict(zip(rows.schema.names, fields, strict=True)))


def _check_size(size: int) -> None:
    if size >= LARGEST_FILE:
        raise DataError("A dbf file holds 2 GB at most. Export fewer rows or columns, or use another format.")


def _notes(table: _Table) -> Iterator[str]:
    for name, field in table.targets.items():
        if field.name.lower() != name.lower():
            yield f"Column {name!r} is named {field.name!r} in the dbf file."
    if table.source is None and table.header.encoding == "utf-8":
        yield "A dbf header has no mark for utf-8, so its readers must be told the encoding."


def _append(file: BinaryIO, table: _Table) -> Written:
    """Writes the old records and then ours. For `replace`, old ones that have one of our keys are left out."""
    replaced = set()
    if table.request.if_exists == "replace":
        replaced = {key for _, records in table.new_records() for key in table.keys(records)}
    deleted = 0
    for records in table.old_records():
        if replaced:
            doomed = np.array([key in replaced for key in table.keys(records)]) & (records[:, 0] != DELETED)
            deleted += int(doomed.sum())
            records = records[~doomed]
        file.write(records.tobytes())
    for _, records in table.new_records():
        file.write(records.tobytes())
    return Written(table.request.rows.count, deleted=deleted)


def _update(file: BinaryIO, table: _Table) -> Written:
    """Writes the old records, and changes those that match a key. For `upsert`, our other rows are added."""
    request, length = table.request, table.header.record_length
    places: dict[tuple[object, ...], list[int]] = {}
    for records in table.old_records():
        start = file.tell()
        keys = table.keys(records)
        for index in np.flatnonzero(records[:, 0] != DELETED).tolist():
            places.setdefault(keys[index], []).append(start + index * length)
        file.write(records.tobytes())
    ours = np.zeros(length, bool)
    for field in table.targets.values():
        ours[field.span] = True
    updated = unmatched = 0
    for batch, records in table.new_records():
        others = []
        for index, key in enumerate(table.keys(records)):
            if key not in places:
                others.append(index)
            for place in places.get(key, ()):
                file.seek(place)
                old = np.frombuffer(file.read(length), np.uint8)
                file.seek(place)
                file.write(np.where(ours, records[index], old).tobytes())
                updated += 1
        if request.if_exists == "upsert":
            file.seek(0, 2)
            file.write(records[others].tobytes())
        elif others:
            request.unmatched(batch.take(others))
            unmatched += len(others)
    return Written(request.rows.count - unmatched, updated=updated, unmatched=unmatched)
