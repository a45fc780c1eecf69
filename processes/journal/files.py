"""A home's journal on disk: numbered entries, one JSON line each, in files that are only added to.

A file is named for its last entry. So a start sees how far the journal has come without reading it, and an old copy
that is laid over the home does not replace it. Its first line has the file's own birth, which tells it from a copy.
"""

import contextlib
import json
import os
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from filelock import FileLock

from exports.common.posix import birth_of, sync_folder
from exports.common.windows import ON_WINDOWS

ENDING = ".jsonl"
FILE_BYTES = 16 * 1024**2
KEPT_FOR = timedelta(days=90)
LOCK_SECONDS = 5

Entry = dict[str, Any]


def home_keys() -> list[str]:
    """Names this home's journals. It has several if it has served several installations."""
    return [folder.name for folder in (settings.HOME / "journal").iterdir() if folder.is_dir()]


@dataclass(frozen=True)
class HomeJournal:
    key: str

    @classmethod
    def begin(cls, installation: str) -> "HomeJournal":
        journal = cls(uuid.uuid4().hex)
        journal.folder.mkdir(mode=0o700)
        journal._begin_file(0, installation)
        sync_folder(journal.folder.parent)
        return journal

    @property
    def folder(self) -> Path:
        return settings.HOME / "journal" / self.key

    @property
    def serial(self) -> int:
        """The number of its last entry."""
        return max(self._serials(), default=0)

    def head(self) -> tuple[str, bool]:
        """Gives the installation that it was begun for, and whether it is the original and no copy."""
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError), self._lock():
            path = self._path(self.serial)
            with path.open("rb") as file:
                head = json.loads(file.readline())
            return head["installation"], head["birth"] == birth_of(path)
        return "", False

    def append(self, serial: int, text: str, *, sync: bool) -> None:
        """Adds an entry. Workers may come slightly out of order."""
        with contextlib.ExitStack() as stack:
            with self._lock():
                last = self.serial
                path = self._path(max(last, serial))
                if serial > last and self._path(last).stat().st_size > FILE_BYTES:
                    with self._path(last).open("rb") as full:
                        self._begin_file(serial, json.loads(full.readline())["installation"])
                    self._drop_old_files()
                else:
                    self._path(last).rename(path)
                file = stack.enter_context(path.open("ab"))
                # The line break comes first, so that half a line from a kill does not spoil the next.
                file.write(f"\n{serial} {text}".encode())
                file.flush()
                if ON_WINDOWS:
                    # The next entry renames the file, which there must be closed by then.
                    with file:
                        return os.fsync(file.fileno()) if sync else None
            if sync:
                os.fsync(file.fileno())

    def entries_after(self, serial: int) -> Iterator[tuple[int, Entry]]:
        """Gives the later entries that can be read, each once."""
        seen = set()
        for last in sorted(each for each in self._serials() if each > serial):
            with self._path(last).open("rb") as file:
                for line in file:
                    number, _, text = line.partition(b" ")
                    if not number.isdigit() or int(number) <= serial or int(number) in seen:
                        continue
                    try:
                        entry = json.loads(text)
                    except ValueError:
                        continue
                    seen.add(int(number))
                    yield int(number), entry

    def _lock(self) -> FileLock:
        return FileLock(self.folder / "lock", timeout=LOCK_SECONDS, poll_interval=0.001)

    def _serials(self) -> list[int]:
        names = (name.removesuffix(ENDING) for name in os.listdir(self.folder))  # noqa: PTH208
        return [int(name) for name in names if name.isdecimal()]

    def _path(self, serial: int) -> Path:
        return self.folder / f"{serial:012}{ENDING}"

    def _begin_file(self, serial: int, installation: str) -> None:
        draft = self.folder / "draft"
        with draft.open("w", encoding="ascii") as file:
            json.dump({"installation": installation, "birth": birth_of(draft)}, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path(serial))
        sync_folder(self.folder)

    def _drop_old_files(self) -> None:
        for path in map(self._path, sorted(self._serials())[:-1]):
            if path.stat().st_mtime < time.time() - KEPT_FOR.total_seconds():
                path.unlink()
