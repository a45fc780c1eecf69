"""Finds operating hours that leave a queue the same at all times, which nobody means."""

from collections.abc import Mapping, Sequence
from typing import Any

from croniter import croniter

from exports.common.errors import SettingError
from processes.timing.cron import five_fields

# An entry as it is in the definition file.
Entry = Mapping[str, Any]


def check_hours(entries: Sequence[Entry]) -> None:
    if is_always_closed(entries):
        raise SettingError(
            "These hours never open the queue. Add an entry that does, at another time, or pause the queue.",
            "operating_hours",
        )
    if len(_conditions(entries)) == 1:
        raise SettingError(
            "These hours never close the queue, or change its limit. Add an entry that does, at another time.",
            "operating_hours",
        )


def is_always_closed(entries: Sequence[Entry]) -> bool:
    return _conditions(entries) == {0}


def is_always_open(entries: Sequence[Entry]) -> bool:
    return _conditions(entries) <= {None}


def _conditions(entries: Sequence[Entry]) -> set[int | None]:
    """The limits that come into force: 0 for closed, None for the queue's own. Of two at once, the later holds."""
    return {
        entry.get("concurrency") if entry.get("running", True) else 0
        for position, entry in enumerate(entries)
        if not any(_fires_whenever(later["cron"], entry["cron"]) for later in entries[position + 1 :])
    }


def _fires_whenever(cron: str, other: str) -> bool:
    """Whether the first expression is sure to fire each time that the other does."""
    fields, other_fields = (five_fields(each).split() for each in (cron, other))
    values, other_values = (croniter.expand(five_fields(each))[0] for each in (cron, other))
    # Day and weekday depend on each other, so they are only compared as they are written.
    days, other_days = ((each[2], each[4]) for each in (fields, other_fields))
    return days in (("*", "*"), other_days) and all(
        values[place] == ["*"] or set(other_values[place]) <= set(values[place]) for place in (0, 1, 3)
    )
