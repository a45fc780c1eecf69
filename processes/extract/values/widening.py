"""Finds one schema for batches that differ. Columns match by name; a type widens without loss, or else to text."""

from collections.abc import Callable, Iterator
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from processes.extract.field import MAX_PRECISION
from processes.extract.values.text import as_text

# A float holds every whole number of this many digits.
FLOAT_DIGITS = 15


class Widening:
    """Gathers the columns and types of batches, to give the schema that holds them all."""

    def __init__(self) -> None:
        # By column, the types that held values, and the type to fall back on if none did.
        self._types: dict[str, set[pa.DataType]] = {}
        self._fallback: dict[str, pa.DataType] = {}

    def __len__(self) -> int:
        return len(self._types)

    def meet(self, batch: pa.RecordBatch) -> None:
        """Note a batch's columns and their types."""
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            types = self._types.setdefault(name, set())
            if column.null_count < len(column):
                types.add(column.type)
            if not pa.types.is_null(column.type):
                self._fallback.setdefault(name, column.type)

    def schema(self, batches: Callable[[], Iterator[pa.RecordBatch]]) -> pa.Schema:
        """Give the schema for all batches so far. It reads them again only to measure numbers of several types."""
        mixed = [name for name, types in self._types.items() if len(types) > 1 and all(map(_is_number, types))]
        digits = dict.fromkeys(mixed, 0)
        for batch in batches() if mixed else ():
            for name in digits.keys() & batch.schema.names:
                digits[name] = max(digits[name], _whole_digits(batch[name]))
        fields = []
        for name, types in self._types.items():
            # A JSON key that is null in some records and an object in the others is just its nested columns.
            if name in self._fallback or not any(other.startswith(f"{name}.") for other in self._types):
                fields.append((name, _widest(types or {self._fallback.get(name, pa.string())}, digits.get(name, 0))))
        return pa.schema(fields)


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Cast a batch to a widened schema. Columns that it lacks are null."""
    if batch.schema == schema:
        return batch
    present = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = [_widen(present.get(field.name), field.type, len(batch)) for field in schema]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _widen(column: pa.Array | None, kind: pa.DataType, count: int) -> pa.Array:
    if column is None or column.null_count == count:
        return pa.nulls(count, kind)
    if column.type == kind:
        return column
    if pa.types.is_string(kind):
        return as_text(column)
    if pa.types.is_integer(column.type) and pa.types.is_decimal(kind):
        # Arrow would refuse a type that has no room for all of int64, whatever the values.
        column = column.cast(pa.decimal128(MAX_PRECISION, 0))
    return column.cast(kind)


def _widest(types: set[pa.DataType], whole_digits: int) -> pa.DataType:
    if len(types) == 1:
        return next(iter(types))
    if types == {pa.int64(), pa.float64()} and whole_digits <= FLOAT_DIGITS:
        return pa.float64()
    if all(map(_is_number, types)) and pa.float64() not in types:
        scale = max(getattr(kind, "scale", 0) for kind in types)
        if whole_digits + scale <= MAX_PRECISION:
            return pa.decimal128(MAX_PRECISION, scale)
    if types == {pa.date32(), pa.timestamp("us")}:
        return pa.timestamp("us")
    if all(pa.types.is_timestamp(kind) and kind.tz for kind in types):
        return pa.timestamp("us", "UTC")
    return pa.string()


def _is_number(kind: pa.DataType) -> bool:
    return bool(kind in (pa.int64(), pa.float64()) or pa.types.is_decimal(kind))


def _whole_digits(column: pa.Array) -> int:
    if column.null_count == len(column) or pa.types.is_floating(column.type):
        return 0
    return max(Decimal(extreme).adjusted() + 1 for extreme in pc.min_max(column).as_py().values())
