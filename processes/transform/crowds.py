"""Pairs a crowd: rows with equal keys, so many of which are near each other that their pairs cannot be listed.

Two rows that are each other's closest are a pair, whatever else is taken. Going from any row to its closest, and from
that to its own, soon ends at two such. A tree of each side finds the closest without looking at them all.
"""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush

# A row's measures.
Point = tuple[int, ...]


def pair_crowd(points: Sequence[Point], count: int, tolerances: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Yield the places of the paired points. The first `count` are the input's."""
    ours, theirs = _Tree(points, range(count), tolerances), _Tree(points, range(count, len(points)), tolerances)
    for start in range(count):
        chain = [start] if start in ours.leaves else []
        while chain:
            row = chain[-1]
            own, opposite = (ours, theirs) if row < count else (theirs, ours)
            closest = opposite.closest(points[row])
            if closest is None:
                own.remove(chain.pop())
            elif len(chain) > 1 and closest == chain[-2]:
                own.remove(chain.pop())
                opposite.remove(chain.pop())
                yield min(row, closest), max(row, closest)
            else:
                chain.append(closest)


class _Box:
    """One row, or two boxes: the least and the greatest of their measures, and their first row."""

    __slots__ = ("first", "high", "low", "parent", "parts")

    def __init__(self, point: Point = (), row: int = 0, parts: "Sequence[_Box]" = ()) -> None:
        self.low = self.high = point
        self.first = row
        self.parent: _Box | None = None
        self.parts = list(parts)
        for part in parts:
            part.parent = self

    def fit(self) -> bool:
        """Shrink to the parts. Tells whether that changed anything."""
        one, other = self.parts
        before = self.low, self.high, self.first
        self.low, self.high = tuple(map(min, one.low, other.low)), tuple(map(max, one.high, other.high))
        self.first = min(one.first, other.first)
        return before != (self.low, self.high, self.first)


class _Tree:
    """The rows of one side that are not yet taken."""

    def __init__(self, points: Sequence[Point], rows: range, tolerances: Sequence[int]) -> None:
        self.points, self.tolerances = points, tolerances
        self.leaves = {row: _Box(points[row], row) for row in rows}
        self.top = [self._build(list(rows), len(tolerances) - 1)]

    def _build(self, rows: list[int], measure: int) -> _Box:
        """Halve by the later measures until each fits within its tolerance, and from there on by the first.

        So a search meets only a few strips, and in each a box that reaches into the tolerance has a row there.
        """
        if len(rows) == 1:
            return self.leaves[rows[0]]
        points = self.points
        while measure > 0:
            rows.sort(key=lambda row: points[row][measure])
            if points[rows[-1]][measure] - points[rows[0]][measure] > 2 * self.tolerances[measure]:
                break
            measure -= 1
        if measure == 0:
            rows.sort(key=lambda row: (points[row], row))
            measure = -1
        half = len(rows) // 2
        box = _Box(parts=[self._build(rows[:half], measure), self._build(rows[half:], measure)])
        box.fit()
        return box

    def closest(self, point: Point) -> int | None:
        """Find the closest row within the tolerances, and of several the first."""
        waiting: list[tuple[list[int], _Box]] = []
        boxes, tolerances = self.top, self.tolerances
        while True:
            for box in boxes:
                # No row of the box comes before this. For a box of one row it is exact.
                least = []
                for value, low, high, tolerance in zip(point, box.low, box.high, tolerances):  # noqa: B905
                    gap = low - value if value < low else value - high if value > high else 0
                    if gap > tolerance:
                        break
                    least.append(gap)
                else:
                    least.append(box.first)
                    heappush(waiting, (least, box))
            if not waiting:
                return None
            box = heappop(waiting)[1]
            if not (boxes := box.parts):
                return box.first

    def remove(self, row: int) -> None:
        """Take a row out. What shared a box with it takes that box's place."""
        leaf = self.leaves.pop(row)
        if (gone := leaf.parent) is None:
            self.top.clear()
            return
        gone.parts.remove(leaf)
        [heir], box = gone.parts, gone.parent
        heir.parent, places = box, box.parts if box else self.top
        places[places.index(gone)] = heir
        while box and box.fit():
            box = box.parent
