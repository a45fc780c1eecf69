import os
import shutil

import pytest

from processes.inputs import lookups
from processes.models import Run
from processes.operations.controls import release_job, release_run, restart_job
from processes.pipeline import prepare
from tests.support.site import log_of

pytestmark = pytest.mark.queue
APPEND = "{path: out/all.csv, if_exists: append}"


def ids(site, path="out/all.csv"):
    return "".join(row[0] for row in site.rows(path)[1:])


def drop(site, **contents):
    for name, values in contents.items():
        site.write(f"inbox/{name}.csv", "".join(f"{value}\n" for value in ["id", *values]))


def test_a_repeat_is_not_appended_under_any_name_until_it_is_released_or_forced(site):
    site.define(exports=f"[{APPEND}]")
    drop(site, a="1", twin="1")
    first = site.run()
    drop(site, b="2")
    second = site.run()
    assert ids(site) == "12"
    assert {item.path: item.repeat_of for item in second.items.all()} == {
        "inbox/a.csv": first.pk,
        "inbox/b.csv": None,
        "inbox/twin.csv": first.pk,
    }
    assert site.run().state == "skipped"
    release_run(first)
    site.settle()
    assert ids(site) == "121"
    site.run(force=True)
    assert ids(site) == "121121"


def test_a_job_that_delivered_nothing_does_not_make_its_file_a_repeat(site):
    site.define(exports=f"[{APPEND}]")
    drop(site, a="1")
    lock = site.write("out/~$all.csv", "")
    job = site.run().jobs.get()
    lock.unlink()
    assert site.run().state == "succeeded"
    restart_job(job)
    site.settle(job)
    assert (job.found_nothing, ids(site)) == (True, "1")


def test_files_with_no_rows_are_never_repeats_and_hold_back_no_later_file(site):
    site.define(exports=f"[{APPEND}]")
    drop(site, a="")
    assert [site.run().state, site.run().state] == ["succeeded", "succeeded"]
    drop(site, a="1")
    assert (site.run().state, ids(site)) == ("succeeded", "1")


def test_a_file_that_begins_with_one_already_appended_is_held(site):
    site.define(exports=f"[{APPEND}]")
    drop(site, a="12")
    site.run()
    drop(site, a="123")
    job = site.run().jobs.get()
    assert (job.state, job.held_for, ids(site)) == ("suspended", "correction", "12")
    release_job(job)
    site.settle()
    assert (ids(site), site.run().state) == ("12123", "skipped")


def test_filters_leave_files_out(site):
    site.define(input="{path: inbox/*.csv, filters: 'extractItem.name=sw|draft'}", exports=f"[{APPEND}]")
    drop(site, draft="1")
    assert "filters leave out the 1 found" in site.run().error
    drop(site, final="2")
    assert (site.run().state, ids(site)) == ("succeeded", "2")


def test_hash_name_passes_over_unchanged_files_until_its_lookups_go(site):
    site.define(input="{path: inbox/*.csv, hash_name: seen}", exports="['out/&[run].csv']")
    drop(site, a="1", b="2")
    site.run()
    assert site.run().state == "skipped"
    drop(site, b="34")
    assert ids(site, f"out/{site.run().pk}.csv") == "34"
    assert ids(site, f"out/{site.run(force=True).pk}.csv") == "134"
    assert lookups.delete("seen") == 2
    assert ids(site, f"out/{site.run().pk}.csv") == "134"


def test_an_export_added_later_gets_what_the_others_have(site):
    site.define(input="{path: inbox/*.csv, hash_name: seen}", exports=f"[{APPEND}]")
    drop(site, a="1")
    site.run()
    site.define(
        input="{path: inbox/*.csv, hash_name: seen}", exports=f"[{APPEND}, {{path: out/new.csv, if_exists: append}}]"
    )
    drop(site, b="2")
    site.run()
    assert (ids(site), ids(site, "out/new.csv"), site.run().state) == ("12", "12", "skipped")


