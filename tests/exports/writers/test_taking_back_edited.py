"""Taking rows back from text files and workbooks that people have worked in."""

import shutil
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

from exports.common.taking_back import ChangedSinceError
from exports.writers.excel import fast_removal, fast_writer
from exports.writers.excel.editing import removal, writing
from exports.writers.excel.saved import book as saved_book
from tests.exports.writers.readers import calamine, delivery, save_again
from tests.exports.writers.test_existing_workbooks import save
from tests.exports.writers.test_taking_back import EVERY_TYPE, append, ids, people

SALES = {"name": ["=1+1", 'two\n"lines"'], "amount": [Decimal("1.50"), Decimal("-2.00")]}


@pytest.fixture
def book(make):
    return make("xlsx")


def edit(target, change=lambda sheet: None):
    workbook = openpyxl.load_workbook(target.path)
    change(workbook["Data"])
    workbook.save(target.path)


def put(**cells):
    return lambda sheet: [sheet.__setitem__(place, value) for place, value in cells.items()]


@pytest.mark.parametrize(
    ("start", "encoding", "options"),
    [
        ('\ufeffSales "2027"\r\n\r\namount;"name";note\r\n9,75;"é";x\r\n', "utf-8", {}),
        ("\ufeffname\tamount\né\t1\n", "utf-16-be", {}),
        ("sep=|\rname|amount\r\r€|1\r", "cp1252", {"encoding": "cp1252", "exact": True}),
        ("\ufeff", "utf-8", {"header": False}),
    ],
)
def test_a_text_file_keeps_every_other_byte(make, start, encoding, options):
    target = make("csv")
    target.path.write_bytes(start.encode(encoding))
    target.write(SALES, "append", options)
    end = ' odd "line",, \n\nno end'.encode(encoding)
    target.path.write_bytes(target.path.read_bytes() + end)
    target.undo(delivery(SALES), options=options)
    assert target.path.read_bytes() == start.encode(encoding) + end


def test_neither_the_header_nor_a_line_inside_a_value_is_a_row(make):
    target = make("csv")
    target.write({"name": ["a\r\nname\r\nb" + "c" * 200_000]})
    with pytest.raises(ChangedSinceError):
        target.undo(delivery({"name": ["name"]}))
    target.undo(delivery({"name": ["a\r\nname\r\nb" + "c" * 200_000]}))
    assert target.path.read_bytes() == b"name\r\n"


DAYS = {"day": [date(2027, 2, 1), date(2027, 1, 31)], "amount": SALES["amount"], "paid": [True, None]}


@pytest.mark.parametrize(
    "saved",
    [
        "day;amount;paid\r\n31.01.2027;-2\r\n{}01.02.2027;1,5;TRUE\r\n",
        '"day","amount","paid"\n1/31/2027,-2,\n{}"2/1/2027",1.5,TRUE\n',
        "day,amount,paid\n31/01/2027,-2,\n{}01/02/2027 0:00,1.5,TRUE\n",
    ],
)
def test_a_csv_file_that_a_spreadsheet_has_sorted_and_saved(make, saved):
    target = make("csv")
    target.path.write_bytes(saved.format("other\n").encode())
    target.undo(delivery(DAYS))
    assert target.path.read_bytes().decode() == saved.splitlines(keepends=True)[0] + "other\n"


@pytest.mark.parametrize(
    ("saved", "value"), [("1/2/2027", date(2027, 2, 1)), ("1/2/2027", date(2027, 1, 2)), ("7", "007")]
)
def test_a_value_that_may_be_another_is_not_taken_for_ours(make, saved, value):
    target = make("csv")
    target.path.write_text(f"value\n{saved}\n")
    with pytest.raises(ChangedSinceError):
        target.undo(delivery({"value": [value]}))


def test_json_lines_are_compared_by_value_and_the_others_keep_their_bytes(make):
    target = make("jsonl")
    others = b'{ "id": "1", "name": "Ada" }\r\n\r\nbroken\r\n'
    target.path.write_bytes(b'\xef\xbb\xbf{"name": "\\u0041da", "id": 1.0}\r\n' + others)
    target.undo(delivery(people(1)))
    assert target.path.read_bytes() == b"\xef\xbb\xbf" + others


@pytest.mark.slow
def test_a_csv_file_that_libreoffice_has_saved_again(make, tmp_path):
    # It rounds these columns, which changes them.
    rows = pa.table(EVERY_TYPE).drop_columns(["a rather long name", "amount", "ratio", "moment", "bytes"])
    target = make("csv")
    append(target, rows, rows.slice(2, 1))
    save_again([target.path], "csv", tmp_path / "saved")
    shutil.copyfile(tmp_path / "saved" / target.path.name, target.path)
    assert target.undo(delivery(rows)).taken_back == 4
    assert len([row for row in target.texts() if any(row)]) == 1


def test_a_workbook_that_openpyxl_has_sorted_and_saved(book):
    rows = pa.table(EVERY_TYPE | {"text": ["a\r\nb", " c ", "_x", None]})
    append(book, rows, rows.slice(1, 1))
    edit(book, lambda sheet: (sheet.move_range("A2:J2", rows=5), sheet.delete_rows(2)))
    book.undo(delivery(rows))
    assert [row[0] for row in book.texts()] == [" c "]


