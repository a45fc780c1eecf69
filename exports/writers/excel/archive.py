"""The zip archive that a workbook is."""

import os
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from xml.etree import ElementTree

from exports.common.errors import DataError

CHUNK = 1 << 20
# The header before a part's bytes ends with the lengths of the name and of the extra field that follow it.
LOCAL_HEADER = struct.Struct("<26xHH")
# The flag of a part whose sizes come after its bytes, and not in its header.
SIZES_FOLLOW = 8


@contextmanager
def opened(path: Path) -> Iterator[zipfile.ZipFile]:
    """Opens a workbook's archive to read. Damage that shows while it is open becomes a DataError."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    # Both XML parsers raise a kind of SyntaxError.
    except (zipfile.BadZipFile, zlib.error, EOFError, SyntaxError):
        raise unreadable(path) from None


def unreadable(path: Path) -> DataError:
    return DataError(
        f"{path.name} cannot be read as a workbook: it is damaged, has a password, or is in another format. "
        "Save it from Excel as .xlsx with no password, or move it away."
    )


def created(path: Path) -> zipfile.ZipFile:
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


def copy_packed(source: zipfile.ZipFile, target: zipfile.ZipFile, name: str) -> None:
    """Copies a part as it is packed, which zipfile has no call for."""
    assert source.fp and target.fp
    entry = copy(source.getinfo(name))
    source.fp.seek(entry.header_offset)
    header = source.fp.read(LOCAL_HEADER.size)
    if len(header) < LOCAL_HEADER.size or not header.startswith(b"PK\x03\x04"):
        raise zipfile.BadZipFile
    source.fp.seek(sum(LOCAL_HEADER.unpack(header)), os.SEEK_CUR)
    entry.header_offset, entry.extra = target.fp.tell(), b""
    entry.flag_bits &= ~SIZES_FOLLOW
    target.fp.write(entry.FileHeader())
    left = entry.compress_size
    while left:
        if not (chunk := source.fp.read(min(left, CHUNK))):
            raise zipfile.BadZipFile
        left -= target.fp.write(chunk)
    target.filelist.append(entry)
    target.NameToInfo[name] = entry
    target.start_dir = target.fp.tell()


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
