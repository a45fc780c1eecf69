"""Each record type reads a mended record as it would have read the right one."""

from datetime import date
from decimal import Decimal

import pytest

from exports.common.shapes import load
from processes.extract.contract import Source
from processes.extract.layout import Layout
from processes.extract.mends import Edit, Mending
from processes.staging import read_rejects, stage_files
from tests.support.binary_files import dbase, parquet
from tests.support.reading import LIMITS, workbook

TYPED = {"num_header_lines": 1, "fields": {"id": "integer", "amount": "decimal"}}
FIXED = {
    "record_type": "fixed_width_text",
    "columns": {"id": {"offset": 0, "width": 2}, "amount": {"offset": 2, "width": 4, "data_type": "zoned_decimal"}},
}
BINARY = {
    "record_type": "fixed_width_binary",
    "encoding": "cp037",
    "record_width": 5,
    "columns": {
        "id": {"offset": 0, "width": 1},
        "amount": {"offset": 1, "width": 2, "data_type": "packed_decimal", "decimals": 2},
        "fee": {"offset": 3, "width": 2, "data_type": "packed_decimal"},
    },
}
PACKED = bytes.fromhex("F1100C001C F2FFFFFFFF F3300C003C")
REPORT = {
    "record_type": "report",
    "detail": {"pattern": r"^  (?P<id>\d+) +(?P<amount>\S+)"},
    "carry": ["^Region: (?P<region>.+)"],
    "fields": {"amount": "integer"},
    "unmatched_lines": "reject",
}
PARENTS = {
    "headers": ["kind", "id"],
    "select": {"kind": "D"},
    "parents": [{"select": {"kind": "H"}, "headers": [None, "branch"]}],
}


@pytest.fixture
def mended(tmp_path):
    def mended(name, content, layout, *changes):
        """Makes one change to each reject in turn, and gives the rows and the reasons of the rejects that are left."""
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())

        def read(mending):
            return stage_files([Source(path, name, mending=mending)], load(Layout, layout), LIMITS, tmp_path / "stage")

        before = read(survey := Mending(most=100)).files[0]
        pairs = enumerate(zip(survey.examined, changes, strict=True), 1)
        stage = read(Mending({each.place: Edit(number, each.record, **change) for number, (each, change) in pairs}))
        [file] = stage.files
        assert (file.read, file.staged + file.rejected + file.dismissed) == (before.read, before.staged + len(changes))
        rows = [tuple(row.values()) for batch in stage.rows().batches() for row in batch.to_pylist()]
        return rows, [reject.reason for reject in read_rejects(stage.rejects_path)]

    return mended


def value(**values):
    return {"values": values}


def text(raw):
    return {"raw": raw}


