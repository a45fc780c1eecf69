import json

import pytest

from exports.common.errors import SettingError
from processes.models import Job
from processes.operations.controls import NotNowError, cancel_job, cancel_run, restart_job, restart_run

pytestmark = pytest.mark.queue
NUMBERS = {"num_header_lines": 1, "fields": {"id": "integer"}}
CHAINED = [
    {"name": "first", "input": "inbox/*.csv", "layout": NUMBERS, "exports": ["middle/all.csv"]},
    {"name": "second", "input": "middle/all.csv", "exports": ["out/all.csv"]},
]
MODES = ["one_project_per_job", "multiple_projects_per_job"]


def jobs_of(run):
    return [(job.name, job.state) for job in run.jobs.order_by("id")]


def test_a_projects_files_go_together_in_one_job(site):
    site.write("inbox/b.csv", "name,id\ny,2\n")
    site.write("inbox/a.csv", "id,name\n1,x\n")
    site.define(exports="[out/all.csv]")
    run = site.run()
    assert (jobs_of(run), run.rows["staged"]) == ([("main", "succeeded")], 2)
    assert site.rows("out/all.csv") == [["id", "name"], ["1", "x"], ["2", "y"]]
    assert [len(item.sha256) for item in run.items.all()] == [64, 64]


@pytest.mark.parametrize(("mode", "names"), [(MODES[0], ["first", "second"]), (MODES[1], ["orders"])])
def test_a_project_can_read_the_output_of_the_one_before(site, mode, names):
    site.write("inbox/a.csv", "id\n1\n")
    site.define(process=json.dumps({"job_mode": mode, "projects": CHAINED}))
    run = site.run()
    assert (jobs_of(run), site.rows("out/all.csv")) == ([(name, "succeeded") for name in names], [["id"], ["1"]])
    assert (run.rows["read"], {job.attempts for job in run.jobs.all()}) == (2, {1})


@pytest.mark.parametrize("mode", MODES)
def test_a_failed_project_holds_back_the_next_until_it_is_restarted(site, mode):
    site.write("inbox/bad.csv", "id\nx\n")
    site.define(process=json.dumps({"job_mode": mode, "projects": CHAINED}))
    run = site.run()
    assert (run.state, site.names("out")) == ("failed", [])
    (site.files / "inbox/bad.csv").unlink()
    site.write("inbox/good.csv", "id\n1\n")
    restart_job(run.jobs.get())
    site.settle(run)
    assert (run.state, run.rows["rejected"], site.rows("out/all.csv")) == ("succeeded", 0, [["id"], ["1"]])


def test_one_job_for_all_projects_goes_on_after_a_missing_file_without_repeating(site):
    projects = [
        {"name": name, "input": f"{name}.csv", "exports": [{"path": "out/all.csv", "if_exists": "append"}]}
        for name in "ab"
    ]
    site.define(process=json.dumps({"job_mode": MODES[1], "projects": projects}))
    site.write("a.csv", "id\n1\n")
    run = site.run()
    assert (jobs_of(run), "b.csv" in run.error) == ([("orders", "suspended")], True)
    site.write("b.csv", "id\n2\n")
    restart_job(run.jobs.get())
    site.settle(run)
    assert (jobs_of(run), site.rows("out/all.csv")) == ([("orders", "succeeded")], [["id"], ["1"], ["2"]])


def test_one_job_for_all_projects_ends_well_when_the_last_has_no_file(site):
    projects = [{"name": name, "input": {"path": f"{name}.csv", "required": False}} for name in "ab"]
    site.define(process=json.dumps({"job_mode": MODES[1], "projects": projects}))
    site.write("a.csv", "id\n1\n")
    run = site.run()
    assert (run.state, jobs_of(run)) == ("succeeded", [("orders", "succeeded")])


@pytest.mark.parametrize(("process", "queued"), [("{}", 1), ("allow_parallel_jobs: true", 3)])
def test_files_jobs_go_in_order_or_all_at_once(site, process, queued):
    for name in "abc":
        site.write(f"inbox/{name}.csv", "id\nx\n" if name == "b" else "id\n1\n")
    site.define(
        process=process,
        input="{path: inbox/*.csv, each_file: true}",
        layout=json.dumps(NUMBERS),
        exports="['out/&[input.name]']",
    )
    run = site.start()
    site.check_runs()
    assert run.jobs.filter(state="queued").count() == queued
    site.settle(run)
    assert (run.state, site.names("out")) == ("failed", ["a.csv", "c.csv"])


