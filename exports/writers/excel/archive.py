"""The zip archive that a workbook is."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree

from exports.common.errors import DataError

CHUNK = 1 << 20
WORKBOOK_RELATIONS = "xl/_rels/workbook.xml.rels"


@contextmanager
def opened(path: Path) -> Iterator[zipfile.ZipFile]:
    """Opens a workbook's archive to read. Damage that shows while it is open becomes a DataError."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, ElementTree.ParseError):
        raise unreadable(path) from None


def unreadable(path: Path) -> DataError:
    return DataError(
        f"{path.name} cannot be read as a workbook: it is damaged, has a password, or is in another format. "
        "Save it from Excel as .xlsx with no password, or move it away."
    )


def created(path: Path | BinaryIO) -> zipfile.ZipFile:
    """Opens a new archive to write."""
    # The next levels take twice the time for a tenth less size.
    return zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)


def put(archive: zipfile.ZipFile, name: str, chunks: Iterable[bytes], zip64: bool = False) -> None:
    """Writes one part. It carries no date, so the same rows give the same bytes."""
    size = 0
    with archive.open(name, "w", force_zip64=zip64) as entry:
        for chunk in chunks:
            size += len(chunk)
            if size > zipfile.ZIP64_LIMIT and not zip64:
                raise zipfile.LargeZipFile
            entry.write(chunk)


def copy(source: zipfile.ZipFile, destination: Path, zip64: bool) -> None:
    with created(destination) as target:
        for name in source.namelist():
            put(target, name, chunks_of(source, name), zip64)


def chunks_of(archive: zipfile.ZipFile, name: str, start: int = 0, spare: int = 0) -> Iterator[bytes]:
    """The part's bytes from `start`, without the last `spare`."""
    left = archive.getinfo(name).file_size - start - spare
    with archive.open(name) as entry:
        entry.read(start)
        while left > 0 and (chunk := entry.read(min(left, CHUNK))):
            left -= len(chunk)
            yield chunk


def sheet_names(archive: zipfile.ZipFile) -> list[str]:
    if "xl/workbook.xml" not in archive.namelist():
        raise zipfile.BadZipFile
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    return [sheet.get("name", "") for sheet in workbook.iterfind("{*}sheets/{*}sheet")]
