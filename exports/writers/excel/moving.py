"""Removing rows from openpyxl sheets. The rows below move up whole, so a note stays beside its row."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass

from openpyxl.cell.cell import Cell
from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.worksheet import Worksheet

from exports.common.taking_back import ChangedSinceError
from exports.writers.excel import regions
from exports.writers.excel.regions import Region, filled_cells

REFERENCE = re.compile(r"(\$?[A-Z]{1,3}\$?)([0-9]+)(?:(:\$?[A-Z]{1,3}\$?)([0-9]+))?")
# Formulas are compared as they would read in this row, which is below any that they can refer to.
FAR_ROW = 1 << 21


@dataclass(frozen=True)
class _Row:
    """One row of a sheet, with its cells by column. Those that the template has filled are not among them."""

    sheet: Worksheet
    number: int
    cells: dict[int, Cell]


class SheetRows:
    """The rows under the header of a sheet, and of the further sheets that they go on in."""

    def __init__(self, series: Sequence[Region], template: Worksheet | None) -> None:
        self.series = series
        self.template = template
        self.ours = set(series[0].places.values())
        self.rows = [row for region in series for row in self._rows_in(region)]

    def _rows_in(self, region: Region) -> Iterator[_Row]:
        sheet, given = region.sheet, set()
        if template := self._template_of(sheet):
            given = {(cell.row, cell.column) for cell in filled_cells(template)}
            given.update(place for merged in template.merged_cells.ranges for place in merged.cells)
        by_row: dict[int, dict[int, Cell]] = defaultdict(dict)
        last = 0
        for (number, column), cell in sheet._cells.items():
            if number >= region.first_row and (number, column) not in given:
                by_row[number][column] = cell
                if number > last and cell.value is not None and regions.makes_a_row(region, cell):
                    last = number
        return (_Row(sheet, number, by_row[number]) for number in range(region.first_row, last + 1))

    def _template_of(self, sheet: Worksheet) -> Worksheet | None:
        return self.template if sheet is self.series[0].sheet else None

    def contents(self) -> Iterator[tuple[dict[int, Cell], list[str]]]:
        """Streams each row's cells, and what a person has added to it. A formula that is filled down is no note."""
        for row in self.rows:
            notes = []
            for column, cell in row.cells.items():
                if column not in self.ours and cell.value not in (None, "") and not _is_filled_down(cell):
                    notes.append(str(cell.value))
                if cell.comment:
                    notes.append(cell.comment.text)
                if cell.hyperlink:
                    notes.append(str(cell.hyperlink.target))
            yield row.cells, notes

    def remove(self, gone: list[bool]) -> None:
        """Removes the marked rows, and makes the tables and filters around the rest end with them."""
        if True not in gone:
            return
        start = gone.index(True)
        places = self.rows[start:]
        kept = [row for row, is_gone in zip(places, gone[start:], strict=True) if not is_gone]
        removed = {region.sheet: list[int]() for region in self.series}
        for row, is_gone in zip(self.rows, gone, strict=True):
            if is_gone:
                removed[row.sheet].append(row.number)
        self._refuse_obstacles(places)
        staying = {column for column in places[0].cells if column not in self.ours and _is_alike_in(places, column)}
        heights = {(row.sheet, row.number): row.sheet.row_dimensions.pop(row.number, None) for row in places}
        formats = [cell for row in places[len(kept) :] for cell in self._formats_to_keep(row, staying)]
        for row in places:
            for column in row.cells.keys() - staying:
                del row.sheet._cells[row.number, column]
        for row, place in zip(kept, places, strict=False):
            for column in row.cells.keys() - staying:
                _move(row.cells[column], place, removed[row.sheet])
            if height := heights[row.sheet, row.number]:
                height.index = place.number
                place.sheet.row_dimensions[place.number] = height
        for cell in formats:
            cell.parent._cells[cell.row, cell.column] = cell
        self._shrink(len(self.rows) - len(places) + len(kept), removed)

    def _formats_to_keep(self, row: _Row, staying: set[int]) -> Iterator[Cell]:
        """Empty cells for a row that is vacated. The first row and a template's rows lend later ones their style."""
        template = self._template_of(row.sheet)
        for column, cell in row.cells.items():
            if column not in staying and (
                row is self.rows[0] or (template and (row.number, column) in template._cells)
            ):
                yield Cell(row.sheet, row.number, column, style_array=copy(cell._style))

    def _refuse_obstacles(self, places: list[_Row]) -> None:
        """Refuses merged cells and other tables among the rows that move, which would be torn apart."""
        for region in self.series:
            sheet, template = region.sheet, self._template_of(region.sheet)
            numbers = [row.number for row in places if row.sheet is sheet]
            given = _blocks(template, region) if template else set()
            for block in sorted(_blocks(sheet, region) - given) if numbers else ():
                if CellRange(block).min_row <= numbers[-1] and CellRange(block).max_row >= numbers[0]:
                    raise _in_the_way(f"the merged cells or the table at {block}", sheet)

    def _shrink(self, left: int, removed: dict[Worksheet, list[int]]) -> None:
        for region in self.series:
            sheet, count = region.sheet, sum(row.sheet is region.sheet for row in self.rows)
            old_last, new_last = region.first_row + count - 1, region.first_row + min(count, left) - 1
            left -= min(count, left)
            if region is not self.series[0] and not any(filled_cells(sheet, region.first_row)):
                sheet.parent.remove(sheet)
                continue
            tables = [table for table in sheet.tables.values() if _is_around(CellRange(table.ref), region)]
            for each in (*tables, *(table.autoFilter for table in tables), sheet.auto_filter):
                if not each or not REFERENCE.fullmatch(each.ref or "") or not _is_around(CellRange(each.ref), region):
                    continue
                cells = CellRange(each.ref)
                if cells.max_row <= old_last:
                    moved = cells.max_row - bisect_right(removed[sheet], cells.max_row)
                    # A table has at least one row under its header.
                    least = cells.min_row if each is sheet.auto_filter else region.first_row
                    cells.max_row = max(new_last if cells.max_row == old_last else moved, least)
                    each.ref, each.sortState = cells.coord, None


