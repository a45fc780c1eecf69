import os

import pytest

from exports.common.errors import DataError, SettingError
from exports.locations import Address, FileInfo, open_store
from processes.matching.order import in_order
from processes.matching.patterns import compile_pattern
from processes.matching.scanning import scan_all

FILES = [
    "top.csv",
    "Inbox/A.CSV",
    "Inbox/r[1].csv",
    "Inbox/r1.csv",
    "Inbox/b.txt",
    "Inbox/~$open.csv",
    "Inbox/.hidden.csv",
    "Inbox/c.csv.part",
    "Inbox/.automator-1.tmp",
    "Inbox/north/d.csv",
    "Inbox/north/2027/e.csv",
    "Inbox/.cache/f.csv",
]
CASES = [
    ("inbox/*.csv", "glob", ["Inbox/A.CSV", "Inbox/r1.csv", "Inbox/r[1].csv"]),
    ("inbox\\a.csv", "glob", ["Inbox/A.CSV"]),
    ("inbox/r[1].csv", "glob", ["Inbox/r1.csv", "Inbox/r[1].csv"]),
    ("inbox/*/*.csv", "glob", ["Inbox/north/d.csv"]),
    ("**/[ade].csv", "glob", ["Inbox/A.CSV", "Inbox/north/2027/e.csv", "Inbox/north/d.csv"]),
    ("inbox/north/**", "glob", ["Inbox/north/2027/e.csv", "Inbox/north/d.csv"]),
    ("inbox/[bc]*", "glob", ["Inbox/b.txt"]),
    ("inbox/*.part", "glob", ["Inbox/c.csv.part"]),
    ("inbox/.*", "glob", ["Inbox/.hidden.csv"]),
    ("inbox/.cache/*", "glob", ["Inbox/.cache/f.csv"]),
    (r"inbox/r\d\.csv", "regex", ["Inbox/r1.csv"]),
    (r"inbox/.*[dn]\.csv", "regex", ["Inbox/north/d.csv"]),
    (r"inbox/b\.txt|top\.csv", "regex", ["Inbox/b.txt", "top.csv"]),
    ("nowhere/*", "glob", []),
]


@pytest.fixture
def store(tmp_path):
    for name in FILES:
        (tmp_path / "root" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "root" / name).write_text(name)
    return open_store(Address(name="drop", root=str(tmp_path / "root")))


def paths(files):
    return sorted(file.path for file in files)


@pytest.mark.parametrize(("text", "matcher", "expected"), CASES)
def test_a_pattern_finds(store, text, matcher, expected):
    assert paths(compile_pattern(text, matcher).find(store)) == expected


def test_one_walk_for_all_patterns_finds_the_same(store):
    found = scan_all(store, [compile_pattern(text, matcher) for text, matcher, _ in CASES])
    assert [paths(found[compile_pattern(text, matcher)]) for text, matcher, _ in CASES] == [case[2] for case in CASES]


def test_links_lead_neither_outside_nor_to_a_file_twice(store, tmp_path):
    (tmp_path / "secret.csv").write_text("x")
    (store.root / "Inbox/north/out.csv").symlink_to(tmp_path / "secret.csv")
    (store.root / "Inbox/north/latest.csv").symlink_to("d.csv")
    (store.root / "Inbox/north/loop").symlink_to(".")
    assert paths(compile_pattern("inbox/north/**").find(store)) == ["Inbox/north/2027/e.csv", "Inbox/north/d.csv"]
    with pytest.raises(DataError, match="leads out"):
        store.stat("Inbox/north/out.csv")


def test_a_name_that_is_not_utf8_can_be_stored_and_opened(store):
    (store.root / os.fsdecode(b"caf\xe9.dat")).write_text("x")
    [file] = compile_pattern("*.dat").find(store)
    assert store.local_path(file.path.encode().decode()).read_text() == "x"


@pytest.mark.parametrize("text", ["../*.csv", "/etc/*", "a/../../b", "C:\\data\\*.csv", "inbox/"])
def test_a_pattern_cannot_leave_its_location_or_name_only_a_folder(text):
    with pytest.raises(SettingError):
        compile_pattern(text)


def test_files_sort_by_name_time_or_the_timestamp_in_their_names():
    files = [FileInfo("b_01022027.csv", 0, 1), FileInfo("C_31122026.csv", 0, 3), FileInfo("a9_15012027.csv", 0, 2)]

    def initials(*arguments):
        return "".join(file.path[0] for file in in_order(files, *arguments))

    assert (initials("name"), initials("modified"), initials("name_timestamp", "%d%m%Y")) == ("abC", "baC", "Cab")
    with pytest.raises(DataError, match="has no timestamp like %Y-%m"):
        initials("name_timestamp", "%Y-%m")
