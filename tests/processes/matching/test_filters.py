from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from exports.common.errors import DataError, SettingError
from exports.locations import FileInfo
from processes.matching.filters import parse_filter

JANUARY_31 = 1_801_353_600 * 10**9
FILES = [
    FileInfo("a.txt", 99, JANUARY_31 - 10**6, 5 * 10**6),
    FileInfo("DRAFTS/b.txt", 100, JANUARY_31),
    FileInfo("DRAFTS/c.pdf", 1000, JANUARY_31),
    FileInfo("D.PDF", 100, JANUARY_31),
    FileInfo("e.txt.gz", 100, JANUARY_31),
]
NAMES = ["a.txt", "A.TXT", "b+c & d.csv", "9", "10", "[x]|y"]
ROWS = pa.record_batch(
    {
        "id": [9, 10, None],
        "Amount": pa.array([Decimal("1.50"), Decimal("-0.01"), None], pa.decimal128(5, 2)),
        "rate": [0.5, 2.0, None],
        "paid": [True, False, None],
        "day": [date(2027, 1, 31), date(2027, 2, 1), None],
        "at": pa.array(
            [datetime(2027, 1, 31, 23, 30, tzinfo=UTC), datetime(2027, 1, 31, tzinfo=UTC), None],
            pa.timestamp("us", "Europe/Berlin"),
        ),
        "time": [time(9), time(17), None],
        "status": ["open", "", None],
    }
)


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("extractItem.name=in|.txt", ["a.txt", "DRAFTS/b.txt", "e.txt.gz"]),
        ("extractItem.name=false|!ew|.pdf", ["a.txt", "DRAFTS/b.txt", "e.txt.gz"]),
        ("extractItem.name=ew|.txt&join=and&extractItem.path=in|DRAFTS", ["DRAFTS/b.txt"]),
        ('extractItem.name=ew|[".txt",".pdf"]', ["a.txt", "DRAFTS/b.txt", "DRAFTS/c.pdf"]),
        ("extractItem.stats.size=lt|100", ["a.txt"]),
        ("item.name=D.PDF&item.path=sw|DRAFTS&join=and&item.stats.size=gt|100", ["DRAFTS/c.pdf", "D.PDF"]),
        ("item.name=D.PDF&join=or&item.name=a.txt", ["a.txt", "D.PDF"]),
        ("item.stats.mtimeMs=lt|2027-01-31", ["a.txt"]),
        ("item.stats.birthtimeMs=5", ["a.txt"]),
        ("", []),
    ],
)
def test_files_are_left_out(text, left_out):
    parsed = parse_filter(text)
    parsed.check_file_attributes()
    assert [file.path for file in FILES if parsed.excludes_file(file)] == left_out


@pytest.mark.parametrize(
    ("arguments", "left_out"),
    [
        ("a.txt", ["a.txt"]),
        ("false|a.txt", ["a.txt", "A.TXT"]),
        ("true|eq|A.TXT", ["A.TXT"]),
        ("b+c%20%26%20d.csv", ["b+c & d.csv"]),
        ("eq|[x]|y", ["[x]|y"]),
        ('ne|["a.txt",9,10]', ["A.TXT", "b+c & d.csv", "[x]|y"]),
        ("in|.t", ["a.txt"]),
        ("in%7C.t", ["a.txt"]),
        ("ni|.", ["9", "10", "[x]|y"]),
        ("gt|a.txt", ["b+c & d.csv"]),
        ("ge|a.txt", ["a.txt", "b+c & d.csv"]),
        ("lt|10", ["9"]),
        ("le|10", ["9", "10"]),
        ("sw|[x]", ["[x]|y"]),
        ('false|!sw|["a","B"]', ["9", "10", "[x]|y"]),
        ("ew|.TXT", ["A.TXT"]),
        ("!ew|.txt", ["A.TXT", "b+c & d.csv", "9", "10", "[x]|y"]),
        ("re|^[0-9]+$|csv", ["b+c & d.csv", "9", "10"]),
        ("re|[19]", ["9", "10"]),
        (r"false|re|^a\.", ["a.txt", "A.TXT"]),
    ],
)
def test_each_operator_treats_files_and_rows_alike(arguments, left_out):
    parsed = parse_filter(f"item.name={arguments}")
    assert [name for name in NAMES if parsed.excludes_file(FileInfo(f"in/{name}", 0, 0))] == left_out
    assert pa.array(NAMES).filter(parsed.excluded_rows(pa.record_batch({"name": NAMES}))).to_pylist() == left_out


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("item.id=lt|9.5", [True, False, False]),
        ("item.id=9.5", [False, False, False]),
        ("item.id=lt|1e30", [True, True, False]),
        ("item.id=ne|9", [False, True, True]),
        ("item.id=[10,null]", [False, True, True]),
        ("item.id=sw|1", [False, True, False]),
        ("item.amount=1.5", [True, False, False]),
        ("item.amount=ge|-0.005", [True, False, False]),
        ("item.amount=gt|-99999", [True, True, False]),
        ("item.rate=gt|1", [False, True, False]),
        ("item.paid=false", [False, True, False]),
        ("item.day=ge|2027-02-01", [False, True, False]),
        ("item.at=ge|2027-02-01", [True, False, False]),
        ("item.at=ge|2027-02-01T00:00Z", [False, False, False]),
        ("item.time=lt|12:00", [True, False, False]),
        ("item.status=", [False, True, True]),
        ("item.status=open&join=and&item.id=10&item.paid=no", [False, True, False]),
    ],
)
def test_columns_compare_by_their_type(text, left_out):
    assert parse_filter(text).excluded_rows(ROWS).to_pylist() == left_out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name=a", "position 1: Unknown attribute 'name'"),
        ("item.name=a&item.name=has|b", "position 13: Unknown operator 'has'"),
        ("item.name=a&b", "position 13: Expected attribute=value"),
        ("item.name=a&join=and", "position 13: A join must stand between"),
        ("item.name=a&join=xor&item.name=b", "position 13: A join is 'and' or 'or'"),
        ('item.name=["a",', "position 1: The list is not valid JSON"),
        ("item.name=re|(", "position 1: Invalid regular expression"),
        ("item.name=a&item.nme=b", "position 13: A file has no attribute 'nme'. Did you mean 'name'"),
        ("item.stats.size=gt|1MB", "position 1: A size is a number"),
        ("item.stats.mtimeMs=gt|yesterday", "position 1: Expected milliseconds or a date"),
    ],
)
def test_an_invalid_filter_is_refused_with_its_position(text, message):
    with pytest.raises(SettingError, match=message):
        parse_filter(text).check_file_attributes()


@pytest.mark.parametrize(
    ("text", "message"),
    [("item.stats=1", "Did you mean 'status'"), ("item.id=abc", "column 'id'"), ("item.paid=maybe", "column 'paid'")],
)
def test_a_filter_that_does_not_fit_the_rows_is_a_data_error(text, message):
    with pytest.raises(DataError, match=message):
        parse_filter(text).excluded_rows(ROWS)


def test_a_pattern_that_would_backtrack_for_ever_gives_an_answer():
    parsed, name = parse_filter("item.name=re|^(a+)+$"), "a" * 200 + "!"
    assert not parsed.excludes_file(FileInfo(name, 0, 0))
    assert parsed.excluded_rows(pa.record_batch({"name": [name, "aa"]})).to_pylist() == [False, True]
