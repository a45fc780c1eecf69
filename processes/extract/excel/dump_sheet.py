"""A program that writes sheets' rows to its output as pickles. It imports nothing of ours, to start quickly.

Its argument is JSON: the path, the sheets, the range's bounds, the workbook's kind, and whether to read sparsely. It
writes lists of (row number from 1, cells from the range's first column) that leave out empty rows. A cell is a plain
value, the text of an error, or None. The last line of its error output is JSON: what it found, or the fault.
"""

import json
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from fnmatch import fnmatchcase
from itertools import chain, islice
from operator import itemgetter, length_hint
from pathlib import Path
from typing import IO, Any

import python_calamine as calamine

Row = tuple[int, list[Any]]
# The first row and column, from 0, and the row and column just past the range.
Bounds = tuple[int, int, int | None, int | None]
# Where a batch of rows starts in the file, and how many characters of text it has.
Batch = tuple[int, int]

BATCH_CELLS = 100_000
# Another sheet's header is looked for in so many of its rows.
HEAD_ROWS = 50


def dump(path: str, wanted: list[str] | None, bounds: Bounds, kind: str, is_sparse: bool) -> dict[str, object]:
    """Write the wanted sheets' rows, and tell of each batch of them."""
    with Path(path).open("rb") as file:
        # Read from a stream, the content decides the format and not the extension.
        book = calamine.CalamineWorkbook.from_filelike(file)
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    visible = [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
    dumped: dict[str, object] = {}
    # In the other kinds, calamine would go through the whole sheet again for its merged cells, or knows of none.
    has_merges = kind in ("xls", "xlsb")
    for name in chosen(wanted, names, visible):
        sheet = None if is_sparse else book.get_sheet_by_name(name, load_merged_cells=has_merges)
        rows = _sparse_rows(Path(path), name) if sheet is None else _dense_rows(sheet)
        merges = sheet.merged_cell_ranges if sheet is not None and has_merges else []
        dumped[name] = {"batches": write(within(rows, *bounds), sys.stdout.buffer), "merges": merges}
    heads = {}
    for name in [name for name in visible if name not in dumped and wanted is None and kind != "xlsx"]:
        with suppress(calamine.CalamineError):
            heads[name] = head_of(_dense_rows(book.get_sheet_by_name(name, load_merged_cells=False)))
    return {"names": names, "visible": visible, "dumped": dumped, "heads": heads}


def chosen(wanted: list[str] | None, names: list[str], visible: list[str]) -> list[str]:
    """List the sheets that are wanted, each once. With no wish, that is the first visible one."""
    if wanted is None:
        return (visible or names)[:1]
    return list(dict.fromkeys(name for sheet in wanted for name in named(sheet, names, visible)))


def named(sheet: str, names: list[str], visible: list[str]) -> list[str]:
    """Find a sheet by its name, by that in another case or by its number from 1, or the visible ones by a pattern."""
    folded = sheet.strip().casefold()
    loosely = [name for name in names if name.strip().casefold() == folded]
    by_number = [name for number, name in enumerate(names, 1) if str(number) == sheet]
    by_pattern = [name for name in visible if fnmatchcase(name.strip().casefold(), folded)]
    return [sheet] if sheet in names else (loosely + by_number)[:1] or by_pattern


def head_of(rows: Iterator[Row]) -> list[list[str]]:
    """Give the texts in each of a sheet's first rows."""
    return [[cell for cell in cells if type(cell) is str] for _, cells in islice(rows, HEAD_ROWS)]


def _dense_rows(sheet: calamine.CalamineSheet) -> Iterator[Row]:
    """Read rows with calamine. It is quick, but holds the whole rectangle between the farthest cells."""
    if sheet.start is not None:
        # The rows start at the sheet's first, but their cells at the first column in use.
        margin: list[object] = [None] * sheet.start[1]
        for number, cells in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1):
            if cells.count(None) < len(cells):
                yield number, [*margin, *cells]


def _sparse_rows(path: Path, name: str) -> Iterator[Row]:
    """Read an xlsx's rows with openpyxl. It is slow, but its memory does not depend on how far apart cells are."""
    import openpyxl

    with path.open("rb") as file:
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[name]
        sheet.reset_dimensions()
        for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
            if cells:
                yield number, [_as_calamine_gives(cell) for cell in cells]


def _as_calamine_gives(cell: object) -> object:
    return cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell


def within(rows: Iterator[Row], top: int, left: int, bottom: int | None, right: int | None) -> Iterator[Row]:
    """Cut the rows to the range, without empty cells at their ends."""
    for number, whole in rows:
        if bottom is not None and number > bottom:
            return
        cells = whole[left:right]
        while cells and (cells[-1] is None or cells[-1] == ""):
            cells.pop()
        if cells and number > top:
            yield number, cells


def characters_in(rows: Iterable[Row]) -> int:
    """Count the text of some rows. A workbook stores a text once, however many cells have it."""
    return sum(map(length_hint, chain.from_iterable(map(itemgetter(1), rows))))


def write(rows: Iterator[Row], output: IO[bytes]) -> list[Batch]:
    """Add the rows to the end of `output`, in batches."""
    width, batches = 1024, []
    while batch := list(islice(rows, max(BATCH_CELLS // width, 1))):
        batches.append((output.seek(0, 2), characters_in(batch)))
        pickler = pickle.Pickler(output)
        pickler.dispatch_table = {calamine.CellError: lambda error: (str, (error.value,))}
        pickler.dump(batch)
        width = max(len(cells) for _, cells in batch) + 4
    return batches


if __name__ == "__main__":
    try:
        result = dump(**json.loads(sys.argv[1]))
    except MemoryError:
        raise
    except BaseException as error:  # A panic in calamine is no Exception.
        result = {"error": str(error), "has_password": isinstance(error, calamine.PasswordError)}
    sys.stderr.write("\n" + json.dumps(result))
