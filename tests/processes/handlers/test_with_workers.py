"""Handlers under real workers, commands and scripts."""

import json
import random
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from processes.handlers import submit
from processes.handlers.batches import batches_of
from processes.models import Job
from processes.operations.batch_controls import rerun_batch
from processes.operations.controls import restart_job, stop_job
from tests.support.server import wait_for, wait_until
from tests.support.sources import connect, job_of, query_input, table_export

ROOT = Path(__file__).resolve().parents[3]
HANDLERS = """
    import os, psutil, sys, time
    from processes.handlers import JobChain, SimpleJob

    class Squares(JobChain):
        key = "squares"
        max_attempts = 1000

        def fingerprint(self):
            return str(self.data)

        def split(self):
            low, high, ways = self.data
            step = (high - low) // ways
            return [[start, start + step, ways] for start in range(low, high, step)] if step else []

        def map(self):
            time.sleep(0.005)
            # A kill from outside may fall between two jobs. This one cannot.
            if self.data[0] == 40 and self.job.attempts == 1:
                psutil.Process().kill()
            return self.data[0] ** 2

        def reduce(self, results):
            return sum(results)

        def finalize(self, result):
            return {"total": result}

    class Unruly(SimpleJob):
        key = "unruly"
        max_attempts = 1

        def map(self):
            if self.data == "raises":
                raise KeyError("oops")
            if self.data == "exits":
                sys.exit(3)
            if self.data == "is interrupted":
                raise KeyboardInterrupt
            if self.data == "dies":
                os._exit(3)
            if self.data == "runs out of memory":
                import resource
                before = resource.getrlimit(resource.RLIMIT_AS)
                resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 50_000_000, before[1]))
                hoard = []
                for _ in range(200):
                    hoard.append(bytearray(1_000_000))

    class Hangs(SimpleJob):
        key = "hangs"
        time_limit = "1s"

        def map(self):
            while True:
                time.sleep(1)
"""
SCRIPT = """
import os, sys, django
os.environ["DJANGO_SETTINGS_MODULE"] = "automator.settings"
django.setup()
from processes.handlers import submit
print("ready", flush=True)
sys.stdin.read()
print([submit("squares", [number, number + 1, 2]).pk for number in range(100)])
"""


def ended(job, seconds=200):
    return wait_until(job, "succeeded", "suspended", "cancelled", seconds=seconds)


