"""What earlier jobs have left in the files and sheets of a split export."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from django.db.models import Max

from exports.common.groups import in_groups
from exports.models import DeliveryState
from processes.loads.outputs import Reach, standing_outputs
from processes.models import Output, Share


def groups_given(reaches: Collection[Reach], destination: str) -> dict[object, set[int]]:
    """Gives the numbers of the loads that each group has had, both by the group's key and by its target."""
    given: dict[object, set[int]] = defaultdict(set)
    loads: dict[int, set[int]] = defaultdict(set)
    for reach in reaches:
        for number in reach.groups.get(destination, ()):
            loads[number].add(reach.load.pk)
    for output in _outputs(list(loads)):
        if output.group and output.delivery.state == DeliveryState.DONE and not output.delivery.result.get("skipped"):
            given[output.group.key] |= loads[output.pk]
            given[output.target] |= loads[output.pk]
    return given


def last_appends(split: str) -> list[Output]:
    """Gives the last output at each target whose rows are to stay there, oldest first."""
    shares = Share.objects.filter(output__split=split, output__group__isnull=False, load__replaced_by=None).in_place()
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
