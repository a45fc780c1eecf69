"""Tells a correction of an older file from the newest file, where rows go to keys and so cannot be doubled.

The two differ only if other loads have come since the file's earlier version. A file that goes back to earlier values
looks just like a correction, so its name and its date decide, and never its rows alone.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from processes.loads import multisets
from processes.loads.arrivals import origin_of
from processes.loads.days import dates_in
from processes.loads.row_hashes import NONE, Hashes
from processes.loads.states import LOADS, built_on
from processes.loads.stored_hashes import delivered_by, hashes_of, left_out_of
from processes.models import Load, LoadState, Output
from processes.models.loads import COUNTING

# Where "_v2", " (1)" or "-corrected" may have been added to a name.
SUFFIX = re.compile(r"(?<=[^\W_])[-_. (]")


@dataclass(frozen=True)
class Versions:
    """The earlier versions of a file, after the first of which other loads have come."""

    # Oldest first.
    loads: list[Load]
    # The file's rows that the last of them had too.
    same: Hashes
    # Otherwise the file may as well be the newest.
    is_certain: bool


def versions_of(load: Load, hashes: Hashes, namesakes: Sequence[Load]) -> Versions | None:
    """None if the file is simply the newest. `namesakes` are the loads of its name that count, newest first."""
    named = namesakes[0] if namesakes else _named_without_suffix(load)
    if named is None or named.sequence is None or named.date > load.date:
        return None
    is_dated = bool(namesakes and dates_in(load.file))
    if not is_dated and _comes_regularly(load, namesakes):
        return None
    last = next(iter(built_on([named])), named)
    bases = Load.objects.filter(COUNTING, pk__in=last.built_on if last.left_out or is_dated else ())
    loads = [*bases.order_by("pk"), last]
    later = _loads_since(loads)
    if not is_dated:
        later = later.filter(project_key=load.project_key).exclude(origin__in=_names_before(loads[0], load))
    if (newest := later.first()) is None:
        return None
    same = multisets.shared(hashes, multisets.total([delivered_by(last), left_out_of(last)]))
    if not is_dated:
        # A file that keeps coming, while no other does, is a daily one even if it was once taken for a correction.
        if len({each.date for each in namesakes if each.pk > newest.pk and each.date < load.date}) > 1:
            return None
        is_alike = len(same) * 2 >= min(len(hashes), last.hashed or 0)
        # If the newest load has all those rows too, the file follows on from that one.
        if not (is_alike and len(multisets.without(same, hashes_of(newest)))):
            return None
    is_certain = is_dated or (bool(namesakes) and all(each.date == load.date for each in namesakes))
    return Versions(loads, same if last.state == LoadState.DELIVERED else NONE, is_certain)


def _named_without_suffix(load: Load) -> Load | None:
    """Finds the last load whose name this one's only adds to, other than by a date."""
    stem, extension = posixpath.splitext(load.file)
    names = (stem[: match.start()] + extension for match in SUFFIX.finditer(stem, stem.rfind("/") + 1))
    origins = [origin_of(name, load.parameters) for name in names if dates_in(name) == dates_in(load.file)]
    found = LOADS.all(origin__in=origins, project_key=load.project_key) if origins else []
    return max((each for each in found if each.counts), key=lambda each: each.pk, default=None)


def _comes_regularly(load: Load, namesakes: Sequence[Load]) -> bool:
    """Whether the name has come on several days, or for one that is here again today, several times on its last."""
    if not namesakes or namesakes[0].left_out:
        return False
    days = [each.date for each in namesakes if each.date < load.date]
    return len(set(days)) > 1 if namesakes[0].date < load.date else len(days) > 1 and days[0] == days[1]


def _loads_since(versions: Sequence[Load]) -> QuerySet[Load]:
    """Gives the other loads that have gone to the targets of the first version since, newest first."""
    first = versions[0]
    targets = Output.objects.filter(shares__load=first).values("target")
    later = Load.objects.filter(COUNTING, pk__gt=first.pk, date__gte=first.date, shares__output__target__in=targets)
    return later.exclude(pk__in=[each.pk for each in versions]).order_by("-pk")


def _names_before(first: Load, load: Load) -> QuerySet[Load, str]:
    """Gives the origins of the files that take turns with this one: they came before its earlier version too."""
    before = Load.objects.filter(COUNTING, project_key=load.project_key, pk__lt=first.pk)
    return (before.filter(date=load.date) if first.date == load.date else before).values_list("origin", flat=True)
