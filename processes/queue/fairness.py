"""Keeps a run of many jobs from holding up later runs of the same priority until it is through."""

import time

from django.db import connection
from django.db.models import QuerySet

from processes.models import Job

GIVE_WAY_EVERY_SECONDS = 0.5
MOST_REMEMBERED = 500


class Fairness:
    """One worker's memory of the runs that it has served. It costs a query each half second at most, not each job."""

    def __init__(self, jobs: QuerySet[Job]) -> None:
        self.jobs = jobs
        self.served: set[int | None] = set()
        self.next_time = 0.0

    def choose(self, best: Job) -> Job:
        """Gives the best job or, now and then if its run has been served, the oldest equal of a run that has not."""
        if best.run_id and best.run_id in self.served and time.monotonic() >= self.next_time:
            self.next_time = time.monotonic() + GIVE_WAY_EVERY_SECONDS
            if other := self._unserved_equal(best):
                best = other
            else:
                self.served.clear()
        elif len(self.served) >= MOST_REMEMBERED:
            self.served.clear()
        self.served.add(best.run_id)
        return best

    def _unserved_equal(self, job: Job) -> Job | None:
        equals = self.jobs.filter(
            state=job.state, queue=job.queue_id, priority=job.priority, process_priority=job.process_priority
        )
        if connection.features.has_select_for_update:
            equals = equals.select_for_update(skip_locked=True, no_key=True, of=["self"])
        return equals.exclude(run__in=self.served - {None}).order_by("id").first()
