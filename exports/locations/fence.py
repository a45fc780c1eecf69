"""Keeps paths in a local folder away from what is reserved there, such as Automator's own files."""

import os
from collections.abc import Mapping
from pathlib import Path

# By the start of a real path: what lies there, or OPEN. The longest start that fits decides.
Reserved = Mapping[str, str]
OPEN = ""


def whole(path: str | Path) -> str:
    """The start that stands for a file, or a folder with all in it."""
    return _as_prefix(os.path.realpath(path))


class ReservedPaths:
    """The reserved paths under one root. Those above it do not count: whoever put a location there meant it."""

    def __init__(self, root: Path, reserved: Reserved) -> None:
        own = whole(root)
        below = {start: what for start, what in reserved.items() if start.startswith(own)}
        self._rules = sorted(below.items(), key=lambda rule: -len(rule[0]))
        self._open = [start for start, what in below.items() if what == OPEN]

    def reserved_at(self, real_path: str) -> str:
        """What is reserved at this path, if anything. Folders on the way to an open one may be passed through."""
        path = _as_prefix(real_path)
        what = next((what for start, what in self._rules if path.startswith(start)), OPEN)
        return OPEN if what and any(start.startswith(path) for start in self._open) else what


def _as_prefix(path: str) -> str:
    """The path as the start of all paths under it, in one letter case."""
    # Windows, macOS and many shares ignore letter case.
    return path.rstrip(os.sep).casefold() + os.sep
