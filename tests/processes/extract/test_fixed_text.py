import csv
from decimal import Decimal, InvalidOperation

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exports.common.errors import DataError
from processes.extract.contract import Limits
from tests.processes.extract.positional import SEEDED, column, read_file, reader_of
from tests.support import reading
from tests.support.corpus import corpus

COLUMNS = {"name": column(0, 5), "code": column(5, 4)}
ROWS = [("Zoë", "007"), ("Al", "")]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    return reader_of("fixed_width_text", tmp_path_factory.mktemp("text"), columns=COLUMNS)


@pytest.mark.parametrize(
    ("data", "layout"),
    [
        ("Zoë   007\nAl\n", {}),
        ("\ufeffZoë   007\r\n\r\nAl   \r\n\x1a", {}),
        ("Zoë   007\rAl", {}),
        ("Zoë   007\nAl\n".encode("utf-16"), {"encoding": "utf-16"}),
        ("Zoë   007\x85Al\x85".encode("cp037"), {"encoding": "IBM037"}),
        ("Title\n\nZoë   007\n# note\nAl\n", {"num_header_lines": 1, "comment_prefix": "#"}),
        ("Title\n\nNAME Code\n---- ----\nZoë   007\nAl\n", {"num_header_lines": "auto"}),
        ("Zoë   007\nAl\n", {"num_header_lines": "auto"}),
    ],
)
def test_columns_are_cut_by_character(read, data, layout):
    assert read(data, **layout).rows == ROWS


def test_trailer_lines_go_to_checks(read):
    result = read("a\nb\nTOTAL 2\n\n", num_trailer_lines=1)
    assert (result.values, result.summary.trailer_lines, result.counted) == (["a", "b"], ["TOTAL 2"], 4)


def test_record_types_and_control_records_work_as_in_binary_files(read):
    columns = {"type": column(0, 1), "amount": column(1, 4, "zoned_decimal", decimals=2)}
    trailer = {"columns": {"count": column(1, 3, "printed_decimal")}}
    result = read("H\nD030N\nNote\nD12?4\nT  1\n", columns=columns, select={"type": "D"}, header={}, trailer=trailer)
    assert (result.rows, result.positions) == ([("D", Decimal("-3.05"))], [2])
    assert [(each.position, each.column, each.raw) for each in result.rejects] == [(4, "amount", "D12?4")]
    assert (result.summary.trailer_values, result.summary.filtered) == ({"count": 1}, 1)


def test_a_blank_line_among_the_rows_of_one_column_is_a_row(read):
    assert read("\na\n\nb\n\n", columns={"a": column(0, 1)}).values == ["a", "", "b"]


def test_bytes_outside_the_encoding_cost_their_line(read):
    result = read(b"Zo\xeb\nAl\n")
    assert (result.values, result.rejects[0].position, result.rejects[0].raw) == (["Al"], 1, "Zo\ufffd")
    assert read(b"Zo\xeb\n", replace_invalid_characters=True).values == ["Zo\ufffd"]


def test_a_line_past_the_limit_is_refused(read):
    with pytest.raises(DataError, match="Line 2 is longer than the limit of 10"):
        read("a\n" + "b" * 11, limits=Limits(record_bytes=10))


def test_an_empty_file_says_so(read):
    with pytest.raises(DataError, match="empty"):
        read(b"")


@settings(max_examples=100, **SEEDED)
@given(st.lists(st.binary(max_size=12) | st.just(b"a12"), min_size=1), st.integers(0, 2), st.booleans())
def test_any_bytes_are_read_and_every_line_is_counted(read, lines, around, selects):
    data = b"\n".join([b"first", *lines, b""])
    columns = {"a": column(0, 1), "b": column(1, 2, "zoned_decimal"), "c": column(2, 3, "printed_decimal")}
    select = {"a": "a"} if selects else {}
    result = read(data, columns=columns, num_header_lines=around, num_trailer_lines=around, select=select)
    assert result.counted == len(data.splitlines())


def as_published(text):
    """The publisher's conversion reads numbers and truth values."""
    try:
        return Decimal(text.replace("True", "1").rstrip(","))
    except InvalidOperation:
        return text


@pytest.mark.parametrize(("name", "encoding"), [("newspapers", "utf-8"), ("census_2010_geography", "iso-8859-1")])
def test_a_public_file_gives_its_published_values(name, encoding):
    schema, expected = (
        list(csv.DictReader(corpus(f"fixed_width_text/{name}.{part}.csv").read_text("utf-8").splitlines()))
        for part in ("schema", "expected")
    )
    columns = {each["column"]: column(each["start"], each["length"]) for each in schema}
    result = read_file(corpus(f"fixed_width_text/{name}.txt"), "fixed_width_text", columns=columns, encoding=encoding)
    for row, published in zip(result.table.to_pylist(), expected, strict=True):
        assert {key: as_published(text) for key, text in row.items()} == {
            key: as_published(text) for key, text in published.items()
        }


