"""What can be seen of a row that may be a total: its cells, the rows around it, and their sums."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import takewhile

import numpy as np

from processes.extract.header_finding import DATE
from processes.extract.headers import VALUE
from processes.extract.running_sums import Columns, Floats, Mark, adds_up
from processes.extract.total_labels import Label

# What a total has in a column of text: "All", a dash, "2 items", "100%".
FILLER = re.compile(r"\W*(?:all[e ]?|tous|tod[oa]s|tutti)?\W*|\d+ \w+|[-\d., ]+%", re.IGNORECASE)
# Rounded shares add up to about 1 or 100.
SHARES_OFF = 0.02
# A group with no total above it is sought in so many rows.
LONGEST_RUN = 1000


@dataclass(frozen=True)
class Group:
    """The rows between two marks, with the names of the numbers that are their sums."""

    start: Mark
    end: Mark
    summed: list[str]

    @property
    def size(self) -> int:
        return self.end.records - self.start.records


class Rows:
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
        self.labelled = np.array(sorted(row for row, (_, label) in labels.items() if label.is_total), np.int64)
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
        value = self.cells[name][index].as_py() if 0 <= index < self.count else None
        return value.strip() or None if isinstance(value, str) else value


class Suspect:
    """A row that may be a total, and what speaks for that or against it."""

    def __init__(self, rows: Rows, index: int, has_gaps: bool) -> None:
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
        self._in_front = list(takewhile(self._place.__ne__, self.cells)) if self._place else []
        keys = {name for name in self._in_front if self.cells[name] == rows.cell(name, index - 1)}
        self.is_alone = keys.issuperset(self._others)
        # It lacks what records have, or has its label where they have a number or a date.
        self.is_hollow = has_gaps or bool(self._place and VALUE.fullmatch(str(rows.cell(self._place, index - 1))))

    @cached_property
    def names_its_group(self) -> bool:
        """Whether the label repeats a value of the row above, as "Ops Total" does."""
        words = f" {self.label.rest.casefold()} " if self.label else ""
        above = (self.rows.cell(name, self.index - 1) for name in self.cells)
        return any(cell is not None and f" {cell} ".casefold() == words for cell in above)

    @cached_property
    def has_own_key(self) -> bool:
        """Whether it starts with a value of its own, in front of the label."""
        return any(map(self._is_own, self._in_front[:1]))

    def has_own_text(self, group: Group | None) -> bool:
        """Whether it has a text or a key that the rows next to it lack, and that is no sum."""
        summed = group.summed if group else ()
        return any(self._is_own(name) for name in [*self._others, *self._in_front[:1]] if name not in summed)

    def is_borne_out(self, group: Group | None) -> bool:
        """Whether the next labelled row adds up as it would below a total: the rows between, or those and the group."""
        rows = self.rows
        for index in rows.labelled[np.searchsorted(rows.labelled, self.index, "right") :][:1].tolist():
            below, end = rows.mark(self.index + 1), rows.mark(index)
            has_between = end.records - below.records > (group is None)
            return any(
                (has_between and adds_up(value, name, below, end))
                or (group and adds_up(value + own, name, group.start, end))
                for name, own in self.numbers.items()
                if (value := float(rows.amounts[name][index]))
            )
        return False

    def _is_own(self, name: str) -> bool:
        cell, above, below = (self.rows.cell(name, self.index + step) for step in (0, -1, 1))
        is_new = cell not in (None, above, below) and (above is not None or not self.index)
        return is_new and not FILLER.fullmatch(str(cell))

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

    @property
    def repeats_balance(self) -> bool:
        """Whether it repeats the numbers of a total just above, or some of a record's, as of a column of balances."""
        above = {name: each[self.index - 1] for name, each in self.rows.amounts.items() if self.index}
        above = {name: value for name, value in above.items() if not math.isnan(value)}
        is_part = len(self.numbers) < len(above) or self.rows.last_total == self.index - 1
        return is_part and any(self.numbers.values()) and self.numbers.items() <= above.items()

    @property
    def adds_up_run(self) -> bool:
        """Whether it has only its label and the sums of the two or more rows above it, wherever those start."""
        if not (self.is_alone and any(self.numbers.values())) or (
            None not in self.cells.values() and len(self.numbers) < 2
        ):
            return False
        run = slice(max(self.rows.last_total + 1, self.index - LONGEST_RUN), self.index)
        fits = [
            np.isclose(np.nancumsum(self.rows.amounts[name][run][::-1])[1:], value, rtol=1e-12, atol=1e-9)
            for name, value in self.numbers.items()
        ]
        return bool(np.all(fits, axis=0).any())

    def spans(self, starts: Iterator[Mark]) -> Iterator[tuple[Mark, Mark]]:
        """Yield the runs of rows that it might add up, the likeliest first."""
        rows, here = self.rows, self.rows.mark(self.index)
        yield from ((start, here) for start in starts)
        if self.label is None or not self.label.is_total:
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

    def fits(self, group: Group, is_strict: bool = False) -> bool:
        """Whether each number is the group's sum or a key. Unless strict, its size, a mean or 100% will do too."""
        span = slice(max(group.start.row - self.rows.top.row, 0), group.end.row - self.rows.top.row)
        for name, value in self.numbers.items():
            if name in group.summed:
                continue
            values = self.rows.amounts[name][span]
            # An account's number, in front of the label, is higher than those that it adds up.
            is_account = name in self._in_front[:1] and value > values.max(initial=0) and (np.diff(values) > 0).all()
            is_key = len(values) > 1 and ((values == value).all() or is_account)
            is_whole = value in (1, 100) and adds_up(value, name, group.start, group.end, SHARES_OFF)
            is_mean = not len(values) or ((values <= value).any() and (values >= value).any())
            if not is_key and (is_strict or not (is_mean or is_whole or value == group.size)):
                return False
        return True
