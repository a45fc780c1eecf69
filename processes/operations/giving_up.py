"""When a run that waits for its prerequisites will give up."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, time

from django.utils import timezone

from processes.definitions.shapes import PrerequisiteRetry
from processes.definitions.snapshots import load_snapshot
from processes.models import Run, RunState, Trigger
from processes.models.progress import ProjectProgress
from processes.operations.activity import Activity
from processes.runs.readiness import LOOKS_WHILE_AWAY


def with_limits(activities: Mapping[int, Activity]) -> dict[int, Activity]:
    """Adds to the activities of runs, by number, how long each will go on waiting for what is missing."""
    found = dict(activities)
    waiting = [pk for pk, activity in activities.items() if activity.state == RunState.WAITING]
    for run in Run.objects.filter(pk__in=waiting, has_turn=True).select_related("process"):
        if lacking := [each for each in run.progress.values() if each.next_try and not each.sizes]:
            policy = load_snapshot(run.snapshot_id).process.prerequisite_retry or LOOKS_WHILE_AWAY
            ends = [_last_try(each, policy) for each in lacking]
            if any(each.missing_files for each in lacking):
                ends += _slots_that_take_over(run)
            end = min(filter(None, ends), default=None)
            found[run.pk] = replace(found[run.pk], gives_up_at=end, never_gives_up=end is None)
    return found


def _last_try(progress: ProjectProgress, policy: PrerequisiteRetry) -> datetime | None:
    """None where there is no limit, or it lies beyond the calendar."""
    assert progress.since is not None and progress.next_try is not None
    try:
        if policy.at_most is not None:
            return progress.next_try + policy.every * (policy.at_most - progress.tries)
        return None if policy.for_ is None else progress.since + policy.for_
    except OverflowError:
        return None


def _slots_that_take_over(run: Run) -> Iterator[datetime | None]:
    """A scheduled run that lacks files is ended by the first slot of a later day."""
    snapshot = load_snapshot(run.process.snapshot_id)
    if run.trigger != Trigger.SCHEDULE or not run.slot or not snapshot.process.enabled:
        return
    for schedule in snapshot.process.schedules:
        if schedule.enabled and schedule.missed != "all":
            timetable = snapshot.timetable(schedule)
            day_end = datetime.combine(timetable.day_of(run.slot), time(23, 59, 59), timetable.zone)
            yield timetable.next_slot(max(day_end, timezone.now()))
