"""Lets a command wait for a run or a job. Where no server is alive, the command does that work itself."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from processes.lifecycle.interruptions import rescue
from processes.models import Job, JobState, Node, Run, WaitsFor
from processes.operations.reports import NO_FREE_WORKER, Explainer
from processes.queue.claims import Scope
from processes.support import wakeups

POLL_EVERY_SECONDS = 0.25
# How the reasons begin that may hold for long.
LONG_WAITS = ("Waiting for", "The queue", "No node", "Its prerequisites")


def wait_for_end(work: Run | Job, *, quiet: bool) -> None:
    """Returns when the work has ended, showing progress unless `quiet`. Raises KeyboardInterrupt if it is stopped."""
    scope = Scope(process=work.process_id, run=work.pk) if isinstance(work, Run) else Scope(job=work.pk)
    with _display(work, scope, quiet) as show:

        def has_ended() -> bool:
            work.refresh_from_db()
            show()
            return not work.is_active

        with wakeups.Listener(wakeups.ENDINGS) as listener:
            while not has_ended() and _has_server(work):
                listener.wait(POLL_EVERY_SECONDS)
        if work.is_active:
            _work_alone(scope, has_ended)
    if work.is_active:
        raise KeyboardInterrupt


def _has_server(work: Run | Job) -> bool:
    """Whether the nodes that this work needs are alive. The jobs of dead nodes are rescued first."""
    rescue()
    roles = set(Node.objects.alive().filter(is_temporary=False).values_list("role", flat=True))
    return Node.Role.WORKERS in roles and (Node.Role.SCHEDULER in roles or isinstance(work, Job))


def _work_alone(scope: Scope, has_ended: Callable[[], bool]) -> None:
    """Runs one worker, and for a run a scheduler, until the work has ended."""
    from processes.nodes.scheduler import Scheduler
    from processes.nodes.sentinel import Sentinel

    def stop_at_end() -> None:
        if has_ended():
            sentinel.stop()

    sentinel = Sentinel(1, scope, on_tick=stop_at_end)
    scheduler = Scheduler(scope) if scope.run else None
    try:
        if scheduler:
            scheduler.start()
        sentinel.start()
        if scheduler and has_ended():
            scheduler.send_alerts()
    finally:
        if scheduler:
            scheduler.stop()
    has_ended()


@contextlib.contextmanager
def _display(work: Run | Job, scope: Scope, quiet: bool) -> Iterator[Callable[[], None]]:
    """Gives a function that shows progress: a bar on a terminal, and elsewhere a line for each new reason to wait."""
    # A backfill's last run stands for all that are ahead of it.
    is_backfill = isinstance(work, Run) and work.is_backfill
    jobs = work.jobs.all() if isinstance(work, Run) and not is_backfill else scope.jobs()

    def status() -> tuple[str, Job | None]:
        if job := jobs.filter(state=JobState.RUNNING).first():
            return f"{job.name}: {job.phase or 'running'}", job
        if isinstance(work, Run):
            return Explainer().run(
                work, jobs.filter(state__in=(JobState.QUEUED, JobState.WAITING)).order_by("id")[:20]
            ).reason, None
        return Explainer().job(work).reason, None

    if quiet or not sys.stderr.isatty():
        printed = {""}

        def print_reason() -> None:
            is_silent = quiet or not work.is_active or (is_backfill and work.waits_for == WaitsFor.TURN)
            text, job = ("", None) if is_silent else status()
            if job is None and text.startswith(LONG_WAITS) and text not in printed and text != NO_FREE_WORKER:
                printed.add(text)
                print(text, file=sys.stderr)

        yield print_reason
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.completed:,.0f}"),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(str(work), total=None)

        def draw() -> None:
            text, job = status()
            bar.tasks[task].total = job.progress_total if job else None
            bar.update(task, description=text[:100], completed=job.progress_done if job else 0)

        yield draw
