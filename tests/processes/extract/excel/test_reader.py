from datetime import date, datetime, time, timedelta

import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from exports.common.errors import DataError
from processes.extract.contract import Limits, Source, Summary
from processes.extract.layout import Layout
from processes.extract.reading import read_raw
from tests.processes.extract.excel import workbooks
from tests.processes.extract.positional import reader_of
from tests.support.reading import read_files, workbook

TABLE = [["id", "name"], [1, "Ann"], [2, "Bo"]]
ROWS = [(1, "Ann"), (2, "Bo")]


@pytest.fixture
def read(tmp_path):
    return reader_of("excel", tmp_path)


def ods(rows, columns):
    cell = f'<table:table-cell office:value-type="float" office:value="7" table:number-columns-repeated="{columns}"/>'
    return workbooks.ods([f'<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>'])


def test_a_column_of_one_kind_keeps_its_type(read):
    first = (12, 1.5, True, date(2026, 3, 4), datetime(2026, 3, 4, 5, 6), time(7, 8), "007")
    second = (None, 2, False, None, date(2026, 1, 1), None, "x")
    result = read(workbook([list("abcdefg"), first, second]))
    assert result.rows == [first, (None, 2, False, None, datetime(2026, 1, 1), None, "x")]
    assert [str(kind) for kind in result.table.schema.types[:2]] == ["int64", "double"]


def test_a_mixed_column_loses_no_value(read):
    cells = [12, 0.00001, "n/a", True, date(2026, 3, 4), timedelta(hours=36, minutes=5), "#DIV/0!"]
    result = read(workbook([["a"], *([cell] for cell in cells)]))
    assert result.values == ["12", "0.00001", "n/a", "true", "2026-03-04", "36:05:00", "#DIV/0!"]


def test_text_that_means_null_leaves_a_column_typed(read):
    assert read(workbook([["a"], [1], ["#N/A"]]), null_strings=["#N/A"]).values == [1, None]


def test_cells_are_spelled_as_their_field_reads_text(read):
    fields = {"a": {"type": "decimal", "decimal_separator": ","}, "b": {"type": "date", "format": "%d/%m/%Y"}}
    result = read(workbook([["a", "b"], [0.1 + 0.2, date(2026, 3, 4)], ["1,5", "05/03/2026"]]), fields=fields)
    assert result.rows == [("0,3", "04/03/2026"), ("1,5", "05/03/2026")]


def test_the_1904_date_system_gives_the_same_dates(read):
    data = workbook([["a"], [date(2026, 3, 4)]], lambda book: setattr(book, "epoch", CALENDAR_MAC_1904))
    assert read(data).values == [date(2026, 3, 4)]


@pytest.mark.parametrize(
    ("rows", "layout", "positions"),
    [
        ([["Staff list"], [], *TABLE], {}, [4, 5]),
        ([[], *([None, None, *row] for row in TABLE)], {}, [3, 4]),
        ([["Staff list"], [], *([None, *row] for row in TABLE)], {}, [4, 5]),
        ([TABLE[0], [], TABLE[1], [" ", None], TABLE[2], [None, None, " "]], {}, [3, 5]),
        ([[], ["x", "y"], *TABLE], {"num_header_lines": 3}, [4, 5]),
        ([[1, "-", "Ann"], [2, "-", "Bo"]], {"num_header_lines": 0, "headers": ["id", None, "name"]}, [1, 2]),
        ([[9, 9, 9], *([9, *row, 9] for row in TABLE), [9, 9]], {"range": "$b$2:C4"}, [3, 4]),
    ],
)
def test_the_table_is_found_wherever_it_stands(read, rows, layout, positions):
    result = read(workbook(rows), **layout)
    assert (result.names, result.rows, result.positions) == (["id", "name"], ROWS, positions)


def test_trailer_rows_go_to_checks_and_every_row_is_counted(read):
    result = read(workbook([["Title"], *TABLE, [], ["Total", 2]]), num_trailer_lines=1)
    assert (result.rows, result.summary.trailer_lines, result.counted) == (ROWS, ["Total,2"], 6)


def test_a_cover_sheet_in_front_points_at_the_setting(read):
    with pytest.raises(DataError, match="Set `sheet` to one of 'Sheet', 'Data'"):
        read(workbook([["Exported today"]], lambda book: book.create_sheet("Data")), fields={"id": "integer"})


def test_a_header_alone_gives_its_columns(read):
    result = read(workbook(TABLE[:1]))
    assert (result.names, result.rows) == (["id", "name"], [])


def test_a_formula_with_no_result_is_not_taken_for_an_empty_cell(read):
    data = workbook([*TABLE, [3, '="C"'], ["=A2"]])
    result = read(data)
    assert (result.rows, [(each.position, each.column) for each in result.rejects]) == (ROWS, [(4, "name"), (5, "id")])
    assert read(data, exclude_columns=["name"]).values == [1, 2, 3]


@pytest.mark.parametrize(("sheet", "value"), [(None, "second"), ("1", "hidden"), ("SHEET", "hidden")])
def test_the_sheet_is_the_named_one_or_the_first_visible(read, sheet, value):
    def add_second(book):
        book.create_sheet("Second")["A1"] = "second"
        book["Sheet"].sheet_state = "hidden"

    assert read(workbook([["hidden"]], add_second), sheet=sheet).names == [value]


def test_an_ods_workbook_is_read(read):
    assert read(ods(2, 2)).rows == [(7, 7), (7, 7)]


def test_a_far_cell_costs_no_memory(read):
    data = workbook(TABLE, XFD1048576="stray")
    assert read(data, range="A1:B9").rows == ROWS


@pytest.mark.parametrize(
    ("data", "layout", "message"),
    [
        (lambda: b"", {}, "file is empty"),
        (lambda: workbook([]), {}, "Sheet 'Sheet' is empty"),
        (lambda: workbook(TABLE), {"sheet": "Shet"}, "Did you mean 'Sheet'"),
        (lambda: b"Access denied\n", {}, "no workbook"),
        (lambda: workbook(TABLE)[:900], {}, "cut short"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(2000), {}, "damaged"),
        (lambda: workbook(TABLE), {"limits": Limits(unpacked_bytes=1000)}, "unpacks to"),
        (lambda: workbook(TABLE, XFD9="stray"), {}, "Row 9 reaches over 16,384 columns"),
        (lambda: ods(1_000_000, 90), {}, "far more memory"),
    ],
)
def test_a_workbook_that_cannot_be_read_says_why(read, data, layout, message):
    with pytest.raises(DataError, match=message):
        read(data(), **layout)


def test_a_long_text_that_many_cells_share_comes_in_small_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr("processes.extract.excel.reader.BATCH_CHARACTERS", 100_000)
    (tmp_path / "a.xlsx").write_bytes(workbooks.repeating("x" * 30_000, 10))
    chunks = list(read_raw(Source(tmp_path / "a.xlsx", "a.xlsx"), Layout(), Limits(), Summary()))
    assert [chunk.rows["note0"].to_pylist() for chunk in chunks] == [["x" * 30_000] * count for count in (4, 4, 2)]


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        (Limits(unpacked_bytes=500_000), "cells hold 600,010 characters, and the limit is 500,000"),
        (Limits(record_bytes=50_000), "Row 2 is longer than the limit of 50,000"),
    ],
)
def test_it_counts_against_the_limits_in_each_cell(limits, words):
    with pytest.raises(DataError, match=words):
        read_files({"a.xlsx": workbooks.repeating("x" * 30_000, 10, columns=2)}, limits)
