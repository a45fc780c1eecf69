"""Which business dates the monitor looks out for, where the input's path has the date."""

from dataclasses import replace
from datetime import date, datetime, timedelta

from django.db.models import Min
from django.utils import timezone

from processes.definitions.shapes import ProjectDef
from processes.definitions.snapshots import LoadedSnapshot
from processes.macros.naming import MacroValues, has_business_date
from processes.matching.patterns import Pattern, pattern_for
from processes.models import Change

# A file that comes later than this is left to a backfill.
LATEST = timedelta(days=14)


def first_watched_date(process_id: int, snapshot: LoadedSnapshot, project: ProjectDef) -> date | None:
    """Gives the business date of the day on which the process was made, or None if the path has no such date.

    The files of earlier dates are history, which only a person loads.
    """
    if not (project.input and has_business_date(project.input.path)):
        return None
    made = Change.objects.filter(section="processes", object_id=process_id).aggregate(at=Min("revision__at"))["at"]
    return snapshot.business_days.date_on(timezone.localdate(made, timezone.get_default_timezone()))


def patterns_by_date(
    snapshot: LoadedSnapshot, project: ProjectDef, first: date | None, macros: MacroValues
) -> dict[date | None, Pattern]:
    """Gives the input's pattern for today, under None, and for each earlier date that has another, the latest first."""
    source, days = project.input, snapshot.business_days
    assert source is not None
    dates: dict[Pattern, date | None] = {pattern_for(source.path, source.matcher, macros): None}
    for day in reversed(days.between(max(first, macros.day - LATEST), macros.day)[:-1] if first else []):
        time = datetime.combine(days.run_day(day), macros.time.timetz())
        dates.setdefault(pattern_for(source.path, source.matcher, replace(macros, time=time, business_date=day)), day)
    return {day: pattern for pattern, day in dates.items()}
