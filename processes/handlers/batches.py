"""Batches as rows of the Job table: made, listed and marked."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet

from exports.common.groups import in_groups
from exports.common.shortening import first_few
from exports.models import Delivery
from processes.models import Event, HeldFor, Job, JobState
from processes.models.checkpoint import BatchCheckpoint, Checkpoint
from processes.queue.attempt import Attempt
from processes.queue.job_tree import child_of
from processes.support.storable import storable

SAVED_AT_ONCE = 100
MOST_AT_ONCE = 1000


@dataclass(frozen=True)
class Piece:
    """A batch yet to be saved. `data` is what its handler needs."""

    low: object
    high: object
    total: int
    data: object


@dataclass(frozen=True)
class Batch:
    job_id: int
    order: int
    # Both are None for the rows that have no partition value.
    from_value: object
    to_value: object
    total: int
    done: int
    state: str
    # None until a test has been tried.
    test_passed: bool | None
    test_message: str
    error: str

    @property
    def percent(self) -> int:
        return 100 if self.state == JobState.SUCCEEDED else 100 * self.done // max(self.total, self.done, 1)


def is_batch(job: Job) -> bool:
    return job.checkpoint.batch is not None


def batch_of(job: Job) -> BatchCheckpoint:
    """Gives the range and progress of a job that is a batch."""
    assert job.checkpoint.batch is not None
    return job.checkpoint.batch


def batches_of(job: Job) -> list[Batch]:
    """Lists a job's batches in order, with one query."""
    if job.concurrency is None:
        return []
    columns = ("id", "checkpoint", "state", "progress_done", "checks", "error")
    return [
        Batch(
            job_id=job_id,
            order=batch.order,
            from_value=batch.low,
            to_value=batch.high,
            total=batch.total,
            done=done,
            state=state,
            test_passed=checks[0]["passed"] if checks else None,
            test_message=checks[0]["message"] if checks else "",
            error=error,
        )
        for job_id, checkpoint, state, done, checks, error in job.children.order_by("id").values_list(*columns)
        if (batch := checkpoint.batch)
    ]


def own_batches(job: Job) -> list[Job]:
    """Lists the batches of the job's current project. One job may run several projects."""
    return [child for child in job.children.filter(project=job.project).defer("data").order_by("id") if is_batch(child)]


def generate(attempt: Attempt, pieces: Iterable[Piece], concurrency: int, at_once: int, **fields: object) -> int:
    """Saves a batch for each piece, and gives their number.

    None starts until the job waits for them, so a generation that is cut short begins again.
    """
    job, count = attempt.job, 0
    for group in in_groups((batch.pk for batch in own_batches(job)), SAVED_AT_ONCE):
        with attempt.fenced():
            delete_jobs(Job.objects.filter(pk__in=group))
    attempt.save(concurrency=concurrency, phase="Generating batches")
    for some in in_groups(pieces, at_once):
        children = [_child(job, order, piece, fields) for order, piece in enumerate(some, count + 1)]
        with attempt.fenced():
            Job.objects.bulk_create(children)
        count += len(children)
        attempt.progress(count)
    attempt.log(f"Batches generated: {count:,}.")
    attempt.set(phase="Running batches", progress_done=0)
    return count


def delete_jobs(jobs: QuerySet[Job]) -> None:
    Delivery.objects.filter(job_number__in=jobs.values("pk")).delete()
    jobs.delete()


def record_test(attempt: Attempt, label: str, fault: str, *, stops: bool) -> None:
    """Records a batch's test. With `stops`, a fault lets no more batches start, and then suspends their job."""
    job = attempt.job
    order = batch_of(job).order
    message = f"Batch {order} failed its test. {fault}" if fault else f"Batch {order} passed its test."
    message = storable(attempt.secrets.mask(message))
    attempt.log(message, Event.Level.WARNING if fault else Event.Level.INFO)
    check = {"label": label, "passed": not fault, "message": message, "project": job.project}
    with attempt.locked(checks=[check]):
        if fault and stops:
            parent = Job.objects.filter(children=job, held_for="").exclude(state=JobState.CANCELLED)
            parent.update(held_for=HeldFor.CHECK, error=message)


def note_failed_tests(attempt: Attempt, batches: Iterable[Job]) -> None:
    failed = [str(batch_of(batch).order) for batch in batches if batch.checks and not batch.checks[0]["passed"]]
    if failed:
        attempt.log(f"Batches that failed their test: {first_few(failed, 20)}.", Event.Level.WARNING)


def _child(job: Job, order: int, piece: Piece, fields: dict[str, object]) -> Job:
    checkpoint = Checkpoint(batch=BatchCheckpoint(order, piece.low, piece.high, piece.total))
    name = f"{job.name}: batch {order}"
    return child_of(job, name=name, data=piece.data, checkpoint=checkpoint, progress_total=piece.total, **fields)
