"""Templates, and workbooks that another program has saved. openpyxl rewrites them, and holds them in memory."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from openpyxl.cell.cell import Cell
from openpyxl.workbook.properties import CalcProperties
from openpyxl.workbook.workbook import Workbook
from openpyxl.worksheet.worksheet import Worksheet

from exports.common.errors import DataError
from exports.writers.checks import emptying_refused, would_empty
from exports.writers.contract import SHEET_ROWS, WriteRequest, Written
from exports.writers.excel import archive, dropped_parts, names, regions
from exports.writers.excel.cells import Converter, RowStream
from exports.writers.excel.filling import Filler
from exports.writers.excel.loading import load
from exports.writers.excel.regions import Region, filled_cells


def write(destination: Path, request: WriteRequest, kind: str, zip64: bool) -> Written:
    """Loads the template or the existing workbook, fills it and saves it. Refuses if that would drop parts of it."""
    source, book, region, notes = _prepare_workbook(request, kind)
    filler = Filler(request, RowStream(request.rows, Converter(from_1904=book.epoch.year == 1904)))
    first = region.sheet.title
    series = sheet_series(book, first)
    if request.if_exists == "append" and len(series) > 1:
        region = regions.below_last_row(on_further_sheet(region, series[-1]))
    while not filler.fill(region):
        name = names.free_further_sheet(first, len(series) + 1, book.sheetnames)
        notes.append(f"The sheet {region.sheet.title!r} is full, and the rows go on in {name!r}.")
        series.append(book.create_sheet(name, book.index(region.sheet) + 1))
        region = replace(on_further_sheet(region, series[-1]), new_header=region.header_row is not None, new_sheet=True)
    notes += save(book, source, lambda saved: filler.finish(saved, destination, zip64))
    return Written(request.rows.count, notes=(*filler.stream.converter.notes, *notes))


def save(book: Workbook, source: Path, finish: Callable[[zipfile.ZipFile], None]) -> list[str]:
    """Saves the book in memory for `finish`, unless that drops parts of `source`. Gives notes for the log."""
    notes = []
    book.template = False
    book.calculation = book.calculation or CalcProperties()
    book.calculation.fullCalcOnLoad = True
    saved = io.BytesIO()
    book.save(saved)
    with archive.opened(source) as before, zipfile.ZipFile(saved) as after:
        lost, cosmetic = dropped_parts.dropped(before, after)
        if lost:
            raise DataError(
                f"Writing to {source.name} would drop parts of it: {'; '.join(lost)}. "
                "Export to a workbook of its own, which this one can link to, or remove those parts."
            )
        finish(after)
    if cosmetic:
        notes.append(f"The {' and '.join(cosmetic)} of {source.name} were not kept.")
    if any(cell.data_type == "f" for sheet in book.worksheets for cell in filled_cells(sheet)):
        notes.append("The workbook's formulas have no results until a spreadsheet program opens it.")
    return notes


def template_sheet(template: Workbook, request: WriteRequest) -> Worksheet:
    """The template's sheet for the rows."""
    assert request.template
    name = names.sheet_for(request, template.sheetnames)
    if name not in template.sheetnames:
        sheets = ", ".join(template.sheetnames)
        raise DataError(f"The template {request.template.name} has no sheet {name!r}. Set `table` to one of: {sheets}.")
    return _worksheet(template, name)


def _prepare_workbook(request: WriteRequest, kind: str) -> tuple[Path, Workbook, Region, list[str]]:
    """The file to start from, its workbook with the way cleared, and where the rows go."""
    if request.template is None:
        assert request.existing
        book = load(request.existing, kind, _rows_to_replace(request.existing, request))
        return request.existing, book, _in_existing(book, request), []
    template = load(request.template, kind)
    region = regions.in_template(template_sheet(template, request), request)
    name = region.sheet.title
    if request.existing is None:
        return request.template, template, region, []
    if request.if_exists == "overwrite":
        return _overwrite_copy(request, kind, template, region)
    book = load(request.existing, kind)
    if name not in book.sheetnames:
        raise DataError(f"{request.existing.name} has no sheet {name!r} to append to, though its template has.")
    if not any(_added_cells(book[name], region.sheet)):
        return request.existing, book, replace(region, sheet=book[name]), []
    return request.existing, book, _after_added(region, book[name]), []


