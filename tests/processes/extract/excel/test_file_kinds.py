import io
import zipfile
from datetime import date

import openpyxl
import pytest

from exports.common.errors import DataError
from tests.processes.extract.excel.workbooks import LINKS, xlsb, xml_sheet, xml_workbook
from tests.support.reading import read


def saved(rows, has_macros=False):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    if has_macros:
        book.vba_archive = zipfile.ZipFile(io.BytesIO(), "w")
        book.vba_archive.writestr("[Content_Types].xml", "<Types/>")
        book.vba_archive.writestr("_rels/.rels", LINKS.format("officeDocument", "xl/workbook.xml"))
    book.save(data)
    if has_macros:
        book.vba_archive.close()
    return data.getvalue()


def test_binary_and_macro_workbooks_are_read():
    rows = [["name", "due"], ["Zoë", 12], ["Bo", 1.5]]
    for name, data in {"in.xlsb": xlsb(rows), "in.XLSM": saved(rows, has_macros=True)}.items():
        outcome = read(data, name=name)
        assert (outcome.columns, outcome.rows) == (["name", "due"], [("Zoë", 12), ("Bo", 1.5)])


def test_a_day_number_in_a_plain_cell_is_rejected_with_the_remedy():
    outcome = read(saved([["id", "day"], [1, date(2026, 3, 4)], [2, 46085]]), name="in.xlsx", fields={"day": "date"})
    assert (outcome.rows, outcome.bad_lines) == ([(date(2026, 3, 4), 1)], [3])
    assert "format its cell as a date" in outcome.rejects[0].reason


PAGE = """<html><head><meta charset="{}"><style>td {{}}</style></head><body><h3>Statement</h3>
<table><tr><td><table><tr><td>Account:<td>Main<tr><td>Owner:<td>Ann</table></td></tr></table>
<TABLE><tr><th>area<th>ref<th>payee<th>due
<tr><td rowspan=2>North<td>="007"<td>Moss &amp;
   Co<br>Ltd<td rowspan="2">1,200.50
<tr><td>008<td><table><tr><td><b>Café</b> Sol</td></tr></table></td>
<tr><td colspan=2>&nbsp;<td>Bo<td>3</TABLE><table><tr><td>Page 1</table></body></html>"""


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252", "utf-16"])
def test_a_web_page_under_a_workbooks_name_is_read(encoding):
    outcome = read(PAGE.format(encoding).encode(encoding), "in.xls")
    assert outcome.columns == ["area", "ref", "payee", "due"]
    assert outcome.rows == [
        ("North", "007", "Moss & Co\nLtd", "1,200.50"),
        ("North", "008", "Café Sol", None),
        (None, None, "Bo", "3"),
    ]


def test_the_xml_of_excel_2003_is_read():
    def cells(*pairs):
        return "".join(f'<Cell><Data ss:Type="{kind}">{text}</Data></Cell>' for kind, text in pairs)

    lines = [
        cells(*(("String", name) for name in "abcd")),
        cells(
            ("Number", "1.5"),
            ("DateTime", "2026-03-04T00:00:00.000"),
            ("Boolean", "1"),
            ("DateTime", "1900-01-01T01:30:00"),
        ),
        '<Cell ss:Formula="=1+1"/>',
    ]
    data = xml_workbook(xml_sheet("Cover", []) + xml_sheet("Data", lines))
    outcome = read(data, "in.xls", sheet="data")
    assert (outcome.rows, outcome.bad_lines) == ([(1.5, date(2026, 3, 4), True, "25:30:00")], [3])


@pytest.mark.parametrize("layout", [{}, {"record_type": "excel"}])
def test_delimited_text_under_a_workbooks_name_is_read(layout):
    text = "Stock\n\nref\tpayee\n007\tCafé\n"
    assert read(text, "in.xls", fields={"ref": "text"}, **layout).rows == [("007", "Café")]
    assert read(text.encode("utf-16"), "in.XLS", encoding="utf-16", **layout).rows == [("007", "Café")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<html><body>Please log in</body></html>", "no table"),
        ("<table><tr><td>a<td>b</tr><tr><td>1<td>2", "cut short"),
        ("<table><tr><td>Café</table>".encode("cp1252"), "Set `encoding`"),
        (xml_workbook(xml_sheet("Data", []))[:-5], "cut short"),
        ("Access denied, sorry\n", "no workbook"),
        ("a\tb\n".encode("utf-16"), "Set `encoding`"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_else_is_under_a_workbooks_name_is_refused(content, message):
    with pytest.raises(DataError, match=message):
        read(content, "in.xls")
