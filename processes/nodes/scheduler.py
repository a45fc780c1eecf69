"""The part of a server that watches the clock and the folders. Any number may run: unique keys keep them in step."""

import functools
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from datetime import datetime

from django.conf import settings
from django.db import connection
from django.db.models import Case, Q, When
from django.utils import timezone

from processes.alerts.deadlines import check_deadlines
from processes.alerts.outbox import CHANNELS, Sender
from processes.definitions.shapes import PRIORITIES
from processes.housekeeping.pruning import prune
from processes.lifecycle.interruptions import rescue
from processes.lifecycle.prerequisite_checks import check_run
from processes.models import Node, Run
from processes.queue.claims import EVERYTHING, Scope
from processes.queue.leases import RENEWALS_PER_LEASE, Lease
from processes.support import wakeups
from processes.support.error_isolation import DATABASE_AWAY
from processes.support.threads import Threads
from processes.triggers.growth import GrowthWatcher
from processes.triggers.poller import Poller
from processes.triggers.schedules import fire_schedules

LOOK_EVERY_SECONDS = 1.0
# Runs are checked one after another, which keeps their order, unless one takes longer than this.
PATIENCE_SECONDS = 0.25
CHECKS_AT_ONCE = 12
PRUNE_EVERY_SECONDS = 3600.0
PRUNE_PAUSE_SECONDS = 0.1

logger = logging.getLogger(__name__)


class Scheduler:
    """Runs each duty in a thread. A duty is a function that does one round and tells how many seconds to pause."""

    def __init__(self, scope: Scope = EVERYTHING) -> None:
        self.scope = scope
        self.lease = Lease(Node.Role.SCHEDULER, is_temporary=scope.is_temporary)
        self.threads = Threads(CHECKS_AT_ONCE)
        self.checks: dict[int, Future[None]] = {}
        self.listeners: list[wakeups.Listener] = []
        self.senders = [Sender(channel, scope.process) for channel in CHANNELS]
        self.is_stopping = False

    def start(self) -> None:
        self._keep_doing(self.keep_lease)
        self._keep_doing(self.tend_runs, wakeups.RUNS)
        self._keep_doing(Poller(self.scope).poll, wakeups.DEFINITIONS)
        for sender in self.senders:
            self._keep_doing(functools.partial(self.send_alerts, sender), wakeups.ALERTS)
        if not self.scope.is_temporary:
            self._keep_doing(self.watch_deadlines)
            self._keep_doing(self.prune_history)
            self._keep_doing(GrowthWatcher().watch)

    def stop(self) -> None:
        self.is_stopping = True
        for listener in self.listeners:
            listener.wake()
        try:
            self.lease.end()
        except DATABASE_AWAY:
            logger.warning("The database is away. Other nodes will take over when our lease ends.")

    def keep_lease(self) -> float:
        if not self.lease.renew() and not self.is_stopping:
            self.lease.register()
        rescue()
        return settings.LEASE.total_seconds() / RENEWALS_PER_LEASE

    def tend_runs(self) -> float:
        """Fires the slots that have come, and starts the checks of the runs that are due.

        Slots go first: a new day's must end the last day's waiting before that run looks for files again.
        """
        next_slot = None if self.scope.is_temporary else fire_schedules()
        for run_id in [run_id for run_id, check in self.checks.items() if check.done()]:
            self.checks.pop(run_id).result()
        free = Q(checker=None) | Q(checker=self.lease.node_id)
        runs = Run.objects.filter(free, self.scope.runs(), next_check_at__isnull=False).exclude(
            pk__in=list(self.checks)
        )
        next_check = runs.order_by("next_check_at").values_list("next_check_at", flat=True).first()
        room = CHECKS_AT_ONCE - len(self.checks)
        if next_check is None or next_check > timezone.now() or not room:
            pause = PATIENCE_SECONDS if self.checks else LOOK_EVERY_SECONDS
            return min(pause, _seconds_until(next_slot), _seconds_until(next_check if room else None))
        priority = Case(*(When(process__job_priority=name, then=-number) for name, number in PRIORITIES.items()))
        due = runs.filter(next_check_at__lte=timezone.now()).order_by(
            priority, "process__process_priority", "next_check_at"
        )
        for run_id in due.values_list("pk", flat=True)[:room]:
            self.checks[run_id] = self.threads.submit(check_run, run_id, self.lease.node_id)
            wait([self.checks[run_id]], PATIENCE_SECONDS)
        return 0

    def send_alerts(self, *senders: Sender) -> float:
        for sender in senders or self.senders:
            sender.send_due(self.lease.node_id)
        return LOOK_EVERY_SECONDS

    def watch_deadlines(self) -> float:
        check_deadlines()
        return LOOK_EVERY_SECONDS

    def prune_history(self) -> float:
        return PRUNE_PAUSE_SECONDS if prune() else min(PRUNE_EVERY_SECONDS, max(settings.KEEP_RUNS.total_seconds(), 1))

    def _keep_doing(self, duty: Callable[[], float], *channels: str) -> None:
        listener = wakeups.Listener(*channels)
        self.listeners.append(listener)

        def loop() -> None:
            with listener:
                while not self.is_stopping:
                    listener.wait(_do_round(duty))
            connection.close()

        threading.Thread(target=loop, daemon=True).start()


def _do_round(duty: Callable[[], float]) -> float:
    try:
        return duty()
    except DATABASE_AWAY as error:
        logger.warning("The database is away: %s", str(error).partition("\n")[0])
    except Exception:
        logger.exception("A round of the scheduler failed.")
    connection.close()
    return LOOK_EVERY_SECONDS


def _seconds_until(moment: datetime | None) -> float:
    return (moment - timezone.now()).total_seconds() if moment else LOOK_EVERY_SECONDS
