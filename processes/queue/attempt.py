"""A worker's hold on one job. All its writes go through here, and fail once the job is no longer its own."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager

from django.db import transaction

from exports.models.fields import encode
from exports.models.statements import insert
from processes.definitions.secrets.values import Secrets
from processes.models import Event, Hold, Job, JobState, WaitsFor
from processes.queue import transitions
from processes.queue.outcomes import Stopped, Wait
from processes.queue.retries import Policy
from processes.queue.transitions import FencedOut
from processes.support.locks import job_lock
from processes.support.storable import storable

PROGRESS_SECONDS = 0.5


class Attempt:
    def __init__(self, job: Job) -> None:
        self.job = job
        # What decides about a retry, should the step under way fail.
        self.policy = Policy()
        # Those in a handler's data, which its log, errors and result must not show.
        self.secrets = Secrets()
        # It has kept inputs only for as long as the job lasts.
        self.has_brief_keepings = False
        self._stored_checkpoint = encode(job.checkpoint)
        self._events: list[Event] = []
        self._changed: set[str] = set()
        self._deferred: list[Callable[[], object]] = []
        self._reported_at = time.monotonic()
        # The job's row is locked by a write that is under way.
        self._is_fenced = False

    def log(self, message: str, level: str = Event.Level.INFO, full_message: str = "") -> None:
        """Adds a line to the job's log, with the next write. Administrators see `full_message` in its place."""
        event = transitions.event_for(self.job, self.secrets.mask(message), level)
        event.full_message = storable(full_message) if full_message != message else ""
        self._events.append(event)

    def set(self, **fields: object) -> None:
        """Changes the job's columns, with the next write. Changes to its checkpoint need no call."""
        for name, value in fields.items():
            setattr(self.job, name, value)
        self._changed |= fields.keys()

    def defer(self, write: Callable[[], object]) -> None:
        """Has this done with the next write, which saves a commit. No effect comes without a write before it."""
        self._deferred.append(write)

    def save(self, **fields: object) -> None:
        """Writes these columns and all that is pending, now."""
        with self.fenced(**fields):
            pass

    def fenced(self, **fields: object) -> AbstractContextManager[None]:
        """Writes, in a short transaction that commits only while the job is ours. Do no job work inside it."""
        return self._writing(transaction.atomic(savepoint=not self._is_fenced), fields)

    def locked(self, **fields: object) -> AbstractContextManager[None]:
        """As `fenced`, and with the job's lock."""
        return self._writing(job_lock(self.job), fields)

    @contextlib.contextmanager
    def _writing(self, atomic: AbstractContextManager[None], fields: Mapping[str, object]) -> Iterator[None]:
        self.set(**fields)
        if (checkpoint := encode(self.job.checkpoint)) != self._stored_checkpoint:
            self._stored_checkpoint = checkpoint
            self._changed.add("checkpoint")
        events, changed, deferred = self._events, self._changed, self._deferred
        self._events, self._changed, self._deferred = [], set(), []
        job, was_fenced = self.job, self._is_fenced
        try:
            with atomic:
                if changed or not was_fenced:
                    values = {name: getattr(job, name) for name in sorted({"claim", *changed})}
                    if not transitions.JOBS.update(values, pk=job.pk, claim=job.claim, state=JobState.RUNNING):
                        raise FencedOut
                self._is_fenced = True
                insert(events)
                for write in deferred:
                    write()
                yield
        except BaseException:
            # They were rolled back with the caller's own writes.
            for event in events:
                event.pk = None
            self._events[:0], self._deferred[:0] = events, deferred
            # The checkpoint too, since a write within this one may have stored it.
            self._changed |= changed | {"checkpoint"}
            raise
        finally:
            self._is_fenced = was_fenced

    def progress(self, done: int, total: int | None = None, *, at_once: bool = False) -> None:
        """Reports progress, as often as is handy. It raises Stopped once a stop is asked for."""
        self.set(progress_done=int(done), progress_total=None if total is None else int(total))
        if at_once or time.monotonic() - self._reported_at >= PROGRESS_SECONDS:
            self._reported_at = time.monotonic()
            self.save()
            if Job.objects.filter(pk=self.job.pk, stop_requested=True).exists():
                raise Stopped

    @contextlib.contextmanager
    def holding(self, resources: Mapping[str, str]) -> Iterator[None]:
        """Has these resources (with what people call them) to itself, or else waits for one without a worker."""
        if not resources:
            yield
            return
        with self.fenced():
            Hold.objects.bulk_create(
                [Hold(name, job_id=self.job.pk) for name in sorted(resources)], ignore_conflicts=True
            )
            holders = dict(Hold.objects.filter(resource__in=resources).values_list("resource", "job"))
        for resource, label in sorted(resources.items()):
            if holders.get(resource) != self.job.pk:
                holder = f"job {holders[resource]}" if resource in holders else "another job"
                raise Wait(f"Waiting for {label}, which {holder} is using.", waits_for=WaitsFor.RESOURCE + resource)
        try:
            yield
        finally:
            self.defer(lambda: transitions.release_holds(self.job))
