"""Where a run stands: which projects are due, which jobs go next, and how it has ended.

Callers hold its process's lock.
"""

from django.db.models import QuerySet, Value
from django.db.models.functions import Coalesce, Greatest
from msgspec.structs import replace

from exports.models.statements import Statement
from processes.definitions.shapes import ProjectDef
from processes.definitions.snapshots import load_snapshot
from processes.models import Job, JobState, Run, RunState, Status, Trigger, WaitsFor
from processes.models.handler_keys import ON_FAILURE
from processes.models.progress import ProjectState
from processes.models.states import ACTIVE_JOBS, FAILED_JOBS, RESTARTABLE_JOBS
from processes.queue import transitions as job_transitions
from processes.queue.job_tree import under_way, waiting_their_turn
from processes.runs import transitions

_OWN_JOBS = Job.objects.filter(root=None).order_by().only("run_id", "waits_for")
_WAITING_THEIR_TURN = Statement(waiting_their_turn(_OWN_JOBS))
_UNDER_WAY = Statement(under_way(_OWN_JOBS))
_STARTED = Statement(_OWN_JOBS.filter(state__in=(JobState.QUEUED, JobState.RUNNING)))
_WAITING = Statement(_OWN_JOBS.filter(state=JobState.WAITING).exclude(waits_for=WaitsFor.PREREQUISITES).order_by("id"))


def own_jobs(run: Run) -> QuerySet[Job]:
    """Gives a run's jobs, without their sub-tasks."""
    return Job.objects.filter(run=run, root=None)


def _deciding_jobs(run: Run) -> QuerySet[Job]:
    """Gives the jobs that decide how the run ends.

    Stopped `on_failure` jobs are left out: once the job that failed is mended, they no longer matter.
    """
    return own_jobs(run).exclude(handler=ON_FAILURE, state__in=RESTARTABLE_JOBS)


def jobs_awaiting_prerequisites(run: Run) -> QuerySet[Job]:
    return own_jobs(run).filter(state=JobState.WAITING, waits_for=WaitsFor.PREREQUISITES)


def set_projects_with_files_left(run: Run, state: ProjectState) -> None:
    """Cancels the making of their further jobs, or starts it again."""
    moved = {name: replace(progress, state=state) for name, progress in run.progress.items() if progress.has_files_left}
    if moved:
        transitions.update(run, progress=run.progress | moved)


def due_projects(run: Run) -> list[ProjectDef]:
    """Lists the projects whose prerequisites are to be tested now."""
    process = load_snapshot(run.snapshot_id).process
    states = {project.name: run.progress_of(project.name).state for project in process.projects}
    waiting = [project for project in process.projects if states[project.name] == ProjectState.WAITING]
    if not waiting or process.allow_parallel_jobs:
        return waiting
    earlier = list(states)[: list(states).index(waiting[0].name)]
    # Monitored files stand alone: they go in order, but one's failure holds up no other.
    stands_alone = run.trigger == Trigger.MONITOR and not process.has_one_job
    if not stands_alone and any(states[name] in (ProjectState.FAILED, ProjectState.CANCELLED) for name in earlier):
        return []
    blocking = ACTIVE_JOBS if stands_alone else (*ACTIVE_JOBS, *RESTARTABLE_JOBS)
    blockers = (
        _deciding_jobs(run).filter(state__in=blocking, project__in=earlier).exclude(waits_for=WaitsFor.PREREQUISITES)
    )
    return [] if earlier and blockers.exists() else waiting[:1]


def keep_jobs_going(run: Run) -> bool:
    """Queues the jobs whose turn it is, and tells whether any job is under way."""
    if load_snapshot(run.snapshot_id).process.allow_parallel_jobs:
        job_transitions.enqueue_all(_WAITING_THEIR_TURN.all(run=run.pk))
        return _UNDER_WAY.first(run=run.pk) is not None
    # Not `_UNDER_WAY`, whose query would pass over all the jobs that wait for their turn.
    if _STARTED.first(run=run.pk):
        return True
    first = _WAITING.first(run=run.pk)
    if first and first.waits_for == WaitsFor.TURN:
        job_transitions.enqueue_all([first])
    return first is not None


def verdict(run: Run) -> tuple[RunState, str]:
    """Gives the state that the run ends in, and the words for it."""
    progresses = [run.progress_of(name) for name in run.progress]
    jobs = _deciding_jobs(run).order_by("id")
    outcomes = set(jobs.order_by().values_list("state", "found_nothing").distinct())
    states = {state for state, _ in outcomes}
    if states & set(FAILED_JOBS):
        errors = jobs.filter(state__in=FAILED_JOBS).values_list("error", flat=True)
        others = errors.count() - 1
        return RunState.FAILED, (errors[0] or "A job is quarantined.") + (f" ({others} more failed.)" if others else "")
    if JobState.CANCELLED in states or any(progress.state == ProjectState.CANCELLED for progress in progresses):
        return RunState.CANCELLED, "Cancelled."
    if failure := unmet_prerequisites(run):
        return RunState.FAILED, failure
    if (JobState.SUCCEEDED, False) in outcomes:
        return RunState.SUCCEEDED, "Succeeded."
    reasons = [progress.reason for progress in progresses if progress.reason] + list(
        run.items.values_list("passed_over", flat=True)[:1]
    )
    return RunState.SKIPPED, " ".join(["Nothing new to do.", *dict.fromkeys(filter(None, reasons))])


def end_waiting_projects(run: Run, state: ProjectState, reason: str, only: str = "") -> None:
    names = [only] if only else [project.name for project in load_snapshot(run.snapshot_id).process.projects]
    progresses = {name: run.progress_of(name) for name in names}
    ended = {
        name: progress.ended(state, reason)
        for name, progress in progresses.items()
        if progress.state == ProjectState.WAITING
    }
    transitions.update(run, progress=run.progress | ended)


def wait_for_projects(run: Run, due: list[ProjectDef], *, has_just_checked: bool) -> None:
    """Leaves the run waiting, with the reasons of these projects, and has them looked at where none is planned."""
    progresses = [run.progress_of(project.name) for project in due]
    reason = (
        " ".join(progress.reason for progress in progresses if progress.reason) or "About to test its prerequisites."
    )
    if run.state != RunState.WAITING:
        transitions.move(run, RunState.WAITING, reason, reason=reason)
    elif reason != run.reason:
        transitions.update(run, reason=reason)
    if any(progress.next_check is None for progress in progresses) or not (has_just_checked or run.next_check_at):
        transitions.look_again(run)


def unmet_prerequisites(run: Run) -> str:
    """Gives the reason of the first project whose prerequisites failed, or nothing."""
    progresses = [run.progress_of(name) for name in run.progress]
    return next((progress.reason for progress in progresses if progress.state == ProjectState.FAILED), "")


def note_good_end(run: Run) -> None:
    """Records when the process last ran well, which the processes that wait for it go by."""
    start = Value(run.started_at or run.finished_at)
    # A restarted run may have started long before the last good one.
    latest = Greatest(Coalesce("last_good_start", start), start)
    Status.objects.filter(pk=run.process_id).update(last_good_start=latest, last_good_end=run.finished_at)
