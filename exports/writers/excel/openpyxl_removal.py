"""Finding delivered rows in a template's copy, or in a workbook that another program has saved."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
from openpyxl.cell.cell import Cell
from openpyxl.workbook.workbook import Workbook
from openpyxl.worksheet.worksheet import Worksheet

from exports.common.rows import Rows
from exports.common.taking_back import TakeBack
from exports.writers.contract import WriteRequest
from exports.writers.excel import names, openpyxl_writer, regions
from exports.writers.excel.cells import Cells, Converter, RowStream
from exports.writers.excel.loading import load
from exports.writers.excel.moving import SheetRows
from exports.writers.excel.regions import Region
from exports.writers.matching import Comparison, changed_if_refused, find_delivered, listed, target_gone

# The digits of a number that a program keeps when it saves: Excel all, openpyxl 16 and LibreOffice 15.
ALL_DIGITS = 17
SAVED_DIGITS = (ALL_DIGITS, 16, 15)
DAY_MILLISECONDS = 86_400_000
# LibreOffice saves a boolean as a formula.
TRUTHS = {"=TRUE()": True, "=FALSE()": False}


def without(request: WriteRequest, taken: TakeBack, kind: str) -> Workbook:
    """Loads the existing workbook, and takes the delivered rows out of it."""
    assert request.existing
    book = load(request.existing, kind)
    template = load(request.template, kind) if request.template else None
    name = names.sheet_for(request, (template or book).sheetnames)
    series, target = openpyxl_writer.sheet_series(book, name), f"the sheet {name!r}"
    if not series:
        raise target_gone(target)
    model = openpyxl_writer.template_sheet(template, request) if template else None
    with changed_if_refused():
        region = _region(series[0], model, replace(request, rows=taken.rows))
    rows = SheetRows([region, *(openpyxl_writer.on_further_sheet(region, sheet) for sheet in series[1:])], model)
    converter = Converter(from_1904=book.epoch.year == 1904)
    is_time = [pa.types.is_temporal(field.type) for field in taken.rows.schema]
    places = [region.places[column] for column in taken.rows.schema.names]

    def stored(digits: int) -> Iterator[list[object]]:
        for cells, notes in rows.contents():
            values = (_value(cells.get(place)) for place in places)
            yield [*map(partial(_spelt, digits), values, is_time), *notes]

    def delivered(digits: int) -> Iterator[list[object]]:
        for values in _delivered(taken.rows, converter):
            yield list(map(partial(_spelt, digits), values, is_time))

    blank = [None] * len(places)
    comparisons = [Comparison(partial(stored, n), partial(delivered, n), blank, listed) for n in SAVED_DIGITS]
    rows.remove(find_delivered(taken, comparisons, target).tolist())
    return book


def _region(sheet: Worksheet, template: Worksheet | None, request: WriteRequest) -> Region:
    """The region from the first row under the header."""
    if template is None:
        return regions.under_header(sheet, request)
    region = replace(regions.in_template(template, request), sheet=sheet)
    if not region.header_row:
        return region
    left = request.options.start[1]
    return replace(region, places=regions.places_under(sheet, region.header_row, left, list(region.places)))


def _value(cell: Cell | None) -> object:
    if cell is None or cell.value is None:
        return None
    if cell.data_type == "n":
        return float(cell.value)
    if cell.data_type == "f":
        return TRUTHS.get(str(cell.value), ("formula", str(cell.value)))
    return cell.value if cell.data_type == "b" else str(cell.value)


def _delivered(rows: Rows, converter: Converter) -> Iterator[tuple[object, ...]]:
    for count, columns in RowStream(rows, converter).take(rows.count):
        yield from zip(*(_values(cells, count) for cells in columns.values()), strict=True)


def _values(cells: Cells, count: int) -> list[object]:
    numbers, texts = ([None] * count if each is None else each.to_pylist() for each in (cells.numbers, cells.texts))
    return [
        text if number is None else number == "1" if cells.boolean else float(number)
        for number, text in zip(numbers, texts, strict=True)
    ]


def _spelt(digits: int, value: object, is_time: bool) -> object:
    """A cell's value as far as it outlasts a program that saves that many digits."""
    if isinstance(value, str):
        text = names.unescaped(value)
        return (text if digits == ALL_DIGITS else text.replace("\r\n", "\n")) or None
    if not isinstance(value, float):
        return value
    if is_time and digits == 16:
        # openpyxl also rounds a time to the millisecond.
        return round(value * DAY_MILLISECONDS)
    return float(f"{value:.{digits}g}") or 0.0
