import pytest

from exports.common.errors import DataError
from processes.extract.contract import Limits, Reject
from tests.support.reading import read, read_headed


def test_a_reject_keeps_its_file_physical_line_text_column_and_reason():
    outcome = read_headed('n,note\n1,"two\nlines"\nx,"a,b"\n3\n4,d,e\n5,f\n', fields={"n": "integer"})
    assert (outcome.rows, outcome.lines) == ([(1, "two\nlines"), (5, "f")], [2, 7])
    assert outcome.rejects == [
        Reject("in.csv", 4, "line", 'x,"a,b"', "n", "'x' is not an integer."),
        Reject("in.csv", 5, "line", "3", "", "Too few fields: expected 2, found 1."),
        Reject("in.csv", 6, "line", "4,d,e", "", "Too many fields: expected 2, found 3."),
    ]


@pytest.mark.parametrize("row", ["7,plain,x\n", '7,"quoted",x\n', '7,"",x\n'])
def test_an_unclosed_quote_on_line_11_rejects_one_line(row):
    outcome = read(row * 10 + '11,"open,x\n' + row * 1000)
    assert outcome.faults == [(11, "A quote is opened and not closed.")]
    assert outcome.lines == [*range(1, 11), *range(12, 1012)]


def test_an_unclosed_quote_is_given_up_at_the_record_limit():
    outcome = read('1,"open\n' + "2,b\n" * 1000 + '3,c"\n', limits=Limits(record_bytes=1000))
    assert (outcome.bad_lines, len(outcome.rows)) == ([1], 1001)


def test_an_unclosed_quote_that_an_inch_mark_closes_still_costs_one_line():
    outcome = read_headed('a,b,c\n1,"open,x\n2,b,x\n3,b,5"\n')
    assert (outcome.bad_lines, outcome.rows) == ([2], [("2", "b", "x"), ("3", "b", '5"')])


def test_a_bad_record_of_several_lines_is_one_reject_and_makes_no_row():
    outcome = read_headed('a,b,c\n1,"p\nq",x,y\n2,b,c\n')
    assert ([reject.raw for reject in outcome.rejects], outcome.rows) == (['1,"p\nq",x,y'], [("2", "b", "c")])


def test_text_after_a_closing_quote_is_a_reject():
    outcome = read('a,"say "hi""\nb,5" pipe\n')
    assert outcome.rows == [("b", '5" pipe')]
    assert "Text follows a closing quote" in outcome.rejects[0].reason


def test_a_delimiter_at_the_end_of_one_row_may_be_a_shift_and_is_a_reject():
    assert read_headed("id,name,note\n1,Lee, Ann,\n2,Bob,\n").bad_lines == [2]
    assert read_headed("id,name\n1,Ann,\n2,Roe, Bob\n3,Cy,\n").bad_lines == [3]


def test_a_totals_row_and_a_row_of_units_are_rejects():
    outcome = read_headed("id,weight\n,kg\n1,2\nTotal,2\n", fields={"id": "integer", "weight": "integer"})
    assert (outcome.rows, outcome.bad_lines) == ([(1, 2)], [2, 4])


def test_a_totals_row_is_known_by_its_label_and_its_sum():
    rows = "firm,due\nShell,1.10\nEni,2.20\n"
    outcome = read_headed(rows + "Grand Total:,3.30\n", fields={"due": "decimal"})
    assert (len(outcome.rows), outcome.bad_lines) == (2, [4])
    assert "`num_trailer_lines`" in outcome.rejects[0].reason
    for data in ("Total,4.00\n", "BP,3.30\n"):
        assert len(read_headed(rows + data, fields={"due": "decimal"}).rows) == 3


def test_a_quote_after_a_space_points_at_trimming():
    assert "`trim_whitespace`" in read_headed('a,b\n1, "x,y"\n').rejects[0].reason


def test_lines_joined_by_an_escape_share_their_records_fate():
    outcome = read("a,b\n" + "x\\\n" * 3 + 'y,"p"q\nc,d\n', escape="\\")
    assert (outcome.bad_lines, outcome.lines) == ([2], [1, 6])


@pytest.mark.parametrize(
    ("last", "bad_lines"),
    [
        ("Total (3 rows),,6,9\n", [5]),
        ("Total,,6,3\nChecked by Ann,,,\n", [5]),
        ("Total,EUR,6,9\n", [5]),
        (",,6,9\n", [5]),
        (",,6,4\n", []),
        ("Total,EUR,6,4\n", []),
        ("Total,EUR,6,9\nBP,EUR,1,1\n", [5]),
    ],
)
def test_a_row_filled_as_data_is_no_totals_row_for_one_chance_sum(last, bad_lines):
    rows = "firm,currency,count,due\nShell,EUR,1,2\nEni,EUR,2,3\nOMV,EUR,3,4\n"
    assert read_headed(rows + last, fields={"count": "integer", "due": "decimal"}).bad_lines == bad_lines


