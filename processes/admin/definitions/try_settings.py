"""Tries the settings on a form against real files, databases and brokers, before they are saved."""

import dataclasses
from typing import Any

from django.contrib.auth.models import User

from exports import brokers, databases, openpgp
from exports.common.errors import AutomatorError
from exports.common.shapes import load
from exports.locations import FileInfo, Store, open_store
from exports.models import Connection, Location
from processes import audit
from processes.admin.definitions.forms import Group
from processes.definitions.connection_strings import check_syntax
from processes.definitions.given_away import given_away, teams_at
from processes.definitions.keys import key_of
from processes.definitions.macro_values import macros_now
from processes.definitions.places import address_of, brokers_of, database_of, password_of, root_of
from processes.definitions.records import load_row, named_row
from processes.definitions.secrets.values import Secrets
from processes.definitions.shapes import ConnectionDef, InputDef, LocationDef
from processes.definitions.snapshots import load_snapshot
from processes.inputs.selection import without_filtered
from processes.macros.naming import MacroValues
from processes.matching.order import in_order
from processes.matching.patterns import pattern_for
from processes.models import AuditKind, Project
from processes.permissions import Permission

ITEMS_SHOWN = 50


def checked_definition(group: Group) -> Any:
    """Loads what is in the group, or raises its first fault."""
    group.check()
    for control in group.faulty():
        raise AutomatorError(f"{control.label}: {control.errors[0]}" if control.label else control.errors[0])
    return load(group.shape, group.value)


def macros_for(project: Project | None) -> MacroValues:
    return macros_now(load_snapshot(project.process.snapshot_id), project.name) if project else macros_now()


def open_location(name: str, user: User | None = None) -> Store:
    row = named_row(Location, name, user, Permission.USE)
    definition = load_row(row)
    if teams_at(definition, row.pk) - {row.team_id}:
        raise given_away("location", name)
    return open_store(address_of(definition, [row]))


def matching_files(store: Store, source: InputDef, macros: MacroValues) -> list[FileInfo]:
    found = pattern_for(source.path, source.matcher, macros).find(store)
    return in_order(found, source.sort, source.sort_format, strict=False)


def try_filter(form: Group) -> dict[str, object]:
    """The input's first files or rows, each with whether the filters leave it out.

    A query that the user may not change is locked in the form, so only the stored one can run.
    """
    source: InputDef = checked_definition(form.group("input"))
    macros = macros_for(form.page.row)
    if source.path:
        with open_location(source.location, form.page.user) as store:
            files = matching_files(store, source, macros)
        _record_look(form, "the names of files", named_row(Location, source.location))
        taken = set(without_filtered(files, source.filters))
        rows = [([file.path, f"{file.size:,}"], file not in taken) for file in files[:ITEMS_SHOWN]]
        summary = f"Files that match now: {len(files):,}. Left out: {len(files) - len(taken):,}."
        return {"columns": ["File", "Bytes"], "rows": rows, "summary": summary}
    if not source.query:
        raise AutomatorError("Filters are for files and queries.")
    from processes.inputs.query_preview import try_on_query

    connection = named_row(Connection, str(source.connection), form.page.user, Permission.USE)
    definition = load_row(connection)
    database = database_of(definition, password_of(definition, [connection], Secrets()), Secrets())
    result = try_on_query(database, source.query, source.filters, macros, ITEMS_SHOWN)
    _record_look(form, "the first rows of a query", connection)
    summary = f"First rows of the query: {len(result.rows)}. Left out: {sum(is_out for _, is_out in result.rows)}."
    return {"columns": result.columns, "rows": result.rows, "summary": summary}


def _record_look(form: Group, data: str, place: Location | Connection) -> None:
    what = f"Looked at {data} in {audit.named(place)}, to try a filter."
    audit.record_once(AuditKind.DOWNLOAD, what, form.page.row or place)


def try_location(form: Group) -> str:
    """Opens the location, and gives a sentence if that works."""
    definition: LocationDef = checked_definition(form)
    address = dataclasses.replace(address_of(definition, []), password=_password(form, definition))
    with open_store(address) as store:
        store.check()
    return f"{root_of(definition)} can be read."


def try_connection(form: Group) -> str:
    """Connects to the database or the brokers, and gives a sentence if that works."""
    definition: ConnectionDef = checked_definition(form)
    password = _password(form, definition)
    if definition.odbc:
        check_syntax(definition.odbc)
        return databases.check(database_of(definition, password, Secrets()))
    return brokers.check(brokers_of(definition, password, Secrets()))


def try_key(form: Group) -> str:
    """Says whose key it is, if it can be used."""
    return openpgp.describe(key_of(checked_definition(form), Secrets()))


def _password(form: Group, definition: LocationDef | ConnectionDef) -> str:
    """The password that was typed, or else the one from a secret, the environment or the stored row."""
    if definition.typed_password is not None and not definition.password_env:
        return definition.typed_password
    return password_of(definition, filter(None, [form.page.row]), Secrets())
