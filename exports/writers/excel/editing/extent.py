"""How far the rows of a region go, and what stands beneath them: a total row, notes or another table."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import pyarrow as pa

from exports.writers.contract import SHEET_ROWS
from exports.writers.excel.editing.regions import Region
from exports.writers.excel.saved.areas import Area
from exports.writers.excel.saved.formulas import Formula
from exports.writers.excel.saved.rows import Row
from exports.writers.excel.saved.runs import Run

NUMBER_KINDS = (b"n", b"d")


@dataclass(frozen=True)
class Extent:
    region: Region
    columns: range
    # The last of the rows, or the one above the region if it has none.
    last: int
    # The first row of what stands beneath them.
    footer: int | None

    @property
    def count(self) -> int:
        return self.last - self.region.first_row + 1

    @property
    def slot(self) -> int:
        """The last row that ranges take in. Where there are no rows they keep an empty one, as a table does."""
        return max(self.last, self.region.first_row)

    def is_filled_down(self, run: Run) -> bool:
        """Whether a formula of this sheet is its column's, and not one cell's own. One row can have that too."""
        return run.is_filled_down or (run.top <= self.slot and self.formulas.get(run.column) == run.formula)

    @cached_property
    def formulas(self) -> dict[int, Formula]:
        """The formulas that are filled down the columns that are not ours, or that a table calculates them with."""
        region, table = self.region, self.region.table
        found = table.calculated if table else {}
        for column in self.columns:
            run = region.sheet.runs.at(self.slot, column)
            if not run or self.slot == self.footer or region.first_row < self.slot == run.top:
                continue
            # A table's own formula holds against a few rows that were given another.
            if column not in found or run.top <= region.first_row + 1:
                found[column] = run.formula
        return {column: formula for column, formula in found.items() if column not in region.places.values()}


class Surveyor:
    """Tells a region's rows from what people have put around them."""

    def __init__(self, region: Region, schema: pa.Schema) -> None:
        self.region, self.sheet, self.table = region, region.sheet, region.table
        self.columns = region.columns()
        self.ours = set(region.places.values())
        self.numbers = {region.places[field.name] for field in schema if _is_number(field.type)}
        self.totals = {run.top for run in self.sheet.runs if run.column in self.columns and self._adds_up(run)}
        # A sheet may hold its numbers as text.
        top = self.sheet.row(region.first_row).cells
        self.numbers -= {column for column, cell in top.items() if cell.is_constant and cell.kind not in NUMBER_KINDS}
        self.given: set[tuple[object, ...]] = set()
        if template := region.template:
            rows = template.sheet.rows(template.first_row + 1)
            self.given = {values for row in rows if any(values := self._constants(template, row))}

    def extent(self) -> Extent:
        first, table = self.region.first_row, self.table
        blocks = [area for area in self._blocks() if area.top >= first]
        limit = min((area.top for area in blocks), default=SHEET_ROWS + 1) - 1
        if table:
            rows = self.sheet.rows(first, table.body.bottom, backwards=True)
            last = next((row.number for row in rows if self._has_values(row)), first - 1)
        else:
            total = max((row for row in self.totals if row <= limit), default=None)
            end = total if total and not self._has_rows_beneath(total, limit) else limit
            rows = self.sheet.rows(first, end, backwards=True)
            last = next((row.number for row in rows if self._is_record(row)), first - 1)
        if table and table.has_total:
            return Extent(self.region, self.columns, last, table.area.bottom)
        for row in self.sheet.rows(last + 1, limit):
            if row.number > last + 1 or not (self._is_record(row) if table else self._has_values(row)):
                break
            last = row.number
        beneath = max(last, table.body.bottom if table else 0) + 1
        tops = [area.top for area in (*blocks, *self._across(self.sheet.merged)) if area.top >= beneath]
        tops += [row for row in self.totals if row > last]
        rows = self.sheet.rows(beneath, min(tops, default=None))
        # A table takes in whatever is under any of its columns, as it grows.
        columns = self.columns if table else self.ours
        footer = next((row.number for row in rows if row.has_any(columns)), min(tops, default=None))
        return Extent(self.region, self.columns, last, footer)

    def is_footer(self, row: Row) -> bool:
        """Whether a row is a total, or one of the template's own."""
        return row.number in self.totals or (bool(self.given) and self._constants(self.region, row) in self.given)

    def _has_rows_beneath(self, total: int, limit: int) -> bool:
        """Whether a total is only a subtotal: rows go on beneath it, and not lines such as a tax that work with it."""
        for run in self.sheet.runs:
            if total < run.top <= limit and run.column in self.columns and not run.is_filled_down:
                areas = (each.area(run.top, run.column) for each in run.formula.references if not each.prefix)
                if any(area.top == total for area in areas):
                    return False
        records = (row.number for row in self.sheet.rows(total + 1, limit) if self._is_record(row))
        return any(number + 1 == following for number, following in pairwise(records))

    def _has_values(self, row: Row) -> bool:
        cells = (cell for column, cell in row.cells.items() if column in self.columns)
        if not any(cell.is_constant for cell in cells):
            return False
        return not self.is_footer(row) and (row.has_any(self.ours) or not self._is_given_beside(row))

    def _is_given_beside(self, row: Row) -> bool:
        """Whether all that a row has is the template's."""
        given = self.region.template.sheet.row(row.number).cells if self.region.template else {}
        filled = (column for column, cell in row.cells.items() if column in self.columns and cell.is_constant)
        return all(column in given and given[column].is_filled for column in filled)

    def _is_record(self, row: Row) -> bool:
        """Whether a row is one of the rows even after a gap: it has two of our columns, and a number if they do."""
        cells = {column: cell for column, cell in row.cells.items() if column in self.ours and cell.is_constant}
        has_number = not self.numbers or any(
            cells[column].kind in NUMBER_KINDS for column in self.numbers & cells.keys()
        )
        return len(cells) >= min(2, len(self.ours)) and has_number and not self.is_footer(row)

    def _adds_up(self, run: Run) -> bool:
        """Whether a formula is a total: it takes in rows above it in its own column, or all of them in another."""
        first, own = self.region.first_row, self.sheet.name.casefold()
        for reference in () if run.is_filled_down else run.formula.references:
            area = reference.area(run.top, run.column)
            is_above = first <= area.bottom < run.top and reference.sheet(own) == own
            is_range = len(reference.rows) == 2 or run.formula.is_sum
            if (
                is_above
                and is_range
                and (run.column in area.columns or (area.top <= first and area.left in self.columns))
            ):
                return True
        return False

    def _blocks(self) -> list[Area]:
        return self._across([*(table.area for table in self.sheet.tables if table != self.table), *self.sheet.pivots])

    def _across(self, areas: list[Area]) -> list[Area]:
        return [area for area in areas if area.is_across(min(self.ours), max(self.ours))]

    def _constants(self, region: Region, row: Row) -> tuple[object, ...]:
        cells = (row.cells.get(column) for column in sorted(self.ours))
        return tuple(region.book.strings.value(cell) if cell and cell.is_constant else None for cell in cells)


def _is_number(kind: pa.DataType) -> bool:
    return any(
        is_a(kind) for is_a in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_temporal)
    )