def test_a_bad_record_with_an_order_number_is_no_comment():
    outcome = read_headed("id,name\n#1042,Lee, Ann\n# by region, then day, please\n#1043,Bo\n#2 of 3\n")
    assert (outcome.rows, outcome.bad_lines) == ([("#1043", "Bo")], [2])


def test_a_backslash_before_a_delimiter_points_at_escape():
    assert "`escape`" in read_headed("a,b\n1,x\\,y\n").rejects[0].reason


@pytest.mark.parametrize(
    ("text", "bad_lines"),
    [
        ("a;b\n12.500;1\n800;2\n", [2]),
        ("a\tb\n12.500\t1,5\n800\t2\n", [2]),
        ("a\tb\n12.500\t1.234.567\n800\t2\n", [2]),
        ("a;b\n12.500;1\n8.25;2\n", []),
        ("a;b\n12.500;1.5\n800;2\n", []),
        ("a,b\n12.500,1\n800,2\n", []),
    ],
)
def test_a_point_may_group_thousands_in_a_file_that_suggests_decimal_commas(text, bad_lines):
    outcome = read_headed(text, fields={"a": "decimal", "b": "decimal"})
    assert outcome.bad_lines == bad_lines
    assert all("12500 or 12.500. Set `decimal_separator`" in reject.reason for reject in outcome.rejects)


def test_the_header_of_a_second_file_joined_on_is_no_row():
    outcome = read_headed("id,name\n1,name\n\ufeffid,name\nid,Bo\n")
    assert (outcome.rows, outcome.bad_lines) == ([("1", "name"), ("id", "Bo")], [3])


@pytest.mark.parametrize("header", [1, "auto"])
def test_a_line_that_could_be_a_record_is_no_comment(header):
    outcome = read(
        "channel,posts\n#sales,1\n#support,1,204\n#ops\n#see also, the wiki, page 2\n#hr,2\n", num_header_lines=header
    )
    assert (outcome.rows, outcome.bad_lines) == ([("#sales", "1"), ("#hr", "2")], [3, 4])
    assert read("#support,1,204\n#ops,2\n#hr,3\n", num_header_lines="auto").bad_lines == [1]


@pytest.mark.parametrize(
    "text",
    ['1\ten\t"Stop, he said.\n2\ten\tNobody moved.\n3\ten\tThen go."\n', '1,",x\n2,",y\n', 'a;"1\n\nb;2"\n'],
)
def test_a_quote_that_swallows_whole_records_is_refused(text):
    names = ["a", "b", "c"][: 2 if ";" in text else 3]
    settings = {"headers": names, "field_delimiter": next(mark for mark in "\t;," if mark in text), "short_rows": "pad"}
    with pytest.raises(DataError, match=r"line 1 takes in .*`field_optionally_enclosed_by`.*`trust_quotes`"):
        read(text, **settings)
    assert len(read(text, field_optionally_enclosed_by=None, **settings).rows) == len(
        list(filter(None, text.splitlines()))
    )
    assert len(read(text, trust_quotes=True, **settings).rows) == 1


def test_swallowed_records_are_found_among_plain_ones():
    with pytest.raises(DataError, match="line 52 takes in 2 lines"):
        read_headed("id,text\n" + "1,a\n" * 50 + '2,"b\n3,c"\n' + "4,d\n" * 50)


@pytest.mark.parametrize("value", ["12 High St\nLeeds, UK", "12 High St\nLeeds,UK", "one\ntwo"])
def test_an_ordinary_value_of_several_lines_is_read(value):
    assert read_headed(f'id,address\n1,"{value}"\n').rows == [("1", value)]


@pytest.mark.parametrize("header", [1, "auto"])
def test_short_rows_are_padded_on_request(header):
    text = "day,text,out,in\n1,Rent,900\n2,Gas,5\n3,Pay,,21\n4\n5,a,1,2,3\nThis is the end of the list\n"
    outcome = read(text, num_header_lines=header, short_rows="pad")
    assert outcome.rows == [
        ("1", "Rent", "900", None),
        ("2", "Gas", "5", None),
        ("3", "Pay", None, "21"),
        ("4", None, None, None),
    ]
    assert outcome.bad_lines == [6, 7]
    assert read("1\n2\n3,a\n", short_rows="pad").rows == [("1", None), ("2", None), ("3", "a")]


def test_a_quote_that_swallows_records_is_refused_though_one_of_them_has_a_comma_too_many():
    with pytest.raises(DataError, match="takes in 4 lines"):
        read_headed('id,text\n1,"Stop\n2,Hello, you\n3,fine\n4,go"\n')
