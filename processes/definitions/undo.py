"""Takes back one edit, as a new one. Later changes to other settings stay; one to the same setting stops it."""

from typing import Any

from django.contrib.auth.models import User

from exports.common.errors import SettingError
from exports.common.shapes import load
from processes.definitions import records
from processes.definitions.deleting import delete_within
from processes.definitions.editing import Edit, editing, publish
from processes.definitions.records import SECTIONS, SHAPES, DefinitionRow
from processes.definitions.shapes.rules import at
from processes.models import Change, Process, Revision

# Mappings whose order is a setting too.
ORDERED = ("fields", "columns", "formulas", "totals")


class _LaterChangeError(Exception):
    """A later edit changed the same setting. Its arguments are the keys that lead to it."""


def undo(revision: Revision, user: User | None) -> Revision | None:
    """Takes a revision back, and gives the new one, or None if there was nothing left to take back.

    Raises SettingError, and changes nothing, unless all of it can be taken back.
    """
    changes = list(revision.changes.all())
    with editing(user, f"Undo of revision {revision.pk}") as edit:
        rows = {
            (section, row.pk): row
            for section in SECTIONS
            for row in edit.touch_all(section, [change.object_id for change in changes if change.section == section])
        }
        restored, made = [], []
        for change in changes:
            identity = change.section, change.object_id
            with at(change.section, change.name):
                data = _earlier_data(change, rows.get(identity), edit.before.get(identity))
                if data is None:
                    made += [rows[identity]] if identity in rows else []
                else:
                    restored.append((change, _named_row(edit, change, rows.get(identity), data["name"]), data))
        for change, row, data in restored:
            with at(change.section, change.name):
                definition: object = load(SHAPES[type(row)], data)
                _keep_renamed_rows(row, definition)
                records.save(row, definition)
        _delete(edit, made)
    return edit.revision


def _earlier_data(change: Change, row: DefinitionRow | None, current: object) -> Any:
    """The data that a definition gets back, or None if it is to be deleted."""
    if change.before is None:
        if row and repr(current) != repr(change.after):
            raise SettingError("It has been changed since it was made, and Undo would delete it.")
        if isinstance(row, Process) and row.runs.exists():
            raise SettingError("It has run since it was made, and Undo would delete its runs. Delete it on its page.")
        return None
    if change.after is None:
        return change.before
    if row is None:
        raise SettingError("It has been deleted since.")
    if change.password_changed:
        raise SettingError("This revision set a password, and the one before it was not kept.")
    try:
        return _reverted(change.before, change.after, current, ())
    except _LaterChangeError as error:
        raise SettingError("This has been changed again since, and Undo would lose that.", *error.args) from None


def _reverted(before: object, after: object, current: object, place: tuple[str | int, ...]) -> object:
    """`current` with the step from `before` to `after` taken back, key by key and entry by entry."""
    if repr(current) == repr(after):
        return before
    if repr(before) in (repr(after), repr(current)):
        return current
    if isinstance(before, dict) and isinstance(after, dict) and isinstance(current, dict):
        if not (place and place[-1] in ORDERED) or list(before) == list(after) == list(current):
            keys = {**current, **before}
            merged = {key: _reverted(before.get(key), after.get(key), current.get(key), (*place, key)) for key in keys}
            # What this edit added and a later one removed is gone either way.
            return {key: value for key, value in merged.items() if value is not None}
        raise _LaterChangeError(*place)
    old, new, now = map(_by_name, (before, after, current))
    if old and now and list(old) == list(new):
        changed = {name for name in old if repr(old[name]) != repr(new[name])}
        if changed <= set(now):
            return [
                _reverted(old[name], new[name], entry, (*place, name)) if name in changed else entry
                for name, entry in now.items()
            ]
    raise _LaterChangeError(*place)


def _by_name(entries: object) -> dict[str, object]:
    """The entries of a list by name. Empty unless it is a list in which each has a name of its own."""
    if not isinstance(entries, list):
        return {}
    named = {entry["name"]: entry for entry in entries if isinstance(entry, dict) and "name" in entry}
    return dict(named) if len(named) == len(entries) else {}


def _named_row(edit: Edit, change: Change, row: DefinitionRow | None, name: str) -> DefinitionRow:
    """The row under its earlier name, made again if it was deleted.

    Names come first, since the definitions of one edit may refer to each other.
    """
    model = SECTIONS[change.section]
    if row and row.name == name:
        return row
    if model.objects.filter(name=name).exists():
        raise SettingError(f"There is a {model._meta.verbose_name} named {name!r} now.")
    if row is None:
        row = model.objects.create(name=name)
        edit.add(row)
    else:
        model.objects.filter(pk=row.pk).update(name=name)
    return row


def _keep_renamed_rows(row: DefinitionRow, definition: Any) -> None:
    """Gives old names back in place: to schedules, and to projects that were changed past recognition."""
    if not isinstance(row, Process):
        return
    kept = records.kept_projects(row, records.children(row, "projects"), definition.projects)
    for key in ("projects", "schedules"):
        existing, wanted = records.children(row, key), [part.name for part in getattr(definition, key)]
        if len(existing) == len(wanted):
            names = {child.name for child in existing}
            for child, name in zip(existing, wanted, strict=True):
                # A project that the revision added has a key of its own name, and is not the one that it removed.
                is_other = key == "projects" and (
                    name in kept or child in kept.values() or child.key.split("/")[1] == child.name
                )
                if name not in names and child.name not in wanted and not is_other:
                    child.name = name


def _delete(edit: Edit, made: list[DefinitionRow]) -> None:
    """Deletes what the revision made. Processes go first, since they refer to the rest."""
    for model in reversed(SECTIONS.values()):
        if doomed := [row for row in made if isinstance(row, model)]:
            # What is in use is read from the snapshots, so those of the restored processes must be today's.
            touched = [pk for section, pk in edit.before if section == "processes"]
            for process in records.preload(Process.objects.filter(pk__in=touched)):
                with at("processes", process.name):
                    publish(process)
            delete_within(edit, doomed)
