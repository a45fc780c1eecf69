"""Reads the names of a table's columns from its header."""

from processes.extract.pdf.blocks import Block
from processes.extract.pdf.columns import Columns, cut_at_gaps
from processes.extract.pdf.page import Line, Phrase
from processes.extract.pdf.rows import joined


def names_of(block: Block, columns: Columns) -> list[str]:
    """A name that stands over several columns, as 2026 does over Plan and Actual, goes before each one's own."""
    parts: list[list[str]] = [[] for _ in columns.all]
    for line in block.header:
        for whole in line.phrases:
            for phrase in columns.parts(whole) if columns.is_ruled else cut_at_gaps(whole, columns.all):
                reach = _ruled_reach(block, columns, line, phrase) if columns.is_ruled else columns.reach(phrase)
                is_title = len(reach) == len(columns) and line is not block.header[-1]
                for index in () if is_title else reach[: 1 if line is block.header[-1] else None]:
                    parts[index].append(phrase.text)
    return [joined(each) for each in parts]


def _ruled_reach(block: Block, columns: Columns, line: Line, phrase: Phrase) -> range:
    """The columns between the rules that stand beside a phrase."""
    y, start = line.y - line.size / 3, min(columns.reach(phrase).start, len(columns) - 1)
    rules = [x for x, top, bottom in block.page.down if top < y < bottom]
    parted = [at for at in range(1, len(columns)) if any(abs(x - columns.lefts[at]) < 5 for x in rules)]
    if not rules:
        return range(start, start + 1)
    return range(
        max([0, *(at for at in parted if at <= start)]), min([len(columns), *(at for at in parted if at > start)])
    )
