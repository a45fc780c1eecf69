"""What a restored installation remembers, and what it holds."""

import json
import os
import shutil
import zipfile
from datetime import timedelta

import pytest
from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from automator.backups import archive
from automator.backups.archive import make_backup, restore_backup
from automator.database import prepare_database
from automator.home import open_home
from exports.common.errors import AutomatorError, SettingError
from processes.admin.operations.answers import choices_for
from processes.housekeeping.kept import remove_leftover_files
from processes.inputs import lookups
from processes.journal import files as journal_files
from processes.lifecycle.interruptions import interrupt, rescue
from processes.models import Gap, Job, Process, Proposal
from processes.nodes import execution
from processes.operations.controls import answers_for, restart_run
from processes.pipeline.delivery.exporting import Exports
from processes.restoring.numbers import skip_numbers
from processes.triggers.poller import Poller
from tests.automator.approval.people import decide, visitor
from tests.processes.loads.settings import TYPED
from tests.support.site import Site

APPEND = "[{path: all.csv, if_exists: append}]"


@pytest.fixture
def site(transactional_db, home, clock):
    prepare_database()
    return Site()


@pytest.fixture
def back(desk, tmp_path):
    return Backups(desk, tmp_path)


class Backups:
    def __init__(self, desk, folder):
        self.desk, self.file, self.journal = desk, folder / "backup", settings.HOME / "journal"

    def up(self):
        make_backup(self.file)

    def restore(self, *, empty=False):
        if empty:
            shutil.rmtree(self.journal)
            self.journal.mkdir()
        self.desk.clock.shift(timedelta(minutes=1))
        restored = restore_backup(self.file)
        self.desk.site.__init__()
        self.desk.clock.shift(timedelta(minutes=1))
        return restored

    def drop(self, name, rows):
        """The file gets the time of the test's clock."""
        os.utime(self.desk.drop(name, rows), (timezone.now().timestamp(),) * 2)


class Killed(BaseException):
    pass


def kill(*arguments, **options):
    raise Killed


def test_a_proposal_waits_on_after_a_restore_unless_it_was_carried_out_after_the_backup(site, desk, back):
    process = site.define(process="approval: required", exports=APPEND)
    back.drop("a", "1:10")
    desk.run()
    ann, bo = visitor("ann", "Designers"), visitor("bo", "Designers")
    ann.open(process).send(description="Kept.")
    ann.post(f"/admin/processes/load/{desk.load('a').pk}/undo/", {"reason": "Wrong."})
    undo, change = Proposal.objects.all()
    back.up()
    decide(bo, undo)
    site.settle()

    back.restore()

    bo = visitor("bo", "Designers")
    assert "has lapsed" in decide(bo, undo) and "is approved" in decide(bo, change)
    assert (desk.states(), Process.objects.get().description) == (["undone"], "Kept.")


def test_later_loads_are_remembered_so_that_they_can_be_corrected_and_undone(site, desk, back):
    site.define(exports=APPEND)
    back.drop("a", "1:10")
    desk.run()
    back.up()
    back.drop("b", "2:20 3:30 4:40")
    desk.run()
    desk.undo(desk.load("a"))
    later = desk.load("b").pk
    back.drop("c", "5:50")
    assert not back.restore().has_gaps
    remove_leftover_files()
    assert (desk.states(), desk.load("b").pk) == (["undone", "delivered"], later)
    assert (desk.run().state, desk.rows()) == ("succeeded", "2:20 3:30 4:40 5:50")
    back.drop("b", "2:20 3:30 4:44")
    job = desk.run()
    assert job.held_for == "correction"
    desk.release(job, "replace")
    back.restore()
    assert desk.states() == ["undone", "replaced", "delivered", "delivered"]
    desk.undo(desk.load("b"))
    assert (desk.run().found_nothing, desk.rows()) == (True, "5:50")


@pytest.mark.parametrize("empty", [False, True])
def test_rows_that_were_repaired_after_the_backup_are_not_delivered_again(site, desk, back, empty):
    site.define(layout=TYPED, max_rejects="1", exports=APPEND)
    back.drop("a", "1:1 2:x")
    desk.run()
    back.up()
    desk.repair(desk.load("a"), line3="2")
    back.restore(empty=empty)
    load = desk.load("a")

    job = desk.repair(load, line3="2")

    assert (job and job.held_for, desk.rows()) == ("restore" if empty else None, "1:1 2:2")
    if not empty:
        assert (load.repairs.get().reason, desk.undo(load).state, desk.rows()) == (
            "The supplier rang.",
            "succeeded",
            "",
        )


