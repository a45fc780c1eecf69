from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

import pytest

from exports.common.errors import SettingError
from exports.common.shapes import load
from processes.definitions.shapes import CalendarDef, ScheduleDef
from processes.timing.cron import check_cron, describe
from processes.timing.timetable import Timetable

NEW_YORK, BERLIN = "America/New_York", "Europe/Berlin"


def slots(after, count, calendar=None, **schedule):
    timetable = load(ScheduleDef, schedule).timetable(calendar and load(CalendarDef, {"name": "c", **calendar}))
    found = list(islice(timetable.slots_after(datetime.fromisoformat(after).replace(tzinfo=UTC)), count))
    for before, slot in pairwise(found):
        assert timetable.latest_slot(slot) == slot
        assert timetable.latest_slot(slot - timedelta(seconds=1)) == before
    return [f"{slot:%m-%d %H:%M}" for slot in found]


@pytest.mark.parametrize(
    ("cron", "zone", "after", "expected"),
    [
        ("30 2 * * *", NEW_YORK, "2027-03-13", ["03-13 07:30", "03-14 07:00", "03-15 06:30"]),
        ("30 1 * * *", NEW_YORK, "2027-11-06", ["11-06 05:30", "11-07 05:30", "11-08 06:30"]),
        ("30 2 * * *", BERLIN, "2027-03-27", ["03-27 01:30", "03-28 01:00", "03-29 00:30"]),
        ("30 2 * * *", BERLIN, "2027-10-30", ["10-30 00:30", "10-31 00:30", "11-01 01:30"]),
        ("0,30 2 * * *", BERLIN, "2027-03-28", ["03-28 01:00", "03-29 00:00"]),
    ],
)
def test_a_fixed_time_fires_once_a_day_across_clock_changes(cron, zone, after, expected):
    assert slots(after, len(expected), cron=cron, timezone=zone) == expected


@pytest.mark.parametrize(
    ("zone", "day", "count"),
    [
        (NEW_YORK, "2027-03-14", 92),
        (NEW_YORK, "2027-11-07", 100),
        (BERLIN, "2027-03-28", 92),
        (BERLIN, "2027-10-31", 100),
    ],
)
def test_an_interval_keeps_its_pace_across_clock_changes(zone, day, count):
    timetable = Timetable("*/15 * * * *", ZoneInfo(zone))
    midnight = datetime.fromisoformat(day).replace(tzinfo=timetable.zone)
    every = timetable.slots_after(midnight.astimezone(UTC) - timedelta(seconds=1))
    assert len(list(takewhile(lambda slot: timetable.day_of(slot) == midnight.date(), every))) == count


def test_holidays_and_own_dates_are_skipped():
    calendar = {"country": "US", "dates": ["2027-07-07"]}
    assert slots("2027-07-02", 3, calendar, cron="0 6 * * 1-5") == ["07-02 06:00", "07-06 06:00", "07-08 06:00"]


def test_a_day_off_moves_to_the_next_business_day():
    found = slots("2026-12-02", 5, {"exchange": "NYSE"}, cron="0 6 1 * *", on_holiday="next_business_day")
    assert found == ["01-04 06:00", "02-01 06:00", "03-01 06:00", "04-01 06:00", "05-03 06:00"]


def test_a_moved_slot_that_meets_another_fires_once():
    found = slots("2026-12-31", 3, {"country": "DE", "on_holiday": "next_business_day"}, cron="0 6 * * *")
    assert found == ["12-31 06:00", "01-04 06:00", "01-05 06:00"]


@pytest.mark.parametrize(
    ("number", "expected"), [(1, ["05-03 18:00", "06-01 18:00"]), (-1, ["05-28 18:00", "06-30 18:00"])]
)
def test_only_the_months_first_or_last_business_day_is_kept(number, expected):
    assert slots("2027-05-01", 2, {"country": "US"}, cron="0 18 * * *", business_day=number) == expected


@pytest.mark.parametrize("cron", ["0 0 1 * *", "@monthly", "0 0 15 * *", "0 0 * * 1", "0 0 * * 1-5"])
def test_a_business_day_comes_every_month_whichever_day_the_expression_names(cron):
    found = slots("2026-12-02", 5, {"country": "US"}, cron=cron, business_day=1)
    assert found == [f"{day} 00:00" for day in ("01-04", "02-01", "03-01", "04-01", "05-03")]


def test_a_business_day_keeps_to_the_expressions_months():
    # 31 January 2027 is a Sunday, which must not be moved into February.
    calendar = {"country": "US", "business_day": 1, "on_holiday": "next_business_day"}
    assert slots("2026-12-02", 3, calendar, cron="0 6 1 1,4,7,10 *") == ["01-04 06:00", "04-01 06:00", "07-01 06:00"]


@pytest.mark.parametrize(
    "cron", ["0 0 31 2 *", "R 6 * * *", "0 5-5 * * *", "* * * *", "* * * * * *", "61 * * * *", "@often"]
)
def test_a_cron_expression_that_would_surprise_is_refused(cron):
    with pytest.raises(SettingError):
        check_cron(cron)


@pytest.mark.parametrize("cron", ["@daily", "0 6 * mar-apr thu,fri", "0 1-11 L * *", "5-55/5 * * * *", "0 9 * * 1#2"])
def test_usual_cron_expressions_are_taken(cron):
    check_cron(cron)
    assert describe(cron) != cron


@pytest.mark.parametrize(
    ("days", "words", "expected"),
    [
        ("*/2 * 1", "of the month, or on Monday", ["01-01", "01-03", "01-04", "01-05"]),
        ("*/1 * 1", "of the month, or on Monday", ["01-01", "01-02", "01-03", "01-04"]),
        ("*/2 * 1-5", "or on Monday through Friday", ["01-01", "01-03", "01-04", "01-05"]),
        ("*/2 * *", "06:00, every 2 days", ["01-01", "01-03", "01-05", "01-07"]),
        ("1-31/2 * 1", "or on Monday", ["01-01", "01-03", "01-04", "01-05"]),
        ("1 * */2", "or on every 2 days of the week, Sunday through Saturday", ["01-01", "01-02", "01-03", "01-05"]),
        ("1 * 1", "on day 1 of the month, or on Monday", ["01-01", "01-04", "01-11", "01-18"]),
        ("1-31 * 1", "or on Monday", ["01-01", "01-02", "01-03", "01-04"]),
        ("1 * 0-6", "or on Sunday through Saturday", ["01-01", "01-02", "01-03", "01-04"]),
        ("15W * 1", "only on Monday", ["02-15", "03-15", "08-16", "11-15"]),
    ],
)
def test_day_and_weekday_go_together_as_they_are_described(days, words, expected):
    assert slots("2027-01-01", 4, cron=f"0 6 {days}", timezone="UTC") == [f"{day} 06:00" for day in expected]
    assert describe(f"0 6 {days}").endswith(words)
