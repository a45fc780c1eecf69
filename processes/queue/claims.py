"""Takes the best job that may start now."""

import functools
from dataclasses import dataclass
from datetime import datetime

from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from exports.models.statements import Statement
from processes.journal.notes import note_start
from processes.models import Job, JobState, Node, Queue, Run
from processes.queue import transitions
from processes.queue.fairness import Fairness
from processes.queue.hours import opening_of
from processes.support.locks import job_lock

CLAIM_ORDER = ("-priority", "process_priority", "id")
_QUEUES = Statement(Queue.objects.all())
_NODES = Statement(Node.objects.order_by().values_list("pk", flat=True))
_RUNS = Statement(Run.objects.order_by().defer("progress"))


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


class _Statements:
    """What the workers of one scope ask all the time."""

    def __init__(self, scope: Scope) -> None:
        self.timed = scope.jobs().filter(next_check_at__isnull=False).order_by("next_check_at")
        self.next_time = Statement(self.timed.values_list("next_check_at", flat=True))
        queued = scope.jobs().filter(state=JobState.QUEUED).order_by(*CLAIM_ORDER)
        self.head = Statement(queued.values_list("priority", "process_priority", "id"))
        if connection.features.has_select_for_update:
            queued = queued.select_for_update(skip_locked=True, no_key=True, of=["self"])
        self.best = Statement(queued)


_statements = functools.lru_cache(maxsize=4)(_Statements)


def wake_due(scope: Scope = EVERYTHING) -> datetime | None:
    """Queues the jobs whose time has come, and tells when the next one's does."""
    statements = _statements(scope)
    while (due := statements.next_time.first()) and due <= timezone.now():
        for job in statements.timed.filter(next_check_at__lte=timezone.now())[:100]:
            with job_lock(job):
                transitions.enqueue(job, "Its time has come.")
    return due


def open_queues_with_work(scope: Scope) -> list[tuple[Queue, int | None]]:
    """Lists the open queues that have room and a queued job, with their limits, the best job's first.

    It takes no lock, so idle workers hold up nobody.
    """
    now = timezone.now()
    found = []
    for queue in _QUEUES.all(name__in=scope.queues) if scope.queues else _QUEUES.all():
        head = _statements(scope).head.first(queue=queue.pk)
        if head and (opening := opening_of(queue, now)).is_open and _has_room(queue, opening.limit):
            found.append(((-head[0], *head[1:]), queue, opening.limit))
    return [(queue, limit) for _, queue, limit in sorted(found, key=lambda entry: entry[0])]


def claim_from(
    queues: list[tuple[Queue, int | None]], node_id: int, worker: str, scope: Scope, fairness: Fairness | None = None
) -> Job | None:
    """Starts the best job of the first of these queues that still has room and work."""
    for queue, limit in queues:
        with transaction.atomic():
            if limit and connection.features.has_select_for_update:
                # Skipping locked rows alone would let several workers pass the limit together.
                Queue.objects.select_for_update(no_key=True).get(pk=queue.pk)
            job = _statements(scope).best.first(queue=queue.pk) if _has_room(queue, limit) else None
            job = fairness.choose(job) if job and fairness else job
            if job and _NODES.first(pk=node_id) and _start(job, node_id, worker):
                job.run = _RUNS.first(pk=job.run_id) if job.run_id else None
                note_start(job)
                return job
    return None


def claim(node_id: int, worker: str, scope: Scope = EVERYTHING) -> Job | None:
    return claim_from(open_queues_with_work(scope), node_id, worker, scope)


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