@pytest.mark.parametrize("empty", [False, True])
@pytest.mark.parametrize("moment", ["waiting", "delivering"])
def test_a_job_that_was_finished_after_the_backup_does_not_deliver_again(site, desk, back, monkeypatch, moment, empty):
    site.define(exports=APPEND)
    back.drop("a", "1:10")
    site.start()
    with monkeypatch.context() as patch:
        if moment == "waiting":
            back.up()
        else:
            patch.setattr(Exports, "check", lambda _: back.up())
        site.settle()
    back.restore(empty=empty)
    rescue()
    site.settle()
    job = Job.objects.latest("id")
    assert (job.state, job.held_for) == (("suspended", "restore") if empty else ("succeeded", ""))
    if empty:
        assert desk.release(job, "skip").state == "succeeded"
    assert (desk.run().found_nothing, desk.rows(), desk.states()) == (True, "1:10", ["delivered"])


@pytest.mark.parametrize(("answer", "rows"), [("skip", "1:10 2:20 3:30"), ("deliver", "1:10 2:20 2:20 3:30")])
def test_an_empty_home_holds_the_old_files_that_it_does_not_know(site, desk, back, answer, rows):
    site.define(exports=APPEND)
    back.drop("a", "1:10")
    desk.run()
    back.up()
    back.drop("b", "2:20")
    lost = desk.run()
    back.restore(empty=True)
    back.drop("c", "3:30")
    desk.run()
    job = desk.run()
    assert [each.file for each in job.checkpoint.findings] == ["inbox/b.csv"]
    assert (answers_for(job), Job.objects.filter(state="suspended").count()) == (["deliver", "skip"], 1)
    assert job.pk > lost.pk
    assert [each.label for each in choices_for(job)] == ["Deliver the rows", "Skip it"]
    assert (desk.release(job, answer).state, desk.rows()) == ("succeeded", rows)
    assert desk.run().found_nothing


def test_a_skipped_file_is_still_compared_with_its_correction(site, desk, back):
    site.define(exports=APPEND)
    back.up()
    back.drop("a", "1:10 2:20 3:30")
    desk.run()
    back.restore(empty=True)
    desk.release(desk.run(), "skip")
    back.drop("a", "1:10 2:20 3:33")
    assert desk.run().held_for == "correction"


def test_an_overwrite_is_not_held_and_a_command_is_not_run_before_the_answer(site, desk, back, tmp_path):
    site.define(exports="[{path: all.csv, if_exists: overwrite}]")
    site.define("calls", before=f"[{{command: [touch, {tmp_path}/called]}}]")
    back.up()
    back.drop("a", "1:10")
    back.restore(empty=True)
    assert (desk.run().state, desk.rows()) == ("succeeded", "1:10")
    job = desk.run(name="calls")
    assert (job.held_for, (tmp_path / "called").exists()) == ("restore", False)
    assert (desk.release(job, "deliver").state, (tmp_path / "called").exists()) == ("succeeded", True)


def test_a_job_that_was_killed_after_delivering_puts_only_its_own_process_in_doubt(site, desk, back, monkeypatch):
    site.define(exports=APPEND)
    site.define("other", exports="[{path: other.csv, if_exists: append}]")
    back.up()
    back.drop("a", "1:10")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(execution, "_record_end", kill)
        desk.run()
    back.restore()
    assert (desk.run().held_for, desk.rows()) == ("restore", "1:10")
    assert desk.run(name="other").state == "succeeded"


def test_a_second_restore_does_not_forget_the_doubt_about_a_killed_job(site, desk, back, monkeypatch):
    site.define(exports=APPEND)
    back.drop("a", "1:10")
    site.start()
    site.check_runs()
    back.up()
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(execution, "_record_end", kill)
        site.settle()
    for _ in range(2):
        back.restore()
        site.settle()
        assert (Job.objects.get().held_for, desk.rows()) == ("restore", "1:10")


@pytest.mark.parametrize("end", [{"cancel_requested": True}, {"max_attempts": 1}], ids=["cancelled", "suspended"])
def test_a_job_that_ended_with_its_killed_worker_is_remembered(site, desk, back, monkeypatch, end):
    site.define(exports=APPEND)
    back.up()
    back.drop("a", "1:10")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(execution, "_record_end", kill)
        desk.run()
    Job.objects.update(**end)
    interrupt(Job.objects.get(), "Its worker was killed.")
    back.restore()
    back.drop("b", "2:20")
    assert (desk.run().state, desk.rows()) == ("succeeded", "1:10 2:20")


def test_a_monitored_run_that_was_half_done_delivers_the_rest(site, desk, back):
    site.define(exports=APPEND, process="monitoring: true")
    back.drop("a", "1:10")
    back.drop("b", "2:20")
    Poller().poll()
    site.check_runs()
    back.up()
    site.work_once()
    back.restore()
    assert (desk.monitor().state, desk.rows()) == ("succeeded", "1:10 2:20")


