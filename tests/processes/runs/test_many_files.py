"""A run over very many files never holds the database for long, and still takes each file once."""

import pytest

from processes.lifecycle import prerequisite_checks
from processes.models import Job
from processes.operations.activity import run_activities
from processes.operations.controls import cancel_run, restart_job, restart_run
from processes.operations.reports import Explainer

NAMES = list("abcdefgh")
APPEND = "[{path: out/all.csv, if_exists: append}]"


@pytest.fixture(autouse=True)
def files(site, monkeypatch):
    monkeypatch.setattr("processes.runs.jobs.JOBS_AT_ONCE", 3)
    monkeypatch.setattr("processes.lifecycle.prerequisite_checks.FILES_AT_ONCE", 2)
    for name in NAMES:
        site.write(f"inbox/{name}.csv", f"id\n{name}\n")


def start(site, process=""):
    site.define(process=process, input="{path: inbox/*.csv, each_file: true}", exports=APPEND)
    return site.start()


def delivered(site):
    return [name for (name,) in site.rows("out/all.csv")[1:]]


@pytest.mark.queue
@pytest.mark.parametrize("parallel", [False, True])
def test_jobs_are_made_a_slice_at_a_time_for_the_files_that_were_there_at_the_start(site, parallel):
    run = start(site, f"allow_parallel_jobs: {parallel}")
    site.check_runs()
    site.write("inbox/late.csv", "id\nlate\n")
    site.work_once()
    run.refresh_from_db()
    assert "1 of 8" in run_activities([run], Explainer())[run.pk].text

    while unfinished := Job.objects.filter(finished_at=None).count():
        assert unfinished <= 3 and site.work_once()

    run.refresh_from_db()
    assert (run.state, run.rows_read, delivered(site)) == ("succeeded", 8, NAMES)
    assert [(job.name, job.items.get().path) for job in run.jobs.order_by("id")] == [
        (f"main: inbox/{name}.csv", f"inbox/{name}.csv") for name in NAMES
    ]


def test_a_later_project_waits_for_the_last_slice(site):
    site.apply(f"""
        processes:
          - name: orders
            size_check: {{times: 0}}
            projects:
              - {{name: main, input: {{path: inbox/*.csv, each_file: true}}, exports: {APPEND}}}
              - {{name: copy, input: {{path: out/all.csv}}, exports: [{{path: out/copy.csv}}]}}
    """)
    assert (site.run().state, len(site.rows("out/copy.csv"))) == ("succeeded", 9)


@pytest.mark.parametrize("done", [1, 3])
def test_cancel_leaves_the_files_without_a_job_to_a_restart_of_the_whole_run(site, done):
    run = start(site)
    site.check_runs()
    for _ in range(done):
        site.work_once()
    cancel_run(run)
    site.settle(run)
    assert (run.state, delivered(site)) == ("cancelled", NAMES[:done])

    for job in run.jobs.filter(state="cancelled").order_by("id"):
        restart_job(job)
    site.settle(run)
    assert (run.state, delivered(site)) == ("cancelled", NAMES[: done // 3 * 3 + 3])

    restart_run(run)
    site.settle(run)
    assert (run.state, delivered(site), run.items.count()) == ("succeeded", NAMES, 8)


def test_a_cancel_while_the_files_are_being_recorded_doubles_none(site, monkeypatch):
    run, add_items = start(site), prerequisite_checks.add_items
    with monkeypatch.context() as patch:
        patch.setattr(prerequisite_checks, "add_items", lambda *given: add_items(*given) or cancel_run(run))
        site.settle(run)
    assert (run.state, run.jobs.count(), run.items.count()) == ("cancelled", 0, 2)

    restart_run(run)
    site.settle(run)
    assert (run.state, delivered(site), run.jobs.count(), run.items.count()) == ("succeeded", NAMES, 8, 8)


def test_one_job_takes_no_more_files_than_its_limit(site, settings):
    site.define(exports=APPEND)
    settings.MAX_FILES_PER_JOB = 7
    run = site.run()
    assert (run.state, run.jobs.count()) == ("failed", 0)
    assert "8 files" in run.error and "AUTOMATOR_MAX_FILES_PER_JOB" in run.error

    site.define(input="{path: inbox/*.csv, each_file: true}", exports=APPEND)
    restart_run(run)
    site.settle(run)
    assert (run.state, delivered(site)) == ("succeeded", NAMES)


@pytest.mark.parametrize("grows", [False, True])
def test_very_many_files_are_size_checked_as_one_until_any_changes(site, clock, monkeypatch, grows):
    monkeypatch.setattr("processes.runs.readiness.MOST_FILES", 3)
    run = start(site, "size_check: {times: 2, every: 10s}")
    site.pass_time(clock, run, seconds=15)
    assert (len(run.progress["main"].sizes), run.jobs.count()) == (1, 0)

    for size in range(2, 14) if grows else ():
        site.write("inbox/h.csv", "id\n" + "h" * size + "\n")
        site.pass_time(clock, run, seconds=10)
        assert run.jobs.count() == 0
    site.pass_time(clock, run, seconds=20 if grows else 6)

    assert (run.state, delivered(site)) == ("succeeded", [*NAMES[:-1], "h" * (13 if grows else 1)])
