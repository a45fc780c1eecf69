"""Takes a printed line apart into cells, and tells whether it lines up with other lines."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

from processes.extract.report.wording import MONTH

Sort = Literal["date", "amount", "whole", "code", "text"]
# A place at which cells of a column line up, with the sort of edge that they have there.
Anchor = tuple[int, str]

DATE = (
    rf"\d{{1,4}}(?P<mark>[-/.])\d\d?(?P=mark)\d{{1,4}}|\d\d?[-/. ]? ?{MONTH}(?:[-/ ]?\d{{4}}|[-/ ]?\d\d)?"
    rf"|{MONTH}[- ] ?\d\d?(?:,? \d{{4}})?|\d\d/\d\d|\d\d\.\d\d\.|\d\d?:\d\d(?::\d\d)? ?[AP]M"
)
DIGITS = r"\d{1,3}(?: \d{3})+[.,]\d+|[.,]?\d(?:[\d.,']*\d)?(?:E[-+]\d+)?"
NUMBER = rf"(?:[$€£] *)?[-+(<]?[$€£]?(?:{DIGITS})(?:[-+)>%*]| ?(?:CR|DR|DB|Cr|Dr|€)| -(?!\s?\S)|[CDSH](?<=[.,]\d\d.))?"
TELEPHONE = r"\(\d{2,5}\) \d{3,4}[- ]?\d{4}"
PIECE = re.compile(rf"(?:(?P<date>{DATE})|{TELEPHONE}|(?P<number>{NUMBER}))(?![^\s|│])|[^\s|│]+")
TIP = re.compile(r".*\d")
DECIMALS = re.compile(r"[.,](\d\d?|\d{4,})\D*$")


class Cell(NamedTuple):
    """A date, a number, or words that single spaces part."""

    start: int
    end: int
    sort: Sort
    text: str
    anchors: tuple[Anchor, ...]

    @property
    def is_figure(self) -> bool:
        return self.sort in ("amount", "whole")

    @property
    def tip(self) -> int:
        """Where a figure's last digit ends. A sign may hang beyond it."""
        return self.anchors[0][0] if self.is_figure else self.end


@lru_cache(8192)
def cells_of(line: str) -> tuple[Cell, ...]:
    spans: list[tuple[int, int, Sort]] = []
    for piece in PIECE.finditer(line):
        text, sort = piece[0], _sort_of(piece)
        start, end, before = spans[-1] if spans else (0, -9, "")
        if line[end : piece.start()] == " " and before == "text" and sort not in ("date", "amount"):
            spans[-1] = start, piece.end(), "text"
        elif text:
            spans.append((*piece.span(), sort))
    return tuple(
        Cell(start, end, sort, line[start:end], _anchors(line, start, end, sort)) for start, end, sort in spans
    )


def _sort_of(piece: re.Match[str]) -> Sort:
    if piece["date"]:
        return "date"
    if piece["number"]:
        return "whole" if piece[0].isdigit() else "amount"
    return "code" if TIP.match(piece[0]) else "text"


def _anchors(line: str, start: int, end: int, sort: Sort) -> tuple[Anchor, ...]:
    if sort == "date":
        return (start, "date"), (end, "date end")
    if sort in ("text", "code"):
        return (start, "text"), (end, "text end")
    digits = TIP.match(line, start, end)
    tip = (digits.end() if digits else end), "figure"
    if sort == "whole":
        return tip, (start, "text"), (end, "point")
    point = max(line.rfind(".", start, end), line.rfind(",", start, end))
    return tip, (start, "amount"), (point if point >= 0 else tip[0], "point"), (end, "amount end")


def has_figures(cells: Sequence[Cell]) -> bool:
    """Whether a line has a number besides one that leads it, which is likelier a code."""
    return any(cell.sort == "amount" or (cell.is_figure and index) for index, cell in enumerate(cells))


def value_of(text: str) -> Decimal:
    """Read a figure roughly, to see what adds up. A mark before three digits is taken to group thousands."""
    digits = re.sub(r"\D", "", text)[:30]
    decimals = DECIMALS.search(text)
    value = Decimal(digits or 0).scaleb(-len(decimals[1]) if decimals else 0)
    return -value if re.search(r"[-(<]|C[Rr]", text) else value


class Fit(NamedTuple):
    """How a line's cells lie against a shape."""

    matched: list[Cell]
    # Cells that lie across what the shape's lines have there.
    clashes: int
    # Of the cells that nearly all of those lines have, how many the line lacks, from its first cell on.
    missing: int
    has_lead: bool


