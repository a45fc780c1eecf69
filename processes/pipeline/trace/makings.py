"""Finds what there is to search: each set of staged rows that a process has delivered, and can make again."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from django.db.models import Exists, OuterRef

from exports.common.groups import in_groups
from processes.definitions.shapes import ProjectDef
from processes.definitions.snapshots import LoadedSnapshot, load_snapshot
from processes.loads import indexes
from processes.models import Content, Keeping, Load, Output, Share
from processes.models.recipes import Recipe


@dataclass
class Making:
    """One recipe's rows, and the outputs that got them."""

    snapshot_id: int
    project_name: str
    recipe: Recipe
    # Newest first, each with the loads that have not been taken back from it.
    outputs: dict[Output, set[int]] = field(default_factory=dict)
    # The loads whose rows are wanted from here. A later output may have put the others in the same place again.
    loads: dict[int, Load] = field(default_factory=dict)

    @cached_property
    def snapshot(self) -> LoadedSnapshot:
        return load_snapshot(self.snapshot_id)

    @cached_property
    def project(self) -> ProjectDef:
        return self.snapshot.process.project(self.project_name)

    @cached_property
    def loads_read(self) -> list[int]:
        """Rows that depend on each other are made of the loads that still count. Others are told apart by file."""
        standing, transform = set().union(*self.outputs.values()), self.project.transform
        return [load for load in self.recipe.loads if load in standing or not (transform and transform.needs_all_rows)]

    def load(self, number: int) -> Load:
        return self.loads.get(number) or Load.objects.get(pk=number)

    def index_path(self, variant: object = "") -> Path:
        return indexes.path_of(self.snapshot_id, self.project_name, self.recipe, variant)


def makings_of(process: int, only: int | None = None) -> list[Making]:
    """Gives those of a process, or of one of its loads, with the newest loads first."""
    is_kept = Exists(Keeping.objects.filter(load=OuterRef("load")))
    shares = Share.objects.filter(is_kept, load__process=process).in_place()
    shares = shares.filter(output__shares__load=only) if only else shares
    by_output: dict[int, set[int]] = defaultdict(set)
    for number, load in shares.values_list("output", "load"):
        by_output[number].add(load)
    loads = Load.objects.in_bulk({load for own in by_output.values() for load in own})
    outputs = Output.objects.select_related("delivery").defer("displaced", "delivery__intent").in_bulk(by_output)
    makings: dict[Path, Making] = {}
    rewritten: set[tuple[int, str]] = set()
    for number, output in sorted(outputs.items(), reverse=True):
        wanted = {load for load in by_output[number] if (load, output.target) not in rewritten and only in (None, load)}
        if not wanted or output.recipe is None or output.is_tally or output.delivery.result.get("skipped"):
            continue
        making = Making(output.snapshot_id, output.project, output.recipe)
        making = makings.setdefault(making.index_path(), making)
        making.outputs[output] = by_output[number]
        making.loads |= {load: loads[load] for load in wanted}
        if output.mode != "append" and not (output.recipe.follows or making.project.batches):
            rewritten |= {(load, output.target) for load in wanted}
    kept = _kept({each for making in makings.values() for each in indexes.inputs_of(making.recipe)})
    whole = (making for making in makings.values() if kept.issuperset(indexes.inputs_of(making.recipe)))
    return sorted(whole, key=lambda making: -max(making.loads))


def _kept(hashes: set[str]) -> set[str | None]:
    found = (Content.objects.filter(sha256__in=group, stored_size__gt=0) for group in in_groups(hashes))
    return {each for contents in found for each in contents.values_list("sha256", flat=True)}
