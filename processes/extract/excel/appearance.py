"""Gives a table's cells the values that a person sees in them, where the workbook stores others."""

import heapq
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from operator import itemgetter

from processes.extract.excel.cells import Cell, CellColumn
from processes.extract.excel.number_formats import pads_with_zeros, sets_digits, shown_digits, shows_time_of_day
from processes.extract.excel.sheet import Change, Merge, Row, Sheet
from processes.extract.excel.table import Table
from processes.extract.field import NUMBERS
from processes.extract.values.number_spelling import readings

# From this many days on, a value that is shown as a time is a date with a time: it lies in 1927 or later.
LONGEST_DAYS = 10_000


def as_seen(sheet: Sheet, table: Table, columns: list[CellColumn]) -> Sheet:
    """Apply number formats and merged cells. The sheet is this one if they change nothing."""
    by_index = dict(enumerate(columns, sheet.bounds[1] + table.left))
    changes = heapq.merge(_durations(sheet, by_index), *_codes(sheet, by_index), key=itemgetter(0))
    sheet = sheet.with_changes(change for change in changes if table.after < change[0] <= table.last)
    left = sheet.bounds[1]
    merges = [each for each in sheet.merges if table.after < each.top <= table.last and each.left in by_index]
    merges = [each._replace(left=each.left - left, right=each.right - left) for each in merges]
    by_cell = dict(enumerate(columns, table.left))
    return sheet.with_rows(_unmerged(sheet.rows(), merges, by_cell)) if merges else sheet


def _durations(sheet: Sheet, columns: Mapping[int, CellColumn]) -> Iterator[Change]:
    """Yield the times that no clock shows. calamine gives 24:00 as a day in 1900, and -6:00 as 18:00."""
    for number, index, days, _ in sheet.details.numbers(sheet.name, columns, shows_time_of_day, True):
        if abs(days) < LONGEST_DAYS and not 0 <= (milliseconds := round(days * 86_400_000)) < 86_400_000:
            yield number, index, timedelta(milliseconds=milliseconds)


def _codes(sheet: Sheet, columns: Mapping[int, CellColumn]) -> Iterator[Iterator[Change]]:
    """Yield numbers as their formats show them: in text fields, and elsewhere those with zeros in front."""
    for field_type, is_wanted in (("text", sets_digits), (None, pads_with_zeros)):
        indexes = {
            index
            for index, column in columns.items()
            if column.kinds & {int, float} and (column.declared and column.declared.type) == field_type
        }
        if indexes:
            numbers = sheet.details.numbers(sheet.name, indexes, is_wanted, False)
            yield (
                (number, index, shown_digits(value, code))
                for number, index, value, code in numbers
                if abs(value) < 1e38
            )


def _unmerged(rows: Iterator[Row], merges: list[Merge], columns: Mapping[int, CellColumn]) -> Iterator[Row]:
    """Give a merged label to each of its rows, and a merged amount to its first alone."""
    coming = merges[::-1]
    # The merges that reach into this row, with the label of each.
    current: dict[Merge, Cell] = {}
    for number, cells in rows:
        current = {merge: label for merge, label in current.items() if merge.bottom >= number}
        while coming and coming[-1].top <= number:
            merge = coming.pop()
            cell = cells[merge.left] if merge.top == number and merge.left < len(cells) else None
            if merge.bottom >= number:
                current[merge] = cell if _is_label(cell, columns[merge.left]) else None
        # Cells may keep values of their own under a merge, where nobody sees them.
        for merge in current:
            covered = slice(merge.left + (merge.top == number), merge.right + 1)
            cells[covered] = [None] * len(cells[covered])
        if cells.count(None) < len(cells):
            for merge, label in current.items():
                if label is not None:
                    cells += [None] * (merge.left + 1 - len(cells))
                    cells[merge.left] = label
        yield number, cells


def _is_label(cell: Cell, column: CellColumn) -> bool:
    """Whether a value names its rows, and so is nothing that anyone would add up."""
    if column.declared:
        return column.declared.type not in NUMBERS and not isinstance(cell, timedelta)
    if isinstance(cell, str):
        return not readings(cell.strip()) or (cell.startswith("0") and cell[1:2].isdigit())
    return isinstance(cell, bool | date)