def _is_around(cells: CellRange, region: Region) -> bool:
    is_across = cells.min_col <= region.right and cells.max_col >= region.left
    return is_across and cells.min_row <= region.first_row <= cells.max_row


def _blocks(sheet: Worksheet, region: Region) -> set[str]:
    tables = (table.ref for table in sheet.tables.values() if not _is_around(CellRange(table.ref), region))
    return {*tables, *(merged.coord for merged in sheet.merged_cells.ranges)}


def _in_the_way(what: str, sheet: Worksheet) -> ChangedSinceError:
    return ChangedSinceError(
        f"The rows below the delivered ones cannot move up in the sheet {sheet.title!r}, because of {what}. "
        "Nothing was taken back. Move that to another sheet."
    )


def _pattern(cell: Cell | None) -> str | None:
    """A cell's formula, spelt the same in each row that it is filled down to."""
    if cell is None or cell.data_type != "f" or not isinstance(cell.value, str):
        return None
    try:
        return Translator(cell.value, cell.coordinate).translate_formula(row_delta=FAR_ROW - cell.row)
    except (TokenizerError, TranslatorError):
        return None


def _is_filled_down(cell: Cell) -> bool:
    pattern = _pattern(cell)
    neighbours = (cell.parent._cells.get((cell.row + step, cell.column)) for step in (-1, 1))
    return pattern is not None and any(_pattern(neighbour) == pattern for neighbour in neighbours)


def _is_alike_in(rows: list[_Row], column: int) -> bool:
    """Whether one formula is filled down beside all these rows. It can then stay where it is."""
    pattern = _pattern(rows[0].cells[column])
    cells = (row.cells.get(column) for row in rows)
    return pattern is not None and all(cell and not cell.comment and _pattern(cell) == pattern for cell in cells)


def _move(cell: Cell, place: _Row, removed: list[int]) -> None:
    if (place.number, cell.column) in place.sheet._cells:
        if cell.value is None and not cell.comment:
            return
        raise _in_the_way(f"the cell {cell.coordinate}, which would cover one of the template's", cell.parent)
    if cell.data_type == "f":
        cell._value = _moved_formula(cell, place, removed)
    cell.parent, cell.row = place.sheet, place.number
    place.sheet._cells[place.number, cell.column] = cell
    if cell.hyperlink:
        cell.hyperlink.ref = cell.coordinate


def _moved_formula(cell: Cell, place: _Row, removed: list[int]) -> str:
    """A formula that refers to the same rows of its sheet once they have moved."""
    refusal = _in_the_way(f"the formula in {cell.coordinate}", cell.parent)
    if _pattern(cell) is None:
        raise refusal
    formula = Tokenizer(cell.value)
    for token in formula.items:
        sheet, mark, cells = token.value.rpartition("!")
        is_own = not sheet or sheet.strip("'").replace("''", "'") == cell.parent.title
        if token.subtype != Token.RANGE or not is_own or not (parts := REFERENCE.fullmatch(cells)):
            continue
        top, bottom = int(parts[2]), int(parts[4] or parts[2])
        top, bottom = top - bisect_left(removed, top), bottom - bisect_right(removed, bottom)
        if bottom < top or place.sheet is not cell.parent or place.number != cell.row - bisect_left(removed, cell.row):
            raise refusal
        token.value = f"{sheet}{mark}{parts[1]}{top}" + (f"{parts[3]}{bottom}" if parts[3] else "")
    return formula.render()
