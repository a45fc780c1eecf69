"""Workbooks that people work in stay whole as rows come and go."""

import random
import re
import shutil
import tracemalloc
import zipfile

import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter
from openpyxl.worksheet.table import Table

from exports.common.errors import DataError
from exports.common.taking_back import ChangedSinceError
from exports.writers.excel import archive
from exports.writers.excel.saved import blocks
from exports.writers.excel.saved.formulas import Formula
from tests.exports.writers.ledgers import OLD, cells, column, ledger, parts, sales
from tests.exports.writers.readers import Target, calamine, delivery, save_again
from tests.exports.writers.test_existing_workbooks import add_part, rewrite, save
from tests.exports.writers.test_taking_back import append, people
from tests.exports.writers.test_taking_back_edited import edit, put
from tests.support.corpus import corpus

pytestmark = pytest.mark.filterwarnings("ignore:.* extension is not supported")
SHEET = "xl/worksheets/sheet1.xml"
MONDAY, TUESDAY = sales(("West", 3, 100), ("South", 1, 1000)), sales(("North", 5, 2))
NOTES = ["Notes", *(f"note {row}" for row in range(2, 10))]


@pytest.fixture
def book(make):
    return make("xlsx")


@pytest.fixture(params=["table", "range"])
def kept(request, book):
    ledger(book.path, request.param == "table")
    return book


def found(path, part, pattern):
    return re.findall(pattern, parts(path)[part].decode())


def test_only_the_parts_that_must_change_do(book):
    before = parts(ledger(book.path))
    append(book, MONDAY)
    after = parts(book.path)
    assert list(after) == list(before)
    assert {name for name in before if before[name] != after[name]} == {
        SHEET,
        "xl/worksheets/sheet2.xml",
        "xl/workbook.xml",
        "xl/styles.xml",
        "xl/tables/table1.xml",
        "xl/charts/chart1.xml",
        "xl/pivotCache/pivotCacheDefinition1.xml",
        "xl/comments1.xml",
        "xl/drawings/drawing1.xml",
        "xl/drawings/vmlDrawing1.vml",
    }
    old_rows = re.search(rb'<row r="1".*(?=<row r="5")', before[SHEET])[0]
    assert old_rows in after[SHEET]
    assert b"slicerList" in after[SHEET]
    assert found(book.path, "xl/tables/table1.xml", r' ref="(.*?)"') == ["A1:F7", "A1:F6"]


def test_rows_go_above_the_total_and_all_that_had_the_old_rows_has_them(kept):
    append(kept, MONDAY)
    path = kept.path
    branches = ["North", "South", "North", "West", "South"]
    assert column(path, "A") == ["branch", *branches, "Total", None, "Checked by Ann"]
    assert column(path, "E")[4:] == ["=SUM(D$2:D5)", "=SUM(D$2:D6)"]
    assert column(path, "D")[5:] in (
        ["=B6*C6", "=SUM(D2:D6)"],
        ["=Sales[[#This Row],[units]]*Sales[[#This Row],[price]]", "=SUBTOTAL(109,Sales[value])"],
    )
    assert column(path, "H") == NOTES
    sheet = openpyxl.load_workbook(path)["Data"]
    assert (sheet["D6"].number_format, sheet["A7"].comment.text, str(sheet.merged_cells)) == (
        "#,##0.00",
        "Before tax",
        "A9:C9",
    )
    assert found(path, SHEET, r'sqref[=>]"?([\w:]+)') == ["D2:D6", "A2:A6", "D2:D6", "F2", "F3", "F4", "F5", "F6"]
    assert found(path, SHEET, r"<xm:f>(.*?)<")[-1] == "Data!B6:D6"
    assert found(path, "xl/charts/chart1.xml", r"<c:f>(.*?)<") == ["Data!$A$2:$A$6", "Data!$D$2:$D$6"]
    assert found(path, "xl/drawings/drawing1.xml", r"<xdr:row>(\d+)")[0] == "10"
    assert found(path, "xl/drawings/vmlDrawing1.vml", r"<x:Row>(\d+)") == ["6"]
    assert found(path, "xl/workbook.xml", r'"Units">(.*?)<|(fullCalcOnLoad="1")') == [
        ("Data!$B$2:$B$6", ""),
        ("", 'fullCalcOnLoad="1"'),
    ]
    assert found(path, "xl/pivotCache/pivotCacheDefinition1.xml", 'refreshOnLoad="1"')
    assert cells(path, "Summary")["A2"] == "=Data!D7*Rates!A1"


