import json

import pytest

from processes.models import Job, Lookup
from processes.operations.controls import NotNowError, quarantine_job, release_job, restart_job
from processes.queue.attachments import read_attached
from tests.support.site import log_of

pytestmark = pytest.mark.queue
NUMBERS = "{num_header_lines: 1, fields: {id: integer}}"
BAD = "id\n1\nx\n3\n"
TWO_EXPORTS = "[{path: out/all.csv, if_exists: append}, out/book.xlsx]"
LOCK = "out/~$book.xlsx"


def starts_of(job):
    return [(event.at - job.created_at).total_seconds() for event in job.events.filter(state="running")]


def test_a_bad_row_delivers_nothing_and_the_error_has_its_file_line_and_value(site):
    site.write("inbox/a.csv", BAD)
    site.define(layout=NUMBERS, exports="[out/a.csv]")
    run = site.run()
    job = run.jobs.get()
    assert (run.state, job.state, site.names("out")) == ("failed", "suspended", [])
    assert "inbox/a.csv, line 3, column 'id': 'x'" in job.error
    assert run.rows == {"read": 3, "filtered": 0, "rejected": 1, "staged": 2}
    assert json.loads(b"".join(read_attached(job, "rejects/main")))["raw"] == "x"


@pytest.mark.parametrize(("limit", "state"), [("1", "succeeded"), ("34%", "succeeded"), ("33%", "failed")])
def test_within_max_rejects_the_good_rows_are_delivered(site, limit, state):
    site.write("inbox/a.csv", BAD)
    site.define(layout=NUMBERS, max_rejects=limit, exports="[out/a.csv]")
    assert (site.run().state, site.names("out")) == (state, ["a.csv"] * (state == "succeeded"))


@pytest.mark.parametrize(
    ("retry", "seconds"),
    [
        ("{limit: 2}", [0, 5, 10]),
        ("{limit: 3, delay: 1000, pattern: backoff}", [0, 1, 3, 6]),
        ("{limit: 2, suspend_messages: [rejected]}", [0]),
    ],
)
def test_a_retry_policy_makes_exactly_its_tries_at_their_times(site, clock, retry, seconds):
    site.write("inbox/a.csv", BAD)
    site.define(process="retry: {limit: 9}", layout=NUMBERS, retry=retry)
    site.start()
    site.pass_time(clock, hours=1)
    job = Job.objects.get()
    assert (job.state, job.attempts, starts_of(job)) == ("suspended", len(seconds), seconds)


def test_quarantine_wins_over_suspend_and_later_runs_leave_the_item_out(site):
    site.write("inbox/a.csv", "id\n1\n")
    site.write("inbox/b.csv", BAD)
    site.define(
        layout=NUMBERS, exports="[out/a.csv]", retry="{limit: 5, suspend_messages: [row], quarantine_messages: [row]}"
    )
    assert site.run().jobs.get().state == "quarantined"
    assert Lookup.objects.get(name="quarantine/orders/main").key == "inbox/b.csv"
    assert (site.run().state, site.rows("out/a.csv")) == ("succeeded", [["id"], ["1"]])
    (site.files / "inbox/a.csv").unlink()
    site.write("inbox/b.csv", BAD)
    assert site.run().state == "skipped"
    site.write("inbox/b.csv", "id\n2\n")
    assert (site.run().state, site.rows("out/a.csv")) == ("succeeded", [["id"], ["2"]])


def test_with_several_files_and_none_at_fault_the_job_is_suspended(site):
    for name in ("inbox/a.csv", "inbox/b.csv", LOCK):
        site.write(name, f"id\n{name}\n")
    site.define(exports="[out/book.xlsx]", retry="{limit: 5, quarantine_messages: [locked]}")
    job = site.run().jobs.get()
    assert (job.state, job.attempts) == ("suspended", 1)
    with pytest.raises(NotNowError, match="no one item"):
        quarantine_job(job)


def test_a_person_can_quarantine_and_release(site):
    site.write("inbox/a.csv", BAD)
    site.define(layout=NUMBERS, exports="[out/a.csv]")
    run = site.run()
    quarantine_job(run.jobs.get())
    assert site.run().state == "skipped"
    site.define(exports="[out/a.csv]")
    release_job(run.jobs.get())
    site.settle(run)
    assert (run.state, Lookup.objects.filter(name__startswith="quarantine").count()) == ("succeeded", 0)


