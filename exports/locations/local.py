"""The store of a folder on this machine, or of a mounted share."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from watchdog.utils.dirsnapshot import DirectorySnapshot

from exports.common.errors import DataError, UnavailableError
from exports.common.groups import in_groups
from exports.common.posix import copy_access, sync_folder
from exports.common.windows import check_names, despite_scanners, is_link, unfit_name
from exports.locations.contract import Address, FileInfo, Store
from exports.locations.fence import ReservedPaths
from exports.locations.paths import clean_path

# Python gives the bytes of a name that is not UTF-8 as lone surrogates, which no database stores.
# They travel as private-use characters.
STORABLE = {0xDC00 + byte: 0xEF00 + byte for byte in range(0x80, 0x100)}
NATIVE = {private: surrogate for surrogate, private in STORABLE.items()}
GONE = (FileNotFoundError, NotADirectoryError)


class LocalStore(Store):
    """An open local folder. No path may leave it through a link, or reach what is reserved in it."""

    def __init__(self, address: Address) -> None:
        self.name = address.name
        self.root = Path(address.root).resolve()
        self.reserved = ReservedPaths(self.root, address.reserved())

    def close(self) -> None:
        pass

    def check(self) -> None:
        if what := self.reserved.reserved_at(str(self.root)):
            raise UnavailableError(f"{self.root} is {what}, so it cannot be the location {self.name!r}.")
        try:
            os.scandir(self.root).close()
        except OSError as error:
            raise self._unreadable(self.root, error) from None

    def local_path(self, path: str) -> Path:
        place = self.root / clean_path(path).translate(NATIVE)
        check_names(path)
        real = os.path.realpath(place)
        if not Path(real).is_relative_to(self.root):
            raise DataError(f"{path!r} leads out of the location {self.name!r} through a link.")
        if what := self.reserved.reserved_at(real):
            raise DataError(f"{path!r} is {what}, so no process may read or write it. Choose another path.")
        return place

    def scan(self, wants_file: Callable[[str], bool], wants_folder: Callable[[str], bool]) -> Iterator[FileInfo]:
        self.check()
        root = str(self.root)
        followed: set[str] = set()

        def relative(path: str) -> str:
            return path[len(root) :].replace(os.sep, "/").lstrip("/").translate(STORABLE)

        def is_wanted(entry: os.DirEntry[str]) -> bool:
            wants = wants_folder if entry.is_dir() else wants_file
            if not wants(relative(entry.path)) or self.reserved.reserved_at(entry.path):
                return False
            if not is_link(entry):
                return True
            # A link must neither lead outside, nor offer the same file a second time.
            target = os.path.realpath(entry.path)
            if not Path(target).is_relative_to(root) or target in followed or wants(relative(target)):
                return False
            followed.add(target)
            return not self.reserved.reserved_at(target)

        def wanted_in(folder: str) -> Iterator[os.DirEntry[str]]:
            with contextlib.suppress(*GONE), self._reading(folder), os.scandir(folder) as entries:
                yield from filter(is_wanted, entries)

        folders = [root]
        while folders:
            # A snapshot holds all that it is given, so a large folder goes in slices.
            for entries in in_groups(wanted_in(folder := folders.pop())):
                for path, found, born_ns in self._snapshot(folder, entries):
                    if stat.S_ISDIR(found.st_mode):
                        folders.append(path)
                    elif stat.S_ISREG(found.st_mode):
                        yield _info(relative(path), found, born_ns)

    def _snapshot(
        self, folder: str, entries: list[os.DirEntry[str]]
    ) -> Iterator[tuple[str, os.stat_result, int | None]]:
        """Gives the path, the status and the time of birth of those entries of a folder that are still there."""

        # watchdog passes over what it cannot read, so faults are raised as errors that it does not know.
        def stat_of(path: str) -> os.stat_result:
            with self._reading(path):
                return os.stat(path)  # noqa: PTH116

        try:
            snapshot = DirectorySnapshot(folder, recursive=False, stat=stat_of, listdir=lambda _: iter(entries))
        except GONE:
            self.check()
            return
        for path in snapshot.paths - {folder}:
            yield str(path), snapshot.stat_info(path), snapshot.birthtime(path)

    def stat(self, path: str) -> FileInfo | None:
        if unfit_name(clean_path(path)):
            return None
        try:
            with self._reading(path):
                found = self.local_path(path).stat()
        except GONE:
            self.check()
            return None
        return _info(path, found) if stat.S_ISREG(found.st_mode) else None

    @contextlib.contextmanager
    def fetch(self, path: str, scratch: Path) -> Iterator[Path]:
        yield self.local_path(path)

    @contextlib.contextmanager
    def create(self, path: str, scratch: Path, like: str = "") -> Iterator[Path]:
        place = self._with_folders(path)
        if like:
            # Until it has that file's permissions, it may be read by nobody else.
            place.touch(0o600)
        yield place
        with place.open("r+b") as file:
            if like:
                copy_access(self.local_path(like), place)
            os.fsync(file.fileno())
        sync_folder(place.parent)

    def rename(self, path: str, to: str) -> None:
        source, target = self.local_path(path), self._with_folders(to)
        despite_scanners(source.replace, target)
        for folder in {target.parent, source.parent}:
            sync_folder(folder)

    def delete(self, path: str) -> None:
        with contextlib.suppress(*GONE):
            self.local_path(path).unlink()

    def _with_folders(self, path: str) -> Path:
        """The file's place, with the folders above it made."""
        # The root is never made: a share that is not mounted must not turn into a local folder.
        self.check()
        place = self.local_path(path)
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    @contextlib.contextmanager
    def _reading(self, path: str) -> Iterator[None]:
        """Turns a failure to read into an UnavailableError. That a file is gone is left to the caller."""
        try:
            yield
        except GONE:
            raise
        except OSError as error:
            raise self._unreadable(path, error) from None

    def _unreadable(self, path: str | Path, error: OSError) -> UnavailableError:
        return UnavailableError(
            f"Cannot read {str(path).translate(STORABLE)} (location {self.name!r}): {error.strerror}."
        )


def _info(path: str, found: os.stat_result, born_ns: int | None = None) -> FileInfo:
    # The change time shows new content that was copied in under the old size and modification time.
    tag, identity = str(found.st_ctime_ns), (found.st_dev, found.st_ino)
    return FileInfo(path, found.st_size, found.st_mtime_ns, born_ns or found.st_ctime_ns, tag, identity)
