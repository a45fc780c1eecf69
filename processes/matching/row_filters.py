"""Applies a filter to whole columns of rows."""

import functools
import math
from collections.abc import Iterable, Sequence
from datetime import datetime, time
from decimal import Context, Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.errors import DataError
from exports.common.shapes import BOOLEANS, NUMBER, nearest
from processes.matching.conditions import Condition

COMPARISONS = {"eq": pc.equal, "gt": pc.greater, "ge": pc.greater_equal, "lt": pc.less, "le": pc.less_equal}
TEXT_TESTS = {"in": pc.match_substring, "sw": pc.starts_with, "ew": pc.ends_with}
# Wide enough for any number in text that is compared as a number.
WIDE = pa.decimal256(76, 38)
PLAIN_NUMBER = r"^[-+]?([0-9]{1,38}(\.[0-9]{0,38})?|\.[0-9]{1,38})$"
EXACT = Context(prec=400)


def excluded_rows(groups: Sequence[Sequence[Condition]], batch: pa.RecordBatch) -> pa.BooleanArray:
    met = (functools.reduce(pc.and_, (_matches(condition, batch) for condition in group)) for group in groups)
    return _any(met, batch.num_rows)


def _any(masks: Iterable[pa.Array], length: int) -> pa.Array:
    return functools.reduce(pc.or_, (mask.fill_null(False) for mask in masks), pa.repeat(False, length))


def _matches(condition: Condition, batch: pa.RecordBatch) -> pa.Array:
    column = _column(condition.attribute, batch)
    is_text = pa.types.is_string(column.type) or not condition.compares
    masks = [column.is_null()] if None in condition.values else []
    values = [value for value in condition.values if value is not None]
    try:
        masks += (_match_text if is_text else _match_typed)(condition, column, values)
    except (ValueError, pa.ArrowNotImplementedError):
        raise DataError(
            f"The filter at position {condition.position} cannot compare the column {condition.attribute!r}, "
            f"of type {column.type}, with {', '.join(map(repr, values[:5]))}."
        ) from None
    matches = _any(masks, len(column))
    return pc.invert(matches) if condition.negated else matches


def _column(name: str, batch: pa.RecordBatch) -> pa.Array:
    names = batch.schema.names
    # Databases differ in the letter case that they give to column names.
    found = [name] if name in names else [other for other in names if other.lower() == name.lower()]
    if len(found) != 1:
        raise DataError(f"The filter names the column {name!r}, which the rows do not have. {nearest(name, names)}")
    return batch.column(found[0])


def _match_text(condition: Condition, column: pa.Array, values: list[str]) -> list[pa.Array]:
    column = column.cast(pa.string())
    if condition.operator == "re":
        return [pc.match_substring_regex(column, value, ignore_case=not condition.case_sensitive) for value in values]
    if not condition.case_sensitive:
        column, values = pc.utf8_lower(column), pc.utf8_lower(pa.array(values, pa.string())).to_pylist()
    if condition.operator == "eq":
        # An empty value is how people write "has no value".
        return [pc.is_in(column.fill_null(""), pa.array(values, pa.string()))]
    if condition.operator in TEXT_TESTS:
        return [TEXT_TESTS[condition.operator](column, value) for value in values]
    return [_order_text(condition.operator, column, value) for value in values]


def _order_text(operator: str, column: pa.Array, value: str) -> pa.Array:
    as_text = COMPARISONS[operator](column, value)
    if not NUMBER.fullmatch(value):
        return as_text
    numbers = pc.if_else(pc.match_substring_regex(column, PLAIN_NUMBER), column, None).cast(WIDE)
    return pc.coalesce(_compare_exactly(operator, numbers, Decimal(value)), as_text)


def _match_typed(condition: Condition, column: pa.Array, values: list[str]) -> list[pa.Array]:
    return [_compare(condition.operator, column, value.strip()) for value in values]


def _compare(operator: str, column: pa.Array, value: str) -> pa.Array:
    kind = column.type
    if not value and operator == "eq":
        return column.is_null()
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        if not NUMBER.fullmatch(value):
            raise ValueError(value)
        return _compare_exactly(operator, column, Decimal(value))
    other: Any = value
    if pa.types.is_floating(kind):
        other = float(value)
    elif pa.types.is_boolean(kind):
        other = pa.scalar(str(BOOLEANS.get(value.lower(), value))).cast(kind)
    elif pa.types.is_time(kind):
        other = time.fromisoformat(value)
    elif pa.types.is_temporal(kind):
        other = datetime.fromisoformat(value)
        zone = getattr(kind, "tz", None)
        # A time with no zone is read on the column's own clock.
        if zone and other.tzinfo is None:
            column = pc.local_timestamp(column)
        elif not zone:
            column = column.cast(pa.timestamp("us", "UTC" if other.tzinfo else None))
    return COMPARISONS[operator](column, other)


def _compare_exactly(operator: str, column: pa.Array, value: Decimal) -> pa.Array:
    """Moves the value to the nearest one that the column's type holds, on the side that keeps the answer."""
    is_decimal = pa.types.is_decimal(column.type)
    scale = column.type.scale if is_decimal else 0
    units = value.scaleb(scale, EXACT)
    bound = math.ceil(units) if operator in ("ge", "lt") else math.floor(units)
    is_too_wide = abs(bound) >= (10**column.type.precision if is_decimal else 2**63)
    if is_too_wide or (operator == "eq" and bound != units):
        answer = operator != "eq" and (bound > 0) == (operator in ("lt", "le"))
        return pc.and_(column.is_valid(), answer)
    other = pa.scalar(Decimal(bound).scaleb(-scale, EXACT), column.type) if is_decimal else bound
    return COMPARISONS[operator](column, other)
