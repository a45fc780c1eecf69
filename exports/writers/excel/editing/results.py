"""The stored results of formulas. One that the rows have made wrong is dropped, and all others are kept.

Excel is also told to calculate as it opens the workbook. But LibreOffice, previews and other programs show a stored
result whenever there is one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from exports.writers.excel.editing import arrays
from exports.writers.excel.editing.move import Move
from exports.writers.excel.saved.areas import Area
from exports.writers.excel.saved.book import BEFORE_NAMES, Book
from exports.writers.excel.saved.formulas import Formula, Reference
from exports.writers.excel.saved.package import child
from exports.writers.excel.saved.rows import changed, column_of
from exports.writers.excel.saved.runs import Run
from exports.writers.excel.saved.sheet import Sheet, Table

# A cell's marks. One that has only moved is still the same to the formulas that moved with it, in its row.
MOVED, CHANGED = 1, 2
# There is no telling which cells these read.
UNTOLD = {"indirect", "offset", "getpivotdata"}
NO_RESULTS = "Formulas that depend on the rows get their results when a spreadsheet program opens the workbook."


def refresh(book: Book, moves: Sequence[Move]) -> list[str]:
    """Drops outdated results, and has formulas and pivots refresh on opening. Gives notes for the log."""
    results = Results(book, moves)
    results.drop_outdated()
    if any(any(sheet.runs) for sheet in book.sheets):
        child(book.root, "calcPr", after=(*BEFORE_NAMES, "definedNames")).set("fullCalcOnLoad", "1")
    # This lists the cells with formulas. Excel makes it again if it is missing, but takes a wrong one for damage.
    if any(
        move.gone or move.erased or move.footer or move.extent.formulas or move.extent.region.table for move in moves
    ):
        for part in book.package.related(book.part, "calcChain"):
            book.package.drop(book.part, part)
    for part in book.package.of_type("pivotCacheDefinition"):
        cache = book.package.xml(part)
        if any(not any(key.endswith("}id") for key in each.attrib) for each in cache.iter("{*}worksheetSource")):
            cache.set("refreshOnLoad", "1")
    return [NO_RESULTS] if results.is_any_outdated else []


class Results:
    """Marks the cells that changed, a byte each, and then the formulas that depend on them, until no more do."""

    def __init__(self, book: Book, moves: Sequence[Move]) -> None:
        self.book = book
        self.marks: dict[str, dict[int, bytearray]] = defaultdict(lambda: defaultdict(bytearray))
        self.tables = {table.name.casefold(): (sheet, table) for sheet in book.sheets for table in sheet.tables}
        self.names: dict[str, list[Formula]] = defaultdict(list)
        for each in book.defined_names():
            self.names[each.get("name", "").casefold()].append(Formula.of(each.text or "", 1, 1))
        for move in moves:
            self._mark_move(move)
        for sheet in book.sheets:
            for area in sheet.pivots:
                self._mark(sheet, area, CHANGED)

    def drop_outdated(self) -> None:
        waiting = [(sheet, run, self._reads(sheet, run)) for sheet in self.book.sheets for run in sheet.runs]
        # Formulas mostly read what is above them and to their left, so few rounds are needed in this order.
        waiting.sort(key=lambda each: (each[1].top, each[1].column))
        while sum(self._spread(*each) for each in waiting):
            waiting = [each for each in reversed(waiting) if not self._is_all_changed(each[0], each[1])]
        for sheet in self.book.sheets:
            self._drop_in(sheet)

    @property
    def is_any_outdated(self) -> bool:
        runs = ((self.marks[sheet.name.casefold()], run) for sheet in self.book.sheets for run in sheet.runs)
        return any(marks[run.column].find(CHANGED, run.top, run.bottom + 1) >= 0 for marks, run in runs)

    def _mark_move(self, move: Move) -> None:
        extent, sheet = move.extent, move.extent.region.sheet
        left, right, end = extent.columns[0], extent.columns[-1], move.new_rows.stop - 1
        if move.gone:
            # The row before the gap is in every range that has lost its last rows.
            self._mark(sheet, Area(max(move.start - 1, move.first), left, end, right), MOVED)
            for area in filter(move.is_across, move.fixed):
                self._mark(sheet, area._replace(top=max(area.top, move.start), bottom=min(area.bottom, end)), CHANGED)
            self._mark_displaced(sheet, move.start, end)
        bottom = max(end, move.new_slot if move.footer else extent.last)
        self._mark(sheet, Area(move.new_rows.start - extent.region.new_header, left, bottom, right), CHANGED)
        if move.erased:
            widest = max(Area.of(each.get("ref")).right for each in sheet.root.iterfind("{*}dimension"))
            self._mark(sheet, move.erased._replace(right=min(widest, move.erased.right)), CHANGED)

    def _mark_displaced(self, sheet: Sheet, top: int, bottom: int) -> None:
        """Marks the formulas that have moved into those rows, if their results depend on the row that they are in."""
        name = sheet.name.casefold()
        for run in sheet.runs:
            others = (each for each in run.formula.references if not each.is_of_row or each.sheet(name) != name)
            if any(not line.is_fixed for each in others for line in each.rows) or ("row", "(") in run.formula.words():
                self._mark(sheet, Area(max(top, run.top), run.column, min(bottom, run.bottom), run.column), CHANGED)

    def _mark(self, sheet: Sheet, area: Area, mark: int) -> None:
        for column in area.columns if area.top <= area.bottom else ():
            marks = self.marks[sheet.name.casefold()][column]
            marks += bytes(max(0, area.bottom + 1 - len(marks)))
            marks[area.top : area.bottom + 1] = bytes([mark]) * (area.bottom - area.top + 1)

    def _reads(self, sheet: Sheet, run: Run) -> list[tuple[str, Reference]] | None:
        """The references of a formula, with those of its names and tables. None if it may read any cell."""
        found = list(self._references(run.formula, sheet.name, set()))
        return None if None in found else [each for each in found if each]

    def _references(self, formula: Formula, own: str, seen: set[str]) -> Iterator[tuple[str, Reference] | None]:
        for reference in formula.references:
            # A colon joins the first and the last of several sheets.
            yield None if ":" in reference.sheet(own) else (reference.sheet(own), reference)
        for word, detail in formula.words():
            if detail == "(" and word in UNTOLD:
                yield None
            elif word in self.tables or not word:
                tables = [self.tables[word]] if word else [each for each in self.tables.values() if each[0].name == own]
                yield from ((sheet.name.casefold(), _in_table(table, detail)) for sheet, table in tables)
            elif word in self.names and word not in seen:
                seen.add(word)
                for meaning in self.names[word]:
                    yield from self._references(meaning, own, seen)

    def _spread(self, sheet: Sheet, run: Run, reads: list[tuple[str, Reference]] | None) -> bool:
        """Marks the cells of a run that read a marked one, and says whether there were any."""
        name, column = sheet.name.casefold(), run.column
        start = run.top if reads is None else min((self._first_reader(run, *each) for each in reads), default=None)
        if start is None or start > run.bottom or self._is_all_changed(sheet, run):
            return False
        own, is_spread = self.marks[name][column], False
        own += bytes(max(0, run.bottom + 1 - len(own)))
        for row in range(start, run.bottom + 1):
            if own[row] != CHANGED and (
                reads is None
                or any(self._is_hit(at, each, row, column, own[row] == MOVED and at == name) for at, each in reads)
            ):
                own[row], is_spread = CHANGED, True
        if is_spread and run.array:
            self._mark(sheet, run.array, CHANGED)
        return is_spread

    def _first_reader(self, run: Run, sheet: str, reference: Reference) -> int:
        """No cell of the run above this row reads a marked one by that reference."""
        area = Area.around([reference.area(run.top, run.column), reference.area(run.bottom, run.column)])
        found = (
            marks.find(mark, max(area.top, 0), area.bottom + 1)
            for marks in self._columns(sheet, area)
            for mark in (MOVED, CHANGED)
        )
        first = min((row for row in found if row >= 0), default=None)
        if first is None:
            return run.bottom + 1
        if any(line.is_fixed and line.value >= first for line in reference.rows) or not reference.rows:
            return run.top
        return max(run.top, first - max(line.value for line in reference.rows if not line.is_fixed))

    def _is_hit(self, sheet: str, reference: Reference, row: int, column: int, has_moved: bool) -> bool:
        top, _, bottom, _ = area = reference.area(row, column)
        columns = self._columns(sheet, area)
        if has_moved and reference.is_of_row:
            return any(marks.find(CHANGED, row, row + 1) >= 0 for marks in columns)
        return any(marks.find(mark, max(top, 0), bottom + 1) >= 0 for marks in columns for mark in (CHANGED, MOVED))

    def _columns(self, sheet: str, area: Area) -> list[bytearray]:
        return [marks for column, marks in self.marks[sheet].items() if area.left <= column <= area.right]

    def _is_all_changed(self, sheet: Sheet, run: Run) -> bool:
        marks = self.marks[sheet.name.casefold()].get(run.column, b"")
        return marks.count(CHANGED, run.top, run.bottom + 1) > run.bottom - run.top

    def _drop_in(self, sheet: Sheet) -> None:
        columns = self.marks[sheet.name.casefold()]
        with_formulas = [columns[column] for column in {run.column for run in sheet.runs} if column in columns]

        def without_result(cell: re.Match[bytes]) -> bytes:
            row, column = int(cell[2]), column_of(cell[1])
            if not cell[6] or columns[column].find(CHANGED, row, row + 1) < 0 or not runs.at(row, column):
                return cell[0]
            formula = cell[0][cell.end(3) - cell.start() : cell.start(6) - cell.start()]
            return b'<c r="%b%b"%b%b' % (cell[1], cell[2], changed(cell[3], t=None, vm=None), formula)

        for run in [run for run in sheet.runs if run.array]:
            if run.array and columns[run.column].find(CHANGED, run.top, run.top + 1) >= 0:
                arrays.drop_results(sheet, run.array)
        runs = sheet.runs
        sheet.edit_formulas(
            lambda block: any(marks.find(CHANGED, block.first, block.last + 1) >= 0 for marks in with_formulas),
            without_result,
        )


def _in_table(table: Table, detail: str) -> Reference:
    """The cells that a reference such as Sales[[#This Row],[price]] reads, or a few more."""
    area = table.area if any(word in detail for word in ("#all", "#totals", "#headers")) else table.body
    named = [place for place, each in table.columns.items() if f"[{each.get('name', '').casefold()}]" in detail]
    # An apostrophe escapes a character of a heading.
    if named and "'" not in detail:
        area = area._replace(left=min(named), right=max(named))
    return Reference.to(area, is_of_row="#this row" in detail)
