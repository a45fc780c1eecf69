"""The rules for headers and titles hold in every reader of tables."""

import pytest

from exports.common.errors import DataError
from tests.support.reading import read


@pytest.mark.parametrize("count", [0, 1, "auto"])
@pytest.mark.parametrize("names", [["id", "amount", "fee"], ["key", "Amount", "FEE"], ["id", "amount", None]])
def test_names_by_position_fail_over_a_header_that_has_them_in_another_order(table, names, count):
    with pytest.raises(DataError, match="`headers` in another order: id, fee, amount"):
        table("id,fee,amount\n2,2,200\n", num_header_lines=count, headers=names)


@pytest.mark.parametrize("names", [["id", "fee", "amount"], ["key", "charge", "sum"], ["key", "amount", "gross"]])
def test_names_by_position_may_rename_columns(table, names):
    outcome = table("id,fee,amount\n1,2,200\n", num_header_lines=1, headers=names)
    assert (outcome.columns, outcome.rows) == (names, [("1", "2", "200")])


@pytest.mark.parametrize("count", [0, 1, "auto"])
def test_fixed_columns_fail_under_a_header_that_has_them_in_another_order(count):
    columns = {"amount": {"offset": 0, "width": 7}, "fee": {"offset": 7, "width": 7}}
    layout = {"record_type": "fixed_width_text", "columns": columns}
    assert read("amount fee\n200    2\n", num_header_lines=count or 1, **layout).rows == [("200", "2")]
    with pytest.raises(DataError, match="`columns` in another order: fee, amount"):
        read("fee    amount\n2      200\n", num_header_lines=count, **layout)


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("name,,\nAda,,Leeds\nBo,vip,Oslo\nCy,new,Bern\n", {}),
        ("name,,\nAda,vip,Leeds\nBo,vip,Oslo\nCy,new,Bern\n", {}),
        ("7,,\n8,Bob,York\n9,Cy,Bern\n", {}),
        ("1,Ann,5\n2,Bo,6\nid,name,n\n3,Cy,7\n", {"fields": {"id": "text", "n": "text"}}),
    ],
)
def test_a_line_that_could_be_a_record_is_no_title(table, text, layout):
    with pytest.raises(DataError, match=r"could be a title, the header or a record\. Set `num_header_lines`"):
        table(text, **layout)


def test_a_stated_header_may_leave_columns_unnamed(table):
    outcome = table("name,,\nAda,,Leeds\nBo,vip,Oslo\n", num_header_lines=1)
    assert (outcome.columns, outcome.rows) == (["name", "$1", "$2"], [("Ada", None, "Leeds"), ("Bo", "vip", "Oslo")])


def test_records_above_a_fixed_width_header_are_no_titles():
    columns = {"id": {"offset": 0, "width": 3}, "name": {"offset": 3, "width": 9}}
    layout = {"record_type": "fixed_width_text", "columns": columns, "num_header_lines": "auto"}
    assert read("Staff list\nid name\n2  Bo\n", **layout).rows == [("2", "Bo")]
    with pytest.raises(DataError, match="Line 1 could be"):
        read("1  Ann\nid name\n2  Bo\n", **layout)


@pytest.mark.parametrize("titles", ["", "Sales,,,,\n,,,,\n"])
@pytest.mark.parametrize("is_counted", [False, True])
@pytest.mark.parametrize("fields", [{}, {"Branch": "text"}, {"Branch": "text", "2026 Plan": "text"}])
def test_a_header_may_have_two_rows(table, titles, is_counted, fields):
    text = f"{titles}Branch,2026,,2027,\n,Plan,Actual,Plan,Actual\nB1,1,2,3,4\nB2,5,6,7,8\n"
    outcome = table(text, fields=fields, num_header_lines=2 + titles.count("\n") if is_counted else "auto")
    assert outcome.columns == ["Branch", "2026 Plan", "2026 Actual", "2027 Plan", "2027 Actual"]
    assert outcome.rows == [("B1", "1", "2", "3", "4"), ("B2", "5", "6", "7", "8")]


def test_the_rows_of_a_header_may_be_stated(table):
    assert table("Order,Net\nnumber,amount\n1,2\n", header_rows=2).columns == ["Order number", "Net amount"]
    text = "Branch,Sales,\n,Plan,Actual\nB1,1,2\n"
    for keys in ({"header_rows": 1}, {"as_stored": True}):
        assert table(text, num_header_lines=2, **keys).columns == ["$0", "Plan", "Actual"]


@pytest.mark.parametrize("top", ["Sales,,,", "Sales,,March,"])
def test_a_title_is_no_row_of_the_header(table, top):
    assert table(f"{top}\nid,name,n,m\n1,Ann,5,6\n").columns == ["id", "name", "n", "m"]


