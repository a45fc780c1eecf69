"""The files inside OpenPGP messages, and inside .gz and .zip archives, which are unpacked as they are read."""

import gzip
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from exports import openpgp
from exports.common.endings import without_pgp
from exports.common.errors import DataError
from processes.extract.contract import Envelope, Limits, Source
from processes.extract.file_kinds import GZIP, ZIP, Kind, kind_in
from processes.extract.zip_entries import chosen, open_entry, unlocked

MAX_NESTING = 3
# What Finder and Explorer add to an archive on their own.
SYSTEM_FILES = {"__macosx", ".ds_store", "thumbs.db", "desktop.ini"}
# What belongs to a .dbf of the same name: its memos, its code page, its indexes, and the rest of a shapefile.
SIDE_FILES = (
    ".dbt",
    ".fpt",
    ".cpg",
    ".mdx",
    ".cdx",
    ".ndx",
    ".ntx",
    ".idx",
    ".shp",
    ".shx",
    ".prj",
    ".sbn",
    ".sbx",
    ".qix",
    ".shp.xml",
)
DAMAGE_ERRORS = (zlib.error, lzma.LZMAError, EOFError, NotImplementedError, OSError, ValueError)
# The most that deflate can pack, and more than real files reach.
DEFLATE_RATIO = 1032
SUSPECT_RATIO = 50
# So much of a file, packed so tightly, is taken to speak for the rest.
BOMB_BYTES, BOMB_RATIO = 256 * 1024**2, 200


@dataclass(frozen=True)
class Member(Source):
    """A file inside the archive at `path`."""

    opener: Callable[[], AbstractContextManager[Any]]
    # Its name without `.gz`, which gives the extension.
    inner_name: str


@dataclass(frozen=True)
class Decrypted(Member):
    """The content of an OpenPGP message, which lies at `path` for as long as it is read."""


class _Unpacking:
    """How one archive is opened, and the bytes that it may still unpack to, with all the archives inside it."""

    def __init__(self, limit: int, envelope: Envelope, scratch: Path | None) -> None:
        self.limit = self.left = limit
        self.envelope, self.scratch = envelope, scratch

    def check(self, size: int) -> None:
        """Refuse a size that is more than is left."""
        if size > self.left:
            raise DataError(f"The archive unpacks to more than the limit of {self.limit:,} bytes.")


def members(source: Source, limits: Limits, scratch: Path | None = None) -> Generator[Source, None, None]:
    """Yield the file itself, or the files in it if it is an archive. Each can be read only until the next is taken."""
    unpacking = _Unpacking(limits.unpacked_bytes, source.envelope or Envelope(), scratch)
    with decrypted(source, limits, scratch) as plain, closing(_members(plain, unpacking, 0)) as files:
        for file in files:
            yield file if file.password == source.password else replace(file, password=source.password)


@contextmanager
def decrypted(source: Source, limits: Limits, scratch: Path | None = None) -> Iterator[Source]:
    """Give the file itself or, if its input has `decrypt`, its content, once all of that has been verified."""
    if not (source.envelope and source.envelope.decryption):
        yield source
        return
    name = without_pgp(source.name)
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        path = _named_like(name, folder)
        openpgp.decrypt(source.path, path, source.envelope.decryption, limits.unpacked_bytes)
        yield Decrypted(path, source.name, partial(path.open, "rb"), name)


def inner_name(source: Source) -> str:
    """The name that gives a file's extension, which for a packed file is its name without `.gz`."""
    return source.inner_name if isinstance(source, Member) else source.name


def open_bytes(source: Source) -> AbstractContextManager[IO[bytes]]:
    """Open a file, or a member of an archive. A member can only be read from its start to its end."""
    return source.opener() if isinstance(source, Member) else source.path.open("rb")


def kind_of_file(source: Source) -> Kind | None:
    with open_bytes(source) as file:
        return kind_in(file)


@contextmanager
def on_disk(source: Source, scratch: Path | None = None) -> Iterator[Source]:
    """Give the same bytes as a real file, for readers that seek. A member is unpacked into `scratch`."""
    if not isinstance(source, Member):
        yield source
        return
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        path = source.path if isinstance(source, Decrypted) else _named_like(source.inner_name, folder)
        if path != source.path:
            with source.opener() as packed, path.open("wb") as plain:
                shutil.copyfileobj(packed, plain)
        yield Source(path, source.inner_name, beside=source.beside, password=source.password)


def _named_like(name: str, folder: str) -> Path:
    suffix = PurePosixPath(name).suffix
    return Path(folder, f"member{suffix if suffix[1:].isalnum() else ''}")