def test_a_result_is_kept_unless_the_rows_have_made_it_wrong(kept):
    append(kept, MONDAY)
    assert column(kept.path, "D", results=True) == ["value", 20, 5, 4]
    assert column(kept.path, "E", results=True) == ["balance", 20, 25, 29]
    assert cells(kept.path, "Summary", results=True) == {"A5": 7}
    assert cells(kept.path, "Rates", results=True) == {"A1": 2, "A2": 6}


def test_a_moved_row_keeps_its_own_result_and_loses_its_balance(kept):
    edit_cells(kept.path, rb'<c r="H[2-4]".*?</c>', b"")
    kept.undo(delivery(sales(OLD[1])))
    assert column(kept.path, "D", results=True) == ["value", 20, 4]
    assert column(kept.path, "E", results=True)[2:] == []
    assert cells(kept.path, "Summary", results=True) == {"A5": 7}


def test_a_row_that_becomes_the_first_or_the_only_one_loses_what_it_had_from_others(book):
    with xlsxwriter.Workbook(book.path) as workbook:
        sheet = workbook.add_worksheet("Data")
        sheet.write_row("A1", ["id", "name", "balance", "share", "place"])
        for row, name, balance in ((2, "Ada", 1), (3, "Grace", 3)):
            sheet.write_row(f"A{row}", [row - 1, name])
            sheet.write_formula(f"C{row}", f"=N(C{row - 1})+A{row}", None, balance)
            sheet.write_formula(f"D{row}", f"=A{row}/SUM(A$2:A$3)", None, (row - 1) / 3)
            sheet.write_formula(f"E{row}", "=ROW()", None, row)
    book.undo(delivery(people(1)))
    assert book.read()[1:] == [[2, "Grace", "=N(C1)+A2", "=A2/SUM(A$2:A$2)", "=ROW()"]]
    assert calamine(book.path)[1:] == [[2, "Grace", "", "", ""]]


def layout(path):
    """All that must be as it was after an undo: the cells, and each range and place that a part names."""
    ranges = {
        name: re.findall(rb'ref="[^"]*"|<(?:xm:|c:)(?:f|sqref)>[^<]*|(?:row|Row)>\d+|"Units">[^<]*', xml)
        for name, xml in parts(path).items()
    }
    # A total is given its table's name.
    return ranges | {name: str(cells(path, name)).replace("109,Sales[", "109,[") for name in ("Data", "Summary")}


def test_loads_that_come_and_go_in_any_order_leave_the_workbook_as_it_was(kept, monkeypatch):
    monkeypatch.setattr(archive, "CHUNK", 700)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 500)
    before, chance, loads = layout(kept.path), random.Random(18), []
    for step in range(10):
        if loads and chance.random() < 0.4:
            kept.undo(delivery(sales(*loads.pop(chance.randrange(len(loads))))))
        else:
            loads.append([("West", step, n) for n in range(chance.randint(1, 5))])
            append(kept, sales(*loads[-1]))
        rows = [*OLD, *(row for load in loads for row in load)]
        assert [tuple(row[:3]) for row in calamine(kept.path)[1 : len(rows) + 2]] == [*rows, ("Total", "", "")]
    kept.write(sales(), "append", take_back=[delivery(sales(*load)) for load in loads])
    assert layout(kept.path) == before


def test_a_sheet_that_has_lost_all_its_rows_keeps_its_formulas_and_ranges_for_the_next(kept):
    edit_cells(kept.path, rb'<c r="H[2-4]".*?</c>', b"")
    before = layout(kept.path)
    kept.undo(delivery(sales(*OLD)))
    assert column(kept.path, "A") == ["branch", None, "Total", None, "Checked by Ann"]
    append(kept, sales(*OLD))
    assert layout(kept.path) == before


def edit_cells(path, pattern, replacement):
    xml = parts(path)[SHEET]
    rewrite(path, [(SHEET, xml, re.sub(pattern, replacement, xml))])


def test_an_overwrite_replaces_only_the_rows_of_a_table_that_has_our_columns(book):
    ledger(book.path)
    book.write(TUESDAY.select(["price", "branch", "units"]))
    assert [row[:3] for row in calamine(book.path)[:3]] == [
        ["branch", "units", "price"],
        ["North", 5, 2],
        ["Total", "", ""],
    ]
    assert (column(book.path, "E"), column(book.path, "H")) == (["balance", "=SUM(D$2:D2)"], NOTES)
    book.write(MONDAY, take_back=[delivery(TUESDAY, "overwrite")])
    assert column(book.path, "A")[:4] == ["branch", "West", "South", "Total"]
    with pytest.raises(DataError, match=r"'Sales'.* lacks some of the export's columns"):
        book.write({"other": [1]})