@pytest.mark.parametrize(
    ("ending", "notice"),
    [
        ("", 0),
        ("\nFigures may be delayed\nDownloaded 04/01/2026\n", 2),
        ("Source: the shop,,\n* estimated,,\n", 2),
        ("\nExported by:,Ann,\n\n", 1),
    ],
)
def test_a_notice_below_the_table_is_found_whatever_its_length(table, ending, notice):
    outcome = table(f"name,n,m\nAnn,1,2\n\nOld Mill,,\n{ending}", num_trailer_lines="auto")
    assert (outcome.rows, outcome.rejects) == ([("Ann", "1", "2"), ("Old Mill", None, None)], [])
    assert len(outcome.files[0].trailer_lines) == notice


def test_a_last_record_that_is_cut_short_or_has_several_lines_is_no_notice():
    assert read("a,1,2\nb,3,4\nc,5", num_trailer_lines="auto").bad_lines == [3]
    assert len(read('a,x\nb,"Note:\n\nCall: before noon"\n', num_trailer_lines="auto").rows) == 2


def test_a_notice_that_stands_apart_is_rejected_until_the_layout_settles_it(table):
    text = "name,n\nAnn,1\n,\nSource: the shop,\nNot for sale,\n"
    outcome = table(text)
    assert (outcome.rows, outcome.bad_lines, outcome.files[0].skipped) == ([("Ann", "1")], [4, 5], 2)
    assert "`num_trailer_lines`" in outcome.rejects[0].reason
    assert table(text, num_trailer_lines=0).lines == [2, 4, 5]
    assert table(text.replace("\n,\n", "\n")).lines == [2, 3, 4]


@pytest.mark.parametrize("count", [None, "auto"])
def test_a_notice_of_several_lines_is_found_at_the_end_of_a_long_file(count):
    outcome = read("a name,12345\n" * 161_319 + '\n"Figures may be\ndelayed.",\n', num_trailer_lines=count)
    assert (len(outcome.rows), outcome.bad_lines) == (161_319, [] if count else [161_321])


@pytest.mark.parametrize("units", [",kg,$", ",[mg/l],(EUR)", ",-,%", "----,------,-----"])
def test_units_or_an_underline_below_the_names_are_no_record(table, units):
    outcome = table(f"name,weight,price\n{units}\na,1.5,2\nb,2.5,3\n")
    assert (outcome.columns, outcome.rows) == (["name", "weight", "price"], [("a", "1.5", "2"), ("b", "2.5", "3")])


@pytest.mark.parametrize("first", ["a,n/a,-", ",NA,NULL", "a,pending,2", "a,tbd,tbd", "a,kg,", ",-,-"])
def test_a_first_record_with_words_for_numbers_stays_one(table, first):
    assert table(f"name,weight,price\n{first}\nb,1,2\nc,2,3\n").lines == [2, 3, 4]


@pytest.mark.parametrize("top", ["Order,Customer,Net\nNo,Name,Amount", "Sales,,March\nid,name,due"])
def test_names_below_the_first_row_are_not_delivered_as_a_record(table, top):
    with pytest.raises(DataError, match="`num_header_lines`"):
        table(f"{top}\n1,a,5\n2,b,6\n")


def test_a_box_of_values_above_a_table_of_two_columns_is_not_delivered(table):
    text = "Account,12345\nPeriod,2026-03\n\nday,amount\n2026-03-01,5\n2026-03-02,6\n"
    with pytest.raises(DataError, match="4 could be a title, the header or a record"):
        table(text)
    assert table(text, num_header_lines=4).lines == [5, 6]


def test_groups_that_repeat_their_names_make_a_header_of_two_rows_over_text_too(table):
    outcome = table("Id,Bill to,,Ship to,\n,Name,City,Name,City\n1,a,b,c,d\n2,e,f,g,h\n")
    assert outcome.columns == ["Id", "Bill to Name", "Bill to City", "Ship to Name", "Ship to City"]
    assert outcome.lines == [3, 4]


def test_a_long_name_alone_in_the_last_row_is_no_notice(table):
    assert table("name,n\nAnn,1\nBank of New York Mellon,\n", num_trailer_lines="auto").lines == [2, 3]


def test_a_notice_that_touches_the_table_is_no_record(table):
    outcome = table("name,city,n\nAnn,Hull,1\nBo,York,2\nSource: the census,,\n")
    assert (outcome.lines, outcome.bad_lines) == ([2, 3], [4])


def test_a_code_above_numbers_in_a_file_of_one_column_is_no_unit(table):
    assert table("grade\nK\n1\n2\n").lines == [2, 3, 4]


def test_a_file_may_lack_the_column_of_an_optional_field():
    fields = {"id": "integer", "name": "text", "note": {"optional": True}}
    found = read("Stock list\n\nid,name\n1,Bolt\n", num_header_lines="auto", fields=fields)
    assert (found.columns, found.rows) == (["id", "name", "note"], [(1, "Bolt", None)])