def test_parallel_jobs_do_not_wait_for_an_earlier_projects_file(site):
    projects = [{"name": name, "input": f"{name}.csv", "exports": ["out/&[input.name]"]} for name in "ab"]
    retry = {"every": "1h", "indefinitely": True}
    site.define(process=json.dumps({"allow_parallel_jobs": True, "prerequisite_retry": retry, "projects": projects}))
    site.write("b.csv", "id\n1\n")
    run = site.run()
    assert (run.state, site.names("out"), "a.csv" in run.reason) == ("waiting", ["b.csv"], True)


def test_two_jobs_that_resolve_to_one_overwritten_target_are_an_error(site):
    site.write("inbox/north/a.csv", "id\n1\n")
    site.write("inbox/south/a.csv", "id\n2\n")
    site.define(input="{path: 'inbox/**/*.csv', each_file: true}", exports="['out/&[input.name]']")
    assert "has already written out/a.csv" in site.run().error
    assert site.rows("out/a.csv") == [["id"], ["1"]]


def test_runs_do_not_overlap_not_even_a_restarted_one(site):
    site.define(process="prerequisite_retry: {every: 1h, indefinitely: true}", layout=json.dumps(NUMBERS))
    site.write("inbox/a.csv", "id\nx\n")
    failed = site.run()
    (site.files / "inbox/a.csv").unlink()
    waiting = site.run()
    restart_run(failed)
    site.write("inbox/a.csv", "id\n1\n")
    site.settle(failed)
    assert (failed.state, failed.reason) == ("waiting", "Waiting for the run before it to end.")
    cancel_run(waiting)
    site.settle(failed)
    assert (waiting.state, failed.state) == ("cancelled", "succeeded")


def test_cancelling_a_run_cancels_its_jobs_and_a_restart_takes_them_up(site):
    for name in "abc":
        site.write(f"inbox/{name}.csv", f"id\n{name}\n")
    site.define(input="{path: inbox/*.csv, each_file: true}", exports="[{path: out/all.csv, if_exists: append}]")
    run = site.start()
    site.check_runs()
    site.work_once()
    cancel_run(run)
    site.settle(run)
    assert (run.state, [state for _, state in jobs_of(run)]) == ("cancelled", ["succeeded", "cancelled", "cancelled"])
    restart_run(run)
    site.settle(run)
    assert (run.state, site.rows("out/all.csv")) == ("succeeded", [["id"], ["a"], ["b"], ["c"]])


def test_a_run_that_waits_behind_another_can_be_cancelled(site):
    site.define(process="prerequisite_retry: {every: 1h, indefinitely: true}")
    first, second = site.run(), site.run()
    cancel_run(second)
    site.settle(first)
    assert (first.state, second.state) == ("waiting", "cancelled")


def test_cancelling_its_suspended_job_puts_a_failed_run_to_rest(site):
    site.write("inbox/a.csv", "id\nx\n")
    site.define(layout=json.dumps(NUMBERS))
    run = site.run()
    cancel_job(Job.objects.get())
    run.refresh_from_db()
    assert run.state == "cancelled"
    with pytest.raises(NotNowError, match="it is cancelled"):
        cancel_job(Job.objects.get())


def test_parallel_projects_of_one_file_each_need_no_macro_and_cannot_overwrite_each_other(site):
    site.write("inbox/a.csv", "id\n1\n")
    site.write("inbox/b.csv", "id\n2\n")
    site.apply("""
        processes:
          - name: orders
            allow_parallel_jobs: true
            size_check: {times: 0}
            projects:
              - {name: a, input: inbox/a.csv, exports: [out/a.csv, out/both.csv]}
              - {name: b, input: inbox/b.csv, exports: [out/b.csv, out/both.csv]}
    """)
    run = site.run()
    assert {name: site.rows(f"out/{name}")[1] for name in site.names("out")} == {"a.csv": ["1"], "both.csv": ["1"]}
    assert "has already written out/both.csv" in run.error


def test_an_export_cannot_overwrite_an_earlier_one_of_its_project(site):
    with pytest.raises(SettingError, match=r"exports\[1\].path: This would overwrite the rows of the export 'a.csv'"):
        site.define(exports="[out/a.csv, ./out/a.csv]")
    site.write("inbox/a.csv", "id\n1\n")
    site.define(exports="[out/a.csv, {path: out/a.csv, if_exists: append}]")
    assert (site.run().state, site.rows("out/a.csv")) == ("succeeded", [["id"], ["1"], ["1"]])
