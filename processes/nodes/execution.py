"""Does a claimed job's work, and records how it ended."""

import json
import traceback

from exports.common.errors import AutomatorError
from exports.models.statements import Statement
from processes.handlers.data import data_for
from processes.handlers.registry import submittable
from processes.housekeeping.kept import drop_what_is_over
from processes.journal.notes import note_end
from processes.lifecycle.advancing import after_job, come_to_a_stop
from processes.lifecycle.interruptions import give_up
from processes.loads.gaps import vouch_for_job
from processes.models import Job, WaitsFor, handler_keys
from processes.queue import retries, transitions
from processes.queue.attempt import Attempt
from processes.queue.outcomes import JobError, Stopped, Wait
from processes.support.error_isolation import DATABASE_AWAY, isolating_errors
from processes.support.storable import as_json

_WISHES = Statement(Job.objects.order_by().values_list("cancel_requested", "stop_requested"))


def execute(job: Job) -> None:
    attempt = Attempt(job)
    try:
        result = as_json(_do_work(attempt), "The handler's result")
        result = attempt.secrets.mask_result(result)
    except DATABASE_AWAY:
        raise
    except (Wait, Stopped, Exception, SystemExit) as cause:
        _end(attempt, cause=cause)
    else:
        _end(attempt, result=result)
        if attempt.has_brief_keepings:
            drop_what_is_over()


def _do_work(attempt: Attempt) -> object:
    """Runs the job's handler. The pipeline is imported late, since an idle worker has no need of Arrow."""
    vouch_for_job(attempt.job)
    match attempt.job.handler:
        case handler_keys.PROJECT:
            from processes.pipeline.project import run_project

            return run_project(attempt)
        case handler_keys.REHEARSAL:
            from processes.pipeline.rehearsal.job import run_rehearsal

            run_rehearsal(attempt)
        case handler_keys.TRACE:
            from processes.pipeline.trace.tracing import run_trace

            run_trace(attempt)
        case handler_keys.BATCH:
            from processes.pipeline.batches.batch import run_batch

            return run_batch(attempt)
        case handler_keys.ON_FAILURE:
            from processes.pipeline.on_failure import run_on_failure

            run_on_failure(attempt)
        case handler_keys.UNDO:
            from processes.pipeline.loads.undo import run_undo

            return run_undo(attempt)
        case handler_keys.REPAIR:
            from processes.pipeline.repairs.following import run_repair

            return run_repair(attempt)
        case handler_keys.REVIEW:
            from processes.pipeline.repairs.reviewing import run_review

            return run_review(attempt)
        case handler_keys.TIDY_UP:
            from processes.pipeline.tidy_up import tidy_up

            tidy_up(attempt)
        case key:
            return submittable(key)(data_for(attempt, attempt.job), attempt=attempt).execute()
    return None


def _end(attempt: Attempt, *, result: object = None, cause: BaseException | None = None) -> None:
    """Ends the job, even if what should follow its end raises."""
    with isolating_errors(f"Recording the end of job {attempt.job.pk}") as fault:
        _record_end(attempt, result, cause)
    if fault.message:
        give_up(attempt.job, fault.message)


def _record_end(attempt: Attempt, result: object, cause: BaseException | None) -> None:
    """Records the result, or what cut the work short. Work that is done counts even if a cancel came meanwhile."""
    job = attempt.job
    with attempt.locked():
        is_cancelled, job.stop_requested = _WISHES.get(pk=job.pk)
        if cause is None:
            transitions.succeed(job, result=result, found_nothing=job.found_nothing)
        elif is_cancelled:
            transitions.cancel(job)
        elif isinstance(cause, Stopped):
            come_to_a_stop(job)
            note_end(job)
            return
        elif isinstance(cause, Wait):
            _wait(job, cause)
        else:
            _fail(attempt, cause)
        after_job(job)
        note_end(job)


def _wait(job: Job, wait: Wait) -> None:
    if wait.queue_id:
        transitions.enqueue(job, wait.reason, queue_id=wait.queue_id, is_resuming=True)
    else:
        transitions.wait(job, wait.reason, next_check_at=wait.until, waits_for=wait.waits_for, is_resuming=True)
        if wait.waits_for.startswith(WaitsFor.RESOURCE):
            # Its holder may have let go since the job found it taken, when there was nobody to wake yet.
            transitions.wake_if_free(wait.waits_for.removeprefix(WaitsFor.RESOURCE))


def _fail(attempt: Attempt, error: BaseException) -> None:
    details: object = None
    if isinstance(error, JobError):
        details = json.loads(json.dumps(error.details, default=str), parse_constant=str)
    if isinstance(error, AutomatorError):
        message = str(error)
    else:
        message = f"{type(error).__name__}: {error}".removesuffix(": ")
        details = {"traceback": "".join(traceback.format_exception(error))}
    message, details = attempt.secrets.mask(message), attempt.secrets.mask_result(details)
    retries.fail(attempt.job, error, message, attempt.policy, details=details)
