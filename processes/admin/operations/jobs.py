"""The list of jobs, and a job's page."""

import json
from collections import Counter
from dataclasses import replace
from typing import Any

from django.db.models import Q
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse

from exports.models import Delivery
from processes.admin.access import visible_or_404
from processes.admin.operations.answers import held_input
from processes.admin.operations.buttons import JOB_BUTTONS, job_buttons, without_suggestion
from processes.admin.operations.pages import LIST_SIZE, keyset_pager, numbered_pager, render_page, whole_number
from processes.admin.operations.panels import duration, panels
from processes.admin.operations.rejects import first_rejects_among
from processes.admin.operations.repairs import grids_for
from processes.admin.operations.trees import tree_below
from processes.handlers.batches import Batch, batches_of
from processes.models import HeldFor, Job, JobState, Load, WaitsFor
from processes.models.handler_keys import REPAIR, REVIEW, UNDO
from processes.models.states import FAILED_JOBS
from processes.operations.activity import LARGE_COLUMNS, Activity, job_activity
from processes.operations.batch_controls import controls_for_batches
from processes.operations.reports import Explainer
from processes.operations.searching import find_jobs, listed_loads
from processes.operations.shown_states import SHOWN_JOB_STATES, SHOWN_STATE, job_state
from processes.permissions import Permission, may
from processes.queue.attachments import attached_names
from processes.templatetags.display import state_words

GRID_CELLS = 1000
BATCH_ROWS = 10
LONGEST_JSON = 20_000


def job_line(job: Job, explainer: Explainer) -> dict[str, object]:
    """What a list shows of a job."""
    return {"job": job, "state": job_state(job), "activity": job_activity(job, explainer), "duration": duration(job)}


def job_list(request: HttpRequest) -> HttpResponse:
    narrowed: dict[str, Any] = {name: request.GET.get(name, "") for name in ("process", "handler", "queue")}
    narrowed |= {name: whole_number(request.GET.get(name)) for name in ("run", "parent")}
    state, text = request.GET.get("state", ""), request.GET.get("q", "").strip()
    matching = find_jobs(request.user, **narrowed, state=state, text=text)
    if not (state or text or narrowed["parent"]):
        # One chain's sub-tasks would crowd out everything else.
        matching = matching.filter(parent=None)
    pager = keyset_pager(
        request,
        matching,
        LIST_SIZE,
        rows=Job.objects.annotate(
            process_name=Coalesce("run__process__name", "undoes__process__name", "repair__load__process__name")
        ).defer(*LARGE_COLUMNS),
    )
    explainer = Explainer()
    return render_page(
        request,
        "operations/jobs",
        "Jobs",
        pager=pager,
        lines=[job_line(job, explainer) for job in pager.rows],
        states=[(name, state_words(name).capitalize()) for name in SHOWN_JOB_STATES],
        narrowed=narrowed,
        buttons={name: JOB_BUTTONS[name] for name in ("restart", "quarantine", "cancel")},
    )


def job_page(request: HttpRequest, pk: int) -> HttpResponse:
    job = visible_or_404(request, Job.objects.select_related("run__process", "user", "queue"), pk)
    batches = batches_of(job)
    own, undoes = Job.objects.filter(pk=pk), job.undoes.first() if job.handler == UNDO else None
    family = Job.objects.filter(Q(pk=pk) | Q(parent=pk))
    # That of a run's handlers comes from its definition.
    shows_data = job.run_id is None or may(request.user, Permission.SEE_PRIVATE_KEYS, job)
    values = {"Details of the error": job.details}
    repairs = Load.objects.filter(pk=job.data["load"]).first() if job.handler in (REPAIR, REVIEW) else None
    has_grids = not job.is_active and (job.rows_rejected or job.handler == REPAIR)
    grids = grids_for(request, listed_loads().filter(Q(job=pk) | Q(repairs__job=pk)).distinct()) if has_grids else []
    # What the job found is shown as it was, unless the grids have all of it.
    has_all = (
        bool(grids)
        and not any(each.rejects.obstacle for each in grids)
        and sum(each.load.rejected + each.load.repaired + each.load.dismissed for each in grids) >= job.rows_rejected
    )
    values |= {} if undoes or repairs else {"Result": job.result, "Data": job.data if shows_data else None}
    return render_page(
        request,
        "operations/job",
        f"Job {job.pk}: {job.name}",
        **panels(request, job, job_state(job), job.items.all(), Delivery.objects.filter(job_number=job.pk))
        | job_line(job, Explainer())
        | (_batch_panel(request, job, batches) if batches else {"tree": tree_below(job, with_data=shows_data)}),
        run=job.run,
        # Restart would go on without the mends.
        buttons=without_suggestion(job_buttons(job))
        if any(each.is_open and each.rejects.rows for each in grids)
        else job_buttons(job),
        rows=job.rows,
        checks=[(job, check) for check in job.checks],
        balances=[(job, *each) for each in job.checkpoint.balances.items()],
        rejects=None if has_all else first_rejects_among(request, family if job.rows_rejected else own),
        grids=grids,
        repairs=repairs,
        held_inputs=list(filter(None, [held_input(job)])),
        columns=job.checkpoint.column_change if job.held_for == HeldFor.COLUMNS else None,
        undoes=undoes,
        unmatched=[name for name in attached_names(job) if name.startswith("unmatched/")],
        batch=job.checkpoint.batch,
        values={label: _as_text(value) for label, value in values.items() if value not in (None, {})},
    )


def _batch_panel(request: HttpRequest, job: Job, batches: list[Batch]) -> dict[str, object]:
    """The grid, the table and the totals of a job's batches. The table has the failed and running ones first."""

    def urgency(batch: Batch) -> tuple[bool, bool]:
        return batch.job_id not in stopped and batch.test_passed is not False, batch.state != JobState.RUNNING

    stopped = dict(job.children.filter(state__in=FAILED_JOBS).values_list("pk", SHOWN_STATE))
    batches = [replace(batch, state=stopped.get(batch.job_id, batch.state)) for batch in batches]
    total = sum(batch.total for batch in batches)
    done = sum(batch.total if batch.state == JobState.SUCCEEDED else batch.done for batch in batches)
    percent = min(100 * done // max(total, 1), 100)
    is_under_way = job.waits_for == WaitsFor.CHILDREN
    activity = Activity("Stopping" if job.stop_requested else "Running its batches", percent=percent)
    return ({"activity": activity} if is_under_way else {}) | {
        "batches": {
            "grid": numbered_pager(request, batches, GRID_CELLS, "grid"),
            "table": numbered_pager(request, sorted(batches, key=urgency), BATCH_ROWS, "batches"),
            "states": dict(Counter(batch.state for batch in batches)),
            "total": total,
            "done": done,
            "failed_tests": sum(batch.test_passed is False for batch in batches),
            "is_adjustable": "set_concurrency" in controls_for_batches(job),
        }
    }


def _as_text(value: object) -> str:
    """A value as text or indented JSON, cut short if it is long."""
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    shown = text[:LONGEST_JSON].encode(errors="backslashreplace").decode()
    return shown + (f"\n… and {len(text) - LONGEST_JSON:,} more characters" if len(text) > LONGEST_JSON else "")
