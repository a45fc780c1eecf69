"""Changes a job's state, by a conditional UPDATE that leaves an event.

Callers hold the job's lock, except for a claim. After ending a job they call `lifecycle.advancing.after_job`.
"""

from collections.abc import Sequence

from django.db import connection, transaction
from django.utils import timezone

from exports.common.groups import in_groups
from exports.models.statements import Statement, insert
from processes.models import Event, Hold, Job, JobState, WaitsFor
from processes.models.queries import first_of, insert_copies
from processes.models.states import ACTIVE_JOBS, check_transition
from processes.support import wakeups
from processes.support.storable import storable

JOBS = Statement(Job.objects.order_by())
_HELD = Statement(Hold.objects.values_list("resource", flat=True))


class FencedOut(BaseException):
    """The job is no longer this worker's. It is no Exception, so that a handler's `except` lets it pass."""


def event_for(job: Job, message: str, level: str = Event.Level.INFO, state: str = "") -> Event:
    return Event(run_id=job.run_id, job_id=job.pk, message=storable(message), level=level, state=state)


def move(job: Job, state: JobState, message: str, level: str = Event.Level.INFO, /, **fields: object) -> bool:
    """Puts a job in a new state. False, and no change, if it is no longer as it was loaded."""
    check_transition(JobState(job.state), state)
    has_ended = state not in ACTIVE_JOBS
    fields = {"state": state, "reason": "", "waits_for": "", "next_check_at": None} | fields
    fields["finished_at"] = timezone.now() if has_ended else None
    if state != JobState.RUNNING:
        fields |= {"node_id": None, "deadline": None, "cancel_requested": False}
    if state in (JobState.SUCCEEDED, JobState.CANCELLED):
        fields["fingerprint"] = ""
    was_running = job.state == JobState.RUNNING
    if not JOBS.update(fields, pk=job.pk, state=job.state, claim=job.claim):
        return False
    for name, value in fields.items():
        setattr(job, name, value)
    insert([event_for(job, message, level, state)])
    if was_running:
        release_holds(job)
    if state == JobState.QUEUED or job.next_check_at:
        wakeups.wake(wakeups.JOBS)
    return True


def enqueue(job: Job, message: str = "Queued.", /, **fields: object) -> bool:
    return move(job, JobState.QUEUED, message, **fields)


def enqueue_all(jobs: Sequence[Job]) -> None:
    """Queues jobs that wait for their turn, of which there may be thousands."""
    for some in in_groups(jobs, 500):
        queued = {"state": JobState.QUEUED, "reason": "", "waits_for": ""}
        JOBS.update(queued, pk__in=[job.pk for job in some], state=JobState.WAITING)
    if jobs:
        event = event_for(jobs[0], "Queued.", state=JobState.QUEUED)
        insert_copies(event, ["run_id", "job_id"], ((job.run_id, job.pk) for job in jobs))
        wakeups.wake(wakeups.JOBS)


def wait(job: Job, reason: str, /, **fields: object) -> bool:
    """Leaves the job waiting, until the time `next_check_at` or for what `waits_for` names."""
    reason = storable(reason)
    return move(job, JobState.WAITING, reason, reason=reason, **fields)


def succeed(job: Job, **fields: object) -> bool:
    message = "Nothing new to do." if fields.get("found_nothing") else "Succeeded."
    return move(job, JobState.SUCCEEDED, message, **{"error": "", "details": None, "phase": "", **fields})


def suspend(job: Job, error: str, **fields: object) -> bool:
    return move(job, JobState.SUSPENDED, error, Event.Level.ERROR, error=storable(error), **fields)


def quarantine(job: Job, message: str, **fields: object) -> bool:
    return move(job, JobState.QUARANTINED, message, Event.Level.ERROR, **{"held_for": "", **fields})


def cancel(job: Job, message: str = "Cancelled.") -> bool:
    return move(job, JobState.CANCELLED, message, Event.Level.WARNING, held_for="")


def release_holds(job: Job) -> None:
    resources = _HELD.all(job=job.pk)
    if resources:
        Hold.objects.filter(job=job).delete()
    for resource in resources:
        wake_next_for(resource)


def wake_if_free(resource: str) -> None:
    if not Hold.objects.filter(resource=resource).exists():
        with transaction.atomic():
            wake_next_for(resource)


def wake_next_for(resource: str) -> None:
    """Queues the best job that waits for a resource. Only one, since the others would find it taken again."""
    waiting = Job.objects.filter(state=JobState.WAITING, waits_for=WaitsFor.RESOURCE + resource)
    if connection.features.has_select_for_update:
        # It may be of another process, whose lock we do not hold.
        waiting = waiting.select_for_update(skip_locked=True, no_key=True)
    if job := first_of(waiting.order_by("-priority", "process_priority", "id")):
        enqueue(job, "What it waited for is free.")
