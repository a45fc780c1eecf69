"""The size check: a file is stable once enough looks in a row, far enough apart, have found the same version.

The monitor makes it before it starts a run, a run before it makes jobs, and a job for files that changed after that.
"""

from collections.abc import Mapping
from datetime import datetime

from processes.definitions.shapes import SizeCheck
from processes.models.progress import Sighting

# By whatever tells the files apart.
Sightings = Mapping[str, Sighting]


def look(
    earlier: Sightings, versions: Mapping[str, str], check: SizeCheck, now: datetime, number: int = 0
) -> dict[str, Sighting]:
    """Adds one look, which found these versions, to the earlier ones. Files that it did not find are forgotten."""
    sightings = {}
    for name, version in versions.items():
        before = earlier.get(name)
        if before is None or before.version != version:
            sightings[name] = Sighting(version, 0, before.first_look if before else number, now + check.every)
        elif before.due is None or before.due <= now:
            sightings[name] = Sighting(version, before.checks + 1, before.first_look, now + check.every)
        else:
            sightings[name] = before
    return sightings


def unstable(sightings: Sightings, check: SizeCheck) -> dict[str, Sighting]:
    return {name: each for name, each in sightings.items() if each.checks < check.times}


def next_look(sightings: Sightings, check: SizeCheck) -> datetime | None:
    """When a look would next count. None if all the files are stable."""
    return min((each.due for each in unstable(sightings, check).values() if each.due), default=None)


def reason_to_wait(sightings: Sightings, check: SizeCheck) -> str:
    """Names the file that has furthest to go. `sightings` are by path."""
    path = min(sightings, key=lambda path: sightings[path].checks)
    return f"Checking that {path} has stopped changing ({sightings[path].checks} of {check.times})."
