"""A program that writes one sheet's rows to its output as pickles. It imports nothing of ours, to start quickly.

Its argument is JSON: the path, the sheet, the range's bounds, and whether to read sparsely. It writes lists of
(row number from 1, cells from the range's first column) that leave out empty rows. The last line of its error
output is JSON: the names of this sheet and of all, or the fault. A cell is a plain value, the text of an error, None,
or ... for a formula with no result.
"""

import heapq
import json
import pickle
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree

import python_calamine as calamine

Row = tuple[int, list[object]]
# The first row and column, from 0, and the row and column just past the range.
Bounds = tuple[int, int, int | None, int | None]

BATCH_CELLS = 100_000
UNCALCULATED = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,7})"(?![^<>]*t="str")[^<>]*><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def dump(path: Path, sheet: str | None, bounds: Bounds, is_sparse: bool, output: BinaryIO) -> dict[str, object]:
    """Write one sheet's rows to `output`. Gives its name, or None if there is no such sheet, and the names of all."""
    with path.open("rb") as file:
        # Read from a stream, the content decides the format and not the extension.
        book = calamine.CalamineWorkbook.from_filelike(file)
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    visible = [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
    name = next(iter(visible or names), None) if sheet is None else _named(sheet, names)
    if name is not None:
        rows = _sparse_rows(path, name) if is_sparse else _dense_rows(book, name)
        _write(_within(_with_uncalculated(rows, _uncalculated(path, name)), *bounds), output)
    return {"sheet": name, "sheets": names}


def _named(sheet: str, names: list[str]) -> str | None:
    """Find a sheet by its name, by its name in another case, or by its number from 1."""
    loosely = [name for name in names if name.strip().casefold() == sheet.strip().casefold()]
    by_number = [name for number, name in enumerate(names, 1) if str(number) == sheet]
    return sheet if sheet in names else next(iter(loosely + by_number), None)


def _dense_rows(book: calamine.CalamineWorkbook, name: str) -> Iterator[Row]:
    """Read rows with calamine. It is quick, but holds the whole rectangle between the farthest cells."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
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


def _uncalculated(path: Path, name: str) -> Iterator[tuple[int, int]]:
    """Yield the row number and column index of each formula that no spreadsheet has yet worked out."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        try:
            sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            keys = [value for each in sheets if each.get("name") == name for key, value in each.items() if "}id" in key]
            target = next(link.get("Target", "") for link in links if link.get("Id") in keys)
            part = archive.open(target[1:] if target.startswith("/") else f"xl/{target}")
        except (KeyError, StopIteration):
            return
        rest = b""
        while block := part.read(1024**2):
            whole, end, rest = (rest[-(1024**2) :] + block).rpartition(b"</c>")
            for letters, digits in UNCALCULATED.findall(whole + end) if b"<f" in whole else ():
                yield int(digits), sum(26**place * (letter - 64) for place, letter in enumerate(letters[::-1])) - 1


def _with_uncalculated(rows: Iterator[Row], places: Iterator[tuple[int, int]]) -> Iterator[Row]:
    """Put `...` in the rows at these places."""
    marks = [(number, [index for _, index in group]) for number, group in groupby(places, itemgetter(0))]
    if not marks:
        yield from rows
        return
    indexes = dict(marks)
    blanks: Iterable[Row] = ((number, []) for number in sorted(indexes))
    for number, group in groupby(heapq.merge(rows, blanks, key=itemgetter(0)), itemgetter(0)):
        cells = next(group)[1]
        for index in indexes.get(number, ()):
            cells += [None] * (index + 1 - len(cells))
            cells[index] = ...
        yield number, cells


def _within(rows: Iterator[Row], top: int, left: int, bottom: int | None, right: int | None) -> Iterator[Row]:
    """Cut the rows to the range, without empty cells at their ends."""
    for number, whole in rows:
        if bottom is not None and number > bottom:
            return
        cells = whole[left:right]
        while cells and (cells[-1] is None or cells[-1] == ""):
            cells.pop()
        if cells and number > top:
            yield number, cells


def _write(rows: Iterator[Row], output: BinaryIO) -> None:
    width = 1024
    while batch := list(islice(rows, max(BATCH_CELLS // width, 1))):
        pickler = pickle.Pickler(output)
        pickler.dispatch_table = {calamine.CellError: lambda error: (str, (error.value,))}
        pickler.dump(batch)
        width = max(len(cells) for _, cells in batch) + 4


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    try:
        result = dump(Path(request["path"]), request["sheet"], request["bounds"], request["sparse"], sys.stdout.buffer)
    except MemoryError:
        raise
    except BaseException as error:  # A panic in calamine is no Exception.
        result = {"error": str(error), "has_password": isinstance(error, calamine.PasswordError)}
    sys.stderr.write("\n" + json.dumps(result))