def test_a_large_run_whose_later_files_are_forgotten_lists_them_again(site, desk, back, monkeypatch):
    monkeypatch.setattr("processes.runs.jobs.JOBS_AT_ONCE", 2)
    site.define(input="{path: inbox/*.csv, each_file: true}", exports=APPEND)
    for number, name in enumerate("abc", 1):
        back.drop(name, f"{number}:10")
    back.up()
    run = site.start()
    site.check_runs()
    site.work_once()
    back.restore()
    site.settle(run)
    assert (run.state, desk.rows()) == ("cancelled", "1:10")

    restart_run(run)
    site.settle(run)
    assert (run.state, desk.rows()) == ("succeeded", "1:10 2:10 3:10")


def test_a_process_that_is_defined_again_does_not_deliver_again(site, desk, back):
    site.define("first", exports="[{path: first.csv, if_exists: append}]")
    back.up()
    site.define(exports=APPEND)
    back.drop("a", "1:10")
    desk.run()
    back.restore()
    site.define(exports=APPEND)
    assert (desk.run().held_for, desk.rows()) == ("restore", "1:10")
    assert desk.run(name="first").state == "succeeded"


@pytest.mark.parametrize("empty", [False, True])
def test_a_slot_does_not_append_twice(site, desk, back, db_, empty):
    query = '{connection: db, query: "SELECT 1 AS id, abs(random()) AS amount"}'
    site.define(input=query, exports=APPEND, process="schedules: [{cron: '0 7 * * *'}]")
    back.up()
    site.pass_time(desk.clock, hours=2)
    rows = desk.rows()
    back.restore(empty=empty)
    site.settle()
    assert (Job.objects.get().held_for, desk.rows()) == ("restore" if empty else "", rows)
    desk.next_day()
    assert len(desk.rows().split()) == 2


@pytest.mark.parametrize("empty", [False, True])
def test_remembered_rows_are_not_appended_twice(site, desk, back, db_, empty):
    db_.execute("CREATE TABLE source (id INTEGER, amount INTEGER)")
    site.define(input="{connection: db, query: SELECT * FROM source, key: [id], hash_name: seen}", exports=APPEND)
    back.up()
    db_.execute("INSERT INTO source VALUES (1, 10)")
    desk.run()
    back.restore(empty=empty)
    if empty:
        desk.release(desk.run(), "skip")
    db_.execute("INSERT INTO source VALUES (2, 20)")
    assert (desk.run().state, desk.rows()) == ("succeeded", "1:10 2:20")


def test_lookups_are_as_they_were_left(site, back):
    lookups.put_many("own", {"kept": "1", "deleted": "1"})
    back.up()
    lookups.put_many("own", {"kept": "2", "added": "3"})
    lookups.delete("own", "deleted")
    back.restore()
    assert lookups.get_many("own", ["kept", "added", "deleted"]) == {"kept": "2", "added": "3"}


def test_a_second_node_closes_the_gap_when_it_starts(site, desk, back, settings, tmp_path):
    first, second = settings.HOME, tmp_path / "second"
    open_home(second)
    site.apply(f"locations: [{{name: default, root: {first / 'files'}}}]")
    site.define(exports=APPEND)
    back.drop("a", "1:10")
    settings.HOME = second
    assert prepare_database() is None
    back.up()
    desk.run()
    settings.HOME = first
    back.drop("b", "2:20")
    assert back.restore().has_gaps
    job = desk.run()
    assert job.held_for == "restore"
    settings.HOME = second
    assert not prepare_database().has_gaps
    site.settle(job)
    settings.HOME = first
    assert (job.state, desk.rows(), prepare_database()) == ("succeeded", "1:10 2:20", None)


@pytest.mark.parametrize("way", ["in its place", "over it"])
def test_a_copy_of_the_journal_is_told_from_the_original(site, desk, back, tmp_path, way):
    site.define(exports=APPEND)
    back.up()
    shutil.copytree(back.journal, tmp_path / "copy")
    back.drop("a", "1:10")
    desk.run()
    if way == "in its place":
        shutil.rmtree(back.journal)
    shutil.copytree(tmp_path / "copy", back.journal, dirs_exist_ok=True)
    back.restore()
    assert (desk.run().held_for, desk.rows()) == ("restore" if way == "in its place" else "", "1:10")
    assert prepare_database() is None


