"""The texts that a workbook's cells share. Cells refer to them by number, and new cells hold their own text."""

import re
import zipfile
from array import array
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import IO

from exports.writers.excel.saved.package import Package
from exports.writers.excel.saved.rows import TRUTH, VALUE, Cell, text_in, unescaped

ITEM = re.compile(rb"<((?:\w+:)?)si\b[^>]*?(?:/>|>(.*?)</\1si>)", re.DOTALL)
SHARED_CELL = re.compile(rb"""t=["']s["'][^>]*>\s*<v\b[^>]*>\s*([0-9]+)""")


class Strings:
    """Reads the texts only as far as they are asked for, and keeps them in a file."""

    def __init__(self, package: Package, part: str | None, file: IO[bytes]) -> None:
        self._package, self._part, self._file = package, part, file
        self._unread = (item for _, item in self._items() if item)
        self._ends = array("q", [0])
        self._text = lru_cache(4096)(self._read)

    def value(self, cell: Cell | None) -> str | float | bool | None:
        """What a cell holds, or its formula's result. Text still has Excel's escapes."""
        if cell is None or not cell.content:
            return None
        kind = cell.kind
        if kind == b"inlineStr":
            return text_in(cell.content)
        if b"<f" in cell.content and (truth := TRUTH.search(cell.content)):
            return truth[1] == b"TRUE"
        if not (value := VALUE.search(cell.content)):
            return None
        try:
            if kind == b"n":
                return float(value[1])
            if kind == b"s":
                return self._text(int(value[1]))
        except ValueError:
            raise zipfile.BadZipFile from None
        return value[1] in (b"1", b"true") if kind == b"b" else unescaped(value[1])

    def erase_unused(self, rows: Iterable[bytes]) -> None:
        """Empties the texts that none of the rows has, so that removed rows leave nothing behind in the file."""
        if self._part is None:
            return
        used = bytearray()
        for xml in rows:
            numbers = set(map(int, SHARED_CELL.findall(xml)))
            used += bytes(max(0, max(numbers, default=0) + 1 - len(used)))
            for number in numbers:
                used[number] = True

        def is_erased(number: int, item: re.Match[bytes] | None) -> bool:
            return item is not None and not (number < len(used) and used[number]) and bool(text_in(_content(item)))

        if any(is_erased(number, item) for number, (_, item) in enumerate(self._items())):
            pieces = (
                before + (b"<%bsi><%bt/></%bsi>" % ((item[1],) * 3) if is_erased(n, item) else item[0])
                if item
                else before
                for n, (before, item) in enumerate(self._items())
            )
            self._package.put(self._part, pieces)

    def _items(self) -> Iterator[tuple[bytes, re.Match[bytes] | None]]:
        """Streams each text's element with the XML before it, and then the XML after the last."""
        chunks = self._package.chunks(self._part) if self._part else ()

        def items() -> Iterator[tuple[bytes, re.Match[bytes] | None]]:
            rest = b""
            for chunk in chunks:
                rest, end = rest + chunk, 0
                for item in ITEM.finditer(rest):
                    yield rest[end : item.start()], item
                    end = item.end()
                rest = rest[end:]
            yield rest, None

        return items()

    def _read(self, number: int) -> str:
        self._file.seek(self._ends[-1])
        while len(self._ends) <= number + 1:
            if (item := next(self._unread, None)) is None:
                raise zipfile.BadZipFile
            self._ends.append(self._ends[-1] + self._file.write(_content(item)))
        self._file.seek(self._ends[number])
        return text_in(self._file.read(self._ends[number + 1] - self._ends[number]))


def _content(item: re.Match[bytes]) -> bytes:
    content, prefix = item[2] or b"", item[1]
    return content.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</") if prefix else content
