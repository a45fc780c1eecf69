"""Laying out a sheet or a table under a header that we write."""

from exports.common.errors import DataError
from exports.writers.contract import WriteRequest
from exports.writers.excel import column_styles
from exports.writers.excel.cells import heading
from exports.writers.excel.editing import ranges
from exports.writers.excel.editing.move import Move
from exports.writers.excel.editing.regions import Region
from exports.writers.excel.saved.areas import Area
from exports.writers.excel.saved.package import add_child, child, remove
from exports.writers.excel.saved.sheet import Table

BEFORE_VIEWS = ("sheetPr", "dimension")
BEFORE_COLUMNS = (*BEFORE_VIEWS, "sheetViews", "sheetFormatPr")
BEFORE_FILTER = ("sheetData", "sheetCalcPr", "sheetProtection", "protectedRanges", "scenarios")


def lay_out_sheet(move: Move, request: WriteRequest) -> None:
    """Gives a new sheet fitted widths, a frozen header and a filter."""
    region, root = move.extent.region, move.extent.region.sheet.root
    if root.find("{*}cols") is None:
        columns = child(root, "cols", BEFORE_COLUMNS)
        widths = column_styles.fitted_widths(request.rows, column_styles.number_formats(request))
        for place, width in sorted((region.places[name], width) for name, width in widths.items()):
            add_child(columns, "col", min=str(place), max=str(place), width=f"{width:g}", customWidth="1")
    if not (top := region.header_row):
        return
    view = child(child(root, "sheetViews", BEFORE_VIEWS), "sheetView", after=())
    view.set("workbookViewId", view.get("workbookViewId", "0"))
    if view.find("{*}pane") is None:
        frozen = {"ySplit": str(top), "topLeftCell": f"A{top + 1}", "activePane": "bottomLeft", "state": "frozen"}
        child(view, "pane", after=()).attrib.update(frozen)
    area = Area(top, min(region.places.values()), move.new_rows.stop - 1, max(region.places.values()))
    ranges.set_filter(move, child(root, "autoFilter", BEFORE_FILTER), area)


def refuse_other_tables(region: Region, erased: Area | None) -> None:
    """Refuses a new header, or an overwrite, that would leave a table with the wrong headings or with none."""
    corner, name = (region.header_row, min(region.places.values())), region.sheet.name
    for table in region.sheet.tables:
        if region.new_header and table == region.table and table.area[:2] == corner:
            caches = map(region.book.package.xml, region.book.package.of_type("slicerCache"))
            sliced = {each.get("tableId") for cache in caches for each in cache.iter("{*}tableSlicerCache")}
            if table.has_total or table.root.get("id") in sliced or table.root.get("tableType") == "queryTable":
                raise DataError(
                    f"The table {table.name!r} in the sheet {name!r} lacks some of the export's columns, and its total "
                    "row, slicers or query need those that it has. Add the columns to it, or match them with `columns`."
                )
        elif (erased and erased.has(table.area.top, table.area.right)) or (region.new_header and table == region.table):
            raise DataError(
                f"Overwriting the sheet {name!r} would erase the header of its table {table.name!r}. "
                "Let `start_cell` be that table's first cell, or choose another sheet."
            )


def fit_table(table: Table, region: Region) -> None:
    """Gives a table our columns in place of its own."""
    for state in (*table.root.iter("{*}sortState"), *table.root.iter("{*}filterColumn")):
        remove(state)
    columns = table.root.find("{*}tableColumns")
    columns.clear()
    columns.set("count", str(len(region.places)))
    for number, name in enumerate(region.places, 1):
        texts = heading(name).texts
        assert texts is not None
        add_child(columns, "tableColumn", id=str(number), name=texts[0].as_py().replace("\n", "_x000a_"))
    ranges.set_table_area(table, table.area._replace(right=max(region.places.values())))
