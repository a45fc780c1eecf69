import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exports.common.errors import DataError, SettingError
from processes.extract.contract import Limits
from tests.processes.extract.positional import SEEDED, reader_of
from tests.support import reading

SALES = """\
SALES  PAGE 1
Region: North
Rep: Ann
  No   Amount
  17     5.00
\fSALES  PAGE 2
  18     7.50
  Total 12.50
Region: South

  19     1.00
  Total  1.00
"""
LAYOUT = {
    "detail": {"pattern": r"^  (?P<no>\d+)", "columns": {"amount": {"offset": 5}}},
    "carry": [
        {"name": "page", "pattern": r"^SALES  PAGE (?P<page>\d+)"},
        {"pattern": "^Region: (?P<region>.+)", "clears": ["rep"]},
        "^Rep: (?P<rep>.+)",
    ],
    "footers": [{"pattern": r"^  Total +(?P<total>\S+)", "carry_up": True}],
    "unmatched_lines": "skip",
}
TWO_LINES = {"pattern": r"^(?P<id>\d+)$", "next_lines": [r"^ at (?P<city>\w+)"]}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    return reader_of("report", tmp_path_factory.mktemp("report"))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_headings_go_down_and_footers_up(read, line_end):
    result = read(SALES.replace("\n", line_end), **LAYOUT)
    assert result.names == ["page", "region", "rep", "no", "amount", "total"]
    assert result.rows == [
        ("1", "North", "Ann", "17", "5.00", "12.50"),
        ("2", "North", "Ann", "18", "7.50", "12.50"),
        ("2", "South", None, "19", "1.00", "1.00"),
    ]
    assert (result.positions, result.counted) == ([5, 7, 11], 12)


def test_footers_go_to_checks_and_untaken_lines_are_counted(read):
    summary = read(SALES, **LAYOUT).summary
    assert (summary.trailer_values, summary.trailer_lines) == ({"total": "1.00"}, ["  Total 12.50", "  Total  1.00"])
    assert summary.notes == ["Lines that no template took: 1. The first is line 4."]


def test_a_heading_repeated_on_a_new_page_clears_nothing(read):
    assert read("Region: A\nRep: Bo\nRegion: A\n  1\n", **LAYOUT).rows == [(None, "A", "Bo", "1", "", None)]


def test_a_row_of_several_lines_goes_on_across_a_page(read):
    result = read("1\n\fTitle\nId City\n at Oslo\n2\n at Rome\n", detail=TWO_LINES, ignore=["^Title", "^Id "])
    assert result.rows == [("1", "Oslo"), ("2", "Rome")]


def test_a_row_that_lacks_a_line_is_rejected(read):
    result = read("1\n2\n at Rome\n3\nnoise\n at Bern\n4", detail=TWO_LINES)
    assert (result.rows, [each.position for each in result.rejects]) == ([("2", "Rome")], [1, 4, 5, 6, 7])


def test_further_lines_may_hold_anything(read):
    detail = {"pattern": r"^(?P<id>\d)", "lines": 2, "columns": {"note": {"offset": 2, "width": 2, "line": 2}}}
    assert read("1\n  ab c\n2\n\n", detail=detail).rows == [("1", "ab"), ("2", "")]


def test_a_heading_may_have_several_lines(read):
    carry = {"pattern": "^Customer", "next_lines": [r"^(?P<name>[A-Z]\w+)"]}
    assert read("Customer\nAcme\n1\nCustomer\n2\n", detail=r"^(?P<n>\d)", carry=carry).rows == [
        ("Acme", "1"),
        ("Acme", "2"),
    ]


def test_a_value_printed_only_on_a_first_row_is_carried(read):
    carry = {"pattern": r"^(?P<order>\w+)", "also_detail": True}
    result = read("A 1\n  2\nB 3\n", detail=r" (?P<n>\d)$", carry=carry)
    assert result.rows == [("A", "1"), ("A", "2"), ("B", "3")]


