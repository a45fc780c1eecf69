"""Queues as the board, the API and the metrics tell of them."""

from typing import Any

from django.db.models import Count
from django.utils import timezone

from processes.definitions.editing import editing
from processes.models import Job, Queue
from processes.models.states import ACTIVE_JOBS, FAILED_JOBS
from processes.queue.hours import opening_of

COUNTED = (*ACTIVE_JOBS, *FAILED_JOBS)


def queue_reports() -> list[dict[str, Any]]:
    """Jobs that are over are not counted, so this stays quick however many there have been."""
    grouped = Job.objects.filter(state__in=COUNTED).order_by().values_list("state", "queue").annotate(Count("id"))
    counts = {(state, queue_id): count for state, queue_id, count in grouped}
    reports = []
    for queue in Queue.objects.all():
        opening = opening_of(queue, timezone.now())
        reports.append(
            {
                "id": queue.pk,
                "name": queue.name,
                "paused": queue.paused,
                "open": opening.is_open,
                "opens_at": opening.opens_at,
                "concurrency": opening.limit,
                "jobs": {state.value: counts.get((state, queue.pk), 0) for state in COUNTED},
            }
        )
    return reports


def set_paused(queue: Queue, is_paused: bool, user: Any, source: str) -> None:
    with editing(user, source) as edit:
        edit.touch(queue)
        Queue.objects.filter(pk=queue.pk).update(paused=is_paused)
