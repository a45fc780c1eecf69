from collections import Counter
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from automator.board.problems import problems
from automator.board.process_states import PROBLEM_STATES, STATES, overview
from automator.board.process_table import table_rows
from automator.health import parts_of
from exports.common.errors import AutomatorError
from exports.models import Delivery, DeliveryState
from processes.admin.operations.pages import action_for, numbered_pager, redirect_back, render_page
from processes.models import Node, Queue
from processes.operations.queues import queue_reports, set_paused
from processes.operations.reports import Explainer
from processes.permissions import Role

PAGE_SIZE = 25
DELIVERIES_SHOWN = 6
RANK = {state: rank for rank, state in enumerate(PROBLEM_STATES)} | {"disabled": len(PROBLEM_STATES) + 1}


def board(request: HttpRequest) -> HttpResponse:
    found = overview(Explainer())
    state, text = request.GET.get("state", ""), request.GET.get("q", "").strip().casefold()
    matching = [each for each in found.states if state in ("", each.state) and text in each.name.casefold()]
    # Only trouble moves a line. If every start and end did, lines would jump from under the pointer.
    matching.sort(key=lambda each: RANK.get(each.state, len(PROBLEM_STATES)))
    pager = numbered_pager(request, matching, PAGE_SIZE)
    counts = Counter(each.state for each in found.states)
    shown, problem_count = problems(found)
    nodes = list(Node.objects.alive().order_by("host", "role", "pid"))
    return render_page(
        request,
        "board/board",
        "Board",
        has_processes=bool(found.states),
        tiles={name: counts[name] for name in STATES},
        problems=shown,
        problem_count=problem_count,
        unshown_problems=problem_count - len(shown),
        pager=pager,
        lines=table_rows(pager.rows, found),
        deliveries=_deliveries(),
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
    return redirect_back(request)


def _deliveries() -> list[Any]:
    return list(Delivery.objects.filter(state=DeliveryState.DONE, moment="export").order_by("-id")[:DELIVERIES_SHOWN])
