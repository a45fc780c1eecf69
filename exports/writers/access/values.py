"""Our columns in the types of an Access table's, exactly or not at all. Both writers start from these."""

import uuid
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyopenvba.access import _tdef as types
from pyopenvba.access._tdef import ColumnDef
from pyopenvba.access._validate import default_value
from pyopenvba.access_read import AccessError

from exports.common.errors import DataError
from exports.common.rows import Rows
from exports.writers.access.editor import Editor
from exports.writers.checks import match_columns
from exports.writers.columns import Column, columns_of, numbered_batches
from exports.writers.serials import DAY, LAST_DAY, NO_YEAR_10000, UNIX, days_and_times, with_time
from exports.writers.text import as_text, bytes_of, holds_any, utf16_length

EPOCH = (date(1899, 12, 30) - UNIX).days
FIRST_DAY = (date(100, 1, 1) - UNIX).days
LONGEST_VALUE = (1 << 24) - 1
MOST_MONEY = Decimal("922337203685477.5807")
GUID = r"^(\{[0-9A-Fa-f]{8}(-?[0-9A-Fa-f]{4}){4}[0-9A-Fa-f]{8}\}|[0-9A-Fa-f]{8}(-?[0-9A-Fa-f]{4}){4}[0-9A-Fa-f]{8})$"
PLAIN_TYPES = {
    types.TYPE_BOOLEAN: pa.bool_(),
    types.TYPE_BYTE: pa.uint8(),
    types.TYPE_INT: pa.int16(),
    types.TYPE_LONG: pa.int32(),
    types.TYPE_BIGINT: pa.int64(),
    types.TYPE_FLOAT: pa.float32(),
    types.TYPE_DOUBLE: pa.float64(),
    types.TYPE_MONEY: pa.decimal128(19, 4),
}


class FittedRows:
    """Our rows in a table's types, by the table's own column names."""

    def __init__(self, table: Editor, rows: Rows) -> None:
        self.table = table
        self.rows = rows
        places = match_columns(rows.schema.names, table.column_names, f"the table {table.name!r}")
        self.targets = {name: table.columns[place] for name, place in places.items()}
        self.notes: dict[str, None] = {}

    def batches(self) -> Iterator[tuple[int, pa.RecordBatch, dict[str, pa.Array]]]:
        """Streams each batch with the number of rows before it, and its fitted columns."""
        for before, batch in numbered_batches(self.rows):
            yield before, batch, {self.targets[c.name].name: self.fitted(c) for c in columns_of(batch, before)}

    def fitted(self, column: Column) -> pa.Array:
        return self._fitted(column, self.targets[column.name])

    def completed(self, values: dict[str, pa.Array], before: int) -> dict[str, pa.Array]:
        """The values of new rows, with AutoNumbers and the table's defaults for the columns that we lack."""
        table, count, whole = self.table, len(next(iter(values.values()))), dict(values)
        rules = table.rules()
        for target in table.columns:
            name, default = target.name, rules.defaults.get(target.name)
            if target is table.counter:
                whole[name] = self._numbered(values.get(name), count)
            elif name in values:
                continue
            elif target.type_code == types.TYPE_GUID and (
                target.flags & types.COLUMN_AUTONUMBER_GUID or "genguid" in (default or "").lower()
            ):
                whole[name] = pa.array([str(uuid.uuid4()) for _ in range(count)])
            elif default is not None:
                whole[name] = self.default(target, count, before)
            elif name in rules.required and target.type_code != types.TYPE_BOOLEAN:
                raise DataError(f"The table {table.name!r} requires the column {name!r}, which the export lacks.")
        return whole

    def default(self, target: ColumnDef, count: int, before: int) -> pa.Array:
        """A column's default, for that many rows."""
        value = _default(target.name, self.table.rules().defaults[target.name])
        return self._fitted(Column(target.name, pa.repeat(value, count), before), target)

    def _numbered(self, given: pa.Array | None, count: int) -> pa.Array:
        """Fills the gaps in an AutoNumber column, counting on from the greatest number so far."""
        given = pa.nulls(count, pa.int32()) if given is None else given
        greatest = pc.max(given).as_py()
        last = self.table.last_number if greatest is None else max(self.table.last_number, greatest)
        self.table.last_number = last + given.null_count
        if self.table.last_number >= 1 << 31:
            raise DataError(f"The table {self.table.name!r} has run out of AutoNumbers.")
        fresh = last + np.cumsum(given.is_null().to_numpy(zero_copy_only=False))
        return pc.coalesce(given, pa.array(fresh, pa.int32()))

    def _fitted(self, column: Column, target: ColumnDef) -> pa.Array:
        code, values = target.type_code, column.values
        if code == types.TYPE_BOOLEAN or (target.name in self.table.rules().required and not target.auto_number):
            kind = "a Yes/No column" if code == types.TYPE_BOOLEAN else "a required column"
            column.refuse_any(values.is_null(), f"does not fit {kind}. Fill it in, or change the column in Access.")
        column.refuse_non_finite("Access")
        if code in (types.TYPE_TEXT, types.TYPE_MEMO):
            return _text(column, target)
        if code == types.TYPE_DATETIME:
            return self._serials(column)
        if code == types.TYPE_GUID:
            text = as_text(values)
            column.refuse_any(pc.invert(pc.match_substring_regex(text, GUID)), "is not a Replication ID (GUID).")
            return text
        if code in (types.TYPE_OLE, types.TYPE_BINARY):
            return _binary(column, target)
        return _number(column, target)

    def _serials(self, column: Column) -> pa.Array:
        """Casts to days since 30 December 1899. Before it, days count backwards but times still forwards."""
        kind = column.values.type
        if pa.types.is_time(kind):
            micros = pc.add(column.values.cast(pa.time64("us")).view(pa.int64()), EPOCH * DAY)
        else:
            zone = getattr(kind, "tz", None)
            micros = column.cast(pa.timestamp("us", zone), "a Date/Time column").view(pa.int64())
            if zone:
                self.notes[f"Column {column.name!r}: Access has no time zones, so the times are in UTC."] = None
        filled = micros.fill_null(0).to_numpy()
        days, time = days_and_times(filled)
        column.refuse_any(pa.array((days < FIRST_DAY) | (days > LAST_DAY)), "is outside Access's years 100 to 9999.")
        if (time != filled % DAY).any():
            self.notes[f"Column {column.name!r}: Access {NO_YEAR_10000}"] = None
        if (time % 1000).any():
            self.notes[f"Column {column.name!r}: Access shows whole seconds, and may round finer digits."] = None
        serials = np.where(days < EPOCH, -1, 1) * with_time(np.abs(days - EPOCH), time)
        return pa.array(serials, mask=micros.is_null().to_numpy(zero_copy_only=False))


