"""The locks under which runs and jobs change. Each is taken before any job's own row."""

import contextlib
from collections.abc import Iterator

from django.db import connection, transaction

from processes.models import Job, Status


def lock_process(process_id: int) -> None:
    """Locks all the runs and jobs of a process. SQLite needs no lock, as its transactions go one at a time."""
    if connection.features.has_select_for_update:
        list(Status.objects.select_for_update(no_key=True).filter(pk=process_id).values_list("pk"))


@contextlib.contextmanager
def job_lock(job: Job) -> Iterator[None]:
    """Opens a transaction in which nobody else changes the job's run or, without one, its tree of sub-tasks."""
    with transaction.atomic():
        if job.run_id and connection.features.has_select_for_update:
            assert job.run is not None
            lock_process(job.run.process_id)
        elif connection.features.has_select_for_update:
            list(Job.objects.select_for_update(no_key=True).filter(pk=job.root_id or job.pk).values_list("pk"))
        yield
