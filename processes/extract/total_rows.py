"""Finds subtotals and totals among a file's rows, for every reader.

No one sign is proof: a firm may be called Total, and a small number may be a sum by chance. So a row is judged by its
label, by whether it adds up a group of rows, and by whether it leaves empty what records fill.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import takewhile

import numpy as np
import pyarrow as pa

from processes.extract.header_finding import DATE
from processes.extract.headers import VALUE
from processes.extract.running_sums import Columns, Floats, Mark, RunningSums, adds_up
from processes.extract.total_labels import Label, labelled_rows
from processes.extract.values.text import Mask, offsets_of, to_mask

TOTAL = (
    "This is a totals row: it adds up other rows. Set `total_rows` to skip to leave such rows out, or to keep if they "
    "are records. For a last row, `num_trailer_lines` does too."
)
WRONG_TOTAL = (
    "This is labelled as a total, but is not the sum of its rows. Some may be missing. "
    "If it is a record, set `total_rows` to keep."
)
# A column that so many of the records fill is one that a total leaves empty.
USUALLY = 0.9
# A total that is off by this share is still a total, and a wrong one.
NEARLY = 0.005
# Once so many labelled rows were records and none a total, the label alone does not make a row worth a look.
MANY_RECORDS = 1000
LAST_ROWS = 3


@dataclass(frozen=True)
class _Group:
    """The rows between two marks, with the names of the numbers that are their sums."""

    start: Mark
    end: Mark
    summed: list[str]

    @property
    def size(self) -> int:
        return self.end.records - self.start.records


class TotalRowFinder:
    """Judges one file's rows. It needs each chunk in turn."""

    def __init__(self, expects_totals: bool, has_semicolons: bool) -> None:
        self._sums = RunningSums(has_semicolons)
        self._has_totals = expects_totals
        self._labelled_records = 0
        self._rows = 0
        self._empty: Counter[str] = Counter()

    def find(self, columns: Columns, texts: Columns) -> dict[int, bool]:
        """Find a chunk's totals, and tell of each whether its sums are right.

        `columns` are all of the file's, with numbers converted where a field says how. A label may be in `texts`.
        """
        count = len(next(iter(columns.values()), ()))
        labels = labelled_rows(texts)
        is_empty = {name: _is_empty(column) for name, column in columns.items()}
        suspects = sorted({*labels, *self._rows_of_numbers_alone(columns, is_empty)})
        self._rows += count - len(suspects)
        self._empty.update(
            {name: np.count_nonzero(mask) - int(mask[suspects].sum()) for name, mask in is_empty.items()}
        )
        is_hollow = np.zeros(count, bool)
        for name in (name for name in columns if suspects and self._empty[name] <= (1 - USUALLY) * self._rows):
            is_hollow |= is_empty[name]
        is_wary = self._has_totals or self._labelled_records < MANY_RECORDS
        suspects = [
            row for row in suspects if is_hollow[row] or (row in labels and (is_wary or row >= count - LAST_ROWS))
        ]
        if self._has_totals or suspects:
            self._sums.catch_up()
        if not suspects:
            self._sums.pass_over(columns, count)
            return {}
        rows = _Rows(columns, texts, self._sums.amounts(columns), labels, self._sums.mark)
        totals = {}
        for index in suspects:
            row = _Suspect(rows, index, bool(is_hollow[index]))
            group = self._best_group(row)
            if row.numbers and self._is_total(row, group):
                totals[index] = bool(group and row.fits(group))
                rows.leave_out(index)
                self._sums.close_group(group.start if group else None, rows.mark(index + 1))
                self._has_totals = True
            else:
                self._labelled_records += 1
        self._sums.mark = rows.mark(count)
        return totals

    def _rows_of_numbers_alone(self, columns: Columns, is_empty: dict[str, Mask]) -> list[int]:
        """Find the rows that have nothing but numbers, where others have more."""
        if not any(mask.any() for mask in is_empty.values()):
            return []
        others = [mask for name, mask in is_empty.items() if not self._sums.is_amount(name, columns[name])]
        return list(np.flatnonzero(np.logical_and.reduce(others)).tolist()) if others else []

    def _best_group(self, row: "_Suspect") -> _Group | None:
        """Find the rows of which most of the row's numbers are sums."""
        best = None
        for start, end in row.spans(self._sums.starts()):
            summed = [name for name, value in row.numbers.items() if adds_up(value, name, start, end)]
            is_telling = any(row.numbers[name] for name in summed) or (
                row.is_hollow and len(summed) == len(row.numbers)
            )
            if end.records > start.records and is_telling and len(summed) > (len(best.summed) if best else 0):
                best = _Group(start, end, summed)
                if len(summed) == len(row.numbers):
                    break
        return best

    def _is_total(self, row: "_Suspect", group: _Group | None) -> bool:
        label, adds_all = row.label, bool(group and row.fits(group, is_strict=True))
        if label is None:
            adds_all &= not row.counts_on
            empties = len(row.cells) - len(row.numbers)
            return bool(group and adds_all and group.size > 1 and group.size + empties + len(group.summed) >= 5)
        is_bare, is_plain = not label.rest, not label.rest or row.names_its_group
        if row.has_own_date or (row.counts_on and not row.is_hollow):
            return False
        if label.is_sure and (is_plain or row.is_alone):
            return True
        if row.is_hollow and (is_plain or (row.is_alone and (group or self._has_totals))):
            return True
        if group and adds_all and (is_plain or row.is_alone):
            return group.size > 1 or (row.is_alone and (is_plain or self._has_totals))
        if self._has_totals and (row.is_alone or (group and group.size > 1 and is_plain)):
            return True
        return is_bare and row.is_alone and self._is_nearly_sum(row)

    def _is_nearly_sum(self, row: "_Suspect") -> bool:
        end = row.rows.mark(row.index)
        return any(
            name in self._sums.unknown or (end.records > 1 and adds_up(value, name, Mark(0, 0, {}), end, NEARLY))
            for name, value in row.numbers.items()
        )


