"""The order in which a group of files is read."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from exports.common.errors import DataError, SettingError
from exports.locations import FileInfo

DIRECTIVES = {"Y": r"\d{4}", "j": r"\d{3}", "b": "[A-Za-z]{3}", "B": "[A-Za-z]{3,9}"} | dict.fromkeys(
    "ymdHMS", r"\d{2}"
)


@functools.lru_cache(maxsize=256)
def timestamp_pattern(time_format: str) -> re.Pattern[str]:
    directives = re.findall("%(.?)", time_format)
    if not directives or len(set(directives)) < len(directives) or not set(directives) <= set(DIRECTIVES):
        raise SettingError("Give the timestamp as it stands in the names, from %Y %y %m %b %B %d %j %H %M %S.")
    parts = re.sub("%(.)|.", lambda part: DIRECTIVES[part[1]] if part[1] else re.escape(part[0]), time_format)
    return re.compile(f"(?=({parts}))", re.IGNORECASE)


def in_order(files: Iterable[FileInfo], sort: str, time_format: str = "", *, strict: bool = True) -> list[FileInfo]:
    """Sorts files as `sort` says. A name that lacks its timestamp is an error if `strict`, and otherwise goes last."""
    by_name = sorted(files, key=lambda file: (file.path.lower(), file.path))
    if sort == "modified":
        return sorted(by_name, key=lambda file: file.modified_ns)
    if sort == "name_timestamp":
        return sorted(by_name, key=lambda file: _timestamp(file.path, time_format, strict))
    return by_name


def times_in_name(path: str, time_format: str, *, alone: bool = False) -> Iterator[datetime]:
    """Finds the timestamps in a file's name. Those that stand `alone` are no part of a longer number."""
    name = path.rpartition("/")[2]
    for found in timestamp_pattern(time_format).finditer(name):
        if not (alone and (name[: found.start()][-1:].isdigit() or name[found.end(1) :][:1].isdigit())):
            with contextlib.suppress(ValueError):
                yield datetime.strptime(found[1], time_format)


def _timestamp(path: str, time_format: str, strict: bool) -> datetime:
    if time := next(times_in_name(path, time_format), None):
        return time
    if not strict:
        return datetime.max  # noqa: DTZ901
    raise DataError(f"{path} has no timestamp like {time_format} in its name. Change sort_format, or narrow the path.")
