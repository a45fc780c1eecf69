"""What has become of each of a process's business dates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.utils import timezone

from processes.definitions.macro_values import deciding_values
from processes.definitions.snapshots import LoadedSnapshot, load_snapshot
from processes.models import Load, LoadState, Process, Run
from processes.models.loads import LISTED_LOADS
from processes.models.states import ACTIVE_RUNS
from processes.timing.business_days import days_between

# Days off lie no further from the business day whose date they share.
LONGEST_HOLIDAY = timedelta(days=14)


@dataclass(frozen=True)
class DateState:
    date: date
    # loaded, held, partial, undone, queued or missing. With no load, it is `upcoming` from today's business date on,
    # and `off` if no run is meant for it.
    state: str
    # Each project has delivered it, though a correction may be held.
    is_loaded: bool = False
    # The run that is under way for it.
    run: int | None = None
    # The names of the projects that have delivered it, and have no load of it that is held or partial.
    done: tuple[str, ...] = ()


def date_states(process: Process, first: date, last: date, parameters: Mapping[str, str]) -> list[DateState]:
    """Gives every day of a range, for the loads that have these values of the parameters, or else the defaults."""
    snapshot = load_snapshot(process.snapshot_id)
    definition, days = snapshot.process, snapshot.business_days
    readers = {snapshot.project_key(each): each for each in definition.projects if each.input}
    values = {key: deciding_values(definition, project, parameters) for key, project in readers.items()}
    required = {key for key, project in readers.items() if project.input and project.input.required}
    loads: dict[date, list[Load]] = defaultdict(list)
    listed = Load.objects.filter(project_key__in=readers, date__range=(first, last), state__in=LISTED_LOADS)
    for load in listed.order_by().only("project_key", "date", "state", "parameters"):
        if load.is_for(values[load.project_key]):
            loads[load.date].append(load)
    under_way = {
        run.date: run.pk
        for run in Run.objects.filter(process=process, state__in=ACTIVE_RUNS).defer("progress")
        if all(deciding_values(definition, each, run.parameters) == values[key] for key, each in readers.items())
        # Any other takes the files of whatever dates it finds.
        and (run.is_backfill or not definition.business_date.from_name)
    }
    expected, today = _expected(snapshot, first, last), days.date_on(timezone.localdate())

    def state_of(day: date) -> DateState:
        states = {load.state for load in loads[day]}
        delivered = {load.project_key for load in loads[day] if load.state == LoadState.DELIVERED}
        is_loaded = bool(delivered) and required <= delivered and LoadState.PARTIAL not in states
        fitting = {
            "queued": day in under_way and not is_loaded,
            "held": LoadState.HELD in states,
            "loaded": is_loaded,
            "partial": LoadState.PARTIAL in states,
            "undone": LoadState.UNDONE in states,
            "missing": bool(delivered) or (day in expected and day < today),
            "upcoming": day in expected,
        }
        unsettled = {load.project_key for load in loads[day] if load.state in (LoadState.HELD, LoadState.PARTIAL)}
        done = tuple(readers[key].name for key in delivered - unsettled)
        return DateState(day, next(filter(fitting.get, fitting), "off"), is_loaded, under_way.get(day), done)

    return list(map(state_of, days_between(first, last)))


def _expected(snapshot: LoadedSnapshot, first: date, last: date) -> set[date]:
    """Gives the business dates that a run is meant for: all of them, unless only schedules start the process."""
    process, days = snapshot.process, snapshot.business_days
    timetables = [snapshot.timetable(each) for each in process.schedules if each.enabled]
    dates: Sequence[date] = days.between(first, last)
    if process.monitoring or process.business_date.from_name or not timetables or not dates:
        return set(dates)
    scheduled = set()
    end = days.run_day(dates[-1]) + LONGEST_HOLIDAY
    for timetable in timetables:
        day = days.run_day(dates[0]) - LONGEST_HOLIDAY
        while day <= end and (slot := timetable.next_slot(datetime.combine(day, time(23, 59, 59), timetable.zone))):
            day = timetable.day_of(slot)
            scheduled.add(days.date_on(day))
    return scheduled.intersection(dates)
