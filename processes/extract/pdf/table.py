"""A table, and how to tell that a block is a further piece of it."""

from dataclasses import dataclass, field, replace

from processes.extract.headers import fold
from processes.extract.pdf.blocks import Block
from processes.extract.pdf.columns import ALIGNED, Columns
from processes.extract.pdf.kinds import is_total
from processes.extract.pdf.rows import Habits


@dataclass
class Table:
    """A table as far as it has been seen. `block` is the one that last showed its columns."""

    block: Block
    names: list[str]
    habits: Habits = field(default_factory=Habits)
    cells: int = 0

    @property
    def columns(self) -> Columns:
        return self.block.columns


def headless(block: Block) -> Block:
    return replace(block, header=[], lines=block.header + block.lines, rows=block.rows or block.header)


def is_same_header(names: list[str], known: list[str]) -> bool:
    """The first name may differ, since it often says what the rows below it are."""
    own, other = [fold(name) for name in names], [fold(name) for name in known]
    return own == other or (len(own) > 3 and own[1:] == other[1:])


def repeats_header(block: Block, table: Table) -> bool:
    """Whether a block has the table's header, in the same place."""
    if not block.header or block.words != table.block.words:
        return False
    own, known = ([phrase.left for line in each.header for phrase in line.phrases] for each in (block, table.block))
    return len(own) == len(known) and all(abs(a - b) < ALIGNED for a, b in zip(own, known, strict=True))


def is_in_place(block: Block, table: Table) -> bool:
    """Whether a block's rows stand in the table's columns."""
    if block.rules and table.block.rules:
        known = table.block.rules[1:-1]
        own = block.rules[1:-1]
        is_among = all(any(abs(a - b) < 3 for b in known) for a in own)
        return is_among and (
            len(own) == len(known) or any(map(table.columns.is_like_row, block.rows)) or any(map(is_total, block.lines))
        )
    rows = block.rows or [line for line in block.lines if len(line.phrases) > 1]
    fitting = sum(
        table.columns.is_like_row(line) or (is_total(line) and table.columns.place(line) is not None) for line in rows
    )
    return bool(rows) and fitting * 2 >= len(rows)


def continues(block: Block, table: Table) -> bool:
    if repeats_header(block, table):
        return True
    if not block.header:
        return is_in_place(block, table) or (len(block.rows) > 1 and block.columns.is_like(table.columns))
    # In a table of text, the first row of a page cannot be told from a header.
    return (
        not table.columns.has_values
        and block.words != table.block.words
        and is_in_place(headless(block), table)
        and block.columns.is_like(table.columns)
    )
