"""Gives the values of single rows of a sheet, for a repair."""

import csv
import io
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from exports.common.errors import DataError
from processes.extract.column_matching import is_wanted
from processes.extract.contract import NOT_ONE_RECORD, Cells
from processes.extract.excel.cells import Cell, CellColumn, as_text
from processes.extract.excel.sheet import Row
from processes.extract.excel.table import Table

UNCALCULATED = (
    "The cell's formula was never calculated. Open the workbook in a spreadsheet program, have it calculated, "
    "and save it."
)


@dataclass(frozen=True)
class TakingApart:
    rows: list[Row]
    table: Table
    # By their places in the table, the names of the columns that are read.
    kept: dict[int, str]
    columns: list[CellColumn]

    def salvage(self, number: int) -> Cells | None:
        cells = self._by_number.get(number)
        return None if cells is None else self._cells(cells, [as_text(cell) or "" for cell in cells])

    def reread(self, number: int, text: str) -> Cells:
        try:
            records = list(csv.reader(io.StringIO(text, newline=""), strict=True))
        except csv.Error as error:
            raise DataError(f"It is not a record of CSV: {error}.") from None
        if len(records) != 1:
            raise DataError(NOT_ONE_RECORD)
        cells, texts = self._by_number.get(number, []), records[0]
        width = max(self.table.width, len(cells))
        if any(texts[width:]):
            raise DataError(
                f"Too many cells: expected {width}, found {len(texts)}. Put quotes around one with a comma."
            )
        return self._cells(cells, texts)

    @cached_property
    def _by_number(self) -> dict[int, list[Cell]]:
        return {number: list(cells[self.table.left :]) for number, cells in self.rows}

    def _cells(self, cells: list[Cell], texts: list[str]) -> Cells:
        """A cell whose text is as it was keeps its own value."""
        values: dict[str, pa.Scalar | str] = {}
        faults = {}
        for index, name in self.kept.items():
            cell, text = cells[index] if index < len(cells) else None, texts[index] if index < len(texts) else ""
            is_same = text == (as_text(cell) or "")
            values[name] = self.columns[index].array([cell])[0] if is_same and cell is not ... else text
            if is_same and cell is ... and is_wanted(name, self.columns[index].layout):
                faults[name] = UNCALCULATED
        return Cells(values, faults)
