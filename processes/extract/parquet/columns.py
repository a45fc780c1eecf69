"""Gives Parquet's columns the types that rows have here. What none of those holds exactly becomes text."""

import uuid
import zoneinfo
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from processes.extract.field import MAX_PRECISION
from processes.extract.typed_rows import json_text
from processes.extract.values.text import as_text

PLACES_OF_UNIT = {"s": 0, "ms": 3, "us": 6, "ns": 9}
UINT64_DIGITS = 20
types = pa.types


def plain_columns(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """Yield a column with its name or, as in JSON, `a.b` for each member of a struct."""
    if types.is_struct(column.type):
        for member, values in zip(column.type, column.flatten(), strict=True):
            yield from plain_columns(f"{name}.{member.name}", values)
    else:
        yield name, _plain(column)


def _plain(column: pa.Array) -> pa.Array:
    kind = column.type
    if isinstance(kind, pa.UuidType):
        return pa.array([each and str(uuid.UUID(bytes=each)) for each in column.storage.to_pylist()], pa.string())
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(column.storage)
    if types.is_dictionary(kind):
        return _plain(column.dictionary_decode())
    if types.is_nested(kind):
        return json_text(_nested_values(column))
    if types.is_integer(kind):
        return column.cast(pa.decimal128(UINT64_DIGITS, 0) if kind == pa.uint64() else pa.int64())
    if types.is_floating(kind) and kind != pa.float64():
        # By way of its shortest text, 0.1 stays 0.1.
        return column.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    if types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.decimal128(min(kind.precision, MAX_PRECISION), min(kind.scale, MAX_PRECISION)))
        return as_text(column)
    if types.is_duration(kind):
        places, counts = PLACES_OF_UNIT[kind.unit], column.cast(pa.int64()).to_pylist()
        seconds = [None if count is None else Decimal(count).scaleb(-places) for count in counts]
        return pa.array(seconds, pa.decimal128(MAX_PRECISION, places))
    if types.is_temporal(kind):
        return _moments(column)
    if types.is_large_string(kind) or types.is_string_view(kind):
        return column.cast(pa.string())
    if types.is_large_binary(kind) or types.is_binary_view(kind) or types.is_fixed_size_binary(kind):
        return column.cast(pa.binary())
    return column


def _moments(column: pa.Array) -> pa.Array:
    """Cast to days or microseconds. Nanoseconds, and years outside 1 to 9999, make the column text."""
    kind, zone = column.type, getattr(column.type, "tz", None)
    with suppress(pa.ArrowInvalid):
        if types.is_time(kind):
            return column.cast(pa.time64("us"))
        plain = column.cast(pa.date32() if types.is_date(kind) else pa.timestamp("us"))
        days = plain.cast(pa.date32(), safe=False)
        if not pc.any(pc.or_(pc.less(days, date.min), pc.greater(days, date.max))).as_py():
            return plain.cast(pa.timestamp("us", _named(zone))) if zone else plain
    text = (column.cast(pa.timestamp(kind.unit)) if zone else column).cast(pa.string())
    # Values that need no more digits are spelled as in the batches that did not become text.
    text = pc.replace_substring_regex(pc.replace_substring_regex(text, r"(\.\d{6})000$", r"\1"), r"\.0+$", "")
    return pc.binary_join_element_wise(text, "+00:00", "") if zone else text


def _named(zone: str) -> str:
    """A zone that is only an offset, such as +02:00, becomes UTC. The moments stay the same."""
    try:
        return zoneinfo.ZoneInfo(zone).key
    except (KeyError, ValueError, OSError):
        return "UTC"


def _nested_values(column: pa.Array) -> list[object]:
    """Give a column's values as Python's, with each innermost one as it would be in a column of its own."""
    kind = column.type
    if not types.is_nested(kind):
        plain = _plain(column)
        return list((as_text(plain) if types.is_temporal(plain.type) else plain).to_pylist())
    are_there = column.is_valid().to_pylist()
    if types.is_struct(kind):
        members = zip(*map(_nested_values, column.flatten()), strict=True)
        names = [member.name for member in kind]
        return [
            dict(zip(names, row, strict=True)) if is_there else None
            for row, is_there in zip(members, are_there, strict=True)
        ]
    if types.is_map(kind):
        entries = column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        return [_as_object(each) if isinstance(each, list) else None for each in _nested_values(entries)]
    items = iter(_nested_values(column.flatten()))
    lengths = pc.list_value_length(column).to_pylist()
    return [None if length is None else [next(items) for _ in range(length)] for length in lengths]


def _as_object(entries: list[dict[str, object]]) -> object:
    """A map is an object, unless its keys repeat or are no text. Then it is a list of pairs."""
    pairs = [tuple(entry.values()) for entry in entries]
    keys = {key for key, _ in pairs if isinstance(key, str)}
    return {key: value for key, value in pairs} if len(keys) == len(pairs) else pairs  # noqa: C416
