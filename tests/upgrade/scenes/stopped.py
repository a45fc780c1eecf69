"""Jobs that waited for a person, who comes after the upgrade."""

from tests.upgrade.scene import TO_FILE, TO_TABLE, scene


@scene
def held_for_a_check(s):
    s.define(f"{{checks: [{{total: count(*), at_least: 3}}], exports: [{TO_TABLE}]}}")
    s.write("in/a.csv", "id", "1", "2")
    s.run_old("failed")
    yield
    assert [check["passed"] for check in s.job_ends("check")["checks"]] == [False]
    s.expect({})
    s.press("release", reason="It was a short day.")
    s.finishes_with({"copy": [("1",), ("2",)]})


@scene
def held_as_a_repeat(s):
    s.define(f"exports: [{TO_FILE}]")
    s.write("in/a.csv", "id", "1")
    s.run_old("succeeded")
    s.write("in/a.csv", "id", "1", "2")
    s.run_old("failed")
    yield
    s.job_ends("repeat")
    s.expect({"out/all.csv": ["id", "1"]})
    s.write("in/a.csv", "id", "2")
    s.press("restart")
    s.finishes_with({"out/all.csv": ["id", "1", "2"]})


def overtake_a_suspended_job(s):
    s.define("exports: [HERE/out/first.csv, HERE/out/last.csv]")
    s.write("in/a.csv", "id", "older")
    (s.folder / "out/last.csv").mkdir(parents=True)
    s.run_old("failed")
    older = s.run, s.job
    (s.folder / "out/last.csv").rmdir()
    s.write("in/a.csv", "id", "newer")
    s.run_old("succeeded")
    s.run, s.job = older


@scene
def held_as_superseded(s):
    overtake_a_suspended_job(s)
    s.old.press(button="restart", job=s.job)
    s.work()
    assert s.old_states() == ["superseded", "succeeded"]
    yield
    s.job_ends("superseded")
    s.press("release")
    s.ends()
    s.expect({"out/first.csv": ["id", "newer"], "out/last.csv": ["id", "older"]})


@scene
def superseded_but_not_yet_restarted(s):
    overtake_a_suspended_job(s)
    yield
    s.press("restart")
    s.job_ends("superseded")
    s.expect({"out/first.csv": ["id", "newer"], "out/last.csv": ["id", "newer"]})


def leave_an_append_in_doubt(s, *lines):
    s.define(f"exports: [{TO_FILE}]")
    s.write("out/all.csv", "id", "1")
    s.write("in/a.csv", "id", "2", "3")
    s.run_old(kill_at="halfway")
    s.write("out/all.csv", *lines)
    s.old.rescue(job=s.job)
    s.work()
    assert s.old_states() == ["doubt"]


@scene
def in_doubt_and_it_happened(s):
    leave_an_append_in_doubt(s, "id", "3", "2", "1")
    yield
    assert "out/all.csv" in s.job_ends("doubt")["error"]
    s.press("resolve", it_happened=True)
    s.finishes_with({"out/all.csv": ["id", "3", "2", "1"]})


@scene
def in_doubt_and_to_be_done_again(s):
    leave_an_append_in_doubt(s, "id")
    yield
    s.press("resolve", it_happened=False)
    s.finishes_with({"out/all.csv": ["id", "2", "3"]})


@scene
def suspended_after_its_first_export(s):
    s.sql("CREATE TABLE HERE.copy (id VARCHAR(2))")
    s.define(f"exports: [{TO_FILE}, {TO_TABLE}]")
    s.write("in/a.csv", "id", "long")
    s.run_old("failed")
    yield
    assert "long" in s.job_ends("suspended")["error"]
    s.sql("ALTER TABLE HERE.copy ALTER id TYPE TEXT")
    s.press("restart")
    s.finishes_with({"out/all.csv": ["id", "long"], "copy": [("long",)]})


@scene
def cancelled_in_the_middle_of_an_append(s):
    s.define(f"exports: [{TO_FILE}, {TO_TABLE}]")
    s.write("out/all.csv", "id", "1")
    s.write("in/a.csv", "id", "2", "3", "4")
    s.run_old(kill_at="halfway")
    s.old.press(button="cancel", job=s.job)
    s.old.rescue(job=s.job)
    tidying = s.old.jobs()[-1]["id"]
    yield
    s.job_ends(job=tidying)
    s.ends("cancelled")
    s.expect({"out/all.csv": ["id", "1", "2", "3", "4"]})
    s.press("restart")
    s.finishes_with(s.expected | {"copy": [("2",), ("3",), ("4",)]})


@scene
def a_quarantined_file(s):
    s.define(f"exports: [{TO_FILE}]", process="retry: {quarantine_messages: [rejected]}")
    s.write("in/a.csv", "id,name", "1")
    s.run_old("failed")
    yield
    s.job_ends("quarantined")
    s.write("in/b.csv", "id,name", "2,two")
    s.run_today()
    s.expect({"out/all.csv": ["id,name", "2,two"]})
    s.write("in/a.csv", "id,name", "1,one")
    s.press("release")
    s.finishes_with({"out/all.csv": ["id,name", "2,two", "1,one"]})
