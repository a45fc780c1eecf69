"""Every change of a run's state. Callers hold its process's lock."""

from django.db.models import QuerySet, Sum
from django.utils import timezone

from processes.models import Event, Run, RunState
from processes.models.progress import ProjectProgress
from processes.models.runs import ROW_COUNTS
from processes.models.states import check_transition
from processes.support import wakeups
from processes.support.storable import storable


def log(run: Run, message: str, level: str = Event.Level.INFO, state: str = "") -> None:
    Event.objects.create(run=run, message=storable(message), level=level, state=state)


def update(run: Run, **fields: object) -> None:
    """Changes a run's columns. It raises if the run is no longer in the state that it was loaded in."""
    if not Run.objects.filter(pk=run.pk, state=run.state).update(**fields):
        raise RuntimeError(f"{run} was changed without its process's lock.")
    for name, value in fields.items():
        setattr(run, name, value)


def move(run: Run, state: RunState, message: str, level: str = Event.Level.INFO, **fields: object) -> None:
    check_transition(RunState(run.state), state)
    update(run, state=state, **fields)
    log(run, message, level, state)


def look_again(run: Run) -> None:
    """Has a scheduler test the run's prerequisites at once."""
    update(run, next_check_at=timezone.now())
    wakeups.wake(wakeups.RUNS)


def end(run: Run, state: RunState, message: str) -> None:
    """Records a run's end and its row counts. `lifecycle.advancing.end_run` calls it, and does all that follows."""
    is_failure = state == RunState.FAILED
    move(
        run,
        state,
        message,
        Event.Level.ERROR if is_failure else Event.Level.INFO,
        error=storable(message) if is_failure else "",
        reason=storable(message) if state == RunState.SKIPPED else "",
        waits_for="",
        next_check_at=None,
        has_turn=False,
        finished_at=timezone.now(),
        **{f"rows_{name}": count for name, count in rows_so_far(run).items()},
    )
    wakeups.wake(wakeups.ENDINGS)


def cancel_unbegun(runs: QuerySet[Run], message: str, progress: dict[str, ProjectProgress]) -> None:
    """Cancels at once those of the runs that are yet to have their first turn. Nothing follows from such an end."""
    unbegun = runs.filter(state=RunState.WAITING, has_turn=False, started_at=None, jobs=None)
    events = [
        Event(run_id=pk, message=message, state=RunState.CANCELLED) for pk in unbegun.values_list("pk", flat=True)
    ]
    Event.objects.bulk_create(events, batch_size=500)
    unbegun.update(state=RunState.CANCELLED, progress=progress, reason="", waits_for="", finished_at=timezone.now())
    wakeups.wake(wakeups.ENDINGS)


def rows_so_far(run: Run) -> dict[str, int]:
    """Adds up the row counts of a run's jobs. A job's counts already include those of its batches."""
    return run.jobs.filter(root=None).aggregate(**{name: Sum(f"rows_{name}", default=0) for name in ROW_COUNTS})
