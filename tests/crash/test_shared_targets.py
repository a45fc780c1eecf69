"""A target is also written by other jobs, other programs and people."""

import errno

import openpyxl
import pytest

from exports.delivery import settling
from exports.locations.local import LocalStore
from exports.writers import Format
from processes.queue.attempt import Attempt
from tests.support.sources import Crash, connect
from tests.support.steps import die, run_until_killed

RETRY = "export_retry: {every: 1m, at_most: 3}"


def define(site, path, name="orders", process=RETRY):
    """Its one row is its name."""
    site.write(f"{name}/a.csv", f"id\n{name}\n")
    site.define(name, input=f"{name}/*.csv", exports=f"[{{path: {path}, if_exists: append}}]", process=process)


def ids(site, path):
    rows = openpyxl.load_workbook(site.files / path).active.values if path.endswith("xlsx") else site.rows(path)
    return [row[0] for row in rows][1:]


def add_by_hand(site, path, value):
    file = site.files / path
    if path.endswith("xlsx"):
        book = openpyxl.load_workbook(file) if file.exists() else openpyxl.Workbook()
        book.active.append([value])
        book.save(file)
    else:
        with file.open("a") as text:
            text.write(f"{value}\n")


def existing(site, kind):
    path = f"out/all.{kind}"
    (site.files / "out").mkdir()
    for value in ("id", "old"):
        add_by_hand(site, path, value)
    return path


def kill_halfway(site, monkeypatch):
    def copy_a_part(source, sink):
        sink.write(source.read(3))
        raise Crash

    with monkeypatch.context() as patch:
        patch.setattr(settling, "_copy", copy_a_part)
        return run_until_killed(site)


def work_on(site, name):
    run = site.start(name)
    site.check_runs()
    job = site.work_once()
    assert job.run == run
    return job


@pytest.mark.parametrize("folder", ["out", "link"])
def test_a_second_writer_waits_for_a_file_however_it_spells_the_path(site, steps, folder):
    path, states = existing(site, "xlsx"), []
    (site.files / "link").symlink_to("out")
    define(site, path)
    define(site, f"{folder}/all.xlsx", "other")
    steps.after_record("prepared", lambda: states.append(work_on(site, "other").state))

    site.run()

    assert (states, ids(site, path)) == (["waiting"], ["old", "orders", "other"])


def test_a_second_writer_waits_for_a_table_that_is_being_overwritten(site, steps, sqlite):
    states = []
    connect(db=sqlite)
    for name in ("orders", "other"):
        site.write(f"{name}/a.csv", f"id\n{name}\n")
        site.define(name, input=f"{name}/*.csv", exports="[{connection: db, table: t, if_exists: overwrite}]")
    steps.before_record("done", lambda: states.append(work_on(site, "other").state))

    site.run()

    assert (states, sqlite.query("SELECT id FROM t")) == (["waiting"], [("other",)])


def test_a_writer_first_finishes_the_half_row_that_another_left(site, monkeypatch):
    path = existing(site, "csv")
    define(site, path)
    define(site, path, "other", process="job_priority: highest")
    killed = kill_halfway(site, monkeypatch)

    work_on(site, "other")

    assert ids(site, path) == ["old", "orders", "other"]
    site.settle(killed)
    assert (killed.state, ids(site, path), site.names("out")) == ("succeeded", ["old", "orders", "other"], ["all.csv"])


def test_a_job_whose_delivery_another_settles_at_the_last_moment_is_not_in_doubt(site, steps):
    path = existing(site, "xlsx")
    define(site, path)
    define(site, path, "other")
    steps.before(LocalStore, "rename", die)
    killed = run_until_killed(site)
    steps.before(Attempt, "holding", lambda: work_on(site, "other"))

    site.settle(killed)

    assert (killed.state, ids(site, path)) == ("succeeded", ["old", "orders", "other"])


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_a_row_that_somebody_adds_while_the_draft_is_written_is_kept(site, clock, steps, kind):
    path = existing(site, kind)
    define(site, path)
    steps.after(Format, "write", lambda: add_by_hand(site, path, "by hand"))

    job = site.run().jobs.get()

    assert ("changed by another program" in job.reason, ids(site, path)) == (True, ["old", "by hand"])
    site.pass_time(clock, job, minutes=1)
    assert (job.state, ids(site, path), site.names("out")) == (
        "succeeded",
        ["old", "by hand", "orders"],
        [f"all.{kind}"],
    )


def test_a_draft_is_no_input_even_to_a_pattern_that_asks_for_hidden_files(site, steps):
    def look():
        (draft,) = site.names("out")
        run = site.start("reader")
        site.check_runs()
        run.refresh_from_db()
        seen.append((draft.endswith(".tmp"), run.state))

    seen = []
    define(site, "out/all.csv")
    site.define("reader", input="{path: out/.*.tmp, required: false}")
    steps.after_record("prepared", look)

    site.run()

    assert seen == [(True, "skipped")]


def assert_waits_until_it_is_closed(site, clock, job, path, lock, rows):
    assert (job.state, "is locked" in job.reason, ids(site, path)) == ("waiting", True, rows)
    lock.unlink()
    site.pass_time(clock, job, minutes=1)
    assert (job.state, ids(site, path), len(site.names("out"))) == ("succeeded", ["old", "orders"], 1)


def test_a_workbook_that_is_opened_while_the_draft_is_written_is_not_replaced(site, clock, steps):
    path, lock = existing(site, "xlsx"), site.files / "out/~$all.xlsx"
    define(site, path)
    steps.after(Format, "write", lock.touch)

    assert_waits_until_it_is_closed(site, clock, site.run().jobs.get(), path, lock, ["old"])


@pytest.mark.parametrize(("kind", "owner", "step"), [("csv", settling, "_copy"), ("xlsx", LocalStore, "rename")])
def test_a_target_that_was_opened_during_the_crash_is_not_written_to(site, clock, steps, kind, owner, step):
    """Whoever has it open would save it without the job's rows."""
    path = existing(site, kind)
    define(site, path)
    steps.before(owner, step, die)
    job = run_until_killed(site)
    lock = site.write(f"out/.~lock.all.{kind}#", "")

    site.settle(job)

    assert_waits_until_it_is_closed(site, clock, job, path, lock, ["old"])


@pytest.mark.parametrize("added", ["x", "more than the job had left to write"])
def test_half_an_append_that_another_program_has_added_to_is_in_doubt(site, monkeypatch, added):
    path = existing(site, "csv")
    define(site, path)
    job = kill_halfway(site, monkeypatch)
    add_by_hand(site, path, added)

    site.settle(job)

    assert (job.held_for, ids(site, path)) == ("doubt", ["old", f"ord{added}"])


def test_a_rename_that_lands_after_it_was_given_up_is_not_done_again(site, clock, steps):
    def time_out():
        raise OSError(errno.ETIMEDOUT, "Connection timed out")

    def land():
        (draft,) = (site.files / "out").glob(".*")
        draft.replace(site.files / path)

    path = existing(site, "xlsx")
    define(site, path)
    steps.before(LocalStore, "rename", time_out)
    steps.before(LocalStore, "delete", land)

    run = site.start()
    site.pass_time(clock, run, minutes=1)

    assert (run.state, ids(site, path)) == ("succeeded", ["old", "orders"])
