from datetime import UTC, datetime, timedelta

import pytest

from processes.models import Run, Schedule, Status
from processes.nodes.scheduler import Scheduler
from processes.triggers.schedules import fire_schedules
from tests.support.site import log_of

pytestmark = pytest.mark.queue
DATED = '["out/&[mm]&[dd]_&[hh]&[mi].csv"]'


def history():
    return [(f"{run.slot:%d %H:%M}", run.state) for run in Run.objects.order_by("id")]


def test_a_slot_makes_one_run_named_after_its_own_zone(site, clock):
    site.write("inbox/a.csv", "id\n1\n")
    site.define(process="schedules: [{cron: '30 1 * * *', timezone: America/New_York}]", exports=DATED)
    site.pass_time(clock, days=1, hours=1)
    assert history() == [("04 06:30", "succeeded"), ("05 06:30", "succeeded")]
    assert site.names("out") == ["0104_0130.csv", "0105_0130.csv"]


@pytest.mark.parametrize(
    ("missed", "expected"),
    [
        ("latest", [("04 09:00", "succeeded")]),
        ("all", [("04 07:00", "succeeded"), ("04 08:00", "succeeded"), ("04 09:00", "succeeded")]),
        ("skip", [("04 09:00", "skipped")]),
    ],
)
def test_slots_missed_in_a_downtime(site, clock, missed, expected):
    site.write("inbox/a.csv", "id\n1\n")
    site.define(process=f"schedules: [{{cron: '@hourly', missed: {missed}}}]", exports=DATED)
    clock.shift(timedelta(hours=3, minutes=30))
    site.settle()
    assert history() == expected
    assert ("were missed" in log_of(Run.objects.first())) == (missed != "all")


def test_at_most_one_run_waits_behind_the_active_one(site, clock):
    site.write("inbox/a.csv", "id\n1\n")
    site.apply("queues: [{name: default, paused: true}]")
    site.define(process="schedules: ['*/5 * * * *']", exports=DATED)
    site.pass_time(clock, minutes=20)
    assert [state for _, state in history()] == ["running", "waiting", "skipped", "skipped"]
    site.apply("queues: [{name: default}]")
    site.settle()
    assert [state for _, state in history()] == ["succeeded", "succeeded", "skipped", "skipped"]


def test_an_endless_wait_for_a_file_piles_up_no_runs(site, clock):
    site.define(
        process="{schedules: ['*/5 * * * *'], prerequisite_retry: {every: 1m, indefinitely: true}}", exports=DATED
    )
    site.pass_time(clock, hours=1)
    assert [state for _, state in history()] == ["waiting", *["skipped"] * 11]
    assert "still waiting for its files" in Run.objects.first().reason


def test_mondays_run_never_takes_tuesdays_file_even_after_a_downtime(site, clock):
    site.define(
        process="{schedules: ['0 7 * * *'], prerequisite_retry: {every: 1h, indefinitely: true}}", exports=DATED
    )
    site.pass_time(clock, hours=3)
    clock.shift(timedelta(days=1))
    site.write("inbox/a.csv", "id\n1\n")
    site.settle()
    assert history() == [("04 07:00", "failed"), ("05 07:00", "succeeded")]
    assert site.names("out") == ["0105_0700.csv"]
    assert "inbox/*.csv" in Run.objects.last().error


def test_a_disabled_process_neither_fires_nor_catches_up(site, clock):
    site.define(process="{schedules: ['@hourly'], enabled: false}")
    site.pass_time(clock, hours=5, minutes=1)
    site.define(process="{schedules: ['@hourly']}")
    assert (fire_schedules().hour, history()) == (12, [])


def test_an_edit_of_something_else_keeps_a_slot_that_is_due(site, clock):
    site.define(process="schedules: ['@hourly']")
    clock.shift(timedelta(minutes=61))
    site.define(process="{schedules: ['@hourly'], description: Changed}")
    fire_schedules()
    assert (history(), Schedule.objects.get().next_slot.hour) == ([("04 07:00", "waiting")], 8)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        # What other rules made of it: a month too late, or no time at all.
        (datetime(2027, 2, 3, 6, tzinfo=UTC), datetime(2027, 1, 6, 6, tzinfo=UTC)),
        (None, datetime(2027, 1, 6, 6, tzinfo=UTC)),
        # One that has come is still owed.
        (datetime(2026, 12, 3, 6, tzinfo=UTC), datetime(2026, 12, 3, 6, tzinfo=UTC)),
    ],
)
def test_a_scheduler_corrects_times_that_were_worked_out_by_other_rules(site, clock, stored, expected):
    site.apply("calendars: [{name: us, country: US, business_day: 3}]")
    timing = "cron: 0 6 1 * *, calendar: us, timezone: UTC"
    site.define(process=f"{{schedules: [{{{timing}}}, {{{timing}, name: b, enabled: false}}], due_by: {{{timing}}}}}")
    Schedule.objects.filter(enabled=True).update(next_slot=stored)
    Status.objects.update(next_deadline=stored)

    Scheduler().review_timers()

    assert [each.next_slot for each in Schedule.objects.order_by("position")] == [expected, None]
    assert Status.objects.get().next_deadline == expected
