"""A real worker is killed or frozen at each step of each protocol. The destination must end as after a clean run."""

import itertools
import json
import shutil
import signal
import subprocess

import dbfread
import openpyxl
import psutil
import pytest

from processes.lifecycle.interruptions import interrupt
from processes.models import Job
from processes.operations.controls import cancel_job, resolve_doubt_job
from tests.support.reading import workbook
from tests.support.requirements import require
from tests.support.server import is_running, wait_for, wait_until
from tests.support.traps import TRAPS

EXPORTS = {
    "replace": {"path": "out/all.csv"},
    "append": {"path": "out/all.csv", "if_exists": "append"},
    "rebuild": {"path": "out/all.xlsx", "if_exists": "append"},
    "table": {"connection": "db", "table": "t", "if_exists": "append"},
}
# The same protocols, with other writers and databases.
FURTHER = {
    "totalled": {"path": "out/all.xlsx", "if_exists": "append"},
    "dbf": {"path": "out/all.dbf", "if_exists": "append"},
    "accdb": {"path": "out/all.accdb", "table": "t", "if_exists": "append"},
    "sqlite": EXPORTS["table"],
    "mariadb": EXPORTS["table"],
}


def lay_out(live, protocols):
    """Makes what a person has made before the first delivery."""
    if "totalled" in protocols:
        live.write("out/all.xlsx", workbook([["id"], [], ["=COUNTA(A2:A2)"]]))


def ids_in(live, protocol, database=None):
    """Reads the first column of a destination, never through the product."""
    if database:
        return [row[0] for row in database.query("SELECT id FROM t")]
    if protocol == "dbf":
        return [next(iter(row.values())) for row in dbfread.DBF(live.files / "out/all.dbf")]
    if protocol == "accdb":
        require(shutil.which("mdb-export"), "mdbtools")
        command = ["mdb-export", "--no-header", "--no-quote", live.files / "out/all.accdb", "t"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    if protocol == "totalled":
        _, *ids, total = (row[0] for row in openpyxl.load_workbook(live.files / "out/all.xlsx").active.values)
        assert total == f"=COUNTA(A2:A{len(ids) + 1})"
        return list(filter(None, ids))
    if protocol == "rebuild":
        return [row[0] for row in openpyxl.load_workbook(live.files / "out/all.xlsx").active.values][1:]
    return [row[0] for row in live.rows("out/all.csv")[1:]]


class Scene:
    """Each run brings two new rows."""

    def __init__(self, live, protocol, database=None):
        self.live, self.protocol, self.database = live, protocol, database
        self.sent = []
        live.handlers(TRAPS)
        if database:
            live.apply(
                json.dumps({"connections": [{"name": "db", "odbc": database.odbc, "password": database.password}]})
            )
        lay_out(live, [protocol])
        live.define(exports=json.dumps([(EXPORTS | FURTHER)[protocol]]))

    def start(self, trap=None):
        (self.live.files / "sprung").unlink(missing_ok=True)
        if trap:
            self.live.write("trap", trap)
        rows = [f"row {len(self.sent)}", f"row {len(self.sent) + 1}"]
        self.sent += rows
        self.live.write("inbox/a.csv", "\n".join(["id", *rows, ""]))
        return self.live.start()

    def has_sprung(self):
        return (self.live.files / "sprung").exists()

    def freeze_at(self, step):
        run = self.start(f"SIGSTOP {step}")
        wait_for(self.has_sprung)
        job = run.jobs.get()
        worker = psutil.Process(int(job.worker.rpartition(":")[2]))
        wait_for(lambda: worker.status() == psutil.STATUS_STOPPED)
        return job, worker

    def assert_clean(self):
        found = ids_in(self.live, self.protocol, self.database)
        assert found == (self.sent[-2:] if self.protocol == "replace" else self.sent)
        assert [name for name in self.live.names("out") if name.startswith(".")] == []


@pytest.fixture(params=EXPORTS)
def scene(request, live):
    database = {"table": "postgres", "sqlite": "sqlite", "mariadb": "mariadb"}.get(request.param)
    return Scene(live, request.param, database and request.getfixturevalue(database))


@pytest.mark.parametrize(
    "scene", [*EXPORTS, *(pytest.param(name, marks=pytest.mark.slow) for name in FURTHER)], indirect=True
)
def test_a_kill_at_any_step_neither_loses_nor_doubles(live, scene):
    live.serve(workers=2)
    wait_until(scene.start(), "succeeded")
    for step in itertools.count():
        run = wait_until(scene.start(f"SIGKILL {step}"), "succeeded", "failed")
        assert (step, run.state, run.error) == (step, "succeeded", "")
        scene.assert_clean()
        if not scene.has_sprung():
            break
        assert run.jobs.get().interruptions == 1
    assert step >= 6


def test_a_worker_that_wakes_after_its_job_was_taken_away_changes_nothing(live, scene):
    live.serve(workers=2)
    wait_until(scene.start(), "succeeded")
    # A database holds a frozen worker's locks until it is gone, so its successor cannot overtake it.
    steps = {"table": ["before record done"], "append": ["after record pending", "after record prepared", "halfway"]}
    for step in steps.get(scene.protocol, ["after record pending", "before record prepared", "before rename"]):
        job, worker = scene.freeze_at(step)
        interrupt(job, "Its lease ran out.")
        wait_until(job, "succeeded")
        wait_until(scene.start(), "succeeded")

        worker.send_signal(signal.SIGCONT)

        wait_for(lambda worker=worker: not is_running(worker), "the worker to give up")
        scene.assert_clean()


def test_a_worker_that_wakes_with_an_open_transaction_commits_nothing(live, postgres):
    scene = Scene(live, "table", postgres)
    live.serve(workers=2)
    wait_until(scene.start(), "succeeded")
    job, worker = scene.freeze_at("before record prepared")
    interrupt(job, "Its lease ran out.")
    wait_for(lambda: Job.objects.get(pk=job.pk).attempts == 2)

    worker.send_signal(signal.SIGCONT)

    wait_until(job, "succeeded")
    scene.assert_clean()


def test_a_cancel_in_the_middle_of_an_append_leaves_no_half_row(live):
    scene = Scene(live, "append")
    live.serve()
    wait_until(scene.start(), "succeeded")
    job, _ = scene.freeze_at("halfway")

    cancel_job(job)

    wait_until(wait_for(Job.objects.filter(handler="automator.settle").first), "succeeded")
    scene.assert_clean()


@pytest.mark.parametrize(
    ("protocol", "step", "it_happened"), [("replace", "after rename", True), ("append", "halfway", False)]
)
def test_a_target_that_somebody_changed_during_the_crash_is_in_doubt(live, protocol, step, it_happened):
    scene = Scene(live, protocol)
    live.serve()
    wait_until(scene.start(), "succeeded")
    job, worker = scene.freeze_at(step)
    live.write("out/all.csv", "id\n")

    worker.kill()

    assert (wait_until(job, "suspended").held_for, "out/all.csv" in job.error) == ("doubt", True)
    resolve_doubt_job(job, it_happened=it_happened)
    wait_until(job, "succeeded")
    assert live.rows("out/all.csv")[1:] == ([] if it_happened else [["row 2"], ["row 3"]])
    assert live.names("out") == ["all.csv"]
