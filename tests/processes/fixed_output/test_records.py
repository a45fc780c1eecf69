"""Headers, trailers and parents, as rows come and go."""

from datetime import date

import pyarrow as pa
import pytest

from exports.common.errors import DataError, SettingError
from exports.common.taking_back import ChangedSinceError

NUMBER = "data_type: zoned_decimal"
PLAIN = f"""
record_type: fixed_width_text
columns: {{kind: {{offset: 0, width: 1}}, amount: {{offset: 1, width: 3, {NUMBER}}}}}
select: {{kind: D}}
"""
FRAMED = f"""{PLAIN}
header: {{pattern: ^H, columns: {{day: {{offset: 1, width: 8}}}}}}
trailer:
  pattern: ^T
  columns: {{count: {{offset: 1, width: 2, {NUMBER}}}, total: {{offset: 3, width: 3, {NUMBER}}}}}
"""
BATCHES = f"""{PLAIN}
parents:
  - {{select: {{kind: F}}, columns: {{firm: {{offset: 1, width: 1}}}}}}
  - {{select: {{kind: B}}, columns: {{batch: {{offset: 1, width: 1}}}}}}
group_trailers:
  - {{pattern: ^f, columns: {{firm: {{offset: 1, width: 1}}, count: {{offset: 2, width: 2, {NUMBER}}}}}}}
  - {{pattern: ^b, columns: {{total: {{offset: 1, width: 3, {NUMBER}}}}}}}
"""
TOTALS = {"count": "count(*)", "total": "sum(amount)"}


def amounts(*values):
    return pa.table({"amount": pa.array(values, pa.int64())})


def lines(data):
    return " ".join(data.decode().split())


@pytest.fixture
def framed(file):
    return file.define(FRAMED, {"day": "_business_date"}, TOTALS)


def test_the_trailer_counts_the_whole_file_as_rows_come_and_go(framed):
    assert framed.write(amounts(1, 20)) == b"H20270304\nD001     \nD020     \nT02021   \n"
    framed.day = date(2027, 3, 5)
    assert lines(framed.write(amounts(300, 1), "append")) == "H20270305 D001 D020 D300 D001 T04322"
    framed.day = date(2027, 3, 4)
    assert lines(framed.take_back(amounts(1, 20))) == "H20270305 D300 D001 T02301"
    assert lines(framed.take_back(amounts(300, 1))) == "H20270305 T00000"


def test_expressions_may_spell_a_date_and_count_some_of_the_rows(file):
    totals = {"count": "count(*) + 2", "total": "sum(amount) FILTER (amount > 5)"}
    file.define(FRAMED, {"day": "strftime(_run_date, '%y%m%d')"}, totals)
    assert lines(file.write(amounts(1))) == "H270304 D001 T03000"
    assert lines(file.write(amounts(1, 7))) == "H270304 D001 D007 T04007"


def test_a_total_that_outgrows_its_column_leaves_the_file_as_it_was(framed):
    before = framed.write(amounts(999))
    with pytest.raises(DataError, match=r"The trailer's total cannot be written\. '1000' does not fit"):
        framed.write(amounts(1), "append")
    assert framed.path.read_bytes() == before


def test_no_rows_overwrite_rows_only_if_that_is_allowed(framed):
    assert lines(framed.write(amounts())) == lines(framed.write(amounts())) == "H20270304 T00000"
    framed.write(amounts(1))
    with pytest.raises(DataError, match="allow_empty"):
        framed.write(amounts())
    assert lines(framed.write(amounts(), allow_empty=True)) == "H20270304 T00000"


@pytest.mark.parametrize(
    "saved",
    [
        b"H20270301\r\nD007 note\r\nXaddendum\r\nT01007\r\n\r\n",
        b"\xef\xbb\xbfH20270301\r\nD007 note\r\nXaddendum\r\nT01007\x1a",
    ],
)
def test_an_append_keeps_the_records_and_the_line_ends_of_another_program(framed, saved):
    framed.path.write_bytes(saved)
    found = [line.rstrip(b" ") for line in framed.write(amounts(1), "append").split(b"\r\n") if line]
    assert found == [b"H20270304", b"D007 note", b"Xaddendum", b"D001", b"T02008"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"H20270301\nD007     \n", "The trailer record is missing"),
        (b"H20270301\nD0x7     \nT01007\n", "At line 2, column 'amount'"),
        (b"H20270301\nD0007     \nT01007\n", "have 10 characters, and those of the layout 9"),
    ],
)
def test_a_file_that_is_cut_short_or_of_another_layout_is_not_added_to(framed, content, reason):
    framed.path.write_bytes(content)
    with pytest.raises(DataError, match=f"pay.txt.*{reason}"):
        framed.write(amounts(1), "append")