def test_rows_move_up_with_their_notes_and_styles_and_the_table_shrinks(book):
    def lay_out(workbook):
        workbook["Data"].add_table(Table(displayName="People", ref="A3:B4"))

    save(book.path, lay_out, Data=[["Title"], [], ["id", "name"], [5, "Barbara"]], Other=[["kept"]])
    append(book, people(1, 2), people(3, 4))

    def annotate(sheet):
        put(D7="call him", E8='=B8&"!"&$A$4')(sheet)
        sheet["B7"].font, sheet["B8"].comment = Font(italic=True), Comment("late", "Ada")
        sheet["A8"].hyperlink, sheet.row_dimensions[8].height = "https://example.com/4", 40

    edit(book, annotate)
    book.undo(delivery(people(1, 2)))
    assert book.read()[3:] == [
        [5, "Barbara", None, None, None],
        [3, "Alan", None, "call him", None],
        [4, "Edsger", None, None, '=B6&"!"&$A$4'],
    ]
    sheet = openpyxl.load_workbook(book.path)["Data"]
    assert (sheet["B5"].font.italic, sheet["B6"].comment.text, sheet.row_dimensions[6].height) == (True, "late", 40)
    assert sheet["A6"].hyperlink.target == "https://example.com/4"
    assert (sheet.tables["People"].ref, book.read("Other")) == ("A3:B6", [["kept"]])
    append(book, people(1))
    assert [row[0] for row in calamine(book.path)[3:]] == [5, 3, 4, 1]


@pytest.mark.parametrize("mode", ["append", "overwrite"])
@pytest.mark.parametrize(
    "change",
    [
        put(F2="checked"),
        put(C2="=A2*2"),
        lambda sheet: setattr(sheet["A2"], "comment", Comment("checked", "Ada")),
        put(B2="ada"),
    ],
)
def test_a_row_with_a_note_is_refused(book, change, mode):
    book.write(people(1, 2), mode)
    edit(book, change)
    with pytest.raises(ChangedSinceError, match=r"1 of the 2 .*'Ada'"):
        book.write(people(3), mode, take_back=[delivery(people(1, 2), mode)])


@pytest.mark.parametrize(
    ("change", "reason"),
    [(lambda sheet: sheet.merge_cells("D2:D3"), "merged cells"), (put(C4="=A2+1"), "formula in C4")],
)
def test_what_cannot_move_is_named(book, change, reason):
    append(book, people(1), people(2, 3))
    edit(book, change)
    with pytest.raises(ChangedSinceError, match=reason):
        book.undo(delivery(people(1)))


def test_a_running_sum_stays_and_a_total_follows_the_rows(book):
    append(book, people(1, 2), people(3), people(4))
    edit(book, put(**{f"C{row}": f"=N(C{row - 1})+A{row}" for row in range(2, 7)}, A6="=SUM(A2:A5)"))
    book.undo(delivery(people(3)))
    assert book.read()[3:5] == [[4, "Edsger", "=N(C3)+A4"], ["=SUM(A2:A4)", None, "=N(C4)+A5"]]


@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize("options", [{}, {"start_cell": "B2"}, {"header": False}])
def test_rows_move_up_from_further_sheets(book, monkeypatch, is_saved, options):
    for module in (fast_writer, fast_removal, removal, writing, saved_book):
        monkeypatch.setattr(module, "SHEET_ROWS", 4)
    for load in (people(1), people(2, 2, 2, 2), people(3, 4, 5, 1)):
        book.write(load, "append", options)
    if is_saved:
        edit(book)
    book.undo(delivery(people(2, 2, 2, 2)), options=options)
    assert openpyxl.load_workbook(book.path).sheetnames == ["Data", "Data (2)"]
    book.write(people(2), "append", options)
    workbook = openpyxl.load_workbook(book.path)
    assert workbook["Data"].max_row == 4
    cells = (value for sheet in workbook for row in sheet.values for value in row)
    assert [value for value in cells if isinstance(value, int)] == [1, 3, 4, 5, 1, 2]


@pytest.mark.parametrize("is_saved", [False, True])
def test_the_filter_ends_with_the_rows(book, is_saved):
    append(book, people(1, 2), people(3))
    if is_saved:
        edit(book)
    book.undo(delivery(people(1, 2)))
    assert (ids(book), openpyxl.load_workbook(book.path)["Data"].auto_filter.ref) == ([3], "A1:B2")


@pytest.mark.parametrize("heading", [["id", "name"], []])
def test_a_template_s_own_cells_and_styles_stay_where_they_are(book, tmp_path, heading):
    def lay_out(workbook):
        put(D3="Checked by", A9="The end")(workbook["Data"])
        workbook["Data"]["B3"].font = Font(italic=True)

    template = save(tmp_path / "template.xlsx", lay_out, Data=[["Report", datetime(2027, 1, 31)], heading])
    more = {"template": template, "options": {"start_cell": "A3"}}
    book.write(people(1, 2), "append", **more)
    book.write(people(3), "append", **more)
    book.undo(delivery(people(1, 2)), **more)
    assert book.read()[2:] == [[3, "Alan", None, "Checked by"], *[[None] * 4] * 5, ["The end", None, None, None]]
    book.write(people(4), "append", take_back=[delivery(people(3))], **more)
    assert book.read()[2] == [4, "Edsger", None, "Checked by"]
    assert openpyxl.load_workbook(book.path)["Data"]["B3"].font.italic
    book.write(people(5), take_back=[delivery(people(4), "overwrite")], **more)
    assert book.read()[2] == [5, "Barbara", None, "Checked by"]