@pytest.mark.parametrize(
    ("name", "content", "layout", "changes", "rows"),
    [
        (
            "a.xml",
            '<o day="7"><r><n>x</n></r><r><n>y</n><note>old</note></r><r><n>3</n></r></o>',
            {"records_path": "o.r", "fields": {"n": "integer"}},
            [value(n="1"), text("<r><n>2</n></r>")],
            [(1, None, "7"), (2, None, "7"), (3, None, "7")],
        ),
        (
            "a.dbf",
            dbase([("N", "N", 2, 0), ("DAY", "D", 8, 0)], b" **20270101", b"  220271399", b"  3        "),
            {},
            [value(N="100"), text('{"N": 2, "DAY": "2027-01-02"}')],
            [(100, date(2027, 1, 1)), (2, date(2027, 1, 2)), (3, None)],
        ),
        (
            "a.parquet",
            parquet({"n": ["x", "y"], "at": [date(2027, 1, 1), None]}),
            {"fields": {"n": "integer"}},
            [text('{"n": "1", "at": "2027-01-01"}'), value(n="2")],
            [(1, date(2027, 1, 1)), (2, None)],
        ),
        ("a.csv", "id,amount\n1,x\n2,2\n", TYPED, [value(amount="1.50")], [(1, Decimal("1.5")), (2, 2)]),
        (
            "a.csv",
            'id,amount\n1,1\n2,1,200\n"3,3\n',
            TYPED,
            [text('2,"1,200.00"'), text("3,3")],
            [(1, 1), (2, 1200), (3, 3)],
        ),
        (
            "a.csv",
            "id;amount\n1;1,50\n2;x\n",
            TYPED,
            [value(amount="1.200,50")],
            [(1, Decimal("1.5")), (2, Decimal("1200.5"))],
        ),
        ("a.csv", b"id,name\n1,Ren\xe9\n", {"num_header_lines": 1}, [text("1,René")], [("1", "René")]),
        (
            "a.csv",
            "H,north\nD,1,2\nH,south\nD,3\n",
            PARENTS,
            [text("D,12")],
            [("north", "D", "12"), ("south", "D", "3")],
        ),
        (
            "a.txt",
            "010010\n0200?0\n0300?0\n",
            FIXED,
            [value(amount="20"), text("030030")],
            [("01", 10), ("02", 20), ("03", 30)],
        ),
        ("a.dat", PACKED, BINARY, [value(amount="2.5", fee="2")], [("1", 1, 1), ("2", Decimal("2.5"), 2), ("3", 3, 3)]),
        ("a.dat", PACKED, BINARY, [text("F2200C002C")], [("1", 1, 1), ("2", 2, 2), ("3", 3, 3)]),
        (
            "a.txt",
            "Region: North\n  1  x\n  2?  2\nRegion: South\n  3  3\n",
            REPORT,
            [value(amount="1"), text("  2  2")],
            [(1, "North", "1"), (2, "North", "2"), (3, "South", "3")],
        ),
        (
            "a.xlsx",
            workbook([("id", "amount", "note", "day"), (1, "x", "a, b", date(2027, 1, 4)), (2, "y", "c", None)]),
            TYPED,
            [text('1,1.5,"a, b",2027-01-04'), value(amount="2", day="2027-01-05")],
            [(1, Decimal("1.5"), "a, b", date(2027, 1, 4)), (2, 2, "c", date(2027, 1, 5))],
        ),
        ("a.xlsx", workbook([("id", "amount"), (1, 1), (2, "=1+1")]), TYPED, [value(amount="2")], [(1, 1), (2, 2)]),
        (
            "a.jsonl",
            '{"id": 1, "n": 1}\n{"id": 2, "n": \n{"id": "x", "n": 3}\n',
            {"fields": {"id": "integer"}},
            [text('{"id": 2, "n": 2}'), text('{"id": 3}')],
            [(1, 1), (2, 2), (3, None)],
        ),
        (
            "a.json",
            '[{"id": "x"}, {"id": 2}, {"id": "x"}]',
            {"fields": {"id": "integer"}},
            [{"is_dismissed": True}, value(id="3")],
            [(2,), (3,)],
        ),
    ],
    ids=lambda given: given if isinstance(given, str) and given.startswith("a.") else "",
)
def test_a_mended_record_takes_its_place_among_the_rows(mended, name, content, layout, changes, rows):
    assert mended(name, content, layout, *changes) == (rows, [])


@pytest.mark.parametrize(
    ("name", "content", "layout", "change", "reason"),
    [
        ("a.csv", "id,amount\nx,y\n", TYPED, value(id="1"), "'y' is not a number"),
        ("a.csv", "id,amount\n1,x\n", TYPED, text("1,1\n2,2"), "exactly one record"),
        ("a.csv", "id,amount\n1,x\n", TYPED, text("1"), "Too few fields"),
        ("a.csv", "id,amount\n1,2,3\n", TYPED, value(amount="2"), "Too many fields"),
        ("a.csv", b"id,name\n1,\xe9t\xe9\n", {"num_header_lines": 1}, text("1,ét\\xe9"), "\\xe9 stands for a byte"),
        ("a.csv", b"H,\xe9\nD,1\n", PARENTS, text("D,2"), "must be mended in the file"),
        ("a.txt", "010010\n0200?0" + "x" * 5000, FIXED, text("020020"), "too long to be shown whole"),
        ("a.dat", PACKED, BINARY, value(amount="2.5"), "FF FF is no packed decimal"),
        ("a.dat", PACKED, BINARY, value(amount="2.555", fee="1"), "decimal places"),
        ("a.dat", PACKED, BINARY, text("F2200C"), "has 3 bytes, and record_width is 5"),
        ("a.txt", "  1  1\nhello\n", REPORT, text("hullo"), "not one row"),
        ("a.xlsx", workbook([("id", "amount", "n"), (1, "x", 5)]), TYPED, value(amount="1", n="five"), "'five' is not"),
        ("a.jsonl", '{"id": 1}\n{"id": \n', {}, text('{"id": 2'), "not valid JSON"),
    ],
    ids=lambda given: given if isinstance(given, str) and given.startswith("a.") else "",
)
def test_a_mend_that_is_not_enough_leaves_a_reject_that_says_why(mended, name, content, layout, change, reason):
    [left] = mended(name, content, layout, change)[1]

    assert reason in left


def test_a_mend_changes_nothing_in_how_other_records_are_read(mended):
    content = "id,amount\n1,x\n2,€5\n"

    rows, [reason] = mended("a.csv", content, TYPED, value(amount="$1"))

    assert rows == [(2, 5)] and "others in its column are in €" in reason
