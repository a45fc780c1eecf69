import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exports.common.errors import DataError
from exports.common.shapes import load
from processes.extract.binary.copybook import layout_settings
from processes.extract.contract import Source
from processes.extract.layout import Layout
from tests.processes.extract.positional import SEEDED, read_file

PLAIN = ["01 REC.", "   05 ID PIC 9(4).", "   05 NAME", "      PIC X(6)."]


def places(text, notes=None):
    found = layout_settings(text, None, notes)
    return found["record_width"], {name: (keys["offset"], keys["width"]) for name, keys in found["columns"].items()}


@pytest.fixture
def with_sample(tmp_path):
    def read(text, data):
        path = tmp_path / "sample"
        path.write_bytes(data)
        return read_file(path, **layout_settings(text, Source(path, "sample")))

    return read


@pytest.mark.parametrize(
    ("clauses", "keys"),
    [
        ("PIC X(3)", {"width": 3}),
        ("picture is xxa justified right value 'a. b'", {"width": 3}),
        ("PIC S9(3)V99", {"width": 5, "data_type": "zoned_decimal", "decimals": 2, "signed": True}),
        (
            "PIC S99 SIGN IS LEADING SEPARATE",
            {"width": 3, "data_type": "zoned_decimal", "sign_format": "leading_separate", "signed": True},
        ),
        ("USAGE IS COMPUTATIONAL-3 PIC S9(4)", {"width": 3, "data_type": "packed_decimal", "signed": True}),
        (
            "PIC SVPP9 PACKED-DECIMAL VALUE ZERO",
            {"width": 1, "data_type": "packed_decimal", "decimals": 3, "signed": True},
        ),
        ("PIC 99PP COMP-3 VALUE 100", {"width": 2, "data_type": "packed_decimal", "decimals": -2, "signed": False}),
        ("PIC S9(4) COMP", {"width": 2, "data_type": "integer"}),
        ("PIC 9(8)V99 BINARY", {"width": 8, "data_type": "unsigned_integer", "decimals": 2}),
        ("COMP-2", {"width": 8, "data_type": "float"}),
        (
            "PIC $$,$$9.99CR BLANK WHEN ZERO",
            {"width": 11, "data_type": "printed_decimal", "decimals": 2, "picture": "$$,$$9.99CR"},
        ),
        ("PIC 99/99/99", {"width": 8}),
        ("PIC Z.ZZ9,99", {"width": 8}),
    ],
)
def test_an_item_becomes_a_column(clauses, keys):
    assert layout_settings(f"01 R. 05 A-1 {clauses}.")["columns"] == {"A_1": {"offset": 0, **keys}}


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(PLAIN),
        "\ufeff" + "\r\n".join(f"       {line}" for line in PLAIN) + "\r\n\x1a",
        "\n".join(f"{n:06} {line}".ljust(72) + "CUSTREC1" for n, line in enumerate(PLAIN)),
        "\n".join(f"CR{n:04} {line}\n      * 05 OLD PIC X.\n       EJECT" for n, line in enumerate(PLAIN)),
        "\n".join(f"\t{line} *> it's 05 X PIC X." for line in PLAIN),
        "05 FILLER PIC X\nOCCURS 00 TIMES.\n05 ID PIC 9(4). 05 NAME PIC X(6).",
        "*CR01* 05 ID PIC 9(4).\n* A comment\n       05 NAME PIC X(6).",
        "* A comment\n05 ID PIC 9(4)\n05 NAME PIC X(6)",
        f"       05 ID PIC 9(4).\n       05 NAME {'PIC X(6).':>62}",
        "       05 ID PIC 9(4).\n       05 NA\n      -    ME PIC X(6) VALUE 'ab\n      -    'cd'.",
        "01 REC. 05 ID PIC 9(4). 88 IS-LOW VALUES 1 THRU 5, 7. 05 NAME PIC X(6). 66 BOTH RENAMES ID THRU NAME.",
    ],
)
def test_source_as_people_keep_it_gives_the_same_columns(text):
    assert places(text) == (10, {"ID": (0, 4), "NAME": (4, 6)})


def test_tables_filler_and_redefinitions_keep_offsets_right():
    text = """
        01 R.
           05 FILLER PIC X.
           05 T OCCURS 2 TIMES ASCENDING KEY IS A INDEXED BY I COMP-3.
              10 A PIC S9(3).
              10 B PIC 9 OCCURS 2.
           05 D PIC X(4).
           05 FILLER REDEFINES D.
              10 PIC X(2).
              10 E PIC X(2).
           05 F PIC X.
    """
    tables = {"A_1": (1, 2), "B_1_1": (3, 1), "B_1_2": (4, 1), "A_2": (5, 2), "B_2_1": (7, 1), "B_2_2": (8, 1)}
    assert places(text) == (14, {**tables, "D": (9, 4), "E": (11, 2), "F": (13, 1)})


