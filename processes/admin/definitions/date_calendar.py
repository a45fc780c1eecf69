"""The calendar on a process's page."""

import contextlib
import itertools
from dataclasses import dataclass
from datetime import date, datetime

from django.db.models import Min
from django.utils import timezone

from processes.definitions.shapes.dates import YEARS
from processes.definitions.shapes.parameters import defaults_of
from processes.definitions.snapshots import load_snapshot
from processes.models import Load, Process, RunState
from processes.models.loads import LISTED_LOADS
from processes.operations.backfills import backfill_runs, why_no_backfill
from processes.operations.business_dates import DateState, date_states
from processes.timing.timetable import DAY

MONTHS = 3


@dataclass(frozen=True)
class Month:
    first: date
    days: list[DateState]

    @property
    def blanks(self) -> range:
        """The places before its first day, in a week that begins on Monday."""
        return range(self.first.weekday())


def calendar_of(row: Process, month: str) -> dict[str, object] | None:
    """Gives what the calendar shows up to a month like 2027-01, or None if the process's loads do not go by dates."""
    if not row.snapshot_id:
        return None
    snapshot = load_snapshot(row.snapshot_id)
    process, can_backfill = snapshot.process, not why_no_backfill(snapshot.process)
    if not (can_backfill or process.business_date.is_set):
        return None
    today = last = snapshot.business_days.date_on(timezone.localdate())
    with contextlib.suppress(ValueError):
        asked = datetime.strptime(month, "%Y-%m").date()
        last = asked if asked.year in YEARS else today
    start, end = _first_of(last, 1 - MONTHS), _first_of(last, 1) - DAY
    # Nothing was missing before the first date that was loaded or tried.
    loads = Load.objects.filter(process=row, state__in=LISTED_LOADS)
    begun = loads.aggregate(first=Min("date"))["first"] or today
    if failed := row.runs.filter(state=RunState.FAILED).order_by("as_of").first():
        begun = min(begun, failed.date)
    days = [
        DateState(each.date, "upcoming") if each.state == "missing" and each.date < begun else each
        for each in date_states(row, start, end, {})
    ]
    missing = [each.date for each in days if each.state == "missing"]
    by_month = itertools.groupby(days, lambda each: each.date.replace(day=1))
    return {
        "months": [Month(first, list(own)) for first, own in by_month],
        "today": today,
        "earlier": _first_of(last, -MONTHS),
        "later": _first_of(last, MONTHS),
        "missing": missing,
        "can_backfill": can_backfill,
        "to_go": backfill_runs(row).count(),
        "defaults": defaults_of(process.parameters),
    }


def _first_of(day: date, months_on: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months_on, 12)
    return date(year, month + 1, 1)
