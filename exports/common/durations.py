"""Durations as people write them: 250ms, 30s, 5m, 1h30m, 2d."""

import re
from datetime import timedelta

from exports.common.errors import SettingError

UNITS = {
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "m": timedelta(minutes=1),
    "s": timedelta(seconds=1),
    "ms": timedelta(milliseconds=1),
}
PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,3})?) ?(ms|[dhms]) ?")
LONGEST = timedelta(days=3660)


def parse_duration(text: str) -> timedelta:
    """Reads a duration of up to ten years, to the millisecond."""
    spelled = text.strip().lower()
    if spelled == "0":
        return timedelta()
    if not spelled or PART.sub("", spelled):
        raise SettingError(f"{text!r} is not a duration. Write it like 250ms, 30s, 5m, 1h30m or 2d.")
    seconds = sum(float(number) * UNITS[unit].total_seconds() for number, unit in PART.findall(spelled))
    if seconds > LONGEST.total_seconds():
        raise SettingError(f"{text!r} is longer than ten years.")
    return timedelta(milliseconds=round(seconds * 1000))


def format_duration(duration: timedelta) -> str:
    """Writes a duration as `parse_duration` reads it, largest unit first."""
    parts = []
    for unit, length in UNITS.items():
        count, duration = divmod(duration, length)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


def parse_keeping(text: str) -> timedelta:
    """Reads how long something is kept: a duration, or false for no time at all."""
    return timedelta() if text.strip().lower() in ("false", "no", "off") else parse_duration(text)
