"""What earlier jobs have left in the files and sheets of a split export."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from django.db.models import Max

from exports.common.groups import in_groups
from exports.models import DeliveryState
from processes.definitions.snapshots import load_snapshot
from processes.loads.outputs import Reach, destination_key, export_of, standing_outputs
from processes.models import Output, Share
from processes.models.loads import ShareQuerySet


def groups_given(reaches: Collection[Reach], destination: str) -> dict[Output, set[int]]:
    """Gives the groups' outputs that are done, each with the numbers of those of these loads that it has."""
    loads: dict[int, set[int]] = defaultdict(set)
    for reach in reaches:
        for number in reach.groups.get(destination, ()):
            loads[number].add(reach.load.pk)
    done = (each for each in _outputs(list(loads)) if each.delivery.state == DeliveryState.DONE)
    return {each: loads[each.pk] for each in done if not each.delivery.result.get("skipped")}


def last_appends(split: str) -> list[Output]:
    """Gives the last output at each target whose rows are to stay there, oldest first."""
    return _last_appends(Share.objects.filter(output__split=split))


def last_moved_appends(process_id: int, destination: str) -> list[Output]:
    """Gives the same for the files that were written elsewhere, and have been moved to this destination."""
    outputs = Output.objects.filter(process=process_id, destination=destination, group__isnull=False)
    samples = outputs.values("snapshot", "project", "export").annotate(last=Max("pk")).values_list("last", flat=True)
    moved = [
        each.snapshot_id
        for each in _outputs(list(samples))
        if destination_key(load_snapshot(each.snapshot_id), export_of(each)[1]) != destination
    ]
    return _last_appends(Share.objects.filter(output__in=outputs.filter(snapshot__in=moved))) if moved else []


def _last_appends(shares: ShareQuerySet) -> list[Output]:
    shares = shares.filter(output__group__isnull=False, load__replaced_by=None).in_place()
    last = shares.values("output__target").annotate(last=Max("output")).values_list("last", flat=True)
    return list(_outputs(sorted(last)))


def last_in_file(identity: str, but: Collection[Output]) -> list[Output]:
    """Gives the last output that still counts at each of a file's sheets."""
    outputs = Output.objects.filter(delivery__target=identity, delivery__state=DeliveryState.DONE)
    shares = Share.objects.filter(output__in=outputs).exclude(output__in=but).in_place()
    last = shares.values("output__target").annotate(last=Max("output")).values_list("last", flat=True)
    return list(_outputs(sorted(last)))


def left_with_rows(split: str, but: Collection[str]) -> Iterator[Output]:
    """Yields the outputs whose rows a split export's targets still hold, apart from some targets."""
    targets = Output.objects.filter(split=split, group__isnull=False).values_list("target", flat=True).distinct()
    for target in sorted(set(targets) - set(but)):
        last = standing_outputs(target).order_by("-delivery__finished_at", "-pk").first()
        if last and last.split == split and last.group and last.group.key:
            yield last


def _outputs(numbers: Sequence[int]) -> Iterator[Output]:
    for group in in_groups(numbers):
        yield from Output.objects.filter(pk__in=group).select_related("delivery").defer("recipe").order_by("pk")
