"""Records whose columns move, or have several uses, or tell the record's length."""

import struct

import pytest

from exports.common.errors import DataError, SettingError
from exports.common.shapes import dump
from processes.extract.binary import framing
from processes.extract.contract import Limits, Source
from processes.extract.suggest import suggest
from tests.processes.extract.positional import column
from tests.support.reading import read

TABLE = "01 R.\n 05 N PIC 9.\n 05 CODE PIC XX OCCURS 0 TO 3 DEPENDING ON N.\n 05 TAIL PIC 99."
TABLE_ROWS = [(1, "AA", None, None, 17), (3, "AA", "BB", "CC", 18), (0, None, None, None, 19)]


def with_lengths(*texts):
    return b"".join(struct.pack(">HH", len(text) + 4, 0) + text.encode("cp037") for text in texts)


@pytest.fixture
def by_copybook(tmp_path):
    def run(copybook, data):
        (tmp_path / "in.dat").write_bytes(data)
        return read(data, "in.dat", **dump(suggest(Source(tmp_path / "in.dat", "in.dat"), Limits(), copybook)))

    return run


@pytest.mark.parametrize(
    "data",
    [
        with_lengths("1AA17", "3AABBCC18", "019"),
        "1AA17    3AABBCC18019      ".encode("cp037"),
        "1AA    173AABBCC180      19".encode("cp037"),
        "1AA173AABBCC18019".encode("cp037"),
    ],
    ids=["lengths in front", "padded at the end", "room for every occurrence", "one after another"],
)
def test_items_behind_a_table_of_varying_length_are_read(by_copybook, data):
    outcome = by_copybook(TABLE, data)
    assert (outcome.rows, outcome.rejects) == (TABLE_ROWS, [])


def test_a_record_that_ends_before_what_follows_its_table_is_rejected(by_copybook):
    outcome = by_copybook(TABLE, with_lengths("1AA17", "2AABB", "4AABBCC18"))
    assert (outcome.rows, [reject.column for reject in outcome.rejects]) == (TABLE_ROWS[:1], ["TAIL", "N"])


def test_tables_may_follow_and_hold_each_other(by_copybook):
    copybook = """
       01 R.
         05 N PIC 9.
         05 BOX OCCURS 1 TO 2 DEPENDING ON N.
           10 M PIC 9.
           10 A PIC X OCCURS 0 TO 2 DEPENDING ON M.
           10 B PIC X.
         05 K PIC 9.
         05 FILLER PIC XX OCCURS 0 TO 5 DEPENDING ON K.
         05 Z PIC X.
    """
    outcome = by_copybook(copybook, with_lengths("11ab2....z", "20b2cde0y"))
    assert outcome.columns == ["N", "M_1", "A_1_1", "A_1_2", "B_1", "M_2", "A_2_1", "A_2_2", "B_2", "K", "Z"]
    assert outcome.rows == [
        (1, 1, "a", None, "b", None, None, None, None, 2, "z"),
        (2, 0, None, None, "b", 2, "c", "d", "e", 0, "y"),
    ]


def test_columns_move_in_text_too():
    columns = {"n": column(0, 1, "zoned_decimal"), "tail": column(1, 2, moved_by={"n": 2})}
    assert read("1AAxy\n0zé\n", record_type="fixed_width_text", columns=columns).rows == [(1, "xy"), (0, "zé")]


def test_a_branch_is_null_where_another_is_selected_and_rejects_only_its_own_records():
    columns = {
        "kind": column(0, 1),
        "name": column(1, 2, when={"kind": ["P", "Q"]}),
        "staff": column(1, 2, "zoned_decimal", when={"kind": "F"}),
    }
    outcome = read(b"PBoF12Q34Fxx", record_type="fixed_width_binary", record_width=3, columns=columns)
    assert (outcome.rows, outcome.bad_lines) == ([("P", "Bo", None), ("F", None, 12), ("Q", "34", None)], [9])


def test_a_copybooks_branches_are_tied_to_the_conditions_that_are_named_like_them(by_copybook):
    copybook = """
       01 R.
         05 KIND PIC X.
           88 IS-PERSON VALUES 'P' 'Q'.
           88 IS-FIRM VALUE 'F'.
         05 PERSON-DATA.
           10 NAME PIC XX.
         05 FIRM-DATA REDEFINES PERSON-DATA.
           10 STAFF PIC 99.
    """
    assert by_copybook(copybook, "PBoF12Q34".encode("cp037")).rows == [
        ("P", "Bo", None),
        ("F", None, 12),
        ("Q", "34", None),
    ]
    assert by_copybook(copybook.replace("IS-FIRM", "OTHER"), "F12".encode("cp037")).rows == [("F", "12", 12)]


