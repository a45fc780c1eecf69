"""Decodes the columns of a block of fixed-width records, each after those that its place or its use goes by."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from exports.common.errors import DataError
from processes.extract.fixed_width.column import Column, Conditions, values_of
from processes.extract.fixed_width.numbers import Decoded, Mask
from processes.extract.fixed_width.settings import FixedWidthSettings
from processes.extract.fixed_width.strings import DEFAULT_PADDING

# The column at fault, if one is, and the reason.
Fault = tuple[str, str]
# No record is so long, and sums of such counts still fit 64 bits.
MOST_OCCURRENCES = 2**24


class Records(Protocol):
    """A block of fixed-width records, whose columns are decoded one at a time."""

    @property
    def unit(self) -> str: ...

    @property
    def positions(self) -> NDArray[np.int64]: ...

    @property
    def is_cut_short(self) -> bool: ...

    def __len__(self) -> int: ...

    def __getitem__(self, which: slice | Mask) -> Self: ...

    def moved(self, shifts: NDArray[np.int64]) -> Self:
        """The records without so much of their starts."""

    def decode(self, column: Column) -> Decoded: ...

    def reason(self, index: int, column: Column) -> str:
        """Why `decode` found this value invalid."""

    def faults(self) -> dict[int, str]:
        """The records that are bad as a whole, with the reasons."""

    def misfits(self, columns: Mapping[str, Column]) -> dict[int, str]:
        """The records whose length contradicts a count among these columns, with the reasons."""

    def raw(self, index: int) -> str:
        """The record as a reject shows it."""

    def rewritten(self, raw: str) -> Self:
        """This one record with other content, which is spelled as `raw` gives it. A DataError if it is none."""

    def text(self, index: int) -> str:
        """The record as a check's pattern sees it."""


class Decoder:
    """Decodes each column once. `faults` has the first fault that was met in each record, by its index."""

    def __init__(self, records: Records, columns: Mapping[str, Column], layout: FixedWidthSettings) -> None:
        self.faults: dict[int, Fault] = {}
        # How many invalid values were read as null.
        self.nulled = 0
        self._records = records
        self._columns = columns
        self._layout = layout
        self._values: dict[str, pa.Array] = {}
        self._counts: dict[str, NDArray[np.int64]] = {}
        self._moved: dict[tuple[tuple[str, int], ...], Records] = {(): records}

    def values(self, name: str) -> pa.Array:
        if name not in self._values:
            self._values[name] = self._decode(name, self._columns[name])
        return self._values[name]

    def meets(self, conditions: Conditions) -> Mask:
        """Tell which records have these values."""
        is_met = np.ones(len(self._records), bool)
        for name, choices in conditions.items():
            is_met &= has_values(name, self.values(name), choices, self._layout)
        return is_met

    def _decode(self, name: str, column: Column) -> pa.Array:
        moves = tuple(column.moved_by.items())
        if moves not in self._moved:
            self._moved[moves] = self._records.moved(np.sum([self.count(other) * size for other, size in moves], 0))
        records = self._moved[moves]
        values, invalid = records.decode(column)
        if column.depends_on or column.when:
            in_use = self.meets(column.when)
            if column.depends_on:
                in_use &= self.count(column.depends_on) >= column.occurrence
            values, invalid = null_where_not(in_use, values), invalid & in_use
        if column.null_if_invalid:
            self.nulled += int(invalid.sum())
            return null_where_not(~invalid, values)
        if invalid.any():
            for index in set(np.flatnonzero(invalid).tolist()) - self.faults.keys():
                self.faults[index] = (name, records.reason(index, column))
        return values

    def count(self, name: str) -> NDArray[np.int64]:
        """Decode the column that counts a table's occurrences. A count beyond the table is a fault."""
        if name not in self._counts:
            values = self.values(name)
            counts = values.cast(pa.float64(), safe=False).fill_null(0).to_numpy()
            occurrences = (column.occurrence for column in self._columns.values() if column.depends_on == name)
            room = max(occurrences, default=MOST_OCCURRENCES)
            if not self._columns[name].null_if_invalid:
                for index in np.flatnonzero((counts < 0) | (counts > room)).tolist():
                    reason = f"The count is {values[index]}, but the table holds 0 to {room}."
                    self.faults.setdefault(index, (name, reason))
            self._counts[name] = counts.clip(0, MOST_OCCURRENCES).astype(np.int64)
        return self._counts[name]


def null_where_not(keep: Mask, values: pa.Array) -> pa.Array:
    """Give the values, with null for those not kept."""
    return values if keep.all() else pc.if_else(pa.array(keep), values, pa.scalar(None, values.type))


def has_values(name: str, values: pa.Array, choices: str | tuple[str, ...], layout: FixedWidthSettings) -> Mask:
    """Tell which of a column's values are among those that a condition names."""
    wanted = _as_values(name, values_of(choices), values.type, layout)
    return np.asarray(pc.is_in(values, wanted).to_numpy(zero_copy_only=False), bool)


def _as_values(name: str, choices: Iterable[str], kind: pa.DataType, layout: FixedWidthSettings) -> pa.Array:
    if kind == pa.string():
        padding = DEFAULT_PADDING if layout.padding_character is None else layout.padding_character
        return pa.array([choice.strip(padding) for choice in choices], kind)
    try:
        return pa.array([Decimal(choice) for choice in choices]).cast(kind)
    except pa.ArrowInvalid:
        raise DataError(f"The column {name!r} cannot hold {', '.join(choices)}.") from None
