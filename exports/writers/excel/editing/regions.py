"""Which columns of a sheet are ours, and in which row they start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from exports.common.errors import DataError
from exports.writers.checks import HEADER_SEARCH_ROWS, find_columns, match_columns
from exports.writers.contract import WriteRequest
from exports.writers.excel import names
from exports.writers.excel.saved.book import Book
from exports.writers.excel.saved.rows import Row
from exports.writers.excel.saved.sheet import Sheet, Table


@dataclass(frozen=True)
class Region:
    """The place in a sheet where rows go."""

    book: Book
    sheet: Sheet
    # Each of our columns' numbers in the sheet.
    places: dict[str, int]
    first_row: int
    header_row: int | None = None
    # Whether the header is ours to write, and whether the sheet is ours to lay out.
    new_header: bool = False
    new_sheet: bool = False
    # The same place in the template that the workbook is a copy of.
    template: "Region | None" = None

    @property
    def table(self) -> Table | None:
        """The Excel table whose rows start here."""
        ours = self.places.values()
        starting = (table for table in self.sheet.tables if table.body.top == self.first_row)
        return next((table for table in starting if table.area.is_across(min(ours), max(ours))), None)

    def columns(self) -> range:
        """The columns that belong to the rows: those of the table, or else of the unbroken header around ours."""
        left, right = min(self.places.values()), max(self.places.values())
        if table := self.table:
            return range(min(left, table.area.left), max(right, table.area.right) + 1)
        header = self.sheet.row(self.header_row).cells if self.header_row else {}
        others = {column for table in self.sheet.tables for column in table.area.columns}
        headed = {column for column, cell in header.items() if cell.is_filled} - others
        while left - 1 in headed:
            left -= 1
        while right + 1 in headed:
            right += 1
        return range(left, right + 1)

    def on_further_sheet(self, sheet: Sheet) -> "Region":
        """The same columns at the top of a further sheet."""
        return Region(self.book, sheet, self.places, 2 if self.header_row else 1, 1 if self.header_row else None)


def sheet_with_rows(book: Book, request: WriteRequest, *, appends: bool) -> str:
    """The sheet to write to, or to take back from. If none is named, it is the one that has our headings.

    So the rows do not start a sheet of their own on the day that somebody adds a pivot to the workbook.
    """
    name = names.sheet_for(request, book.names)
    if request.table_given or name in book.names or request.options.header is False:
        return name
    top = request.options.start[0]
    further = {each for sheet in book.sheets for each in book.series(sheet.name)[1:]}
    fitting = [
        sheet.name
        for sheet in book.sheets
        if sheet not in further
        and any(named_in(book, sheet, row.number, request) for row in sheet.rows(top, top + HEADER_SEARCH_ROWS - 1))
    ]
    if fitting and not appends:
        raise DataError(
            f"The workbook has several sheets. Set `table` to {fitting[0]!r} to overwrite the one that has the "
            f"export's columns, or to {name!r} for a new one."
        )
    if len(fitting) > 1:
        listed = " and ".join(map(repr, fitting[:2]))
        raise DataError(f"The sheets {listed} both have the export's columns. Name one of them in `table`.")
    return fitting[0] if fitting else name


def at_start_cell(book: Book, sheet: Sheet, request: WriteRequest) -> Region:
    """The region at `start_cell`, with a new header unless that is turned off."""
    top, left = request.options.start
    places = names.places_from(left, request.rows.schema.names)
    is_new = not sheet.blocks and not sheet.tables
    if request.options.header is False:
        return Region(book, sheet, places, top, new_sheet=is_new)
    return Region(book, sheet, places, top + 1, top, new_header=True, new_sheet=is_new)


def under_header(book: Book, sheet: Sheet, request: WriteRequest) -> Region:
    """The region under the header that the sheet has. There may be a title above that."""
    top, left = request.options.start
    columns = request.rows.schema.names
    if request.options.header is False:
        return Region(book, sheet, names.places_from(left, columns), top)
    found = {row.number: headings(book, row, left) for row in sheet.rows(top, top + HEADER_SEARCH_ROWS - 1)}
    row = max(found, key=lambda row: (len(find_columns(columns, found[row])), any(found[row])), default=top)
    return Region(book, sheet, _places_under(book, sheet, row, left, columns), row + 1, row)


def named_in(book: Book, sheet: Sheet, row: int, request: WriteRequest) -> Region | None:
    """The region under that row, if it has the names of all our columns."""
    left, columns = request.options.start[1], request.rows.schema.names
    found = find_columns(columns, headings(book, sheet.row(row), left))
    if len(found) < len(columns):
        return None
    return Region(book, sheet, {name: left + found[name] for name in columns}, row + 1, row)


def in_template(template: Book, request: WriteRequest) -> Region:
    """The region in a template. Headings that name our columns, at the start cell or just above, place them."""
    name = names.sheet_for(request, template.names)
    if name not in template.names:
        sheets = ", ".join(template.names)
        raise DataError(f"The template {template.path.name} has no sheet {name!r}. Set `table` to one of: {sheets}.")
    sheet, (top, left) = template.sheet(name), request.options.start
    for row in (top, top - 1) if request.options.header is not True and top > 1 else (top,):
        if region := named_in(template, sheet, row, request):
            return region
    if request.options.header or (request.options.header is None and top == 1):
        return replace(at_start_cell(template, sheet, request), new_sheet=False)
    return Region(template, sheet, names.places_from(left, request.rows.schema.names), top)


def in_copy(book: Book, sheet: Sheet, template: Region, request: WriteRequest) -> Region:
    """The template's region in a copy of it. The copy's header decides, since the columns may have changed order."""
    region = replace(template, book=book, sheet=sheet, template=template)
    left = request.options.start[1]
    if not region.header_row:
        return region
    if region.new_header and not any(headings(book, sheet.row(region.header_row), left)[: len(region.places)]):
        return region
    places = _places_under(book, sheet, region.header_row, left, list(region.places))
    return replace(region, places=places, new_header=False)


def headings(book: Book, row: Row, left: int) -> list[str]:
    last = max((column for column, cell in row.cells.items() if cell.is_filled), default=0)
    values = (book.strings.value(row.cells.get(column)) for column in range(left, last + 1))
    texts = (f"{value:.15g}" if isinstance(value, float) else str(value or "") for value in values)
    return [names.unescaped(text) for text in texts]


def _places_under(book: Book, sheet: Sheet, row: int, left: int, columns: Sequence[str]) -> dict[str, int]:
    """Each of our columns' numbers, by the headings in that row. Refuses a column that has none."""
    found = match_columns(columns, headings(book, sheet.row(row), left), f"the sheet {sheet.name!r}")
    return {name: left + place for name, place in found.items()}