def test_a_ruled_line_is_no_record():
    outcome = reading.read("Ann  007\n---- ----\n---  1\n=========\n", record_type="fixed_width_text", columns=COLUMNS)
    assert (outcome.rows, outcome.files[0].skipped) == ([("Ann", "007"), ("---", "1")], 2)


@pytest.mark.parametrize("ending", ["", "\r\n"])
def test_records_with_no_line_ends_between_them_are_refused(ending):
    with pytest.raises(DataError, match="fixed_width_binary"):
        reading.read("Ann  007".ljust(94) * 10 + ending, record_type="fixed_width_text", columns=COLUMNS)


@pytest.mark.parametrize(
    "data",
    ["\fZoë   007\n\f\fAl\n\f", "\ufeffZoë   007\n\ufeffAl\n", "Zoë\xa0\xa0\xa0007\nAl\xa0\xa0\xa0\xa0\n"],
    ids=["form feeds", "joined files", "no-break spaces"],
)
def test_what_cannot_be_seen_moves_no_column_and_is_no_value(read, data):
    assert read(data).rows == ROWS


@pytest.mark.parametrize("feed", ["\f", "\f "])
def test_a_form_feed_may_stand_in_a_blank_margin_or_before_it(feed):
    columns = {"name": {"offset": 1, "width": 3}, "code": {"offset": 4, "width": 3}}
    result = reading.read(f"{feed}Ann007\n Bob008\n{feed}Cyd009\n", record_type="fixed_width_text", columns=columns)
    assert result.rows == [("Ann", "007"), ("Bob", "008"), ("Cyd", "009")]


def test_a_line_whose_tab_may_stand_for_spaces_is_rejected(read):
    result = read("Zoë   007\nAl\t8\n")
    assert result.rows == [("Zoë", "007")]
    assert [(each.position, "a tab" in each.reason) for each in result.rejects] == [(2, True)]


@pytest.mark.parametrize(
    ("line", "layout", "row"),
    [
        ("A\tl   007", {}, ("A\tl", "007")),
        ("Al   7\t8", {}, ("Al", "7\t8")),
        ("Al\t\t\t7", {"padding_character": "\t"}, ("Al", "7")),
        ("Al\t7", {"columns": {"name": column(0, 2), "code": column(3, 4)}}, ("Al", "7")),
    ],
    ids=["full line", "last column", "padding", "between columns"],
)
def test_a_tab_that_is_plainly_one_character_is_read(read, line, layout, row):
    assert read(line, **layout).rows == [row]


def test_a_line_that_only_its_separate_accents_make_too_long_is_rejected(read):
    result = read("Zoe\u0308  1007\nZoe\u0308 1007\n")
    assert result.rows == [("Zoe\u0308", "1007")]
    assert [(each.position, "accents" in each.reason) for each in result.rejects] == [(1, True)]


@pytest.mark.parametrize("line", ["Zoe\u0308  17", "Zoe\u0308  1007 filler", "\u1112\u1161\u11ab    1"])
def test_so_is_a_line_of_another_length_that_would_give_other_values_with_whole_letters(read, line):
    result = read(f"Al\n{line}\n", columns=COLUMNS | {"code": column(5, 1), "rest": column(6, 3)})
    assert [(each.position, "accents" in each.reason) for each in result.rejects] == [(2, True)]


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ("Zoe\u0308", ("Zoe\u0308", "")),
        ("Al   e\u0308", ("Al", "e\u0308")),
        ("\u0915\u093f   7", ("\u0915\u093f", "7")),
    ],
    ids=["only value", "last value", "mark with no whole letter"],
)
def test_accents_that_move_no_value_are_read(read, line, row):
    assert read(line).rows == [row]


@pytest.mark.parametrize("line", ["\x1b[31mAl\x1b[0m   007", "Al   \x1b[38:5:1m7\x1b[m", "\x1b[KAl   7", "\x1bEAl   7"])
def test_a_line_with_the_codes_of_a_terminal_or_a_printer_is_rejected(read, line):
    result = read(f"Zoë   007\n{line}\nAl       \x1b[0m\n")
    assert result.rows == ROWS
    assert [(each.position, "colour" in each.reason) for each in result.rejects] == [(2, True)]


def test_lines_that_are_all_equally_long_have_counted_their_accents(read):
    assert read("Zoe\u0308 1007 filler\nAl   2008 filler\n").rows == [("Zoe\u0308", "1007"), ("Al", "2008")]
