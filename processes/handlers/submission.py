"""Makes jobs of handlers."""

import contextlib
import contextvars
import hashlib
from collections.abc import Iterator
from datetime import date, datetime, time
from typing import TYPE_CHECKING

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.utils import timezone

from exports.common.durations import parse_duration
from exports.common.errors import AutomatorError, SettingError
from exports.common.shapes import load
from processes.definitions.records import named_row
from processes.definitions.shapes import Retry
from processes.definitions.shapes.rules import DEFAULT
from processes.definitions.snapshots import load_snapshot
from processes.handlers.base import Handler
from processes.handlers.data import without_secrets
from processes.handlers.registry import submittable
from processes.models import Job, JobState, Queue
from processes.queue import transitions
from processes.queue.retries import Policy
from processes.support import wakeups
from processes.support.storable import as_json

if TYPE_CHECKING:
    from processes.queue.attempt import Attempt

_running: contextvars.ContextVar["Attempt | None"] = contextvars.ContextVar("running", default=None)


def submit(
    key: str,
    data: object = None,
    *,
    priority: int | None = None,
    activation_date: datetime | date | None = None,
    user: object = None,
) -> Job:
    """Queues a job in the caller's transaction. If one with its fingerprint is unfinished, gives that one instead."""
    submitter = _running.get()
    user = user if isinstance(user, User) and user.pk else submitter.job.user if submitter else None
    handler = new_handler(key, data, user)
    with _as_setting_error(key):
        fingerprint = handler.fingerprint()
        priority = handler.get_priority() if priority is None else priority
    if not isinstance(priority, int) or not 0 <= priority <= 100:
        raise SettingError(f"A priority is a whole number from 0 to 100, not {priority!r}.")
    job = Job(**job_fields(handler), priority=priority, user=user, queue=named_row(Queue, handler.queue or DEFAULT))
    job.process_id = submitter.job.process_number if submitter else None
    job.fingerprint = "" if fingerprint is None else hashlib.sha256(str(fingerprint).encode()).hexdigest()
    if activation_date is not None and (start := _moment(activation_date)) > timezone.now():
        job.state, job.next_check_at, job.reason = JobState.WAITING, start, "Waiting for its activation date."
    with submitter.fenced() if submitter else transaction.atomic():
        if submitter and job.fingerprint:
            _give_up_fingerprint(submitter.job, job)
        return _insert(without_secrets(job, submitter))


def new_handler(key: str, data: object, user: User | None = None) -> Handler:
    try:
        return submittable(key)(as_json({} if data is None else data, "A handler's data"), user=user)
    except AutomatorError as error:
        raise SettingError(str(error)) from None


def job_fields(handler: Handler) -> dict[str, object]:
    return {
        "handler": handler.key,
        "name": handler.name or handler.key,
        "data": handler.data,
        "max_attempts": handler.max_attempts,
        "time_limit": parse_duration(handler.time_limit),
    }


def policy_of(handler: type[Handler], job: Job) -> Policy:
    """Gives a job's retry policy: that of the action that runs it, or else the handler's own, or else its project's."""
    if job.checkpoint.retry is not None:
        return Policy(load(Retry, job.checkpoint.retry))
    if handler.retry is not None:
        return Policy(load(Retry, handler.retry))
    if job.snapshot_id is None:
        return Policy()
    process = load_snapshot(job.snapshot_id).process
    return Policy(process.project(job.project).retry or process.retry)


@contextlib.contextmanager
def running_as(attempt: "Attempt") -> Iterator[None]:
    """Makes this attempt the submitter of all that its handler submits."""
    token = _running.set(attempt)
    try:
        yield
    finally:
        _running.reset(token)


@contextlib.contextmanager
def _as_setting_error(key: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise SettingError(f"The handler {key} cannot take this data: {type(error).__name__}: {error}") from error


def _moment(when: datetime | date) -> datetime:
    if not isinstance(when, date):
        raise SettingError(f"An activation date is a date or a datetime, not {when!r}.")
    moment = when if isinstance(when, datetime) else datetime.combine(when, time())
    return moment if timezone.is_aware(moment) else timezone.make_aware(moment, timezone.get_default_timezone())


def _give_up_fingerprint(running: Job, successor: Job) -> None:
    """Frees the running job's fingerprint if its successor has the same, so that a handler may submit itself.

    The successor then holds it, so a repeated attempt adds no second one.
    """
    own = Job.objects.filter(pk=running.root_id or running.pk, handler=successor.handler)
    own.filter(fingerprint=successor.fingerprint).update(fingerprint="")


def _insert(job: Job) -> Job:
    """Saves the job, or gives the unfinished one that has its fingerprint."""
    while True:
        if job.fingerprint and (
            first := Job.objects.filter(handler=job.handler, fingerprint=job.fingerprint)
            .exclude(fingerprint="")
            .first()
        ):
            return first
        try:
            with transaction.atomic():
                job.save()
        except IntegrityError as error:
            if "fingerprint" not in str(error):
                raise
        else:
            transitions.event_for(job, job.reason or "Submitted.", state=job.state).save()
            wakeups.wake(wakeups.JOBS)
            return job
