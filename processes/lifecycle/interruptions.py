"""Takes back what a lost node or a dead worker had claimed."""

import psutil
from django.db.models.functions import Now

from processes.journal.notes import note_end
from processes.lifecycle.advancing import after_job, suspend_job
from processes.models import Event, Job, JobState, Node, Run, WaitsFor
from processes.queue import transitions
from processes.queue.leases import this_machine
from processes.support import wakeups
from processes.support.error_isolation import isolating_errors
from processes.support.locks import job_lock


def rescue() -> None:
    """Removes the nodes that are lost, and frees their jobs and runs. Any node may do this, at any time."""
    if (expired := Node.objects.filter(lease_until__lte=Now())).exists():
        expired.delete()
    for node_id, pid in Node.objects.filter(machine=this_machine()).values_list("id", "pid"):
        if not is_running(pid):
            Node.objects.filter(pk=node_id).delete()
    nodes = Node.objects.values("pk")
    for job in Job.objects.filter(state=JobState.RUNNING).exclude(node__in=nodes):
        with isolating_errors(f"The rescue of job {job.pk}"):
            interrupt(job, "Its node was lost.")
    abandoned = Run.objects.filter(next_check_at__isnull=False, checker__isnull=False).exclude(checker__in=nodes)
    if abandoned.exists() and abandoned.update(checker=None):
        wakeups.wake(wakeups.RUNS)
    _wake_forgotten()


def interrupt(job: Job, why: str, *, uses_attempt: bool = True) -> None:
    """Queues a running job again, unless it is to be cancelled or has used its attempts.

    Its worker is dead, or is fenced out by this very step.
    """
    with job_lock(job):
        current = Job.objects.filter(pk=job.pk, claim=job.claim, state=JobState.RUNNING).first()
        if current is None:
            return
        interruptions = current.interruptions + 1
        if current.cancel_requested:
            transitions.cancel(current)
        elif not uses_attempt:
            transitions.enqueue(current, why, is_resuming=True)
        elif interruptions < current.max_attempts:
            transitions.move(current, JobState.QUEUED, why, Event.Level.WARNING, interruptions=interruptions)
        else:
            times = "once" if interruptions == 1 else f"{interruptions} times"
            error = f"{why} It has now been interrupted {times}, which is its max_attempts."
            transitions.suspend(current, error, interruptions=interruptions)
        after_job(current)
        if not current.is_active:
            # No worker is left to note it, and a restore would doubt the whole process.
            note_end(current)


def give_up(job: Job, error: str) -> None:
    """Suspends a running job whose own end could not be recorded. A restart goes on as it would after a crash."""
    with job_lock(job):
        if current := Job.objects.filter(pk=job.pk, claim=job.claim, state=JobState.RUNNING).first():
            suspend_job(current, f"Its end could not be recorded. {error}")


def _wake_forgotten() -> None:
    """Wakes a job for each free resource that is waited for. The last one woken may have ended without taking it."""
    waiting = Job.objects.filter(state=JobState.WAITING, waits_for__startswith=WaitsFor.RESOURCE)
    for waits_for in waiting.order_by().values_list("waits_for", flat=True).distinct():
        transitions.wake_if_free(waits_for.removeprefix(WaitsFor.RESOURCE))


def is_running(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
