"""Finding a table's rows by their keys, and keeping its relationships whole."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
from pyopenvba.access import RowId, Table
from pyopenvba.access._lval import read_long_value
from pyopenvba.access._rows import LongValueRef, decode_scalar, decode_text, split_row
from pyopenvba.access._tdef import TYPE_BOOLEAN, TYPE_DATETIME, TYPE_MEMO, ColumnDef

from exports.common.errors import DataError
from exports.writers.access.database import Database
from exports.writers.access.values import python_values
from exports.writers.serials import DAY

Key = tuple[object, ...]


def stored_keys(table: Table, columns: Sequence[ColumnDef]) -> Iterator[tuple[Key, RowId]]:
    """Streams the key and the place of each row in the table."""
    for page, slot, data in table.raw_rows():
        stored = split_row(table.definition, data).values
        yield key_in({c.name: _stored(table, c, stored.get(c.number)) for c in columns}, columns), RowId(page, slot)


def stored_records(table: Table) -> Iterator[tuple[dict[str, Any], RowId]]:
    """Streams the values and the place of each row in the table."""
    return ((record_of(table, data), RowId(page, slot)) for page, slot, data in table.raw_rows())


def record_of(table: Table, data: bytes) -> dict[str, Any]:
    """A stored row's values as pyopenvba takes them. A Date/Time is its number of days."""
    stored = split_row(table.definition, data).values
    return {column.name: _stored(table, column, stored.get(column.number)) for column in table.columns}


def key_in(record: Mapping[str, Any], columns: Sequence[ColumnDef]) -> Key:
    """A record's values in these columns, comparable with those of `keys_of`."""
    return tuple(_moment(record.get(c.name)) if c.type_code == TYPE_DATETIME else record.get(c.name) for c in columns)


def keys_of(values: Mapping[str, pa.Array], columns: Sequence[ColumnDef]) -> list[Key]:
    """The key of each of our rows, comparable with those of `stored_keys`."""
    parts = []
    for column in columns:
        part = python_values(column, values[column.name])
        parts.append([_moment(serial) for serial in part] if column.type_code == TYPE_DATETIME else part)
    return list(zip(*parts, strict=True))


def check_relationships(database: Database, table: str) -> None:
    """Refuses a row that has no match in a related table, which pyopenvba does not check.

    Deletes are not cascaded: another table's rows are never removed.
    """
    for link in database.relationships():
        if not link.enforced or table.lower() not in (link.table.lower(), link.referenced_table.lower()):
            continue
        if not database.find(link.table) or not database.find(link.referenced_table):
            continue
        known = set(_as_access_compares(database.table(link.referenced_table), link.referenced_columns))
        for key in _as_access_compares(database.table(link.table), link.columns):
            if None not in key and key not in known:
                shown = ", ".join(f"{name} = {str(part)!r}" for name, part in zip(link.columns, key, strict=True))
                raise DataError(
                    f"A row of {link.table!r} ({shown}) would have no match in {link.referenced_table!r}, "
                    "which their relationship requires. Export the missing row first, or use `upsert` to keep it."
                )


def _as_access_compares(table: Table, names: Sequence[str]) -> Iterator[Key]:
    for key, _ in stored_keys(table, [table.definition.column(name) for name in names]):
        yield tuple(part.lower().rstrip(" ") if isinstance(part, str) else part for part in key)


def _stored(table: Table, column: ColumnDef, raw: bytes | None) -> object:
    if column.type_code == TYPE_BOOLEAN:
        return raw is not None
    if raw is None:
        return None
    if column.type_code == TYPE_DATETIME:
        return struct.unpack("<d", raw)[0]
    value = decode_scalar(column, raw)
    if not isinstance(value, LongValueRef):
        return value
    data = read_long_value(table.database.store, value)
    return decode_text(data) if column.type_code == TYPE_MEMO else data


def _moment(serial: float | None) -> int | None:
    """A Date/Time in microseconds. Access's own sum for a whole second may differ from ours in its last bit."""
    if serial is None:
        return None
    micros = round(serial * DAY)
    second = round(micros, -6)
    return second if abs(micros - second) <= 2 else micros
