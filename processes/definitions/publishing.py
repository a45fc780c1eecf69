"""Makes a process's rows what runs: validates them, stores their snapshot and sets their timers."""

from typing import Any

from processes.definitions.records import children, children_of, load_row
from processes.definitions.shapes import ProcessDef
from processes.definitions.snapshots import Known, build_snapshot, store_snapshot
from processes.definitions.timers import set_timers
from processes.definitions.validation import validate
from processes.models import Change, Load, Process, Project, Status


def publish(row: Process, known: Known | None = None) -> ProcessDef:
    """Makes the process's rows what runs from now on."""
    process: ProcessDef = load_row(row)
    _adopt_names(row, process)
    for project in [project for project in children(row, "projects") if not project.key]:
        key = f"{row.name}/{project.name}"
        project.key = f"{key}/{project.pk}" if _is_taken(key, row) else key
        project.save(update_fields=["key"])
    snapshot = build_snapshot(row, process, known)
    validate(row, snapshot)
    if row.snapshot_id is None:
        Status.objects.get_or_create(process=row)
    row.snapshot = store_snapshot(snapshot)
    row.save(update_fields=["snapshot"])
    set_timers(row, snapshot)
    return process


def _is_taken(key: str, row: Process) -> bool:
    """Whether a project has this key, or whether loads and lookups of another team's may still be under it."""
    if Project.objects.filter(key=key).exists():
        return True
    if row.team_id is None:
        return False
    namesakes = Change.objects.filter(section="processes", name=row.name, team__isnull=False).exclude(object_id=row.pk)
    loads = Load.objects.filter(project_key=key)
    return namesakes.exclude(team=row.team_id).exists() or loads.exclude(process__team=row.team_id).exists()


def _adopt_names(row: Any, definition: Any) -> None:
    """Stores the names that were generated for a row and its children."""
    if getattr(row, "name", None) == "":
        row.name = definition.name
        row.save(update_fields=["name"])
    for key in children_of(type(row)):
        for child, part in zip(
            children(row, key) if getattr(definition, key) else (), getattr(definition, key), strict=True
        ):
            _adopt_names(child, part)
