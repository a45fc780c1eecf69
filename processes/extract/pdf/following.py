"""Follows one table through a PDF's pages, and accounts for all the text around it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from processes.extract.pdf.blocks import Block
from processes.extract.pdf.kinds import is_total, kind_of, values_in
from processes.extract.pdf.left_out import LeftOut
from processes.extract.pdf.naming import names_of
from processes.extract.pdf.page import Line
from processes.extract.pdf.rows import Group, goes_on_overleaf, groups_of
from processes.extract.pdf.settings import PdfTableSettings
from processes.extract.pdf.table import Table, continues, headless, is_in_place, is_same_header, repeats_header

STRAY = (
    "This text stands among the table's rows, but is no row. Set `stray_text` to skip to leave such text out. "
    "If it is a heading that the rows need, read the file as a printed report."
)
OTHER_HEADER = (
    "This row stands under a header that is like the table's, but not the same: {}. "
    "Set `pages` to read one of the two tables."
)
ELSEWHERE = "This fits the table's columns, but does not stand under its header. Set `pages` to leave it out."
OVERPRINTED = "Two texts are printed on top of each other in one cell. Ask for a PDF whose rows are high enough."
SHORT = "This stands in the table's columns, but lacks what its rows have. If it is no row, set `stray_text` to skip."
# A footnote or a sentence.
NOTE = re.compile(r"^\W|:|\w{4}\.$|continued", re.IGNORECASE)
MISFIT = "This looks like a row, but does not fit the table's columns. If it is none, set `stray_text` to skip."


@dataclass(frozen=True)
class Record:
    """A row with its cells, or with no cells some text that is rejected."""

    page: int
    cells: list[str] | None
    text: str = ""
    reason: str = ""


class Follower:
    """Goes through the blocks, and gives the records of one table."""

    def __init__(self, table: Table, layout: PdfTableSettings, left_out: LeftOut) -> None:
        self.first_block, self.table, self.layout, self.left_out = table.block, table, layout, left_out
        self.has_started = False
        # Another table that has started since, and the reason for rejecting its rows if it is like this one.
        self.other: Table | None = None
        self.other_reason = ""
        # The last row, which may go on overleaf.
        self.last: Group | None = None
        # The text that has come since, each with whether the header or a row stands above it on its page.
        self.since: list[tuple[Group, bool]] = []

    def records(self, paged: Iterable[list[Block]]) -> Iterator[Record]:
        for block in chain.from_iterable(paged):
            yield from self._take(block)
        yield from self._close()

    def _take(self, block: Block) -> Iterator[Record]:
        table, page = self.table, block.page.number
        if not (block.header or block.lines):
            for line in filter(self._fits, block.furniture):
                yield from self._close()
                self.left_out.count -= 1
                yield Record(page, None, line.text, ELSEWHERE)
            return
        block = self._with_lone_header(block)
        if block is self.first_block or repeats_header(block, table):
            self.has_started, self.other = True, None
        elif self.other and continues(block, self.other) and not (block.header and self._is_own(block)):
            yield from self._take_other(block)
            return
        elif self.has_started and not self.other and continues(block, table):
            block = headless(block)
            if not is_in_place(block, table):
                table.block = replace(block, header=table.block.header)
                table.block.columns = block.columns
        elif block.header and self._is_own(block):
            table.block, self.has_started, self.other = block, True, None
        elif block.header and block.rows:
            yield from self._close()
            self.other = Table(block, names_of(block, block.columns))
            self.other_reason = OTHER_HEADER.format(", ".join(self.other.names)[:200]) if self._is_alike(block) else ""
            if not self.other_reason:
                self.left_out.add_table(page, self.other.names)
            yield from self._take_other(block)
            return
        else:
            yield from self._take_loose(block)
            return
        self.left_out.count += len(block.header)
        yield from self._take_groups(block, groups_of(block, table.columns, table.habits, not self.layout.as_stored))

    def _with_lone_header(self, block: Block) -> Block:
        """Find the table's header where no row follows it, but only the end of one."""
        header = self.table.block.header
        for at in range(len(block.lines)) if header and not block.header and self.has_started else ():
            if block.lines[at].text == header[0].text:
                found = replace(block, header=block.lines[at : at + len(header)], lines=block.lines[at + len(header) :])
                if repeats_header(found, self.table) and not any(map(self._could_be_row, block.lines[:at])):
                    self.left_out.add_lines(block.page.number, block.lines[:at])
                    return found
        return block

    def _is_own(self, block: Block) -> bool:
        return bool(block.rows) and is_same_header(names_of(block, block.columns), self.table.names)

    def _is_alike(self, block: Block) -> bool:
        """Whether another header may be the table's own after all, so that leaving its rows out would lose some."""
        shared = sum((block.words & self.first_block.words).values())
        if shared * 3 > 2 * max(block.words.total(), self.first_block.words.total()):
            return True
        return len(block.columns) == len(self.table.columns) and is_in_place(block, self.table)

    def _take_other(self, block: Block) -> Iterator[Record]:
        rows = block.rows if self.other_reason else list(filter(self._fits, block.lines))
        yield from (Record(block.page.number, None, line.text, self.other_reason or ELSEWHERE) for line in rows)
        self.left_out.count += len(block.header) + len(block.lines) - len(rows)

    def _take_loose(self, block: Block) -> Iterator[Record]:
        """Take text that is no piece of a table. A row or its wrapped text may be among it all the same."""
        if not self.has_started or self.other:
            is_piece = len(block.rows) > 1 and is_in_place(block, self.table)
            in_line = list(filter(self.table.columns.is_in_line, block.rows)) if is_piece else []
            rows = [line for line in block.lines if line in in_line or self._fits(line)]
            yield from (Record(block.page.number, None, line.text, ELSEWHERE) for line in rows)
            rest = block.header + [line for line in block.lines if line not in rows]
            self.left_out.add_lines(block.page.number, rest, is_above=not self.has_started)
            return
        block = headless(block)
        habits = replace(self.table.habits, has_row_rules=self.table.habits.has_row_rules and bool(block.rules))
        yield from self._take_groups(block, groups_of(block, self.table.columns, habits, False), is_loose=True)

    def _take_groups(self, block: Block, groups: list[Group], is_loose: bool = False) -> Iterator[Record]:
        columns = self.table.columns
        is_inside = not is_loose and bool(block.header or block.rules)
        is_outside_grid = columns.is_ruled and not block.rules
        for at, group in enumerate(groups):
            is_inside = is_inside and not group.is_apart
            is_first = at == 0 and self.last is not None and self.last.page < group.page and not is_outside_grid
            if at == 0 and not is_inside and not is_outside_grid and self._is_near_rows(groups):
                is_inside = self._is_in_line(group)
            is_wrapped = is_first and self._is_in_line(group) and not (group.cells() or [""])[0]
            may_go_on = is_inside or is_wrapped or group.has_core or self._is_near_rows(groups)
            if self.last and is_first and may_go_on and goes_on_overleaf(self.last, group, columns):
                self.last.entries += group.entries
            elif self._is_row(group, is_inside) or (is_inside and group is groups[-1] and self._may_be_half(group)):
                yield from self._close(before=group)
                self.last, is_inside = group, not is_outside_grid
            elif block.rules and not is_loose:
                yield from self._close(before=group)
                yield from self._stray(group, STRAY)
            else:
                is_below_row = self.last is not None and self.last.page == group.page
                self.since.append((group, bool(block.header) or is_below_row))
        if len(self.since) > 1000:
            yield from self._close()

    def _is_near_rows(self, groups: list[Group]) -> bool:
        """Whether the first group of a page stands directly above a row, so that it is no title."""
        for group in groups[1:]:
            if group.is_apart or group.has_core or not self._is_in_line(group):
                return group.has_core and not group.is_apart
        return False

    def _is_in_line(self, group: Group) -> bool:
        return all(self.table.columns.is_in_line(entry.line) for entry in group.entries)

    def _may_be_half(self, group: Group) -> bool:
        cells = group.cells()
        return bool(cells and not cells[0] and self.table.columns.is_ruled)

    def _is_row(self, group: Group, is_inside: bool) -> bool:
        """Within the table, any line that fills its cells is a row. Elsewhere it has to have the usual values."""
        columns, cells = self.table.columns, group.cells()
        if cells is None:
            return False
        lines = [entry.line for entry in group.entries]
        if is_inside and (group.has_core or sum(map(bool, cells)) > 1):
            return True
        placed = [entry.placed for entry in group.entries if entry.placed]
        matches = sum(map(columns.matches, placed))
        if is_inside and matches:
            return True
        if matches > 1 and cells[0] and sum(map(bool, cells)) * 2 > len(cells) and self._is_in_line(group):
            return True
        is_sum = matches > 0 and (any(map(is_total, lines)) or matches == sum(map(bool, cells)) > 1)
        whole = Line(lines[0].y, lines[0].size, [phrase for line in lines for phrase in line.phrases])
        return is_sum or any(map(columns.is_like_row, [*lines, whole]))

    def _close(self, before: Group | None = None) -> Iterator[Record]:
        """Give the last row, and settle the text since. It is among the rows if both are on its page."""
        last, since = self.last, self.since
        self.last, self.since = None, []
        cells = last.cells() if last else None
        if last and cells == self.table.names:
            self.left_out.count += len(last.entries)
        elif last and last.is_overprinted:
            yield Record(last.page, None, last.text, OVERPRINTED)
        elif last and (last.has_core or self._is_row(last, True)):
            yield Record(last.page, cells)
        elif last:
            yield from self._stray(last, STRAY)
        for at, (group, is_below_table) in enumerate(since):
            lines = [entry.line for entry in group.entries]
            is_next_line = not at and is_below_table and not group.is_apart
            if any(map(self._could_be_row, lines)):
                yield from self._stray(group, MISFIT)
            elif self._could_be_short_row(group, is_next_line):
                yield from self._stray(group, SHORT)
            elif before and before.page == group.page and (is_below_table or (group.has_core and not before.is_apart)):
                yield from self._stray(group, STRAY)
            else:
                self.left_out.add_lines(group.page, lines, is_above=False)
        if before:
            self.left_out.trailer.clear()

    def _fits(self, line: Line) -> bool:
        """Whether a line outside the table has all that its rows have, in the same places."""
        columns = self.table.columns
        placed = columns.place(line) if columns.has_values and self._could_be_row(line) else None
        if not placed or is_total(line) or max(map(len, placed)) > 1:
            return False
        kinds = [(column.kind, kind_of(cell[0].text)) for column, cell in zip(columns.all, placed, strict=True) if cell]
        return all(usual in (None, own) for usual, own in kinds)

    def _could_be_row(self, line: Line) -> bool:
        columns = self.table.columns
        return values_in(line) >= max(columns.usual, 1) and len(line.phrases) * 3 >= max(len(columns) * 2, 7)

    def _could_be_short_row(self, group: Group, is_next_line: bool) -> bool:
        """Whether text stands in the columns, and has a value beside another cell or comes right after a row."""
        columns = self.table.columns
        if columns.is_ruled or not self._is_in_line(group):
            return False
        if sum(map(bool, group.cells() or ())) > 1:
            return not columns.has_values or any(entry.valued for entry in group.entries)
        return is_next_line and not NOTE.search(group.text)

    def _stray(self, group: Group, reason: str) -> Iterator[Record]:
        if self.layout.stray_text == "reject":
            yield Record(group.page, None, group.text, reason)
        else:
            self.left_out.add_lines(group.page, [entry.line for entry in group.entries])