def test_changed_files_alone_never_replace_a_whole_target(site):
    site.define(input="{path: inbox/*.csv, hash_name: seen}", exports=f"[{APPEND}, out/whole.csv]")
    drop(site, a="1")
    site.run()
    drop(site, b="2")
    site.run()
    os.utime(site.files / "inbox/a.csv", (0, 0))
    site.run()
    assert (ids(site), ids(site, "out/whole.csv")) == ("12", "12")


def test_items_per_run_splits_an_input_over_runs(site):
    site.define(input="{path: inbox/*.csv, items_per_run: {size: 2, queue_next_run: true}}", exports=f"[{APPEND}]")
    drop(site, a="1", b="2", c="3", d="4", e="5")
    site.run()
    assert (ids(site), [run.rows_staged for run in Run.objects.order_by("id")]) == ("12345", [2, 2, 1])
    assert site.run().state == "skipped"


def test_without_skipping_a_chain_that_gets_the_same_items_again_stops(site):
    split = "{size: 1, queue_next_run: true, disable_skip: true}"
    site.define(input=f"{{path: inbox/*.csv, items_per_run: {split}}}", exports="['out/&[run].csv']")
    drop(site, a="1", b="2")
    site.run()
    assert [run.state for run in Run.objects.order_by("id")] == ["succeeded", "failed"]
    assert "the same items" in Run.objects.first().error


def test_a_file_that_changes_while_it_is_read_delivers_nothing_and_goes_back_to_waiting(site, clock, monkeypatch):
    def stage_then_change(*arguments):
        monkeypatch.undo()
        stage = prepare.stage_files(*arguments)
        drop(site, a="12")
        return stage

    site.define(process="size_check: {times: 2, every: 1m}", exports=f"[{APPEND}]")
    drop(site, a="1")
    monkeypatch.setattr(prepare, "stage_files", stage_then_change)
    run = site.start()
    site.pass_time(clock, minutes=3)
    job = run.jobs.get()
    assert (job.state, site.names("out")) == ("waiting", [])
    site.pass_time(clock, job, minutes=1)
    assert (job.state, job.attempts, ids(site)) == ("succeeded", 1, "12")


@pytest.mark.parametrize(
    ("content", "is_kept", "state"), [("1", False, "succeeded"), ("2", False, "suspended"), ("2", True, "succeeded")]
)
def test_lost_staged_rows_are_staged_again_only_if_they_come_out_the_same(site, home, content, is_kept, state):
    site.define(exports=f"[{APPEND}, out/b.csv]")
    drop(site, a="1")
    lock = site.write("out/~$b.csv", "")
    job = site.run().jobs.get()
    lock.unlink()
    shutil.rmtree(home / "staging" / str(job.pk))
    for file in () if is_kept else (home / "kept").iterdir():
        file.unlink()
    drop(site, a=content)
    restart_job(job)
    site.settle(job)
    assert (job.state, ids(site), "b.csv" in site.names("out")) == (state, "1", state == "succeeded")
    assert state != "succeeded" or ids(site, "out/b.csv") == "1"


def test_a_column_that_is_new_or_gone_is_noted_and_staged_rows_go_with_success(site, home):
    site.define(input="{path: inbox/*.csv, on_column_change: accept}")
    site.write("inbox/a.csv", "id,old\n1,2\n")
    site.run()
    site.write("inbox/a.csv", "id,new\n1,2\n")
    log = log_of(site.run())
    assert "New since the last run: the column new." in log
    assert "Gone since the last run: the column old." in log
    assert list((home / "staging").iterdir()) == []


def test_a_restart_does_the_actions_of_files_that_are_already_remembered(site):
    site.define(input="{path: inbox/*.csv, hash_name: seen}", after="[{copy: input, to: copies/}]")
    drop(site, a="1")
    obstacle = site.write("copies", "")
    job = site.run().jobs.get()
    assert job.state == "suspended"
    obstacle.unlink()
    restart_job(job)
    site.settle()
    assert site.names("copies") == ["a.csv"]
