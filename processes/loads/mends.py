"""Finds a load's mends: those that a reading applies, and who made them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Max

from exports.common.groups import in_groups
from processes.extract.mends import Mending, Place
from processes.models import Load, Mend, Repair


@dataclass(frozen=True)
class History:
    """The mends of one record that count, oldest first, and the repair that delivered the last."""

    mends: list[Mend]
    repair: Repair | None


def newest_mends(load: int, up_to: int | None = None) -> dict[Place, Mend]:
    """Gives each record's newest mend, of all or of those up to a number."""
    mends = Mend.objects.filter(load=load) if up_to is None else Mend.objects.filter(load=load, pk__lte=up_to)
    return {mend.place: mend for mend in mends} if up_to != 0 else {}


def mending_of(load: int, up_to: int) -> Mending | None:
    """Gives what a reading of the load's file needs. For a load with no repairs it asks nothing."""
    edits = {place: mend.edit for place, mend in newest_mends(load, up_to).items() if mend.edit} if up_to else {}
    return Mending(edits) if edits else None


def last_mends(loads: Iterable[int]) -> dict[int, int]:
    """Gives the number of the last mend of each of these loads that has any."""
    found: dict[int, int] = {}
    for group in in_groups(loads):
        found.update(Mend.objects.filter(load__in=group).order_by().values_list("load").annotate(Max("pk")))
    return found


def histories(load: Load, position: int | None = None) -> dict[Place, History]:
    """Tells what was repaired or dismissed in a load, and by whom: in all of it, or at one line, row or offset."""
    if not load.repaired_to:
        return {}
    mends = load.mends.filter(pk__lte=load.repaired_to)
    by_place: dict[Place, list[Mend]] = defaultdict(list)
    for mend in mends if position is None else mends.filter(position=position):
        by_place[mend.place].append(mend)
    repairs = list(load.repairs.filter(last_mend__lte=load.repaired_to)) if by_place else []
    return {
        place: History(own, next((each for each in repairs if each.last_mend >= own[-1].pk), None))
        for place, own in sorted(by_place.items())
        if own[-1].edit
    }
