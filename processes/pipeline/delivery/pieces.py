"""Works out what a job gives each file or table. An export is one piece, and a split export a piece for each group."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from exports.common.errors import DataError
from exports.common.rows import Rows
from exports.locations import clean_path
from processes.definitions.shapes import ExportDef
from processes.inputs.lookups import digest_of
from processes.loads import multisets, outputs
from processes.loads.row_hashes import hash_batches
from processes.loads.split_outputs import groups_given, left_with_rows
from processes.macros.naming import group_columns_in
from processes.models import Load, Output
from processes.models.recipes import OutputGroup
from processes.pipeline.context import ProjectContext
from processes.pipeline.delivery.destinations import Destination, destination_of
from processes.pipeline.delivery.group_names import (
    ADVICE,
    Place,
    as_named_in,
    folded,
    named,
    place_of,
    refuse_strangers,
    with_group,
)
from processes.pipeline.delivery.splitting import label_of
from processes.pipeline.loads.replay import Groups, Replay, groups_of, shaped
from processes.pipeline.sources.contract import RowSource
from processes.pipeline.stages import Stages


@dataclass(frozen=True)
class Piece:
    """What one delivery writes."""

    export: ExportDef
    part: str
    destination: Destination
    # None for a group to which an earlier job, which was cut short, has given all that this one has.
    rows: Callable[[], Rows] | None
    loads: Sequence[Load]
    group: OutputGroup | None = None
    allow_empty: bool = False
    # An earlier job has written other rows of the same loads there.
    is_redone: bool = False


def new_output(context: ProjectContext, export: ExportDef) -> Output:
    """Gives the unsaved record of what the job gives an export."""
    assert context.job.snapshot_id is not None
    return Output(
        process_id=context.run.process_id,
        snapshot_id=context.job.snapshot_id,
        project=context.project.name,
        export=export.name,
        destination=outputs.destination_key(context.snapshot, export),
        mode=export.mode,
        date=context.date,
        run_number=context.run.pk,
    )


class Pieces:
    def __init__(self, context: ProjectContext, source: RowSource, stages: Stages, replay: Replay) -> None:
        self.context, self.source, self.stages, self.replay = context, source, stages, replay
        self._destinations: dict[str, Destination] = {}
        self._splits: dict[str, str] = {}
        self._groups: dict[str, Groups] = {}
        self._places: dict[str, dict[OutputGroup, Place]] = {}
        self._outdated: dict[int, bool] = {}

    def of(self, export: ExportDef, part: str) -> list[Piece]:
        if export.split_by:
            return self._of_groups(export, part)

        def rows() -> Rows:
            return shaped(self.stages.get(part).rows(), export, lambda: self.context.expressions)

        return [Piece(export, part, self.destination(export), rows, self.source.loads_in(part))]

    def destination(self, export: ExportDef) -> Destination:
        """That of a split export stands for those of all its groups, and is never written to."""
        if export.name not in self._destinations:
            self._destinations[export.name] = self._destination_of(export, None)
        return self._destinations[export.name]

    def output(self, export: ExportDef, part: str, group: OutputGroup | None) -> Output:
        output = new_output(self.context, export)
        output.recipe, output.group, output.split = self.stages.recipe(part), group, self._split(export)
        return output

    def groups(self, export: ExportDef) -> Groups | None:
        """None if the job has nothing for this export."""
        context = self.context
        if (part := self.source.part_for(export.name)) is None:
            return None
        if export.name not in self._groups:
            rows = self.stages.get(part).rows()
            self._groups[export.name] = groups_of(rows, export, lambda: context.expressions, context.new_folder())
        return self._groups[export.name]

    def places(self, export: ExportDef) -> dict[OutputGroup, Place]:
        if export.name not in self._places:
            groups = self.groups(export)
            self._places[export.name] = named(export, self.context.macros(), groups.by_key.values()) if groups else {}
        return self._places[export.name]

    def outdated(self, export: ExportDef) -> dict[Output, set[int]]:
        """Finds the groups that an earlier job gave other rows of this job's loads than they would get now.

        A reference or the definition has been mended since, so a row may have moved. These are taken back.
        """
        earlier = self._earlier(export)
        for output in (each for each in earlier if each.pk not in self._outdated):
            self._outdated[output.pk] = not self._is_the_same(export, output, earlier[output])
        return {output: loads for output, loads in earlier.items() if self._outdated[output.pk]}

    def refuse_shared_places(self) -> None:
        """Raises if a group would write where something else is, or would be mailed a file that is not all its own."""
        project, macros = self.context.project, self.context.macros()
        mailed = {action.for_each for action in project.after if action.attach}
        sheets: dict[object, tuple[ExportDef, OutputGroup | None]] = {}
        files: dict[object, list[OutputGroup | None]] = {}
        for export in (each for each in project.exports if each.path):
            places = self.places(export).items() if export.split_by else [(None, place_of(export, macros))]
            for group, place in places:
                other, theirs = sheets.setdefault(place.sheet, (export, group))
                if (own := group or theirs) and _key(theirs) != _key(group):
                    raise DataError(
                        f"The exports {other.name!r} and {export.name!r} would share {place}, "
                        f"because of {label_of(own.key)}. {ADVICE}"
                    )
                files.setdefault(place.file, []).append(group)
        templates = {(each.location, folded(clean_path(macros.in_path(each.template)))) for each in project.exports}
        for export in (each for each in project.exports if each.split_by):
            for group, place in self.places(export).items():
                if place.file in templates:
                    raise DataError(f"{label_of(group.key)} would be written over the template {place.path}. {ADVICE}")
                if export.name in mailed and any(_key(each) != group.key for each in files[place.file]):
                    raise DataError(
                        f"{place.path} would be mailed to {label_of(group.key)}, and has other rows than theirs too. "
                        "Give each group a file of its own."
                    )

    def _of_groups(self, export: ExportDef, part: str) -> list[Piece]:
        groups, loads, places = self.groups(export), self.source.loads_in(part), self.places(export)
        assert groups is not None
        destinations = {group: self._destination_of(export, group) for group in places}
        if export.mode == "append":
            tally = self.output(export, part, None)
            refuse_strangers(tally, export, places, lambda group: self._destination_of(export, group).exists())
        pieces = list(self._vanished(export, part, {each.target for each in destinations.values()}))
        outdated, given = self.outdated(export), defaultdict[object, set[int]](set)
        for earlier, numbers in self._earlier(export).items():
            if earlier.group and earlier not in outdated:
                given[earlier.group.key] |= numbers
                given[earlier.target] |= numbers
        redone = {each.target for each in outdated}
        for group, destination in destinations.items():
            has = given[group.key] | given[destination.target]
            lacking = [load for load in loads if load.pk not in has]
            source = groups
            if has and lacking:
                output = self.output(export, part, group)
                assert output.recipe is not None
                source = self.replay.groups(output, output.recipe, [load.pk for load in lacking])
            has_all = has and not (lacking and group.key in source.by_key)
            rows = None if has_all else functools.partial(source.rows, group.key)
            pieces.append(
                Piece(export, part, destination, rows, lacking, group, is_redone=destination.target in redone)
            )
        return pieces

    def _earlier(self, export: ExportDef) -> dict[Output, set[int]]:
        """Finds what earlier jobs gave each group of the loads that this one has taken over."""
        context = self.context
        keeps_earlier = export.mode != "overwrite" or export.sends_once
        if not (export.split_by and keeps_earlier and context.checkpoint.has_taken_over):
            return {}
        if (part := self.source.part_for(export.name)) is None:
            return {}
        reaches = outputs.reach_of(self.source.loads_in(part), context.snapshot).values()
        given = groups_given(reaches, outputs.destination_key(context.snapshot, export))
        own = (context.job.pk, True)
        return {each: given[each] for each in given if (each.delivery.job_number, each.delivery.is_current) != own}

    def _is_the_same(self, export: ExportDef, earlier: Output, loads: set[int]) -> bool:
        groups, part = self.groups(export), self.source.part_for(export.name)
        assert groups is not None and part is not None and earlier.group is not None
        now, (_, then) = self.output(export, part, earlier.group), outputs.export_of(earlier)
        if not (now.recipe and earlier.recipe):
            return True
        is_all = loads == set(now.recipe.loads)
        if is_all and now.recipe.digest == earlier.recipe.digest and then == export:
            return True
        if not is_all and self.context.project.relates_rows(export):
            return False
        groups = groups if is_all else self.replay.groups(now, now.recipe, loads)
        return _digest(groups.rows(earlier.group.key)) == _digest(self.replay.rows(earlier, loads))

    def _vanished(self, export: ExportDef, part: str, present: set[str]) -> Iterator[Piece]:
        """An overwrite empties the places of groups that are gone, whose rows may now be another group's."""
        groups = self.groups(export)
        assert groups is not None
        nothing = functools.cache(functools.partial(groups.rows, ()))
        for earlier in left_with_rows(self._split(export), present) if export.mode == "overwrite" else ():
            assert earlier.group is not None
            group = as_named_in(export, OutputGroup((), earlier.group.names))
            if (destination := self._destination_of(export, group)).exists():
                yield Piece(export, part, destination, nothing, self.source.loads_in(part), group, bool(present))

    def _split(self, export: ExportDef) -> str:
        context = self.context
        if not export.split_by:
            return ""
        if export.name not in self._splits:
            # By their places, so that renaming a column changes nothing.
            names = {column: f"{{{place}}}" for place, column in enumerate(group_columns_in(export.destination))}
            target = self._destination_of(export, OutputGroup((), names)).target
            self._splits[export.name] = digest_of(f"{context.project_key} {context.parameters} {target}")
        return self._splits[export.name]

    def _destination_of(self, export: ExportDef, group: OutputGroup | None) -> Destination:
        context = self.context
        macros = with_group(context.macros(), group and as_named_in(export, group))
        return destination_of(
            context.snapshot,
            export,
            macros,
            context.store,
            lambda: context.scratch,
            lambda: context.expressions,
            is_passed_on=context.project.passes_files,
        )


def _key(group: OutputGroup | None) -> tuple[str, ...] | None:
    return group.key if group else None


def _digest(rows: Rows) -> str:
    return multisets.digest(multisets.total([hash_batches(rows.batches())]), 0)