@pytest.mark.parametrize("loses_file", [False, True])
def test_a_journal_of_several_files_vouches_only_if_none_is_missing(site, desk, back, monkeypatch, loses_file):
    monkeypatch.setattr(journal_files, "FILE_BYTES", 0)
    monkeypatch.setattr(journal_files, "KEPT_FOR", timedelta(days=36500))
    site.define(exports=APPEND)
    back.up()
    back.drop("a", "1:10")
    desk.run()
    desk.run()
    if loses_file:
        next(file for file in back.journal.glob("*/*.jsonl") if "inbox/a.csv" in file.read_text()).unlink()
    back.restore()
    assert (desk.run().held_for, desk.rows()) == ("restore" if loses_file else "", "1:10")


def test_each_restore_of_one_backup_gives_higher_numbers(site, desk, back):
    site.define(exports=APPEND)
    back.drop("a", "1:10")
    # The counters are far past the rows, as when those have been pruned.
    skip_numbers({Job: 10**9})
    back.up()
    numbers = [desk.run().pk]
    for empty in (False, False, True, True):
        back.restore(empty=empty)
        numbers.append(desk.run().pk)
    assert numbers == sorted(set(numbers))


def test_an_ordinary_start_changes_nothing(site, desk, back):
    site.define(exports=APPEND)
    back.drop("a", "1:10")
    first = desk.run()
    assert (prepare_database(), Gap.objects.exists(), desk.run().pk) == (None, False, first.pk + 1)


def with_manifest(file, **changes):
    with zipfile.ZipFile(file) as old:
        members = {name: old.read(name) for name in old.namelist()}
    members["backup.json"] = json.dumps(json.loads(members["backup.json"]) | changes)
    with zipfile.ZipFile(file, "w") as new:
        for name, content in members.items():
            new.writestr(name, content)


def with_a_wrong_byte(file):
    with zipfile.ZipFile(file) as old:
        member = max(old.infolist(), key=lambda each: each.compress_size)
    content = bytearray(file.read_bytes())
    content[member.header_offset + member.compress_size // 2] ^= 1
    file.write_bytes(content)


def test_a_file_that_is_no_whole_backup_of_this_version_changes_nothing(site, back):
    back.up()
    good = back.file.read_bytes()
    site.define(exports=APPEND)
    other = "sqlite" if connection.vendor == "postgresql" else "postgresql"
    for spoil, message in [
        (lambda file: file.write_bytes(good[:-100]), "is damaged"),
        (lambda file: file.write_text("id,amount\n"), "was not made by"),
        (lambda file: zipfile.ZipFile(file, "w").close(), "was not made by"),
        (with_a_wrong_byte, "is damaged"),
        (lambda file: with_manifest(file, migrations=[["processes", "9999_later"]]), "newer Automator"),
        (lambda file: with_manifest(file, database=other), "DATABASE_URL"),
    ]:
        back.file.write_bytes(good)
        spoil(back.file)
        with pytest.raises(SettingError, match=message):
            restore_backup(back.file)
        assert (prepare_database(), Process.objects.count()) == (None, 1)


def test_a_restore_that_was_cut_short_must_be_finished(site, desk, back, monkeypatch):
    site.define(exports=APPEND)
    site.handlers("# Ours.")
    back.drop("a", "1:10")
    desk.run()
    back.up()
    for file in [*settings.HOME.glob("kept/*"), *settings.HOME.glob("handlers/*.py")]:
        file.unlink()
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(archive, "replace_database", kill)
        back.restore()
    with pytest.raises(AutomatorError, match="run automator restore again"):
        prepare_database()
    back.restore()
    assert (desk.undo(desk.load("a")).state, desk.rows()) == ("succeeded", "")
    assert (settings.HOME / "handlers/custom.py").read_text() == "# Ours."


def test_a_backup_of_an_older_version_is_migrated(site, desk, back):
    site.define(exports=APPEND)
    MigrationExecutor(connection).migrate([("sessions", None)])
    back.up()
    prepare_database()
    back.restore()
    assert (Session.objects.count(), Process.objects.count()) == (0, 1)


def test_runs_and_loads_keep_their_dates_and_values_through_a_restore(site, desk, back):
    process = "{business_date: {offset: -1}, parameters: {branch: {default: a}}}"
    site.define(process=process, transform="{formulas: {branch: _params.branch, day: _business_date}}", exports=APPEND)
    back.up()
    desk.drop("a", "1:10")
    run = site.run(given={"branch": "b"})

    back.restore()

    run.refresh_from_db()
    assert (str(run.business_date), run.parameters) == ("2027-01-03", {"branch": "b"})
    assert site.run(given={"branch": "b"}).state == "skipped"
    assert (desk.undo(desk.load("a")).state, desk.rows()) == ("succeeded", "")
