"""Where in an openpyxl sheet the rows go, and clearing the way for them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from openpyxl.cell.cell import Cell
from openpyxl.styles import Font
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.table import TableColumn
from openpyxl.worksheet.worksheet import Worksheet

from exports.common.errors import DataError
from exports.writers.checks import HEADER_SEARCH_ROWS, find_columns, match_columns
from exports.writers.contract import WriteRequest
from exports.writers.excel import names
from exports.writers.excel.cells import heading


@dataclass(frozen=True)
class Region:
    """The place in a sheet where rows go."""

    sheet: Worksheet
    # Each column's number in the sheet.
    places: dict[str, int]
    first_row: int
    header_row: int | None = None
    # Whether the header is ours to write, and whether the sheet is ours to lay out.
    new_header: bool = False
    new_sheet: bool = False
    follows_rows: bool = False

    @property
    def left(self) -> int:
        return min(self.places.values())

    @property
    def right(self) -> int:
        return max(self.places.values())


def filled_cells(sheet: Worksheet, top: int = 1, left: int = 1) -> Iterator[Cell]:
    """The cells with a value, from there on. `iter_rows` would create every empty cell between them."""
    return (c for (row, column), c in sheet._cells.items() if row >= top and column >= left and c.value is not None)


def put_text(cell: Cell, text: str) -> None:
    """Puts text into a cell as text, whatever it looks like."""
    # Assigning to `value` would take "=1+1" for a formula and "#N/A" for an error.
    cell._value, cell.data_type = text, "s"


def at_start_cell(sheet: Worksheet, request: WriteRequest, new_sheet: bool) -> Region:
    """The region at `start_cell`, with a new header unless that is turned off."""
    top, left = request.options.start
    places = names.places_from(left, request.rows.schema.names)
    if request.options.header is False:
        return Region(sheet, places, top, new_sheet=new_sheet)
    return Region(sheet, places, top + 1, top, new_header=True, new_sheet=new_sheet)


def in_template(sheet: Worksheet, request: WriteRequest) -> Region:
    """The region in a template. Headings that name our columns, at the start cell or just above, place them."""
    top, left = request.options.start
    columns = request.rows.schema.names
    for row in (top, top - 1) if request.options.header is not True else (top,):
        found = find_columns(columns, _headings(sheet, row, left))
        if len(found) == len(columns):
            return Region(sheet, {name: left + found[name] for name in columns}, row + 1, row)
    if request.options.header or (request.options.header is None and top == 1):
        return at_start_cell(sheet, request, new_sheet=False)
    return Region(sheet, names.places_from(left, columns), top)


def for_appending(sheet: Worksheet, request: WriteRequest) -> Region:
    """The region for appending, under the sheet's header and rows. There may be a title above the header."""
    return below_last_row(under_header(sheet, request))


def under_header(sheet: Worksheet, request: WriteRequest) -> Region:
    """The region from the first of the rows that the sheet has."""
    top, left = request.options.start
    columns = request.rows.schema.names
    if request.options.header is False:
        return Region(sheet, names.places_from(left, columns), top)
    rows = range(top, top + HEADER_SEARCH_ROWS)
    candidates = {row: _headings(sheet, row, left) for row in rows}
    row = max(rows, key=lambda row: (len(find_columns(columns, candidates[row])), bool(candidates[row])))
    return Region(sheet, places_under(sheet, row, left, columns), row + 1, row)


def places_under(sheet: Worksheet, header_row: int, left: int, columns: Sequence[str]) -> dict[str, int]:
    """Each of our columns' numbers, by the headings in that row. Refuses a column that has none."""
    found = match_columns(columns, _headings(sheet, header_row, left), f"the sheet {sheet.title!r}")
    return {name: left + place for name, place in found.items()}


def clear(region: Region, cells: Sequence[Cell]) -> None:
    """Empties the cells. The first rows stay for their formatting, which the new rows take on."""
    sheet = region.sheet
    top = region.header_row or region.first_row
    for table in sheet.tables.values():
        corner = CellRange(table.ref).top[0]
        if (
            corner[0] >= top
            and corner[1] >= region.left
            and (not region.new_header or corner != (region.header_row, region.left))
        ):
            raise DataError(
                f"Overwriting the sheet {sheet.title!r} would erase the header of its table {table.displayName!r}. "
                "Let `start_cell` be that table's first cell, or choose another sheet."
            )
    for cell in cells:
        if cell.row > region.first_row:
            del sheet._cells[cell.row, cell.column]
        else:
            cell.value, cell.hyperlink = None, None


def below_last_row(region: Region) -> Region:
    """The region from below its last row on."""
    cells = filled_cells(region.sheet, region.first_row)
    last_row = max((cell.row for cell in cells if makes_a_row(region, cell)), default=0)
    for place in region.places.values():
        if (cell := region.sheet._cells.get((last_row, place))) and _adds_up_own_column(cell):
            raise DataError(
                f"The sheet {region.sheet.title!r} ends in a total, in {cell.coordinate}, which would miss rows added "
                "below it. Move the total above the header, or to another sheet."
            )
    return below_row(region, last_row)


