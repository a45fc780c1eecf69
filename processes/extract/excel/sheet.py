"""A sheet's rows in a temporary file, and what its workbook knows of its cells besides their values."""

import heapq
import pickle
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from operator import itemgetter
from typing import IO, NamedTuple

from processes.extract.excel.cells import Cell
from processes.extract.excel.dump_sheet import Batch, Bounds, within, write

Row = tuple[int, list[Cell]]
# Here and below, rows count from 1 and columns from 0, as on the whole sheet.
Place = tuple[int, int]
Change = tuple[int, int, Cell]
# A number's row and column, its value, and its format.
Formatted = tuple[int, int, float, str]
FormatTest = Callable[[str], bool]


class Merge(NamedTuple):
    """Merged cells, from the first to the last."""

    top: int
    left: int
    bottom: int
    right: int


class Details:
    """What calamine does not tell of a workbook. Each kind of workbook has its own way to find out."""

    def marks(self, sheet: str) -> tuple[list[Merge], Iterable[Place]]:
        """Give a sheet's merged cells, and its formulas that were never calculated, from the top down."""
        return [], []

    def numbers(
        self, sheet: str, columns: Collection[int], is_wanted: FormatTest, skips_fractions: bool
    ) -> Iterator[Formatted]:
        """Yield the numbers with a wanted format in these columns, from the top down.

        With `skips_fractions`, those between 0 and 1 may be left out.
        """
        return iter(())

    def head(self, sheet: str) -> list[list[str]]:
        """Give the texts in each of a sheet's first rows."""
        return []


@dataclass(frozen=True)
class Sheet:
    """The rows within `bounds`, which can be read many times."""

    name: str
    # Every worksheet of the workbook.
    names: list[str]
    file: IO[bytes]
    batches: list[Batch]
    bounds: Bounds
    details: Details
    merges: list[Merge]
    # The visible sheets that go unread because the layout names none, each with a way to its first rows.
    unread: Mapping[str, Callable[[], list[list[str]]]] = field(default_factory=dict)

    def rows(self) -> Iterator[Row]:
        """Yield the rows that are not empty."""
        return chain.from_iterable(self._batch(start) for start, _ in self.batches)

    def last_row(self) -> int:
        return self._batch(self.batches[-1][0])[-1][0] if self.batches else 0

    @property
    def characters(self) -> list[int]:
        """How much text each batch has."""
        return [count for _, count in self.batches]

    def with_rows(self, rows: Iterator[Row]) -> "Sheet":
        return replace(self, batches=write(within(rows, 0, 0, None, None), self.file))

    def with_changes(self, changes: Iterable[Change]) -> "Sheet":
        """Give the sheet with other values in some cells, which come from the top down. With none, it is this one."""
        top, left, bottom, right = self.bounds
        inside = (
            (number, index - left, cell)
            for number, index, cell in changes
            if top < number <= (bottom or number) and left <= index < (right or index + 1)
        )
        first = next(inside, None)
        return self if first is None else self.with_rows(_changed(self.rows(), chain([first], inside)))

    def _batch(self, start: int) -> list[Row]:
        self.file.seek(start)
        batch: list[Row] = pickle.load(self.file)
        return batch


def _changed(rows: Iterator[Row], changes: Iterator[Change]) -> Iterator[Row]:
    both: Iterator[Row | Change] = heapq.merge(rows, changes, key=itemgetter(0))
    for number, group in groupby(both, itemgetter(0)):
        cells: list[Cell] = []
        for item in group:
            if len(item) == 2:
                cells = item[1]
            else:
                cells += [None] * (item[1] + 1 - len(cells))
                cells[item[1]] = item[2]
        yield number, cells
