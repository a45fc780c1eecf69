"""Pairs the rows of two sides one to one, the closest first.

Two rows can pair if they are in the same group, and each of their measures differs by no more than its tolerance. All
such pairs are put in order: by the first measure's difference, then the next one's, then the input's row, and then the
other's. Each is taken in turn, unless one of its rows already is. The steps below give just that, without listing them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from processes.transform.crowds import pair_crowd

Numbers = NDArray[Any]
# The numbers of some rows of the input, and of their partners.
Pairs = tuple[Numbers, Numbers]

# A group with more candidates than this for each of its rows is a crowd, whose pairs are searched for and not listed.
CROWDED = 24
CANDIDATES_AT_ONCE = 500_000


@dataclass(frozen=True)
class Candidates:
    """Rows of both sides. They are numbered through, the input's first, and stand in that order."""

    rows: Numbers
    is_other: Numbers
    # Small whole numbers, equal where the keys are.
    groups: Numbers
    # Whole numbers. Those too large for 64 bits are Python's.
    measures: Sequence[Numbers]

    def only(self, chosen: Numbers) -> "Candidates":
        measures = [measure[chosen] for measure in self.measures]
        return Candidates(self.rows[chosen], self.is_other[chosen], self.groups[chosen], measures)

    def sizes(self) -> tuple[Numbers, Numbers]:
        """Count, for each row, the rows that its group has on either side."""
        length = int(self.groups.max(initial=0)) + 1
        ours, theirs = (np.bincount(self.groups[side], minlength=length) for side in (~self.is_other, self.is_other))
        return ours.astype(np.int32)[self.groups], theirs.astype(np.int32)[self.groups]


def pair_up(candidates: Candidates, tolerances: Sequence[int]) -> Iterator[Pairs]:
    """Yield the pairs, some at a time."""
    ours, theirs = candidates.sizes()
    is_couple = (ours == 1) & (theirs == 1)
    rest = candidates.only((ours > 0) & (theirs > 0) & ~is_couple)
    del ours, theirs
    yield _couples(candidates, is_couple, tolerances)
    # What is done with is let go of at once, since memory is what limits the number of rows.
    del candidates
    left, right = _equal(rest)
    yield rest.rows[left], rest.rows[right]
    if tolerances:
        is_open = np.ones(len(rest.rows), bool)
        is_open[left] = is_open[right] = False
        rest = rest.only(is_open)
        rest = rest.only(np.minimum(*rest.sizes()) > 0)
        rest = rest.only(_sorting([rest.groups]))
        yield from _near(rest, tolerances)


def _couples(candidates: Candidates, is_couple: Numbers, tolerances: Sequence[int]) -> Pairs:
    """Pair the groups of one row a side, which need no sorting."""
    left, right = (np.flatnonzero(is_couple & side) for side in (~candidates.is_other, candidates.is_other))
    of_group = np.empty(int(candidates.groups.max(initial=0)) + 1, np.int64)
    of_group[candidates.groups[right]] = right
    left, right = _within(candidates, left, of_group[candidates.groups[left]], tolerances)
    return candidates.rows[left], candidates.rows[right]


def _within(candidates: Candidates, left: Numbers, right: Numbers, tolerances: Sequence[int]) -> Pairs:
    for measure, tolerance in zip(candidates.measures, tolerances, strict=True):
        is_near = abs(measure[left] - measure[right]) <= tolerance
        left, right = left[is_near], right[is_near]
    return left, right


def _equal(candidates: Candidates) -> Pairs:
    """Find the places of the pairs that do not differ at all: first with first, second with second, and so on."""
    columns = [candidates.groups, *candidates.measures]
    order = _sorting(columns)
    is_first = np.arange(len(order)) == 0
    for column in (column[order] for column in columns):
        is_first[1:] |= column[1:] != column[:-1]
    # Each run of equal rows has the input's, and then the other's.
    runs, starts = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
    is_other = candidates.is_other[order]
    ours = np.bincount(runs[~is_other], minlength=len(starts))
    places = np.flatnonzero(is_other)
    partners = places - ours[runs[places]]
    is_paired = partners < (starts + ours)[runs[places]]
    return order[partners[is_paired]], order[places[is_paired]]


