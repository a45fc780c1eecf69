"""Finds the running heads, footers and page numbers of a page."""

import re
from collections.abc import Collection, Sequence

from processes.extract.pdf.columns import are_aligned
from processes.extract.pdf.kinds import is_total, values_in
from processes.extract.pdf.page import Line, Page

# So many lines at the top and at the bottom are looked at.
EDGE_LINES = 8
# Furniture stands further than so many ems from the rest.
APART = 1.55
# The first row stands within so many ems of its header.
BELOW_HEADER = 3.5
PAGE_NUMBER = re.compile(
    r"(?:^|  )(?:.*\b(?:page|seite|blatt|p[aá]gina|side|sida|strona|sivu)\W{0,3}\d+(?: ?(?:/|\w{2,3}) ?\d+)?\W*"
    r"|\d+ ?(?:/|of) ?\d+$)(?:$|  )|^[-– ]*\d{1,4}[-– ]*$",
    re.IGNORECASE,
)
DIGITS = re.compile(r"\d+")
# How far down a line is, and its text without the numbers.
Mark = tuple[float, str]


def furniture_of(page: Page, neighbours: Sequence[Page], known: Collection[Mark]) -> set[int]:
    """Give the indexes of the lines at the page's edges that number it, or that a page beside it has too.

    `known` has the furniture of the page before, which tells where this one has too few lines to.
    """
    edges = (line for other in neighbours for line in other.lines[:EDGE_LINES] + other.lines[-EDGE_LINES:])
    others = list(map(mark_of, edges))
    lines, found, top = page.lines, set[int](), _table_top(page.lines)
    for indexes, step in ((range(len(lines)), 1), (range(len(lines) - 1, -1, -1), -1)):
        run = []
        for index in indexes[:EDGE_LINES]:
            line = lines[index]
            if not _is_among(line, known) and (
                not (_is_among(line, others) or PAGE_NUMBER.search(line.text[-300:]))
                or is_total(line)
                or index in top
                or _is_in_table(page, index, neighbours)
            ):
                break
            run.append(index)
            if index + step not in indexes or abs(lines[index + step].y - line.y) > APART * line.size:
                found.update(run)
    return found


def mark_of(line: Line) -> Mark:
    return line.y, DIGITS.sub("0", line.text)


def _is_among(line: Line, marks: Collection[Mark]) -> bool:
    y, text = mark_of(line)
    return any(text == other and abs(y - place) < 2 for place, other in marks)


def _table_top(lines: list[Line]) -> range:
    """Find a header and the first row under it, which are on each page too, and need not line up with each other."""
    names = None
    for at, line in enumerate(lines[: 2 * EDGE_LINES]):
        if at and line.y - lines[at - 1].y > BELOW_HEADER * line.size:
            names = None
        if len(line.phrases) < 2 or PAGE_NUMBER.search(line.text[-300:]):
            continue
        if not values_in(line):
            names = at if names is None or line.y - lines[at - 1].y > APART * line.size else names
        elif names is not None and len(line.phrases) < 2 * max(len(each.phrases) for each in lines[names:at]):
            return range(names, at + 1)
    return range(0)


def line_up(a: Line, b: Line) -> bool:
    """Whether most phrases of a line, and at least two, stand in columns with those of another."""
    count = sum(any(are_aligned(own, other) for other in b.phrases) for own in a.phrases)
    return count > 1 and count * 3 >= len(a.phrases) * 2


def _is_in_table(page: Page, index: int, neighbours: Sequence[Page]) -> bool:
    """Whether a line stands in columns with others: those around it, or if it is nearly alone, the page's before."""
    line = page.lines[index]
    near = page.lines[max(index - EDGE_LINES, 0) : index] + page.lines[index + 1 : index + 1 + EDGE_LINES]
    if len(page.lines) <= EDGE_LINES and neighbours:
        near += [other for other in neighbours[0].lines[: 3 * EDGE_LINES] if abs(other.y - line.y) > 2]
    # A table may reach from margin to margin, as a footer of two parts does.
    is_wider = (len(other.phrases) > len(line.phrases) == 2 for other in near)
    return any(line_up(line, other) and not wider for other, wider in zip(near, is_wider, strict=True))
