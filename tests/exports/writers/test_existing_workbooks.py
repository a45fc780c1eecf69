import shutil
import zipfile
from datetime import date, datetime

import openpyxl
import PIL.Image
import pyarrow as pa
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.drawing.image import Image
from openpyxl.styles import Font
from openpyxl.utils.datetime import MAC_EPOCH
from openpyxl.worksheet.table import Table

from exports.common.errors import DataError
from exports.writers.excel import archive
from tests.exports.writers.readers import calamine
from tests.support.corpus import corpus

ROWS = {"name": ["=1+1", "Grace", "Alan"], "born": [date(1915, 12, 10), None, date(1912, 6, 23)]}
READ = [["=1+1", datetime(1915, 12, 10)], ["Grace", None], ["Alan", datetime(1912, 6, 23)]]


@pytest.fixture
def book(make):
    return make("xlsx")


def save(path, change=lambda workbook: None, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        page = workbook.create_sheet(name)
        for row in rows:
            page.append(row)
    change(workbook)
    workbook.save(path)
    return path


def rewrite(path, replacements=(), added=()):
    with zipfile.ZipFile(path) as content:
        parts = {name: content.read(name) for name in content.namelist()}
    for part, old, new in replacements:
        assert old in parts[part]
        parts[part] = parts[part].replace(old, new)
    with zipfile.ZipFile(path, "w") as content:
        for name, data in (*parts.items(), *added):
            content.writestr(name, data)


def add_part(path, name, content_type, data):
    entry = f'<Override PartName="/{name}" ContentType="{content_type}"/></Types>'.encode()
    rewrite(path, [("[Content_Types].xml", b"</Types>", entry)], [(name, data)])


def test_overwriting_one_sheet_keeps_the_others_with_their_formulas_charts_and_comments(book):
    def decorate(workbook):
        chart = BarChart()
        chart.add_data(Reference(workbook["Data"], 1, 1, 1, 3))
        workbook["Summary"].add_chart(chart)
        workbook["Summary"]["A1"].comment = Comment("Checked", "")

    save(book.path, decorate, Summary=[["=COUNTA(Data!A:A)", 0.25]], Data=[["x", "y", "z"]] * 9)
    rewrite(book.path, [("xl/worksheets/sheet1.xml", b"0.25", b"0.30000000000000004")])
    assert "get their results when" in book.write(ROWS).notes[0]
    assert calamine(book.path) == [
        ["name", "born"],
        ["=1+1", date(1915, 12, 10)],
        ["Grace", ""],
        ["Alan", date(1912, 6, 23)],
    ]
    assert book.read("Summary") == [["=COUNTA(Data!A:A)", 0.1 + 0.2]]
    summary = openpyxl.load_workbook(book.path)["Summary"]
    assert (len(summary._charts), summary["A1"].comment.text) == (1, "Checked")


def test_a_new_sheet_in_another_s_workbook_is_laid_out_and_follows_its_1904_dates(book):
    save(book.path, lambda workbook: setattr(workbook, "epoch", MAC_EPOCH), Notes=[["keep"]])
    book.write(ROWS)
    assert (book.read(), book.read("Notes")) == ([["name", "born"], *READ], [["keep"]])
    page = openpyxl.load_workbook(book.path)["Data"]
    assert (page["A1"].font.bold, page.freeze_panes, page.auto_filter.ref) == (True, "A2", "A1:B4")


def test_append_finds_the_header_under_a_title_and_stretches_the_table(book):
    def decorate(workbook):
        workbook["Data"].add_table(Table(displayName="People", ref="A3:C4"))
        workbook["Data"]["A4"].number_format = "dd/mm/yyyy"
        workbook["Data"]["A40"].font = Font(italic=True)

    save(book.path, decorate, Data=[["Title"], [], ["Born", "Team", "Name"], [datetime(2000, 1, 1), "x", "Ada"]])
    book.write(ROWS, "append")
    assert book.read()[3:7] == [[datetime(2000, 1, 1), "x", "Ada"], *([born, None, name] for name, born in READ)]
    page = openpyxl.load_workbook(book.path)["Data"]
    assert (page.tables["People"].ref, page["A7"].number_format, page["C5"].data_type) == ("A3:C7", "dd/mm/yyyy", "s")


def test_overwrite_fits_the_table_to_the_new_rows_and_columns(book):
    save(book.path, lambda w: w["Data"].add_table(Table(displayName="T", ref="A1:C9")), Data=[["x", "y", "z"]] * 9)
    with pytest.raises(DataError, match="allow_empty"):
        book.write(pa.table(ROWS).slice(0, 0))
    book.write(ROWS)
    table = openpyxl.load_workbook(book.path)["Data"].tables["T"]
    assert (table.ref, table.column_names) == ("A1:B4", ["name", "born"])


def test_macros_stay_in_xlsm_and_are_not_dropped_for_xlsx(make, tmp_path):
    template = save(tmp_path / "template.xlsm", Data=[])
    add_part(template, "xl/vbaProject.bin", "application/vnd.ms-office.vbaProject", b"macros")
    with pytest.raises(DataError, match=r"has macros.*Use .xlsm"):
        make("xlsx").write(ROWS, template=template)
    book = make("xlsm")
    book.write(ROWS, template=template)
    assert zipfile.ZipFile(book.path).read("xl/vbaProject.bin") == b"macros"
    assert book.read() == [["name", "born"], *READ]


def test_rows_go_into_a_copy_of_the_template_in_the_style_of_its_first_row(book, tmp_path):
    def decorate(workbook):
        workbook["Report"]["B3"].font = Font(italic=True)

    template = save(tmp_path / "t.xlsx", decorate, Report=[["Title"], [None, "Who", "When"]], Notes=[["keep"]])
    how = {"options": {"start_cell": "B3"}, "template": template, "table": "out", "table_given": False}
    book.write({"name": ["old"] * 9, "born": [None] * 9}, **how)
    book.write(ROWS, **how)
    book.write({"name": ["Ada"], "born": [date(2000, 1, 1)]}, "append", **how)
    rows = [[None, *row] for row in (["Who", "When"], *READ, ["Ada", datetime(2000, 1, 1)])]
    assert (book.read("Report"), book.read("Notes")) == ([["Title", None, None], *rows], [["keep"]])
    assert [cell.font.italic for cell in openpyxl.load_workbook(book.path)["Report"]["B"][2:]] == [True] * 4


@pytest.mark.parametrize("start_cell", ["A1", "A2"])
def test_a_template_s_headings_place_the_columns_that_they_name(book, tmp_path, start_cell):
    template = save(tmp_path / "t.xlsx", Data=[["Born", "Name"]])
    book.write(ROWS, options={"start_cell": start_cell}, template=template)
    assert book.read() == [["Born", "Name"], *(row[::-1] for row in READ)]


def test_rows_never_cover_what_the_template_holds(book, tmp_path):
    template = save(tmp_path / "t.xlsx", Data=[["Who", "When"], [], [], ["=COUNTA(A2:A3)"]])
    with pytest.raises(DataError, match="would cover A1"):
        book.write(ROWS, template=template)
    book.write(ROWS, options={"start_cell": "A2"}, template=template)
    assert book.read()[1:] == [*READ, [None, None], ["=COUNTA(A2:A5)", None]]
    with pytest.raises(DataError, match="has no sheet 'Dtaa'"):
        book.write(ROWS, table="Dtaa", template=template)


def test_two_exports_fill_two_sheets_of_one_template(book, tmp_path):
    template = save(tmp_path / "t.xlsx", North=[["n"]], South=[["n"]])
    for table, numbers in (("North", [1, 2]), ("South", [3]), ("North", [4])):
        book.write({"n": numbers}, table=table, template=template)
    assert (calamine(book.path, "North"), calamine(book.path, "South")) == ([["n"], [4]], [["n"], [3]])


@pytest.mark.filterwarnings("ignore:Unknown extension")
@pytest.mark.parametrize("name", ["errors", "list_type", "skipping", "test", "deaths"])
def test_a_real_workbook_keeps_its_sheets(book, name):
    shutil.copyfile(corpus(f"excel/{name}.xlsx"), book.path)
    before = {sheet: book.read(sheet) for sheet in openpyxl.load_workbook(book.path).sheetnames}
    book.write(ROWS, table="Added")
    assert {sheet: book.read(sheet) for sheet in before} == before
    assert book.read("Added")[1:] == READ


@pytest.mark.parametrize("from_template", [False, True])
def test_the_old_rows_of_a_large_sheet_are_not_even_read(book, tmp_path, monkeypatch, from_template):
    monkeypatch.setattr(archive, "CHUNK", 1000)
    template = save(tmp_path / "t.xlsx", Data=[], Notes=[["keep"]]) if from_template else None
    save(book.path, Data=[[n] for n in range(1000, 1500)], Notes=[["keep"]])
    rewrite(book.path, [("xl/worksheets/sheet1.xml", b"<v>1400</v>", b"<v>no number</v>")])
    book.write(ROWS, template=template)
    assert (book.read(), book.read("Notes")) == ([["name", "born"], *READ], [["keep"]])


def test_a_template_keeps_its_picture(book, tmp_path):
    PIL.Image.new("RGB", (4, 4)).save(tmp_path / "logo.png")
    template = save(tmp_path / "t.xlsx", lambda w: w["Data"].add_image(Image(tmp_path / "logo.png"), "E1"), Data=[])
    book.write(ROWS, template=template)
    assert len(openpyxl.load_workbook(book.path)["Data"]._images) == 1
