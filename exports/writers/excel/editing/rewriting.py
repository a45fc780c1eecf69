"""Writing a sheet's rows again from the first that changes. The blocks above it are not even read."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

from exports.common.errors import DataError
from exports.writers.excel.editing.move import Move
from exports.writers.excel.saved.areas import cell_name
from exports.writers.excel.saved.rows import ROW_START, Cell, Row, changed, rows_in

NUMBER = attrgetter("number")


class NewRows(NamedTuple):
    last: int
    xml: bytes


class Rewriter:
    """`restyled` gives the style for a new cell in a column, where the sheet has an empty one in some style."""

    def __init__(self, move: Move, restyled: Callable[[int, int], int]) -> None:
        self.move, self.restyled = move, restyled
        self.region, self.sheet = move.extent.region, move.extent.region.sheet
        self.ours = set(self.region.places.values())

    def rewrite(self, new: Iterable[NewRows]) -> None:
        sheet, store = self.sheet, self.sheet.store
        start = self.move.first - 1 if self.region.new_header else self.move.start
        above = [block for block in sheet.blocks if block.last < start]
        head = b""
        if len(above) < len(sheet.blocks):
            xml = store.read(sheet.blocks[len(above)])
            head = xml[: next((row.start() for row in ROW_START.finditer(xml) if int(row[1]) >= start), None)]
        old = heapq.merge(self._staying(start), self._moving(), key=NUMBER)
        rows = self._with_new((self._joined(*group) for _, group in groupby(old, NUMBER)), new)
        sheet.blocks = [*above, *store.add_all(chain([head] if head.strip() else [], rows))]

    def _staying(self, start: int) -> Iterator[Row]:
        move, erased, columns = self.move, self.move.erased, self.move.extent.columns
        template = self.region.template
        rows = self.sheet.rows(start)
        if erased and move.erases_all and not template:
            rows = chain(self.sheet.rows(start, move.first), self.sheet.rows(max(erased.bottom, move.first) + 1))
        formatted = {row.number: set(row.cells) for row in template.sheet.rows(start)} if template else {}
        for row in rows:
            cells, number = {}, row.number
            is_in_footer = bool(move.footer and number >= move.footer.top)
            for column, cell in row.cells.items():
                if move.place(number, column) == number:
                    cells[column] = cell
                elif not is_in_footer and column not in columns and not erased and not cell.is_filled:
                    # The borders and colours around a side note.
                    cells[column] = cell
                elif not is_in_footer and (number <= move.first or column in formatted.get(number, ())):
                    # The first row and a template's rows lend later ones their style.
                    cells[column] = cell.emptied()
            is_staying = move.row(number) == number
            attributes = row.attributes if is_staying else b""
            if erased and move.first <= number <= erased.bottom:
                attributes = changed(attributes, hidden=None)
            if cells or (is_staying and changed(attributes, spans=None)):
                yield Row(number, attributes, cells)

    def _moving(self) -> Iterator[Row]:
        move, columns = self.move, self.move.extent.columns
        body = self.sheet.rows(move.start, move.extent.last) if move.gone else iter(())
        footer = self.sheet.rows(move.footer.top) if move.footer else iter(())
        for row in chain(body, footer):
            place, is_body = move.row(row.number), row.number <= move.extent.last
            cells = {
                column: cell
                for column, cell in row.cells.items()
                if move.place(row.number, column) == place and (not is_body or column in columns or cell.is_filled)
            }
            if place is not None and (cells or changed(row.attributes, spans=None)):
                yield Row(place, row.attributes, cells)
            elif place is None and not is_body and any(cell.is_filled for cell in cells.values()):
                raise move.obstacle(f"what is in row {row.number:,}, which would pass the end of the sheet")

    def _joined(self, row: Row, moved: Row | None = None) -> Row:
        """A row's staying cells with those that move into it."""
        for column, cell in moved.cells.items() if moved else ():
            if column not in row.cells or not row.cells[column].is_filled:
                row.cells[column] = cell
            elif cell.is_filled:
                raise self.move.obstacle(f"the cell {cell_name(row.number, column)}, which one of them would cover")
        return Row(row.number, moved.attributes, row.cells) if moved else row

    def _with_new(self, old: Iterator[Row], new: Iterable[NewRows]) -> Iterator[bytes]:
        """New rows are only taken apart where the sheet has something in the same rows."""
        waiting = next(old, None)
        for last, xml in new:
            if waiting is None or waiting.number > last:
                yield xml
                continue
            for row in rows_in(xml):
                while waiting and waiting.number < row.number:
                    yield waiting.xml()
                    waiting = next(old, None)
                if waiting and waiting.number == row.number:
                    row, waiting = self._filled(waiting, row), next(old, None)
                yield row.xml()
        yield from (row.xml() for row in chain([waiting] if waiting else [], old))

    def _filled(self, row: Row, new: Row) -> Row:
        table = self.region.table
        for column, cell in new.cells.items():
            old = row.cells.get(column, Cell())
            # The empty row of a table has the formulas of its calculated columns, one of which may be ours.
            is_free = not old.is_filled or (
                column in self.ours and old.is_formula and table and table.body.has(row.number, column)
            )
            if is_free:
                style = self.restyled(column, old.style) if row.number >= self.move.first and old.style else old.style
                row.cells[column] = cell._replace(attributes=changed(cell.attributes, s=style)) if old.style else cell
            elif column in self.ours:
                raise covering(cell_name(row.number, column), self.sheet.name)
        return row


def covering(what: str, sheet: str) -> DataError:
    return DataError(
        f"The rows would cover {what} in the sheet {sheet!r}. "
        "Clear that in the workbook or its template, or change `start_cell`."
    )