def test_synchronized_items_get_their_slack_bytes():
    text = "01 R. 05 A PIC X. 05 T OCCURS 2. 10 B PIC X. 10 C PIC S9(6) COMP SYNC. 10 D PIC X(7)."
    assert places(text) == (
        33,
        {"A": (0, 1), "B_1": (1, 1), "C_1": (4, 4), "D_1": (8, 7), "B_2": (17, 1), "C_2": (20, 4), "D_2": (24, 7)},
    )


def test_each_level_01_starts_at_0_and_equal_names_are_qualified():
    text = "01 HEAD. 05 KIND PIC X. 01 LINE. 05 KIND PIC X. 05 QTY PIC 99."
    assert places(text) == (3, {"HEAD_KIND": (0, 1), "LINE_KIND": (0, 1), "QTY": (1, 2)})


@pytest.mark.parametrize(
    ("middle", "columns", "named"),
    [
        ("05 T PIC X OCCURS 1 TO 2 DEPENDING ON M.", {"T_1": (1, 1), "T_2": (2, 1)}, "T depends on M"),
        ("05 U PIC N(2).", {"Z": (5, 1)}, "U is left out"),
        ("05 T OCCURS 2000. 10 U PIC X OCCURS 2000.", {"Z": (4_000_001, 1)}, "T (offset 1"),
    ],
)
def test_what_cannot_be_expressed_is_named_and_no_offset_is_guessed(middle, columns, named):
    notes = []
    assert places(f"01 R. 05 N PIC 9. {middle} 05 Z PIC X.", notes)[1] == {"N": (0, 1), **columns}
    assert notes[0].startswith(named)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "describes no data"),
        ("01 R.\nCOPY OTHER.\n05 A PIC X.", "line 2: COPY OTHER"),
        ("01 R.\n05 A PIC 9 COMP-7.", "line 2, A: The width of COMP-7"),
        ("01 R. 05 A PIC X(N).", "not understood"),
        ("01 R. 05 A. 05 B PIC X.", "no PIC"),
        ("01 R. 05 A REDEFINES Q PIC X.", "redefines Q"),
        ("01 R. 05 A PIC X. 88 YES VALUE 'Y' 05 B PIC X.", "full stop"),
        ("01 R. 05 A PIC X. 05 FILLER PIC X(999999999) OCCURS 999999999.", "past the limit"),
    ],
)
def test_a_copybook_of_unknown_widths_is_refused(text, message):
    with pytest.raises(DataError, match=message):
        layout_settings(text)


@pytest.mark.parametrize(
    "stored",
    [
        lambda record: record,
        lambda record: record + b"\r\n",
        lambda record: struct.pack(">HH", 14, 0) + record,
        lambda record: struct.pack("<HH", 0, 10) + record,
        lambda record: struct.pack(">HHHH", 18, 0, 14, 0) + record,
    ],
)
def test_the_sample_tells_how_records_are_framed(with_sample, stored):
    data = b"".join(stored(f"000{n}name {n}".encode("cp037")) for n in range(5))
    assert with_sample("\n".join(PLAIN), data).rows == [(n, f"name {n}") for n in range(5)]


def test_the_sample_shows_which_redefined_numbers_are_sometimes_text(with_sample):
    text = "01 R. 05 A PIC X(2). 05 B REDEFINES A PIC 99. 05 C PIC 9."
    result = with_sample(text, "121ab234?".encode("cp037"))
    assert result.rows == [("12", 12, 1), ("ab", None, 2)]
    assert [each.column for each in result.rejects] == ["C"]


@pytest.mark.parametrize("data", [bytes.fromhex("42640000C276A00041200000"), struct.pack(">fff", 100, -118.625, 2)])
def test_the_sample_tells_ibm_floats_from_ieee(with_sample, data):
    assert with_sample("01 R. 05 A COMP-1.", data).values == [100, -118.625, 2]


CLAUSES = ["PIC X", "PIC S9(3)V9", "PIC 9", "PIC 9(40)", "PIC P", "PIC -Z.9", "PIC SV", "COMP", "COMP-3", "COMP-1"]
CLAUSES += ["SYNC", "OCCURS 2", "OCCURS 0", "OCCURS 2 DEPENDING A", "REDEFINES A", "LEADING", "SEPARATE", "'", "PIC"]
ENTRY = st.tuples(
    st.sampled_from(["01", "05", "05", "10", "88"]),
    st.sampled_from(["A", "B", "FILLER"]),
    st.lists(st.sampled_from(CLAUSES), max_size=3).map(" ".join),
).map(" ".join)


@settings(max_examples=300, **SEEDED)
@given(st.lists(ENTRY, max_size=5).map(".\n".join) | st.text())
def test_any_text_gives_a_valid_layout_or_a_message(text):
    try:
        found = layout_settings(text)
    except DataError as error:
        assert "opybook" in str(error)
    else:
        assert load(Layout, found).columns
