"""Totals and calculated columns, in the many ways that people write them, take in the new rows."""

import re
from datetime import date

import openpyxl
import pytest
import xlsxwriter

from exports.common.errors import DataError
from tests.exports.writers.ledgers import LINKS, MAIN, OLD, TYPES, cells, column, parts, sales
from tests.exports.writers.readers import Target, delivery, save_again
from tests.exports.writers.test_existing_workbooks import add_part, rewrite
from tests.exports.writers.test_peoples_workbooks import MONDAY, SHEET, TUESDAY, edit_cells, found
from tests.exports.writers.test_taking_back import append
from tests.exports.writers.test_taking_back_edited import edit

PRODUCTS = {f"D{row}": f"=B{row}*C{row}" for row in (2, 3, 4)}
TOTAL = {"A5": "Total", "D5": "=SUM(D2:D4)"}
# In each, the rows' values are 20, 5 and 4.
LEDGERS = {
    "a named range": PRODUCTS | TOTAL | {"D5": "=SUM(Values)"},
    "an offset": PRODUCTS | TOTAL | {"D5": "=SUM(D2:OFFSET(D5,-1,0))"},
    "an index": PRODUCTS | TOTAL | {"D5": "=SUM(D2:INDEX(D:D,ROW()-1))"},
    "an array as the total": PRODUCTS | TOTAL | {"D5": "{=SUM(B2:B4*C2:C4)}"},
    "a number typed into the last row": PRODUCTS | TOTAL | {"D4": 4},
    "another formula in the last row": PRODUCTS | TOTAL | {"D4": "=B4+C4-1"},
    "an array in each row": {place: f"{{{text}}}" for place, text in PRODUCTS.items()} | TOTAL,
    "one array for the column": {"D2:D4": "{=B2:B4*C2:C4}", "D3": 5, "D4": 4} | TOTAL,
}


