"""Array formulas that fill several cells. The first cell has the formula, and the others have only its results."""

import re

from exports.writers.excel.editing.move import Move
from exports.writers.excel.saved.areas import Area
from exports.writers.excel.saved.rows import changed, column_of
from exports.writers.excel.saved.sheet import Sheet


def of_the_rows(move: Move) -> list[Area]:
    """The arrays that calculate a column for all the rows."""
    extent = move.extent
    areas = (area for area in extent.region.sheet.arrays if (area.top, area.bottom) == (move.first, extent.slot))
    return [area for area in areas if area.left in extent.columns and move.place(area.top, area.left) == area.top]


def stretch(move: Move, area: Area) -> None:
    """Lets one of those end with the rows, once they have moved."""

    def edited(cell: re.Match[bytes]) -> bytes:
        if (int(cell[2]), column_of(cell[1])) != (area.top, area.left):
            return cell[0]
        return cell[0].replace(cell[4], changed(cell[4], ref=area._replace(bottom=move.new_slot)), 1)

    move.extent.region.sheet.edit_formulas(lambda block: block.first <= area.top <= block.last, edited)


def drop_results(sheet: Sheet, area: Area) -> None:
    """Empties the cells of an array but for the first."""
    blocks = list(sheet.blocks)
    for place, block in enumerate(blocks):
        if block.first <= area.bottom and area.top <= block.last:
            rows = list(sheet.rows(block.first, block.last))
            for row in rows:
                results = (at for at, cell in row.cells.items() if area.has(row.number, at) and cell.is_constant)
                row.cells |= {at: row.cells[at].emptied() for at in results}
            blocks[place] = sheet.store.add(b"".join(row.xml() for row in rows))
    sheet.blocks = blocks