@pytest.mark.queue
@pytest.mark.parametrize(
    ("ways", "workers"),
    [(4, 2), pytest.param(10, 1, marks=pytest.mark.slow), pytest.param(10, 4, marks=pytest.mark.slow)],
)
def test_a_chain_three_levels_deep_survives_random_kills(live, ways, workers):
    live.handlers(HANDLERS)
    leaves, chance = ways**3, random.Random(ways)
    job = submit("squares", [0, leaves, ways])
    server = live.qcluster(workers=workers)
    interrupted = job.descendants.filter(interruptions__gt=0)
    for goal in sorted(chance.sample(range(leaves * 3 // 4), ways - 2)):
        wait_for(lambda goal=goal: Job.objects.filter(state="succeeded").count() >= goal)
        running = wait_for(lambda: list(Job.objects.filter(state="running")) or Job.objects.get(pk=job.pk).result)
        names = {each.worker for each in running} if isinstance(running, list) else ()
        busy = [worker for worker in server.workers() if any(name.endswith(f":{worker.pid}") for name in names)]
        if busy:
            chance.choice(busy).kill()
    assert ended(job).result == {"total": sum(number**2 for number in range(leaves))}
    assert job.events.filter(state="succeeded").count() == 1
    assert job.descendants.count() == ways + ways**2 + leaves
    assert interrupted.exists()


@pytest.mark.queue
def test_six_scripts_that_submit_the_same_fingerprints_at_once_make_each_job_once(live):
    live.handlers(HANDLERS)
    options = {"env": live.environment(), "cwd": ROOT, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    scripts = [subprocess.Popen([sys.executable, "-c", SCRIPT], text=True, **options) for _ in range(6)]
    assert [script.stdout.readline() for script in scripts] == ["ready\n"] * 6
    for script in scripts:
        script.stdin.close()
    answers = []
    for script in scripts:
        with script:
            answers.append(json.loads(script.stdout.read()))
    assert answers == [list(Job.objects.order_by("id").values_list("pk", flat=True))] * 6
    assert Job.objects.count() == 100


@pytest.mark.skipif(not psutil.LINUX, reason="The memory limit is Linux's.")
def test_a_handler_that_misbehaves_costs_only_its_own_job(live):
    live.handlers(HANDLERS)
    words = {
        "raises": "KeyError: 'oops'",
        "exits": "SystemExit: 3",
        "is interrupted": "",
        "dies": "interrupted once",
        "runs out of memory": "MemoryError",
    }
    jobs = {how: submit("unruly", how) for how in words} | {"hangs": submit("hangs")}
    innocent = submit("squares", [0, 4, 2], priority=0)
    live.qcluster()
    assert ended(innocent).result == {"total": 14}
    for how, job in jobs.items():
        assert (how, ended(job).state) == (how, "suspended")
        assert words.get(how, "time limit") in job.error
    assert not Job.objects.filter(handler="squares", attempts__gt=1).exists()


def test_the_submit_command_needs_no_server(live):
    live.handlers(HANDLERS)
    done = live.command("submit", "squares", "--data", "[0, 4, 2]", "--json")
    assert (done.returncode, json.loads(done.stdout)["result"]) == (0, {"total": 14})
    refused = live.command("submit", "square")
    assert (refused.returncode != 0, "Traceback" in refused.stderr, "squares" in refused.stderr) == (True, False, True)


@pytest.mark.parametrize(("count", "size"), [(2000, 100), pytest.param(200_000, 1000, marks=pytest.mark.slow)])
def test_rows_go_from_mariadb_to_postgresql_once_despite_a_stop_and_a_rerun(live, mariadb, postgres, count, size):
    connect(db=mariadb, out=postgres)
    mariadb.execute("CREATE TABLE source (id BIGINT PRIMARY KEY, amount DECIMAL(9,2), name VARCHAR(20))")
    mariadb.execute(f"INSERT INTO source SELECT seq, seq / 100, CONCAT('né', seq) FROM seq_1_to_{count}")
    figures = "SELECT COUNT(*), COUNT(DISTINCT id), SUM(amount), COUNT(DISTINCT name) FROM "
    project = {"input": query_input(query="SELECT * FROM source"), "exports": f"[{table_export(connection='out')}]"}
    live.define(batches=f"{{size: {size}, partition_by: id, concurrency: 2}}", **project)
    live.serve(workers=2)
    run = live.start()
    wait_for(lambda: run.jobs.filter(state="succeeded").count() >= count // size // 3)
    job = job_of(run)
    stop_job(job)
    assert ended(job).state == "suspended"
    done = sum(batch.total for batch in batches_of(job) if batch.state == "succeeded")
    assert postgres.query(figures + "copy")[0][0] == done < count
    restart_job(job)
    assert ended(job).state == "succeeded"
    mariadb.execute(f"UPDATE source SET amount = -1 WHERE id = {size + 1}")
    rerun_batch(Job.objects.get(pk=batches_of(job)[1].job_id))
    assert ended(job).state == "succeeded"
    assert list(postgres.query(figures + "copy")) == list(mariadb.query(figures + "source"))
    assert wait_until(run, "succeeded").rows["staged"] == count

    postgres.execute("DROP TABLE copy")
    test = "test: {every_row: amount >= 0}, stop_if_test_failed: true"
    live.define(batches=f"{{size: {size}, partition_by: id, {test}}}", **project)
    assert wait_until(live.start(force=True), "failed").error.startswith("Batch 2 failed its test.")
    assert postgres.query(figures + "copy")[0][0] == 2 * size