def test_a_template_s_total_makes_room_in_its_copy(book, tmp_path):
    rows = [["id", "name", "double"], [None, None, "=A2*2"], ["=SUM(A2)"], [], ["Checked by", "Ann"]]
    more = {"template": save(tmp_path / "t.xlsx", Data=rows)}
    book.write(people(1, 2), "append", **more)
    book.write(people(3), "append", **more)
    assert column(book.path, "A") == ["id", 1, 2, 3, "=SUM(A2:A4)", None, "Checked by"]
    book.undo(delivery(people(1, 2)), **more)
    assert book.read()[1:] == [
        [3, "Alan", "=A2*2"],
        ["=SUM(A2:A2)", None, None],
        [None] * 3,
        ["Checked by", "Ann", None],
    ]


@pytest.mark.parametrize("place", ["C9", "D9", "D3"])
def test_rows_follow_the_last_row_and_leave_a_side_note_where_it_is(book, place):
    save(book.path, Data=[["id", "name"], [5, "Barbara"]])
    edit(book, put(**{f"{place[0]}1": "Notes", place: "Ask Ann"}))
    append(book, people(1), people(2, 2, 2, 2, 2, 2, 2), people(3))
    assert column(book.path, "A") == ["id", 5, 1, *[2] * 7, 3]
    edit(book)
    book.write(people(4), "append", take_back=[delivery(people(1)), delivery(people(*[2] * 7))])
    assert (column(book.path, "A"), cells(book.path)[place]) == (["id", 5, 3, 4], "Ask Ann")
    edit(book, put(F4="paid"))
    with pytest.raises(ChangedSinceError, match="given a note"):
        book.undo(delivery(people(4)))


def test_a_note_beneath_the_rows_gives_way_only_when_they_reach_it(book):
    save(book.path, Data=[["id", "name"], [5, "Barbara"], [], [], [], ["Source: the ledger"]])
    append(book, people(1, 2))
    assert column(book.path, "A") == ["id", 5, 1, 2, None, "Source: the ledger"]
    append(book, people(3))
    assert column(book.path, "A") == ["id", 5, 1, 2, 3, None, "Source: the ledger"]


@pytest.mark.parametrize("total", ["=SUM(A2:A{})", "=SUBTOTAL(9,$A$2:$A${})", '=COUNTA(B2:B{})&" people"'])
@pytest.mark.parametrize("gap", [[], [None]])
def test_a_total_stays_as_close_to_the_rows_as_it_was(book, total, gap):
    save(book.path, Data=[["id", "name"], [5, "Barbara"], [1, "Ada"], *([] for _ in gap), [total.format(3), "All"]])
    append(book, people(2, 3))
    assert column(book.path, "A")[3:] == [2, 3, *gap, total.format(5)]
    book.undo(delivery(people(2)))
    assert column(book.path, "A")[3:] == [3, *gap, total.format(4)]


@pytest.mark.parametrize(
    ("beneath", "expected"),
    [
        ([[0.2, "Tax"]], [2, "=SUM(A2:A4)", 0.2]),
        ([[0.2, "Tax"], [3, "Fee"], ["=A4*A5+A6", "Due"]], [2, "=SUM(A2:A4)", 0.2, 3, "=A5*A6+A7"]),
        ([[3, "Alan"], [4, "Edsger"]], ["=SUM(A2:A3)", 3, 4, 2]),
    ],
)
def test_lines_beneath_a_total_move_with_it_but_rows_go_on_beneath_a_subtotal(book, beneath, expected):
    save(book.path, Data=[["id", "name"], [5, "Barbara"], [1, "Ada"], ["=SUM(A2:A3)"], *beneath])
    append(book, people(2))
    assert column(book.path, "A")[3:] == expected


@pytest.mark.parametrize("spell", [int, str])
def test_rows_after_an_empty_row_are_still_rows(book, spell):
    save(book.path, Data=[["id", "name"], [spell(5), "Barbara"], [], [spell(1), "Ada"]])
    append(book, people(2))
    assert column(book.path, "A") == ["id", spell(5), None, spell(1), 2]


