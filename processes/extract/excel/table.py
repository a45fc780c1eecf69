"""Finds the table on a sheet: its header, its extent, and what stands below it."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from exports.common.errors import DataError
from processes.extract.contract import Limits
from processes.extract.excel.cells import Cell, as_text
from processes.extract.excel.settings import ExcelSettings
from processes.extract.excel.sheet import Row, Sheet
from processes.extract.header_finding import FEW_ROWS, Spans, find_header, two_row_names
from processes.extract.headers import (
    SAMPLE_ROWS,
    WHITESPACE,
    Cells,
    check_order,
    check_width,
    clean,
    column_names,
    declared_names,
)
from processes.extract.notices import LAST_LINES, notice_length

# Each cell of the first rows is tried as a heading, and all may share one very long text.
LONGEST_HEADING = 4096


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
    # The rows of a notice that the layout has not set aside. They stand below `last`.
    notice: list[Row]
    # The numbers of the rows that are one label, merged across the table.
    sections: set[int]
    # The first rows above the data: titles, and the header.
    above: list[Row]


def find_table(sheet: Sheet, layout: ExcelSettings, limits: Limits) -> Table:
    """Find the table's header, columns and trailer. An empty sheet is a DataError."""
    top, first_column, _, right = sheet.bounds
    first = list(islice(filled_rows(sheet), SAMPLE_ROWS))
    if not first:
        others = ", ".join(repr(name) for name in sheet.names if name != sheet.name)
        where = f"Range {layout.range} of sheet" if layout.range else "Sheet"
        raise DataError(f"{where} {sheet.name!r} is empty." + f" Set `sheet` for another: {others}." * bool(others))
    end = 0
    count = layout.num_trailer_lines
    ending: deque[Row] = deque(maxlen=count + 1 if isinstance(count, int) else LAST_LINES)
    left = 0 if layout.range else len(first[0][1])
    for row in filled_rows(sheet):
        ending.append(row)
        number, cells = row
        if len(cells) <= end and not left:
            continue
        end = max(end, len(cells))
        if left:
            left = next((index for index, cell in enumerate(cells[:left]) if cell is not None), left)
        if end - left > limits.columns:
            raise DataError(
                f"Row {number:,} reaches over {end - left:,} columns, and the limit is {limits.columns:,}. "
                "Set `range`, or delete the far cells."
            )
    width = max(end - left, len(layout.headers), right - first_column if right else 0)
    check_width(width, limits)
    after, header = _find_header(sheet, first, slice(left, end), layout)
    # Where no row is set aside for a header, the first may be one all the same.
    check_order(header or [one_line(cell) for cell in first[0][1][left:end]], layout.headers)
    below = [row for row in ending if row[0] > after]
    rows = below[: len(below) - _trailer_length(below, layout, slice(left, end))]
    last = rows[-1][0] if rows else min(after, ending[-1][0])
    trailer, notice = ([], below[len(rows) :]) if count is None else (below[len(rows) :], [])
    names, given = column_names(header, width, layout), layout.headers or header
    named = [left + at for at, name in enumerate(names) if name and (not given or any(map(clean, given[at : at + 1])))]
    sections = set() if layout.total_rows == "keep" else _sections(sheet, range(after + 1, last + 1), named)
    return Table(
        top, after, last, left, width, header, trailer, notice, sections, [row for row in first if row[0] <= after]
    )


def _sections(sheet: Sheet, numbers: range, columns: list[int]) -> set[int]:
    """Find which of these rows have nothing but one cell that is merged across all these columns."""
    if len(columns) < 2:
        return set()
    left = sheet.bounds[1]
    across = {
        each.top: (each.left - left, each.right - left)
        for each in sheet.merges
        if each.top in numbers and each.left - left <= columns[0] and each.right - left >= columns[-1]
    }
    return {
        number
        for number, cells in (filled_rows(sheet) if across else ())
        if number in across and not any(cells[: max(across[number][0], 0)] + cells[across[number][1] + 1 :])
    }


def _trailer_length(below: list[Row], layout: ExcelSettings, span: slice) -> int:
    if isinstance(layout.num_trailer_lines, int):
        return min(layout.num_trailer_lines, len(below))
    numbers, rows = _with_blanks(below, span)
    notice = numbers[len(numbers) - notice_length(rows, is_unasked=layout.num_trailer_lines is None) :]
    return sum(number in notice for number, _ in below)


def _find_header(sheet: Sheet, first: list[Row], span: slice, layout: ExcelSettings) -> tuple[int, Cells | None]:
    """Give the number of the last row above the data, and the names there."""
    if isinstance(layout.num_header_lines, int):
        after = sheet.bounds[0] + layout.num_header_lines
        numbers, rows = _with_blanks(
            list(islice((row for row in filled_rows(sheet) if row[0] >= after - 1), FEW_ROWS)), span
        )
        joined = two_row_names(rows, layout, _spans(sheet, after - 1, span)) if numbers[:1] == [after - 1] else None
        return after, joined or (
            rows[numbers.index(after)] if after in numbers and any(rows[numbers.index(after)]) else None
        )
    numbers, sample = _with_blanks(first, span)
    spans = {index: _spans(sheet, number, span) for index, number in enumerate(numbers[:FEW_ROWS])}
    below_notes = None if declared_names(layout) else _header_below_notes(first, span, len(sample[0]))
    places = [f"Row {number}" for number in numbers]
    header = find_header(sample, places, layout, spans)
    if below_notes and header.height == 1 and below_notes > numbers[header.skip - 1] > first[0][0]:
        return below_notes, sample[numbers.index(below_notes)]
    return numbers[header.skip - 1] if header.cells else numbers[header.skip] - 1, header.cells


def _with_blanks(rows: list[Row], span: slice) -> tuple[list[int], list[Cells]]:
    """Give rows as text of one width, with a blank one for each gap between them, and their numbers."""
    numbers: list[int] = []
    texts: list[Cells] = []
    width = max((len(cells[span]) for _, cells in rows), default=0)
    for number, cells in rows:
        if numbers and number > numbers[-1] + 1:
            numbers.append(number - 1)
            texts.append([None] * width)
        numbers.append(number)
        texts.append([*map(one_line, cells[span]), *[None] * (width - len(cells[span]))])
    return numbers, texts


def _spans(sheet: Sheet, number: int, span: slice) -> Spans:
    left = sheet.bounds[1] + span.start
    merges = sheet.merges[bisect_left(sheet.merges, (number,)) : bisect_left(sheet.merges, (number + 1,))]
    return {each.left - left: (each.right + 1 - each.left, each.bottom + 1 - each.top) for each in merges}


def _header_below_notes(first: list[Row], span: slice, width: int) -> int | None:
    """Find a header under notes that spread over most columns: the first full row, if text over typed cells."""
    for (number, cells), (_, following) in pairwise(first):
        if any(cell is not None and type(cell) is not str for cell in cells):
            return None
        if sum(map(bool, cells[span])) == width:
            return number if sum(cell is not None and type(cell) is not str for cell in following) > 1 else None
    return None


def one_line(cell: Cell) -> str | None:
    """Give a heading's text on one line, since it is often wrapped within its cell."""
    text = as_text(cell)
    return text and " ".join(line.strip() for line in text[:LONGEST_HEADING].splitlines())


def filled_rows(sheet: Sheet) -> Iterator[Row]:
    """Yield the rows that hold more than whitespace."""
    for row in sheet.rows():
        cells, last = row[1], row[1][-1]
        # The last cell is never None, and most often settles it.
        if type(last) is not str or last.strip(WHITESPACE) or any(clean(as_text(cell)) for cell in cells):
            yield row
