"""Finds number formats, and formulas without results, in the binary workbooks: xls and xlsb."""

import re
import struct
import zipfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from processes.extract.excel.number_formats import BUILT_IN
from processes.extract.excel.sheet import Details, Formatted, FormatTest, Merge, Place
from processes.extract.excel.xlsx_details import sheet_parts

# An xls is a series of records: a kind (2 bytes), a length (2) and a body.
# That of a cell starts with its row, its column and its style, of 2 bytes each.
FORMULA, END, USER, UNCALCULATED, SHEET, SEVERAL_SHORT = 0x06, 0x0A, 0x5C, 0x5E, 0x85, 0xBD
STYLE, CALCULATED_BY, NUMBER, SHORT_NUMBER, FORMAT, START = 0xE0, 0x1C1, 0x203, 0x27E, 0x41E, 0x809
# What programs put for a result: 0, or the mark of an empty text.
PLACEHOLDERS = (bytes(8), b"\3\0\0\0\0\0\xff\xff")
MAY_BE_PLACEHOLDER = re.compile(rb"\x06\0[\x16-\xff][\0-\x20]...\0..(?:\0{8}|\x03\0{5}\xff\xff)", re.DOTALL)
CALCULATE_ON_OPENING = 2
# The kinds of records in an xlsb.
B_ROW, B_SHORT_NUMBER, B_NUMBER, B_FORMULA, B_FORMAT, B_STYLE, B_SHEET, B_CELL_STYLES = 0, 2, 5, 9, 44, 47, 156, 617


class XlsDetails(Details):
    def __init__(self, path: Path) -> None:
        from pyopenvba.cfb import CFB
        from pyopenvba.exceptions import CFBError

        try:
            # Some programs leave the last sector short.
            container = CFB.from_bytes(path.read_bytes() + bytes(4096))
            streams = {name.lower(): name for name in container.list_streams()}
            self._data = container.get_stream(streams.get("workbook") or streams["book"])
        except CFBError as error:
            raise ValueError(str(error)) from None
        self._starts: dict[str, int] = {}
        codes, styles = dict(BUILT_IN), []
        self._was_calculated = self._is_from_calc = False
        is_unicode = self._data[4:6] == b"\0\6"
        for kind, body in self._records(0):
            if kind == SHEET:
                self._starts[_text(body[7:], body[6], is_unicode)] = int.from_bytes(body[:4], "little")
            elif kind == FORMAT:
                codes[int.from_bytes(body[:2], "little")] = _text(body[3 + is_unicode :], body[2], is_unicode)
            elif kind == STYLE:
                styles.append(int.from_bytes(body[2:4], "little"))
            self._was_calculated |= kind == CALCULATED_BY
            self._is_from_calc |= kind == USER and body[3:7] == b"Calc"
        self._formats = [codes.get(style, "") for style in styles]

    def marks(self, sheet: str) -> tuple[list[Merge], Iterable[Place]]:
        """Formulas were never calculated if all have placeholders, and no spreadsheet program vouches for those."""
        if sheet not in self._starts or not MAY_BE_PLACEHOLDER.search(self._data, self._starts[sheet]):
            return [], []
        places, asks = [], not self._was_calculated
        for name in sorted(self._starts, key=lambda name: name != sheet):
            for kind, body in self._records(self._starts[name]):
                asks |= kind == UNCALCULATED
                if kind != FORMULA:
                    continue
                if body[6:14] not in PLACEHOLDERS:
                    return [], []
                # LibreOffice asks so for every formula, though it has calculated them.
                asks |= bool(body[14] & CALCULATE_ON_OPENING) and not self._is_from_calc
                row, column = struct.unpack_from("<HH", body)
                places += [(row + 1, column)] * (name == sheet)
            if not places:
                break
        return [], sorted(places) if asks else []

    def numbers(
        self, sheet: str, columns: Collection[int], is_wanted: FormatTest, skips_fractions: bool
    ) -> Iterator[Formatted]:
        styles = {index: code for index, code in enumerate(self._formats) if is_wanted(code)}
        found = self._numbers(sheet) if styles and sheet in self._starts else ()
        return iter(
            sorted(
                (row + 1, at, value, styles[style])
                for row, at, style, value in found
                if style in styles and at in columns
            )
        )

    def _numbers(self, sheet: str) -> Iterator[tuple[int, int, int, float]]:
        for kind, body in self._records(self._starts[sheet]):
            if kind == NUMBER or (kind == FORMULA and body[12:14] != b"\xff\xff"):
                yield struct.unpack_from("<HHHd", body)
            elif kind in (SHORT_NUMBER, SEVERAL_SHORT):
                row, first = struct.unpack_from("<HH", body)
                cells = struct.iter_unpack("<Hi", body[4 : 10 if kind == SHORT_NUMBER else -2])
                yield from ((row, at, style, _short_number(value)) for at, (style, value) in enumerate(cells, first))

    def _records(self, position: int) -> Iterator[tuple[int, bytes]]:
        """Yield the records of the part that starts here, without those of the charts in it."""
        data, depth = self._data, 0
        while position + 4 <= len(data):
            kind, length = struct.unpack_from("<HH", data, position)
            position += 4 + length
            depth += (kind == START) - (kind == END)
            if depth == 1:
                yield kind, data[position - length : position]
            elif depth < 1:
                return


