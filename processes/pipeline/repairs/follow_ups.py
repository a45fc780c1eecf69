"""Works out what each export of a delivered load needs so that it has the repaired rows too."""

import dataclasses
from dataclasses import dataclass

from msgspec.structs import replace

from exports.common.errors import DataError
from exports.models import DeliveryState
from processes.loads.mends import newest_mends
from processes.loads.outputs import after, export_of, loads_in, outputs_in_place, standing_outputs
from processes.loads.removals import Portion, Removal
from processes.models import Load, Mend, Output, Share
from processes.models.recipes import Recipe
from processes.pipeline.delivery.destinations import Change
from processes.pipeline.delivery.writing import Record
from processes.pipeline.loads.new_groups import stand_ins
from processes.pipeline.loads.staged_loads import owners_of
from processes.pipeline.loads.taking_back import TakingBack
from processes.staging import Stage, read_rejects


@dataclass(frozen=True)
class FollowUp:
    """What is done for one export."""

    # The newest output that gave it the load's rows, and the later ones at that target.
    base: Output
    later: list[int]
    # Unsaved. With no `change`, its target has been overwritten since, and only its recipe is of use.
    output: Output
    change: Change | None
    record: Record


def bases_of(load: Load) -> list[Output]:
    """Gives, for each export and each of its groups, the newest output that is done and has the load's rows."""
    done = (each for each in reversed(outputs_in_place([load])) if each.delivery.state == DeliveryState.DONE)
    newest = {(each.export, each.destination, each.group and each.group.key): each for each in done}
    return [each for (_, _, key), each in newest.items() if key != ()]


def later_than(base: Output) -> list[Output]:
    """Gives what has since been written to the same target and still counts there, newest first."""
    outputs = Output.objects.filter(after(base), target=base.target, delivery__state=DeliveryState.DONE)
    overwrite = outputs.filter(mode="overwrite").order_by("-pk").first()
    return [overwrite] if overwrite else list(standing_outputs(base.target).filter(after(base)).order_by("-pk"))


