"""Finds the stopped jobs whose files had no readable row, and have been sent again since.

A mended file is otherwise known by the rows that it shares with the bad one, and these have none to share.
"""

from processes.definitions.snapshots import load_snapshot
from processes.loads.days import WRITTEN_DATE
from processes.loads.states import LOADS
from processes.macros.naming import FIXED_MACROS, INPUT_MACROS, macros_in
from processes.models import Job, JobState, Load, LoadState
from processes.models.handler_keys import PROJECT


def jobs_made_needless(job: Job) -> list[Job]:
    """Gives the suspended jobs that this one, which has succeeded, has left nothing to deliver."""
    if job.handler != PROJECT:
        return []
    keys = load_snapshot(job.snapshot_id).identities["projects"].values()
    held = [load for key in keys for load in LOADS.all(state=LoadState.HELD, project_key=key) if not load.hashed]
    if not held:
        return []
    own = job.loads.filter(state=LoadState.DELIVERED, has_rows=True).exclude(file="")
    delivered = {(load.project_key, load.origin): load for load in own}
    numbers = {load.job_id for load in held if (load.project_key, load.origin) in delivered}
    return [
        other
        for other in Job.objects.filter(pk__in=numbers, state=JobState.SUSPENDED)
        if all(
            _stands_in(delivered.get((load.project_key, load.origin)), load, other)
            for load in other.loads.filter(state__in=(LoadState.HELD, LoadState.PARTIAL))
        )
    ]


def _stands_in(later: Load | None, load: Load, job: Job) -> bool:
    """Whether a load makes up for the job's. The next day's file under the same name leaves a day's rows missing."""
    is_unreadable = load.hashed == 0 or (load.hashed is None and job.item_at_fault == load.file)
    if not (later and later.pk > load.pk and load.state == LoadState.HELD and is_unreadable):
        return False
    if later.date == load.date or WRITTEN_DATE.search(load.file):
        return True
    exports = load_snapshot(job.snapshot_id).process.project(load.project).exports
    return bool(exports) and all(
        each.mode == "overwrite" and macros_in(each.destination) <= FIXED_MACROS | INPUT_MACROS for each in exports
    )
