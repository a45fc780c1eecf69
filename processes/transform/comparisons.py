"""Says how a column of the input is compared with that of another side, whose type may differ."""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa

from exports.common.casts import is_number
from exports.common.errors import DataError
from processes.transform.decimal_arithmetic import WIDEST

# Numbers of no known scale are read with places to spare, so that 1.5 is not rounded to a match.
SPARE_PLACES = 8
PLAIN_TYPES = {pa.date32(): "DATE", pa.float64(): "DOUBLE", pa.bool_(): "BOOLEAN", pa.time64("us"): "TIME"}


@dataclass(frozen=True)
class Measure:
    """A column whose values may differ by a tolerance, or are added up."""

    # DuckDB's type, to which both sides are cast.
    kind: str
    # In the last place of that type.
    tolerance: int = 0
    # The decimal places that the sides are known to have. None for dates and times.
    places: int | None = None


def cast(sql: str, own: pa.DataType, kind: str | None) -> str:
    """Write the cast of a value. One that cannot be read so is null, and a float is read as it is written."""
    if kind and kind.startswith("DECIMAL") and pa.types.is_floating(own):
        sql = f"CAST({sql} AS VARCHAR)"
    return f"TRY_CAST({sql} AS {kind})" if kind else sql


def key_type(name: str, one: pa.DataType, other: pa.DataType) -> str | None:
    """Give the type in which a key's two sides are equal or not. None where they have the same."""
    if one == other:
        return None
    typed = [each for each in (one, other) if not pa.types.is_string(each)]
    if all(map(is_number, typed)):
        return "DOUBLE" if pa.float64() in typed else _decimal(one, other)
    if all(map(_is_moment, typed)) and typed != [pa.date32()]:
        return _moment(typed)
    if pa.bool_() in typed and any(map(is_number, typed)):
        return "DOUBLE"
    if len(typed) == 1:
        return PLAIN_TYPES.get(typed[0], "BLOB")
    raise _unlike(name, one, other)


def measure_of(name: str, one: pa.DataType, other: pa.DataType, tolerance: Decimal | timedelta) -> Measure:
    """Text is read as what the tolerance is for: a number, or a date."""
    typed = [each for each in (one, other) if not pa.types.is_string(each)]
    if all(map(is_number, typed)) and isinstance(tolerance, Decimal):
        scale = _scale(one, other)
        return Measure(_decimal(one, other), int(Fraction(tolerance) * 10**scale), max(map(_places, (one, other))))
    kind = _moment(typed) if all(map(_is_moment, typed)) else "TIME" if all(map(pa.types.is_time, typed)) else None
    if kind and isinstance(tolerance, timedelta):
        return Measure(kind, tolerance // timedelta(microseconds=1))
    if kind and not tolerance:
        return Measure(kind)
    if kind:
        raise DataError(f"{name!r} holds dates or times, so its tolerance needs a unit, as in {tolerance}d or 30m.")
    if all(map(is_number, typed)):
        raise DataError(f"{name!r} holds numbers, so its tolerance is a number, such as 0.05.")
    if one == other or len(typed) == 1:
        raise DataError(f"{name!r} holds neither numbers nor dates, so it cannot have a tolerance. Make it a key.")
    raise _unlike(name, one, other)


def _is_moment(kind: pa.DataType) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def _moment(kinds: list[pa.DataType]) -> str:
    return "TIMESTAMPTZ" if any(getattr(kind, "tz", None) for kind in kinds) else "TIMESTAMP"


def _places(kind: pa.DataType) -> int:
    return int(getattr(kind, "scale", 0))


def _scale(*kinds: pa.DataType) -> int:
    is_exact = all(pa.types.is_integer(kind) or pa.types.is_decimal(kind) for kind in kinds)
    places = max(map(_places, kinds))
    return places if is_exact else max(places, min(places + SPARE_PLACES, WIDEST // 2))


def _decimal(*kinds: pa.DataType) -> str:
    return f"DECIMAL({WIDEST}, {_scale(*kinds)})"


def _unlike(name: str, one: pa.DataType, other: pa.DataType) -> DataError:
    ours, theirs = (
        "numbers" if is_number(each) else "dates" if _is_moment(each) else f"{PLAIN_TYPES.get(each, 'binary')} values"
        for each in (one, other)
    )
    return DataError(
        f"{name!r} has {ours.lower()} in the input and {theirs.lower()} on the other side. "
        "Give it the same type in both layouts."
    )
