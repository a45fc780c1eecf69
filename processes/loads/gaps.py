"""Holds the jobs that a restored database has as unfinished, and that may have been done after its backup."""

from datetime import datetime

from django.db import connection
from django.db.models import Max, Q
from django.utils import timezone

from processes.models import Gap, HeldFor, Job
from processes.models.handler_keys import INQUIRIES, PROJECT, REVIEW, TIDY_UP
from processes.queue.outcomes import HeldError


def unknown_until(job: Job, process: int = 0) -> datetime | None:
    """Gives the time up to which the job's process, or else this one, may have delivered what is not recorded."""
    with connection.cursor() as cursor:
        # There is hardly ever one, and the ORM would take ten times as long to say so.
        cursor.execute(f"SELECT 1 FROM {Gap._meta.db_table} LIMIT 1")
        if cursor.fetchone() is None:
            return None
    process = job.run.process_id if job.run else process
    gaps = Gap.objects.filter(Q(last_process=None) | Q(last_process__gte=process), first_process__lte=process)
    return gaps.aggregate(until=Max("until"))["until"]


def vouch_for_job(job: Job) -> None:
    """Holds a job from before the restore. A project's job goes by its input, and the others here do no harm."""
    if job.handler in (PROJECT, REVIEW, TIDY_UP, *INQUIRIES):
        return
    if (until := unknown_until(job)) and job.created_at < until:
        hold_unless_released(job, until)


def hold_unless_released(job: Job, until: datetime) -> None:
    if HeldFor.RESTORE not in (*job.released, *(job.root.released if job.root else ())):
        raise HeldError(
            HeldFor.RESTORE,
            f"{restored_on(until)}, and does not know whether this job's work was done after the backup. "
            "Release it if it was not, or else cancel it.",
        )


def restored_on(until: datetime) -> str:
    return f"The database was restored on {timezone.localtime(until):%Y-%m-%d at %H:%M}"
