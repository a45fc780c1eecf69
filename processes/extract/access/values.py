"""Decodes the columns of an Access table."""

import math
import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial

import pyarrow as pa
from pyopenvba.access import AccessDatabase, Table
from pyopenvba.access import _tdef as types
from pyopenvba.access._complex import decode_file_data
from pyopenvba.access._lval import read_long_value
from pyopenvba.access._rows import EPOCH, decode_long_value_ref, decode_scalar, decode_text, split_row
from pyopenvba.access._tdef import ColumnDef
from pyopenvba.access_read import AccessError

from exports.common.errors import DataError
from exports.writers.serials import DAY
from processes.extract.field import MAX_PRECISION
from processes.extract.typed_rows import Decoded, Fault, json_text

Stored = Sequence[bytes | None]
Decoder = Callable[[Stored], Decoded]
LONG_VALUES = (types.TYPE_MEMO, types.TYPE_OLE)
# In a column's further flags.
CALCULATED = 0xC0
PLAIN_TYPES = {
    **dict.fromkeys((types.TYPE_BYTE, types.TYPE_INT, types.TYPE_LONG, types.TYPE_BIGINT), pa.int64()),
    types.TYPE_MONEY: pa.decimal128(19, 4),
    types.TYPE_DOUBLE: pa.float64(),
    types.TYPE_BINARY: pa.binary(),
}


def decoder_for(database: AccessDatabase, table: Table, column: ColumnDef) -> Decoder:
    """Give what decodes a column's stored values."""
    code, scalar = column.type_code, partial(decode_scalar, column)

    def long_value(stored: bytes) -> bytes:
        return read_long_value(database.store, decode_long_value_ref(stored))

    if column.misc_flags & CALCULATED == CALCULATED:
        raise DataError(f"The column {column.name!r} is calculated, and cannot be read. Put it in `exclude_columns`.")
    if code == types.TYPE_BOOLEAN:
        return lambda stored: (pa.array([value is not None for value in stored], pa.bool_()), {})
    if code == types.TYPE_FLOAT:
        # By way of its shortest text, 0.1 stays 0.1.
        return _then(scalar, pa.float32(), lambda values: values.cast(pa.string()).cast(pa.float64()))
    if code == types.TYPE_DATETIME and _holds_only_times(table, column):
        return _then(_moment, pa.timestamp("us"), lambda values: values.cast(pa.time64("us")))
    if code == types.TYPE_DATETIME:
        return _then(_moment, pa.timestamp("us"), _dates_if_midnight)
    if code == types.TYPE_EXTENDED_DATETIME:
        return partial(_decoded, _extended_moment, pa.timestamp("us"))
    if code == types.TYPE_COMPLEX:
        lists = _lists(database, table, column)
        return lambda stored: (json_text([lists.get(value and scalar(value)) for value in stored]), {})
    if code == types.TYPE_NUMERIC:
        return partial(_decoded, scalar, pa.decimal128(MAX_PRECISION, column.scale))
    if code == types.TYPE_GUID:
        return partial(_decoded, lambda stored: str(scalar(stored)), pa.string())
    if code == types.TYPE_TEXT:
        return partial(_decoded, _text, pa.string())
    if code == types.TYPE_MEMO:
        return partial(_decoded, lambda stored: _text(long_value(stored)), pa.string())
    if code == types.TYPE_OLE:
        return partial(_decoded, long_value, pa.binary())
    return partial(_decoded, scalar, PLAIN_TYPES.get(code, pa.binary()))


def _decoded(decode: Callable[[bytes], object], kind: pa.DataType, stored: Stored) -> Decoded:
    values: list[object] = []
    faults = {}
    for value in stored:
        try:
            values.append(None if value is None else decode(value))
        except (AccessError, ValueError, OverflowError, struct.error) as error:
            faults[len(values)] = Fault((value or b"").hex(), f"The stored value cannot be read: {error}.")
            values.append(None)
    return pa.array(values, kind), faults


def _then(decode: Callable[[bytes], object], kind: pa.DataType, change: Callable[[pa.Array], pa.Array]) -> Decoder:
    def decoded(stored: Stored) -> Decoded:
        values, faults = _decoded(decode, kind, stored)
        return change(values), faults

    return decoded


def _text(stored: bytes) -> str:
    # Compressed text that never switches to UTF-16 is Latin-1, which the library would go through byte by byte.
    return stored[2:].decode("latin-1") if stored.startswith(b"\xff\xfe") and 0 not in stored else decode_text(stored)


def _moment(stored: bytes) -> datetime:
    """Days count from 30 December 1899, backwards too, but the time of day always counts forwards."""
    serial = struct.unpack("<d", stored)[0]
    time = abs(serial - int(serial)) * DAY
    # The float is too coarse for some whole seconds, which would come out a microsecond short.
    is_round = abs(time - round(time, -3)) <= math.ulp(serial) * DAY
    return EPOCH + timedelta(int(serial), microseconds=round(time, -3 if is_round else 0))


def _extended_moment(stored: bytes) -> datetime:
    """Date/Time Extended is text: the days since the year 1, and the tenths of microseconds since midnight."""
    days, ticks = map(int, stored.split(b":")[:2])
    if ticks % 10:
        raise ValueError("it has seven decimal places, and times here have six")
    return datetime(1, 1, 1) + timedelta(days, microseconds=ticks // 10)


def _dates_if_midnight(moments: pa.Array) -> pa.Array:
    """Access has one type for dates and moments. Should a later batch have a time, the column widens again."""
    dates = moments.cast(pa.date32(), safe=False)
    return dates if dates.cast(moments.type) == moments else moments


def _holds_only_times(table: Table, column: ColumnDef) -> bool:
    """Whether no value has a day, which is how Access holds a time of day."""
    has_any = False
    for _, _, row in table.raw_rows():
        if stored := split_row(table.definition, row).values[column.number]:
            if not 0 <= struct.unpack("<d", stored)[0] < 1:
                return False
            has_any = True
    return has_any


def _lists(database: AccessDatabase, table: Table, column: ColumnDef) -> dict[object, list[object]]:
    """Give a column's attachments, or its several values, by the number that a row has in their place."""
    spec = next((each for each in table.complex_columns() if each.column == column.name), None)
    if spec is None:
        raise DataError(f"The values of the column {column.name!r} cannot be found. Put it in `exclude_columns`.")
    lists: dict[object, list[object]] = defaultdict(list)
    for row in database.table(spec.flat_table).rows():
        own = {name: value for name, value in row.items() if name not in (spec.key_column, spec.id_column)}
        if spec.is_attachment and isinstance(data := row["FileData"], bytes):
            own = {"name": row["FileName"], "data": decode_file_data(data)[1]}
        lists[row[spec.key_column]].append(own.get("Value", own))
    return lists
