"""The columns that a project's page offers in its expression fields, and the slips that it warns of on saving."""

import contextlib
from dataclasses import asdict
from typing import Any, cast

from django.contrib.auth.models import User

from exports.common.errors import AutomatorError
from exports.common.shapes import load
from processes.admin.definitions import samples, try_settings
from processes.admin.definitions.forms import Group
from processes.admin.definitions.forms.rows import Rows
from processes.definitions.records import load_row, named_row
from processes.definitions.secrets.layout_passwords import unlocked
from processes.definitions.secrets.values import Secrets
from processes.definitions.shapes import InputDef, ProjectDef
from processes.definitions.shapes.project import NO_LAYOUT
from processes.definitions.snapshots import load_snapshot
from processes.extract.contract import Source
from processes.extract.layout import Layout, found_layout
from processes.models import Layout as LayoutRow
from processes.models import Project
from processes.permissions import Permission
from processes.pipeline.rehearsal.doubts import slips_of
from processes.pipeline.rehearsal.known_columns import KnownColumn, Places, known_columns
from processes.transform.settings import Join, Reconcile, Transform


def offered(form: Group, row: Project, user: User, sample: Source | None) -> dict[str, object]:
    """The columns by the step that makes them. The form is being typed, so what is not valid yet is passed over."""
    transform = form.group("transform")
    joins = filter(None, (_valid(Join, each.value) for each in cast(Rows, transform.children["joins"]).rows.values()))
    layout = form.children["layout"].value
    # Its columns are offered before there is a valid pass.
    other = transform.children["reconcile"].value
    reconcile = _valid(Reconcile, other | {"passes": [{"keys": ["any"]}]}) if other else None
    project = ProjectDef(
        input=_valid(InputDef, form.children["input"].value) or InputDef(path="none"),
        layout=None if layout == NO_LAYOUT else layout if isinstance(layout, str | None) else _valid(Layout, layout),
        transform=Transform(joins=tuple(joins), reconcile=reconcile),
    )

    def layout_of(given: str | Layout | None) -> Layout:
        with contextlib.suppress(AutomatorError):
            found = load_row(named_row(LayoutRow, given, user, Permission.USE)) if isinstance(given, str) else given
            return unlocked(found or found_layout(), Secrets())
        return found_layout()

    macros = try_settings.macros_for(row if row.pk else None)
    places = Places(
        row.key,
        macros,
        layout_of,
        lambda name: try_settings.open_location(name, user),
        lambda: samples.envelope_for(row),
    )
    known = known_columns(project, places, reads_files=True, sample=sample)
    formulas = [each.children["name"].typed for each in cast(Rows, transform.children["formulas"]).rows.values()]
    summary = transform.children["summary"].value or {}
    totals = () if summary.get("across") else summary.get("totals", ())
    parameters = load_snapshot(row.process.snapshot_id).process.parameters if row.process.snapshot_id else {}
    steps = {
        "read": known.read,
        "joined": known.joined,
        "reconciled": known.reconciled,
        "formulas": [KnownColumn(name.strip(), "formula") for name in formulas],
        "summary": [KnownColumn(name, "summary") for name in (*_listed(summary.get("by")), *totals)],
        "parameters": [KnownColumn(f"_params.{name}", each.type) for name, each in parameters.items()],
    }
    return {step: list(map(asdict, columns)) for step, columns in steps.items()}


def slips_in(row: Project) -> list[str]:
    """What would stop a saved project's next run."""
    snapshot = load_snapshot(row.process.snapshot_id)
    return slips_of(snapshot, snapshot.process.project(row.name))


def _valid(shape: type, data: object) -> Any:
    with contextlib.suppress(AutomatorError):
        return load(shape, data)
    return None


def _listed(value: object) -> list[str]:
    return [value] if isinstance(value, str) else list(value) if isinstance(value, list | tuple) else []
