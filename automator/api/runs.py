"""Processes and their runs."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Body, Header, Query

from automator.api import schemas
from automator.api.base import Id, Paging, listing, one, operation
from automator.board.process_states import last_run, next_slot
from processes.lifecycle.starting import start_run
from processes.models import Event, Process, Run, RunState, Trigger
from processes.operations import controls
from processes.operations.reports import Explainer, run_report, single_report, with_details, with_names
from processes.operations.searching import find_runs
from processes.permissions import Role

IDEMPOTENCY_KEY: Any = Header(
    "",
    alias="Idempotency-Key",
    max_length=255,
    pattern=schemas.NO_NUL,
    description="A key used before gives that run again.",
)


@operation("GET", "/processes", Role.VIEWER, schemas.list_of(schemas.Process))
def list_processes(request: HttpRequest, paging: Query[Paging]) -> Any:
    """In the order in which they were made."""
    return listing(request, paging, Process.objects.all(), _process_report, order="id", rows=_processes())


@operation("GET", "/processes/{name}", Role.VIEWER, schemas.Process)
def get_process(request: HttpRequest, name: str) -> Any:
    return _process_report(one(_processes(), name=name))


@operation("POST", "/processes/{name}/runs", Role.OPERATOR, schemas.Run, 201)
def start_a_run(
    request: HttpRequest, name: str, options: Body[schemas.RunOptions | None] = None, key: str = IDEMPOTENCY_KEY
) -> Any:
    """Answers at once. The body is optional."""
    process = one(Process.objects.only("name", "snapshot"), name=name)
    given = dict(options or {})
    return _report(start_run(process, Trigger.API, user=request.user, idempotency_key=key, **given).pk)


@operation("GET", "/processes/{name}/runs", Role.VIEWER, schemas.list_of(schemas.Run))
def list_runs_of_a_process(request: HttpRequest, name: str, paging: Query[Paging]) -> Any:
    """Newest first."""
    return _runs(request, paging, one(Process.objects.all(), name=name).runs.all())


@operation("GET", "/runs", Role.VIEWER, schemas.list_of(schemas.Run))
def list_runs(
    request: HttpRequest,
    paging: Query[Paging],
    process: str = "",
    state: RunState | None = None,
    trigger: Trigger | None = None,
) -> Any:
    """Newest first."""
    return _runs(request, paging, find_runs(state=state or "", process=process, trigger=trigger or ""))


@operation("GET", "/runs/{id}", Role.VIEWER, schemas.Run)
def get_run(request: HttpRequest, id: Id) -> Any:
    return _report(id)


@operation("GET", "/runs/{id}/log", Role.VIEWER, schemas.list_of(schemas.LogLine))
def get_run_log(request: HttpRequest, id: Id, paging: Query[Paging]) -> Any:
    """With the lines of its jobs, oldest first."""
    return listing(request, paging, one(Run.objects.all(), pk=id).events.all(), log_line, order="id")


@operation("POST", "/runs/{id}/cancel", Role.OPERATOR, schemas.Run)
def cancel_run(request: HttpRequest, id: Id) -> Any:
    controls.cancel_run(one(Run.objects.all(), pk=id), request.user)
    return _report(id)


@operation("POST", "/runs/{id}/restart", Role.OPERATOR, schemas.Run)
def restart_run(request: HttpRequest, id: Id) -> Any:
    """Its stopped jobs, and the prerequisites that were not met."""
    controls.restart_run(one(Run.objects.all(), pk=id), request.user)
    return _report(id)


@operation("POST", "/runs/{id}/release", Role.OPERATOR, schemas.Run, 201)
def release_run(request: HttpRequest, id: Id) -> Any:
    """Delivers the files that it passed over as repeats. Gives the new run that does so."""
    return _report(controls.release_run(one(Run.objects.all(), pk=id), request.user).pk)


def log_line(event: Event) -> dict[str, Any]:
    return {"id": event.pk, "at": event.at, "level": event.level, "job": event.job_id, "message": event.message}


def _report(run_id: int) -> dict[str, Any]:
    return single_report(one(with_names(Run.objects.all()), pk=run_id))


def _runs(request: HttpRequest, paging: Paging, matching: QuerySet[Run]) -> dict[str, Any]:
    explainer = Explainer()
    return listing(
        request, paging, matching, lambda run: run_report(run, explainer), rows=with_details(Run.objects.all())
    )


def _processes() -> QuerySet[Process]:
    return Process.objects.select_related("status").annotate(
        last_id=last_run("pk"), last_state=last_run("state"), next_slot=next_slot()
    )


def _process_report(process: Any) -> dict[str, Any]:
    status = getattr(process, "status", None)
    return {
        **{name: getattr(process, name) for name in ("id", "name", "description", "enabled", "monitoring")},
        "last_run": process.last_id and {"id": process.last_id, "state": process.last_state},
        "next_run_at": process.next_slot,
        **{name: getattr(status, name, None) or None for name in ("late_since", "late_reason", "monitor_error")},
    }
