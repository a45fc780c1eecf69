"""What a project is rehearsed on: its last kept loads, or a sample."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import islice
from pathlib import Path

import pyarrow as pa
from django.db.models import Exists, OuterRef

from exports.common.endings import without_pgp
from processes.definitions.envelopes import envelope_of
from processes.definitions.shapes import InputDef, ProjectDef
from processes.definitions.snapshots import LoadedSnapshot, load_snapshot
from processes.extract.contract import Chunk, Envelope, Source, Summary
from processes.extract.layout import Layout
from processes.loads import keeping
from processes.loads.mends import mending_of
from processes.macros.naming import MacroValues
from processes.models import Keeping, Load, LoadState, Output
from processes.models.recipes import KeptFile, Recipe
from processes.pipeline.loads.kept_inputs import kept_files, restore_stage
from processes.pipeline.prepare import Files, Input, Streams
from processes.staging import POSITION, Stage, Stream
from processes.transform.settings import JoinInput

REHEARSED = (LoadState.DELIVERED, LoadState.PARTIAL, LoadState.HELD)


@dataclass(frozen=True)
class Case:
    """One input to rehearse on."""

    # Empty for a query or a topic.
    file: str
    # Gets a way to make folders, and gives the input as a layout is to read it.
    open: Callable[[Callable[[], Path]], Callable[[Layout], Input]]
    load: Load | None = None
    # Those of the job that delivered it, if one did.
    macros: MacroValues | None = None
    timezone: str | None = None
    business_date: date | None = None
    references: dict[JoinInput, list[KeptFile]] = field(default_factory=dict)
    # For a query or a topic: the input that gave its rows, and the layout through which they have been.
    taken_by: tuple[InputDef | None, Layout] | None = None
    is_upload: bool = False

    def envelope(self, snapshot: LoadedSnapshot, project: ProjectDef) -> Envelope | None:
        """Gives what opens its file with these definitions. An upload may be a plain sample of encrypted files."""
        source = project.input
        if source and self.is_upload and without_pgp(self.file) == self.file:
            source = replace(source, decrypt=None)
        return envelope_of(snapshot, source, is_accepted=bool(self.load and self.load.sequence))


def sample_case(source: Source, *, is_upload: bool = False) -> Case:
    return Case(source.name, lambda new_folder: lambda layout: Files([source]), is_upload=is_upload)


def kept_cases(project_key: str, last: int) -> list[Case]:
    """Gives the project's newest loads whose inputs are kept. Held ones count, since a change often is for them."""
    is_kept = Exists(Keeping.objects.filter(load=OuterRef("pk")))
    loads = Load.objects.filter(is_kept, project_key=project_key, state__in=REHEARSED).order_by("-pk")
    return list(islice(filter(None, map(_kept_case, loads.iterator(100))), last))


def is_shaping(layout: Layout) -> bool:
    """Whether rows that have been through it differ from those that the query gave."""
    return bool(layout.fields or layout.include_columns or layout.exclude_columns)


def _kept_case(load: Load) -> Case | None:
    outputs = Output.objects.filter(shares__load=load, recipe__isnull=False).defer("displaced").order_by("-pk")
    newest = outputs.first()
    if newest is None or newest.recipe is None:
        is_kept = load.file and keeping.are_kept([load.sha256])
        return Case(load.file, lambda new: _kept_file(load, new), load, business_date=load.date) if is_kept else None
    recipe, snapshot = newest.recipe, load_snapshot(newest.snapshot_id)
    project = snapshot.process.project(newest.project)
    day = dict(zip(recipe.loads, recipe.dates, strict=False)).get(load.pk, recipe.macros.day)
    facts = load, recipe.macros, recipe.timezone, day, _references(project, recipe)
    if load.file:
        return Case(load.file, lambda new: _kept_file(load, new), *facts) if keeping.are_kept([load.sha256]) else None
    # A query in batches has an output for each.
    parts = [each.recipe.as_read for each in reversed(outputs) if each.recipe] if project.batches else [recipe.as_read]
    parts = list({tuple(part): part for part in parts if part}.values())
    if not parts or not keeping.are_kept(file.sha256 for part in parts for file in part):
        return None
    taken_by = project.input, snapshot.layout(project.layout)
    return Case("", lambda new: _kept_rows(parts, snapshot, project, new), *facts, taken_by)


def _references(project: ProjectDef, recipe: Recipe) -> dict[JoinInput, list[KeptFile]]:
    joins = zip(project.references.values(), recipe.references, strict=True)
    return {join.input: files for join, files in joins if keeping.are_kept(file.sha256 for file in files)}


def _kept_file(load: Load, new_folder: Callable[[], Path]) -> Callable[[Layout], Input]:
    files = kept_files([KeptFile(load.file, load.sha256)], new_folder(), [mending_of(load.pk, load.repaired_to)])
    return lambda layout: files


def _kept_rows(
    parts: Sequence[Sequence[KeptFile]], snapshot: LoadedSnapshot, project: ProjectDef, new_folder: Callable[[], Path]
) -> Callable[[Layout], Input]:
    """A query's rows are kept as its layout read them. So another layout gets them only if that one did nothing."""
    stages, was = [restore_stage(part, new_folder()) for part in parts], snapshot.layout(project.layout)

    def given(layout: Layout) -> Input:
        if len(stages) == 1 and (layout == was or is_shaping(was)):
            return stages[0]
        return Streams([Stream(stages[0].files[0].name, _chunks(stages), Summary())])

    return given


def _chunks(stages: Sequence[Stage]) -> Iterator[Chunk]:
    name, before = stages[0].files[0].name, 0
    yield Chunk(name, pa.RecordBatch.from_pylist([], stages[0].schema), pa.array([], pa.int64()), "row")
    for stage in stages:
        for batch in stage.traced():
            yield Chunk(name, batch.select(stage.schema.names), pa.array(batch[POSITION].to_numpy() + before), "row")
        before += sum(file.read for file in stage.files)
