import json
import os
import shutil
from datetime import timedelta

import pytest
from django.utils import timezone

from processes.definitions.editing import editing
from processes.inputs import lookups
from processes.models import Job, Project, Run, Status
from processes.operations.controls import restart_job, restart_run
from processes.runs.size_check import Writers
from processes.triggers.monitoring import start_monitored_run
from processes.triggers.poller import Poller

pytestmark = pytest.mark.queue
APPEND = "[{path: out/all.csv, if_exists: append}]"
NUMBERS = "{num_header_lines: 1, fields: {id: integer}}"


@pytest.fixture
def scan(site, settings):
    settings.SCAN_EVERY = timedelta()
    poller = Poller()

    def scan():
        for place in poller.sites.values():
            place.due = 0
        poller.poll()
        while any(place.scan for place in poller.sites.values()):
            poller.poll()
        site.settle()

    return scan


def ids(site):
    return [row[0] for row in site.rows("out/all.csv")[1:]]


def test_each_version_is_taken_once_and_only_new_files_are(site, scan):
    site.define(process="monitoring: true", exports=APPEND)
    os.utime(site.write("inbox/old.csv", "id\n1\n"), (0, 0))
    site.write("inbox/~$lock.csv", "id\n9\n")
    scan()
    scan()
    site.write("inbox/new.csv", "id\n2\n")
    scan()
    site.write("inbox/old.csv", "id\n3\n")
    scan()
    Poller().poll()
    assert (ids(site), Run.objects.count()) == (["1", "2", "3"], 3)


def test_new_content_under_the_old_size_and_time_is_taken_and_new_permissions_are_not(site, scan):
    site.define(process="monitoring: true", exports="['out/&[job].csv']")
    for content in ("id\n1\n", "id\n2\n"):
        os.utime(site.write("inbox/a.csv", content), (0, 0))
        scan()
    (site.files / "inbox/a.csv").chmod(0o600)
    scan()
    assert sorted(site.rows(f"out/{name}")[1] for name in site.names("out")) == [["1"], ["2"]]


def test_a_file_is_taken_only_when_it_is_stable(site, scan, clock):
    site.define(process="{monitoring: true, size_check: {times: 2, every: 1s}}", exports=APPEND)
    for content in ("id\n", "id\n1", None, "id\n12\n", None):
        if content:
            site.write("inbox/a.csv", content)
        scan()
        clock.shift(timedelta(seconds=1))
    assert not Run.objects.exists()
    scan()
    assert ids(site) == ["12"]


def test_one_bad_file_of_five_is_quarantined_and_its_corrected_version_is_taken(site, scan):
    site.define(process="{monitoring: true, retry: {quarantine_messages: [rejected]}}", layout=NUMBERS, exports=APPEND)
    for number, value in enumerate(["1", "2", "three", "4", "5"]):
        site.write(f"inbox/{number}.csv", f"id\n{value}\n")
    scan()
    scan()
    assert ids(site) == ["1", "2", "4", "5"]
    assert (Run.objects.get().state, Job.objects.get(state="quarantined").name) == ("failed", "main: inbox/2.csv")
    site.write("inbox/2.csv", "id\n3\n")
    scan()
    assert ids(site) == ["1", "2", "4", "5", "3"]


def test_deleting_a_quarantine_lookup_gives_the_file_back_to_the_monitor(site, scan):
    site.define(process="{monitoring: true, retry: {quarantine_messages: [rejected]}}", layout=NUMBERS, exports=APPEND)
    site.write("inbox/a.csv", "id\nx\n")
    scan()
    site.define(process="monitoring: true", exports=APPEND)
    scan()
    assert site.names("out") == []
    assert lookups.delete("quarantine/orders/main") == 1
    scan()
    assert ids(site) == ["x"]


def test_a_restart_leaves_a_corrected_file_to_the_monitor(site, scan):
    site.define(process="monitoring: true", layout=NUMBERS, exports=APPEND)
    site.write("inbox/a.csv", "id\nx\n")
    scan()
    job = Job.objects.get()
    site.write("inbox/a.csv", "id\n1\n")
    restart_job(job)
    site.settle(job)
    scan()
    assert (job.found_nothing, ids(site)) == (True, ["1"])


