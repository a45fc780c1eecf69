from typing import Any

from django.http import HttpRequest

from automator.api import schemas
from automator.api.base import one, operation
from processes.models import Queue
from processes.operations.queues import queue_reports, set_paused
from processes.permissions import Role


@operation("GET", "/queues", Role.VIEWER, schemas.list_of(schemas.Queue))
def list_queues(request: HttpRequest) -> Any:
    """With the number of their jobs in each state that is not over."""
    return {"items": queue_reports(), "next": None}


@operation("POST", "/queues/{name}/pause", Role.DESIGNER, schemas.Queue)
def pause_queue(request: HttpRequest, name: str) -> Any:
    """Running jobs finish, and no more start."""
    return _set_paused(request, name, True)


@operation("POST", "/queues/{name}/resume", Role.DESIGNER, schemas.Queue)
def resume_queue(request: HttpRequest, name: str) -> Any:
    return _set_paused(request, name, False)


def _set_paused(request: HttpRequest, name: str, is_paused: bool) -> dict[str, Any]:
    queue = one(Queue.objects.all(), name=name)
    set_paused(queue, is_paused, request.user, "API")
    return next(report for report in queue_reports() if report["id"] == queue.pk)
