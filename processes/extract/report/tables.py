"""Finds the tables of a sample by their underlines, which have a stretch for each column."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from processes.extract.report.cells import cells_of, has_figures

UNDERLINE = re.compile(r" *[-=]+( +[-=]+)+ *")
# Such as "(3 rows affected)" and "1 row in set".
ROW_COUNT = r"^\(?\d+ rows?\b"


def underlined_names(lines: Sequence[str]) -> list[int]:
    """Find the lines that have a name over each stretch of the rule below them."""
    return [
        number
        for number, (line, rule) in enumerate(pairwise(lines))
        if UNDERLINE.fullmatch(rule)
        and all(re.search(r"\w", line[slice(*each.span())]) for each in re.finditer(r"\S+", rule))
        and len(line) - len(line.lstrip()) >= len(rule) - len(rule.lstrip())
        and not any(cell.sort == "amount" and "." in cell.text for cell in cells_of(line))
    ]


def start_of_other_table(lines: Sequence[str]) -> int | None:
    """Find where a table with other columns follows the first for good, as a summary does."""
    first, *later = underlined_names(lines) or [0]
    last = max((number for number in later if lines[number] == lines[first]), default=first)
    others = (each for each in later if each > last and lines[each + 1] != lines[first + 1])
    other = next((each for each in others if not has_figures(cells_of(lines[each]))), None)
    return other if other and (other - first) * 4 > len(lines) - other else None


def plain_list(lines: Sequence[str]) -> list[int]:
    """Find the rows of a list that is all that a sample holds, as query tools print it. They need not be alike."""
    names = underlined_names(lines)
    if len(names) != 1:
        return []
    gaps = [found.span() for found in re.finditer(r"(?<=\S) +(?=\S)", lines[names[0] + 1])]
    below = range(names[0] + 2, len(lines))
    block = list(takewhile(lambda each: lines[each] and not re.match(ROW_COUNT, lines[each]), below))
    is_bare = any(re.search(r"\S  +\S", line) for line in lines[below.start + len(block) :])
    if is_bare or any(lines[number][start:end].strip() for number in block for start, end in gaps):
        return []
    rows = [number for number in block if lines[number][: gaps[0][0]].strip()]
    others = [number for number in block if len(cells_of(lines[number])) > 1 and number not in rows]
    return rows if not others and all(lines[number][gaps[0][1] :] for number in rows) else []
