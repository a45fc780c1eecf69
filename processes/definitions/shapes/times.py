"""Schedules, calendars, deadlines, and queues with their hours."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from exports.common.errors import SettingError
from exports.common.shapes import MACROS, setting
from processes.definitions.shapes.rules import LARGEST, check_name, check_pattern
from processes.definitions.shapes.teams import team_setting
from processes.timing.cron import check_cron, check_zone, zone_of
from processes.timing.timetable import Timetable, cron_in_force, public_holidays

CRON_HELP = "Minute, hour, day, month and weekday: 0 6 * * 1-5 is 06:00 on weekdays."
ZONE_HELP = "The time zone of these times; if empty, the server's."


@dataclass(frozen=True, kw_only=True)
class DayRules:
    on_holiday: Literal["skip", "next_business_day"] | None = setting(
        None, help="Skip a holiday (the default), or move holidays and weekends to the next business day."
    )
    business_day: int | None = setting(
        None,
        help="This business day of the month, in place of the expression's day: 1 is the first, -1 the last.",
        minimum=-23,
        maximum=23,
    )

    def __post_init__(self) -> None:
        if self.business_day == 0:
            raise SettingError("Business days count from 1, or back from -1.", "business_day")


@dataclass(frozen=True, kw_only=True)
class CalendarDef(DayRules):
    name: str = setting(help="What schedules call it.")
    team: str | None = team_setting()
    country: str | None = setting(None, help="The country whose public holidays count, such as US, GB or DE.")
    subdivision: str | None = setting(None, help="Its state or region, such as NY or BY.")
    exchange: str | None = setting(None, help="Or the exchange whose holidays count, such as NYSE or ECB.")
    dates: tuple[date, ...] = setting((), help="Your own days off.")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name(self.name)
        if self.country and self.exchange:
            raise SettingError("Give a country or an exchange, not both.", "exchange")
        if self.subdivision and not self.country:
            raise SettingError("A subdivision needs its country.", "country")
        public_holidays(self.country, self.subdivision, self.exchange)


@dataclass(frozen=True, kw_only=True)
class Timing(DayRules):
    shorthand = "cron"

    cron: str = setting(help=CRON_HELP)
    timezone: str | None = setting(None, label="Time zone", help=ZONE_HELP)
    calendar: str | None = setting(None, help="The holidays to mind.")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_cron(self.cron)
        check_zone(self.timezone)

    def timetable(self, calendar: CalendarDef | None) -> Timetable:
        """Gives its slots. Its own rules for days win over the calendar's."""
        holidays = public_holidays(calendar.country, calendar.subdivision, calendar.exchange) if calendar else ()
        on_holiday = self.on_holiday or (calendar.on_holiday if calendar else None)
        business_day = self.business_day or (calendar.business_day if calendar else None)
        own_dates = calendar.dates if calendar else ()
        cron, moves = cron_in_force(self.cron, business_day), on_holiday == "next_business_day" and not business_day
        return Timetable(cron, zone_of(self.timezone), holidays, own_dates, moves, business_day)


@dataclass(frozen=True, kw_only=True)
class ScheduleDef(Timing):
    name: str = setting("", help="Optional; made from the cron expression if empty.")
    enabled: bool = setting(True, help="Untick to pause this schedule.")
    missed: Literal["latest", "all", "skip"] = setting(
        "latest", help="After downtime: run once for the latest slot, run for all in order, or skip them."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.name:
            check_name(self.name, in_address=False)


@dataclass(frozen=True, kw_only=True)
class DueBy(Timing):
    window: timedelta | None = setting(
        None, help="How long before the deadline a success counts; if empty, since that day began."
    )
    expect: tuple[str, ...] = setting((), help="Input files that must each have been delivered by then.", fills=MACROS)

    def __post_init__(self) -> None:
        super().__post_init__()
        for index, pattern in enumerate(self.expect):
            check_pattern(pattern, "glob", "expect", index)


@dataclass(frozen=True, kw_only=True)
class OperatingHoursDef:
    cron: str = setting(help=f"When this entry takes force. {CRON_HELP}")
    running: bool = setting(True, help="Whether jobs start from then on.")
    concurrency: int | None = setting(
        None, help="How many at once from then on; if empty, the queue's own limit.", minimum=1, maximum=LARGEST
    )

    def __post_init__(self) -> None:
        check_cron(self.cron)


@dataclass(frozen=True, kw_only=True)
class QueueDef:
    name: str = setting(help="What processes and nodes call it.")
    concurrency: int | None = setting(
        None, help="How many of its jobs run at once, over all nodes; if empty, no limit.", minimum=1, maximum=LARGEST
    )
    paused: bool = setting(False, help="Start no more jobs. Running ones finish.")
    timezone: str | None = setting(None, label="Time zone", help=ZONE_HELP)
    operating_hours: tuple[OperatingHoursDef, ...] = setting((), help="The entry that fired last is in force.")

    def __post_init__(self) -> None:
        check_name(self.name)
        check_zone(self.timezone)
