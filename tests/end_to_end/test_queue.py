"""The queue's promises, with real sentinels and workers."""

import contextlib
import json
import signal
from datetime import timedelta

import psutil
import pytest
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from processes.handlers import submit
from processes.models import Event, Job, Node, Queue, Run, Schedule
from processes.operations.controls import cancel_job
from processes.support import wakeups
from tests.support.remotes import Relay, can_unplug
from tests.support.server import is_running, wait_for, wait_until

pytestmark = pytest.mark.queue
HANDLERS = """
    import os, re, subprocess, sys, time
    from django.conf import settings
    from processes.handlers import SimpleJob

    class Quick(SimpleJob):
        key = "quick"

        def map(self):
            return os.getpid()

    class Gate(SimpleJob):
        key = "gate"

        def map(self):
            while not (settings.HOME / "files/open").exists():
                time.sleep(0.01)
            return os.getpid()

    class Stuck(SimpleJob):
        key = "stuck"

        def map(self):
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            self.log.info("child %s", child.pid)
            # Native code that never gives the interpreter back.
            re.fullmatch("(a*)*b", "a" * 100)

    class Limited(Stuck):
        key = "limited"
        time_limit = "2s"
"""


@pytest.fixture(autouse=True)
def _handlers(live):
    live.handlers(HANDLERS)


def many(count, handler="quick", queue="default"):
    queue = Queue.objects.get(name=queue)
    Job.objects.bulk_create(Job(handler=handler, name=handler, queue=queue) for _ in range(count))
    wakeups.wake(wakeups.JOBS)


def worker_of(job):
    return psutil.Process(int(job.worker.rpartition(":")[2]))


def test_an_urgent_job_behind_a_thousand_starts_next(live):
    live.qcluster()
    first = wait_until(submit("gate"), "running")
    many(1000)
    urgent = submit("quick", priority=100)
    live.write("open", "")
    wait_until(urgent, "succeeded")
    assert list(Event.objects.filter(state="running").values_list("job", flat=True)[:2]) == [first.pk, urgent.pk]


def test_killing_a_busy_or_an_idle_worker_loses_nothing_and_stalls_nothing(live):
    cluster = live.qcluster(workers=2)
    wait_for(Node.objects.filter(workers=2).exists)
    # The second starts only when the first is busy.
    assert len(cluster.workers()) == 1
    job = wait_until(submit("gate"), "running")
    busy = worker_of(job)
    idle = psutil.Process(wait_until(submit("quick"), "succeeded").result)

    idle.kill()
    assert wait_until(submit("quick"), "succeeded").result not in (idle.pid, busy.pid)
    busy.kill()
    wait_for(lambda: Job.objects.get(pk=job.pk).attempts == 2)
    assert wait_for(lambda: len(cluster.workers()) == 2)
    live.write("open", "")

    assert wait_until(job, "succeeded").interruptions == 1


@pytest.mark.parametrize(("handler", "state"), [("stuck", "cancelled"), ("limited", "suspended")])
def test_cancel_and_the_time_limit_end_native_code_with_its_subprocesses(live, handler, state):
    live.qcluster()
    job = submit(handler)
    child = psutil.Process(int(wait_for(job.events.filter(message__startswith="child").first).message.split()[1]))
    if handler == "stuck":
        cancel_job(job)

    assert wait_until(job, state).attempts == 1
    assert ("time limit of 2s" in job.error) == (handler == "limited")
    wait_for(lambda: not is_running(child))
    wait_until(submit("quick"), "succeeded")


def test_a_frozen_nodes_job_goes_to_another_and_the_node_comes_back(live):
    frozen = live.qcluster(lease="2s")
    job = wait_until(submit("gate"), "running")
    live.qcluster(lease="30s")
    wait_for(lambda: Node.objects.count() == 2)
    family = [psutil.Process(frozen.pid), *frozen.family()]

    # With the write lock ours, neither is frozen while it has that lock.
    with transaction.atomic():
        list(Node.objects.select_for_update())
        for member in family:
            member.send_signal(signal.SIGSTOP)
    wait_for(lambda: Job.objects.get(pk=job.pk).attempts == 2)
    live.write("open", "")
    wait_until(job, "succeeded")
    for member in family:
        member.send_signal(signal.SIGCONT)

    wait_for(lambda: not is_running(family[1]) and Node.objects.filter(pid=frozen.pid, workers=1).exists())
    assert (job.result != family[1].pid, job.events.filter(state="succeeded").count()) == (True, 1)


@pytest.mark.skipif(not settings.ON_POSTGRESQL, reason="SQLite has no network.")
@pytest.mark.skipif(not can_unplug(), reason="Dropping packets needs root.")
def test_a_node_that_is_cut_off_from_its_database_ends_its_workers_and_comes_back(live, postgres_server):
    with contextlib.closing(Relay(postgres_server.port)) as relay:
        cut_off = live.qcluster(lease="2s", through=relay)
        job = wait_until(submit("gate"), "running")
        first = worker_of(job)
        live.qcluster(lease="30s")
        wait_for(lambda: Node.objects.count() == 2)

        with relay.unplugged():
            wait_for(lambda: not is_running(first), "the worker that was cut off to end", 30)
            wait_for(lambda: Job.objects.get(pk=job.pk).attempts == 2)
            live.write("open", "")
            wait_until(job, "succeeded")

        wait_for(Node.objects.alive().filter(pid=cut_off.pid, workers=1).exists)
        assert (job.result != first.pid, job.events.filter(state="succeeded").count()) == (True, 1)


def test_a_queues_limit_holds_with_six_workers_on_two_nodes(live):
    live.apply("queues: [{name: narrow, concurrency: 2}]")
    for _ in range(2):
        live.qcluster(workers=3)
    many(6, "gate")
    wait_for(lambda: Job.objects.filter(state="running").count() == 6)
    many(150, queue="narrow")
    live.write("open", "")
    wait_for(lambda: Job.objects.filter(state="succeeded").count() == 156)

    running = most = 0
    for state in Event.objects.filter(job__queue__name="narrow").values_list("state", flat=True):
        running += {"running": 1, "succeeded": -1}.get(state, 0)
        most = max(most, running)
    assert most == 2


def test_two_schedulers_make_one_run_for_each_slot(live):
    live.define(process=json.dumps({"schedules": [{"cron": "0 0 * * *", "missed": "all"}]}))
    for _ in range(2):
        live.launch("scheduler")
    wait_for(lambda: Node.objects.count() == 2)
    today = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)

    Schedule.objects.update(next_slot=today - timedelta(days=59))
    wakeups.wake(wakeups.RUNS)

    wait_for(lambda: Run.objects.filter(state="failed").count() >= 60)
    slots = Run.objects.filter(slot__lte=today).order_by("id").values_list("slot", flat=True)
    assert list(slots) == [today - timedelta(days=days) for days in range(59, -1, -1)]


def test_a_worker_that_is_stuck_with_no_job_does_not_pass_for_a_free_one(live):
    cluster = live.qcluster(workers=2)
    [stuck] = wait_for(cluster.workers)
    # With the write lock ours, it is not frozen while it has that lock.
    with transaction.atomic():
        stuck.suspend()

    assert wait_until(submit("quick"), "succeeded", seconds=20).result != stuck.pid
