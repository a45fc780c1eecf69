"""Cron expressions in a time zone. Times go in and come out in UTC."""

import functools
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

from croniter import croniter
from django.conf import settings

from exports.common.errors import SettingError
from exports.common.shapes import nearest

NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def five_fields(cron: str) -> str:
    return NICKNAMES.get(cron.strip().lower(), cron)


@functools.lru_cache(maxsize=1024)
def check_cron(cron: str) -> None:
    fields = five_fields(cron).lower().split()
    example = "It has five fields: minute, hour, day, month, weekday. 0 6 * * 1-5 is 06:00 on weekdays."
    if len(fields) != 5:
        raise SettingError(f"{cron!r} is not a cron expression. {example}", "cron")
    if any(re.search(r"(^|,)[rh]\b", field) for field in fields):
        raise SettingError("Random times (R and H) are not supported. Give a fixed time.", "cron")
    # croniter takes 5-5 for every value.
    if same := re.search(r"\b0*(\w+)-0*\1\b", " ".join(fields)):
        raise SettingError(f"The range {same[0]} has one value. Write {same[1]}.", "cron")
    try:
        if not croniter.is_valid(" ".join(fields), strict=True):
            raise ValueError(cron)
        next(fires_after(cron, ZoneInfo("UTC"), datetime.now(UTC)))
    except ValueError:
        raise SettingError(f"{cron!r} is not valid, or never fires. {example}", "cron") from None


@functools.cache
def zone_names() -> tuple[str, ...]:
    return tuple(sorted(available_timezones() - {"localtime", "Factory"}))


def check_zone(name: str | None) -> None:
    if name and name not in zone_names():
        raise SettingError(f"{name!r} is not a time zone. {nearest(name, zone_names())}", "timezone")


def zone_of(name: str | None) -> ZoneInfo:
    return ZoneInfo(name or settings.TIME_ZONE)


def fires_after(cron: str, zone: ZoneInfo, after: datetime) -> Iterator[datetime]:
    """Yields the times at which the expression fires. A fixed time that autumn's clock change repeats fires once."""
    expression = five_fields(cron)
    is_fixed_time = "*" not in "".join(expression.split()[:2])
    times = croniter(expression, after.astimezone(zone))
    last = after.astimezone(UTC)
    while True:
        fire = times.get_next(datetime).astimezone(UTC)
        is_repeated_by_autumn = is_fixed_time and fire.astimezone(zone).fold == 1
        if fire > last and not is_repeated_by_autumn:
            last = fire
            yield fire


def describe(cron: str) -> str:
    from cron_descriptor import FormatError, Options, get_description

    options = Options(use_24hour_time_format=True, locale_code="en_US")
    try:
        words = get_description(_with_ranges(five_fields(cron)), options)
    except (FormatError, ValueError):
        return cron
    # A day such as 15W fires only where the weekday fits too.
    return words.replace(", or on ", ", only on ") if re.search(r"[\dl]w\b|\bw\d", cron.lower()) else words


def _with_ranges(expression: str) -> str:
    """Writes `*/2` as a range where there is both a day and a weekday. It would be described as narrowing the other."""
    minute, hour, day, month, weekday = expression.split()
    if {"*", "?"} & {*day.split(","), *weekday.split(",")}:
        return expression
    return " ".join([minute, hour, day.replace("*/", "1-31/"), month, weekday.replace("*/", "0-6/")])
