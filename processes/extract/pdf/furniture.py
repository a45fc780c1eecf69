"""Finds the running heads, footers and page numbers of a page."""

import re
from collections.abc import Sequence

from processes.extract.pdf.columns import are_aligned
from processes.extract.pdf.kinds import is_total
from processes.extract.pdf.page import Line, Page

# So many lines at the top and at the bottom are looked at.
EDGE_LINES = 8
# Furniture stands further than so many ems from the rest.
APART = 1.55
PAGE_NUMBER = re.compile(
    r"(?:^|  )(?:.*\b(?:page|seite|blatt|p[aá]gina|side|sida|strona|sivu)\W{0,3}\d+(?: ?(?:/|\w{2,3}) ?\d+)?\W*"
    r"|\d+ ?(?:/|of) ?\d+$)(?:$|  )|^[-– ]*\d{1,4}[-– ]*$",
    re.IGNORECASE,
)
DIGITS = re.compile(r"\d+")


def furniture_of(page: Page, neighbours: Sequence[Page]) -> set[int]:
    """Give the indexes of the lines at the page's edges that number it, or that a page beside it has too."""
    edges = (line for other in neighbours for line in other.lines[:EDGE_LINES] + other.lines[-EDGE_LINES:])
    others = [(line.y, DIGITS.sub("0", line.text)) for line in edges]
    lines, found = page.lines, set[int]()
    for indexes, step in ((range(len(lines)), 1), (range(len(lines) - 1, -1, -1), -1)):
        run = []
        for index in indexes[:EDGE_LINES]:
            line, text = lines[index], DIGITS.sub("0", lines[index].text)
            is_repeated = any(text == other and abs(y - line.y) < 2 for y, other in others)
            if (
                not (is_repeated or PAGE_NUMBER.search(line.text[-300:]))
                or is_total(line)
                or _is_in_table(page, index, neighbours)
            ):
                break
            run.append(index)
            if index + step not in indexes or abs(lines[index + step].y - line.y) > APART * line.size:
                found.update(run)
    return found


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