@dataclass
class Planner:
    load: Load
    # The number of the last mend that is to count.
    cut: int
    taking_back: TakingBack

    def bases(self) -> list[Output]:
        """Gives the bases, and one made from a split export's tally for each group that only repaired rows have."""
        bases = bases_of(self.load)
        new = (each for tally in bases if tally.is_tally for each in self._new_groups(tally, bases))
        return [*(each for each in bases if not each.is_tally), *new]

    def _new_groups(self, tally: Output, bases: list[Output]) -> list[Output]:
        """Where the export has been overwritten since, they are written only if that is undone."""
        if tally.recipe is None or any(each.mode == "overwrite" for each in later_than(tally)):
            return []
        known = {each.group.key for each in bases if each.group and each.destination == tally.destination}
        whole = replace(tally.recipe, repairs=tally.recipe.repairs | {self.load.pk: self.cut})
        return stand_ins(
            self.taking_back, tally, whole, loads_in(tally), lambda new: bool(new.group and new.group.key in known)
        )

    def follow_up(self, base: Output) -> FollowUp | None:
        """None if the export lacks nothing."""
        if base.recipe is None or base.delivery.result.get("skipped") or not (new := self.repaired_since(base)):
            return None
        (project, export), replay = export_of(base), self.taking_back.replay
        whole = replace(base.recipe, repairs=base.recipe.repairs | {self.load.pk: self.cut}, follows=[])
        later, there = later_than(base), loads_in(base)
        is_overwritten = any(each.mode == "overwrite" for each in later)
        is_summed = project.needs_all_rows(export)
        is_new_group = bool(base.group and not base.delivery.path)
        if is_overwritten and (base.mode != "overwrite" or is_new_group):
            return None
        follows, loads, taken_back = new, {self.load.pk}, None
        mode = export.mode if export.keys else "append"
        if (base.mode == "overwrite" or project.writes_whole(export)) and (is_overwritten or not later):
            # A file that its receiver has taken away gets only what the receiver lacks.
            is_gone = not (is_overwritten or is_summed) and self._is_gone(base, new)
            follows = new if is_gone else [*base.recipe.follows, *new] if base.recipe.follows else []
            mode, loads = "overwrite", there
        elif export.keys and not project.relates_rows(export):
            loads = there
        elif is_summed:
            shares = list(Share.objects.filter(output=base, load__in=there))
            follows, loads = [], there
            taken_back = None if is_new_group else Removal(base, shares, [Portion(base, there)])
        output = self._output(base, replace(whole, follows=follows), mode)
        rows, numbers = replay.rows(output, loads), [each.pk for each in later]
        if is_overwritten:
            return FollowUp(base, numbers, output, None, Record())
        if follows and not rows.count:
            return None
        change = Change(rows, mode, export.keys, allow_empty=True)
        if taken_back:
            change = dataclasses.replace(change, take_back=self.taking_back.take_backs(taken_back))
        record = Record(output, list(Load.objects.filter(pk__in=loads)), taken_back.shares if taken_back else ())
        return FollowUp(base, numbers, output, change, record)

    def repaired_since(self, base: Output) -> list[int]:
        """Gives the numbers of the mends that make rows of records which the output went without."""
        assert base.recipe is not None
        replay, recipe = self.taking_back.replay, replace(base.recipe, follows=[])
        had = recipe.repairs.get(self.load.pk, 0)
        if had >= self.cut:
            return []
        before = replay.prepared(base.snapshot_id, base.project, recipe)
        if not base.recipe.follows and before.stage.digest != recipe.digest:
            raise DataError(f"The kept input no longer gives the very rows that went to {base}, so none can follow.")
        now = replay.prepared(
            base.snapshot_id, base.project, replace(recipe, repairs=recipe.repairs | {self.load.pk: self.cut})
        )
        owners = owners_of(now.as_read, recipe.loads, [file.name for file in recipe.files])
        own = (file for file, owner in zip(now.as_read.files, owners, strict=True) if owner == self.load.pk)
        read = {number for file in own for number, _ in file.repaired if number > had}
        return sorted(read & self._of_absent(base, recipe, had, before.stage))

    def _is_gone(self, base: Output, new: list[int]) -> bool:
        """Whether the target is not there, or was not when a try that was cut short began to write it."""
        tries = Output.objects.filter(
            shares__load=self.load, target=base.target, delivery__state=DeliveryState.PREPARED
        )
        return (
            any(each.recipe and each.recipe.follows == new for each in tries)
            or not self.taking_back.destination(base).exists()
        )

    def _of_absent(self, base: Output, recipe: Recipe, had: int, before: Stage) -> set[int]:
        """Gives the new mends of the records that were rejected or dismissed. Another layout may have read one."""
        file, earlier = recipe.files[recipe.loads.index(self.load.pk)], newest_mends(self.load.pk, had)
        new = [mend for mend in newest_mends(self.load.pk, self.cut).values() if mend.pk > had and mend.edit]
        records = {mend.record for mend in new}
        rejects = [
            each for each in read_rejects(before.rejects_path) if file.sha256 == self.load.sha256 or each.raw in records
        ]
        places = {(each.file, each.position) for each in rejects}
        absent = {
            mend.pk
            for mend in new
            if (file.name + mend.member, mend.position) in places or earlier.get(mend.place, Mend()).is_dismissed
        }
        if file.sha256 != self.load.sha256 and rejects and len(absent) < len(new):
            raise DataError(f"{base} was last written from {file.name}, a copy that has these rejects in other places.")
        return absent

    def _output(self, base: Output, recipe: Recipe, mode: str) -> Output:
        stage = self.taking_back.replay.prepared(base.snapshot_id, base.project, recipe).stage
        same = ("process_id", "snapshot_id", "project", "export", "destination", "target", "date", "run_number")
        output = Output(**{name: getattr(base, name) for name in same}, mode=mode, delivery=base.delivery)
        output.split, output.group = base.split, base.group
        output.recipe = replace(recipe, digest=stage.digest)
        return output