class Shape:
    """What some lines have in common: where their cells line up, and which positions they fill."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self.count = 0
        self.anchors, self.leads, self.filled = Counter[Anchor](), Counter[Anchor](), Counter[int]()
        # The first anchor of each cell, which is the one that its sort most often lines up by.
        self.firsts = Counter[Anchor]()
        for line in lines:
            self.add(cells_of(line))

    def add(self, cells: Sequence[Cell]) -> None:
        self.count += 1
        self.leads.update(cells[0].anchors)
        self.anchors.update(anchor for cell in cells for anchor in cell.anchors)
        self.firsts.update(cell.anchors[0] for cell in cells)
        self.filled.update(place for cell in cells for place in range(cell.start, cell.end))

    @property
    def usual(self) -> list[Anchor]:
        """The anchors of the cells that nearly all of the lines have."""
        return [anchor for anchor in self.firsts if self.anchors[anchor] >= 0.9 * self.count]

    def leads_like(self, cell: Cell) -> bool:
        return self._has(self.leads, cell)

    def fit(self, cells: Sequence[Cell]) -> Fit:
        matched, clashes, usual = [], 0, self.usual
        for cell in cells:
            runs_over = any(cell.start < at - 1 and at + 1 < cell.end and not _starts_word(cell, at) for at, _ in usual)
            if self._has(self.anchors, cell) and not runs_over:
                matched.append(cell)
            elif not (
                matched and matched[-1].sort == "text" and matched[-1].end + 1 == cell.start and cell.text[-1] == "%"
            ):
                clashes += any(self.filled[place] >= 0.3 * self.count for place in range(cell.start, cell.end))
        own = {anchor for cell in cells for anchor in cell.anchors}
        own |= {(cell.end, "figure") for cell in cells if cell.sort == "amount" and cell.text[-1] != "%"}
        missing = sum(anchor not in own and anchor[0] >= cells[0].start for anchor in usual)
        return Fit(matched, clashes, missing, self.leads_like(cells[0]))

    def _has(self, counts: Counter[Anchor], cell: Cell) -> bool:
        """Ragged edges meet by chance, so those count only where most of the lines have them."""
        first, *others = cell.anchors
        least = 1 if cell.is_figure and counts is self.anchors else 0.1 * self.count
        # A bracket or a sign may take the place of the last digit.
        is_level = cell.tip < cell.end and cell.text[-1] != "%" and counts[cell.end, "figure"] >= max(least, 1)
        return is_level or counts[first] >= least or any(counts[anchor] > 0.6 * self.count for anchor in others)


def _starts_word(cell: Cell, place: int) -> bool:
    return " " in cell.text[place - cell.start - 1 : place - cell.start + 1]


# A shape is settled by so many lines. Past so many shapes, only the largest are tried.
ENOUGH_LINES, MOST_SHAPES = 60, 40


def group_by_shape(lines: Sequence[str], numbers: Iterable[int]) -> list[list[int]]:
    """Group the lines of these numbers: those that start alike, and whose cells line up. The largest come first."""
    same: dict[tuple[Anchor, ...], list[int]] = {}
    for number in numbers:
        same.setdefault(tuple(cell.anchors[0] for cell in cells_of(lines[number])), []).append(number)
    groups: list[tuple[Shape, str, list[int]]] = []
    for members in sorted(same.values(), key=len, reverse=True):
        cells = cells_of(lines[members[0]])
        family = "figures" if has_figures(cells) else "words" if cells[0].sort == "text" else "coded words"
        tried = [each for each in groups if each[1] == family and each[0].leads_like(cells[0])][:MOST_SHAPES]
        fits = [(each[0].fit(cells), each) for each in tried]
        good = (each for fit, each in fits if _is_alike(fit, len(cells), len(each[0].usual)))
        if (group := next(good, None)) is None:
            groups.append(group := (Shape(), family, []))
        for number in members[: max(ENOUGH_LINES - group[0].count, 2)]:
            group[0].add(cells_of(lines[number]))
        group[2].extend(members)
    return sorted((sorted(members) for *_, members in groups), key=len, reverse=True)


def _is_alike(fit: Fit, cells: int, usual: int) -> bool:
    matched = len(fit.matched)
    return matched >= min(2, cells, max(usual, 1)) and fit.clashes * 2 < matched and fit.missing <= matched
