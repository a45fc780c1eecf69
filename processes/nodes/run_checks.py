"""Starts the checks of the runs that are due, each in a thread, and ends those that nobody wants any more."""

import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Case, Q, When
from django.utils import timezone

from exports.common.groups import in_groups
from processes.definitions.shapes import PRIORITIES
from processes.lifecycle.prerequisite_checks import check_run
from processes.models import Run
from processes.queue.claims import Scope
from processes.support.threads import Threads

CHECKS_AT_ONCE = 12
# Runs are checked one after another, which keeps their order, unless one takes longer than this.
PATIENCE_SECONDS = 0.25
# For the rest of a round in which one did.
SHORT_PATIENCE_SECONDS = 0.02
# For the checks to end their commands at a shutdown.
LAST_SECONDS = 1.0


@dataclass(frozen=True)
class Check:
    future: Future[None]
    abandoned: threading.Event


class RunChecks:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.threads = Threads(CHECKS_AT_ONCE)
        self.under_way: dict[int, Check] = {}
        self.is_stopping = False

    def start_due(self, node_id: int) -> datetime | None:
        """One round. Tells when the next check is due, if there is room for one."""
        for run_id in [run_id for run_id, check in self.under_way.items() if check.future.done()]:
            self.under_way.pop(run_id).future.result()
        self._abandon_ended()
        room = self.threads.room
        if not room:
            return None
        free = Q(checker=None) | Q(checker=node_id)
        runs = Run.objects.filter(free, self.scope.runs(), next_check_at__isnull=False)
        runs = runs.exclude(pk__in=list(self.under_way))
        next_check = runs.order_by("next_check_at").values_list("next_check_at", flat=True).first()
        if next_check is None or next_check > timezone.now():
            return next_check
        priority = Case(*(When(process__job_priority=name, then=-number) for name, number in PRIORITIES.items()))
        due = runs.filter(next_check_at__lte=timezone.now())
        due = due.order_by(priority, "process__process_priority", "next_check_at")
        patience = PATIENCE_SECONDS
        for run_id in due.values_list("pk", flat=True)[:room]:
            if self.is_stopping:
                break
            abandoned = threading.Event()
            check = Check(self.threads.submit(check_run, run_id, node_id, abandoned), abandoned)
            self.under_way[run_id] = check
            if not wait([check.future], patience).done:
                patience = SHORT_PATIENCE_SECONDS
        return next_check

    def stop(self) -> None:
        self.is_stopping = True
        checks = list(self.under_way.values())
        for check in checks:
            check.abandoned.set()
        wait([check.future for check in checks], LAST_SECONDS)

    def _abandon_ended(self) -> None:
        for group in in_groups(self.under_way):
            wanted = Run.objects.filter(pk__in=group, next_check_at__isnull=False).values_list("pk", flat=True)
            for run_id in set(group).difference(wanted):
                self.under_way[run_id].abandoned.set()
