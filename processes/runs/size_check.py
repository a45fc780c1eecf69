"""The size check: a file is stable once enough looks in a row, far enough apart, have found the same version, and no
program on this machine has it open for writing.

The monitor makes it before it starts a run, a run before it makes jobs, and a job for files that changed after that.
"""

import contextlib
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cached_property

import psutil
from msgspec import structs

from exports.common.posix import files_being_written
from exports.locations import FileInfo
from processes.definitions.shapes import SizeCheck
from processes.inputs.lookups import digest_of
from processes.models.progress import Sighting
from processes.support.storable import storable

# By whatever tells the files apart.
Sightings = Mapping[str, Sighting]
# A file that stays open is looked at less and less often, since each look of a job is a line of its log.
LOOKS_BEFORE_SLOWING = 10
LONGEST_PAUSE = timedelta(minutes=1)


class Writers:
    """Who has which file open for writing. The system is asked once at most, however many files there are."""

    def __init__(self) -> None:
        self._names: dict[int, str] = {}

    @cached_property
    def _pids(self) -> dict[tuple[int, int], int]:
        return files_being_written()

    def of(self, file: FileInfo) -> str:
        """Names the program. Empty if there is none."""
        pid = self._pids.get(file.identity) if file.identity else None
        if pid is None:
            return ""
        if pid not in self._names:
            name = "a program"
            with contextlib.suppress(psutil.Error):
                name = storable(psutil.Process(pid).name())
            self._names[pid] = f"{name} (PID {pid})"
        return self._names[pid]


def look(
    earlier: Sightings,
    files: Mapping[str, FileInfo],
    check: SizeCheck,
    now: datetime,
    writers: Writers,
    number: int = 0,
) -> dict[str, Sighting]:
    """Adds one look, which found these files, to the earlier ones. Files that it did not find are forgotten."""
    sightings = {}
    for name, file in files.items():
        before, version, writer = earlier.get(name), file.version, writers.of(file)
        if before is None or before.version != version:
            sightings[name] = Sighting(version, 0, before.first_look if before else number, now + check.every, writer)
        elif before.due is None or before.due <= now:
            pause = _pause(check, before.checks) if writer else check.every
            sightings[name] = Sighting(version, before.checks + 1, before.first_look, now + pause, writer)
        else:
            sightings[name] = structs.replace(before, writer=writer)
    return sightings


def as_one(files: Mapping[str, FileInfo], writers: Writers) -> FileInfo | None:
    """Stands for all these files, with a version that changes if any comes, goes or changes. None if one is open."""
    if any(map(writers.of, files.values())):
        return None
    digests = (int(digest_of(f"{name}\n{file.version}"), 16) for name, file in files.items())
    return FileInfo("", len(files), 0, tag=f"{sum(digests):x}")


def _pause(check: SizeCheck, checks: int) -> timedelta:
    return max(check.every, min(check.every * (checks / LOOKS_BEFORE_SLOWING), LONGEST_PAUSE))


def unstable(sightings: Sightings, check: SizeCheck) -> dict[str, Sighting]:
    return {name: each for name, each in sightings.items() if each.checks < check.times or each.writer}


def next_look(sightings: Sightings, check: SizeCheck) -> datetime | None:
    """When a look would next count. None if all the files are stable."""
    return min((each.due for each in unstable(sightings, check).values() if each.due), default=None)


def reason_to_wait(sightings: Sightings, check: SizeCheck) -> str:
    """Names a file that is open, or else the one that has furthest to go. `sightings` are by path."""
    if opened := [path for path, each in sightings.items() if each.writer]:
        path = min(opened)
        more = f" So are {len(opened) - 1:,} more." if len(opened) > 2 else " So is one more." if opened[1:] else ""
        return f"Waiting for {sightings[path].writer} to close {path}, which is open for writing.{more}"
    path = min(sightings, key=lambda path: sightings[path].checks)
    return f"Checking that {path} has stopped changing ({sightings[path].checks} of {check.times})."
