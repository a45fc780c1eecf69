"""When a schedule or a deadline falls: a cron expression, moved or thinned out by a calendar."""

import calendar as months
import functools
from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from exports.common.errors import SettingError
from exports.common.shapes import nearest
from processes.timing.cron import describe, fires_after, five_fields

DAY = timedelta(days=1)
HORIZON = timedelta(days=3660)
SATURDAY_AND_SUNDAY = frozenset({5, 6})


@functools.cache
def public_holidays(country: str | None, subdivision: str | None, exchange: str | None) -> Container[date]:
    if not country and not exchange:
        return frozenset()
    import holidays

    try:
        if exchange:
            return holidays.financial_holidays(exchange.upper())
        return holidays.country_holidays(str(country).upper(), subdiv=subdivision)
    except NotImplementedError:
        if exchange:
            choices = nearest(exchange, holidays.list_supported_financial())
            raise SettingError(f"{exchange!r} is not a known exchange. {choices}", "exchange") from None
        parts = holidays.list_supported_countries().get(str(country).upper())
        if parts is None:
            raise SettingError(f"{country!r} is not a country code such as US, GB or DE.", "country") from None
        choices = nearest(str(subdivision), parts)
        raise SettingError(f"{subdivision!r} is not a part of {country}. {choices}", "subdivision") from None


def cron_in_force(cron: str, business_day: int | None) -> str:
    """A business day takes the place of the expression's day and weekday, which would drop whole months."""
    if not business_day:
        return cron
    minute, hour, _, month, _ = five_fields(cron).split()
    return f"{minute} {hour} * {month} *"


def describe_slots(cron: str, business_day: int | None) -> str:
    words = describe(cron_in_force(cron, business_day))
    if not business_day:
        return words
    which = {1: "the first business day", -1: "the last business day"}.get(business_day)
    counted = f"business day {abs(business_day)}{' from the end' if business_day < 0 else ''}"
    return f"{words}, on {which or counted} of the month"


@dataclass(frozen=True)
class Timetable:
    cron: str
    zone: ZoneInfo
    holidays: Container[date] = frozenset()
    own_dates: Container[date] = frozenset()
    moves: bool = False
    business_day: int | None = None

    def slots_after(self, after: datetime) -> Iterator[datetime]:
        while (slot := self.next_slot(after)) is not None:
            yield slot
            after = slot

    def next_slot(self, after: datetime) -> datetime | None:
        best = None
        fires = fires_after(self.cron, self.zone, self._search_start(after))
        while (fire := next(fires)) < (best or after + HORIZON):
            slot = self._slot_of(fire)
            if slot is None:
                fires = fires_after(self.cron, self.zone, self._just_before(self.day_of(fire) + DAY))
            elif slot > after:
                best = min(slot, best or slot)
        return best

    def latest_slot(self, moment: datetime) -> datetime | None:
        """Gives the last slot at or before `moment`, by looking back over growing spans."""
        span = timedelta(minutes=1)
        while span < HORIZON * 4:
            latest = None
            for slot in self.slots_after(moment - span):
                if slot > moment:
                    break
                latest = slot
            if latest:
                return latest
            span *= 4
        return None

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()

    def is_holiday(self, day: date) -> bool:
        return day in self.holidays or day in self.own_dates

    def is_business_day(self, day: date) -> bool:
        return day.weekday() not in getattr(self.holidays, "weekend", SATURDAY_AND_SUNDAY) and not self.is_holiday(day)

    def _search_start(self, after: datetime) -> datetime:
        """Gives the time from which to look for fires, since one from the days off just before may be moved here."""
        day = first = self.day_of(after)
        while self.moves and not self.is_business_day(first - DAY):
            first -= DAY
        is_affected = self.moves and (first < day or not self.is_business_day(day))
        return self._just_before(first) if is_affected else after

    def _slot_of(self, fire: datetime) -> datetime | None:
        """Gives the slot that the calendar makes of a fire, or None if it drops it."""
        day = self.day_of(fire)
        if self.moves:
            while not self.is_business_day(day):
                day += DAY
            if day != self.day_of(fire):
                fire = datetime.combine(day, fire.astimezone(self.zone).time(), self.zone).astimezone(UTC)
        if self.is_holiday(day) or (self.business_day and day != self._chosen_day(day, self.business_day)):
            return None
        return fire

    def _chosen_day(self, day: date, number: int) -> date | None:
        month = (day.replace(day=index + 1) for index in range(months.monthrange(day.year, day.month)[1]))
        business_days = [each for each in month if self.is_business_day(each)]
        return business_days[number - 1 if number > 0 else number] if abs(number) <= len(business_days) else None

    def _just_before(self, day: date) -> datetime:
        return datetime.combine(day, time(), self.zone).astimezone(UTC) - timedelta(seconds=1)