def _sorting(columns: Sequence[Numbers]) -> Numbers:
    """Give the order of rows by these columns, in which ties stay.

    numpy sorts plain numbers several times as fast as it finds their order. So, from the last column on, as many as fit
    are packed into one number together with the row's place.
    """
    count = len(columns[0])
    order = places = np.arange(count)
    packed, room = places, count
    for column in reversed(columns) if count else ():
        digits = column - column.min()
        digits //= int(np.gcd.reduce(digits)) or 1
        if (int(digits.max()) + 1) * count >= 2**63:
            digits = np.unique(digits, return_inverse=True)[1]
        span = int(digits.max()) + 1
        if room * span >= 2**63:
            order, packed, room = order[np.sort(packed) % count], places, count
        packed, room = packed + digits.astype(np.int64, copy=False)[order] * room, room * span
    return order[np.sort(packed) % max(count, 1)]


def _near(candidates: Candidates, tolerances: Sequence[int]) -> Iterator[Pairs]:
    """Pair rows that differ, which come group by group. Each is searched along its most telling measure."""
    if not len(candidates.rows):
        return
    groups = np.cumsum(np.diff(candidates.groups, prepend=candidates.groups[0]) != 0)
    left, right = np.flatnonzero(~candidates.is_other), np.flatnonzero(candidates.is_other)
    bands = [_band(groups, *each, left, right) for each in zip(candidates.measures, tolerances, strict=True)]
    costs = np.array([np.bincount(groups[left], counts) for _, _, counts in bands])
    is_crowd = costs.min(axis=0) > CROWDED * np.bincount(groups)
    for number, (others, starts, counts) in enumerate(bands):
        chosen = np.flatnonzero(((costs.argmin(axis=0) == number) & ~is_crowd)[groups[left]])
        for some in _in_whole_groups(chosen, groups[left[chosen]], counts[chosen]):
            firsts = np.cumsum(counts[some]) - counts[some]
            places = np.repeat(starts[some] - firsts, counts[some]) + np.arange(counts[some].sum())
            near = _within(candidates, np.repeat(left[some], counts[some]), others[places], tolerances)
            yield _closest_first(candidates, *near)
    for group in np.flatnonzero(is_crowd):
        crowd = candidates.only(np.arange(*np.searchsorted(groups, [group, group + 1])))
        points = list(zip(*(measure.tolist() for measure in crowd.measures), strict=True))
        pairs = np.array(list(pair_crowd(points, int((~crowd.is_other).sum()), tolerances)), np.int64).reshape(-1, 2)
        yield crowd.rows[pairs[:, 0]], crowd.rows[pairs[:, 1]]


def _band(
    groups: Numbers, measure: Numbers, tolerance: int, left: Numbers, right: Numbers
) -> tuple[Numbers, Numbers, Numbers]:
    """Sort the other's rows by group and measure. Say where those near each of the input's start, and how many."""
    values, ranks = np.unique(measure, return_inverse=True)
    offsets = groups * (len(values) + 1)
    others = right[np.argsort((offsets + ranks)[right])]
    line = (offsets + ranks)[others]
    lowest, beyond = np.searchsorted(values, values - tolerance), np.searchsorted(values, values + tolerance, "right")
    starts, ends = (np.searchsorted(line, offsets[left] + each[ranks[left]]) for each in (lowest, beyond))
    return others, starts, ends - starts


def _in_whole_groups(places: Numbers, groups: Numbers, counts: Numbers) -> list[Numbers]:
    """Cut between groups, so that each part has about CANDIDATES_AT_ONCE."""
    before = (np.cumsum(counts) - counts)[np.searchsorted(groups, groups)]
    return np.split(places, np.flatnonzero(np.diff(before // CANDIDATES_AT_ONCE)) + 1)


def _closest_first(candidates: Candidates, left: Numbers, right: Numbers) -> Pairs:
    order = _sorting([*(abs(measure[left] - measure[right]) for measure in candidates.measures), left, right])
    is_taken, taken = bytearray(len(candidates.rows)), []
    for some in np.array_split(order, len(order) // CANDIDATES_AT_ONCE + 1):
        for number, one, other in zip(some.tolist(), left[some].tolist(), right[some].tolist(), strict=True):
            if not (is_taken[one] or is_taken[other]):
                is_taken[one] = is_taken[other] = True
                taken.append(number)
    return candidates.rows[left[taken]], candidates.rows[right[taken]]
