"""Finds the table on a sheet: its header, its extent, and what stands below it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise

from exports.common.errors import DataError
from processes.extract.contract import Limits
from processes.extract.excel.cells import Cell, as_text
from processes.extract.excel.settings import ExcelSettings, cell_bounds
from processes.extract.excel.sheet import Row, Sheet
from processes.extract.headers import (
    SAMPLE_ROWS,
    WHITESPACE,
    Cells,
    check_order,
    check_width,
    clean,
    declared_names,
    find_header,
)
from processes.extract.total_rows import could_be_total_row, is_total_row


@dataclass(frozen=True)
class Table:
    """Where the table stands on the sheet. Its rows are those numbered above `after`, up to `last`."""

    top: int
    after: int
    last: int
    left: int
    width: int
    header: Cells | None
    trailer: list[Row]
    # A last row that adds up the others. It stands below `last`.
    totals: Row | None


def find_table(sheet: Sheet, layout: ExcelSettings, limits: Limits) -> Table:
    """Find the table's header, columns, trailer and row of totals. An empty sheet is a DataError."""
    top, first_column, _, right = cell_bounds(layout.range or "A1")
    first = list(islice(filled_rows(sheet), SAMPLE_ROWS))
    if not first:
        others = ", ".join(repr(name) for name in sheet.names if name != sheet.name)
        where = f"Range {layout.range} of sheet" if layout.range else "Sheet"
        raise DataError(f"{where} {sheet.name!r} is empty." + f" Set `sheet` for another: {others}." * bool(others))
    end = 0
    ending: deque[Row] = deque(maxlen=layout.num_trailer_lines + 2)
    left = 0 if layout.range else len(first[0][1])
    for number, cells in filled_rows(sheet):
        end = max(end, len(cells))
        ending.append((number, cells))
        if left:
            left = next((index for index, cell in enumerate(cells[:left]) if cell is not None), left)
        if end - left > limits.columns:
            raise DataError(
                f"Row {number:,} reaches over {end - left:,} columns, and the limit is {limits.columns:,}. "
                "Set `range`, or delete the far cells."
            )
    width = max(end - left, len(layout.headers), right - first_column if right else 0)
    check_width(width, limits)
    after, header = _find_header(sheet, first, top, slice(left, end), layout)
    # Where no row is set aside for a header, the first may be one all the same.
    check_order(header or [_name(cell) for cell in first[0][1][left:end]], layout.headers)
    below = [row for row in ending if row[0] > after]
    trailer = below[max(len(below) - layout.num_trailer_lines, 0) :]
    rows = below[: len(below) - len(trailer)]
    totals = rows.pop() if rows and _is_totals_row(sheet, rows[-1], after, slice(left, end)) else None
    last = rows[-1][0] if rows else min(after, ending[-1][0])
    return Table(top, after, last, left, width, header, trailer, totals)


def _find_header(
    sheet: Sheet, first: list[Row], top: int, span: slice, layout: ExcelSettings
) -> tuple[int, Cells | None]:
    """Give the number of the last row above the data, and the names in it."""
    if isinstance(layout.num_header_lines, int):
        after = top + layout.num_header_lines
        number, cells = next((row for row in filled_rows(sheet) if row[0] >= after), (0, []))
        return after, [_name(cell) for cell in cells[span]] if number == after else None
    numbers: list[int] = []
    sample: list[Cells] = []
    width = max(len(cells[span]) for _, cells in first)
    for number, cells in first:
        if numbers and number > numbers[-1] + 1:
            numbers.append(number - 1)
            sample.append([None] * width)
        numbers.append(number)
        sample.append([*map(_name, cells[span]), *[None] * (width - len(cells[span]))])
    header = find_header(sample, layout, "auto")
    below_notes = _header_below_notes(first, span, width)
    if (
        below_notes
        and header.cells
        and not declared_names(layout)
        and below_notes > numbers[header.skip - 1] > first[0][0]
    ):
        return below_notes, sample[numbers.index(below_notes)]
    return numbers[header.skip - 1] if header.cells else numbers[header.skip] - 1, header.cells


def _header_below_notes(first: list[Row], span: slice, width: int) -> int | None:
    """Find a header under notes that spread over most columns: the first full row, if text over typed cells."""
    for (number, cells), (_, following) in pairwise(first):
        if any(cell is not None and type(cell) is not str for cell in cells):
            return None
        if sum(map(bool, cells[span])) == width:
            return number if sum(cell is not None and type(cell) is not str for cell in following) > 1 else None
    return None


def _name(cell: Cell) -> str | None:
    """Give a heading's text on one line, since it is often wrapped within its cell."""
    text = as_text(cell)
    return text and " ".join(line.strip() for line in text.splitlines())


def filled_rows(sheet: Sheet) -> Iterator[Row]:
    """Yield the rows that hold more than whitespace."""
    for row in chain.from_iterable(sheet.batches()):
        cells, last = row[1], row[1][-1]
        # The last cell is never None, and most often settles it.
        if type(last) is not str or last.strip(WHITESPACE) or any(clean(as_text(cell)) for cell in cells):
            yield row


def _is_totals_row(sheet: Sheet, row: Row, after: int, span: slice) -> bool:
    number, cells = row
    numbers = {index: cell for index, cell in enumerate(cells) if type(cell) is float or type(cell) is int}
    sums = dict.fromkeys(numbers, 0.0)
    others = [
        cells[index] if index < len(cells) else None for index in range(span.start, span.stop) if index not in sums
    ]
    if not sums or not could_be_total_row(others):
        return False
    count = 0
    for other, above in filled_rows(sheet):
        if after < other < number:
            count += 1
            for index in sums:
                cell = above[index] if index < len(above) else None
                sums[index] += cell if type(cell) is float or type(cell) is int else 0
    return is_total_row(others, [(numbers[index], total) for index, total in sums.items()], count)
