"""The rows of sheets, unpacked into a temporary file in blocks, so that any can be read and memory stays flat."""

import html
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, NamedTuple

from exports.writers.excel.saved.rows import ROW_START, attributes_of, changed, rows_in

BLOCK_BYTES = 1 << 18
ROWS_START = re.compile(rb"<(\w+:)?sheetData\b[^>]*?(/?)>")
ANY_ROW = re.compile(rb"<row\b([^>]*?)(/?)>")
NO_ADDRESS = re.compile(rb'<c(?! r=")[\s/>]')
NO_MARKUP = re.compile(rb"<!\[CDATA\[(.*?)\]\]>|<!--.*?-->", re.DOTALL)


class Block(NamedTuple):
    """Whole rows, from number `first` to number `last`."""

    first: int
    last: int
    offset: int
    size: int
    has_formulas: bool


class Store:
    """Blocks are only ever added, so a sheet's old ones can be read while its new ones are made."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def read(self, block: Block) -> bytes:
        self.file.seek(block.offset)
        return self.file.read(block.size)

    def add(self, xml: bytes) -> Block:
        first, last = ROW_START.search(xml), ROW_START.match(xml, xml.rfind(b'<row r="'))
        if not first or not last:
            raise zipfile.BadZipFile
        offset = self.file.seek(0, os.SEEK_END)
        self.file.write(xml)
        return Block(int(first[1]), int(last[1]), offset, len(xml), b"<f" in xml)

    def add_all(self, rows: Iterable[bytes]) -> Iterator[Block]:
        waiting = bytearray()
        for xml in rows:
            waiting += xml
            if len(waiting) >= BLOCK_BYTES:
                yield self.add(bytes(waiting))
                waiting.clear()
        if waiting:
            yield self.add(bytes(waiting))

    def unpack(self, chunks: Iterable[bytes]) -> tuple[bytes, list[Block]]:
        """Stores the rows of a sheet's XML. Gives the XML that is around them, and their blocks."""
        chunks, head = iter(chunks), b""
        while not (start := ROWS_START.search(head)):
            if not (chunk := next(chunks, b"")):
                raise zipfile.BadZipFile
            head += chunk
        blocks: list[Block] = []
        if start[2]:
            return head + b"".join(chunks), blocks
        prefix, rest = start[1] or b"", b""
        ending, row_start = b"</%bsheetData>" % prefix, b"<%brow" % prefix
        for chunk in chain([head[start.end() :]], chunks):
            rows, is_end, tail = (rest + chunk).partition(ending)
            cut = len(rows) if is_end else max(rows.rfind(row_start), 0)
            rows, rest = rows[:cut], rows[cut:]
            if row_start in rows:
                blocks.append(self.add(_regular(rows, prefix, blocks[-1].last if blocks else 0)))
            if is_end:
                return head[: start.end()] + ending + tail + b"".join(chunks), blocks
        raise zipfile.BadZipFile


def _regular(xml: bytes, prefix: bytes, before: int) -> bytes:
    """Spells rows as Excel does: with no prefix, each with its number first, and formulas with their addresses."""
    if prefix:
        xml = xml.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</")
    if b"<!" in xml:
        xml = NO_MARKUP.sub(lambda found: html.escape((found[1] or b"").decode(), quote=False).encode(), xml)
    if xml.count(b"<row") != xml.count(b'<row r="'):

        def numbered(row: re.Match[bytes]) -> bytes:
            nonlocal before
            before = int(attributes_of(row[1]).get(b"r", before + 1))
            return b'<row r="%d"%b%b>' % (before, changed(row[1], r=None), row[2])

        xml = ANY_ROW.sub(numbered, xml)
    if b"<f" in xml and NO_ADDRESS.search(xml):
        xml = b"".join(row.xml() for row in rows_in(xml))
    return xml
