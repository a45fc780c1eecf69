"""A workbook as a back office keeps it. XlsxWriter spells its parts as Excel does, but has no pivots or slicers."""

import zipfile

import openpyxl
import pyarrow as pa
import xlsxwriter

from tests.exports.writers.test_existing_workbooks import add_part, rewrite

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
TYPES = "application/vnd.openxmlformats-officedocument.spreadsheetml"
X14 = "http://schemas.microsoft.com/office/spreadsheetml/2009/9/main"
X15 = "http://schemas.microsoft.com/office/spreadsheetml/2010/11/main"
OLD = [("North", 2, 10), ("South", 1, 5), ("North", 4, 1)]


def sales(*rows):
    schema = pa.schema({"branch": pa.string(), "units": pa.int64(), "price": pa.int64()})
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


def ledger(path, is_table=True):
    """Rows 2 to 4 of Data have the rows, and row 5 the total. Each formula has its result."""
    with xlsxwriter.Workbook(path) as book:
        data, summary, rates, _ = map(book.add_worksheet, ("Data", "Summary", "Rates", "Pivot"))
        headings, money = ["branch", "units", "price", "value", "balance", "trend"], book.add_format({"num_format": 4})
        if is_table:
            columns = [{"header": name} for name in headings]
            columns[0]["total_string"] = "Total"
            columns[3] |= {"formula": "=[@units]*[@price]", "total_function": "sum", "total_value": 29}
            data.add_table("A1:F5", {"name": "Sales", "columns": columns, "total_row": True})
        else:
            data.write_row("A1", headings)
            data.write("A5", "Total")
            data.write_formula("D5", "=SUM(D2:D4)", None, 29)
        balance = 0
        for row, (branch, units, price) in enumerate(OLD, 2):
            balance += units * price
            data.write_row(f"A{row}", (branch, units, price))
            value = "Sales[[#This Row],[units]]*Sales[[#This Row],[price]]" if is_table else f"B{row}*C{row}"
            data.write_formula(f"D{row}", value, money, units * price)
            data.write_formula(f"E{row}", f"=SUM(D$2:D{row})", None, balance)
        data.add_sparkline("F2", {"location": ["F2", "F3", "F4"], "range": ["B2:D2", "B3:D3", "B4:D4"]})
        data.conditional_format("D2:D4", {"type": "data_bar", "data_bar_2010": True})
        data.data_validation("A2:A4", {"validate": "list", "source": ["North", "South", "West"]})
        data.write_column("H1", ["Notes", *(f"note {row}" for row in range(2, 10))])
        data.merge_range("A7:C7", "Checked by Ann")
        data.write_comment("A5", "Before tax")
        data.insert_textbox("A9", "Ask before you sort")
        book.define_name("Units", "=Data!$B$2:$B$4")
        rates.write("A1", 2)
        rates.write_formula("A2", "=A1*3", None, 6)
        summary.write_formula("A1", "=SUM(Sales[value])" if is_table else "=SUM(Data!D2:D4)", None, 29)
        summary.write_formula("A2", "=Data!D5*Rates!A1", None, 58)
        summary.write_formula("A3", "=SUM(Units)", None, 7)
        summary.write_formula("A4", "=A3+1", None, 8)
        summary.write_formula("A5", "=Rates!A2+1", None, 7)
        chart = book.add_chart({"type": "column"})
        chart.add_series({"categories": "=Data!$A$2:$A$4", "values": "=Data!$D$2:$D$4"})
        summary.insert_chart("C1", chart)
    rewrite(path, [("xl/workbook.xml", b' fullCalcOnLoad="1"', b"")])
    _add_pivot(path, 'name="Sales"' if is_table else 'ref="A1:F4" sheet="Data"')
    if is_table:
        _add_slicer(path)
    return path


def _relations(kind, target):
    entry = f'<Relationship Id="rId1" Type="{kind}" Target="{target}"/>'
    return (
        f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{entry}</Relationships>'
    )


def _link(owner, number, kind, target):
    entry = f'<Relationship Id="rId{number}" Type="{kind}" Target="{target}"/></Relationships>'
    return owner, b"</Relationships>", entry.encode()