def test_a_file_that_a_run_by_hand_delivered_is_used_up(site, scan):
    site.define(process="monitoring: true", exports="['out/&[input.stem].csv']")
    site.write("inbox/a.csv", "id\n1\n")
    site.write("inbox/b.csv", "id\n2\n")
    site.run()
    scan()
    assert (Run.objects.count(), site.names("out")) == (1, ["a.csv", "b.csv"])


def test_a_monitored_run_leaves_out_projects_that_have_no_new_file(site, scan):
    projects = [{"name": name, "input": f"{name}/*.csv", "exports": [f"out/{name}_&[job].csv"]} for name in "ab"]
    site.define(process=json.dumps({"monitoring": True, "projects": projects}))
    site.write("b/1.csv", "id\n1\n")
    scan()
    assert (Run.objects.get().state, Job.objects.get().project) == ("succeeded", "b")


def test_a_folder_that_cannot_be_read_is_shown_and_then_misses_nothing(site, scan, tmp_path):
    site.apply(json.dumps({"locations": [{"name": "share", "root": str(tmp_path / "share")}]}))
    site.define(process="monitoring: true", input="{path: '*.csv', location: share}", exports=APPEND)
    for number in range(2):
        scan()
        assert "Cannot read" in Status.objects.get().monitor_error
        (tmp_path / "share").mkdir()
        (tmp_path / "share/a.csv").write_text(f"id\n{number}\n")
        scan()
        assert Status.objects.get().monitor_error == ""
        shutil.rmtree(tmp_path / "share")
    assert ids(site) == ["0", "1"]


def test_a_second_arrival_does_not_silently_replace_the_days_output(site, scan):
    site.define(process="monitoring: true", exports="['out/&[yyyy].csv']")
    for name in "ab":
        site.write(f"inbox/{name}.csv", f"id\n{name}\n")
        scan()
    assert "set its if_exists to append" in Run.objects.first().error
    assert site.rows(f"out/{site.names('out')[0]}") == [["id"], ["a"]]


def test_under_an_explicit_overwrite_files_go_in_order_and_the_last_stays(site, scan):
    site.define(process="monitoring: true", exports="[{path: out/all.csv, if_exists: overwrite}]")
    for name in "cab":
        site.write(f"inbox/{name}.csv", f"id\n{name}\n")
    scan()
    assert (Run.objects.get().state, ids(site)) == ("succeeded", ["c"])


def test_processes_that_fire_together_go_by_process_priority(site, scan):
    for name, priority in (("late", 200), ("early", 1), ("middle", 128)):
        site.define(name, process=f"{{monitoring: true, process_priority: {priority}}}")
    site.write("inbox/a.csv", "id\n1\n")
    scan()
    assert [job.run.process.name for job in Job.objects.order_by("started_at")] == ["early", "middle", "late"]


def test_a_file_whose_folder_was_away_when_its_turn_came_is_taken_when_it_is_back(site, scan):
    site.define(process="monitoring: true", exports=APPEND)
    site.write("inbox/a.csv", "id\n1\n")
    poll_until_a_run_starts()
    (site.files / "inbox").rename(site.files / "away")
    site.settle()
    (site.files / "away").rename(site.files / "inbox")
    scan()
    assert ids(site) == ["1"]


def test_a_file_is_not_lost_when_its_project_is_renamed_during_the_scan(site, scan):
    site.define(process="monitoring: true", exports=APPEND)
    poller = Poller()
    poller.poll()
    (watches,) = poller.watches.values()
    site.write("inbox/a.csv", "id\n1\n")
    found = watches[0].pattern(timezone.now()).find(watches[0].snapshot.open("default"))
    watches[0].see(found, timezone.now(), Writers())
    rename_project("renamed")
    start_monitored_run(watches)
    site.settle()
    scan()
    assert ids(site) == ["1"]


def test_a_restart_after_its_project_was_renamed_still_delivers_a_runs_own_files(site, scan):
    site.define(process="monitoring: true", exports=APPEND, prerequisites="[{file: inbox/done}]")
    site.write("inbox/a.csv", "id\n1\n")
    scan()
    rename_project("renamed")
    site.write("inbox/done", "")
    restart_run(Run.objects.get(state="failed"))
    scan()
    assert ids(site) == ["1"]


def poll_until_a_run_starts():
    poller = Poller()
    while not Run.objects.exists():
        poller.poll()


def rename_project(name):
    project = Project.objects.get()
    with editing(None, "test") as edit:
        edit.touch(project)
        project.name = name
        project.save()
