import re
import zipfile
from datetime import date, datetime, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest

from exports.common.errors import DataError, MisfitError
from exports.writers.excel import fast_writer
from exports.writers.excel.editing import writing
from exports.writers.excel.saved import book as saved_book
from tests.exports.writers.readers import calamine, sheet


@pytest.fixture
def book(make):
    return make("xlsx")


def test_a_sheet_has_a_bold_frozen_header_a_filter_widths_and_formats(book):
    rows = {"day": [date(2027, 1, 31)], "note": ["x" * 30], "total": [Decimal("1234.50")], "n": [Decimal("1.500")]}
    book.write(rows, options={"number_formats": {"total": '#,##0.00 "€"'}}, table="Q1 'A' & B")
    page = openpyxl.load_workbook(book.path)["Q1 'A' & B"]
    assert [cell.font.bold for cell in page[1]] == [True] * 4
    assert (page.freeze_panes, page.auto_filter.ref) == ("A2", "A1:D2")
    assert [cell.number_format for cell in page[2]] == ["yyyy-mm-dd", "General", '#,##0.00 "€"', "0.000"]
    assert (page.column_dimensions["A"].width, page.column_dimensions["B"].width) == (12, 32)


def test_text_stays_text(book):
    texts = ["=1+1", "00123", "#N/A", " a ", "a\x00\x1bb", "_x0041_x0042_", "part_x2000", "]]>", "_x0041\x01"]
    book.write({"=h": texts})
    assert calamine(book.path) == [["=h"], *([text] for text in texts)]
    assert {cell.data_type for cell in openpyxl.load_workbook(book.path)["Data"]["A"]} == {"s"}


def test_only_numbers_past_15_digits_become_text(book):
    decimals = pa.array([Decimal("-1234567890123.45"), Decimal("12345678901234.56")], pa.decimal128(38, 10))
    written = book.write({"i": [-(10**15) + 1, 10**15], "d": decimals})
    assert book.read()[1:] == [[-(10**15) + 1, -1234567890123.45], ["1000000000000000", "12345678901234.5600000000"]]
    assert len(written.notes) == 2


def test_microseconds_are_stored(book):
    moment = datetime(2027, 1, 31, 1, 2, 3, 4005)
    book.write({"at": [moment]})
    serial = re.search(rb"<v>(.*?)</v>", zipfile.ZipFile(book.path).read("xl/worksheets/sheet1.xml"))[1]
    assert datetime(1899, 12, 30) + timedelta(days=float(serial)) == moment


def test_text_longer_than_a_cell_is_a_misfit(book):
    with pytest.raises(MisfitError, match=r"Row 2, column 'a'.*32,767"):
        book.write({"a": ["é" * 32_767, "😀" * 16_384]})


def test_the_start_cell_and_no_header_are_kept_when_appending(book):
    for number in (1, 2):
        book.write({"a": [number], "b": ["x"]}, "append", {"start_cell": "B2", "header": False})
    assert book.read() == [[None, None, None], [None, 1, "x"], [None, 2, "x"]]


def test_a_workbook_of_our_own_stays_on_the_fast_writer(book, monkeypatch):
    monkeypatch.delattr(writing, "write")
    book.write({"day": [date(2027, 1, 1)]}, table="Days")
    book.write({"n": [Decimal("1.5")]})
    book.write({"n": [Decimal("2.5")]})
    book.write({"day": [date(2027, 1, 2)]}, "append", table="DAYS")
    assert calamine(book.path, "Days") == [["day"], [date(2027, 1, 1)], [date(2027, 1, 2)]]
    assert book.read() == [["n"], [2.5]]
    assert openpyxl.load_workbook(book.path)["Days"].auto_filter.ref == "A1:A3"


def test_the_same_rows_give_the_same_bytes(book):
    book.write({"n": [1]})
    first = book.path.read_bytes()
    book.write({"n": [1]})
    assert book.path.read_bytes() == first


def test_a_sheet_name_from_the_file_is_mended_and_one_from_the_user_is_refused(book):
    book.write({"n": [1]}, table="sales [2027] of the northern branches", table_given=False)
    book.write({"n": [2]}, "append", table="renamed", table_given=False)
    assert sheet(book.path, "sales _2027_ of the northern br") == [["n"], [1], [2]]
    with pytest.raises(DataError, match="does not allow 'a/b'"):
        book.write({"n": [1]}, table="a/b")


def test_a_number_format_for_no_column_is_refused(book):
    with pytest.raises(DataError, match=r"number_formats.*Did you mean 'total'"):
        book.write({"total": [1]}, options={"number_formats": {"totl": "0"}})


@pytest.mark.parametrize("saved_by_another", [False, True])
def test_rows_go_on_in_further_sheets_which_an_overwrite_removes(book, monkeypatch, saved_by_another):
    for module in (fast_writer, writing, saved_book):
        monkeypatch.setattr(module, "SHEET_ROWS", 3)
    book.write({"n": [0]}, table="Notes")
    if saved_by_another:
        openpyxl.load_workbook(book.path).save(book.path)
    assert "go on in 'Data (2)'" in book.write({"n": [1, 2, 3], "m": [0, 0, 0]}).notes[-1]
    book.write({"m": [9, 9], "n": [4, 5]}, "append")
    pages = [book.read(name) for name in ("Data", "Data (2)", "Data (3)")]
    assert pages == [[["n", "m"], [1, 0], [2, 0]], [["n", "m"], [3, 0], [4, 9]], [["n", "m"], [5, 9]]]
    book.write({"n": [6]})
    assert openpyxl.load_workbook(book.path).sheetnames == ["Notes", "Data"]


def test_a_sheet_ends_at_row_1048576(book):
    book.write({"n": [1, 2, 3]}, options={"start_cell": "A1048574"})
    assert openpyxl.load_workbook(book.path)["Data"]["A1048576"].value == 2
    assert book.read("Data (2)") == [["n"], [3]]


def test_a_sheet_too_large_for_a_plain_zip_is_written_as_zip64(book, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 5000)
    book.write({"n": range(500)})
    assert calamine(book.path) == [["n"], *([n] for n in range(500))]


def test_a_moment_just_before_midnight_stays_in_its_day(book):
    written = book.write({"until": [datetime(year, 12, 31, 23, 59, 59, 999999) for year in (9999, 2999)]})
    assert sheet(book.path, "Data")[1:] == [
        [datetime(9999, 12, 31, 23, 59, 59)],
        [datetime(2999, 12, 31, 23, 59, 59, 999000)],
    ]
    assert "ends at 9999-12-31 23:59:59" in written.notes[0]
