"""Tells rows by the blank positions between their columns, where their cells run together.

A value that fills its column has only one space before the next, so its line does not line up as other rows do.
"""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from processes.extract.report.cells import cells_of

GAP = re.compile(r"(?<=\S) {2,}(?=\S)")
# As a heading starts: "Region: South East".
LABEL = re.compile(r" *[^\s\d:]+(?: [^\s\d:]+)?: ")
FEWEST_LINES, MOST_ROWS = 4, 300
# A few titles may have been taken for rows.
USUAL = 0.8


def gutters_of(rows: Sequence[str], share: float = 1) -> list[int]:
    """Find the positions that this share of the rows leaves blank, and at which some have the end of a gap."""
    ends = {found.end() - 1 for row in rows for found in GAP.finditer(row)}
    blank = {at for at in ends if sum(not row[at : at + 1].strip() for row in rows) >= share * len(rows)}
    # Values that are set to the right start in many places.
    return sorted(at for at in blank if at - 1 not in blank)


def has_gutter(lines: Sequence[str]) -> bool:
    """Whether most lines have text on both sides of a gutter."""
    parted = (sum(bool(line[:at].strip() and line[at:].strip()) for line in lines) for at in gutters_of(lines, USUAL))
    return max(parted, default=0) >= max(USUAL * len(lines), FEWEST_LINES)


def by_gutters(lines: Sequence[str], rows: set[int], others: Collection[int]) -> set[int]:
    """Give the rows with the lines beside them that fill the columns alike, and without titles and headings.

    Nothing changes unless some cells run together.
    """
    gutters = gutters_of(_sample(lines, rows), USUAL)
    ordered = sorted({*rows, *others})
    marks = {each: _marks(lines[each], gutters) for each in ordered if _is_clear(lines[each], gutters)}
    labelled = {number for number in ordered if LABEL.match(lines[number]) and not _amount_tips(lines[number])}
    sure = {number for number in rows & marks.keys() if _columns_in(marks[number]) > 1} - labelled
    if len(sure) * 2 <= len(rows) or not any(_runs_together(lines[number], gutters) for number in marks):
        return rows
    common, amounts = set.intersection(*(marks[each] for each in sure)), set(map(_amount_tips, _sample(lines, sure)))
    lone = {number for number in rows - labelled - sure if len(cells_of(lines[number])) == 1}
    first, last = min(sure), max(sure)
    footers = {number for number in lone - marks.keys() if number > last}
    kept = rows - labelled - footers - {number for number in lone if _starts_block(lines, number, range(first, last))}
    if _columns_in(common) < 2:
        return kept
    like_rows = kept.union(
        each for each in marks.keys() - labelled if common <= marks[each] and _amount_tips(lines[each]) in amounts
    )
    return kept.union(*(pair for pair in pairwise(ordered) if like_rows.issuperset(pair)))


def _starts_block(lines: Sequence[str], number: int, table: range) -> bool:
    """Whether a line is below a blank one, and leads others or is outside the table. Rows may all be spaced out."""
    above, below = (any(map(str.isalnum, "".join(lines[at : at + 1]))) for at in (number - 1, number + 1))
    return not above and (below or number not in table)


def _sample(lines: Sequence[str], numbers: Collection[int]) -> list[str]:
    return [lines[number] for number in sorted(numbers)[:: len(numbers) // MOST_ROWS + 1]]


def _columns_in(marks: set[tuple[int, str]]) -> int:
    return len({column for column, _ in marks})


def _is_clear(line: str, gutters: Sequence[int]) -> bool:
    return not any(line[at : at + 1].strip() for at in gutters)


def _runs_together(line: str, gutters: Sequence[int]) -> bool:
    return any(cell.start < at < cell.end for cell in cells_of(line) for at in gutters)


def _marks(line: str, gutters: Sequence[int]) -> set[tuple[int, str]]:
    """Say of each filled column where its value starts, whether it has digits, and where a number ends."""
    marks = set()
    for column, (before, behind) in enumerate(pairwise([-1, *gutters, len(line)])):
        if value := line[before + 1 : behind].rstrip():
            marks |= {(column, f"starts at {len(value) - len(value.lstrip())}"), (column, "filled")}
            if any(map(str.isdigit, value)):
                marks |= {(column, "has digits")}
            if value.lstrip().isdigit():
                marks |= {(column, f"is a number up to {len(value)}")}
    return marks


def _amount_tips(line: str) -> frozenset[int]:
    return frozenset(cell.tip for cell in cells_of(line) if cell.sort == "amount")
