"""A sheet gives the values that a person sees in it."""

import gzip
import re
import struct
from datetime import date, datetime, time
from decimal import Decimal

import pytest

from exports.common.errors import DataError
from processes.extract.excel.number_formats import sets_digits, shown_digits
from tests.processes.extract.excel.workbooks import Formula, edited, ods, spreadsheet_ml, xls, xlsb, xlsx
from tests.support import reading
from tests.support.reading import workbook


def terse_xlsx(rows, merges=()):
    """As some libraries write it: tags have a prefix, and rows and cells that follow on do not state their places."""

    def change(name, text):
        if "worksheets/" not in name:
            return text
        text = re.sub(r' r="(A?\d+)"', "", text)
        if all(None not in row for row in rows):
            text = re.sub(r' r="\w+"', "", text)
        return re.sub("<(/?)", r"<\1x:", text).replace("xmlns=", "xmlns:x=")

    return edited(xlsx(rows, merges), change)


def read(data, **layout):
    return reading.read(data, "in.xls", **layout)


every_kind = pytest.mark.parametrize("save", [xlsx, terse_xlsx, xls, xlsb, spreadsheet_ml])


@every_kind
def test_a_number_in_a_text_field_has_the_digits_that_its_format_shows(save):
    rows = [
        ["zip", "price", "code", "n"],
        [(1040, "00000"), (2.5, "0.00"), (7, "000"), (7, "000")],
        [45402, 0.1 + 0.2, 12, 1],
    ]
    fields = {"zip": "text", "price": "text", "n": "integer"}
    assert read(save(rows), fields=fields).rows == [("01040", "2.50", 7, "007"), ("45402", "0.3", 1, "12")]
    assert read(save(rows), fields=fields, as_stored=True).rows[0] == ("1040", "2.5", 7, 7)


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (123456, "0000", "123456"),
        (12345678, "000\\-00\\-0000", "012-34-5678"),
        (12, '"INV-"0000', "INV-0012"),
        (1040, "[<=99999]00000;00000-0000", "01040"),
        (10401234, "[<=99999]00000;00000-0000", "01040-1234"),
        (-1234.505, '_("$"* #,##0.00_);[Red]\\(#,##0.00\\)', "-1234.51"),
        (0.155, "0.0%", "15.5%"),
        (2.5, "0.0##", "2.5"),
        (0, "#", "0"),
    ],
)
def test_a_format_gives_its_digits(value, code, shown):
    assert sets_digits(code) and shown_digits(value, code) == shown


def test_other_formats_leave_a_number_as_it_is():
    assert not any(map(sets_digits, ["General", "@", "0.00E+00", "# ?/?", "#,##0,", "mm:ss.0", '"No. 0"General']))


@every_kind
def test_a_merged_label_belongs_to_each_row_and_a_merged_amount_to_one(save):
    rows = [["area", "order", "shop", "fee"], ["North", 17, "N1", 10], [None, None, "N2", None], ["South", 18, "S1", 5]]
    data = save(rows, ["A2:A3", "B2:B3", "D2:D3"])
    assert read(data).rows == [("North", 17, "N1", 10), ("North", None, "N2", None), ("South", 18, "S1", 5)]
    assert read(data, fields={"order": "text"}, range="B1").rows[1] == ("17", "N2", None)
    assert read(data, as_stored=True).rows[1] == (None, None, "N2", None)


def test_what_lies_under_merged_cells_is_not_seen():
    rows = [
        ["area", "shop", "fee"],
        ["North", "N1", "1,200.50"],
        ["old", "N2", "1,200.50"],
        ["South", "S1", 5],
        [None, None, 5],
    ]
    assert read(xlsx(rows, ["A2:A3", "C2:C3", "A4:A5", "B4:B5", "C4:C5"])).rows == [
        ("North", "N1", "1,200.50"),
        ("North", "N2", None),
        ("South", "S1", "5"),
    ]


@every_kind
def test_merged_names_make_a_header_of_two_rows_and_a_merged_title_does_not(save):
    rows = [["Branch", "Manager", None], [None, "first", "last"], ["B1", "Ann", "Lee"], ["B2", "Bo", "Chen"]]
    outcome = read(save(rows, ["A1:A2", "B1:C1"]))
    assert (outcome.columns, outcome.lines) == (["Branch", "Manager first", "Manager last"], [3, 4])
    rows[:2] = [["Staff", None, None], ["branch", "first", "last"]]
    assert read(save(rows, ["A1:B1"])).columns == ["branch", "first", "last"]


@every_kind
def test_times_that_no_clock_shows_are_durations(save):
    rows = [["worked"], *([(days, "h:mm")] for days in (1, 1.0625, -0.25, 0.99999999999))]
    assert read(save(rows)).rows == [("24:00:00",), ("25:30:00",), ("-06:00:00",), ("24:00:00",)]


