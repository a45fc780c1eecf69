"""One worker: django-q2's own loop, fed from the Job table in place of its queues.

The stock queues share a lock, which a killed worker leaves held. Here workers share nothing but the database.
"""

import contextlib
import json
import logging
import math
import os
import signal
import socket
import sys
import threading
import time
from typing import Any

import msgspec
from django.db import connection
from django.utils import timezone
from django_q.worker import worker

from exports.common.garbage_collector import importing
from exports.common.posix import STOP_SIGNALS, kill_family, take_standard_input
from processes.handlers.registry import handlers
from processes.models import Job
from processes.nodes.execution import execute
from processes.queue.claims import Scope, claim_from, open_queues_with_work, wake_due
from processes.queue.fairness import Fairness
from processes.queue.transitions import FencedOut
from processes.support import wakeups
from processes.support.error_isolation import DATABASE_AWAY

# Queues open by the clock, and a wake-up can be lost.
LOOK_EVERY_SECONDS = 1.0
# A worker that has had nothing to do for this long makes way for a new one, which gives its last job's memory back.
RETIRE_AFTER_SECONDS = 45
# A new worker would first have to load its libraries, so it leaves a job to any other that is free.
HEAD_START_SECONDS = 0.02

logger = logging.getLogger(__name__)


def worker_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def pid_of(worker: str) -> int:
    return int(worker.rpartition(":")[2])


class Claims:
    """Stands in for django-q2's task queue and result queue."""

    def __init__(self, node_id: int, scope: Scope, listener: wakeups.Listener) -> None:
        self.node_id = node_id
        self.scope = scope
        self.listener = listener
        self.fairness = Fairness(scope.jobs())
        self.is_stopping = False
        self.retire_at = math.inf

    @property
    def is_new(self) -> bool:
        """Whether it is yet to do its first job."""
        return self.retire_at == math.inf

    def stop(self, *signal_arguments: object) -> None:
        self.is_stopping = True
        self.listener.wake()

    def get(self) -> dict[str, Any] | str:
        """Waits for a job and claims it. Gives it as a task of django-q2, or "STOP"."""
        while not self.is_stopping and time.monotonic() < self.retire_at:
            try:
                next_due = wake_due(self.scope)
                queues = open_queues_with_work(self.scope)
            except DATABASE_AWAY:
                connection.close()
                next_due, queues = None, []
            # An error in here ends the worker: the claim may have been committed, and the sentinel will see to it.
            if job := claim_from(queues, self.node_id, worker_name(), self.scope, self.fairness):
                if self.is_new:
                    # It may have been the last that was free.
                    wakeups.wake(wakeups.FIRST_CLAIMS)
                return {"name": str(job), "func": execute_or_exit, "args": (job,), "kwargs": {}}
            until_due = (next_due - timezone.now()).total_seconds() if next_due else LOOK_EVERY_SECONDS
            if self.listener.wait(min(until_due, LOOK_EVERY_SECONDS)) and self.is_new:
                time.sleep(HEAD_START_SECONDS)
        return "STOP"

    def put(self, task: dict[str, Any]) -> None:
        """Stops the worker if the job could not record its own end. The sentinel then has the job run again."""
        self.retire_at = time.monotonic() + RETIRE_AFTER_SECONDS
        if not task["success"]:
            logger.error("%s was interrupted: %s", task["name"], task["result"])
            self.stop()


class Timer:
    """Stands in for django-q2's countdown of a task's time, and does nothing. Our limit is the job's deadline."""

    value = -1

    def get_lock(self) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()


def execute_or_exit(job: Job) -> None:
    try:
        execute(job)
    except FencedOut:
        logger.warning("%s is no longer this worker's.", job)
        sys.exit(1)
    except DATABASE_AWAY as error:
        logger.warning("%s is interrupted, since the database is away: %s", job, str(error).partition("\n")[0])
        sys.exit(1)


def work(orders: str) -> None:
    given = json.loads(orders)
    with wakeups.Listener(wakeups.JOBS) as listener:
        claims = Claims(given["node"], msgspec.convert(given["scope"], Scope), listener)
        for number in set(STOP_SIGNALS) - {signal.SIGINT}:
            signal.signal(number, claims.stop)
        _obey_sentinel(claims)
        with importing():
            handlers()
        worker(claims, claims, Timer(), None)


def _obey_sentinel(claims: Claims) -> None:
    """Listens on standard input. A line means: finish the job and go. Its end means that the sentinel is dead."""
    line = take_standard_input()

    def listen() -> None:
        while os.read(line, 64):
            claims.stop()
        kill_family(os.getpid())

    threading.Thread(target=listen, daemon=True).start()
