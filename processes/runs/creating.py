"""Adds a run to those of its process that wait for their turn. Callers hold the process's lock."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime

from django.conf import settings
from django.utils import timezone

from exports.common.errors import SettingError
from exports.locations import FileInfo
from processes.definitions.shapes.inputs import ItemsPerRun
from processes.definitions.shapes.parameters import defaults_of
from processes.definitions.snapshots import load_snapshot
from processes.journal.notes import note_run
from processes.models import Item, Process, Run, RunState, Trigger, WaitsFor
from processes.models.progress import ProjectProgress, ProjectState
from processes.models.queries import insert_copies
from processes.runs import transitions
from processes.timing.cron import zone_of

# Macros shift by up to 999 years either way.
YEARS = range(1001, 9000)


def new_run(process: Process, trigger: Trigger, as_of: date | datetime | None, **fields: object) -> Run:
    """Gives an unsaved run. A date with no time takes the time of day that it is now."""
    zone_name = str(fields.pop("timezone", None) or settings.TIME_ZONE)
    now = timezone.now()
    if as_of is not None and as_of.year not in YEARS:
        raise SettingError(f"A run's date must lie between the years {YEARS[0]} and {YEARS[-1]}.")
    if as_of is not None and not isinstance(as_of, datetime):
        as_of = datetime.combine(as_of, now.astimezone(zone_of(zone_name)).time())
    if as_of is not None and timezone.is_naive(as_of):
        as_of = as_of.replace(tzinfo=zone_of(zone_name))
    fields.setdefault("is_dated", as_of is not None and trigger in (Trigger.MANUAL, Trigger.API))
    waiting = {"waits_for": WaitsFor.TURN, "reason": "Waiting for the run before it to end."}
    given = {"process": process, "snapshot_id": process.snapshot_id, "trigger": trigger, "timezone": zone_name}
    run = Run(as_of=as_of or now, **given | waiting | fields)
    run.business_date = run.business_date or business_date_of(run, run.snapshot_id)
    run.parameters = defaults_of(load_snapshot(run.snapshot_id).process.parameters) | run.parameters
    return run


def business_date_of(run: Run, snapshot_id: int) -> date | None:
    """Gives the business date that a run has under a definition, or None if that sets none."""
    snapshot, day = load_snapshot(snapshot_id), run.as_of.astimezone(zone_of(run.timezone)).date()
    return snapshot.business_days.date_on(day) if snapshot.process.business_date.is_set else None


def add_run(run: Run, files: Mapping[str, Sequence[FileInfo]] | None = None) -> None:
    """Saves a new run and logs its start. With `files` (by project), it takes only those."""
    if files is not None:
        projects = load_snapshot(run.snapshot_id).process.projects
        left_out = [project.name for project in projects if not files.get(project.name)]
        run.has_own_items = True
        run.progress = {name: ProjectProgress(ProjectState.SKIPPED) for name in left_out}
    run.save()
    note_run(run)
    for name, found in (files or {}).items():
        add_items(run, name, ((file, None) for file in found))
    is_manual = run.trigger == Trigger.MANUAL
    by = f" by {run.user.get_username()}" if run.user else " by hand" if is_manual else ""
    way = "" if is_manual else f" ({Trigger(run.trigger).label})"
    values = [str(run.business_date)] * bool(run.business_date) + [
        f"{name}={text}" for name, text in run.parameters.items()
    ]
    way += f" for {', '.join(values)}" if values else ""
    transitions.log(run, f"Started{by}{way}{', forced' if run.force else ''}.", state=RunState.WAITING)


def add_items(run: Run, project: str, files: Iterable[tuple[FileInfo, int | None]], passed_over: str = "") -> None:
    """Records files of a run, each with the number of its job, if it has one."""
    insert_copies(
        Item(run=run, project=project, passed_over=passed_over),
        ["job_id", "path", "size", "modified_ns", "tag"],
        ((job, file.path, file.size, file.modified_ns, file.tag) for file, job in files),
    )


def add_continuation(run: Run) -> None:
    """Queues the next run of an input that is split over several."""
    projects = load_snapshot(run.snapshot_id).process.projects
    progresses = {project.name: run.progress_of(project.name) for project in projects}
    going_on = {
        project.name
        for project in projects
        if project.input and _goes_on(run, project.input.items_per_run, progresses[project.name])
    }
    if going_on and load_snapshot(run.process.snapshot_id).process.projects:
        fresh = {name: ProjectProgress(previous_digest=progress.items_digest) for name, progress in progresses.items()}
        # Projects before the split one have done their work, and those after it follow each part.
        first = next(index for index, name in enumerate(progresses) if name in going_on)
        fresh |= dict.fromkeys(list(progresses)[:first], ProjectProgress(ProjectState.SKIPPED))
        fields = run.handed_on | {"progress": fresh, "snapshot_id": run.snapshot_id}
        add_run(new_run(run.process, Trigger.CONTINUATION, run.as_of, user=run.user, **fields))


def _goes_on(run: Run, split: ItemsPerRun | None, progress: ProjectProgress) -> bool:
    """A run whose files were all passed over has come further too, unless it had those of the run before."""
    if not (split and split.queue_next_run and progress.has_more):
        return False
    has_passed_over = not split.disable_skip and progress.items_digest != progress.previous_digest
    return run.state == RunState.SUCCEEDED or (run.state == RunState.SKIPPED and has_passed_over)
