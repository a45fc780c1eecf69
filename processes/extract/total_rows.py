"""Finds a row of totals among the data. Its label stands in a text column, so no conversion would catch it."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

LABEL = re.compile(
    r"\W*((grand |overall )?totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*)\b.{0,30}", re.IGNORECASE
)
# Notes may follow the totals.
LAST_ROWS = 3
REASON = "This is a totals row: its value is the sum of the rows above. Set `num_trailer_lines` to keep it out."


def could_be_total_row(others: Sequence[object]) -> bool:
    """Whether a row's cells other than its numbers are those of a total: one is a label, or all are empty."""
    return _has_label(others) or (bool(others) and all(map(_is_empty, others)))


def is_total_row(
    others: Sequence[object], numbers: Sequence[tuple[float | Decimal | None, float]], rows_above: int
) -> bool:
    """Whether a row adds up those above it. `numbers` pairs each of its numbers, or None, with the sum above.

    A firm may be called Total, and a small quantity may be the sum of those above by chance. So a row that is filled as
    data is, or that has no label, must add up in every number.
    """
    adds_up = [math.isclose(value, above, rel_tol=1e-12) for value, above in numbers if value]
    if rows_above < 2 or not any(adds_up) or not could_be_total_row(others):
        return False
    if not _has_label(others):
        return rows_above > 2 and all(adds_up)
    filled = [cell for cell in others if not _is_empty(cell)]
    if len(filled) == 1 and (len(others) > 1 or any(value is None for value, _ in numbers)):
        return True
    return all(adds_up) and not any(isinstance(cell, date) for cell in filled)


class TotalRowFinder:
    """Keeps the sums of one file's number columns, to tell a row that repeats them."""

    def __init__(self, numbers: Sequence[str]) -> None:
        self._sums = dict.fromkeys(numbers, 0.0)
        self._count = 0

    def faults(self, columns: Mapping[str, pa.Array]) -> dict[int, tuple[str, str]]:
        """Find a row of totals at a chunk's end, as a column and a reason by row. It needs each chunk in turn."""
        if not self._sums:
            return {}
        count = len(columns[next(iter(self._sums))])
        faults = {}
        for row in range(count - 1, max(count - LAST_ROWS, 0) - 1, -1):
            values = {name: columns[name][row].as_py() for name in self._sums}
            if any(value is not None for value in values.values()):
                others = [column[row].as_py() for name, column in columns.items() if name not in values]
                if could_be_total_row(others):
                    numbers = [(values[name], self._sums[name] + _sum(columns[name][:row])) for name in values]
                    faults = {row: ("", REASON)} if is_total_row(others, numbers, self._count + row) else {}
                break
        for name in self._sums:
            self._sums[name] += _sum(columns[name])
        self._count += count
        return faults


def _has_label(cells: Sequence[object]) -> bool:
    return any(isinstance(cell, str) and len(cell) < 100 and LABEL.fullmatch(cell.strip()) for cell in cells)


def _is_empty(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _sum(column: pa.Array) -> float:
    return float(pc.sum(column).as_py() or 0)
