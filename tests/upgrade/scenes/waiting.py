"""Runs and jobs that waited for a file, another process or the clock."""

from tests.support.server import wait_for
from tests.upgrade.scene import TO_FILE, TO_TABLE, scene

# No try comes while the test lasts, so only the poller can wake the run.
RARELY = "prerequisite_retry: {every: 1h, at_most: 3}"
SIZE_CHECK = "size_check: {times: 2, every: 300ms}"


@scene
def waiting_for_a_file_with_a_run_behind_it(s):
    s.define(f"exports: [{TO_FILE}]", process=RARELY)
    s.run_old("waiting")
    first = s.run
    s.run_old("waiting")
    yield
    assert "in/*.csv" in s.today.get(f"runs/{first}")["reason"]
    s.write("in/a.csv", "id", "1")
    assert [run["state"] for run in s.rest()] == ["succeeded", "skipped"]
    s.expect({"out/all.csv": ["id", "1"]})


@scene
def waiting_for_a_process(s):
    s.define(f"exports: [{TO_TABLE}]", name="earlier")
    s.define(f"{{prerequisites: [{{process: earlier}}], exports: [{TO_FILE}]}}", process=RARELY)
    s.write("in/a.csv", "id", "1")
    s.run_old("waiting")
    yield
    s.expect({})
    s.today.post("processes/earlier/runs")
    s.ends()
    s.expect({"out/all.csv": ["id", "1"], "copy": [("1",)]})


@scene
def waiting_with_one_try_left(s):
    s.define(f"exports: [{TO_FILE}]", process="prerequisite_retry: {every: 2s, at_most: 1}")
    s.run_old("waiting")
    yield
    assert "after 2 tries" in s.ends("failed")["error"]
    assert sum(line["message"].startswith("Try 1:") for line in s.today.list(f"runs/{s.run}/log")) == 1
    s.write("in/a.csv", "id", "1")
    s.today.post(f"runs/{s.run}/restart")
    s.finishes_with({"out/all.csv": ["id", "1"]})


@scene
def in_the_size_check_of_a_run(s):
    s.define(f"exports: [{TO_FILE}]", process=SIZE_CHECK)
    s.write("in/a.csv", "id", "1")
    s.run_old("waiting")
    yield
    s.finishes_with({"out/all.csv": ["id", "1"]})


@scene
def in_the_size_check_of_a_job(s):
    s.define(f"exports: [{TO_FILE}]", process=SIZE_CHECK)
    s.write("in/a.csv", "id", "1")
    s.start()
    wait_for(lambda: s.work(jobs=0) or s.old_states())
    s.write("in/a.csv", "id", "1", "2")
    s.work()
    assert s.old_states() == ["waiting"]
    yield
    s.finishes_with({"out/all.csv": ["id", "1", "2"]})


@scene
def waiting_to_retry_an_export(s):
    s.define(f"exports: [{TO_FILE}, {TO_TABLE}]", process="export_retry: {every: 1s, at_most: 1}")
    s.write("in/a.csv", "id", "2")
    s.write("out/all.csv", "id", "1")
    s.write("out/~$all.csv")
    s.run_old()
    assert (s.old_states(), s.contents()["copy"]) == (["waiting"], [("2",)])
    (s.folder / "out/~$all.csv").unlink()
    yield
    s.finishes_with({"out/all.csv": ["id", "1", "2"], "copy": [("2",)]})


@scene
def waiting_for_an_activation_date(s):
    soon = s.old.submit(handler="upgrade.note", data={"file": f"{s.name}/soon"}, in_seconds=1)
    late = s.old.submit(handler="upgrade.note", data={"file": f"{s.name}/late"}, in_seconds=86400)
    yield
    s.job_ends(job=soon)
    assert s.today.get(f"jobs/{late}")["state"] == "waiting"
    # Its fingerprint still stands.
    assert s.today.post("handlers/upgrade.note/jobs", data={"file": f"{s.name}/late"})["id"] == late
    s.today.post(f"jobs/{late}/cancel")
    s.expect({"soon": ["called"]})
