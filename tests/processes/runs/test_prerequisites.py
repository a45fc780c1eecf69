import json
import sys
from datetime import date, timedelta

import pytest
from django.utils import timezone

from processes.models import Run
from processes.operations.controls import restart_run
from processes.triggers.poller import Poller

pytestmark = pytest.mark.queue
ROWS = "id\n1\n"


def tries_of(run):
    tries = run.events.filter(message__regex="^(Try|Missing)")
    return [(event.at - run.created_at).total_seconds() / 60 for event in tries]


def test_without_a_retry_a_missing_file_fails_the_run_and_is_named(site):
    site.define()
    run = site.run()
    assert (run.state, run.jobs.count()) == ("failed", 0)
    assert run.error == "Missing: a file that matches inbox/*.csv in the location default."


@pytest.mark.parametrize(
    ("retry", "minutes"),
    [
        ("{every: 1m, at_most: 4}", [0, 1, 2, 3, 4]),
        ("{every: 1m, at_most: 0}", [0]),
        ("{every: 5m, for: 15m}", [0, 5, 10, 15]),
        ("{every: 5m, for: 12m}", [0, 5, 10, 12]),
    ],
)
def test_a_retry_makes_exactly_its_tries_at_their_times(site, clock, retry, minutes):
    site.define(process=f"prerequisite_retry: {retry}")
    run = site.start()
    site.pass_time(clock, run, hours=1)
    assert (run.state, tries_of(run)) == ("failed", minutes)


def test_a_downtime_adds_no_burst_of_tries_and_keeps_the_beat(site, clock):
    site.define(process="prerequisite_retry: {every: 10m, indefinitely: true}")
    run = site.run()
    clock.shift(timedelta(minutes=35))
    site.pass_time(clock, run, minutes=15)
    assert (run.state, tries_of(run)) == ("waiting", [0, 35, 40, 50])
    assert run.next_check_at == run.created_at + timedelta(minutes=60)
    assert run.reason.startswith("Waiting for a file that matches inbox/*.csv")


def test_the_poller_wakes_a_run_without_using_a_try(site, clock):
    site.define(process="prerequisite_retry: {every: 1h, at_most: 1}", prerequisites="[{file: inbox/*.done}]")
    run = site.run()
    site.write("inbox/a.csv", ROWS)
    Poller().poll()
    site.settle(run)
    assert (run.state, tries_of(run)) == ("waiting", [0])
    site.write("inbox/a.done", "")
    Poller().poll()
    site.settle(run)
    assert run.state == "succeeded"


def test_a_location_that_cannot_be_read_is_not_taken_for_an_empty_one(site, tmp_path):
    site.apply(json.dumps({"locations": [{"name": "share", "root": str(tmp_path / "unmounted")}]}))
    site.define(input="{path: '*.csv', location: share, required: false}")
    run = site.run()
    assert run.state == "failed"
    assert "Cannot read" in run.error


def test_an_input_that_is_not_required_skips_its_project(site):
    site.define(input="{path: inbox/*.csv, required: false}")
    assert site.run().state == "skipped"


def test_a_command_must_give_its_success_code(site):
    site.write("inbox/a.csv", ROWS)
    command = json.dumps([sys.executable, "-c", "print('not yet'); raise SystemExit(3)"])
    site.define(prerequisites=f"[{{command: {command}}}]")
    assert "to end with 0 (it gave 3: not yet)" in site.run().error
    site.define(prerequisites=f"[{{command: {command}, success_code: 3}}]")
    assert site.run().state == "succeeded"
    site.define(prerequisites="[{command: [no-such-program]}]")
    assert "it cannot be started" in site.run().error


def test_another_process_must_have_run_since_this_one_last_did(site):
    site.write("inbox/a.csv", ROWS)
    site.define("first")
    site.define(
        "second", process="prerequisite_retry: {every: 1h, indefinitely: true}", prerequisites="[{process: first}]"
    )
    for _ in range(2):
        run = site.run("second")
        assert run.reason == "Waiting for a successful run of first."
        site.run("first")
        Poller().poll()
        site.settle(run)
        assert run.state == "succeeded"


def test_a_run_that_failed_for_a_missing_file_can_be_restarted_under_its_own_date(site):
    site.define(input="'inbox/&[dd].csv'", exports="['out/&[yyyy]&[mm]&[dd].csv']")
    run = site.run(as_of=date(2026, 2, 3))
    site.write("inbox/03.csv", ROWS)
    restart_run(run)
    site.settle(run)
    assert (run.state, site.names("out")) == ("succeeded", ["20260203.csv"])


def test_a_file_must_be_unchanged_at_n_more_checks_and_a_change_starts_again(site, clock):
    site.define(process="{size_check: {times: 3, every: 1m}}", exports="[out/a.csv]")
    site.write("inbox/a.csv", ROWS)
    run = site.start()
    site.pass_time(clock, run, minutes=2)
    assert run.reason == "Checking that inbox/a.csv has stopped changing (2 of 3)."
    site.write("inbox/a.csv", ROWS + "2\n")
    site.pass_time(clock, run, minutes=10)
    assert run.finished_at - run.created_at == timedelta(minutes=6)
    assert (tries_of(run), site.rows("out/a.csv")) == ([], [["id"], ["1"], ["2"]])


def test_unset_the_size_check_takes_five_seconds(site, clock):
    site.define(process="size_check:")
    site.write("inbox/a.csv", ROWS)
    run = site.start()
    site.pass_time(clock, run, minutes=1)
    assert run.finished_at - run.created_at == timedelta(seconds=5)


def test_files_that_never_stop_arriving_do_not_starve_a_run(site, clock):
    site.define(process="size_check: {times: 1, every: 1s}")
    run = site.start()
    for number in range(10):
        site.write(f"inbox/{number}.csv", ROWS)
        site.settle(run)
        clock.shift(timedelta(seconds=1))
    assert (run.state, run.items.count()) == ("succeeded", 4)


def test_nothing_that_waits_has_a_job(site):
    site.define(process="prerequisite_retry: {every: 1h, indefinitely: true}")
    first, second = site.run(), site.run()
    assert first.next_check_at > timezone.now()
    assert (second.reason, Run.objects.filter(jobs__isnull=False).count()) == (
        "Waiting for the run before it to end.",
        0,
    )
