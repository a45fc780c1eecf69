"""Gets the tables out of a web page, with their cells' text as a browser shows it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from exports.common.errors import DataError

LINE_BREAK = "\0"
BREAKING_TAGS = ("br", "p", "div", "li")
UNSEEN_TAGS = ("script", "style")
ROW_EDGE = re.compile(r"<(?:t[dh]\b|(/)(?:tr|table|body|html)\b)", re.IGNORECASE)


class HtmlCell(NamedTuple):
    text: str
    # Its rowspan and colspan, as they are written.
    rows: str | None
    columns: str | None


Table = list[list[HtmlCell]]


def html_tables(text: Iterator[str]) -> list[Table]:
    """Give the tables, with any that stands in another's cell before that. A page with none is a DataError."""
    from lxml import etree

    collector = _Collector()
    parser = etree.HTMLParser(target=collector, encoding="utf-8", huge_tree=True)
    ending = ""
    for piece in text:
        parser.feed(piece.encode())
        ending = (ending + piece)[-65_536:]
    parser.close()
    if not collector.tables:
        raise DataError("This is a web page with no table in it, and no workbook.")
    if ROW_EDGE.findall(ending)[-1:] == [""]:
        raise DataError("This web page ends within a row of its table: it is cut short.")
    return collector.tables


@dataclass
class _OpenTable:
    rows: Table = field(default_factory=list)
    # The pieces of text in the cell that is open, if one is, and its attributes.
    pieces: list[str] | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    is_row_open: bool = False

    def close_cell(self) -> None:
        if self.pieces is not None:
            lines = (" ".join(line.split()) for line in "".join(self.pieces).split(LINE_BREAK))
            text = "\n".join(filter(None, lines))
            self.rows[-1].append(HtmlCell(text, self.attributes.get("rowspan"), self.attributes.get("colspan")))
        self.pieces = None


class _Collector:
    """Hears of each tag and text from lxml, which supplies the end tags that a page leaves out."""

    def __init__(self) -> None:
        self.tables: list[Table] = []
        self._open: list[_OpenTable] = []
        self._is_unseen = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._is_unseen = tag in UNSEEN_TAGS
        if tag == "table":
            self._open.append(_OpenTable())
        elif tag in BREAKING_TAGS:
            self.data(LINE_BREAK)
        elif self._open and tag in ("tr", "td", "th"):
            table = self._open[-1]
            table.close_cell()
            if tag == "tr" or not table.is_row_open:
                table.rows.append([])
            table.pieces, table.attributes, table.is_row_open = None if tag == "tr" else [], attributes, True

    def data(self, text: str) -> None:
        if self._open and self._open[-1].pieces is not None and not self._is_unseen:
            self._open[-1].pieces.append(text)

    def end(self, tag: str) -> None:
        self._is_unseen = False
        if self._open and tag in ("table", "tr", "td", "th"):
            self._open[-1].close_cell()
            self._open[-1].is_row_open &= tag != "tr"
        if self._open and tag == "table":
            rows = self._open.pop().rows
            if self._open and (len(rows) < 2 or max(map(len, rows)) < 2):
                # It only arranges the text of the cell around it.
                self.data(LINE_BREAK.join(" ".join(cell.text for cell in row) for row in rows))
            elif any(cell.text for row in rows for cell in row):
                self.tables.append(rows)

    def close(self) -> None:
        while self._open:
            self.end("table")
