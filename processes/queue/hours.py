"""Whether a queue is open, and how many of its jobs may run."""

import functools
from dataclasses import dataclass
from datetime import datetime

from processes.models import Queue
from processes.timing.cron import zone_of
from processes.timing.timetable import Timetable


@dataclass(frozen=True)
class Opening:
    is_open: bool
    limit: int | None
    # While it is closed: why, and when it opens, if the clock decides that.
    reason: str = ""
    opens_at: datetime | None = None


def opening_of(queue: Queue, now: datetime) -> Opening:
    """Tells whether a queue is open now, and with which limit, by its pause and its operating hours."""
    if queue.paused:
        return Opening(False, queue.concurrency, f"The queue {queue.name} is paused.")
    minute = now.replace(second=0, microsecond=0)
    entries = [(entry, *_slots_around(entry["cron"], queue.timezone, minute)) for entry in queue.hours]
    # Of two that fired together, the later in the list holds.
    fired = [(last, position, entry) for position, (entry, last, _) in enumerate(entries) if last]
    in_force = max(fired)[2] if fired else {}
    if in_force.get("running", True):
        return Opening(True, in_force.get("concurrency", queue.concurrency))
    opens_at = min((coming for entry, _, coming in entries if coming and entry.get("running", True)), default=None)
    return Opening(False, queue.concurrency, f"The queue {queue.name} is outside its operating hours.", opens_at)


@functools.lru_cache(maxsize=256)
def _slots_around(cron: str, zone: str, minute: datetime) -> tuple[datetime | None, datetime | None]:
    timetable = Timetable(cron, zone_of(zone))
    return timetable.latest_slot(minute), timetable.next_slot(minute)