def makes_a_row(region: Region, cell: Cell) -> bool:
    """Whether a filled cell makes its row one of the region's. Formulas filled down beside the rows do not."""
    return cell.column in region.places.values() or (cell.data_type != "f" and _under_heading(region, cell))


def _adds_up_own_column(cell: Cell) -> bool:
    own = rf"\$?{cell.column_letter}\$?\d+"
    return cell.data_type == "f" and bool(re.match(rf"=(SUM\(|SUBTOTAL\(\d+, ?){own}:{own}\)", str(cell.value)))


def below_row(region: Region, last_row: int) -> Region:
    """The same columns from the row after `last_row`, but never above the region's own start."""
    first_row = max(region.first_row, last_row + 1)
    return Region(region.sheet, region.places, first_row, region.header_row, follows_rows=first_row > region.first_row)


def _under_heading(region: Region, cell: Cell) -> bool:
    above = region.sheet._cells.get((region.header_row, cell.column))
    return above is not None and above.value is not None


def _headings(sheet: Worksheet, row: int, left: int) -> list[str]:
    cells = (sheet._cells.get((row, column)) for column in range(left, _last_column(sheet) + 1))
    texts = ["" if cell is None or cell.value is None else names.unescaped(str(cell.value)) for cell in cells]
    return texts if any(texts) else []


def _last_column(sheet: Worksheet) -> int:
    # `max_column` walks all the cells each time that it is asked.
    if not hasattr(sheet, "last_column"):
        sheet.last_column = sheet.max_column
    return sheet.last_column


def refuse_obstacles(region: Region, count: int) -> None:
    """Raises if `count` rows would cover a cell that is filled or merged."""
    sheet, ours = region.sheet, set(region.places.values())
    top = region.first_row - region.new_header
    rows = range(top, region.first_row + count)
    taken = [cell.coordinate for cell in filled_cells(sheet, top) if cell.row in rows and cell.column in ours]
    taken += [
        f"the merged cells {merged.coord}"
        for merged in sheet.merged_cells.ranges
        if rows and merged.min_row <= rows[-1] and merged.max_row >= top
        if any(merged.min_col <= column <= merged.max_col for column in ours)
    ]
    if taken:
        raise DataError(
            f"The rows would cover {taken[0]} in the sheet {sheet.title!r}. "
            "Clear that in the workbook or its template, or change `start_cell`."
        )


def write_header(region: Region) -> None:
    for name, place in region.places.items():
        cell = region.sheet.cell(region.header_row, place)
        put_text(cell, _escaped(name))
        if not cell.has_style:
            cell.font = Font(name=cell.font.name, size=cell.font.size, bold=True)


def _escaped(name: str) -> str:
    texts = heading(name).texts
    assert texts is not None
    return texts[0].as_py()


def stretch_ranges(region: Region, last_row: int, shrink: bool) -> None:
    """Makes the Excel table or the filter that the rows are in end with them."""
    sheet = region.sheet
    ours = CellRange(
        None, region.left, region.header_row or region.first_row, region.right, max(last_row, region.first_row)
    )
    in_table = False
    for table in sheet.tables.values():
        cells = CellRange(table.ref)
        if cells.isdisjoint(ours):
            continue
        if table.totalsRowCount or (
            region.new_header and (cells.min_row, cells.min_col) != (ours.min_row, ours.min_col)
        ):
            raise DataError(
                f"The rows run into the table {table.displayName!r} ({table.ref}) in the sheet {sheet.title!r}. "
                "Turn off its total row, and let `start_cell` be its first cell."
            )
        if region.new_header:
            cells.max_col = region.right
            table.tableColumns = _table_columns(list(region.places))
        cells.max_row = ours.max_row if shrink else max(cells.max_row, ours.max_row)
        table.ref, table.sortState, in_table = cells.coord, None, True
        if table.autoFilter:
            table.autoFilter.ref = cells.coord
    if region.new_sheet and region.header_row:
        sheet.auto_filter.ref = names.area(
            region.header_row, region.left, max(last_row, region.header_row), region.right
        )
        sheet.freeze_panes = f"A{region.first_row}"
    elif sheet.auto_filter.ref and not in_table and re.fullmatch(r"[A-Z]+\d+:[A-Z]+\d+", sheet.auto_filter.ref):
        cells = CellRange(sheet.auto_filter.ref)
        if not cells.isdisjoint(ours):
            right = region.right if region.new_header else cells.max_col
            sheet.auto_filter.ref = names.area(cells.min_row, cells.min_col, ours.max_row, right)


def _table_columns(columns: Sequence[str]) -> list[TableColumn]:
    return [
        TableColumn(id=number, name=_escaped(name).replace("\n", "_x000a_")) for number, name in enumerate(columns, 1)
    ]
