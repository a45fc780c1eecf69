"""Finds merged cells, number formats and formulas without results in an ods."""

import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from processes.extract.excel.number_formats import shown_digits
from processes.extract.excel.sheet import Details, Formatted, FormatTest, Merge, Place

TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
PARAGRAPH = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}p"
BLOCK_BYTES = 256 * 1024
# Parsing is slow, so the XML is first searched for signs of each thing. Formats are named by one of their kind.
SIGNS = {
    "merges": (b"-spanned=", b""),
    "no result": (b":formula=", rb'"[^"]*"(?![^>]*value-type)'),
    "00": (b'min-integer-digits="', rb"(?:[2-9]|\d\d)"),
    "h:mm": (b'time-value="', rb"(?:-|PT?0*(?:2[4-9]|[3-9]\d|[1-9]\d\d+)H|P0*[1-9]\d*D)"),
}
DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


class OdsDetails(Details):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._signs = {"0.00"}
        with zipfile.ZipFile(path) as archive:
            for name in {"content.xml", "styles.xml"}.intersection(archive.namelist()):
                with archive.open(name) as part:
                    self._signs |= _signs_in(part)

    def marks(self, sheet: str) -> tuple[list[Merge], Iterable[Place]]:
        merges, places = [], []
        for (number, index), cell in self._cells(sheet) if self._signs & {"merges", "no result"} else ():
            rows, columns = (int(cell.get(f"{TABLE}number-{each}-spanned", 1)) for each in ("rows", "columns"))
            if rows * columns > 1:
                merges.append(Merge(number, index, number + rows - 1, index + columns - 1))
            # LibreOffice gives an empty text no type, but a paragraph.
            if cell.get(f"{TABLE}formula") and not cell.get(f"{OFFICE}value-type") and not len(cell):
                places.append((number, index))
        return merges, places

    def numbers(
        self, sheet: str, columns: Collection[int], is_wanted: FormatTest, skips_fractions: bool
    ) -> Iterator[Formatted]:
        is_worth_it = any(map(is_wanted, self._signs & {"0.00", "00", "h:mm"}))
        for (number, index), cell in self._cells(sheet) if is_worth_it else ():
            value, code = _formatted(cell) if index in columns else (0, "")
            if code and is_wanted(code):
                yield number, index, value, code

    def _cells(self, sheet: str) -> Iterator[tuple[Place, ElementTree.Element]]:
        """Yield a sheet's cells that have more than a style. One that is repeated comes for each of its places."""
        number, is_inside = 1, False
        with zipfile.ZipFile(self._path) as archive, archive.open("content.xml") as part:
            for event, element in ElementTree.iterparse(part, ("start", "end")):
                if element.tag == f"{TABLE}table":
                    if is_inside and event == "end":
                        return
                    is_inside = element.get(f"{TABLE}name") == sheet
                elif element.tag == f"{TABLE}table-row" and event == "end":
                    count = int(element.get(f"{TABLE}number-rows-repeated", 1)) if is_inside else 0
                    cells = list(_row_cells(element)) if is_inside else []
                    for repeat in range(count if cells else 0):
                        yield from (((number + repeat, index), cell) for index, cell in cells)
                    number += count
                    element.clear()


def _signs_in(part: IO[bytes]) -> set[str]:
    found, wanted, rest = set(), dict(SIGNS), b""
    while block := part.read(BLOCK_BYTES):
        text = rest + block
        end = max(text.rfind(b"<"), 0)
        for sign, (start, then) in list(wanted.items()):
            if (at := text.find(start, 0, end)) >= 0 and re.compile(start + then).search(text, at, end):
                found.add(sign)
                del wanted[sign]
        rest = text[end:][-BLOCK_BYTES:]
        if "00" in wanted and text.find(b"<office:body", 0, end) >= 0:
            # Styles stand above the sheets.
            del wanted["00"]
    return found


def _row_cells(row: ElementTree.Element) -> Iterator[tuple[int, ElementTree.Element]]:
    index = 0
    for cell in row:
        count = int(cell.get(f"{TABLE}number-columns-repeated", 1))
        if any(key.endswith(("value-type", "formula", "-spanned")) for key in cell.attrib):
            yield from ((index + repeat, cell) for repeat in range(min(count, 16_384)))
        index += count


def _formatted(cell: ElementTree.Element) -> tuple[float, str]:
    """Give a cell's number, and a format under which it has the digits of the text that is saved with it."""
    if found := DURATION.fullmatch(cell.get(f"{OFFICE}time-value", "")):
        days = sum(
            float(part or 0) / per_day for part, per_day in zip(found.groups()[1:], (1, 24, 1440, 86400), strict=True)
        )
        return -days if found[1] else days, "h:mm"
    paragraph = cell.find(PARAGRAPH)
    if paragraph is None or cell.get(f"{OFFICE}value") is None:
        return 0, ""
    value, text = float(cell.attrib[f"{OFFICE}value"]), "".join(paragraph.itertext())
    digits, places = re.sub(r"\D", "", text), re.search(r"[.,](\d+)\D*$", text)
    is_code = (
        digits
        and value >= 0
        and Decimal(digits) == Decimal(value)
        and not re.search(r"^[1-9]\d{0,2}([.,\s]\d{3})+\D*$", text)
    )
    if is_code and text != f"{value:.0f}":
        return value, "".join("0" if character.isdigit() else f"\\{character}" for character in text)
    code = "0" + (f".{'0' * len(places[1])}" if places else "") + "%" * ("%" in text)
    return value, code if not is_code and re.sub(r"\D", "", shown_digits(value, code)) == digits else ""
