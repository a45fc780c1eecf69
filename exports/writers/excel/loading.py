"""Reading a workbook into openpyxl, exactly, and without the rows that are about to be replaced."""

import io
import posixpath
import re
import warnings
import zipfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree

from openpyxl.reader.excel import ExcelReader
from openpyxl.workbook.workbook import Workbook

from exports.writers.excel import archive, names
from exports.writers.excel.regions import filled_cells

# Smaller sheets load quickly enough, and keep the formatting of their empty rows.
LARGE_SHEET = 1 << 20
ROW = re.compile(rb'<row r="([0-9]+)"')
# The end of a closing tag, with or without a namespace prefix.
ROW_END = b"row>"
ROWS_END = b"</sheetData>"
END_ROWS = 200


class _ExactReader(ExcelReader):
    """Reads numbers and times with all their digits. openpyxl would keep 16 digits, and milliseconds."""

    def read_worksheets(self) -> None:
        self.wb._date_formats = self.wb._timedelta_formats = set()
        super().read_worksheets()

    def workbook(self) -> Workbook:
        self.read()
        for sheet in self.wb.worksheets:
            for cell in filled_cells(sheet):
                if cell.data_type == "n":
                    cell._value = repr(cell.value)
        if macros := self.wb.vba_archive:
            # It is left open for writing, and would complain when it is collected.
            content = macros.fp
            macros.close()
            self.wb.vba_archive = zipfile.ZipFile(content)
        return self.wb


def load(path: Path, kind: str, cut: tuple[str, int] | None = None) -> Workbook:
    """Loads a workbook. `cut` names a sheet and the last of its rows that the caller needs."""
    # From a file object, because openpyxl judges a path by its extension.
    with path.open("rb") as file, warnings.catch_warnings():
        # It warns of some of what it drops. `dropped_parts` names all of that.
        warnings.simplefilter("ignore")
        try:
            content = (cut and _shortened(path, *cut)) or file
            return _ExactReader(content, keep_vba=kind == "xlsm", rich_text=True).workbook()
        except (zipfile.BadZipFile, SyntaxError, KeyError, TypeError, ValueError, AttributeError, IndexError):
            raise archive.unreadable(path) from None
        except OSError as error:
            raise error if error.errno else archive.unreadable(path) from None


def _shortened(path: Path, sheet: str, last_row: int) -> BinaryIO | None:
    """A copy of the workbook without that sheet's later rows, or None where it has to be loaded whole."""
    with archive.opened(path) as source:
        sheets = archive.sheet_names(source)
        # Whether a further sheet belongs to this one shows only in its last row.
        if sheet not in sheets or names.find_sheet(names.further_sheet(sheet, 2), sheets):
            return None
        part = _part_of(source, sheets.index(sheet))
        if source.getinfo(part).file_size < LARGE_SHEET:
            return None
        content = io.BytesIO()
        with archive.created(content) as copy:
            for name in source.namelist():
                chunks = archive.chunks_of(source, name)
                archive.put(copy, name, _up_to(last_row, chunks) if name == part else chunks, zip64=True)
        return content


def thin(path: Path, destination: Path) -> bool:
    """Copies a workbook with only the first and last rows of its large sheets, and says whether it had any such."""
    with archive.opened(path) as source:
        large = {p.filename for p in source.infolist() if "/worksheets/" in p.filename and p.file_size > LARGE_SHEET}
        if large:
            with archive.created(destination) as copy:
                for name in source.namelist():
                    chunks = archive.chunks_of(source, name)
                    archive.put(copy, name, _ends(chunks) if name in large else chunks, zip64=True)
    return bool(large)


def _ends(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Streams a sheet's XML without the rows between its first and its last `END_ROWS`."""
    last: deque[bytes] = deque(maxlen=END_ROWS)
    rest, count = b"", 0
    for chunk in chunks:
        *rows, rest = (rest + chunk).split(ROW_END)
        wanted = max(0, END_ROWS - count)
        yield from (row + ROW_END for row in rows[:wanted])
        last.extend(rows[wanted:])
        count += len(rows)
    yield from (row + ROW_END for row in last)
    yield rest


def _part_of(source: zipfile.ZipFile, position: int) -> str:
    sheet = ElementTree.fromstring(source.read("xl/workbook.xml")).findall("{*}sheets/{*}sheet")[position]
    relation = next(value for key, value in sheet.items() if key.endswith("}id"))
    targets = {
        r.get("Id"): r.get("Target", "") for r in ElementTree.fromstring(source.read(archive.WORKBOOK_RELATIONS))
    }
    return posixpath.normpath(posixpath.join("/xl", targets[relation])).lstrip("/")


def _up_to(last_row: int, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Streams a sheet's XML without the rows after `last_row`."""
    for chunk in chunks:
        # A row that straddles two chunks is missed and so kept, which does no harm.
        if beyond := next((row for row in ROW.finditer(chunk) if int(row[1]) > last_row), None):
            yield chunk[: beyond.start()]
            rest = chunk[beyond.start() :]
            while ROWS_END not in rest:
                if (more := next(chunks, None)) is None:
                    raise zipfile.BadZipFile
                rest = rest[-len(ROWS_END) :] + more
            yield rest[rest.index(ROWS_END) :]
        else:
            yield chunk
