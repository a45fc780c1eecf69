"""Carrying out moves on a workbook, in the order that keeps each step's view of it whole."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from exports.writers.excel.editing import arrays, attachments, ranges, results, side_notes
from exports.writers.excel.editing.cell_formulas import CellFormulas
from exports.writers.excel.editing.move import Move
from exports.writers.excel.editing.new_rows import RowMaker
from exports.writers.excel.editing.rewriting import NewRows, Rewriter, covering
from exports.writers.excel.saved.areas import Area
from exports.writers.excel.saved.book import Book
from exports.writers.excel.saved.package import child


class Editor:
    def __init__(self, book: Book) -> None:
        self.book = book
        self.moves: list[Move] = []

    def apply(self, move: Move, maker: RowMaker, new: Iterable[NewRows]) -> None:
        region = move.extent.region
        self._refuse_obstacles(move)
        calculating = arrays.of_the_rows(move)
        for area in calculating:
            arrays.drop_results(region.sheet, area)
        notes = self._side_notes(move)
        for sheet in self.book.sheets:
            CellFormulas(move, sheet).follow()
        Rewriter(move, maker.restyled).rewrite(new)
        for area in calculating:
            arrays.stretch(move, area)
        attachments.follow(move)
        ranges.follow_in_book(move)
        for sheet in self.book.sheets:
            ranges.follow_in_sheet(move, sheet)
        side_notes.record(region, notes)
        dimension = child(region.sheet.root, "dimension", after=("sheetPr",))
        old = Area.of(dimension.get("ref", "A1"))
        blocks, columns = region.sheet.blocks, move.extent.columns
        top, bottom = (blocks[0].first, blocks[-1].last) if blocks else (1, 1)
        dimension.set("ref", str(Area(top, min(old.left, columns[0]), bottom, max(old.right, columns[-1]))))
        self.moves.append(move)

    def save(self, destination: Path, kind: str, zip64: bool) -> list[str]:
        """Writes the workbook, and gives notes for the log."""
        book = self.book
        notes = results.refresh(book, [move for move in self.moves if move.extent.region.sheet in book.sheets])
        if any(move.gone or move.erased for move in self.moves):
            book.strings.erase_unused(book.store.read(block) for sheet in book.sheets for block in sheet.blocks)
        book.save(destination, kind, zip64)
        return notes

    def _refuse_obstacles(self, move: Move) -> None:
        region, sheet = move.extent.region, move.extent.region.sheet
        blocks = [("the merged cells", area) for area in sheet.merged]
        blocks += [("the pivot table", area) for area in sheet.pivots]
        blocks += [(f"the table {table.name!r}", table.area) for table in sheet.tables if table != region.table]
        top, bottom = move.new_rows.start - region.new_header, move.new_rows.stop - 1
        for what, area in blocks:
            place = move.block(area, what)
            if place and top <= bottom and any(place.meets(Area(top, at, bottom, at)) for at in region.places.values()):
                raise covering(f"{what} at {area}", sheet.name)

    def _side_notes(self, move: Move) -> list[Area]:
        """The side notes as they will be: the known ones, and what new rows come to stand beside."""
        region, rows = move.extent.region, move.new_rows

        def stays(area: Area) -> bool:
            return move.place(area.top, area.left) == area.top

        attached = [area for area in (*region.sheet.merged, *region.sheet.annotated) if area.bottom >= rows.start]
        beside = [area for area in attached if rows and area.top < rows.stop]
        cells = side_notes.filled_cells(region, rows.start, rows.stop - 1) if rows and not move.erases_all else ()
        return side_notes.joined(filter(stays, chain(side_notes.recorded(region), beside, cells)))