def test_other_times_stay_times():
    rows = [["a", "b"], [(0.25, "h:mm"), (46085.5, "h:mm")], [(0, "h:mm"), (1.5, "d/m/yyyy h:mm")]]
    assert read(xlsx(rows)).rows == [(time(6), datetime(2026, 3, 4, 12)), (time(0), datetime(1900, 1, 1, 12))]


def test_an_ods_is_read_as_it_is_seen():
    def cell(text, kind="string", more=""):
        return f'<table:table-cell office:value-type="{kind}" {more}><text:p>{text}</text:p></table:table-cell>'

    lines = [
        "".join(map(cell, ["area", "zip", "price", "worked"])),
        cell("North", more='table:number-rows-spanned="2"')
        + cell("01040", "float", 'office:value="1040"')
        + cell("1.234,50 €", "float", 'office:value="1234.5"')
        + cell("00:00", "time", 'office:time-value="PT24H00M00S"'),
        "<table:covered-table-cell/>"
        + cell("45.402", "float", 'office:value="45402" table:number-columns-repeated="2"')
        + cell("18:00", "time", 'office:time-value="-PT06H00M00S"'),
        '<table:table-cell table:formula="of:=1+1"/>',
    ]
    outcome = read(ods(lines), fields={"zip": "text", "price": "text"})
    assert outcome.rows == [("01040", "1234.50", "North", "24:00:00"), ("45402", "45402", "North", "-06:00:00")]
    assert outcome.bad_lines == [4]
    padded = ods(lines, '<office:style min-integer-digits="5"/>')
    assert [row[1] for row in read(padded).rows] == ["01040", "45402"]


def test_float_dust_is_no_reject_and_real_places_are():
    values = [100.10 - 100, 1_000_000.1 - 1_000_000, 0.1 + 0.2 - 0.3, 1.239, 1 / 3, 1e-9]
    outcome = read(workbook([["a"], *([value] for value in values)]), fields={"a": "decimal"})
    assert (outcome.rows, outcome.bad_lines) == ([(Decimal("0.10"),), (Decimal("0.10"),), (0,)], [5, 6, 7])
    assert read(workbook([["a"], [(100.10 - 100) * 10]]), fields={"a": "integer"}).rows == [(1,)]


@pytest.mark.parametrize("kind", ["integer", "decimal"])
def test_a_number_too_long_for_a_cell_is_rejected_in_an_exact_field(kind):
    outcome = read(workbook([["a"], [4111111111111110], [4006381333931]]), fields={"a": kind})
    assert outcome.rows == [(4006381333931,)] and "lost its last digits" in outcome.rejects[0].reason


def test_a_date_cell_is_not_moved_to_another_century_by_the_format_of_text():
    field = {"type": "date", "format": "%d.%m.%y", "first_year": 1930}
    outcome = read(workbook([["a"], ["01.02.68"], [date(1999, 1, 2)], [date(2035, 1, 2)]]), fields={"a": field})
    assert (outcome.rows, outcome.bad_lines) == ([(date(1968, 2, 1),), (date(1999, 1, 2),)], [4])


@pytest.mark.parametrize(
    ("results", "asks", "rows"), [("00", True, []), ("07", True, [(1, 0), (2, 7)]), ("00", False, [(1, 0), (2, 0)])]
)
def test_placeholders_for_results_are_rejected(results, asks, rows):
    def change(name, text):
        for result in results:
            text = re.sub("<v ?/>|<v></v>", f"<v>{result}</v>", text, count=1)
        return text if asks else text.replace('fullCalcOnLoad="1"', "")

    outcome = read(edited(workbook([["a", "b"], [1, "=A2"], [2, "=A3"]]), change))
    assert (outcome.rows, len(outcome.rejects)) == (rows, 2 - len(rows))
    assert all("never calculated" in reject.reason for reject in outcome.rejects)


@pytest.mark.parametrize(
    ("formula", "is_from_excel", "rows"),
    [
        (Formula(b"\3\0\0\0\0\0\xff\xff"), False, []),
        (Formula(bytes(8)), False, []),
        (Formula(bytes(8), flags=2), True, []),
        (Formula(bytes(8)), True, [(1, 0)]),
        (Formula(struct.pack("<d", 7), flags=2), False, [(1, 7)]),
    ],
)
def test_formulas_that_were_never_calculated_are_rejected_in_an_xls(formula, is_from_excel, rows):
    outcome = read(xls([["a", "b"], [1, formula]], is_from_excel=is_from_excel))
    assert (outcome.rows, outcome.bad_lines) == (rows, [] if rows else [2])


def with_sheets(**sheets):
    def add(book):
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)

    return workbook([], add)


