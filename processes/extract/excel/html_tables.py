"""Gets the tables out of a web page, with their cells' text as a browser shows it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from exports.common.errors import DataError
from processes.extract.excel.html_hiding import Hiding

LINE_BREAK = "\0"
BREAKING_TAGS = ("br", "p", "div", "li")
UNSEEN_TAGS = ("script", "style")
ROW_TAGS = ("tr", "td", "th")
ROW_EDGE = re.compile(r"<(?:t[dh]\b|(/)(?:tr|table|body|html)\b)", re.IGNORECASE)


class HtmlCell(NamedTuple):
    text: str
    # Its rowspan and colspan, as they are written.
    rows: str | None
    columns: str | None
    is_heading: bool
    is_hidden: bool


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
    is_heading: bool = False
    is_cell_hidden: bool = False
    is_row_open: bool = False
    # How many elements are open in that cell, from a hidden one on.
    hidden_depth: int = 0

    def close_cell(self) -> None:
        if self.pieces is not None:
            lines = (" ".join(line.split()) for line in "".join(self.pieces).split(LINE_BREAK))
            text = "\n".join(filter(None, lines))
            down, across = self.attributes.get("rowspan"), self.attributes.get("colspan")
            self.rows[-1].append(HtmlCell(text, down, across, self.is_heading, self.is_cell_hidden))
        self.pieces, self.hidden_depth = None, 0

    def aligned_rows(self) -> Table:
        """Give the rows. A hidden column is read as on a sheet, but not a hidden cell that only some rows have."""
        if not any(cell.is_hidden for row in self.rows for cell in row):
            return self.rows
        shown = [[cell for cell in row if not cell.is_hidden] or row for row in self.rows]
        return shown if len(set(map(len, shown))) < len(set(map(len, self.rows))) else self.rows


class _Collector:
    """Hears of each tag and text from lxml, which supplies the end tags that a page leaves out."""

    def __init__(self) -> None:
        self.tables: list[Table] = []
        self._open: list[_OpenTable] = []
        # The text of the script or the style sheet that is open, if one is.
        self._unseen: list[str] | None = None
        self._hiding = Hiding()

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._unseen = [] if tag in UNSEEN_TAGS else None
        if self._open and self._open[-1].pieces is not None and tag not in ROW_TAGS:
            self._open[-1].hidden_depth += bool(self._open[-1].hidden_depth or self._hiding.hides(tag, attributes))
        if tag == "meta":
            self._hiding.note_meta(attributes)
        elif tag == "table":
            self._open.append(_OpenTable())
        elif tag in BREAKING_TAGS:
            self.data(LINE_BREAK)
        elif self._open and tag in ROW_TAGS:
            table = self._open[-1]
            table.close_cell()
            if tag == "tr" or not table.is_row_open:
                table.rows.append([])
            table.pieces, table.attributes, table.is_row_open = None if tag == "tr" else [], attributes, True
            table.is_heading, table.is_cell_hidden = tag == "th", self._hiding.hides(tag, attributes)

    def data(self, text: str) -> None:
        if self._unseen is not None:
            self._unseen.append(text)
        elif self._open and self._open[-1].pieces is not None and not self._open[-1].hidden_depth:
            self._open[-1].pieces.append(text)

    def end(self, tag: str) -> None:
        if tag == "style":
            self._hiding.note_styles("".join(self._unseen or ()))
        self._unseen = None
        if self._open and (tag == "table" or tag in ROW_TAGS):
            self._open[-1].close_cell()
            self._open[-1].is_row_open &= tag != "tr"
        if self._open and tag == "table":
            rows = self._open.pop().aligned_rows()
            if self._open and (len(rows) < 2 or max(map(len, rows)) < 2):
                # It only arranges the text of the cell around it.
                self.data(LINE_BREAK.join(" ".join(cell.text for cell in row) for row in rows))
            elif any(cell.text for row in rows for cell in row):
                self.tables.append(rows)
        if self._open and self._open[-1].hidden_depth:
            self._open[-1].hidden_depth -= 1

    def close(self) -> None:
        while self._open:
            self.end("table")
