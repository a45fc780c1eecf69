"""Finds what other loads have written to a target since the input that a load adds its new rows to."""

from dataclasses import dataclass

from processes.loads.days import dates_in
from processes.loads.outputs import loads_in, standing_outputs
from processes.loads.states import built_on
from processes.models import Load, Output


@dataclass(frozen=True)
class LaterLoads:
    # The earlier versions of the input, which are not among them.
    versions: list[Load]
    # The outputs that have later loads, newest first, and the numbers of all other loads that have gone there since.
    outputs: list[Output]
    others: set[int]


def later_loads(load: Load, target: str) -> LaterLoads:
    """For a load that is built on others."""
    versions = _versions(load)
    own, outputs = {load.pk, *(each.pk for each in versions)}, []
    others = set(own)
    since = standing_outputs(target).filter(delivery__finished_at__gte=versions[0].created_at)
    for output in since.order_by("-pk"):
        loads = loads_in(output)
        others |= {each for each in loads if each < versions[0].pk}
        if loads - others:
            outputs.append(output)
    return LaterLoads(versions, outputs, others)


def _versions(load: Load) -> list[Load]:
    """Gives the loads that had some of its rows, and those that were added to them, oldest first.

    A file that comes again for its own day corrects that one version, so the other files since are later loads.
    """
    bases = list(Load.objects.filter(pk__in=load.built_on))
    versions = sorted({*bases, *built_on(bases)} - {load}, key=lambda each: each.pk)
    namesakes = (each for each in versions if each.origin == load.origin)
    corrected = next((each for each in namesakes if each.date == load.date or dates_in(load.file)), None)
    return [each for each in versions if not corrected or each.pk < corrected.pk or each.origin == load.origin]
