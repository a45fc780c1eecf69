"""Looks at a run whose time has come: tests its prerequisites, and makes the jobs of the projects that are ready."""

import threading
import time
from datetime import timedelta

from django.db import transaction
from django.db.models import Max, Q
from django.utils import timezone

from exports.common.groups import in_groups
from exports.locations import FileInfo
from processes.definitions.snapshots import LoadedSnapshot, load_snapshot
from processes.lifecycle.advancing import advance_run
from processes.models import Event, Item, Run
from processes.models.progress import ProjectState
from processes.models.states import ACTIVE_RUNS
from processes.runs import transitions
from processes.runs.creating import add_items
from processes.runs.jobs import make_jobs, needs_slices
from processes.runs.progress import due_projects
from processes.runs.readiness import Outcome, test_readiness
from processes.support.error_isolation import isolating_errors
from processes.support.locks import lock_process
from processes.support.storable import storable

PAUSE_AFTER_FAULT = timedelta(minutes=1)
FILES_AT_ONCE = 5000


def check_run(run_id: int, node_id: int, abandoned: threading.Event | None = None) -> None:
    """Tests a due run's prerequisites, and records the result unless the run has changed meanwhile.

    Folders are listed and commands run outside any transaction. Setting `abandoned` ends them, and records nothing.
    """
    free = Q(checker=None) | Q(checker=node_id)
    if not Run.objects.filter(free, pk=run_id, next_check_at__lte=timezone.now()).update(checker=node_id):
        return
    with isolating_errors(f"The check of run {run_id}") as fault:
        _check(run_id, node_id, abandoned or threading.Event())
    if fault.message:
        Run.objects.filter(pk=run_id, checker=node_id, state__in=ACTIVE_RUNS).update(
            checker=None,
            next_check_at=timezone.now() + PAUSE_AFTER_FAULT,
            reason=storable(f"Its prerequisites could not be tested. {fault.message}"),
        )


def _check(run_id: int, node_id: int, abandoned: threading.Event) -> None:
    seen = Run.objects.get(pk=run_id)
    snapshot = load_snapshot(seen.snapshot_id)
    outcomes = {
        project.name: test_readiness(seen, snapshot, project, abandoned)
        for project in due_projects(seen)
        if seen.has_turn
    }
    for name, outcome in outcomes.items():
        if outcome.selection and needs_slices(seen, snapshot, snapshot.process.project(name), outcome.selection):
            outcome.recorded_after = _record_files(seen, name, outcome.selection.taken, node_id, abandoned)
            outcome.progress.has_files_left = True
    with transaction.atomic():
        lock_process(seen.process_id)
        run = Run.objects.filter(pk=run_id, checker=node_id).first()
        if run is None:
            return
        has_changed = not run.is_active or (run.progress, run.snapshot_id) != (seen.progress, seen.snapshot_id)
        if has_changed or abandoned.is_set():
            transitions.update(run, checker=None)
            return
        _record(run, snapshot, outcomes, was_woken=run.next_check_at != seen.next_check_at)


def _record_files(run: Run, project: str, files: list[FileInfo], node_id: int, abandoned: threading.Event) -> int:
    """Records very many files in short transactions, and gives the number of the last item before them.

    They count only once the outcome is recorded. If the run is taken from this check, it sets `abandoned`.
    """
    last = Item.objects.filter(run=run).aggregate(last=Max("id", default=0))["last"]
    for some in in_groups(files, FILES_AT_ONCE):
        with transaction.atomic():
            lock_process(run.process_id)
            began = time.monotonic()
            if Run.objects.filter(pk=run.pk, checker=node_id, state__in=ACTIVE_RUNS).exists():
                add_items(run, project, ((file, None) for file in some))
            else:
                abandoned.set()
        # SQLite's other writers only look now and then whether it is free.
        if abandoned.wait(time.monotonic() - began):
            break
    return int(last)


def _record(run: Run, snapshot: LoadedSnapshot, outcomes: dict[str, Outcome], *, was_woken: bool) -> None:
    for name, outcome in outcomes.items():
        if outcome.news:
            has_failed = outcome.progress.state == ProjectState.FAILED
            transitions.log(run, outcome.news, Event.Level.ERROR if has_failed else Event.Level.INFO)
        if outcome.selection is not None:
            make_jobs(run, snapshot, snapshot.process.project(name), outcome.selection, outcome.recorded_after)
    progresses = [outcome.progress for outcome in outcomes.values()]
    waiting = [progress for progress in progresses if progress.state == ProjectState.WAITING]
    next_check = min((progress.next_check for progress in waiting if progress.next_check), default=None)
    has_started = any(progress.state == ProjectState.STARTED for progress in progresses)
    transitions.update(
        run,
        checker=None,
        progress=run.progress | {name: outcome.progress for name, outcome in outcomes.items()},
        next_check_at=run.next_check_at if was_woken else next_check,
        started_at=run.started_at or (timezone.now() if has_started else None),
    )
    advance_run(run, has_just_checked=True)
