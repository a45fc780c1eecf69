"""The rows that a keyed mode displaces from an Access table, as Arrow rows that give the same values back."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import pyarrow as pa
from pyopenvba.access import RowId, Table
from pyopenvba.access import _tdef as types
from pyopenvba.access._tdef import ColumnDef

from exports.common.groups import in_groups
from exports.common.rows import Rows
from exports.writers.access import keys
from exports.writers.access.values import EPOCH
from exports.writers.checks import match_columns
from exports.writers.serials import DAY

ARROW_TYPES = {
    **dict.fromkeys((types.TYPE_BYTE, types.TYPE_INT, types.TYPE_LONG, types.TYPE_BIGINT), pa.int64()),
    **dict.fromkeys((types.TYPE_FLOAT, types.TYPE_DOUBLE), pa.float64()),
    **dict.fromkeys((types.TYPE_TEXT, types.TYPE_MEMO, types.TYPE_GUID), pa.string()),
    types.TYPE_COMPLEX: pa.int64(),
    types.TYPE_BOOLEAN: pa.bool_(),
    types.TYPE_MONEY: pa.decimal128(19, 4),
    types.TYPE_DATETIME: pa.timestamp("us"),
}


def hand_over(table: Table, rows: Sequence[RowId], receiver: Callable[[pa.RecordBatch], None]) -> None:
    """Gives the receiver these rows as they are now, with every column of the table."""
    for group in in_groups(rows):
        records = [keys.record_of(table, table.fetch_row(row.page, row.slot) or b"") for row in group]
        arrays = [_array(column, [record[column.name] for record in records]) for column in table.columns]
        receiver(pa.RecordBatch.from_arrays(arrays, list(table.column_names)))


def records_of(rows: Rows, table: Table) -> Iterator[dict[str, Any]]:
    """Streams rows that were handed over, as pyopenvba takes them."""
    places = match_columns(rows.schema.names, table.column_names, f"the table {table.name!r}")
    columns = [table.columns[place] for place in places.values()]
    for batch in rows.batches():
        for values in zip(*map(_values, columns, batch.columns), strict=True):
            yield {column.name: value for column, value in zip(columns, values, strict=True)}


def _array(column: ColumnDef, values: list[Any]) -> pa.Array:
    if column.type_code == types.TYPE_NUMERIC:
        return pa.array(values, pa.decimal128(38, column.scale))
    if column.type_code in (types.TYPE_DATETIME, types.TYPE_GUID):
        convert = _micros if column.type_code == types.TYPE_DATETIME else str
        values = [None if value is None else convert(value) for value in values]
    return pa.array(values, ARROW_TYPES.get(column.type_code, pa.binary()))


def _values(column: ColumnDef, array: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(array.type):
        return [None if micros is None else _serial(micros) for micros in array.cast(pa.int64()).to_pylist()]
    if column.type_code == types.TYPE_GUID:
        return [text and uuid.UUID(text) for text in array.to_pylist()]
    return array.to_pylist()


def _micros(serial: float) -> int:
    """Before 30 December 1899, days count backwards but times still forwards."""
    days = int(serial)
    return (days + EPOCH) * DAY + round(abs(Fraction(serial) - days) * DAY)


def _serial(micros: int) -> float:
    days, time = divmod(micros, DAY)
    return days - EPOCH + (-1 if days < EPOCH else 1) * (time / DAY)
