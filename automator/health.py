"""/healthz, for load balancers and monitors."""

from collections.abc import Sequence

from django.db import Error
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache

from processes.models import Node


def parts_of(alive: Sequence[Node]) -> dict[str, bool]:
    """Whether a working scheduler and workers are among the nodes. A command that does its own work is no server."""
    nodes = [node for node in alive if not (node.is_temporary or node.is_stalled)]
    return {
        "scheduler": any(node.role == Node.Role.SCHEDULER for node in nodes),
        "workers": any(node.workers for node in nodes),
    }


@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    """Answers 200 if the database, a scheduler and workers are there, else 503. It needs no login, so tells no more."""
    try:
        parts = {"database": True, **parts_of(list(Node.objects.alive()))}
    except Error:
        parts = {"database": False}
    return JsonResponse(parts, status=200 if all(parts.values()) else 503)
