"""Turns a query's rows into Arrow batches of one schema, with no value changed."""

import builtins
import pickle
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from types import NoneType

import pyarrow as pa

from exports.common.casts import NAIVE, NUMBER, ZONED, cast_exactly, first_fault
from exports.common.errors import DataError
from exports.databases.columns import Result, kind_of
from exports.databases.fitting import quote_value

FAULTS = (ValueError, TypeError, OverflowError)
TYPE_BY_CLASS = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    bytes: pa.binary(),
    date: pa.date32(),
    time: pa.time64("us"),
}
WIDEST = 38
LARGEST_EXACT_FLOAT = 2**53


def to_batches(result: Result, schema: pa.Schema | None = None) -> Generator[pa.RecordBatch, None, None]:
    """Streams a result as at least one batch, in `schema` or else in types that hold all its values."""
    if not result.names:
        raise DataError("The query gives no columns. Write a SELECT.")
    if repeated := [name for index, name in enumerate(result.names) if name in result.names[:index]]:
        raise DataError(f"The query gives two columns named {repeated[0]!r}. Rename one of them with AS.")
    if schema is not None and schema.names != result.names:
        raise DataError("The query no longer gives the columns that it gave when its batches were made.")
    if schema is not None:
        singles = zip(result.types, schema.types, strict=True)
        yield from _batches(result, [own if own == pa.float32() else given for own, given in singles], result.chunks)
    elif result.types_are_hints or any(type is None for type in result.types):
        yield from _batches_with_inferred_types(result)
    else:
        yield from _batches(result, result.types, result.chunks)


def _batches_with_inferred_types(result: Result) -> Iterator[pa.RecordBatch]:
    """Works the types out from the values. The last row may decide, so all wait in a temporary file."""
    finders = [_TypeFinder(type, result.types_are_hints) for type in result.types]
    with tempfile.TemporaryFile() as file:
        count = 0
        for chunk in result.chunks:
            for finder, values in zip(finders, zip(*chunk, strict=True), strict=True):
                finder.see(values)
            pickle.dump(list(map(tuple, chunk)), file)
            count += 1
        file.seek(0)
        yield from _batches(result, [finder.type() for finder in finders], (pickle.load(file) for _ in range(count)))


def _batches(
    result: Result, types: Sequence[pa.DataType], chunks: Iterator[Sequence[Sequence[object]]]
) -> Iterator[pa.RecordBatch]:
    before = 0
    for chunk in chunks:
        columns = zip(result.names, types, zip(*chunk, strict=True), strict=True)
        yield pa.record_batch([_array_or_refuse(*column, before) for column in columns], names=result.names)
        before += len(chunk)
    if not before:
        yield pa.record_batch([_array((), type) for type in types], names=result.names)


def _array_or_refuse(name: str, type: pa.DataType, values: Sequence[object], before: int) -> pa.Array:
    with suppress(*FAULTS):
        return _array(values, type)
    index, _ = first_fault(len(values), lambda length: _array(values[:length], type))
    raise DataError(
        f"Row {before + index + 1:,} of the query, column {name!r}: {quote_value(values[index])} is not a valid "
        f"{kind_of(type)} here. In the query, cast the column to text, or make such values null with NULLIF."
    )


def _array(values: Sequence[object], type: pa.DataType) -> pa.Array:
    """A driver's values as an array of that type. Raises one of `FAULTS` rather than change a value."""
    if type == pa.float32():
        # 0.1 in a 4-byte float is meant as 0.1, not as 0.10000000149.
        return pa.array(values, type).cast(pa.string()).cast(pa.float64())
    classes = set(map(builtins.type, values)) - {NoneType}
    if classes == {str}:
        text = pa.array(values, pa.string())
        if pa.types.is_floating(type):
            return text.cast(type)
        return cast_exactly(text, type)
    if classes <= {Decimal} and pa.types.is_decimal(type):
        return pa.array(values, type)
    if type == pa.binary():
        return pa.array(values, type)
    if len(classes) > 1 or type == pa.string() or Decimal in classes:
        if classes == {int, float} and type == pa.float64():
            return pa.array(values, type)
        return cast_exactly(pa.array(map(_as_text, values), pa.string()), type)
    return cast_exactly(pa.array(values), type)


def _as_text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode()
    return None if value is None else format(value, "f") if isinstance(value, Decimal) else str(value)


class _TypeFinder:
    """Finds the type that holds all of a column's values."""

    def __init__(self, declared: pa.DataType | None, is_hint: bool) -> None:
        self.declared = declared
        self.is_hint = is_hint
        self.classes: set[builtins.type] = set()
        self.whole_digits = self.scale = self.largest = 0
        self.all_numbers = True
        self.zoned = False

    def see(self, values: Sequence[object]) -> None:
        if self.declared is not None and not self.is_hint:
            return
        present = [value for value in values if value is not None]
        classes = set(map(type, present))
        self.classes |= classes
        if self.declared is not None:
            try:
                _array(values, self.declared)
            except FAULTS:
                self.declared = None
        if int in classes:
            self.largest = max(self.largest, *(abs(value) for value in present if isinstance(value, int)))
        if datetime in classes:
            self.zoned = getattr(present[0], "tzinfo", None) is not None
        if not self.is_hint and self.all_numbers and bytes not in classes:
            self._measure(present)

    def _measure(self, values: list[object]) -> None:
        for text in map(_as_text, values):
            if not text or not NUMBER.fullmatch(text):
                self.all_numbers = False
                return
            whole, _, fraction = text.lstrip("-0").partition(".")
            self.whole_digits, self.scale = max(self.whole_digits, len(whole)), max(self.scale, len(fraction))

    def type(self) -> pa.DataType:
        if self.declared is not None:
            return self.declared
        if self.classes == {int, float} and self.largest <= LARGEST_EXACT_FLOAT:
            return pa.float64()
        if self.classes == {datetime}:
            return ZONED if self.zoned else NAIVE
        if bytes in self.classes:
            return pa.binary()
        if len(self.classes) == 1 and (only := next(iter(self.classes))) in TYPE_BY_CLASS:
            return TYPE_BY_CLASS[only]
        if not self.is_hint and self.all_numbers and self.whole_digits + self.scale <= WIDEST:
            return pa.decimal128(WIDEST, self.scale)
        return pa.string()
