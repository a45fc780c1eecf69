"""Cancel and Restart, where they meet waiting, follow-up jobs and large runs."""

from datetime import date

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from exports.common.errors import SettingError
from processes.models import Status
from processes.operations.controls import cancel_job, cancel_run, restart_job, restart_run

pytestmark = pytest.mark.queue
NUMBERS = "{num_header_lines: 1, fields: {id: integer}}"
APPEND = "[{path: out/all.csv, if_exists: append}]"


def test_a_restarted_job_that_is_cancelled_while_it_waits_for_its_file_delivers_nothing(site, clock):
    site.write("inbox/a.csv", "id\nx\n")
    site.define(process="prerequisite_retry: {every: 1m, indefinitely: true}", layout=NUMBERS, exports=APPEND)
    run = site.run()
    job = run.jobs.get()
    (site.files / "inbox/a.csv").unlink()
    restart_job(job)
    site.settle()

    cancel_job(job)

    site.write("inbox/a.csv", "id\n1\n")
    site.pass_time(clock, run, minutes=2)
    assert (run.state, site.names("out")) == ("cancelled", [])


def test_a_failed_on_failure_action_does_not_hold_back_the_mended_run(site):
    site.write("inbox/a.csv", "id\nx\n")
    site.apply(f"""
        processes:
          - name: orders
            size_check: {{times: 0}}
            projects:
              - {{name: first, input: inbox/a.csv, layout: {NUMBERS}, on_failure: [{{command: [no-such-program]}}]}}
              - {{name: second, input: inbox/a.csv, exports: [out/second.csv]}}
    """)
    run = site.run()
    assert list(run.jobs.values_list("state", flat=True)) == ["suspended", "suspended"]
    site.write("inbox/a.csv", "id\n1\n")
    restart_job(run.jobs.get(name="first"))
    site.settle(run)
    assert (run.state, site.names("out")) == ("succeeded", ["second.csv"])


def test_an_old_run_that_ends_well_does_not_make_a_used_prerequisite_count_again(site):
    site.write("inbox/a.csv", "id\nx\n")
    process = site.define(layout=NUMBERS)
    old = site.run()
    site.write("inbox/a.csv", "id\n1\n")
    newer = site.run()
    site.define()
    restart_run(old)
    site.settle(old)
    assert (old.state, Status.objects.get(pk=process.pk).last_good_start) == ("succeeded", newer.started_at)


@pytest.mark.parametrize("has_failed", [False, True])
def test_cancelling_and_restarting_many_files_takes_few_queries_and_delivers_each_once(site, has_failed):
    """Both are one transaction, which on SQLite holds up the whole server."""
    for number in range(40):
        site.write(f"inbox/{number:02}.csv", f"id\nrow {number}\n")
    each_file = "{path: inbox/*.csv, each_file: true}"
    site.define(input=each_file, layout=NUMBERS, exports=APPEND)
    run = site.start()
    site.settle() if has_failed else site.check_runs()
    site.define(input=each_file, exports=APPEND)

    with CaptureQueriesContext(connection) as queries:
        cancel_run(run)
        assert (run.state, set(run.jobs.values_list("state", flat=True))) == ("cancelled", {"cancelled"})
        restart_run(run)

    assert len(queries) < 160
    site.settle(run)
    assert (run.state, site.rows("out/all.csv")[1:]) == ("succeeded", [[f"row {number}"] for number in range(40)])


@pytest.mark.parametrize("year", [1, 9999])
def test_a_date_that_no_macro_could_shift_is_refused(site, year):
    site.define()
    with pytest.raises(SettingError, match="between the years"):
        site.start(as_of=date(year, 1, 1))