def ledger(path, given, rows=OLD):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Data")
        for number, row in enumerate([("branch", "units", "price", "value"), *rows]):
            sheet.write_row(number, 0, row)
        for place, value in given.items():
            sheet.write_array_formula(place, value) if ":" in place else sheet.write(place, value)
        book.define_name("Values", "=Data!$D$2:$D$4")
    return Target(path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ledger.xlsx"


def test_libreoffice_finds_the_new_rows_in_every_total(tmp_path):
    books = [ledger(tmp_path / f"{name}.xlsx", given) for name, given in LEDGERS.items()]
    for book in books:
        append(book, sales(("East", 9, 9)), MONDAY)
        book.write(TUESDAY, "append", take_back=[delivery(sales(("East", 9, 9)))])
        # XlsxWriter stores 0 as each result.
        edit_cells(book.path, rb"</f><v>0</v>", b"</f>")
    save_again([book.path for book in books], "xlsx", tmp_path / "saved")

    values = {name: column(tmp_path / "saved" / f"{name}.xlsx", "D", results=True)[1:] for name in LEDGERS}
    assert values == {name: [20, 5, 4, 300, 1000, 10, 1339] for name in LEDGERS}
    for name in LEDGERS:
        book = Target(tmp_path / "saved" / f"{name}.xlsx")
        book.undo(delivery(MONDAY))
        assert (column(book.path, "A")[4:], len(column(book.path, "D"))) == (["North", "Total"], 6), name


@pytest.mark.parametrize("total", ["=D2+D3+D4", "=SUM(D2,D3,D4)"])
def test_a_total_that_could_not_take_in_new_rows_is_refused(path, total):
    with pytest.raises(DataError, match=r"total in D5 .* one by one.* SUM\(D2:D4\)"):
        append(ledger(path, PRODUCTS | TOTAL | {"D5": total}), MONDAY)


def test_a_formula_that_people_have_given_up_is_not_filled_down(path):
    append(ledger(path, {"D2": "=B2*C2", "D3": "=B3*C3", "D4": 1, "D5": 2}, [*OLD, OLD[0]]), TUESDAY)
    assert column(path, "D")[3:] == [1, 2]


def test_a_balance_is_filled_down_from_its_second_row(path):
    append(ledger(path, {"D2": "=B2", "D3": "=D2+B3"}, OLD[:2]), TUESDAY)
    assert column(path, "D")[1:] == ["=B2", "=D2+B3", "=D3+B4"]


def test_rows_come_and_go_where_formulas_wait_for_them_above_a_total(path):
    book = ledger(path, {f"D{row}": f"=B{row}*C{row}" for row in range(2, 8)} | {"D8": "=SUM(D2:D7)"})
    before = cells(path)
    append(book, MONDAY)
    book.undo(delivery(MONDAY))
    assert cells(path) == before


def test_an_array_beside_the_rows_loses_all_its_outdated_results(path):
    beside = {"G2:G3": "{=SUMIF(A2:A4,F2:F3,B2:B4)}", "G3": 1, "H1": "=G3*2", "J2:J3": "{=F2:F3}", "J3": "South"}
    append(ledger(path, beside | {"F2": "North", "F3": "South"}), MONDAY)
    results = cells(path, results=True)
    assert [results.get(place) for place in ("G2", "G3", "H1", "J3")] == [None, None, None, "South"]


def test_an_array_that_has_spilt_beside_a_load_s_rows_is_no_note(path):
    book = ledger(path, {"G2:G4": "{=A2:A4}", "G3": "South", "G4": "North"})
    book.undo(delivery(sales(*OLD[:2])))
    assert (column(path, "A"), found(path, SHEET, r'<c r="(G\d)"[^>]*><f')) == (["branch", "North"], ["G2"])


def test_the_list_of_formulas_goes_when_a_value_takes_the_place_of_one(path):
    with xlsxwriter.Workbook(path) as book:
        columns = [{"header": "branch"}, {"header": "units"}, {"header": "price", "formula": "=[@units]*2"}]
        book.add_worksheet("Data").add_table("A1:C2", {"columns": columns})
    add_part(
        path, "xl/calcChain.xml", f"{TYPES}.calcChain+xml", f'<calcChain xmlns="{MAIN}"><c r="C2" i="1"/></calcChain>'
    )
    link(path, "xl/_rels/workbook.xml.rels", f"{LINKS}/calcChain", "calcChain.xml")

    append(Target(path), TUESDAY)

    assert (column(path, "C"), b"calcChain" in b"".join(parts(path).values())) == (["price", 2], False)


def link(path, owner, kind, target):
    entry = f'<Relationship Id="rId90" Type="{kind}" Target="{target}"/></Relationships>'
    rewrite(path, [(owner, b"</Relationships>", entry.encode())])


def test_a_thread_of_comments_moves_with_its_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Data")
        for number, row in enumerate([("branch", "units", "price"), *OLD]):
            sheet.write_row(number, 0, row)
        # Excel keeps a plain comment beside each thread.
        sheet.write_comment("B4", "Why so many?")
    thread = '<threadedComment ref="B4" id="{1}"/><threadedComment ref="B4" id="{2}" parentId="{1}"/>'
    part = "threadedComments/threadedComment1.xml"
    namespace = "http://schemas.microsoft.com/office/spreadsheetml/2018/threadedcomments"
    xml = f'<ThreadedComments xmlns="{namespace}">{thread}</ThreadedComments>'
    add_part(path, f"xl/{part}", "application/vnd.ms-excel.threadedcomments+xml", xml)
    kind = "http://schemas.microsoft.com/office/2017/10/relationships/threadedComment"
    link(path, "xl/worksheets/_rels/sheet1.xml.rels", kind, f"../{part}")

    Target(path).undo(delivery(sales(OLD[1])))

    assert found(path, f"xl/{part}", r'ref="(\w+)"') + found(path, "xl/comments1.xml", r'ref="(\w+)"') == ["B3"] * 3


def test_a_strict_workbook_stays_strict_and_its_dates_are_known_again(path):
    book, rows = ledger(path, PRODUCTS | TOTAL), {"branch": ["West"], "units": [date(2027, 1, 4)]}
    strict = {MAIN: "spreadsheetml/main", LINKS: "officeDocument/relationships"}
    for old, new in strict.items():
        changes = [(name, old.encode()) for name, xml in parts(path).items() if old.encode() in xml]
        address = f"http://purl.oclc.org/ooxml/{new}".encode()
        rewrite(path, [(name, parts(path)[name], parts(path)[name].replace(text, address)) for name, text in changes])
    book.write(rows, "append")
    book.write(rows, "append", table="New")
    assert not [name for name, xml in parts(path).items() for old in strict if old.encode() in xml]

    # As Excel saves a date in such a file.
    edit_cells(path, rb'(<c r="B5"[^>]*)><v>46391<', rb'\1 t="d"><v>2027-01-04<')
    assert b"2027-01-04" in parts(path)[SHEET]
    book.undo(delivery(rows))

    assert re.findall(r'r="(\w+)"[^>]*><f>(SUM.*?)<', parts(path)[SHEET].decode()) == [("D5", "SUM(D2:D4)")]


def test_rows_keep_going_to_their_sheet_when_somebody_adds_another(path):
    book, unnamed = ledger(path, PRODUCTS | TOTAL), {"table": "ledger", "table_given": False}
    book.write(MONDAY, "append", **unnamed)
    edit(book, lambda sheet: sheet.parent.create_sheet("Pivot", 0).append(["branch", "Sum of units"]))

    book.write(TUESDAY, "append", **unnamed)
    book.undo(delivery(MONDAY), **unnamed)

    assert (openpyxl.load_workbook(path).sheetnames, column(path, "A")[4:]) == (["Pivot", "Data"], ["North", "Total"])
    edit(book, lambda sheet: sheet.parent.copy_worksheet(sheet))
    with pytest.raises(DataError, match=r"'Data' and 'Data Copy'.* `table`"):
        book.write(MONDAY, "append", **unnamed)


def test_the_log_says_when_a_sheet_is_added_to_a_workbook_that_people_keep(path):
    written = ledger(path, {}).write(MONDAY, "append", table="Sales")
    assert written.notes == ("It had no sheet 'Sales', so that was added.",)


def test_an_overwrite_does_not_leave_the_old_rows_in_one_sheet_and_start_another(path):
    book = ledger(path, {})
    edit(book, lambda sheet: sheet.parent.create_sheet("Pivot"))
    with pytest.raises(DataError, match=r"Set `table` to 'Data' to overwrite .* or to 'ledger'"):
        book.write(MONDAY, table="ledger", table_given=False)
