"""Zips that are encrypted with AES, which Python's own zipfile cannot open."""

import zipfile
from pathlib import Path
from typing import IO

from exports.common.errors import MissingExtraError

# What such an entry has in the place of its compression method.
AES_METHOD = 99


def aes_zip(file: Path | IO[bytes], mode: str, password: str) -> zipfile.ZipFile:
    try:
        import pyzipper
    except ImportError:
        raise MissingExtraError("A zip that is encrypted with AES", "zip") from None
    archive = pyzipper.AESZipFile(file, mode, encryption=pyzipper.WZ_AES)
    archive.setpassword(password.encode())
    return archive
