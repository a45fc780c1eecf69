"""Jobs, and the handlers that make them."""

from collections.abc import Callable
from typing import Any

from django.http import Http404, HttpRequest
from ninja import Body, Query

from automator.api import schemas
from automator.api.base import Id, Paging, listing, one, operation
from automator.api.runs import log_line
from processes.handlers import submit
from processes.handlers.registry import handlers
from processes.models import Job, JobState
from processes.operations import controls
from processes.operations.reports import REPORTED, Explainer, job_report
from processes.operations.searching import find_jobs
from processes.permissions import Role


@operation("GET", "/jobs", Role.VIEWER, schemas.list_of(schemas.Job))
def list_jobs(
    request: HttpRequest,
    paging: Query[Paging],
    state: JobState | None = None,
    process: str = "",
    run: Id | None = None,
    parent: Id | None = None,
    handler: str = "",
    queue: str = "",
) -> Any:
    """Newest first, sub-tasks and batches included."""
    matching = find_jobs(state=state or "", process=process, run=run, parent=parent, handler=handler, queue=queue)
    explainer = Explainer()
    return listing(request, paging, matching, lambda job: job_report(job, explainer), rows=Job.objects.only(*REPORTED))


@operation("GET", "/jobs/{id}", Role.VIEWER, schemas.Job)
def get_job(request: HttpRequest, id: Id) -> Any:
    return job_report(one(Job.objects.all(), pk=id), Explainer())


@operation("GET", "/jobs/{id}/log", Role.VIEWER, schemas.list_of(schemas.LogLine))
def get_job_log(request: HttpRequest, id: Id, paging: Query[Paging]) -> Any:
    """Oldest first."""
    return listing(request, paging, one(Job.objects.all(), pk=id).events.all(), log_line, order="id")


@operation("POST", "/jobs/{id}/cancel", Role.OPERATOR, schemas.Job)
def cancel_job(request: HttpRequest, id: Id) -> Any:
    """A running job ends within seconds, so the answer may still show it as running."""
    return _control(request, id, controls.cancel_job)


@operation("POST", "/jobs/{id}/stop", Role.OPERATOR, schemas.Job)
def stop_job(request: HttpRequest, id: Id) -> Any:
    """At its next progress report. A restart goes on from there."""
    return _control(request, id, controls.stop_job)


@operation("POST", "/jobs/{id}/restart", Role.OPERATOR, schemas.Job)
def restart_job(request: HttpRequest, id: Id) -> Any:
    return _control(request, id, controls.restart_job)


@operation("POST", "/jobs/{id}/quarantine", Role.OPERATOR, schemas.Job)
def quarantine_job(request: HttpRequest, id: Id) -> Any:
    """Keeps later runs from taking the item at fault."""
    return _control(request, id, controls.quarantine_job)


@operation("POST", "/jobs/{id}/release", Role.OPERATOR, schemas.Job)
def release_job(request: HttpRequest, id: Id, release: Body[schemas.Release | None] = None) -> Any:
    """Lets a held or quarantined job go on."""
    return _control(request, id, controls.release_job, reason=release.reason if release else "")


@operation("POST", "/jobs/{id}/resolve", Role.OPERATOR, schemas.Job)
def resolve_doubt(request: HttpRequest, id: Id, verdict: schemas.Verdict) -> Any:
    """For a job that is in doubt."""
    return _control(request, id, controls.resolve_doubt_job, it_happened=verdict.it_happened)


@operation("GET", "/handlers", Role.VIEWER, schemas.list_of(schemas.Handler))
def list_handlers(request: HttpRequest) -> Any:
    found = sorted(handlers().by_key.items())
    items = [{name: getattr(handler, name) for name in schemas.Handler.model_fields} for _, handler in found]
    return {"items": items, "next": None}


@operation("POST", "/handlers/{key}/jobs", Role.OPERATOR, schemas.Job, 201)
def submit_a_job(request: HttpRequest, key: str, submission: Body[schemas.Submission | None] = None) -> Any:
    """If a job with the same fingerprint is unfinished, the answer is that job."""
    if key not in handlers().by_key:
        raise Http404(f"There is no handler {key!r}.")
    return job_report(submit(key, user=request.user, **dict(submission or {})), Explainer())


def _control(request: HttpRequest, job_id: int, control: Callable[..., None], **options: Any) -> dict[str, Any]:
    control(one(Job.objects.all(), pk=job_id), request.user, **options)
    return job_report(one(Job.objects.all(), pk=job_id), Explainer())