def _rows_to_replace(existing: Path, request: WriteRequest) -> tuple[str, int] | None:
    """The sheet, and the row below which all of it is overwritten."""
    top, left = request.options.start
    if request.if_exists != "overwrite" or left > 1 or would_empty(request):
        return None
    with archive.opened(existing) as source:
        return names.sheet_for(request, archive.sheet_names(source)), top + 1


def _overwrite_copy(
    request: WriteRequest, kind: str, template: Workbook, region: Region
) -> tuple[Path, Workbook, Region, list[str]]:
    """Starts from the template again, unless the workbook's other sheets have gained something since."""
    assert request.template and request.existing
    name = region.sheet.title
    book = load(request.existing, kind, None if would_empty(request) else (name, 0))
    series = sheet_series(book, name)
    if (
        would_empty(request)
        and series
        and any(cell.row >= region.first_row for cell in _added_cells(series[0], region.sheet))
    ):
        raise emptying_refused(f"the sheet {name!r}")
    others = [sheet for sheet in book.worksheets if sheet not in series]
    gained = [s.title for s in others if s.title not in template.sheetnames or any(_added_cells(s, template[s.title]))]
    if not gained:
        return request.template, template, region, []
    if not series:
        raise DataError(f"{request.existing.name} is no copy of the template: it has no sheet {name!r}. Move it away.")
    top, left = request.options.start
    book = load(request.existing, kind)
    series = sheet_series(book, name)
    for cell in list(_added_cells(series[0], region.sheet)):
        if cell.row >= top and cell.column >= left:
            cell.value = None
    for further in series[1:]:
        book.remove(further)
    note = (
        f"The workbook was kept, not copied from the template again, because the sheet {gained[0]!r} has new content."
    )
    return request.existing, book, replace(region, sheet=series[0]), [note]


def _added_cells(sheet: Worksheet, template: Worksheet) -> list[Cell]:
    """The cells that have a value where the template's have none."""
    given = {(cell.row, cell.column) for cell in filled_cells(template)}
    return [cell for cell in filled_cells(sheet) if (cell.row, cell.column) not in given]


def _after_added(region: Region, sheet: Worksheet) -> Region:
    """The region below the rows already added to a template's copy, and so above the template's own footer."""
    if region.header_row:
        # The copy's header decides, because the export's columns may have been in another order then.
        region = replace(
            region, places=regions.places_under(sheet, region.header_row, region.left, list(region.places))
        )
    rows = (cell.row for cell in _added_cells(sheet, region.sheet) if region.left <= cell.column <= region.right)
    return regions.below_row(replace(region, sheet=sheet), max(rows, default=0))


def _in_existing(book: Workbook, request: WriteRequest) -> Region:
    """Finds where the rows go in a workbook that has no template, and clears that for `overwrite`."""
    name = names.sheet_for(request, book.sheetnames)
    if name not in book.sheetnames:
        return regions.at_start_cell(book.create_sheet(name), request, new_sheet=True)
    sheet = _worksheet(book, name)
    cells = list(filled_cells(sheet, *request.options.start))
    if not cells:
        return regions.at_start_cell(sheet, request, new_sheet=not sheet._cells and not sheet.tables)
    if request.if_exists == "append":
        return regions.for_appending(sheet, request)
    region = regions.at_start_cell(sheet, request, new_sheet=False)
    if would_empty(request) and any(cell.row >= region.first_row for cell in cells):
        raise emptying_refused(f"the sheet {name!r}")
    for further in sheet_series(book, name)[1:]:
        book.remove(further)
    regions.clear(region, cells)
    return region


def _worksheet(book: Workbook, name: str) -> Worksheet:
    if not isinstance(book[name], Worksheet):
        raise DataError(f"The sheet {name!r} is a chart, which holds no rows. Choose another `table`.")
    return book[name]


def sheet_series(book: Workbook, name: str) -> list[Worksheet]:
    """The sheet of that name, and the further sheets that its rows go on in."""
    series: list[Worksheet] = []
    while found := names.find_sheet(names.further_sheet(name, len(series) + 1) if series else name, book.sheetnames):
        series.append(_worksheet(book, found))
        if not any(filled_cells(series[-1], SHEET_ROWS)):
            break
    return series


def on_further_sheet(region: Region, sheet: Worksheet) -> Region:
    """The same columns at the top of a further sheet."""
    return Region(sheet, region.places, 2, 1) if region.header_row else Region(sheet, region.places, 1)
