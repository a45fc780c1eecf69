"""Reads the listing of an FTP folder, as Unix and Windows servers write it."""

import stat
from dataclasses import dataclass

from ftputil.error import ParserError
from ftputil.stat import MSParser, UnixParser

from exports.locations.sessions import LastingError

ARROW = " -> "


@dataclass(frozen=True, slots=True)
class Entry:
    mode: int = stat.S_IFREG
    size: int = 0
    # Where a link leads.
    target: str | None = None


class _Parser(UnixParser, MSParser):
    """Passes over times. A listing's have no seconds and no zone, and change their form as a file ages."""

    def parse_unix_time(self, *_: object, **__: object) -> tuple[int, int]:
        return 0, 0

    parse_ms_time = parse_unix_time


def entries_of(lines: list[str]) -> dict[str, Entry]:
    """The folder's entries by name. A line that cannot be read raises, since it may be a file."""
    parser, found = _Parser(), []
    for line in lines:
        if parser.ignores_line(line):
            continue
        is_windows, is_link = line[0].isdigit(), line[0] == "l"
        # Only a link's first arrow is no part of a name.
        head, arrow, target = line.partition(ARROW) if is_link else (line.replace(ARROW, "\0" * len(ARROW)), "", "")
        try:
            read = (MSParser if is_windows else UnixParser).parse_line(parser, head)
        except (ParserError, ValueError):
            raise LastingError(f"its listing has a line in an unknown form: {line[:200]!r}") from None
        before = head.removesuffix(read._st_name)
        gap = 0 if is_windows else len(before) - len(before.rstrip(" "))
        name = read._st_name.replace("\0" * len(ARROW), ARROW)
        found.append((gap, name, Entry(read.st_mode, read.st_size or 0, target if arrow else None)))
    # Spaces beyond those that every line has are the start of a name.
    usual = min((gap for gap, _, _ in found), default=0)
    return {" " * (gap - usual) + name: entry for gap, name, entry in found}
