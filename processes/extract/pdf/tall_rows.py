"""Moves the cells of a tall row up to its first line.

In a report, wrapped text belongs to the row above it. Where a row's figures stand in its middle or at its foot, as
browsers and spreadsheets print them, the start of its text would go to the wrong row.
"""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from statistics import median

from processes.extract.pdf.kinds import kind_of, values_in
from processes.extract.pdf.page import Line, Page, Phrase

# In points: what may be rounding, and not padding.
SLACK = 1.0
# In ems: lines that are nearer than the first overlap, and those that are further than the second are apart.
OVERLAPPING, APART = 0.9, 1.7


@dataclass
class TallRows:
    """Gets each page in turn. One with no two rows in succession goes by those of the page before."""

    # How far rows are apart, and whether there is a rule between them.
    pitch: float = 0
    is_ruled: bool = False

    def top_aligned(self, page: Page) -> list[Line]:
        rules = sorted(rule[0] for rule in page.across)
        filled = [values_in(line) > 0 for line in page.lines]
        if rows := [pair for pair, both in zip(pairwise(page.lines), pairwise(filled), strict=True) if all(both)]:
            self.pitch = median(below.y - above.y for above, below in rows)
            self.is_ruled = all(_is_parted(*pair, rules) for pair in rows)
        runs = [page.lines[:1]]
        for above, below in pairwise(page.lines):
            if _is_parted(above, below, rules) or not self._is_near(above, below):
                runs.append([])
            runs[-1].append(below)
        return [line for run in runs for line in _raised(run)]

    def _is_near(self, above: Line, below: Line) -> bool:
        """Whether two lines are nearer than rows are. Rows that are twice as far apart have a blank line between."""
        step, size = below.y - above.y, min(above.size, below.size)
        is_padded = step + SLACK < self.pitch < 1.8 * step
        return step < (APART if self.is_ruled or is_padded else OVERLAPPING) * size


def _is_parted(above: Line, below: Line, rules: Sequence[float]) -> bool:
    return bisect(rules, above.y) != bisect(rules, below.y)


def _raised(lines: list[Line]) -> list[Line]:
    """Start each cell on the first line, if the run is one row that has text above its figures."""
    places = [place for place, line in enumerate(lines) if values_in(line)] if len(lines) > 1 else []
    if len(places) != 1 or not places[0]:
        return lines
    own, is_last = lines[places[0]], places[0] == len(lines) - 1
    cells = _cells(lines)
    has_wrapped_figure = any(len(cell) > 1 and kind_of(each.text) != "text" for cell in cells for each in cell)
    # Text above the start of a row, and none below it, is a heading.
    may_be_heading = is_last and lines[0].phrases[0].left < own.phrases[0].right
    spans_columns = any(len(cell) > len(lines) or sum(each in own.phrases for each in cell) > 1 for cell in cells)
    if has_wrapped_figure or may_be_heading or spans_columns:
        return lines
    tiers = [[each for each in tier if each] for tier in zip_longest(*cells)]
    step = (lines[-1].y - lines[0].y) / max(len(tiers) - 1, 1)
    return [Line(lines[0].y + place * step, own.size, tier) for place, tier in enumerate(tiers)]


def _cells(lines: Sequence[Line]) -> list[list[Phrase]]:
    """Group the phrases that stand over each other, from left to right. Each group is from top to bottom."""
    cells: list[list[tuple[int, Phrase]]] = []
    placed = [(place, phrase) for place, line in enumerate(lines) for phrase in line.phrases]
    for place, phrase in sorted(placed, key=lambda each: each[1].left):
        if not cells or phrase.left >= max(each.right for _, each in cells[-1]):
            cells.append([])
        cells[-1].append((place, phrase))
    return [[phrase for _, phrase in sorted(cell, key=lambda each: each[0])] for cell in cells]
