"""Making the formulas in a sheet's cells follow a move. This comes before the cells themselves move."""

import html
import re

from exports.writers.excel.editing.move import LostReferenceError, Move
from exports.writers.excel.saved.areas import Area, cell_name
from exports.writers.excel.saved.blocks import Block
from exports.writers.excel.saved.formulas import Formula
from exports.writers.excel.saved.rows import attributes_of, changed, column_of
from exports.writers.excel.saved.runs import Run
from exports.writers.excel.saved.sheet import Sheet


class CellFormulas:
    def __init__(self, move: Move, sheet: Sheet) -> None:
        self.move, self.sheet, self.runs = move, sheet, sheet.runs
        self.is_own = sheet is move.extent.region.sheet
        self._filled: dict[tuple[int, int], Formula] = {}
        # The shared formulas whose first cell changes, with their last row. Each of their cells gets its own text.
        self._unshared: dict[bytes, int] = {}

    def follow(self) -> None:
        start = self.move.start
        changing = [run for run in self.runs if self._changes(run)]

        def is_wanted(block: Block) -> bool:
            if (self.is_own and block.last >= start) or block.first <= max(self._unshared.values(), default=0):
                return True
            return any(run.top <= block.last and block.first <= run.bottom for run in changing)

        self.sheet.edit_formulas(is_wanted, self._edited)

    def _changes(self, run: Run) -> bool:
        place = self._place(run.top, run.column)
        return place is not None and self._formula(run, run.top, place) != run.formula

    def _place(self, row: int, column: int) -> int | None:
        return self.move.place(row, column) if self.is_own else row

    def _formula(self, run: Run, row: int, place: int) -> Formula:
        move, name = self.move, self.sheet.name
        is_beneath = self.is_own and row >= (move.extent.footer or row + 1) and run.column in move.extent.columns
        is_beneath |= self.is_own and bool(move.footer and move.footer.has(row, run.column))
        is_filled = move.extent.is_filled_down(run) if self.is_own else run.is_filled_down
        try:
            if is_beneath or not is_filled:
                table = move.extent.region.table if is_beneath else None
                formula = run.formula.in_table(table.name) if table and table.area.has(row, run.column) else run.formula
                return move.formula(formula, name, Area(row, run.column, row, run.column), place, is_beneath)
            if (run.top, run.column) not in self._filled:
                cells = Area(run.top, run.column, run.bottom, run.column)
                self._filled[run.top, run.column] = move.filled_formula(run.formula, name, cells)
            return self._filled[run.top, run.column]
        except LostReferenceError:
            where = cell_name(row, run.column) + ("" if self.is_own else f" of the sheet {name!r}")
            raise move.obstacle(f"the formula in {where}, which refers to a row that would go") from None

    def _edited(self, cell: re.Match[bytes]) -> bytes:
        row, column, attributes = int(cell[2]), column_of(cell[1]), cell[4] or b""
        if (run := self.runs.at(row, column)) is None:
            return cell[0]
        place, known = self._place(row, column), attributes_of(attributes)
        formula = None if place is None else self._formula(run, row, place)
        if place == row and formula == run.formula and known.get(b"si") not in self._unshared:
            return cell[0]
        area = Area.of(known[b"ref"].decode()) if b"ref" in known else None
        if known.get(b"t") == b"shared":
            self._unshared |= {known[b"si"]: area.bottom} if area else {}
            attributes = changed(attributes, t=None, si=None, ref=None)
        elif area and place is not None:
            attributes = changed(attributes, ref=self.move.block(area, "the array formula") if self.is_own else area)
        if place is None or formula is None:
            return cell[0]
        text = html.escape(formula.text(place, column), quote=False).encode()
        return b'<c r="%b%b"%b><f%b>%b</f>%b' % (cell[1], cell[2], cell[3], attributes, text, cell[6] or b"")