def _members(source: Source, unpacking: _Unpacking, depth: int) -> Generator[Source, None, None]:
    name = inner_name(source)
    if not name.lower().endswith((".gz", ".zip")):
        yield source
    elif (kind := kind_of_file(source)) not in (None, ZIP, GZIP) and kind:
        raise DataError(f"It is named as an archive, but is none. Give it its real extension. {kind.refusal()}")
    elif depth == MAX_NESTING:
        raise DataError(f"Archives are nested more than {MAX_NESTING} deep. Unpack the outer ones first.")
    elif name.lower().endswith(".gz"):
        if not isinstance(source, Member):
            with _damage_as_data_error():
                _refuse_bomb(source.path, unpacking)
        member = Member(source.path, source.name, partial(_open_gzip, source, unpacking), name[: -len(".gz")])
        yield from _members(member, unpacking, depth + 1)
    else:
        yield from _zip_members(source, unpacking, depth)


def _zip_members(source: Source, unpacking: _Unpacking, depth: int) -> Iterator[Source]:
    """Yield the files in a zip. Their stated sizes are checked against the limit before any is read."""
    with on_disk(source, unpacking.scratch) as plain, plain.path.open("rb") as file:
        with _damage_as_data_error():
            archive = unlocked(file, unpacking.envelope.password)
        entries = [
            entry
            for entry in archive.infolist()
            if not entry.filename.endswith("/") and SYSTEM_FILES.isdisjoint(entry.filename.lower().split("/"))
        ]
        if not entries:
            raise DataError("The archive is empty.")
        wanted = entries if depth else chosen(entries, unpacking.envelope.member)
        unpacking.check(sum(entry.file_size for entry in wanted))
        by_name = {entry.filename.lower(): entry for entry in entries}
        sides = {name[:-4] + ending for name in by_name if name.endswith(".dbf") for ending in SIDE_FILES}

        def member(entry: zipfile.ZipInfo) -> Member:
            name = f"{source.name}/{entry.filename}"
            opener, stem = partial(_open_entry, archive, entry, unpacking), entry.filename.lower().rpartition(".")[0]
            return Member(source.path, name, opener, name, beside=lambda ending: named(stem + ending))

        def named(name: str) -> Member | None:
            return member(by_name[name]) if name in by_name else None

        for entry in wanted:
            if entry.filename.lower() not in sides:
                yield from _members(member(entry), unpacking, depth + 1)


@contextmanager
def _open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, unpacking: _Unpacking) -> Iterator["_LimitedStream"]:
    with _damage_as_data_error():
        stream = open_entry(archive, entry, unpacking.envelope.password)
    with stream:
        yield _LimitedStream(stream, unpacking)


@contextmanager
def _open_gzip(source: Source, unpacking: _Unpacking) -> Iterator["_LimitedStream"]:
    with open_bytes(source) as packed, gzip.GzipFile(fileobj=packed, mode="rb") as stream:
        yield _LimitedStream(stream, unpacking)


class _LimitedStream:
    """Unpacked bytes, counted against the archive's limit as they are read."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile, unpacking: _Unpacking) -> None:
        self._stream = stream
        self._unpacking = unpacking

    def read(self, size: int) -> bytes:
        with _damage_as_data_error():
            data = self._stream.read(size)
        self._unpacking.check(len(data))
        self._unpacking.left -= len(data)
        return data


def _refuse_bomb(path: Path, unpacking: _Unpacking) -> None:
    """Refuse a .gz that would unpack past the limit. It states no size, so one that swells unusually is measured."""
    size = path.stat().st_size
    if size * DEFLATE_RATIO <= unpacking.limit:
        return
    with path.open("rb") as packed, gzip.GzipFile(fileobj=packed, mode="rb") as stream:
        while stream.read(1024**2) and stream.tell() > packed.tell() * SUSPECT_RATIO:
            unpacking.check(stream.tell())
            ratio = stream.tell() // packed.tell()
            if stream.tell() >= BOMB_BYTES and ratio >= BOMB_RATIO and size * ratio > unpacking.limit:
                raise DataError(
                    f"The archive swells {ratio:,} times, and so would pass the limit of {unpacking.limit:,} bytes."
                )


@contextmanager
def _damage_as_data_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # pyzipper has its own copy of zipfile's error.
        if not isinstance(error, DAMAGE_ERRORS) and type(error).__name__ != "BadZipFile":
            raise
        raise DataError(f"The archive is damaged, cut short or of an unknown kind: {error}.") from None