@pytest.mark.parametrize(
    ("length", "stored"),
    [
        (column(1, 2, "integer"), lambda n: n.to_bytes(2)),
        (column(1, 2, "packed_decimal"), lambda n: bytes.fromhex(f"{n:03}c")),
        (column(1, 2, "zoned_decimal"), lambda n: b"%02d" % n),
        (column(1, 2, "printed_decimal"), lambda n: b"%2d" % n),
    ],
)
@pytest.mark.parametrize("block_bytes", [4, 1000])
def test_a_records_length_may_come_from_a_column(monkeypatch, length, stored, block_bytes):
    monkeypatch.setattr(framing, "BLOCK_BYTES", block_bytes)
    layout = {"record_type": "fixed_width_binary", "record_format": "variable", "length_column": "n", "length_plus": 3}
    layout["columns"] = {"kind": column(0, 1), "n": length, "text": column(3, 12)}
    data = b"A" + stored(2) + b"hi" + b"B" + stored(0) + b"C" + stored(11) + b"hello world"
    assert read(data, **layout).rows == [("A", 2, "hi"), ("B", 0, None), ("C", 11, "hello world")]
    assert read(data[:-1], **layout).bad_lines == [8]
    with pytest.raises(DataError, match=r"offset 0, .* gives no record length"):
        read(data, **layout | {"length_plus": 0})


def test_a_copybooks_length_item_is_found_in_the_sample(by_copybook):
    copybook = "01 R.\n 05 REC-LEN PIC 99.\n 05 NOTE PIC X(9)."
    assert by_copybook(copybook, "04hi07hello".encode("cp037")).rows == [(4, "hi"), (7, "hello")]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"when": {"b": "1"}}, "must come first"),
        ({"moved_by": {"a": 1}}, "whole-number"),
        ({"when": {"c": "1"}}, "no such column"),
    ],
)
def test_a_column_cannot_go_by_itself_or_by_what_is_no_count(keys, message):
    with pytest.raises(SettingError, match=message):
        read("ab", record_type="fixed_width_text", columns={"a": column(0, 1), "b": column(1, 1, **keys)})


@pytest.mark.parametrize(
    ("picture", "values", "kind"), [("9", "1 THRU 3, 5", "2"), ("X", "'1' THROUGH '3'", "3"), ("X", "SPACE", " ")]
)
def test_a_branch_is_tied_to_a_range_or_a_space(by_copybook, picture, values, kind):
    copybook = f"""
       01 R.
         05 KIND PIC {picture}.
           88 IS-PERSON VALUE {values}.
           88 IS-FIRM VALUE ZERO.
         05 PERSON-DATA PIC XX.
         05 FIRM-DATA REDEFINES PERSON-DATA PIC 99.
    """
    rows = by_copybook(copybook, f"{kind}34012".encode("cp037")).rows
    assert [row[1:] for row in rows] == [("34", None), (None, 12)]


TEXTS = TABLE.replace("PIC 99", "PIC XX")


@pytest.mark.parametrize(
    ("copybook", "good", "bad"),
    [
        (TEXTS, ["1AAxy", "0xy", "1AAxy    ", "1AAx"], ["2AAxy", "1AABBxy", "1AABBCCxy", "1AABB  ", "3AA"]),
        (TEXTS + "\n 05 FILLER PIC X(4).", ["1AAxy....", "0xy....", "2AABBxy...."], ["2AAxy....", "0AAxy...."]),
        (TABLE.rpartition("\n")[0], ["1AA", "0", "1AA  ", "1AAzzzz", "2AAB"], ["2AA", "1AABB"]),
    ],
    ids=["text behind the table", "filler at the end", "table at the end"],
)
def test_a_record_whose_length_contradicts_its_count_is_rejected(by_copybook, copybook, good, bad):
    outcome = by_copybook(copybook, with_lengths(*good, *bad))
    assert [row[0] for row in outcome.rows] == [int(text[0]) for text in good]
    assert [bytes.fromhex(reject.raw).decode("cp037") for reject in outcome.rejects] == bad
    assert all("does not fit the count in N" in reject.reason for reject in outcome.rejects)


def test_a_layout_need_not_describe_the_end_of_a_record_with_a_table():
    columns = {"n": column(0, 1, "zoned_decimal")}
    columns |= {f"code_{n}": column(2 * n - 1, 2, depends_on="n", occurrence=n) for n in (1, 2)}
    layout = {"record_type": "fixed_width_binary", "record_format": "variable", "encoding": "cp037", "columns": columns}
    for more in ({}, {"record_width": 500}):
        assert read(with_lengths("1AArest", "0rest"), **layout, **more).rows == [(1, "AA", None), (0, None, None)]
