"""What becomes of a job after an error: a retry, quarantine, or a person's attention."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.utils import timezone

from exports.common.errors import DataError, InDoubtError, ServerAwayError
from processes.definitions.shapes import ExportRetry, Retry
from processes.models import Event, HeldFor, Job
from processes.queue import transitions
from processes.queue.outcomes import HeldError
from processes.support.storable import storable

# Few and soon, since the process's later runs wait meanwhile, and a mistyped address looks the same.
WHILE_AWAY = Retry(limit=3, delay=timedelta(seconds=10))


@dataclass(frozen=True)
class Policy:
    """The retry settings that hold for the step that a job is in."""

    retry: Retry | None = None
    # Retries under `retry` are counted for this step.
    step: str = "job"
    export_retry: ExportRetry | None = None
    # And those under `export_retry` for this export.
    export: str = ""
    # False for a job of several files, unless one of them is at fault.
    can_quarantine: bool = True


def fail(job: Job, error: BaseException, message: str, policy: Policy, **fields: Any) -> None:
    """Quarantines a job that has failed, has it wait for a retry, or suspends it."""
    retry = policy.retry or Retry()
    held_for = (
        HeldFor.DOUBT if isinstance(error, InDoubtError) else error.held_for if isinstance(error, HeldError) else ""
    )
    fields["error"] = message = storable(message)
    if held_for != HeldFor.DOUBT and _mentions(message, retry.quarantine_messages):
        if policy.can_quarantine or job.item_at_fault:
            transitions.quarantine(job, message, **fields)
            return
    elif not held_for and not _mentions(message, retry.suspend_messages) and _retry(job, error, policy, fields):
        return
    transitions.suspend(job, fields.pop("error"), held_for=held_for, **fields)


def _mentions(message: str, parts: tuple[str, ...]) -> bool:
    return any(part.casefold() in message.casefold() for part in parts)


def _retry(job: Job, error: BaseException, policy: Policy, fields: dict[str, Any]) -> bool:
    """Has the job wait for its next retry, and tells whether the policy allows one."""
    delay: timedelta
    # Rows that do not fit will not fit next time either, so an endless export retry is not for them.
    if policy.export_retry and not isinstance(error, DataError):
        step, limit = f"export {policy.export}", policy.export_retry.at_most
        number, delay = job.retries.get(step, 0) + 1, policy.export_retry.every
    elif retry := policy.retry or (WHILE_AWAY if isinstance(error, ServerAwayError) else None):
        step, limit = policy.step, retry.limit
        number = job.retries.get(step, 0) + 1
        delay = retry.delay_before(number)
    else:
        return False
    if limit is not None and number > limit:
        return False
    transitions.event_for(job, fields["error"], Event.Level.WARNING).save()
    reason = f"Waiting for retry {number}{f' of {limit}' if limit else ''}, after: {fields['error']}"
    transitions.wait(job, reason, next_check_at=timezone.now() + delay, retries=job.retries | {step: number}, **fields)
    return True
