import struct
from datetime import date, datetime
from decimal import Decimal

import dbfread
import pytest
from django.core.management import call_command

from exports.common.errors import DataError
from exports.common.shapes import dump
from processes.extract.contract import Limits, Source
from processes.extract.suggest import suggest
from tests.support.binary_files import dbase, zipped
from tests.support.corpus import corpus
from tests.support.reading import read

NAME = [("NAME", "C", 5, 0)]
NOTES = [("ID", "N", 1, 0), ("NOTE", "M", 10, 0)]
LONG = "Köln\r\n" * 100
TEXT = LONG.encode("cp1252")
# By version: the ending of the file of memos, and one with a memo in block 1.
MEMOS = {
    0x83: ("dbt", bytes(512) + TEXT + b"\x1a\x1a"),
    0x8B: ("DBT", struct.pack("<20xH490x", 512) + b"\xff\xff\x08\0" + struct.pack("<I", len(TEXT) + 8) + TEXT),
    0xF5: ("fpt", struct.pack(">6xH504xII", 512, 1, len(TEXT)) + TEXT),
}


def with_memos(version):
    return dbase(NOTES, b" 1         1", b" 2          ", version=version, code_page=3)


@pytest.mark.parametrize("name", ["districts.dbf", "dbase_03.dbf"])
def test_a_public_file_reads_as_another_reader_has_it(name):
    path = corpus(f"databases/{name}")
    theirs = [tuple(None if value == "" else value for _, value in row) for row in dbfread.DBF(path, recfactory=list)]
    ours = read(path.read_bytes(), name).rows
    assert [tuple(float(each) if isinstance(each, Decimal) else each for each in row) for row in ours] == theirs != []


def test_deleted_records_are_left_out_and_keep_their_numbers():
    outcome = read(dbase(NAME, b" a    ", b"*b    ", b"  c   "), "a.dbf")
    assert (outcome.rows, outcome.lines, outcome.files[0].skipped) == ([("a",), (" c",)], [1, 3], 1)


@pytest.mark.parametrize(
    ("stored", "mark", "more", "layout"),
    [
        ("cp850", 2, {}, {}),
        ("cp1252", 0x57, {}, {}),
        ("utf-8", 0, {}, {}),
        ("cp850", 3, {}, {"encoding": "cp850"}),
        ("utf-8", 0x57, {"a.cpg": "UTF-8\r\n", "a.shp": "", "a.prj": ""}, {}),
        ("cp1252", 0, {"A.CPG": "ANSI 1252"}, {}),
    ],
)
def test_text_is_in_its_code_page(stored, mark, more, layout):
    table = dbase(NAME, b" " + "Köln".encode(stored).ljust(5), code_page=mark)
    assert read(zipped({**more, "a.dbf": table}), "a.zip", **layout).rows == [("Köln",)]


@pytest.mark.parametrize(("stored", "named"), [("utf-8", "UTF-8"), ("cp850", "850")])
def test_a_proposal_keeps_the_code_page_of_a_loose_cpg_for_jobs(tmp_path, stored, named):
    table = dbase(NAME, b" " + "Köln".encode(stored).ljust(5), code_page=0x57)
    (tmp_path / "a.dbf").write_bytes(table)
    (tmp_path / "a.cpg").write_text(named)
    layout = suggest(Source.in_its_folder(tmp_path / "a.dbf"), Limits())
    assert read(table, "a.dbf", **dump(layout)).rows == [("Köln",)]


def test_a_bad_value_costs_one_record_unless_its_column_is_left_out():
    fields = [*NAME, ("N", "N", 5, 1), ("DAY", "D", 8, 0), ("OK", "L", 1, 0)]
    records = [b" K\xf6ln   1.020270101T", b" a    *****00000000?", b" b      1,520270230n", b" c    1.125        y"]
    outcome = read(dbase(fields, *records), "a.dbf")
    assert outcome.rows == [("c", Decimal("1.125"), None, True)]
    assert [(each.position, each.column) for each in outcome.rejects] == [(1, "NAME"), (2, "N"), (3, "DAY")]
    outcome = read(dbase(fields, *records), "a.dbf", exclude_columns=["name", "day"], null_strings=["*****"])
    assert outcome.rows == [(1, True), (None, None), (Decimal("1.5"), False), (Decimal("1.125"), True)]


def test_visual_foxpro_has_binary_numbers_and_nulls():
    fields = [("I", "I", 4, 0, 2), ("Y", "Y", 8, 4), ("B", "B", 8, 0), ("T", "T", 8, 0), ("V", "V", 3, 0, 2)]
    records = [
        b" " + struct.pack("<iqdII3sB", -7, 123456, 0.1, 2451545, 3_599_999, b"a \x02", 0b010),
        b" " + struct.pack("<iqdII3sB", 0, 0, 0, 0, 0, b"   ", 0b101),
    ]
    assert read(dbase([*fields, ("_NullFlags", "0", 1, 0, 5)], *records, version=0x32), "a.dbf").rows == [
        (-7, Decimal("12.3456"), 0.1, datetime(2000, 1, 1, 1), "a "),
        (None, 0, 0, None, None),
    ]


@pytest.mark.parametrize("version", MEMOS)
def test_memos_come_from_the_file_beside_the_table(version, tmp_path):
    ending, memos = MEMOS[version]
    files = {f"a.{ending}": memos, "a.dbf": with_memos(version)}
    assert read(zipped(files), "a.zip").rows == [(1, LONG), (2, None)]
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    call_command("convert", tmp_path / "a.dbf", tmp_path / "out.parquet")
    assert read((tmp_path / "out.parquet").read_bytes(), "out.parquet").rows == [(1, LONG), (2, None)]
    with pytest.raises(DataError, match="lacks the memo in block 1"):
        read(zipped(files | {f"a.{ending}": memos[:600]}), "a.zip")


def test_memos_are_never_read_as_empty():
    with pytest.raises(DataError, match=r"'NOTE' is a memo, whose values are in the file a\.fpt"):
        read(with_memos(0xF5), "a.dbf")
    assert read(with_memos(0xF5), "a.dbf", exclude_columns=["note"]).rows == [(1,), (2,)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (dbase(NAME, b" a    ", count=2), "cut short: its header says that it has 2 records, but it has 1"),
        (dbase(NAME, b" a    ", b" b    ", count=1), "more follow"),
        (dbase(NAME)[:50], "header is damaged"),
        (b"name,day\n" * 9, "no dBase table"),
        (dbase([("X", "Z", 1, 0)]), "'X' is of the type 'Z'"),
    ],
    ids=range(5),
)
def test_a_damaged_file_fails(content, message):
    with pytest.raises(DataError, match=message):
        read(content, "a.dbf")


def test_a_table_with_no_records_has_its_columns():
    outcome = read(dbase([*NAME, ("DAY", "D", 8, 0)]), "a.dbf", fields={"day": "date"})
    assert (outcome.columns, outcome.rows) == (["day", "NAME"], [])
    assert read(dbase([("DAY", "D", 8, 0)], b" 00010101"), "a.dbf").rows == [(date.min,)]
