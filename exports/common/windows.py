"""The rules for files that only Windows has. Elsewhere these functions change nothing."""

import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

from exports.common.errors import DataError

ON_WINDOWS = sys.platform == "win32"
JUNCTION_TAG = 0xA0000003
ACCESS_DENIED, SHARING_VIOLATION = 5, 32
PAUSES = (0.01, 0.05, 0.1, 0.25, 0.5, 1.0)
# A colon would hide the content in a stream of another file, a last dot or space is dropped, and the rest are devices.
UNFIT_NAME = re.compile(r'.*[<>:"|?*\x00-\x1f].*|.*[. ]|(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\..*)?', re.I | re.S)


def unfit_name(path: str) -> str | None:
    """Finds the part of a relative path that Windows would take for another file, or for none."""
    names = re.split(r"[/\\]", path) if ON_WINDOWS else ()
    return next((name for name in names if name != "." and UNFIT_NAME.fullmatch(name)), None)


def check_names(path: str) -> None:
    if name := unfit_name(path):
        raise DataError(
            f'Windows allows no file or folder named {name!r}. A name may not hold any of < > : " | ? *, '
            "end in a dot or a space, or be that of a device such as CON or NUL."
        )


def is_link(entry: os.DirEntry[str]) -> bool:
    """Whether it is a symbolic link, or a junction, which Python does not count as one."""
    if ON_WINDOWS and getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) == JUNCTION_TAG:
        return True
    return entry.is_symlink()


def despite_scanners(rename: Callable[[Path], object], target: Path) -> None:
    """Renames a file, trying for two seconds. Virus scanners open each new file, and an open one cannot be renamed."""
    for pause in PAUSES:
        try:
            rename(target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in (ACCESS_DENIED, SHARING_VIOLATION):
                raise
        time.sleep(pause)
    rename(target)