@pytest.mark.parametrize("content", [b"D001\xff\n", b"D001\n#\xff\n"])
def test_bytes_outside_the_encoding_are_not_replaced_in_a_file_that_is_added_to(file, content):
    file.define(f"{PLAIN}replace_invalid_characters: true\ncomment_prefix: '#'").path.write_bytes(content)
    with pytest.raises(DataError, match="move it away"):
        file.write(amounts(1), "append")


def test_a_row_that_has_been_changed_is_not_taken_back(framed):
    framed.path.write_bytes(framed.write(amounts(1, 2)).replace(b"D002", b"D003"))
    with pytest.raises(ChangedSinceError, match="1 of the 2 delivered rows has been changed"):
        framed.take_back(amounts(1, 2))


def test_parents_and_group_trailers_follow_their_rows(file):
    def rows(text):
        return [{"firm": firm, "batch": batch, "amount": int(amount)} for firm, batch, amount in text.split()]

    file.define(BATCHES, groups=TOTALS)
    first = file.write(rows("Ax1 Ax2 Ay3 Cy4"))
    assert lines(first) == "FA Bx D001 D002 b003 By D003 b003 fA03 FC By D004 b004 fC01"
    assert lines(file.write(rows("Cy5"), "append")) == f"{lines(first)} FC By D005 b005 fC01"
    assert file.read() == [row | {"kind": "D"} for row in rows("Ax1 Ax2 Ay3 Cy4 Cy5")]
    assert file.take_back(rows("Cy5")) == first
    assert lines(file.take_back(rows("Ax2 Ay3"))) == "FA Bx D001 b001 fA01 FC By D004 b004 fC01"
    assert file.take_back(rows("Ax1 Cy4")) == b""


def test_a_parent_is_written_once_however_many_blocks_its_rows_fill(file):
    file.define(BATCHES.partition("group_trailers")[0])
    assert lines(file.write([{"firm": "A", "batch": "x", "amount": 1}] * 9000)) == "FA Bx" + " D001" * 9000


def test_lines_above_and_below_the_rows_have_the_names_or_their_expressions(file):
    layout = {"record_type": "fixed_width_text", "num_header_lines": 2, "num_trailer_lines": 1}
    layout["columns"] = {"amount": {"offset": 0, "width": 6}}
    file.define(layout, {"line_1": "'Report'"}, {"line_1": "count(*) || ' rows'"}).write(amounts(1))
    assert file.write(amounts(2), "append") == b"Report\namount\n1     \n2     \n2 rows\n"
    assert file.take_back(amounts(1)) == b"Report\namount\n2     \n1 rows\n"
    with pytest.raises(DataError, match="A trailer line must not be blank"):
        file.define(layout, trailer={"line_1": "NULL"}).write(amounts(1))


@pytest.mark.parametrize(
    ("layout", "day", "reason"),
    [
        (FRAMED, "amount", r"header's day: It is one value for many rows, so say which: first\(amount\)"),
        (FRAMED, "max(amout)", "header's day: There is no column 'amout'"),
        (FRAMED.replace("^H", "^H.*X"), "NULL", "lacks its `pattern`"),
    ],
)
def test_a_header_that_cannot_be_made_says_why(file, layout, day, reason):
    with pytest.raises(DataError, match=reason):
        file.define(layout, {"day": day}, TOTALS).write(amounts(1))


@pytest.mark.parametrize(
    ("layout", "header", "trailer", "reason"),
    [
        ("{record_type: delimited}", {}, {}, "layout: Choose a layout of the type fixed_width_text"),
        (FRAMED, {"day": "NULL"}, {"count": "count(*)"}, "trailer_values: Give an expression for the trailer's total"),
        (FRAMED, {"dy": "1"}, TOTALS, "header_values.dy: The header has no such value.*day"),
        (PLAIN, {}, TOTALS, "trailer_values: The layout has no trailer"),
        (BATCHES, {}, {}, "group_trailer_values: Give an expression for the group trailer's count, total"),
    ],
)
def test_each_value_of_a_record_needs_an_expression(file, layout, header, trailer, reason):
    with pytest.raises(SettingError, match=reason):
        file.define(layout, header, trailer)
