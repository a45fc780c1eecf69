"""Parents and their children. A parent that waits for them is only a row."""

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from exports.common.groups import in_groups
from processes.models import Event, Job, JobState, WaitsFor
from processes.models.states import ACTIVE_JOBS, RESTARTABLE_JOBS, check_transition
from processes.queue import transitions

INHERITED = (
    "run_id",
    "process_id",
    "snapshot_id",
    "project",
    "user_id",
    "handler",
    "name",
    "queue_id",
    "priority",
    "process_priority",
    "time_limit",
    "max_attempts",
)


def child_of(parent: Job, **fields: object) -> Job:
    """Gives an unsaved child of a job. Once saved, it starts when its parent waits for its children."""
    return Job(
        **{name: getattr(parent, name) for name in INHERITED}
        | {"parent_id": parent.pk, "root_id": parent.root_id or parent.pk}
        | {"state": JobState.WAITING, "waits_for": WaitsFor.TURN, "reason": "Waiting for its turn."}
        | fields
    )


def waiting_their_turn(jobs: QuerySet[Job]) -> QuerySet[Job]:
    return jobs.filter(state=JobState.WAITING, waits_for=WaitsFor.TURN).order_by("id")


def under_way(jobs: QuerySet[Job]) -> QuerySet[Job]:
    """Narrows jobs to the active ones that wait neither for their turn nor for prerequisites."""
    return jobs.filter(state__in=ACTIVE_JOBS).exclude(waits_for__in=(WaitsFor.TURN, WaitsFor.PREREQUISITES)).order_by()


def start_children(parent: Job) -> bool:
    """Queues the children whose turn it is, and tells whether any is under way."""
    children = parent.children.all()
    if not (parent.stop_requested or parent.held_for):
        room = None if parent.concurrency is None else max(parent.concurrency - under_way(children).count(), 0)
        transitions.enqueue_all(list(waiting_their_turn(children).only("id", "run_id")[:room]))
    return under_way(children).exists()


def error_of_children(parent: Job) -> str | None:
    """Says what stopped the first child that needs a restart, if there is one."""
    failed = parent.children.filter(state__in=RESTARTABLE_JOBS).order_by("id").first()
    if failed is None:
        return None
    if failed.children.exists():
        return failed.error
    return f"{failed.name} (job {failed.pk}): {failed.error or failed.state}"


def afresh() -> dict[str, object]:
    """Gives the column values that a restart resets."""
    flags = dict.fromkeys(("stop_requested", "is_resuming", "found_nothing"), False)
    return flags | {
        "error": "",
        "details": None,
        "held_for": "",
        "item_at_fault": "",
        "interruptions": 0,
        "retries": {},
    }


def reopen_children(job: Job, message: str) -> None:
    """Reopens a job's stopped descendants. Each goes on when its parent has come back to waiting for it."""
    stopped = job.children.filter(state__in=RESTARTABLE_JOBS)
    reopen_leaves(stopped, message)
    for child in stopped:
        transitions.wait(child, message, waits_for=WaitsFor.TURN, **afresh())
        reopen_children(child, message)


def cancel_leaves(jobs: QuerySet[Job], message: str) -> list[int]:
    """Cancels those of these jobs that have no children and are not running, and gives their numbers."""
    idle = jobs.exclude(state=JobState.RUNNING)
    return _move_leaves(idle, JobState.CANCELLED, message, finished_at=timezone.now(), held_for="")


def reopen_leaves(jobs: QuerySet[Job], message: str, **fields: object) -> None:
    _move_leaves(jobs, JobState.WAITING, message, waits_for=WaitsFor.TURN, reason=message, **afresh() | fields)


def _move_leaves(jobs: QuerySet[Job], state: JobState, message: str, **fields: object) -> list[int]:
    """Moves those of these jobs that have no children, of which there may be thousands.

    No `after_job` follows, so the caller moves their parent or run on.
    """
    leaves = list(jobs.filter(~Exists(Job.objects.filter(parent=OuterRef("pk")))).only("id", "run_id", "state"))
    for old in {job.state for job in leaves}:
        check_transition(JobState(old), state)
    fields = {"state": state, "reason": "", "waits_for": "", "next_check_at": None, "finished_at": None} | fields
    for some in in_groups(leaves, 500):
        jobs.filter(pk__in=[job.pk for job in some]).update(**fields)
        Event.objects.bulk_create([transitions.event_for(job, message, state=state) for job in some])
    return [job.pk for job in leaves]
