"""`apply` and `dump`: the definition file, in and out."""

import contextlib
from collections.abc import Iterable, Sequence

from django.contrib.auth.models import User

from exports.common.errors import SettingError
from exports.common.shapes import load
from exports.common.yaml_text import parse_yaml
from exports.models import Secret, Team
from processes.definitions import records
from processes.definitions.editing import Edit, editing
from processes.definitions.hints import with_hint
from processes.definitions.privileges import check_name_is_open
from processes.definitions.records import SECTIONS, stored_data
from processes.definitions.shapes import Definitions, SecretDef
from processes.definitions.shapes.rules import DEFAULT, at
from processes.definitions.snapshots import load_snapshot
from processes.macros.secrets import secrets_in
from processes.models import Change, Process, Queue

# What differs from one server to the next.
PLACES = ("teams", "secrets", "keys", "locations", "connections")


class _DryRunError(Exception):
    pass


def apply_text(
    text: str | bytes, *, user: User | None = None, source: str = "apply", author: str = "", dry_run: bool = False
) -> list[Change]:
    """Applies a definition file, and gives the changes. An error gets a hint where there is one."""
    data = parse_yaml(text)
    if data is None:
        raise SettingError("The file is empty.")
    try:
        return apply_data(data, user=user, source=source, author=author, dry_run=dry_run)
    except SettingError as error:
        raise with_hint(error) from None


def apply_data(
    data: object, *, user: User | None = None, source: str = "apply", author: str = "", dry_run: bool = False
) -> list[Change]:
    """Creates or updates definitions by name. What the data does not name stays as it is."""
    definitions = load(Definitions, data)
    with contextlib.suppress(_DryRunError), editing(user, source, author) as edit:
        write_definitions(edit, definitions)
        if dry_run:
            edit.finish(source)
            edit.pass_gate(source)
            raise _DryRunError
    return edit.changes


def write_definitions(edit: Edit, definitions: Definitions) -> None:
    for section, model in SECTIONS.items():
        for definition in getattr(definitions, section):
            with at(section, definition.name):
                check_name_is_open(edit.user, section, definition.name)
        wanted = _secrets_to_write(definitions.secrets) if model is Secret else getattr(definitions, section)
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
                edit.save(row, definition)


def _secrets_to_write(secrets: Sequence[SecretDef]) -> list[SecretDef]:
    """One that has only its name, as in a dump, must be there already, and stays as it is."""
    given = [secret for secret in secrets if secret.value or secret.env]
    known = {*Secret.objects.values_list("name", flat=True), *(secret.name for secret in given)}
    if missing := [repr(secret.name) for secret in secrets if secret.name not in known]:
        reason = f"This server has no secret named {', '.join(missing)}."
        raise SettingError(f"{reason} Give each a value or an env here, or add it on the page Secrets.", "secrets")
    return given


def dump_data(process_names: Sequence[str] = (), *, with_places: bool = False) -> dict[str, list[dict[str, object]]]:
    """The data of a definition file: everything, or these processes with what they refer to.

    Those come without their places unless asked, so that applying them elsewhere points nothing at this server's.
    """
    if process_names:
        wanted = _with_references(records.named_row(Process, name) for name in process_names)
        if not with_places:
            # Every server has its own, which all its processes share.
            wanted["queues"].discard(records.named_row(Queue, DEFAULT).pk)
    sections = {}
    for section, model in SECTIONS.items():
        if with_places or not process_names or section not in PLACES:
            found = (row for row in model.objects.exclude(name=None) if not process_names or row.pk in wanted[section])
            sections[section] = [stored_data(row) for row in found]
    if process_names and with_places:
        teams = {each.get("team") for found in sections.values() for each in found}
        sections["teams"] = [stored_data(row) for row in Team.objects.filter(name__in=teams)]
    if "secrets" in sections:
        # A name alone would only make another server ask for a value that nothing needs.
        used = set(secrets_in(sections))
        sections["secrets"] = [secret for secret in sections["secrets"] if "env" in secret or secret["name"] in used]
    return {section: found for section, found in sections.items() if found}


def _with_references(processes: Iterable[Process]) -> dict[str, set[int]]:
    wanted: dict[str, set[int]] = {section: set() for section in SECTIONS}
    for process in processes:
        wanted["processes"].add(process.pk)
        for section in SECTIONS.keys() - {"processes"}:
            wanted[section].update(load_snapshot(process.snapshot_id).identities.get(section, {}).values())
    return wanted
