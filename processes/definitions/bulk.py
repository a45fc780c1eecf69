"""One change to many processes or exports: worked out and validated first, then saved as one edit."""

import copy
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from django.contrib.auth.models import User

from exports.common.errors import SettingError
from exports.common.rows import KEYED_MODES
from exports.common.shapes import dump, keys_of, load
from exports.writers import FORMATS
from processes.definitions import records
from processes.definitions.bulk_targets import STYLES, Remark, ignored_styles, shared_targets, stored_writings
from processes.definitions.editing import editing
from processes.definitions.entries import in_definition
from processes.definitions.privileges import check_privileges
from processes.definitions.reach import Owners
from processes.definitions.records import stored_data
from processes.definitions.shapes import ExportDef, ProcessDef
from processes.definitions.shapes.exports import ACCESS, DATABASE
from processes.definitions.shapes.project import MOMENTS
from processes.definitions.snapshots import Known, build_snapshot
from processes.definitions.validation import validate
from processes.models import Process, Revision

Data = dict[str, Any]


@dataclass(frozen=True)
class BulkEdit:
    """The settings to set, and the text to replace.

    Settings are as in the definition file; None puts one back to its default.
    """

    process_settings: Mapping[str, object] = field(default_factory=dict)
    export_settings: Mapping[str, object] = field(default_factory=dict)
    find: str = ""
    replace: str = ""
    # Where to find it: "paths" and "tables" of exports, "inputs" and "folders".
    within: tuple[str, ...] = ()


@dataclass(frozen=True)
class Selection:
    processes: frozenset[int]
    # None for all the exports of those processes.
    exports: frozenset[int] | None = None


@dataclass(frozen=True)
class Outcome:
    process: Process
    before: Data
    after: Data
    error: SettingError | None = None
    # What may well be meant, but is worth a look.
    notes: tuple[SettingError, ...] = ()

    @property
    def changes(self) -> bool:
        return repr(self.before) != repr(self.after)


def preview(selection: Selection, change: BulkEdit, user: User | None) -> list[Outcome]:
    """What the change would do to each process. It writes nothing, and so holds no lock."""
    known: Known = {}
    owners = Owners()
    outcomes, changed = [], []
    remarks: list[Remark] = []
    for row in records.preload(Process.objects.filter(pk__in=selection.processes)):
        before = stored_data(row)
        after, error = _changed(row, before, selection, change), None
        try:
            definition = load(ProcessDef, after)
            after = dump(definition)
            snapshot = build_snapshot(row, definition, known)
            validate(row, snapshot)
            owners.check(definition)
            check_privileges(user, "processes", row, before, after)
            changed.append(definition)
            if change.export_settings.keys() & STYLES.keys():
                remarks += ignored_styles(load(ProcessDef, before), snapshot)
        except SettingError as found:
            error = found
        outcomes.append(Outcome(row, before, after, error))
    by_name = {outcome.process.name: outcome for outcome in outcomes}
    for remark in (*shared_targets(stored_writings(), changed, user), *remarks):
        outcome = by_name[remark.process]
        if remark.is_refusal:
            by_name[remark.process] = replace(outcome, error=outcome.error or remark.error)
        else:
            by_name[remark.process] = replace(outcome, notes=(*outcome.notes, remark.error))
    return list(by_name.values())


def digest_of(outcomes: Iterable[Outcome]) -> str:
    """A digest of what would change, by which `apply` knows that a preview still holds."""
    shown = [(outcome.process.pk, outcome.before, outcome.after) for outcome in outcomes if outcome.changes]
    return hashlib.sha256(repr(shown).encode()).hexdigest()


def apply(selection: Selection, change: BulkEdit, user: User | None, previewed: str | None = None) -> Revision | None:
    """Saves the change as one edit, all or nothing.

    With `previewed`, a digest, it does only what that preview showed.
    """
    with editing(user, "Bulk edit") as edit:
        outcomes, changed = [], []
        stored = stored_writings()
        for row in edit.touch_all("processes", selection.processes):
            before = edit.before["processes", row.pk] or {}
            with in_definition("processes", before["name"], before):
                definition = load(ProcessDef, _changed(row, before, selection, change))
                outcomes.append(Outcome(row, before, dump(definition)))
                changed.append(definition)
                if outcomes[-1].changes:
                    edit.save(row, definition)
                else:
                    del edit.before["processes", row.pk]
        if previewed is not None and previewed != digest_of(outcomes):
            raise SettingError("Something has changed since the preview. Look at it again.")
        for remark in shared_targets(stored, changed, user):
            if remark.is_refusal:
                raise remark.error.within("processes", remark.process)
    return edit.revision


def _changed(row: Process, before: Data, selection: Selection, change: BulkEdit) -> Data:
    """A copy of a process's data with the change made."""
    data = copy.deepcopy(before)
    _set(data, change.process_settings)
    for project_row, project in zip(records.children(row, "projects"), data.get("projects", ()), strict=True):
        exports = zip(records.children(project_row, "exports"), project.get("exports", ()), strict=True)
        chosen = [export for each, export in exports if selection.exports is None or each.pk in selection.exports]
        for export in chosen if change.export_settings else ():
            _set_on_export(export, change.export_settings)
        if change.find and (chosen or selection.exports is None):
            for holder, key in _texts(project, chosen, change.within):
                holder[key] = holder[key].replace(change.find, change.replace)
    return data


def _set(data: Data, settings: Mapping[str, object]) -> None:
    for key, value in settings.items():
        if value is None:
            data.pop(key, None)
        else:
            data[key] = value


def _set_on_export(export: Data, settings: Mapping[str, object]) -> None:
    """Sets each setting only where it has a meaning: a delimiter on CSV files, keys on keyed modes."""
    kind = load(ExportDef, export).kind
    mode = settings.get("if_exists")
    # Tables have no default mode.
    takes_mode = (kind == DATABASE or mode in FORMATS[kind].modes) if mode else kind not in (DATABASE, *ACCESS)
    is_keyed = (mode if "if_exists" in settings and takes_mode else export.get("if_exists")) in KEYED_MODES
    fits = {"connection": kind == DATABASE, "location": kind != DATABASE, "if_exists": takes_mode, "keys": is_keyed}
    keys = keys_of(ExportDef)
    _set(
        export,
        {
            key: value
            for key, value in settings.items()
            if fits.get(key, kind in (keys[key].metadata["only"] or [kind]))
        },
    )
    if not is_keyed:
        export.pop("keys", None)


def _texts(project: Data, exports: list[Data], within: tuple[str, ...]) -> Iterator[tuple[Data, str]]:
    """Each text to search, as the mapping that holds it and its key."""
    places = {
        "paths": [(export, key) for export in exports for key in ("path", "template")],
        "tables": [(export, "table") for export in exports],
        "inputs": [(project.get("input", {}), "path"), *((each, "file") for each in project.get("prerequisites", ()))],
        "folders": [(action, "to") for moment in MOMENTS for action in project.get(moment, ())],
    }
    return ((holder, key) for name in within for holder, key in places[name] if key in holder)
