"""Splits a query into ranges of a column. All sorting and comparing is the source database's own."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa

from exports.common.errors import DataError
from exports.common.shapes import nearest
from exports.databases.columns import find_name
from exports.databases.connecting import connect
from exports.databases.contract import Database, Range
from exports.databases.reading import stream
from exports.databases.result_types import to_batches
from exports.databases.sessions.base import Session
from exports.databases.sql_text import subquery

BOUND_PARSERS: dict[str, Callable[[str], object]] = {
    "decimal": Decimal,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "bytes": bytes.fromhex,
}
# A range of this many rows may be held in memory whole.
SMALL_RANGE = 50_000


def ranges(database: Database, sql: str, column: str, size: int, parameters: Sequence[object] = ()) -> Iterator[Range]:
    """Splits a query into ranges of `size` rows, or more where rows share a value. Nulls come last, in one range."""
    with connect(database, "query") as session:
        name, _ = _column(session, sql, column, parameters)
        order = session.dialect.sortable(name)
        grouped = f"SELECT {name}, COUNT(*) AS automator_rows FROM {subquery(sql)} GROUP BY {name} ORDER BY {order}"
        result = stream(session, grouped, parameters)
        type = result.types[0]
        if type is not None and pa.types.is_floating(type) and not session.dialect.compares_floats_exactly:
            raise DataError(f"{column!r} is a floating-point column, which cannot be split exactly. Choose another.")
        is_integer = type == pa.int64() and not result.types_are_hints
        low = high = None
        rows = nulls = 0
        for chunk in result.chunks:
            for value, count in chunk:
                if value is None:
                    nulls = int(count)
                    continue
                # Times that differ in digits which are not read come as one value, and must stay together.
                if rows >= size and value != high:
                    yield _range(low, high, rows, column)
                    low, rows = None, 0
                high = int(value) if is_integer else value
                low, rows = high if low is None else low, rows + int(count)
        if rows:
            yield _range(low, high, rows, column)
        if nulls:
            yield Range(None, None, True, nulls)


def query_range(
    database: Database,
    sql: str,
    column: str,
    range: Range,
    parameters: Sequence[object] = (),
    schema: pa.Schema | None = None,
) -> Generator[pa.RecordBatch, None, None]:
    """Streams the rows of one range. Close the generator to free its connection before the end.

    Pass the whole query's `query_schema`, or each range gets the types that suit its own values.
    """
    with connect(database, "query") as session:
        name, scale = _column(session, sql, column, parameters)
        where, bounds = f"{name} IS NULL", list[object]()
        if not range.nulls:
            tests = _tests(range, *session.dialect.unread_part(scale))
            where = f"{' AND '.join(f'{name} {test} ?' for test in tests)} ORDER BY {session.dialect.sortable(name)}"
            bounds = list(tests.values())
        within = f"SELECT * FROM {subquery(sql)} WHERE {where}"
        yield from to_batches(stream(session, within, [*parameters, *bounds], range.count > SMALL_RANGE), schema)


def _tests(range: Range, before: timedelta, after: timedelta) -> dict[str, object]:
    """The comparisons that select a range. Those of times take in all the stored values that are read as its ends."""
    low, high = (BOUND_PARSERS[range.kind](str(bound)) if range.kind else bound for bound in (range.low, range.high))
    if not (after and isinstance(low, datetime | time) and isinstance(high, datetime | time)):
        return {">=": low, "<=": high}
    tests: dict[str, object] = {">=": low}
    # Nothing lies beyond the first and the last time that there is.
    with suppress(OverflowError):
        tests[">="] = _shifted(low, -before)
    with suppress(OverflowError):
        tests["<"] = _shifted(high, after)
    return tests


def _shifted(moment: datetime | time, by: timedelta) -> datetime | time:
    if isinstance(moment, datetime):
        return moment + by
    return (datetime.combine(date.max if by > timedelta(0) else date.min, moment) + by).time()


def _column(session: Session, sql: str, column: str, parameters: Sequence[object]) -> tuple[str, int | None]:
    """The partition column as SQL names it in the subquery, and its scale. Raises if the query lacks it."""
    result = session.select(f"SELECT * FROM {subquery(sql)} WHERE 1 = 0", list(map(session.dialect.bound, parameters)))
    list(result.chunks)
    session.rollback()
    name = find_name(column, result.names)
    if name is None:
        raise DataError(f"The query has no column {column!r} to partition by. {nearest(column, result.names)}")
    return f"q.{session.dialect.quote(name)}", dict(zip(result.names, result.scales, strict=False)).get(name)


def _range(low: object, high: object, count: int, column: str) -> Range:
    """A range whose bounds JSON can hold."""
    if isinstance(low, int | float | str) and isinstance(high, int | float | str):
        return Range(low, high, False, count)
    kind = type(low).__name__.lower()
    if type(low) is not type(high) or kind not in BOUND_PARSERS:
        raise DataError(f"The values of {column!r} are not all of one type that has an order. Choose another column.")
    low, high = (bound.hex() if isinstance(bound, bytes) else str(bound) for bound in (low, high))
    return Range(low, high, False, count, kind)
