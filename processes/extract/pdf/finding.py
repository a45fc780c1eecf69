"""Picks the table to read, among those on a PDF's first pages."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from exports.common.errors import DataError
from processes.extract.headers import declared_names, fold
from processes.extract.pdf.blocks import Block, blocks_of
from processes.extract.pdf.following import Follower, Record
from processes.extract.pdf.furniture import Mark, furniture_of, mark_of
from processes.extract.pdf.kinds import is_total, kind_of, values_in
from processes.extract.pdf.left_out import LeftOut
from processes.extract.pdf.naming import names_of
from processes.extract.pdf.page import Page
from processes.extract.pdf.settings import PdfTableSettings
from processes.extract.pdf.table import Table, continues, headless, is_same_header

# The table is looked for on so many pages.
FIRST_PAGES = 25
# So few rows with no header are the details of a document, such as its account and period, if it has another table.
DETAILS = 12
# A table of so many rows is no summary.
LONG = 20


def find_table(
    pages: Iterable[Page], layout: PdfTableSettings, left_out: LeftOut, may_guess: bool = False
) -> tuple[list[str], Iterator[Record]]:
    """Give the names in the table's header, and its records.

    It is the table that has the layout's columns, or else the one that is plainly the main one. Only a proposal
    `may_guess`, since it then names the columns.
    """
    paged = _paged_blocks(pages, layout, left_out)
    first = list(islice(paged, FIRST_PAGES))
    tables: list[Table] = []
    current = None
    for block in chain.from_iterable(first):
        if not (current and continues(block, current)) and block.rows and len(block.columns) > 1:
            names = names_of(block, block.columns)
            same = next((each for each in tables if block.header and is_same_header(names, each.names)), None)
            if not same and (block.header or len(block.rows) > 1 or block.rules):
                tables.append(same := Table(block, names))
            current = same or current
        if current and (current.block is block or block.header or continues(block, current)):
            current.cells += len(block.rows) * len(current.columns)
    wanted = {fold(name) for name in declared_names(layout)} if not layout.headers else set()
    fitting = [table for table in tables if wanted and wanted <= set(map(fold, table.names))]
    if not fitting and (names := _lone_header(first, wanted)):
        for block in chain.from_iterable(chain(first, paged)):
            left_out.add_lines(block.page.number, block.header + block.lines)
        return names, iter(())
    if not tables:
        raise DataError(
            "No table was found" + f" on the first {FIRST_PAGES} pages" * (len(first) == FIRST_PAGES) + ". "
            "Set `pages` to where it is, or read the file as a printed report, with `record_type: report`."
        )
    shared = max(len(wanted.intersection(map(fold, table.names))) for table in tables)
    tables = [table for table in tables if len(wanted.intersection(map(fold, table.names))) == shared]
    tables = [each for each in tables if each.block.header or each.cells > DETAILS * len(each.names)] or tables
    chosen = tables[0] if fitting else _main_table(tables, may_guess or bool(layout.headers))
    if _has_records_of_two_lines(chosen.block):
        raise DataError(
            f"Each record on page {chosen.block.page.number:,} has two lines, with different things in one column. "
            "Read the file as a printed report, with `record_type: report`."
        )
    return chosen.names, Follower(chosen, layout, left_out).records(chain(first, paged))


def _main_table(tables: list[Table], may_guess: bool) -> Table:
    """Pick the first table that is not much shorter than any other.

    In a quiet month the rows may be fewer than those of a summary. So a short table must be the widest too.
    """
    longest = max(table.cells for table in tables)
    chosen = next(table for table in tables if table.cells * 2 >= longest)
    if chosen.cells >= LONG * len(chosen.names):
        return chosen
    rivals = [
        table
        for table in tables
        if table is chosen
        or (table.block.header and (len(table.names) > len(chosen.names) or table.cells * 2 >= chosen.cells))
    ]
    if len(rivals) > 1 and not may_guess:
        listed = "; ".join(f"{', '.join(each.names)[:100]!r} on page {each.block.page.number:,}" for each in rivals[:9])
        raise DataError(f"The PDF has several tables: {listed}. Name the columns of the one to read in `fields`.")
    return max(rivals, key=lambda table: len(table.names))


def _has_records_of_two_lines(block: Block) -> bool:
    """Whether a header of two lines stands over rows whose lines take turns, such as a name and under it a date."""
    placed = [found for line in block.lines[:8] if (found := block.columns.place(line))]
    if len(block.header) < 2 or len(placed) < 4 or not all(map(values_in, block.lines[: len(placed)])):
        return False
    kinds = [tuple(kind_of(cell[0].text) if cell else "" for cell in cells) for cells in placed]
    upper, lower = kinds[:2]
    differ = any(a and b and a != b for a, b in zip(upper, lower, strict=True))
    return differ and set(kinds[::2]) == {upper} and set(kinds[1::2]) == {lower}


def _paged_blocks(pages: Iterable[Page], layout: PdfTableSettings, left_out: LeftOut) -> Iterator[list[Block]]:
    """Yield the blocks of each page that has text."""
    before = page = None
    known: list[Mark] = []
    for after in chain((each for each in pages if left_out.has_text(each)), [None]):
        if page:
            furniture = furniture_of(page, [each for each in (before, after) if each], known)
            known = [mark_of(page.lines[at]) for at in furniture]
            left_out.add_furniture(page, furniture)
            blocks = blocks_of(page, furniture)
            blocks = [headless(block) for block in blocks] if layout.num_header_lines == 0 else blocks
            yield [*blocks, Block(page, [], [], [], [], [page.lines[at] for at in sorted(furniture)])]
        before, page = page, after


def _lone_header(paged: list[list[Block]], wanted: set[str]) -> list[str]:
    """Find the layout's names in a header under which there is nothing like a row, as in a month with no entries."""
    for number, blocks in enumerate(paged if len(wanted) > 1 else ()):
        lines = [line for block in blocks for line in block.header + block.lines]
        for at, line in enumerate(lines):
            names = [phrase.text for phrase in line.phrases]
            later = lines[at + 1 :] + [each for page in paged[number + 1 :] for block in page for each in block.lines]
            if wanted <= set(map(fold, names)) and not any(
                len(each.phrases) > 1 and not is_total(each) for each in later
            ):
                return names
    return []
