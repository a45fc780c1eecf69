"""Compares each load's total with the median of recent loads."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa

from exports.common.errors import DataError
from processes.staging import FILE
from processes.transform.columns import ColumnScope
from processes.transform.engine import Engine
from processes.transform.expressions import bind_total
from processes.transform.settings import Check
from processes.transform.syntax import quote
from processes.transform.total_checks import show_total

FEWEST_LOADS = 5


@dataclass(frozen=True)
class Nearness:
    file: str
    # None outside a job.
    load: int | None
    total: Decimal | None
    passed: bool
    message: str


def check_usual(engine: Engine, scope: ColumnScope, check: Check, recent: Sequence[Decimal]) -> Iterator[Nearness]:
    """Judge each load that has not been delivered before. The members of an archive are one load."""
    loads, files = scope.context.loads, scope.stage.files
    numbers = [load.number for load in loads] or list(range(len(files)))
    # Each load goes by the index of its first file.
    first_files = {number: index for index, number in reversed(list(enumerate(numbers)))}
    first_of = pa.array([first_files[number] for number in numbers], pa.int32())
    total = bind_total(engine, check.total or "", scope.sample(), empty_sum_is_zero=True)
    [[of_no_rows]] = engine.fetch(f"SELECT {total.sql} FROM rows", rows=iter([next(scope.numbered(total.columns))]))
    rows = (batch.set_column(0, FILE, first_of.take(batch[FILE])) for batch in scope.numbered(total.columns))
    values = {
        row[0]: row[1] for row in engine.fetch(f"SELECT {quote(FILE)}, {total.sql} FROM rows GROUP BY 1", rows=rows)
    }
    for index in sorted(first_files.values()):
        if not loads or loads[index].is_new:
            value, name = _number(values.get(index, of_no_rows)), files[index].name
            passed, rest = _compare(value, recent, check.near_usual or "")
            message = f"{name}: {check.total} is {show_total(value)}, {rest}"
            yield Nearness(name, loads[index].number if loads else None, value, passed, message)


def _number(value: object) -> Decimal | None:
    if value is not None and (isinstance(value, bool) or not isinstance(value, int | float | Decimal)):
        raise DataError("near_usual needs a total that is a number.")
    number = None if value is None else Decimal(show_total(value))
    return number if number is not None and number.is_finite() else None


def _compare(value: Decimal | None, recent: Sequence[Decimal], share: str) -> tuple[bool, str]:
    if len(recent) < FEWEST_LOADS:
        return True, f"and it takes {FEWEST_LOADS} earlier loads to know what is usual. So far there are {len(recent)}."
    median = statistics.median(recent)
    passed = value is not None and abs(value - median) * 100 <= abs(median) * Decimal(share.rstrip(" %"))
    usual = f"{share} of {show_total(median)}, the median of the last {len(recent)} loads."
    return passed, f"which is within {usual}" if passed else f"but it must be within {usual}"
