"""The date that a process's loads are for."""

import re
from dataclasses import dataclass
from datetime import date

from exports.common.errors import SettingError
from exports.common.shapes import setting
from processes.definitions.shapes.rules import at
from processes.matching.order import times_in_name, timestamp_pattern

# What lies outside these is some other number.
YEARS = range(1900, 2200)


@dataclass(frozen=True, kw_only=True)
class BusinessDate:
    calendar: str | None = setting(
        None, help="Its weekends and holidays are no business dates; if empty, every day is."
    )
    offset: int | None = setting(
        None, help="Business days from the run's date: -1 is the last one before it.", minimum=-366, maximum=366
    )
    from_name: str = setting(
        "", label="Date in the file's name", help="Each file has the date in its name, written like %Y%m%d."
    )

    def __post_init__(self) -> None:
        if self.from_name:
            with at("from_name"):
                timestamp_pattern(self.from_name)
            if not (re.search("%[Yy]", self.from_name) and re.search("%[mbBj]", self.from_name)):
                raise SettingError("A date needs a year and a month, as in %Y%m%d.", "from_name")

    @property
    def is_set(self) -> bool:
        return bool(self.calendar or self.offset is not None or self.from_name)

    def in_name(self, path: str) -> date | None:
        """Gives the date that `from_name` finds in a file's name. One that is no part of a longer number goes first."""
        for alone in (True, False) if self.from_name else ():
            for time in times_in_name(path, self.from_name, alone=alone):
                if time.year in YEARS:
                    return time.date()
        return None
