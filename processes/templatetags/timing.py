"""A schedule in words, with its next times."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from django import template
from django.utils import timezone

from exports.common.errors import SettingError
from exports.common.shapes import keys_of, load
from processes.definitions.records import data_of, named_row
from processes.definitions.shapes import CalendarDef, Timing
from processes.models import Calendar
from processes.permissions import AnyUser
from processes.timing.timetable import describe_slots

register = template.Library()
TIMES_SHOWN = 5


def next_times(typed: Mapping[str, object], user: AnyUser) -> dict[str, object]:
    """A schedule as it is typed, in words and with its next times, or else its error."""
    try:
        timing = load(
            Timing, {key: str(typed[key]).replace("\0", "").strip() for key in keys_of(Timing) if typed.get(key)}
        )
        calendar = load(CalendarDef, data_of(named_row(Calendar, timing.calendar, user))) if timing.calendar else None
    except SettingError as error:
        return {"error": error.reason if typed.get("cron") else ""}
    timetable = timing.timetable(calendar)
    slots = [slot.astimezone(timetable.zone) for slot in islice(timetable.slots_after(timezone.now()), TIMES_SHOWN)]
    times = [f"{slot:%a} {slot.day} {slot:%b %Y, %H:%M}" for slot in slots]
    return {"words": describe_slots(timing.cron, timetable.business_day), "zone": timetable.zone.key, "times": times}


@register.inclusion_tag("admin/definitions/fragments/times.html")
def times_of(group: Any) -> dict[str, object]:
    """Shows the next times of the schedule in a form's group. Operating hours have their queue's zone."""
    typed = {key: child.typed for key, child in group.children.items() if key in keys_of(Timing)}
    return next_times({"timezone": getattr(group.page.row, "timezone", "")} | typed, group.page.user)
