"""Windows's rules for files, with its answers simulated."""

import os
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from exports.common import windows
from exports.common.errors import DataError
from exports.locations import Address, open_store
from processes.journal.files import HomeJournal


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "ON_WINDOWS", True)
    return open_store(Address(name="here", root=str(tmp_path)))


@pytest.mark.parametrize("path", ["out/12:00.csv", "C:a.csv", "out./a.csv", "a.csv ", "out/NUL", "con.csv", "a?.csv"])
def test_a_name_that_windows_takes_for_something_else_is_refused(store, path):
    with pytest.raises(DataError, match="Windows allows no file or folder named"):
        store.local_path(path)
    assert store.stat(path) is None


def test_names_that_only_look_like_those_are_taken(store, tmp_path):
    for path in ("./console.csv", "com10/.null", "a b/c.d.csv"):
        assert store.local_path(path) == tmp_path / path


def test_a_rename_outlasts_a_virus_scanner_but_not_a_program_that_keeps_the_file(store, tmp_path, monkeypatch):
    replace, refusals = Path.replace, 2

    def held_open(source, target):
        nonlocal refusals
        if (refusals := refusals - 1) < 0:
            return replace(source, target)
        error = PermissionError(13, "It is being used by another process")
        error.winerror = 32
        raise error

    monkeypatch.setattr(Path, "replace", held_open)
    monkeypatch.setattr(windows, "PAUSES", (0, 0))
    (tmp_path / "a").write_text("1")
    store.rename("a", "b")
    refusals = 3
    with pytest.raises(PermissionError):
        store.rename("b", "c")
    assert [file.name for file in tmp_path.iterdir()] == ["b"]


def test_the_journal_is_closed_before_the_next_worker_may_rename_it(home, monkeypatch):
    monkeypatch.setattr("processes.journal.files.ON_WINDOWS", True)
    journal, release, left_open = HomeJournal.begin("installation"), FileLock.release, []

    def note_open_files(lock, *arguments, **options):
        opened = [file.path for file in psutil.Process().open_files() if file.path.startswith(str(journal.folder))]
        left_open.extend(path for path in opened if not path.endswith(f"{os.sep}lock"))
        release(lock, *arguments, **options)

    monkeypatch.setattr(FileLock, "release", note_open_files)
    journal.append(1, "{}", sync=True)
    assert (left_open, list(journal.entries_after(0))) == ([], [(1, {})])
