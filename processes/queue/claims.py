"""Takes the best job that may start now."""

from dataclasses import dataclass
from datetime import datetime

from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from processes.journal.notes import note_start
from processes.models import Job, JobState, Node, Queue
from processes.queue import transitions
from processes.queue.hours import opening_of
from processes.support.locks import job_lock

CLAIM_ORDER = ("-priority", "process_priority", "id")


@dataclass(frozen=True)
class Scope:
    """The work that a node takes on: everything, some queues, or what one command is waiting for."""

    queues: tuple[str, ...] = ()
    # This run, and the runs of its process that are ahead of it.
    process: int | None = None
    run: int | None = None
    # This job and its descendants.
    job: int | None = None

    @property
    def is_temporary(self) -> bool:
        return bool(self.run or self.job)

    def runs(self, prefix: str = "") -> Q:
        if not self.run:
            return Q()
        is_ahead = Q(**{f"{prefix}id__lte": self.run}) | Q(**{f"{prefix}has_turn": True})
        return Q(**{f"{prefix}process": self.process}) & is_ahead

    def jobs(self) -> QuerySet[Job]:
        return Job.objects.filter(Q(pk=self.job) | Q(root=self.job) if self.job else self.runs("run__"))


EVERYTHING = Scope()


def wake_due(scope: Scope = EVERYTHING) -> datetime | None:
    """Queues the jobs whose time has come, and tells when the next one's does."""
    timed = scope.jobs().filter(next_check_at__isnull=False).order_by("next_check_at")
    while (due := timed.values_list("next_check_at", flat=True).first()) and due <= timezone.now():
        for job in timed.filter(next_check_at__lte=timezone.now())[:100]:
            with job_lock(job):
                transitions.enqueue(job, "Its time has come.")
    return due


def open_queues_with_work(scope: Scope) -> list[tuple[Queue, int | None]]:
    """Lists the open queues that have room and a queued job, with their limits, the best job's first.

    It takes no lock, so idle workers hold up nobody.
    """
    now = timezone.now()
    found = []
    for queue in Queue.objects.filter(name__in=scope.queues) if scope.queues else Queue.objects.all():
        head = _queued(scope, queue).values_list("priority", "process_priority", "id").first()
        if head and (opening := opening_of(queue, now)).is_open and _has_room(queue, opening.limit):
            found.append(((-head[0], *head[1:]), queue, opening.limit))
    return [(queue, limit) for _, queue, limit in sorted(found, key=lambda entry: entry[0])]


def claim_from(queues: list[tuple[Queue, int | None]], node_id: int, worker: str, scope: Scope) -> Job | None:
    """Starts the best job of the first of these queues that still has room and work."""
    for queue, limit in queues:
        with transaction.atomic():
            candidates = _queued(scope, queue).select_related("run").defer("run__progress")
            if connection.features.has_select_for_update:
                # Skipping locked rows alone would let several workers pass the limit together.
                if limit:
                    Queue.objects.select_for_update(no_key=True).get(pk=queue.pk)
                candidates = candidates.select_for_update(skip_locked=True, no_key=True, of=["self"])
            job = candidates.first() if _has_room(queue, limit) else None
            if job and Node.objects.filter(pk=node_id).exists() and _start(job, node_id, worker):
                note_start(job)
                return job
    return None


def claim(node_id: int, worker: str, scope: Scope = EVERYTHING) -> Job | None:
    return claim_from(open_queues_with_work(scope), node_id, worker, scope)


def _queued(scope: Scope, queue: Queue) -> QuerySet[Job]:
    return scope.jobs().filter(state=JobState.QUEUED, queue=queue).order_by(*CLAIM_ORDER)


def _has_room(queue: Queue, limit: int | None) -> bool:
    return limit is None or Job.objects.filter(state=JobState.RUNNING, queue=queue).count() < limit


def _start(job: Job, node_id: int, worker: str) -> bool:
    now = timezone.now()
    attempts = job.attempts + (not job.is_resuming)
    return transitions.move(
        job,
        JobState.RUNNING,
        f"Going on, on {worker}." if job.is_resuming else f"Attempt {attempts} started on {worker}.",
        claim=job.claim + 1,
        attempts=attempts,
        is_resuming=False,
        node_id=node_id,
        worker=worker,
        started_at=job.started_at or now,
        deadline=now + job.time_limit,
    )
