"""Keeps the sums of a file's amounts, to tell which rows a total adds up."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from exports.common.casts import is_number
from processes.extract.field import Field
from processes.extract.values.convert import Converter
from processes.extract.values.number_spelling import readings
from processes.extract.values.numbers import evident_decimal_mark
from processes.extract.values.text import to_mask

Floats = NDArray[np.float64]
Columns = Mapping[str, pa.Array]
# So many values tell whether a column of text holds numbers.
FIRST_VALUES = 12
# Text is summed only once a row may be a total. Until then so much of it is kept, and earlier sums are not known.
KEPT_BYTES = 8 * 1024**2
# A total is compared with the sums since so many earlier ones.
MOST_STARTS = 1000
NEGATIVE_MARKS: dict[Literal["DR", "CR"], str] = {"DR": r"(?i)\d ?D[RB]\b", "CR": r"(?i)\d ?CR\b"}
DURATION = r"^ *(?P<sign>-?)(?P<hours>\d{1,9}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))? *$"


@dataclass(frozen=True)
class Mark:
    """A place between two rows: how many rows stand above it, how many of those are records, and their sums."""

    row: int
    records: int
    sums: Mapping[str, float]


class RunningSums:
    """The sums of the records so far, and the marks at which a group may start: the top, and each total."""

    def __init__(self, has_semicolons: bool) -> None:
        self.mark = Mark(0, 0, {})
        self._starts = [self.mark]
        self._usual_mark = "," if has_semicolons else "."
        self._holds_numbers: dict[str, bool] = {}
        self._negative_marks: dict[str, Literal["DR", "CR"]] = {}
        self._unsummed: list[Columns] = []
        # The columns whose first rows were dropped before they were summed.
        self.unknown: set[str] = set()

    def is_amount(self, name: str, column: pa.Array) -> bool:
        """Whether a column holds numbers, by its type or else by its first values. Codes such as 007 are none."""
        if not pa.types.is_string(column.type):
            return is_number(column.type)
        if name not in self._holds_numbers and (first := _first_values(column)):
            numbers = [text for text in first if readings(text) and not (text[0] == "0" and text[1:2].isdigit())]
            numbers += [text for text in first if re.match(DURATION, text)]
            self._holds_numbers[name] = len(numbers) * 2 > len(first)
        return self._holds_numbers.get(name, False)

    def pass_over(self, columns: Columns, count: int) -> None:
        """Add rows among which there is no total."""
        typed = {name: float(pc.sum(each).as_py() or 0) for name, each in columns.items() if is_number(each.type)}
        self._add(typed, count)
        self._unsummed.append({name: each for name, each in columns.items() if pa.types.is_string(each.type)})
        if len(self._starts) > 1:
            self.catch_up()
        elif sum(each.get_total_buffer_size() for kept in self._unsummed for each in kept.values()) > KEPT_BYTES:
            self.unknown.update(self._unsummed.pop(0))

    def catch_up(self) -> None:
        """Sum the text that has been kept."""
        for columns in self._unsummed:
            self._add({name: float(np.nansum(each)) for name, each in self.amounts(columns).items()}, 0)
        self._unsummed.clear()

    def amounts(self, columns: Columns) -> dict[str, Floats]:
        """Give the columns that hold numbers as floats, with NaN for what is none."""
        return {name: self._floats(name, column) for name, column in columns.items() if self.is_amount(name, column)}

    def starts(self) -> Iterator[Mark]:
        """Yield the marks at which a group may start, the latest first."""
        yield from self._starts[: -MOST_STARTS - 1 : -1]
        yield from self._starts[: len(self._starts) > MOST_STARTS]

    def close_group(self, start: Mark | None, below: Mark) -> None:
        """Note a total that adds up the rows from `start`. Groups within those rows are over."""
        while start and len(self._starts) > 1 and self._starts[-1].row > start.row:
            self._starts.pop()
        self._starts.append(below)

    def _add(self, sums: Mapping[str, float], count: int) -> None:
        before = self.mark
        added = {name: before.sums.get(name, 0) + value for name, value in sums.items()}
        self.mark = Mark(before.row + count, before.records + count, {**before.sums, **added})

    def _floats(self, name: str, column: pa.Array) -> Floats:
        if pa.types.is_string(column.type):
            if any(re.match(DURATION, text) for text in _first_values(column)):
                return _hours(column)
            has_commas = (evident_decimal_mark(column) or self._usual_mark) == ","
            mark = self._negative_mark(name, column)
            field = Field(type="float", decimal_separator="," if has_commas else ".", negative_mark=mark)
            column = Converter(field)(column)[0]
        return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))

    def _negative_mark(self, name: str, column: pa.Array) -> Literal["DR", "CR"] | None:
        """A mark that a column has alone makes its amounts negative. With both marks, the sums fit either way."""
        for mark, pattern in NEGATIVE_MARKS.items():
            if name not in self._negative_marks and pc.any(pc.match_substring_regex(column, pattern)).as_py():
                self._negative_marks[name] = mark
        return self._negative_marks.get(name)


def adds_up(value: float, name: str, start: Mark, end: Mark, share: float = 0) -> bool:
    """Whether a value is a column's sum between two marks, but for the error of floats or else this `share`."""
    low, high = start.sums.get(name, 0), end.sums.get(name, 0)
    # Each addition may be off in its last bit. They are made a chunk at a time, which bounds how far that adds up.
    error = 1e-16 * min(max(end.row, 1000), 100_000) * max(abs(low), abs(high), 1e4)
    return math.isclose(value, high - low, rel_tol=share, abs_tol=error)


def _hours(column: pa.Array) -> Floats:
    """Read durations such as 30:15 as hours."""
    parts = pc.extract_regex(column, DURATION)
    hours, minutes, seconds = (
        pc.utf8_lpad(pc.struct_field(parts, name), 1, "0").cast(pa.float64()).to_numpy(zero_copy_only=False)
        for name in ("hours", "minutes", "seconds")
    )
    signs = np.where(to_mask(pc.equal(pc.struct_field(parts, "sign"), "-")), -1, 1)
    return np.asarray(signs * (hours + minutes / 60 + seconds / 3600))


def _first_values(column: pa.Array) -> list[str]:
    texts = (text.strip() for text in column.drop_null()[: 8 * FIRST_VALUES].to_pylist())
    return [text for text in texts if text][:FIRST_VALUES]
