"""`apply` and `dump`: the definition file, in and out."""

import contextlib
from collections.abc import Iterable, Sequence

from django.contrib.auth.models import User

from exports.common.errors import AutomatorError, SettingError
from exports.common.shapes import load
from exports.common.yaml_text import parse_yaml
from exports.models.places import Guarded
from processes.definitions import records
from processes.definitions.editing import Edit, editing, stored_data
from processes.definitions.hints import with_hint
from processes.definitions.records import SECTIONS
from processes.definitions.shapes import Definitions
from processes.definitions.shapes.rules import at
from processes.definitions.snapshots import load_snapshot
from processes.models import Change, Process


class _DryRunError(Exception):
    pass


def apply_text(
    text: str | bytes, *, user: User | None = None, source: str = "apply", dry_run: bool = False
) -> list[Change]:
    """Applies a definition file, and gives the changes. An error gets a hint where there is one."""
    data = parse_yaml(text)
    if data is None:
        raise SettingError("The file is empty.")
    try:
        return apply_data(data, user=user, source=source, dry_run=dry_run)
    except SettingError as error:
        raise with_hint(error) from None


def apply_data(data: object, *, user: User | None = None, source: str = "apply", dry_run: bool = False) -> list[Change]:
    """Creates or updates definitions by name. What the data does not name stays as it is."""
    definitions = load(Definitions, data)
    with contextlib.suppress(_DryRunError), editing(user, source) as edit:
        write_definitions(edit, definitions)
        if dry_run:
            edit.finish(source)
            raise _DryRunError
    return edit.changes


def write_definitions(edit: Edit, definitions: Definitions) -> None:
    for section, model in SECTIONS.items():
        wanted = getattr(definitions, section)
        found = [model.objects.filter(name=definition.name).first() for definition in wanted]
        for index, row in enumerate(found):
            if row:
                edit.touch(row)
            else:
                # First only the names, since a process may wait for one further down.
                found[index] = model.objects.create(name=wanted[index].name)
                edit.add(found[index])
        for row, definition in zip(found, wanted, strict=True):
            with at(section, definition.name):
                records.save(row, definition)
            password = getattr(definition, "password", None)
            if password is not None and not _has_password(row, password):
                edit.set_password(row, password)


def _has_password(row: Guarded, password: str) -> bool:
    try:
        return row.stored_password() == password
    except AutomatorError:
        return False


def dump_data(process_names: Sequence[str] = ()) -> dict[str, list[dict[str, object]]]:
    """The data of a definition file: everything, or these processes with all that they refer to."""
    if process_names:
        wanted = _with_references(records.named_row(Process, name) for name in process_names)
    sections = {}
    for section, model in SECTIONS.items():
        found = [row for row in model.objects.exclude(name=None) if not process_names or row.pk in wanted[section]]
        if found:
            sections[section] = [stored_data(row) for row in found]
    return sections


def _with_references(processes: Iterable[Process]) -> dict[str, set[int]]:
    wanted: dict[str, set[int]] = {section: set() for section in SECTIONS}
    for process in processes:
        wanted["processes"].add(process.pk)
        for section in SECTIONS.keys() - {"processes"}:
            wanted[section].update(load_snapshot(process.snapshot_id).identities[section].values())
    return wanted