def test_a_table_s_own_copy_of_a_custom_total_follows(book):
    columns = [{"header": "id", "total_function": "=MAX(A2:A3)-1"}, {"header": "name"}]
    with xlsxwriter.Workbook(book.path) as workbook:
        table = {"columns": columns, "data": [[1, "Ada"], [2, "Grace"]], "total_row": True}
        workbook.add_worksheet("Data").add_table("A1:B4", table)
    append(book, people(3))
    assert found(book.path, "xl/tables/table1.xml", "<totalsRowFormula>(.*?)<") == ["MAX(A2:A4)-1"]
    assert column(book.path, "A") == ["id", 1, 2, 3, "=MAX(A2:A4)-1"]


def test_a_table_beneath_moves_down_whole(book):
    def lay_out(workbook):
        workbook["Data"].add_table(Table(displayName="People", ref="A1:B2"))
        workbook["Data"].add_table(Table(displayName="Rates", ref="A4:C5"))

    save(book.path, lay_out, Data=[["id", "name"], [5, "Barbara"], [], ["a", "b", "c"], [1, 2, "=A5+B5"]])
    append(book, people(1, 2))
    assert book.read()[4:] == [[None] * 3, ["a", "b", "c"], [1, 2, "=A7+B7"]]
    assert openpyxl.load_workbook(book.path)["Data"].tables.items() == [("People", "A1:B4"), ("Rates", "A6:C7")]


def test_shared_formulas_are_filled_down_and_outlast_their_first_cell(book):
    save(
        book.path,
        Data=[["id", "name", "share"], *([n, name, "=0"] for n, name in ((1, "Ada"), (2, "Grace"), (3, "Alan")))],
    )
    first = b'<f t="shared" ref="C2:C4" si="0">A2/SUM(A$2:A$4)&amp;"A4"</f>'
    edit_cells(book.path, rb'(<c r="C2">)<f>0</f>', rb"\1" + first)
    edit_cells(book.path, rb"<f>0</f>", b'<f t="shared" si="0"/>')
    book.write(people(4, 5), "append", take_back=[delivery(people(1))])
    assert column(book.path, "C")[1:] == [f'=A{row}/SUM(A$2:A$5)&"A4"' for row in range(2, 6)]


def test_references_from_other_sheets_follow_as_they_were_meant(book):
    others = [["=Data!A3", "=Data!A4", "=SUMIFS(Data!A2:A4,Data!F2:F4,1)", "=SUM(A2:A4)"], ["=Data!A4"]]
    save(book.path, Data=[["id", "name"], [1, "Ada"], [2, "Grace"], [3, "Alan"]], Other=others)
    book.undo(delivery(people(2)))
    assert book.read("Other")[0] == ["=Data!A3", "=Data!A3", "=SUMIFS(Data!A2:A3,Data!F2:F3,1)", "=SUM(A2:A4)"]
    with pytest.raises(ChangedSinceError, match="formula in B1 of the sheet 'Other'"):
        book.undo(delivery(people(3)))


@pytest.mark.parametrize(
    ("text", "below"),
    [
        ('LOG10(A1)+$B$2*C$3&"A1"', 'LOG10(A2)+$B$2*C$3&"A1"'),
        ("'Q1 A1'!A1:B2+Q1!C:C+SUM(1:2)+1E5", "'Q1 A1'!A2:B3+Q1!C:C+SUM(2:3)+1E5"),
        ("T1[[#This Row],[Q1]]+[1]S!A1+Rate_A1+5%", "T1[[#This Row],[Q1]]+[1]S!A2+Rate_A1+5%"),
    ],
)
def test_only_references_change_as_a_formula_is_filled_down(text, below):
    assert Formula.of(text, 5, 5).text(6, 5) == below


@pytest.mark.parametrize("mode", ["overwrite", "undo"])
def test_rows_that_go_leave_no_text_in_the_file(book, mode):
    with xlsxwriter.Workbook(book.path) as workbook:
        sheet = workbook.add_worksheet("Data")
        for number, row in enumerate([("id", "name"), (1, "Ada"), (2, "Grace")]):
            sheet.write_row(number, 0, row)
        workbook.add_worksheet("Other").write("A1", "Ada")
    book.write(people(3)) if mode == "overwrite" else book.undo(delivery(people(1, 2)))
    assert b"Grace" not in b"".join(parts(book.path).values())
    assert book.read("Other") == [["Ada"]]