def python_values(target: ColumnDef, values: pa.Array) -> list[Any]:
    """Fitted values as pyopenvba takes them."""
    if target.type_code == types.TYPE_GUID:
        return [None if text is None else uuid.UUID(text) for text in values.to_pylist()]
    return values.to_pylist()


def _default(name: str, expression: str) -> pa.Scalar:
    try:
        value = {"yes": True, "no": False}.get(expression.lower().strip("= "), ...)
        value = default_value(expression) if value is ... else value
    except AccessError:
        raise DataError(f"The default {expression} of {name!r} cannot be worked out. Export that column.") from None
    return pa.scalar(value.replace(microsecond=0) if isinstance(value, datetime) else value)


def _text(column: Column, target: ColumnDef) -> pa.Array:
    text = as_text(column.values)
    most = (LONGEST_VALUE if target.is_long_value else target.length) // 2
    reason = f"is longer than the {most:,} characters of this column. Shorten it, or widen the column in Access."
    lengths = utf16_length(text)
    column.refuse_any(pc.greater(lengths, most), reason)
    if holds_any(bytes_of(text), "\ufeff"):
        # In UTF-16 it is the mark by which Access knows compressed text.
        column.refuse_any(pc.starts_with(text, "\ufeff"), "starts with a byte order mark, which Access would misread.")
    if target.is_fixed:
        return pc.binary_join_element_wise(text, pc.binary_repeat(" ", pc.subtract(most, lengths)), "")
    return text


def _binary(column: Column, target: ColumnDef) -> pa.Array:
    data = column.cast(pa.binary(), "a binary column")
    most = LONGEST_VALUE if target.is_long_value else target.length
    column.refuse_any(pc.greater(pc.binary_length(data), most), f"is longer than the {most:,} bytes of this column.")
    if target.is_fixed:
        return pa.array([None if v is None else v.ljust(most, b"\0") for v in data.to_pylist()], pa.binary())
    return data


def _number(column: Column, target: ColumnDef) -> pa.Array:
    code, described = target.type_code, target.type_name
    if code == types.TYPE_NUMERIC:
        kind, described = pa.decimal128(target.precision, target.scale), f"Decimal({target.precision},{target.scale})"
    elif code in PLAIN_TYPES:
        kind = PLAIN_TYPES[code]
    else:
        raise DataError(f"The column {target.name!r} is of the type {described}, which cannot be written.")
    values = column.values
    # Access counts true as -1.
    if pa.types.is_boolean(values.type) and code not in (types.TYPE_BOOLEAN, types.TYPE_BYTE):
        column = Column(column.name, pc.negate(values.cast(pa.int8())), column.before)
    elif pa.types.is_integer(values.type) and code == types.TYPE_BOOLEAN:
        column = Column(column.name, pc.if_else(pc.equal(values, -1), 1, values), column.before)
    fitted = column.cast(kind, f"a column of the type {described}")
    if code == types.TYPE_MONEY:
        column.refuse_any(pc.greater(pc.abs(fitted), MOST_MONEY), "does not fit a column of the type Currency.")
    return fitted
