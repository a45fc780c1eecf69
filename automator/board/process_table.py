"""The lines of the processes on one page of the board."""

import functools
import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import OuterRef, Q, Subquery

from automator.board.process_states import Overview, ProcessState, last_run, next_slot
from processes.models import Job, Process, Run, RunState

STRIP_RUNS = 14
CHART_WIDTH, CHART_HEIGHT, CHART_MARGIN = 72, 22, 2.5


@dataclass(frozen=True)
class Chart:
    points: str
    last_x: str
    last_y: str
    least: int
    most: int


def table_rows(states: Sequence[ProcessState], found: Overview) -> list[dict[str, Any]]:
    runs = Run.objects.filter(process=OuterRef("pk")).order_by("-id").values("pk")
    processes = Process.objects.filter(pk__in=[each.pk for each in states]).annotate(
        strip_start=Subquery(runs[STRIP_RUNS - 1 : STRIP_RUNS]),
        last=last_run("pk"),
        next_slot=next_slot(),
    )
    columns = ("pk", "enabled", "monitoring", "strip_start", "last", "next_slot")
    statuses = ("status__next_deadline", "status__late_reason", "status__monitor_error")
    facts = {row["pk"]: row for row in processes.values(*columns, *statuses)}
    strips, lasts = _recent_runs(list(facts.values()))
    stopped = {suspended.newest: pk for pk, suspended in found.suspended.items() if pk in facts}
    errors = {stopped[pk]: error for pk, error in Job.objects.filter(pk__in=stopped).values_list("pk", "error")}
    lines = []
    for listed in (each for each in states if each.pk in facts):
        pk, last = listed.pk, lasts.get(listed.pk)
        run, activity = found.current.get(pk, (None, None))
        counts = [each["rows_staged"] for each in strips[pk] if each["state"] == RunState.SUCCEEDED]
        lines.append(
            facts[pk]
            | listed._asdict()
            | {"run": run, "activity": activity, "last": last, "strip": strips[pk], "chart": _chart(counts)}
            | {
                "rows": counts[-1] if any(counts) else None,
                "suspended": found.suspended.get(pk),
                "error": errors.get(pk),
            }
        )
    return lines


def _recent_runs(facts: list[Any]) -> tuple[dict[int, list[Any]], dict[int, Any]]:
    """By process: its latest runs, oldest first, and the last one that was not skipped."""
    last_ids = {row["last"] for row in facts if row["last"]}
    starts = {row["pk"]: row["strip_start"] or 0 for row in facts}
    # A range of the index for each process. A window function would read all the runs that they ever had.
    ranges = (Q(process=pk, pk__gte=start) for pk, start in starts.items())
    wanted = functools.reduce(operator.or_, ranges, Q(pk__in=last_ids))
    rows = (
        Run.objects.filter(wanted)
        .order_by()
        .values("pk", "process", "state", "created_at", "finished_at", "rows_staged", "error")
    )
    strips: dict[int, list[Any]] = defaultdict(list)
    for run in sorted(rows, key=lambda run: run["pk"]):
        if run["pk"] >= starts[run["process"]]:
            strips[run["process"]].append(run)
    return strips, {run["process"]: run for run in rows if run["pk"] in last_ids}


def _chart(counts: list[int]) -> Chart | None:
    if len(counts) < 2 or not any(counts):
        return None
    width, height = CHART_WIDTH - 2 * CHART_MARGIN, CHART_HEIGHT - 2 * CHART_MARGIN
    # From zero, so that an ordinary day's wobble does not look like a collapse.
    points = [
        (
            f"{CHART_MARGIN + width * index / (len(counts) - 1):.1f}",
            f"{CHART_MARGIN + height * (1 - count / max(counts)):.1f}",
        )
        for index, count in enumerate(counts)
    ]
    return Chart(" ".join(map(",".join, points)), *points[-1], min(counts), max(counts))
