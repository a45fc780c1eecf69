"""What a project's totals came to in its recent loads, for the check `near_usual`."""

from collections.abc import Mapping
from decimal import Decimal
from itertools import islice

from processes.loads.states import LOADS
from processes.models import Load, LoadState

RECENT_LOADS = 20
# Among so many, those with the run's parameters are looked for.
MOST_READ = 2000


def usual_totals(project_key: str, parameters: Mapping[str, str], total: str) -> list[Decimal]:
    """Gives the total of the last delivered loads. Of those from before the check, only the rows were counted."""
    delivered = Load.objects.filter(project_key=project_key, state=LoadState.DELIVERED, sequence__isnull=False)
    loads = delivered.order_by("-sequence").only("parameters", "totals", "hashed")[:MOST_READ]
    is_count = "".join(total.lower().split()) == "count(*)"
    own = (load for load in loads.iterator(100) if load.is_for(parameters))
    found = (load.totals.get(total, load.hashed if is_count else None) for load in islice(own, RECENT_LOADS))
    return [Decimal(value) for value in found if value is not None]


def note_totals(totals: Mapping[tuple[int, str], Decimal]) -> None:
    """Stores totals, which go by their load's number and their expression."""
    by_load: dict[int, dict[str, str]] = {}
    for (load, total), value in totals.items():
        by_load.setdefault(load, {})[total] = str(value)
    for load, own in by_load.items():
        LOADS.update({"totals": own}, pk=load)