@pytest.mark.parametrize(
    "respell",
    [
        lambda xml: re.sub(rb"<(/?)(\w+[ />])", rb"<\1x:\2", xml).replace(b"xmlns=", b"xmlns:x="),
        lambda xml: re.sub(rb'(<c|<row) r="\w+"', rb"\1", xml),
        lambda xml: re.sub(rb'<(c|row) (r="\w+")([^>]*?)(/?)>', rb"<\1\3 \2\4>", xml).replace(b'"', b"'"),
        lambda xml: re.sub(rb"(<row|<c |<f>|<v>)", rb"\n  \1", xml),
    ],
    ids=["prefixes", "no addresses", "other order and quotes", "indented"],
)
def test_a_sheet_as_other_programs_spell_it(book, respell):
    save(book.path, Data=[["id", "name", "double"], [1, "Ada", "=A2*2"], [2, "Grace", "=A3*2"], ["=SUM(A2:A3)"]])
    xml = parts(book.path)[SHEET]
    rewrite(book.path, [(SHEET, xml, respell(xml))])
    book.write(people(3, 4), "append", take_back=[delivery(people(1))])
    rows = [[2, "Grace", "=A2*2"], [3, "Alan", "=A3*2"], [4, "Edsger", "=A4*2"], ["=SUM(A2:A4)", None, None]]
    assert book.read()[1:] == rows


def test_a_workbook_that_excel_saved(book):
    shutil.copyfile(corpus("excel/deaths.xlsx"), book.path)
    before, old = parts(book.path), cells(book.path, "arts")
    rows = {"Name": ["Ada"], "Profession": ["author"], "Has kids": [True]}
    book.write(rows, "append", table="arts")
    new = cells(book.path, "arts")
    assert (new["A16"], new["C16"], new["A17"]) == ("Ada", '=DATEDIF(E16,F16,"y")', old["A16"])
    assert cells(book.path, "arts", results=True)["C15"] == 53
    assert parts(book.path)["xl/worksheets/sheet2.xml"] == before["xl/worksheets/sheet2.xml"]
    book.undo(delivery(rows), table="arts")
    assert cells(book.path, "arts") == old


def test_a_signed_or_damaged_workbook_is_refused(book):
    save(book.path, Data=[["id", "name"]])
    xml = parts(book.path)[SHEET]
    add_part(
        book.path,
        "_xmlsignatures/sig1.xml",
        "application/vnd.openxmlformats-package.digital-signature-xmlsignature+xml",
        "<s/>",
    )
    with pytest.raises(DataError, match="digitally signed"):
        append(book, people(1))
    rewrite(book.path, [(SHEET, xml, xml[: xml.index(b"</row>")])])
    with pytest.raises(DataError, match="damaged"):
        append(book, people(1))


def test_memory_does_not_grow_with_the_rows(book, monkeypatch):
    monkeypatch.setattr(archive, "CHUNK", 1 << 15)

    def peak(count):
        save(book.path, Data=[["id", "name"]])
        append(book, pa.table({"id": range(count), "name": ["a name of some length"] * count}))
        request = book.request(people(1), "append")
        tracemalloc.start()
        book.format.write(book.path.with_name("next"), request)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most, zipfile.ZipFile(book.path).getinfo(SHEET).file_size

    (small, less), (large, more) = peak(8000), peak(40_000)
    assert large - small < (more - less) / 20


def test_libreoffice_shows_the_new_totals_and_pivots(tmp_path):
    books = {name: Target(tmp_path / f"{name}.xlsx") for name in ("table", "range")}
    for name, book in books.items():
        ledger(book.path, name == "table")
        append(book, sales(("East", 9, 9)), MONDAY)
        book.write(TUESDAY, "append", take_back=[delivery(sales(("East", 9, 9)))])
    save_again([book.path for book in books.values()], "xlsx", tmp_path / "saved")
    for name in books:
        book = Target(tmp_path / "saved" / f"{name}.xlsx")
        assert column(book.path, "D", results=True) == ["value", 20, 5, 4, 300, 1000, 10, 1339], name
        assert column(book.path, "E", results=True) == ["balance", 20, 25, 29, 329, 1329, 1339], name
        assert column(book.path, "A", "Summary", results=True) == [1339, 2678, 16, 17, 7], name
        assert [row[:2] for row in calamine(book.path, "Pivot")][-4:-1] == [["North", 11], ["South", 2], ["West", 3]]
        assert b"Ask before you sort" in parts(book.path)["xl/drawings/drawing1.xml"]
        # What LibreOffice has saved is taken back from, and added to, in the same way.
        book.write(sales(("East", 1, 1)), "append", take_back=[delivery(MONDAY)])
        assert column(book.path, "A")[4:7] == ["North", "East", "Total"]
        assert (column(book.path, "E")[-1], column(book.path, "H")) == ("=SUM(D$2:D6)", NOTES)