class XlsbDetails(Details):
    """Only Excel writes an xlsb, so its formulas have their results."""

    def __init__(self, path: Path) -> None:
        self._path = path
        codes, styles, links, is_of_cells = dict(BUILT_IN), [], {}, False
        with zipfile.ZipFile(path) as archive:
            for kind, body in _xlsb_records(archive.read("xl/workbook.bin")):
                if kind == B_SHEET:
                    link = _wide_text(body[8:])
                    links[_wide_text(body[12 + 2 * len(link) :])] = link
            self._parts = sheet_parts(archive, links, "xl/_rels/workbook.bin.rels")
            has_styles = "xl/styles.bin" in archive.namelist()
            for kind, body in _xlsb_records(archive.read("xl/styles.bin") if has_styles else b""):
                is_of_cells |= kind == B_CELL_STYLES
                if kind == B_FORMAT:
                    codes[int.from_bytes(body[:2], "little")] = _wide_text(body[2:])
                elif kind == B_STYLE and is_of_cells:
                    styles.append(int.from_bytes(body[2:4], "little"))
        self._formats = [codes.get(style, "") for style in styles]

    def numbers(
        self, sheet: str, columns: Collection[int], is_wanted: FormatTest, skips_fractions: bool
    ) -> Iterator[Formatted]:
        styles = {index: code for index, code in enumerate(self._formats) if is_wanted(code)}
        if not styles or sheet not in self._parts:
            return
        with zipfile.ZipFile(self._path) as archive:
            data = archive.read(self._parts[sheet])
        number = 0
        for kind, body in _xlsb_records(data):
            if kind == B_ROW:
                number = int.from_bytes(body[:4], "little") + 1
            elif kind in (B_SHORT_NUMBER, B_NUMBER, B_FORMULA):
                index, style, value = struct.unpack_from("<IIi" if kind == B_SHORT_NUMBER else "<IId", body)
                if index in columns and (code := styles.get(style & 0xFFFFFF)):
                    yield number, index, _short_number(value) if kind == B_SHORT_NUMBER else value, code


def _xlsb_records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield records. Each starts with its kind and its length, seven bits a byte, with the top bit set for more."""
    position = 0
    while position < len(data):
        numbers = [0, 0]
        for which in (0, 1):
            for shift in (0, 7, 14, 21):
                numbers[which] |= (data[position] & 127) << shift
                position += 1
                if data[position - 1] < 128:
                    break
        yield numbers[0], data[position : position + numbers[1]]
        position += numbers[1]


def _short_number(stored: int) -> float:
    """Decode 4 bytes: an integer or a float's top in the high 30 bits, then a bit for which, and one for hundredths."""
    value = stored >> 2 if stored & 2 else struct.unpack("<d", struct.pack("<4xi", stored & ~3))[0]
    return float(value / 100 if stored & 1 else value)


def _text(stored: bytes, length: int, is_unicode: bool) -> str:
    """Decode a text of an xls. Since Excel 97, a first byte says whether each character takes two."""
    if is_unicode and stored[0] & 1:
        return stored[1 : 1 + 2 * length].decode("utf-16-le", "replace")
    return stored[is_unicode : is_unicode + length].decode("latin-1")


def _wide_text(stored: bytes) -> str:
    return stored[4 : 4 + 2 * int.from_bytes(stored[:4], "little")].decode("utf-16-le", "replace")