def _add_pivot(path, source):
    others = "".join(
        f'<cacheField name="{name}" numFmtId="0"><sharedItems/></cacheField>'
        for name in ("units", "price", "value", "balance", "trend")
    )
    cache = (
        f'<pivotCacheDefinition xmlns="{MAIN}" saveData="0"><cacheSource type="worksheet"><worksheetSource {source}/>'
        '</cacheSource><cacheFields count="6"><cacheField name="branch" numFmtId="0"><sharedItems count="2">'
        f'<s v="North"/><s v="South"/></sharedItems></cacheField>{others}</cacheFields></pivotCacheDefinition>'
    )
    pivot = (
        f'<pivotTableDefinition xmlns="{MAIN}" name="ByBranch" cacheId="1" dataCaption="Values">'
        '<location ref="A1:B4" firstHeaderRow="1" firstDataRow="1" firstDataCol="1"/><pivotFields count="6">'
        '<pivotField axis="axisRow" showAll="0"><items count="3"><item x="0"/><item x="1"/><item t="default"/></items>'
        f'</pivotField><pivotField dataField="1" showAll="0"/>{"<pivotField/>" * 4}</pivotFields>'
        '<rowFields count="1"><field x="0"/></rowFields>'
        '<dataFields count="1"><dataField name="Sum of units" fld="1"/></dataFields></pivotTableDefinition>'
    )
    add_part(path, "xl/pivotCache/pivotCacheDefinition1.xml", f"{TYPES}.pivotCacheDefinition+xml", cache)
    add_part(path, "xl/pivotTables/pivotTable1.xml", f"{TYPES}.pivotTable+xml", pivot)
    caches = b'<pivotCaches><pivotCache cacheId="1" r:id="rId90"/></pivotCaches></workbook>'
    kind, target = f"{LINKS}/pivotCacheDefinition", "pivotCache/pivotCacheDefinition1.xml"
    rewrite(
        path,
        [("xl/workbook.xml", b"</workbook>", caches), _link("xl/_rels/workbook.xml.rels", 90, kind, target)],
        [
            ("xl/pivotTables/_rels/pivotTable1.xml.rels", _relations(kind, f"../{target}")),
            (
                "xl/worksheets/_rels/sheet4.xml.rels",
                _relations(f"{LINKS}/pivotTable", "../pivotTables/pivotTable1.xml"),
            ),
        ],
    )


def _add_slicer(path):
    cache = (
        f'<slicerCacheDefinition xmlns="{X14}" name="Slicer_branch" sourceName="branch"><extLst><ext xmlns="{MAIN}" '
        f'uri="{{2F2917AC-EB37-4324-AD4E-5DD8C200BD13}}"><tableSlicerCache xmlns="{X15}" tableId="1" column="1"/>'
        "</ext></extLst></slicerCacheDefinition>"
    )
    slicer = f'<slicers xmlns="{X14}"><slicer name="branch" cache="Slicer_branch" rowHeight="241300"/></slicers>'
    add_part(path, "xl/slicerCaches/slicerCache1.xml", "application/vnd.ms-excel.slicerCache+xml", cache)
    add_part(path, "xl/slicers/slicer1.xml", "application/vnd.ms-excel.slicer+xml", slicer)
    kinds = "http://schemas.microsoft.com/office/2007/relationships"
    listed = (
        f'<ext uri="{{3A4CF648-6AED-40f4-86FF-DC5316D8AED3}}"><slicerList xmlns="{X14}"><slicer r:id="rId91"/>'
        "</slicerList></ext></extLst></worksheet>"
    )
    rewrite(
        path,
        [
            _link("xl/_rels/workbook.xml.rels", 91, f"{kinds}/slicerCache", "slicerCaches/slicerCache1.xml"),
            _link("xl/worksheets/_rels/sheet1.xml.rels", 91, f"{kinds}/slicer", "../slicers/slicer1.xml"),
            ("xl/worksheets/sheet1.xml", b"</extLst></worksheet>", listed.encode()),
        ],
    )


def parts(path):
    with zipfile.ZipFile(path) as content:
        return {name: content.read(name) for name in content.namelist()}


def cells(path, name="Data", results=False):
    """The filled cells by their addresses, with formulas or with their stored results."""
    sheet = openpyxl.load_workbook(path, data_only=results)[name]
    return {cell.coordinate: cell.value for row in sheet.iter_rows() for cell in row if cell.value is not None}


def column(path, letter, name="Data", results=False):
    found = cells(path, name, results)
    last = max((int(place[1:]) for place in found if place[0] == letter), default=0)
    return [found.get(f"{letter}{row}") for row in range(1, last + 1)]
