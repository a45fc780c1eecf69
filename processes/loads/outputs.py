"""Which destinations have a load's rows."""

import functools
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet

from exports.common.groups import in_groups
from exports.locations import clean_path
from exports.models import DeliveryState
from exports.models.statements import Statement
from processes.definitions.shapes import ExportDef, ProjectDef
from processes.definitions.snapshots import LoadedSnapshot, load_snapshot
from processes.inputs.lookups import digest_of
from processes.loads import keeping
from processes.macros.naming import without_group_columns
from processes.models import Load, LoadState, Output, Share

_OUTPUT_NUMBERS = Statement(Output.objects.values_list("pk", flat=True))


@dataclass
class Reach:
    """How far one load has come, by destination."""

    load: Load
    done: set[str] = field(default_factory=set)
    # Begun and not done: the output that was cut short.
    cut_short: dict[str, int] = field(default_factory=dict)
    # A split export is done when its tally is. Until then these have the outputs of its groups that have begun.
    groups: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    groups_cut_short: set[int] = field(default_factory=set)
    is_in_doubt: bool = False

    def has(self, destination: str) -> bool:
        """A load from before outputs were recorded has been wherever it should."""
        is_unrecorded = self.load.rows is None and self.load.state == LoadState.DELIVERED
        return is_unrecorded or destination in self.done


def destination_key(snapshot: LoadedSnapshot, export: ExportDef) -> str:
    """Stands for an export's destination as it is written. Renaming the export, or its place, leaves it the same."""
    if export.connection:
        return digest_of(f"table {snapshot.identities['connections'][export.connection]} {export.table}".casefold())
    location = snapshot.identities["locations"][export.location]
    return digest_of(without_group_columns(f"file {location} {clean_path(export.path)} {export.table}").casefold())


def reach_of(loads: Iterable[Load], today: LoadedSnapshot) -> dict[int, Reach]:
    """Destinations have the keys that they have `today`, when another connection or location may lead to them."""
    reaches = {load.pk: Reach(load) for load in loads}
    exports = [export for project in today.process.projects for export in project.exports]
    addresses = [(destination_key(today, export), _address(today, export)) for export in exports]

    @functools.cache
    def keys_today(key: str, snapshot_id: int, project: str, name: str) -> set[str]:
        snapshot = load_snapshot(snapshot_id)
        export = next(each for each in snapshot.process.project(project).exports if each.name == name)
        return {key, *(other for other, address in addresses if address == _address(snapshot, export))}

    written = ("output__destination", "output__snapshot", "output__project", "output__export")
    columns = ("load", "output", "output__delivery__state", "taken_back_by__state", "output__group", *written)
    for group in in_groups(reaches):
        shares = Share.objects.filter(load__in=group).in_place()
        for load, output, state, taking_back, of_group, *export in shares.values_list(*columns):
            reach, destinations = reaches[load], keys_today(*export)
            reach.is_in_doubt |= state == DeliveryState.IN_DOUBT
            # Its first rows may be gone by now, so it cannot go on from them.
            reach.is_in_doubt |= state != DeliveryState.DONE and taking_back == DeliveryState.PREPARED
            if of_group:
                for destination in destinations:
                    reach.groups[destination].add(output)
                reach.groups_cut_short |= set() if state == DeliveryState.DONE else {output}
            elif state == DeliveryState.DONE:
                reach.done |= destinations
            else:
                reach.cut_short |= dict.fromkeys(destinations, output)
    return reaches


def _address(snapshot: LoadedSnapshot, export: ExportDef) -> tuple[str, ...]:
    """Stands for a destination by where it is, whatever its connection or location is called."""
    if export.connection:
        return snapshot.named("connections", export.connection).odbc.casefold(), export.table.casefold()
    location = snapshot.named("locations", export.location)
    root = location.root if "://" in location.root else (settings.HOME / location.root).as_posix()
    path = posixpath.normpath(f"{root}/{clean_path(export.path)}")
    return location.kind_settings.get("endpoint", ""), path, export.table.casefold()


def outputs_in_place(loads: Iterable[Load]) -> dict[Output, list[Share]]:
    """Gives the outputs that have rows of these loads, newest first, each with those loads' shares."""
    shares: dict[Output, list[Share]] = defaultdict(list)
    for group in in_groups(loads):
        for share in Share.objects.filter(load__in=group).in_place().select_related("output__delivery"):
            shares[share.output].append(share)
    return dict(sorted(shares.items(), key=lambda entry: time_of(entry[0]), reverse=True))


def time_of(output: Output) -> tuple[datetime, int]:
    """Orders outputs as they reached their targets. One that was cut short counts from when it last wrote."""
    return output.delivery.finished_at or output.written_at, output.pk


def after(output: Output) -> Q:
    """Finds, among outputs that are done, those that `time_of` puts after this one."""
    time, number = time_of(output)
    return Q(delivery__finished_at__gt=time) | Q(delivery__finished_at=time, pk__gt=number)


def can_be_made_again(output: Output) -> bool:
    """Whether all that its rows were made from is still kept."""
    recipe = output.recipe
    if recipe is None:
        return False
    references = (file for join in recipe.references for file in join)
    files = [*recipe.files, *recipe.as_read, *references, *output.displaced.values()]
    return keeping.are_kept(file.sha256 for file in files)


def standing_outputs(target: str) -> QuerySet[Output]:
    """Gives the outputs to a target that are done and not taken back, whether or not they were overwritten."""
    shares = Share.objects.filter(output=OuterRef("pk"))
    done = Output.objects.filter(target=target, delivery__state=DeliveryState.DONE).select_related("delivery")
    return done.filter(Exists(shares.exclude(taken_back_by__state=DeliveryState.DONE)) | ~Exists(shares))


def follow_table(process_id: int, destination: str, label: str, target: str) -> None:
    """Gives a table's outputs its present target, which changes with any edit of its connection string."""
    if _OUTPUT_NUMBERS.first(target=target) is None:
        Output.objects.filter(process=process_id, destination=destination, delivery__label=label).update(target=target)


def loads_in(output: Output) -> set[int]:
    """Gives the numbers of the loads whose rows the output has, and that have not been taken back from it."""
    return set(Share.objects.filter(output=output).in_place().values_list("load", flat=True))


def export_of(output: Output) -> tuple[ProjectDef, ExportDef]:
    project = load_snapshot(output.snapshot_id).process.project(output.project)
    return project, next(export for export in project.exports if export.name == output.export)
