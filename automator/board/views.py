from collections import Counter
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from automator.board.concerns import concerns
from automator.board.lines import lines_for
from automator.board.standing import STATES, TROUBLES, survey
from automator.health import parts_of
from exports.common.errors import AutomatorError
from exports.models import Delivery, DeliveryState
from processes.admin.operations.pages import action_for, back, numbered, show
from processes.models import Node, Queue
from processes.operations.queues import queue_reports, set_paused
from processes.operations.reports import Explainer
from processes.permissions import Role

PAGE_SIZE = 25
ARRIVALS = 6
RANK = {state: rank for rank, state in enumerate(TROUBLES)} | {"disabled": len(TROUBLES) + 1}


def board(request: HttpRequest) -> HttpResponse:
    found = survey(Explainer())
    state, text = request.GET.get("state", ""), request.GET.get("q", "").strip().casefold()
    matching = [each for each in found.standings if state in ("", each.state) and text in each.name.casefold()]
    # Only trouble moves a line. If every start and end did, lines would jump from under the pointer.
    matching.sort(key=lambda each: RANK.get(each.state, len(TROUBLES)))
    pager = numbered(request, matching, PAGE_SIZE)
    counts = Counter(each.state for each in found.standings)
    shown, concern_count = concerns(found)
    nodes = list(Node.objects.alive().order_by("host", "role", "pid"))
    return show(
        request,
        "board/board",
        "Board",
        has_processes=bool(found.standings),
        tiles={name: counts[name] for name in STATES},
        concerns=shown,
        concern_count=concern_count,
        unshown_concerns=concern_count - len(shown),
        pager=pager,
        lines=lines_for(pager.rows, found),
        arrivals=_arrivals(),
        queues=queue_reports(),
        nodes=nodes,
        parts=parts_of(nodes),
    )


@action_for(Role.DESIGNER)
def pause_queue(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        set_paused(get_object_or_404(Queue, pk=pk), request.POST.get("paused") == "true", request.user, "board")
    except AutomatorError as error:
        messages.error(request, str(error))
    return back(request)


def _arrivals() -> list[Any]:
    return list(Delivery.objects.filter(state=DeliveryState.DONE, moment="export").order_by("-id")[:ARRIVALS])
