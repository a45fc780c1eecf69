"""Side notes: what was in a sheet before rows came to stand beside it.

They belong to no row, so they stay where they are when rows are taken back. What a person writes beside a row later
does belong to it. A hidden name tells the two apart, and spreadsheet programs keep it right as cells are moved.
"""

from collections.abc import Iterable

from exports.writers.excel.editing.regions import Region
from exports.writers.excel.saved.areas import Area
from exports.writers.excel.saved.formulas import Formula, fixed_reference

NAME = "Automator.SideNotes"
# A name's formula has at most 8,192 characters.
MOST_AREAS = 100


def recorded(region: Region) -> list[Area]:
    formula = Formula.of(region.book.hidden_name(region.sheet, NAME))
    return [reference.area(0, 0) for reference in formula.references]


def known(region: Region) -> list[Area]:
    """All that is no part of the rows: recorded notes, other tables, pivots, arrays, and the template's own cells."""
    sheet, table = region.sheet, region.table
    areas = [*recorded(region), *(other.area for other in sheet.tables if other != table), *sheet.pivots, *sheet.arrays]
    if template := region.template:
        areas += joined(filled_cells(template, template.first_row))
        areas += [area for area in template.sheet.merged if not set(area.columns) & set(region.places.values())]
    return areas


def filled_cells(region: Region, first: int, last: int | None = None) -> Iterable[Area]:
    """The filled cells in those rows that are not in our columns. Formulas among the rows' own columns are theirs."""
    ours, columns = set(region.places.values()), region.columns()
    for row in region.sheet.rows(first, last):
        for column, cell in row.cells.items():
            if column not in ours and (cell.is_constant if column in columns else cell.is_filled):
                yield Area(row.number, column, row.number, column)


def record(region: Region, areas: list[Area]) -> None:
    if len(areas) > MOST_AREAS:
        areas = joined(areas, gap=max(area.bottom for area in areas))
    if len(areas) > MOST_AREAS:
        edge = min(region.places.values())
        sides = ([area for area in areas if (area.left < edge) == side] for side in (True, False))
        areas = [Area.around(side) for side in sides if side]
    text = ",".join(fixed_reference(region.sheet.name, area) for area in areas)
    region.book.set_hidden_name(region.sheet, NAME, text)


def joined(areas: Iterable[Area], gap: int = 0) -> list[Area]:
    """Joins areas of the same columns that are no more than `gap` rows apart."""
    found: list[Area] = []
    latest: dict[tuple[int, int], int] = {}
    for area in areas:
        place = latest.get((area.left, area.right))
        if place is not None and found[place].top <= area.top <= found[place].bottom + gap + 1:
            found[place] = Area.around([found[place], area])
        else:
            latest[area.left, area.right] = len(found)
            found.append(area)
    return found