def test_wrapped_text_joins_its_row(read):
    detail = {"pattern": r"^(?P<n>\d) (?P<text>.*)", "continuation": r"^  (?P<text>.+)"}
    assert read("1 a\n  b\n  c\n2 d\nEnd\n  e\n", detail=detail).rows == [("1", "a b c"), ("2", "d")]
    with pytest.raises(DataError, match="row at line 1 is longer"):
        read("1 a\n" + "  b\n" * 9, detail=detail, limits=Limits(record_bytes=20))


def test_only_the_section_gives_rows(read):
    result = read("1\nIN\n2\nOUT\n3\nIN\n4\n", detail=r"(?P<n>\d)", section_start="^IN", section_end="^OUT")
    assert result.values == ["2", "4"]


def test_bytes_outside_the_encoding_never_hide_or_spoil_a_row(read):
    result = read(b"Zo\xeb 1\nAl 2\n#Caf\xe9\nBo 3\n", detail=r"^(?P<name>\w+) \d", carry="^#(?P<shop>.+)")
    assert (result.rows, [each.position for each in result.rejects]) == ([(None, "Al")], [1, 4])


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({}, "needs a detail"),
        ({"detail": "(?P<a>"}, "detail.pattern: This is no valid regular expression"),
        ({"detail": "^x"}, "named groups"),
        ({"detail": "(?P<a>x)", "carry": ["(?P<a>y)"]}, r"carry\[0\]: The detail already has"),
        ({"detail": {"pattern": "x", "columns": {"a": {"offset": 0, "line": 2}}}}, "no line 2"),
    ],
)
def test_an_impossible_template_is_refused_with_its_place(read, layout, message):
    with pytest.raises(SettingError, match=message):
        read("x", **layout)


@settings(max_examples=150, **SEEDED)
@given(st.lists(st.sampled_from(SALES.encode().split(b"\n")) | st.binary(max_size=8).filter(lambda b: b"\f" not in b)))
def test_any_bytes_are_read_and_every_line_is_counted(read, lines):
    data = b"\n".join([b"  1", b"Region: A", *lines, b""])
    assert read(data, **LAYOUT).counted == len(data.splitlines())


LEDGER = {"pattern": r"^  \d{4} ", "columns": {"entry": {"offset": 2, "width": 4}, "amount": {"offset": 7}}}


def test_a_line_that_no_template_takes_is_a_reject_unless_it_is_blank_a_rule_or_ignored(read):
    text = "ENTRY  AMOUNT\n-----+ ══════\n  1017 5.00\n\n   998 9.00\n  1018 7.50\n"
    result = read(text, detail=LEDGER, ignore=["^ENTRY ", "1018"])
    assert (result.rows, result.counted) == ([("1017", "5.00"), ("1018", "7.50")], 6)
    assert [(each.position, each.raw) for each in result.rejects] == [(5, "   998 9.00")]
    assert "`ignore`" in result.rejects[0].reason
    assert read(text, detail=LEDGER, unmatched_lines="skip").rejects == []


def test_an_ignored_line_is_not_taken_for_a_rows_next(read):
    detail = {"pattern": r"^(?P<id>\d)", "lines": 2, "columns": {"note": {"offset": 0, "line": 2}}}
    assert read("1\nPAGE 2\nnote\n", detail=detail, ignore=["^PAGE"]).rows == [("1", "note")]


