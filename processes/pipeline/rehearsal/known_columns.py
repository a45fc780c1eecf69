"""The columns that a project's rows will have, as far as a page can tell at once."""

import contextlib
import functools
import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from django.conf import settings

from exports.common.errors import AutomatorError
from exports.locations import FileInfo, Store
from processes.definitions.envelopes import envelope_of
from processes.definitions.macro_values import macros_now
from processes.definitions.shapes import InputDef, ProjectDef
from processes.definitions.snapshots import LoadedSnapshot
from processes.extract.contract import Envelope, Source
from processes.extract.layout import Layout
from processes.inputs import lookups
from processes.inputs.selection import without_filtered
from processes.loads import keeping
from processes.macros.naming import MacroValues
from processes.matching.order import in_order
from processes.matching.patterns import pattern_for
from processes.models import Load
from processes.models.items import LAST_COLUMNS
from processes.models.loads import LISTED_LOADS
from processes.support.isolated_calls import isolated
from processes.transform.settings import MATCH, MATCH_PASS, OTHER, Reference

# A larger file is not fetched or unpacked while a person waits.
LARGEST_FILE = 32 * 1024**2
ROWS_READ = 20


@dataclass(frozen=True)
class KnownColumn:
    name: str
    type: str = ""
    example: str = ""


@dataclass
class KnownColumns:
    read: list[KnownColumn] = field(default_factory=list)
    joined: list[KnownColumn] = field(default_factory=list)
    # False if the rows may well have others.
    has_all_read: bool = False
    has_all_joined: bool = True
    # Of a reconciliation: the other side's own, and those that it adds to the rows.
    other: list[KnownColumn] = field(default_factory=list)
    reconciled: list[KnownColumn] = field(default_factory=list)
    has_all_other: bool = True


@dataclass(frozen=True)
class Places:
    """How the names in a project's settings lead to its files."""

    project_key: str
    macros: MacroValues
    layout: Callable[[str | Layout | None], Layout]
    # Gives None for a location that is not to be asked.
    open: Callable[[str], Store | None]
    # Gives what opens the input's files.
    envelope: Callable[[], Envelope | None] = lambda: None

    @classmethod
    def of(
        cls, snapshot: LoadedSnapshot, project: ProjectDef, opener: Callable[[str], Store | None] | None = None
    ) -> "Places":
        macros, envelope = macros_now(snapshot, project.name), functools.partial(envelope_of, snapshot, project.input)
        return cls(snapshot.project_key(project), macros, snapshot.layout, opener or snapshot.open, envelope)


def newest_file(store: Store, source: InputDef, macros: MacroValues) -> FileInfo | None:
    found = pattern_for(source.path, source.matcher, macros).find(store)
    files = without_filtered(in_order(found, source.sort, source.sort_format, strict=False), source.filters)
    return files[-1] if files else None


def known_columns(
    project: ProjectDef, places: Places, *, reads_files: bool = False, sample: Source | None = None
) -> KnownColumns:
    """Goes by the layouts and the last job, and with `reads_files` by the start of the files themselves."""
    layout, known = places.layout(project.layout), KnownColumns()
    found = _of_input(project, layout, places, sample) if reads_files else None
    last = json.loads(lookups.get(LAST_COLUMNS, places.project_key) or "[]") if found is None else []
    known.read = found or _declared(layout, last)
    known.has_all_read = bool(found or last or layout.include_columns or "fixed_width" in (layout.record_type or ""))
    for join in project.transform.joins if project.transform else ():
        layout, keys = places.layout(join.layout), [key.lower() for key in join.keys]
        found = _of_reference(join, layout, places) if reads_files else None
        known.joined += [each for each in found or _declared(layout, []) if each.name.lower() not in keys]
        known.has_all_joined &= bool(found)
    if reconcile := project.transform and project.transform.reconcile:
        layout = places.layout(reconcile.layout)
        found = _of_reference(reconcile, layout, places) if reads_files else None
        known.other, known.has_all_other = found or _declared(layout, []), bool(found)
        known.reconciled = [KnownColumn(MATCH, "text", "both"), KnownColumn(MATCH_PASS, "integer", "1")]
        known.reconciled += [replace(each, name=f"{OTHER}{each.name}") for each in known.other]
    return known


def _declared(layout: Layout, others: Sequence[str]) -> list[KnownColumn]:
    detail = getattr(layout, "detail", None)
    names = [
        *layout.fields,
        *getattr(layout, "columns", ()),
        *layout.include_columns,
        *(detail.names if detail else ()),
    ]
    return [
        KnownColumn(name, layout.fields[name].type if name in layout.fields else "")
        for name in dict.fromkeys([*names, *others])
    ]


def _of_input(project: ProjectDef, layout: Layout, places: Places, sample: Source | None) -> list[KnownColumn] | None:
    with contextlib.suppress(AutomatorError, OSError):
        if sample:
            return _of_file(sample, layout)
        if project.passes_files or not (project.input and project.reads_files):
            return None
        loads = Load.objects.filter(project_key=places.project_key, state__in=LISTED_LOADS)
        load = loads.exclude(file="").order_by("-pk").first()
        if load and load.size <= LARGEST_FILE and keeping.is_at_hand(load.sha256):
            with tempfile.TemporaryDirectory(dir=settings.HOME / "staging") as scratch:
                kept = keeping.restore(load.sha256, load.file, Path(scratch))
                return _of_file(Source(kept, load.file, envelope=places.envelope()), layout)
        return _of_newest(project.input, layout, places, places.envelope())
    return None


def _of_reference(join: Reference, layout: Layout, places: Places) -> list[KnownColumn] | None:
    """A query is not asked while a person waits."""
    if join.input.query:
        return None
    with contextlib.suppress(AutomatorError, OSError):
        return _of_newest(InputDef(path=join.input.path, location=join.input.location), layout, places)
    return None


def _of_newest(
    source: InputDef, layout: Layout, places: Places, envelope: Envelope | None = None
) -> list[KnownColumn] | None:
    if (store := places.open(source.location)) is None:
        return None
    with store, tempfile.TemporaryDirectory(dir=settings.HOME / "staging") as scratch:
        file = newest_file(store, source, places.macros)
        if file is None or file.size > LARGEST_FILE:
            return None
        with store.fetch(file.path, Path(scratch)) as local:
            return _of_file(Source(local, file.path, envelope=envelope), layout)


def _of_file(source: Source, layout: Layout) -> list[KnownColumn]:
    # These load Arrow, which pages otherwise do without.
    from processes.pipeline.preview import preview
    from processes.pipeline.shown_values import texts_of, type_name

    rows = isolated(preview, source, layout, settings.LIMITS, ROWS_READ).rows
    texts = texts_of(rows)
    return [
        KnownColumn(each.name, type_name(each.type), next(filter(None, (row.get(each.name) for row in texts)), "")[:60])
        for each in rows.schema
    ]
