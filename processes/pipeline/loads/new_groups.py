"""Finds the groups of a split export that have rows now, and for which its job wrote nothing.

A repair makes such groups. So does taking loads back, where rows depend on each other or an overwrite is put back.
"""

import copy
from collections.abc import Callable, Collection, Iterator

from msgspec.structs import replace

from exports.common.groups import in_groups
from processes.inputs.lookups import digest_of
from processes.loads.outputs import can_be_made_again, export_of, loads_in, standing_outputs, time_of
from processes.loads.removals import Portion, Removal
from processes.models import Load, Output, Share
from processes.models.recipes import OutputGroup, Recipe
from processes.pipeline.delivery.group_names import as_named_in, named, refuse_strangers
from processes.pipeline.loads.taking_back import TakingBack


def stand_ins(
    taking_back: TakingBack, tally: Output, recipe: Recipe, loads: Collection[int], is_known: Callable[[Output], bool]
) -> list[Output]:
    """Gives an unsaved copy of the tally for each group that these loads have by this recipe, unless it is known."""
    export, groups = export_of(tally)[1], taking_back.replay.groups(tally, recipe, loads)
    places, new = named(export, recipe.macros, groups.by_key.values()), dict[OutputGroup, Output]()

    def copy_for(group: OutputGroup) -> Output:
        output = copy.copy(tally)
        output.delivery, output.group = copy.copy(tally.delivery), as_named_in(export, group)
        return output

    for group in places:
        output = copy_for(group)
        destination = taking_back.destination(output)
        output.delivery.label, output.target = destination.label, destination.target
        if not is_known(output):
            new[group] = output
    if tally.mode == "append":
        places = {group: places[group] for group in new}
        refuse_strangers(tally, export, places, lambda group: taking_back.destination(copy_for(group)).exists())
    return list(new.values())


def fills_for(taking_back: TakingBack, loads: Collection[Load]) -> dict[str, Removal]:
    """Gives what must be written once these loads are taken back. Each is a removal that only refills."""
    going, outputs = {load.pk for load in loads}, list[Output]()
    for numbers in in_groups(going):
        outputs += Output.objects.filter(shares__load__in=numbers).exclude(split="").select_related("delivery")
    tallies = {each.split: each for each in sorted(outputs, key=time_of) if each.is_tally}
    fills: dict[str, Removal] = {}
    for split, tally in tallies.items():
        groups = [each for each in outputs if each.split == split and each.group]
        # Whoever has taken the files away keeps the rows as they were.
        if not (groups and all(map(taking_back.is_taken_away, groups))):
            fills |= {digest_of(f"new {each.output.target}"): each for each in _fills(taking_back, tally, going)}
    return fills


def _fills(taking_back: TakingBack, last: Output, going: set[int]) -> Iterator[Removal]:
    tally = _last_staying(last.target, going) if last.mode == "overwrite" else last
    if not (tally and tally.recipe and time_of(tally) <= time_of(last) and (staying := loads_in(tally) - going)):
        return
    project, export = export_of(tally)
    repaired = Load.objects.filter(shares__output=tally, repaired_to__gt=0).values_list("pk", "repaired_to")
    recipe = replace(tally.recipe, repairs=dict(repaired))
    if not ((project.relates_rows(export) or recipe.repairs) and can_be_made_again(tally)):
        return
    shares = Share.objects.filter(load__shares__output=tally, output__destination=tally.destination).in_place()
    given = {group.key for load, group in shares.values_list("load", "output__group") if group and load in staying}

    def is_known(new: Output) -> bool:
        assert new.group is not None
        if tally.mode != "overwrite":
            return new.group.key in given
        if (there := _last_staying(new.target, going)) is None:
            return False
        if there.split != tally.split:
            return time_of(there) > time_of(tally)
        return bool(there.group and there.group.key == new.group.key and loads_in(there) & staying)

    digest = taking_back.replay.prepared(tally.snapshot_id, tally.project, recipe).stage.digest
    for output in stand_ins(taking_back, tally, recipe, staying, is_known):
        output.recipe = replace(recipe, digest=digest)
        is_whole = tally.mode == "overwrite" or project.writes_whole(export)
        yield Removal(output, refill=Portion(output, staying), is_whole=is_whole)


def _last_staying(target: str, going: set[int]) -> Output | None:
    outputs = standing_outputs(target).order_by("-delivery__finished_at", "-pk").iterator(10)
    return next((each for each in outputs if loads_in(each) - going or each.recipe is None), None)
