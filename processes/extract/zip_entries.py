"""Picks a zip's entries by a pattern, and opens those that have a password."""

import contextlib
import zipfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import IO

from exports.common.aes_zips import AES_METHOD, aes_zip
from exports.common.errors import DataError

ENCRYPTED_FLAG = 1
MOST_NAMED = 10
GIVE_PASSWORD = "Give that as the input's `password`."
# The old zip encryption takes a password's bytes as the sender's system had them.
PASSWORD_ENCODINGS = ("utf-8", "cp1252", "cp850")


def unlocked(file: IO[bytes], password: str) -> zipfile.ZipFile:
    """Open a zip with the library that its encryption needs."""
    archive = zipfile.ZipFile(file)
    has_aes = any(entry.compress_type == AES_METHOD for entry in archive.infolist())
    return aes_zip(file, "r", password) if has_aes and password else archive


def chosen(entries: Sequence[zipfile.ZipInfo], pattern: str) -> Sequence[zipfile.ZipInfo]:
    """Give the entries whose path or name matches, in any letter case and with or without a last .gz."""

    def matches(entry: zipfile.ZipInfo) -> bool:
        path = entry.filename.lower().replace("\\", "/")
        names = (path, path.rpartition("/")[2])
        return any(fnmatchcase(each, pattern.lower()) for name in names for each in (name, name.removesuffix(".gz")))

    found = list(filter(matches, entries)) if pattern else entries
    if not found:
        names = ", ".join(entry.filename for entry in entries[:MOST_NAMED])
        more = f" and {len(entries) - MOST_NAMED:,} more" if len(entries) > MOST_NAMED else ""
        raise DataError(f"No file in the archive matches the input's `member`, {pattern}. It has {names}{more}.")
    return found


def open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, password: str) -> IO[bytes]:
    if not entry.flag_bits & ENCRYPTED_FLAG:
        return archive.open(entry)
    if not password:
        raise DataError(f"It has a password. {GIVE_PASSWORD}")
    for encoding in PASSWORD_ENCODINGS:
        try:
            with contextlib.suppress(UnicodeEncodeError):
                return archive.open(entry, pwd=password.encode(encoding))
        except NotImplementedError:
            raise
        except RuntimeError:
            continue
    raise DataError("The input's `password` does not open it.")