MONTHS = {
    "Jan": [["id", "n"], [1, 5]],
    "Feb": [["February"], ["N", "id"], ["x", 2]],
    "Notes": [["by"], ["Ann"]],
    "Jul": [],
}


@pytest.mark.parametrize("sheet", [["Jan", "2"], "???", ["j*", "Feb", "JAN"]])
def test_several_sheets_are_read_each_as_a_file(sheet):
    outcome = reading.read(gzip.compress(with_sheets(**MONTHS)), "in.xlsx.gz", sheet=sheet, fields={"n": "integer"})
    assert outcome.rows == [(5, 1)]
    assert [(reject.file, reject.position) for reject in outcome.rejects] == [("in.xlsx.gz/Feb", 3)]
    assert [file.name for file in outcome.files] == ["in.xlsx.gz/Jan", "in.xlsx.gz/Feb"]


def test_a_cover_is_passed_over_for_the_sheet_that_has_the_declared_columns():
    sheets = {"Cover": [["Exported today"]], "Jan": MONTHS["Jan"]}
    assert read(with_sheets(**sheets), fields={"id": "integer"}).rows == [(1, 5)]
    assert read(with_sheets(**sheets)).rows == [(1, 5)]
    assert read(with_sheets(**sheets), as_stored=True).columns == ["Exported today"]
    assert read(with_sheets(**sheets | {"Cover": [["code"], ["A1"]]})).rows == [("A1",)]
    with pytest.raises(DataError, match="'Jan' and 'Feb' have the same header"):
        read(with_sheets(**sheets, Feb=MONTHS["Feb"]), fields={"id": "integer"})


def test_each_sheet_that_is_named_must_be_there():
    with pytest.raises(DataError, match=r"in\.xls: There is no sheet 'M\*'"):
        read(with_sheets(**MONTHS), sheet=["Jan", "M*"])


def test_another_sheet_with_the_same_header_is_never_left_unread():
    with pytest.raises(DataError, match=r"'Jan' and 'Feb' have the same header\. Set `sheet`"):
        read(with_sheets(**MONTHS))
    with pytest.raises(DataError, match="same header"):
        read(with_sheets(**{"Jan": MONTHS["Jan"], "Jan (2)": MONTHS["Jan"]}))
    assert read(with_sheets(**MONTHS), sheet="Jan").rows == [(1, 5)]
    assert read(with_sheets(**MONTHS | {"Feb": [["id", "n"]]})).rows == [(1, 5)]


def test_the_sheet_in_which_a_full_one_goes_on_is_read_with_it():
    def fill(book):
        book.active.title = "A name of thirty-one characters"
        further = book.create_sheet("A name of thirty-one charac (2)")
        for row in (["id", "n"], [3, 7]):
            further.append(row)

    data = workbook([["id", "n"], [1, 5]], fill, A1048576=2, B1048576=6)
    assert read(data).rows == [(1, 5), (2, 6), (3, 7)]
    with pytest.raises(DataError, match="same header"):
        read(data, as_stored=True)


@pytest.mark.parametrize("header", [["id", "day"], ["ID", "day", "amt"], ["id", "day", "n", "by", "note"]])
def test_another_sheet_with_most_of_the_header_is_never_left_unread(header):
    first = [["id", "day", "n"], [1, "Mon", 5]]
    with pytest.raises(DataError, match=r"'Jan' and 'Feb' have .*the same header\. Set `sheet`"):
        read(with_sheets(Jan=first, Feb=[header, [2, "Tue"]]))


@pytest.mark.parametrize("header", [["id", "town"], ["id", "day", "town", "street", "phone"]])
def test_a_sheet_of_other_things_may_share_some_columns(header):
    first = [["id", "day", "n"], [1, "Mon", 5]]
    assert read(with_sheets(Jan=first, Shops=[header, [2, "Tue"]])).rows == [(1, "Mon", 5)]


@every_kind
def test_a_section_label_that_is_merged_across_the_table_is_no_record(save):
    rows = [["id", "shop", "fee"], ["North"], [1, "N1", 10], [2, "N2", 4], ["South"], [3, "S1", 5], [4]]
    data, records = (
        save(rows, ["A2:C2", "A5:D5", "A7:B7"]),
        [(1, "N1", 10), (2, "N2", 4), (3, "S1", 5), (4, None, None)],
    )
    outcome = read(data)
    assert (outcome.rows, outcome.bad_lines) == (records, [2, 5])
    assert "`total_rows`" in outcome.rejects[0].reason
    outcome = read(data, total_rows="skip")
    assert (outcome.rows, outcome.rejects, outcome.files[0].skipped) == (records, [], 3)
    assert read(data, total_rows="keep").lines == [2, 3, 4, 5, 6, 7]
