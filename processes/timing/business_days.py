"""Which date a day's run is for."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from processes.timing.timetable import DAY


@dataclass(frozen=True)
class BusinessDays:
    is_business_day: Callable[[date], bool] = lambda day: True
    offset: int = 0

    def date_on(self, day: date) -> date:
        """Gives the business date of a run on this day. With no offset, a day off has the business day before it."""
        while not (self.offset or self.is_business_day(day)):
            day -= DAY
        return self._moved(day, self.offset)

    def run_day(self, business_date: date) -> date:
        """Gives the business day whose run is for this date."""
        return self._moved(business_date, -self.offset)

    def between(self, first: date, last: date) -> list[date]:
        return list(filter(self.is_business_day, days_between(first, last)))

    def _moved(self, day: date, count: int) -> date:
        step = DAY if count > 0 else -DAY
        for _ in range(abs(count)):
            day += step
            while not self.is_business_day(day):
                day += step
        return day


def days_between(first: date, last: date) -> list[date]:
    return [first + DAY * number for number in range((last - first).days + 1)]