class _Rows:
    """One chunk, with the sums above each row. Totals are left out from the top down."""

    def __init__(
        self,
        columns: Columns,
        texts: Columns,
        amounts: dict[str, Floats],
        labels: dict[int, tuple[str, Label]],
        top: Mark,
    ) -> None:
        self.amounts, self.labels, self.top = amounts, labels, top
        self.cells = {name: texts.get(name, column) for name, column in columns.items()}
        self.count = len(next(iter(columns.values())))
        self.labelled = np.array(sorted(labels), np.int64)
        self._above = {name: np.concatenate([[0], np.nancumsum(each)]) for name, each in amounts.items()}
        self._base = {name: top.sums.get(name, 0) for name in amounts}
        self._left_out = 0
        self.last_total = -1

    def mark(self, index: int) -> Mark:
        """The place above a row, which must be below the last total."""
        sums = {name: self._base[name] + float(above[index]) for name, above in self._above.items()}
        return Mark(self.top.row + index, self.top.records + index - self._left_out, {**self.top.sums, **sums})

    def end_without_labelled(self, index: int) -> Mark:
        """The place at the chunk's end, as if each labelled row below `index` were a total."""
        end, below = self.mark(self.count), self.labelled[self.labelled > index]
        sums = {name: end.sums[name] - float(np.nansum(each[below])) for name, each in self.amounts.items()}
        return Mark(end.row, end.records - len(below), sums)

    def leave_out(self, index: int) -> None:
        for name, each in self.amounts.items():
            self._base[name] -= 0 if math.isnan(each[index]) else float(each[index])
        self._left_out += 1
        self.last_total = index

    def cell(self, name: str, index: int) -> object:
        value = self.cells[name][index].as_py() if index >= 0 else None
        return value.strip() or None if isinstance(value, str) else value


