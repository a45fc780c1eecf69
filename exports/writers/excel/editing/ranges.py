"""Making all that names a range follow a move: tables, filters, formats, sparklines, names, charts and pivots."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy

from exports.writers.excel.editing import side_notes
from exports.writers.excel.editing.move import LostReferenceError, Move
from exports.writers.excel.saved.areas import Area, cell_name
from exports.writers.excel.saved.formulas import Formula, fixed_reference
from exports.writers.excel.saved.package import Element, remove, tag_of
from exports.writers.excel.saved.sheet import Sheet, Table

RULES = ("conditionalFormatting", "dataValidation", "ignoredError", "protectedRange")
RULE_FORMULAS = ("{*}formula", "{*}formula1", "{*}formula2", "{*}f")
LISTS = (
    *("conditionalFormattings", "dataValidations", "ignoredErrors", "protectedRanges", "mergeCells"),
    *("sparklines", "sparklineGroups", "ext", "extLst"),
)
NOWHERE = Area(0, 0, 0, 0)


def follow_in_sheet(move: Move, sheet: Sheet) -> None:
    """Does it for one sheet, which need not be the one whose rows move."""
    is_own = sheet is move.extent.region.sheet
    for rule in list(sheet.root.iter(*(f"{{*}}{name}" for name in RULES))):
        _follow_rule(move, sheet, rule, is_own)
    for group in list(sheet.root.iter("{*}sparklineGroup")):
        _follow_sparklines(move, sheet, group, is_own)
    for table in sheet.tables:
        for place in table.calculated:
            cells = table.body._replace(left=place, right=place)
            _set_formula(move, sheet.name, table.columns[place].find("{*}calculatedColumnFormula"), cells, cells.top)
        for place, column in table.columns.items():
            cell = Area(table.area.bottom, place, table.area.bottom, place)
            for total in column.iterfind("{*}totalsRowFormula"):
                _set_formula(move, sheet.name, total, cell, (is_own and move.place(cell.top, place)) or cell.top)
    if is_own:
        _follow_blocks(move, sheet)


def follow_in_book(move: Move) -> None:
    book, name = move.extent.region.book, move.extent.region.sheet.name
    for defined in book.defined_names():
        if defined.get("name") != side_notes.NAME:
            _set_formula(move, "", defined, NOWHERE, 0)
    for part in book.package.of_type("drawingml.chart+xml", "chartex+xml"):
        for reference in book.package.xml(part).iter("{*}f"):
            formula = Formula.of(reference.text or "")
            is_series = any(tag_of(each) in ("cat", "val", "xVal", "yVal") for each in reference.iterancestors())
            if is_series and _is_only_row(move, formula):
                # A series of one row is written as a cell.
                cell = formula.references[0]
                reference.text = Formula((cell._replace(rows=cell.rows * 2, columns=cell.columns * 2),)).text()
            _set_formula(move, "", reference, NOWHERE, 0)
    for part in book.package.of_type("pivotCacheDefinition"):
        for source in book.package.xml(part).iter("{*}worksheetSource"):
            is_elsewhere = any(key.endswith("}id") for key in source.attrib)
            if source.get("ref") and source.get("sheet", "").casefold() == name.casefold() and not is_elsewhere:
                _set_range(move, source)


def _is_only_row(move: Move, formula: Formula) -> bool:
    if len(formula.references) != 1 or len((cell := formula.references[0]).rows) != 1:
        return False
    is_ours = cell.sheet("") == move.extent.region.sheet.name.casefold()
    return is_ours and cell.area(0, 0).top == move.first == move.extent.slot < move.new_slot


def _set_formula(move: Move, sheet: str, element: Element, cells: Area, row: int, column: int | None = None) -> None:
    """Rewrites a formula that holds for all of `cells`, and is written as for the first, for its new first cell."""
    old = Formula.of(element.text or "", cells.top, cells.left)
    # What refers to rows that go is left to the rows that take their place.
    with suppress(LostReferenceError):
        new = move.filled_formula(old, sheet, cells)
        if move.footer and sheet == move.extent.region.sheet.name and move.footer.has(cells.top, cells.left):
            new = move.formula(old, sheet, cells, row)
        if old.references and (new != old or row != cells.top or column not in (None, cells.left)):
            element.text = new.text(row, column or cells.left)


def _set_range(move: Move, element: Element) -> None:
    old = Area.of(element.get("ref"))
    if (new := move.stretched(old) or old) != old:
        element.set("ref", str(new))


def _follow_rule(move: Move, sheet: Sheet, rule: Element, is_own: bool) -> None:
    # The newer kinds of rule have their cells in an element.
    holder = rule.find("{*}sqref")
    old = [Area.of(text) for text in (rule.get("sqref", "") if holder is None else holder.text or "").split()]
    new = [moved for area in old if (moved := move.stretched(area, area.bottom > area.top))] if is_own else old
    if not new:
        return remove(rule, LISTS) if old else None
    corner = Area.around(new)
    for formula in rule.iter(*RULE_FORMULAS):
        _set_formula(move, sheet.name, formula, Area.around(old), corner.top, corner.left)
    if new != old and holder is None:
        rule.set("sqref", " ".join(map(str, new)))
    elif new != old:
        holder.text = " ".join(map(str, new))
    return None


def _follow_sparklines(move: Move, sheet: Sheet, group: Element, is_own: bool) -> None:
    """Those that chart their own row move with it, and are filled down as a formula is."""
    of_rows: dict[tuple[int, int], tuple[Element, Formula]] = {}
    placed = set()
    lines = group.find("{*}sparklines")
    for line, source, holder in list(_sparklines(group)):
        cell = Area.of(holder.text or "")
        formula = Formula.of(source.text or "", cell.top, cell.left)
        place = move.place(cell.top, cell.left) if is_own else cell.top
        is_of_row = all(each.is_of_row for each in formula.references)
        if is_own and is_of_row and move.first <= cell.top <= move.extent.slot:
            of_rows[cell.top, cell.left] = line, formula
        if place is None:
            lines.remove(line)
            continue
        with suppress(LostReferenceError):
            new = formula if is_of_row else move.formula(formula, sheet.name, cell, place)
            if (new, place) != (formula, cell.top):
                source.text, holder.text = new.text(place, cell.left), cell_name(place, cell.left)
        placed.add((place, cell.left))
    slot = move.extent.slot
    for (row, column), (model, formula) in of_rows.items():
        if row == slot and (slot == move.first or (slot - 1, column) in of_rows):
            for number in range(min(move.new_rows.start, move.new_slot), move.new_slot + 1):
                if (number, column) not in placed:
                    lines.append(line := deepcopy(model))
                    line.find("{*}f").text = formula.text(number, column)
                    line.find("{*}sqref").text = cell_name(number, column)
    if lines is not None and not len(lines):
        remove(group, LISTS)


def _sparklines(group: Element) -> Iterator[tuple[Element, Element, Element]]:
    for line in group.iter("{*}sparkline"):
        if (source := line.find("{*}f")) is not None and (holder := line.find("{*}sqref")) is not None:
            yield line, source, holder


def _follow_blocks(move: Move, sheet: Sheet) -> None:
    own = move.extent.region.table
    for merged in sheet.root.findall("{*}mergeCells/{*}mergeCell"):
        if new := move.block(Area.of(merged.get("ref")), "the merged cells"):
            merged.set("ref", str(new))
        else:
            remove(merged, LISTS)
    for pivot in sheet.parts("pivotTable"):
        location = pivot.find("{*}location")
        location.set("ref", str(move.block(Area.of(location.get("ref")), "the pivot table")))
    for table in sheet.tables:
        if table == own:
            bottom = max((move.stretched(table.area) or table.area).bottom, move.new_slot + table.has_total)
            set_table_area(
                table, table.area._replace(bottom=move.new_slot if move.extent.region.new_header else bottom)
            )
        else:
            set_table_area(table, move.block(table.area, f"the table {table.name!r}") or table.area)
    for buttons in sheet.root.findall("{*}autoFilter[@ref]"):
        old = Area.of(buttons.get("ref"))
        if old.top < move.first <= old.bottom + 1 and old.bottom <= move.extent.slot and move.is_across(old):
            right = max(move.extent.region.places.values()) if move.extent.region.new_header else old.right
            set_filter(move, buttons, old._replace(bottom=move.new_rows.stop - 1, right=max(right, old.left)))
        else:
            set_filter(move, buttons, move.stretched(old) or old)
    for sorting in (*sheet.root.iter("{*}sortState"), *sheet.root.iter("{*}sortCondition")):
        _set_range(move, sorting)


def set_filter(move: Move, buttons: Element, area: Area) -> None:
    region = move.extent.region
    if buttons.get("ref") != str(area):
        buttons.set("ref", str(area))
        region.book.set_hidden_name(region.sheet, "_xlnm._FilterDatabase", fixed_reference(region.sheet.name, area))


def set_table_area(table: Table, area: Area) -> None:
    if area == table.area:
        return
    table.root.set("ref", ":".join((cell_name(area.top, area.left), cell_name(area.bottom, area.right))))
    table.root.attrib.pop("insertRow", None)
    for buttons in table.root.iterfind("{*}autoFilter"):
        buttons.set("ref", str(area._replace(bottom=area.bottom - table.has_total)))
    for sorting in (*table.root.iter("{*}sortState"), *table.root.iter("{*}sortCondition")):
        sorting.set("ref", str(Area.of(sorting.get("ref"))._replace(top=table.body.top, bottom=table.body.bottom)))
