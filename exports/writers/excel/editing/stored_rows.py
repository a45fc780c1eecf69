"""The rows that a sheet has, as they are compared with a delivery that is to be taken back."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_ISO8601, to_excel

from exports.writers.excel.editing import side_notes
from exports.writers.excel.editing.extent import Extent, Surveyor
from exports.writers.excel.editing.move import Move
from exports.writers.excel.editing.regions import Region
from exports.writers.excel.saved.areas import Area, cell_name
from exports.writers.excel.saved.rows import Cell, Row


class StoredRows:
    def __init__(self, region: Region, schema: pa.Schema) -> None:
        self.region, self.sheet = region, region.sheet
        self.places = [region.places[name] for name in schema.names]
        self.surveyor = Surveyor(region, schema)
        self.extent = self.surveyor.extent()
        self.side_notes = Move(self.extent, fixed=side_notes.known(region))
        # A row with few values may have been taken for a note beneath the rows, so those are searched too.
        last = self.extent.last
        if self.extent.footer and not region.table:
            rows = self.sheet.rows(self.extent.footer, backwards=True)
            last = next((row.number for row in rows if self._may_be_ours(row)), last)
        self.numbers = range(region.first_row, last + 1)
        self.annotated = {
            row
            for area in self.sheet.annotated
            if not self.side_notes.is_fixed(area.top, area.left)
            for row in range(area.top, min(area.bottom, last) + 1)
        }

    def contents(self) -> Iterator[list[object] | None]:
        """Streams the values in our columns of each row, and then what a person has added. None is no row."""
        value, ours = self.region.book.strings.value, self.surveyor.ours
        for row in self._rows():
            if row.number > self.extent.last and not self._may_be_ours(row):
                yield None
                continue
            cells = map(row.cells.get, self.places)
            values: list[object] = [("formula",) if cell and cell.is_formula else self._value(cell) for cell in cells]
            for column in row.cells.keys() - ours:
                if self._is_note(row, column):
                    values.append(str(value(row.cells[column]) or "a formula"))
            yield [*values, "a comment or a link"] if row.number in self.annotated else values

    def extent_with(self, gone: Sequence[int]) -> Extent:
        """The extent, as far as the last of the rows that go."""
        if not gone or gone[-1] <= self.extent.last:
            return self.extent
        beneath = self.sheet.rows(gone[-1] + 1)
        footer = next((row.number for row in beneath if row.has_any(self.surveyor.ours)), None)
        return replace(self.extent, last=gone[-1], footer=footer)

    def fixed(self, extent: Extent, gone: Sequence[int]) -> list[Area]:
        """What stays where it is: side notes, and formulas that are filled down further than the rows go."""
        start = gone[0] if gone else extent.last
        runs = (run for run in self.sheet.runs if run.top <= start and extent.last < run.bottom)
        beyond = [
            run for run in runs if run.column not in extent.columns or run.bottom < (extent.footer or run.bottom + 1)
        ]
        return [*self.side_notes.fixed, *(Area(run.top, run.column, run.bottom, run.column) for run in beyond)]

    def leaving(self, numbers: np.ndarray) -> Iterator[Row]:
        """Streams the rows that go to the sheet before. Only values can."""
        for row in self._rows() if len(numbers) else ():
            if row.number > numbers[-1]:
                return
            if numbers[np.searchsorted(numbers, row.number)] == row.number:
                for column, cell in row.cells.items():
                    if cell.is_formula or row.number in self.annotated:
                        raise self.side_notes.obstacle(
                            f"the formula, comment or link at {cell_name(row.number, column)}"
                        )
                cells = {at: cell for at, cell in row.cells.items() if not self.side_notes.is_fixed(row.number, at)}
                yield replace(row, cells=cells)

    def _rows(self) -> Iterator[Row]:
        """Streams a row for each number, also where the sheet has none."""
        rows = self.sheet.rows(self.numbers.start, self.numbers.stop - 1)
        row = next(rows, None)
        for number in self.numbers:
            if row and row.number == number:
                yield row
                row = next(rows, None)
            else:
                yield Row(number, b"", {})

    def _value(self, cell: Cell | None) -> object:
        """A date is its number of days, also where it is spelt out, as in the kind of file named Strict Open XML."""
        book = self.region.book
        value = book.strings.value(cell)
        if cell and cell.kind == b"d" and isinstance(value, str):
            with suppress(ValueError):
                return float(to_excel(from_ISO8601(value), MAC_EPOCH if book.is_from_1904 else WINDOWS_EPOCH))
        return value

    def _may_be_ours(self, row: Row) -> bool:
        return row.has_any(self.surveyor.ours) and not self.surveyor.is_footer(row)

    def _is_note(self, row: Row, column: int) -> bool:
        """Whether a cell is a person's note on its row. A formula that is filled down is none."""
        cell = row.cells[column]
        if not cell.is_filled or self.side_notes.is_fixed(row.number, column):
            return False
        if run := self.sheet.runs.at(row.number, column):
            return not self.extent.is_filled_down(run)
        return self.region.book.strings.value(cell) != ""