class _Suspect:
    """A row that may be a total, and what speaks for that or against it."""

    def __init__(self, rows: _Rows, index: int, has_gaps: bool) -> None:
        self.rows, self.index = rows, index
        self.numbers = {name: float(each[index]) for name, each in rows.amounts.items() if not math.isnan(each[index])}
        self.cells = {name: rows.cell(name, index) for name in rows.cells}
        self._place = rows.labels[index][0] if index in rows.labels else ""
        self.label = rows.labels[index][1] if index in rows.labels else None
        self._others = {
            name: cell
            for name, cell in self.cells.items()
            if cell is not None and name not in self.numbers and name != self._place
        }
        # It has nothing but its label and numbers, and in front of them perhaps the name of its group.
        in_front = takewhile(self._place.__ne__, self.cells) if self._place else ()
        keys = {name for name in in_front if self.cells[name] == rows.cell(name, index - 1)}
        self.is_alone = keys.issuperset(self._others)
        # It lacks what records have, or has its label where they have a number or a date.
        self.is_hollow = has_gaps or bool(self._place and VALUE.fullmatch(str(rows.cell(self._place, index - 1))))

    @cached_property
    def names_its_group(self) -> bool:
        """Whether the label repeats a value of the row above, as "Ops Total" does."""
        words = f" {self.label.rest.casefold()} " if self.label else ""
        above = (self.rows.cell(name, self.index - 1) for name in self.cells)
        return any(cell is not None and f" {cell} ".casefold() == words for cell in above)

    @property
    def has_own_date(self) -> bool:
        """Whether it has a date that is not its group's."""
        return any(
            (isinstance(cell, date) or DATE.match(str(cell))) and cell != self.rows.cell(name, self.index - 1)
            for name, cell in self._others.items()
        ) and not (self.is_hollow and self.label and self.label.is_sure)

    @property
    def counts_on(self) -> bool:
        """Whether it has the next of the numbers 1, 2, 3 in its first column, as only a record does."""
        name = next(iter(self.cells))
        return name in self.numbers and list(np.diff(self.rows.amounts[name][: self.index + 1][-3:])) == [1, 1]

    def spans(self, starts: Iterator[Mark]) -> Iterator[tuple[Mark, Mark]]:
        """Yield the runs of rows that it might add up, the likeliest first."""
        rows, here = self.rows, self.rows.mark(self.index)
        yield from ((start, here) for start in starts)
        if self.label is None:
            return
        # A group above may have had no total of its own.
        if self.is_hollow and (key := next((name for name in self.cells if name not in rows.amounts), None)):
            first, last = self.index - 1, rows.cell(key, self.index - 1)
            while first - 1 > rows.last_total and rows.cell(key, first - 1) == last:
                first -= 1
            if first > rows.last_total:
                yield rows.mark(first), here
        # A total may stand above its rows.
        following = rows.labelled[np.searchsorted(rows.labelled, self.index, "right") :]
        below = rows.mark(self.index + 1)
        if (end := int(following[0]) if len(following) else rows.count) > self.index + 2 or self.is_hollow:
            yield below, rows.mark(end)
        if len(following) and not here.records:
            yield below, rows.end_without_labelled(self.index)

    def fits(self, group: _Group, is_strict: bool = False) -> bool:
        """Whether each number is the group's sum or its key. Unless strict, its size or a mean will do too."""
        span = slice(max(group.start.row - self.rows.top.row, 0), group.end.row - self.rows.top.row)
        for name, value in self.numbers.items():
            if name in group.summed:
                continue
            values = self.rows.amounts[name][span]
            is_key = len(values) > 1 and (values == value).all()
            is_mean = not len(values) or ((values <= value).any() and (values >= value).any())
            if not is_key and (is_strict or not (is_mean or value == group.size)):
                return False
        return True


def _is_empty(column: pa.Array) -> Mask:
    is_null = to_mask(column.is_null()) if column.null_count else np.zeros(len(column), bool)
    if not pa.types.is_string(column.type):
        return is_null
    offsets = offsets_of(column)
    return np.asarray(is_null | (offsets[1:] == offsets[:-1]))
