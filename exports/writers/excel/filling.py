"""Putting rows into an openpyxl workbook.

Only rows that the sheet already has something in go through openpyxl's cells. Those below are streamed
into the saved sheet as XML, as on the fast writer.
"""

import re
import zipfile
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pyarrow as pa
from openpyxl.cell.cell import Cell
from openpyxl.styles.numbers import is_date_format
from openpyxl.worksheet.worksheet import Worksheet

from exports.writers.contract import SHEET_ROWS, WriteRequest
from exports.writers.excel import archive, column_styles, names, regions
from exports.writers.excel.cells import Cells, RowStream
from exports.writers.excel.regions import Region

SHEET_DATA_END = re.compile(rb"</sheetData>|<sheetData ?/>")
DIMENSION = re.compile(rb'<dimension ref="[^"]*"')


@dataclass(frozen=True)
class Streamed:
    """The rows that go into a sheet's XML once openpyxl has saved it."""

    sheet: Worksheet
    area: str
    rows: Iterable[bytes]


class Filler:
    """Puts the rows into one region after another, and then writes the finished workbook."""

    def __init__(self, request: WriteRequest, stream: RowStream) -> None:
        self.request = request
        self.stream = stream
        self.left = request.rows.count
        self.formats = column_styles.number_formats(request)
        self.chosen = column_styles.chosen_formats(request)
        self.streamed: list[Streamed] = []

    def fill(self, region: Region) -> bool:
        """Places as many rows as the sheet has room for, and says whether those were the last."""
        sheet, rows = region.sheet, self.request.rows
        count = min(self.left, SHEET_ROWS - region.first_row + 1)
        self.left -= count
        last_row = region.first_row + count - 1
        regions.refuse_obstacles(region, count)
        regions.stretch_ranges(region, last_row, shrink=self.request.if_exists == "overwrite")
        if region.new_header:
            regions.write_header(region)
        if region.new_sheet:
            for name, width in column_styles.fitted_widths(rows, self.formats).items():
                sheet.column_dimensions[names.letters(region.places[name])].width = width
        models = {name: self._style_model(region, name) for name in region.places}
        # Comments and merged cells have cells of their own, so these two are all that makes a <row>.
        occupied = max(chain((row for row, _ in sheet._cells), sheet.row_dimensions), default=0)
        row = region.first_row
        for length, cells in self.stream.take(min(count, occupied - row + 1)):
            for name, place in region.places.items():
                self._put(name, [sheet.cell(row + index, place) for index in range(length)], cells[name], models[name])
            row += length
        if row <= last_row:
            styles = {name: model.style_id for name, model in models.items()}
            area = names.area(1, 1, last_row, max(sheet.max_column, region.right))
            xml = self.stream.xml(row, last_row - row + 1, region.places, styles)
            self.streamed.append(Streamed(sheet, area, xml))
        return not self.left

    def finish(self, saved: zipfile.ZipFile, destination: Path, zip64: bool) -> None:
        """Copies the workbook that openpyxl saved to `destination`, with the streamed rows in their sheets."""
        # A sheet only knows the name of its part once it has been saved.
        waiting = {each.sheet.path.lstrip("/"): each for each in self.streamed}
        with archive.created(destination) as target:
            for part in saved.infolist():
                if part.filename not in waiting:
                    archive.put(target, part.filename, archive.chunks_of(saved, part.filename), zip64)
            for name, streamed in waiting.items():
                xml = DIMENSION.sub(f'<dimension ref="{streamed.area}"'.encode(), saved.read(name), count=1)
                start, end = SHEET_DATA_END.split(xml, maxsplit=1)
                opening = b"" if b"<sheetData>" in start else b"<sheetData>"
                chunks = chain([start, opening], streamed.rows, [b"</sheetData>", end])
                archive.put(target, name, chunks, zip64)

    def _style_model(self, region: Region, name: str) -> Cell:
        """A cell styled as this column's new cells are: like its last or first row, or like the whole column."""
        sheet, place = region.sheet, region.places[name]
        sample = sheet._cells.get((region.first_row - region.follows_rows, place))
        if sample is None or not sample.has_style:
            columns = sheet.column_dimensions.values()
            sample = next((c for c in columns if c.min and c.min <= place <= (c.max or c.min) and c.has_style), None)
        model = Cell(sheet, style_array=copy(sample._style) if sample else None)
        self._format(name, model)
        return model

    def _format(self, name: str, cell: Cell) -> None:
        """Gives a cell our number format.

        The sheet's own stays, unless the user chose one, or it would show a date as a number or a number as a date.
        """
        is_date = pa.types.is_temporal(self.request.rows.schema.field(name).type)
        if name in self.chosen or cell.number_format == "General" or is_date != is_date_format(cell.number_format):
            cell.number_format = self.formats[name]

    def _put(self, name: str, targets: list[Cell], cells: Cells, model: Cell) -> None:
        nothing = [None] * len(targets)
        numbers = nothing if cells.numbers is None else cells.numbers.to_pylist()
        texts = nothing if cells.texts is None else cells.texts.to_pylist()
        for cell, number, text in zip(targets, numbers, texts, strict=True):
            if cell.has_style:
                self._format(name, cell)
            else:
                cell._style = copy(model._style)
            if text is not None:
                regions.put_text(cell, text)
            elif number is not None:
                # As digits, because openpyxl writes only 16 of a float's 17.
                cell._value, cell.data_type = number, "b" if cells.boolean else "n"