def test_an_export_retry_repeats_only_that_export_from_the_staged_rows(site, clock):
    site.write("inbox/a.csv", "id\n1\n")
    lock = site.write(LOCK, "")
    site.define(process="export_retry: {every: 1m, indefinitely: true}", exports=TWO_EXPORTS)
    run = site.run()
    (site.files / "inbox/a.csv").unlink()
    site.pass_time(clock, seconds=150)
    job = run.jobs.get()
    assert (job.state, "open in another program" in job.reason) == ("waiting", True)
    lock.unlink()
    site.pass_time(clock, run, minutes=5)
    assert (run.state, starts_of(job)) == ("succeeded", [0, 60, 120, 180])
    assert (site.rows("out/all.csv"), site.names("out")) == ([["id"], ["1"]], ["all.csv", "book.xlsx"])


@pytest.mark.parametrize(
    ("process", "seconds"),
    [("{export_retry: {every: 1m, at_most: 2}, retry: {limit: 9}}", [0, 60, 120]), ("{retry: {limit: 1}}", [0, 5])],
)
def test_an_export_is_tried_as_often_as_its_policy_says(site, clock, process, seconds):
    site.write("inbox/a.csv", "id\n1\n")
    site.write(LOCK, "")
    site.define(process=process, exports=TWO_EXPORTS)
    site.start()
    site.pass_time(clock, hours=1)
    assert (Job.objects.get().state, starts_of(Job.objects.get())) == ("suspended", seconds)


def test_automatic_retries_use_the_snapshot_and_a_restart_todays_definition(site, clock):
    site.write("inbox/a.csv", BAD)
    site.define(layout=NUMBERS, exports="[out/old.csv]", retry="{limit: 1}")
    run = site.run()
    site.define(exports="[out/new.csv]")
    site.pass_time(clock, run, minutes=1)
    assert run.state == "failed"
    restart_job(run.jobs.get())
    site.settle(run)
    assert (run.state, site.names("out"), run.jobs.get().attachments.count()) == ("succeeded", ["new.csv"], 0)


def test_after_a_delivery_a_restart_takes_only_todays_places(site, tmp_path):
    site.write("inbox/a.csv", "id\n1\n")
    site.apply(json.dumps({"locations": [{"name": "share", "root": str(tmp_path / "wrong")}]}))
    site.define(exports="[{path: out/all.csv, if_exists: append}, {path: a.csv, location: share}]")
    run = site.run()
    assert (run.state, site.rows("out/all.csv")) == ("failed", [["id"], ["1"]])
    site.apply(json.dumps({"locations": [{"name": "share", "root": str(tmp_path)}]}))
    site.define(exports="[out/other.csv]")
    restart_job(run.jobs.get())
    site.settle(run)
    assert (run.state, site.names("out"), site.rows("out/all.csv")) == ("succeeded", ["all.csv"], [["id"], ["1"]])
    assert (tmp_path / "a.csv").exists()


def test_a_restart_that_would_overwrite_a_later_runs_rows_is_held(site):
    site.write("inbox/a.csv", "id\nmonday\n")
    lock = site.write("out/~$b.csv", "")
    site.define(exports="[out/a.csv, out/b.csv]")
    job = site.run().jobs.get()
    lock.unlink()
    site.write("inbox/a.csv", "id\ntuesday\n")
    site.run()
    restart_job(job)
    site.settle(job)
    assert (job.state, job.held_for, site.rows("out/b.csv")[1]) == ("suspended", "superseded", ["tuesday"])
    release_job(job, reason="Monday's is the right one")
    site.settle(job)
    assert (job.state, site.rows("out/b.csv")[1]) == ("succeeded", ["monday"])
    assert "Monday's is the right one" in log_of(job)


def test_a_value_that_does_not_fit_names_its_row_column_and_line_and_is_not_retried_for_ever(site):
    site.write("inbox/a.csv", "id,name\n1,a\n2,Ω\n")
    site.write("out/a.csv", "old")
    site.define(
        process="export_retry: {every: 1s, indefinitely: true}", exports="[{path: out/a.csv, encoding: cp1252}]"
    )
    error = site.run().error
    assert "Row 2, column 'name'" in error
    assert "inbox/a.csv, line 3" in error
    assert (site.names("out"), site.rows("out/a.csv")) == (["a.csv"], [["old"]])
