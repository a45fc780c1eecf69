"""What undoes an `update`, `upsert` or `replace`, for every format that has them."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from exports.common.taking_back import TakeBack
from exports.writers.matching import rows_changed

Values = tuple[object, ...]


class KeyedRow(NamedTuple):
    """A row as it is stored now, or as it was when it was displaced."""

    key: Values
    # In the delivered columns, and in the rest.
    values: Values
    others: Values
    # Whether the rest holds something that a new row would not have.
    has_note: bool
    # Whatever the format needs to find the row, or to write it again.
    handle: Any


@dataclass
class Reversal:
    """The changes that take a keyed delivery back, as the handles of rows."""

    # Stored rows to delete, in the order of the table.
    removed: list[Any] = field(default_factory=list)
    # Stored rows, each with the displaced one whose values it gets back. The last one changed comes first,
    # so that a unique index holds at each step, as it did on the way there.
    reset: list[tuple[Any, Any]] = field(default_factory=list)
    # Displaced rows to add again.
    returned: list[Any] = field(default_factory=list)
    # How many of the delivered rows this takes back.
    count: int = 0


def reversal_of(
    taken: TakeBack,
    delivered: Iterable[tuple[Values, Values]],
    stored: Iterable[KeyedRow],
    displaced: Iterable[KeyedRow],
    target: str,
) -> Reversal:
    """Works out the reversal from each delivered row's key and values, or raises ChangedSinceError."""
    ours: dict[Values, list[tuple[int, Values]]] = defaultdict(list)
    for position, (key, values) in enumerate(delivered):
        ours[key].append((position, values))
    before, now = (_by_key(row for row in rows if row.key in ours) for rows in (displaced, stored))
    reversal = Reversal()
    changed: list[int] = []
    for key, given in ours.items():
        old, rows = before.get(key, []), now.get(key, [])
        if taken.if_exists == "update" and not old:
            continue
        reversal.count += len(given)
        if old and taken.if_exists != "replace":
            position, values = given[-1]
            if len(rows) < len(old) or any(row.values != values for row in rows):
                changed.append(position)
            else:
                reversal.reset += _paired(rows, old)
        else:
            changed += _claim(given, rows, reversal.removed)
            reversal.returned += [row.handle for row in old]
    if changed:
        raise rows_changed(taken.rows, sorted(changed), target)
    reversal.removed.sort()
    reversal.reset.reverse()
    return reversal


def _by_key(rows: Iterable[KeyedRow]) -> dict[Values, list[KeyedRow]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.key].append(row)
    return groups


def _claim(given: list[tuple[int, Values]], rows: list[KeyedRow], removed: list[Any]) -> list[int]:
    """Adds one of a key's rows to `removed` for each that was delivered. Gives the positions of those that changed."""
    wanted = Counter(values for _, values in given)
    for row in reversed(rows):
        if wanted[row.values] and not row.has_note:
            wanted[row.values] -= 1
            removed.append(row.handle)
    lacking = []
    for position, values in given:
        if wanted[values]:
            wanted[values] -= 1
            lacking.append(position)
    has_gained_rows = any(row.values not in wanted for row in rows)
    return lacking or [position for position, _ in given if has_gained_rows]


def _paired(rows: list[KeyedRow], old: list[KeyedRow]) -> Iterator[tuple[Any, Any]]:
    """Pairs the rows of one key with what they were: by their other columns, and failing that in their order."""
    waiting: dict[Values, deque[int]] = defaultdict(deque)
    for index, row in enumerate(old):
        waiting[row.others].append(index)
    unpaired = []
    for row in rows:
        if waiting[row.others]:
            yield row.handle, old[waiting[row.others].popleft()].handle
        else:
            unpaired.append(row)
    left = sorted(index for indexes in waiting.values() for index in indexes)
    yield from ((row.handle, old[index].handle) for row, index in zip(unpaired, left, strict=False))