@pytest.mark.parametrize("layout", [{}, {"unmatched_lines": "skip"}, {"ignore": ["."]}, {"section_start": "^BEGIN"}])
def test_a_report_with_text_and_no_rows_fails(read, layout):
    with pytest.raises(DataError, match="text, but no rows"):
        read("LEDGER\n   998 9.00\n", detail=LEDGER, **layout)
    assert read("\n\f\n", detail=LEDGER, **layout).rows == []


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("J    75.50-", "75.50-"),
        ("J  125     ", None),
        ("J125       ", "J125"),
        ("J -1205.00 ", "-1205.00"),
        ("J 1,205.00 ", "1,205.00"),
        ("J   (5.00) ", None),
        ("J    (5.00)", "(5.00)"),
        ("J     5.00CR", "5.00CR"),
        ("J      12.50", "12.50"),
        ("J      Smith", "Smith"),
        ("J |1205.00|", None),
        ("J $1205.00*", None),
    ],
)
def test_an_edge_that_cuts_a_word_or_a_number_is_a_reject_unless_the_column_abuts(read, line, word):
    column = {"offset": 3, "width": 7}
    result = read(f"J   1\n{line}\n", detail={"pattern": "^J", "columns": {"amount": column}})
    assert [(each.column, each.reason.split("'")[1]) for each in result.rejects] == [("amount", word)] * bool(word)
    result = read(f"{line}\n", detail={"pattern": "^J", "columns": {"amount": column | {"abuts": True}}})
    assert result.values == [line[3:10].strip()]


def test_a_column_that_abuts_or_is_left_out_speaks_for_the_edge_that_it_shares(read):
    columns = {"day": {"offset": 0, "width": 2, "abuts": True}, "month": {"offset": 2, "width": 3}}
    assert read("04MAR\n", detail={"pattern": r"^\d", "columns": columns}).rows == [("04", "MAR")]
    assert read("04MARCH\n", detail={"pattern": r"^\d", "columns": columns}, exclude_columns=["month"]).rejects == []


def test_a_cut_heading_costs_its_rows_and_a_cut_footer_its_line(read):
    layout = {
        "detail": r"^ (?P<n>\d)",
        "carry": {"pattern": "^Shop", "columns": {"shop": {"offset": 5, "width": 2}}},
        "footers": {"pattern": "^Sum", "columns": {"total": {"offset": 4, "width": 1}}},
    }
    result = read("Shop 125\n 1\nShop 7\n 2\nSum 3-\n", **layout)
    assert (result.rows, result.summary.trailer_values, result.counted) == ([("7", "2")], {}, 5)
    assert [(each.position, each.column) for each in result.rejects] == [(2, "shop"), (5, "total")]


@pytest.mark.parametrize("line", ["J2    75.50 CR", "J2    75.50 -", "J2   75.50 DR", "J2 1 275,50", "J2 - 975.50"])
def test_a_sign_or_thousands_that_a_space_parts_from_their_number_are_not_cut_off(line):
    columns = {"id": {"offset": 0, "width": 2}, "amount": {"offset": 5, "width": 6}}
    text = f"J1    12.00\n{line}\n"
    outcome = reading.read(text, record_type="report", detail={"pattern": "^J", "columns": columns})
    assert (outcome.rows, outcome.bad_lines) == ([("J1", "12.00")], [2])
    columns |= {"before": {"offset": 2, "width": 3}, "behind": {"offset": 11}}
    assert reading.read(text, record_type="report", detail={"pattern": "^J", "columns": columns}).lines == [1, 2]


NAMED_AMOUNTS = {"mask": "##", "columns": {"name": {"offset": 3, "width": 6}, "amount": {"offset": 9}}}


def test_nuls_are_blanks_and_a_joined_file_starts_at_its_first_position(read):
    assert read("17 Al\0\0\0\0 5.00\n\ufeff18 Bo     7.50\n", detail=NAMED_AMOUNTS).rows == [
        ("Al", "5.00"),
        ("Bo", "7.50"),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("18 Bo\t7,000.50", "a tab"),
        ("\tBo 7.50", "a tab"),
        ("18 Zoe\u0308 17.50", "an accent"),
        ("18 \x1b[31mBo\x1b[0m     7.50", "the codes of a terminal"),
        ("\x1bE18 Bo     7.50", "the codes"),
    ],
)
def test_a_reject_names_what_has_moved_its_columns(read, line, cause):
    [reject] = read(f"17 Al     5.00\n{line}\n", detail=NAMED_AMOUNTS).rejects
    assert f"The line has {cause}" in reject.reason
