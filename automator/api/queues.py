"""The API's queues."""

from django.http import HttpRequest

from automator.api import schemas
from automator.api.base import Listing, one, operation
from processes.admin.access import user_of
from processes.models import Queue
from processes.operations.queues import QueueReport, queue_reports, set_paused
from processes.permissions import Permission


@operation("GET", "/queues", Permission.VIEW, Queue, schemas.list_of(schemas.Queue))
def list_queues(request: HttpRequest) -> Listing:
    """With the number of their jobs in each state that is not over."""
    return {"items": queue_reports(request.user), "next": None}


@operation("POST", "/queues/{name}/pause", Permission.PAUSE_QUEUE, Queue, schemas.Queue)
def pause_queue(request: HttpRequest, name: str) -> QueueReport:
    """Running jobs finish, and no more start."""
    return _set_paused(request, name, True)


@operation("POST", "/queues/{name}/resume", Permission.PAUSE_QUEUE, Queue, schemas.Queue)
def resume_queue(request: HttpRequest, name: str) -> QueueReport:
    return _set_paused(request, name, False)


def _set_paused(request: HttpRequest, name: str, is_paused: bool) -> QueueReport:
    queue = one(request, Queue.objects.all(), Permission.PAUSE_QUEUE, name=name)
    set_paused(queue, is_paused, user_of(request), "API")
    return next(report for report in queue_reports(request.user) if report["id"] == queue.pk)
