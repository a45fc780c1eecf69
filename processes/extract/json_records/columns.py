"""Turns objects into Arrow columns. Nested objects give `a.b`, and arrays stay JSON text."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from types import NoneType

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from exports.common.errors import DataError
from processes.extract.contract import Limits
from processes.extract.field import MAX_PRECISION, NUMBERS
from processes.extract.headers import check_width, distinct, fold
from processes.extract.json_records.parents import PARENTS, ROOT, WRAPPER, DeclaredNames
from processes.extract.json_records.scanner import JsonObject, Number
from processes.extract.settings import CommonSettings
from processes.extract.values.text import offsets_of, text_bytes

ENCODER = msgspec.json.Encoder(enc_hook=lambda number: msgspec.Raw(number.encode()))
NOTHING: JsonObject = {}


class Columns:
    """Makes batches of one input's objects. A key keeps its column's name from one batch to the next."""

    def __init__(self, layout: CommonSettings, limits: Limits) -> None:
        self._limits = limits
        self._fields = {fold(field.source or name): field for name, field in layout.fields.items()}
        # By the keys that lead to a column, its name.
        self._names: dict[tuple[str, ...], str] = {}
        self._outer_names: dict[tuple[str, ...], str] = {}
        self._declared = DeclaredNames(layout)

    @property
    def own_names(self) -> list[str]:
        """The columns that the records themselves have had so far."""
        return list(self._names.values())

    @property
    def has_outer_values(self) -> bool:
        return any(self._outer_names.values())

    @property
    def is_positional(self) -> bool:
        return ("$0",) in self._names

    def batch(self, records: Sequence[JsonObject]) -> pa.RecordBatch:
        """Make the records' columns, with those of the objects around them in front."""
        found = list(self._flatten(records, ()))
        own = {self._name(path): (values, kinds) for path, values, kinds in found if path[0] not in (PARENTS, WRAPPER)}
        outer = {
            self._outer_name(path): (values, kinds) for path, values, kinds in found if path[0] in (PARENTS, WRAPPER)
        }
        return pa.record_batch({name: self._array(name, *column) for name, column in (outer | own).items() if name})

    def _flatten(
        self, records: Sequence[JsonObject], parents: tuple[str, ...]
    ) -> Iterator[tuple[tuple[str, ...], list[object], set[type]]]:
        """Yield each column's keys, its values and their Python types."""
        keys = dict.fromkeys(chain.from_iterable(records))
        check_width(len(keys), self._limits)
        for key in keys:
            values = [record.get(key) for record in records]
            kinds = set(map(type, values)) - {NoneType}
            if dict not in kinds:
                yield (*parents, key), values, kinds
                continue
            if kinds != {dict} or not any(values):
                yield (*parents, key), [None if type(value) is dict else value for value in values], kinds - {dict}
            yield from self._flatten([value if type(value) is dict else NOTHING for value in values], (*parents, key))

    def _name(self, path: tuple[str, ...]) -> str:
        if path not in self._names:
            check_width(len(self._names) + 1, self._limits)
            name = ".".join(path) or f"${len(self._names)}"
            if name in self._outer_names.values():
                raise DataError(
                    f"Both the records and the object around them have a value {name!r}. "
                    f"Declare a field with the `source` {ROOT + name!r} for the outer one."
                )
            self._names[path] = distinct([*self._names.values(), name])[-1] if name in self._names.values() else name
        return self._names[path]

    def _outer_name(self, path: tuple[str, ...]) -> str:
        """Name a value around the records by its path, from the root if they have that name. Empty to leave it out."""
        if path not in self._outer_names:
            name = ".".join(path[1:])
            if fold(name) in map(fold, self._names.values()) or fold(ROOT + name) in self._declared.all:
                name = ROOT + name
            is_kept = len(path) > 1 and (path[0] == PARENTS or self._declared.reached_by(name))
            check_width(len(self._names) + len(self._outer_names), self._limits)
            self._outer_names[path] = name if is_kept else ""
        return self._outer_names[path]

    def _array(self, name: str, values: list[object], kinds: set[type]) -> pa.Array:
        """Make a column of the type that its values share. Mixed values become text."""
        if not kinds:
            return pa.nulls(len(values))
        if kinds == {str}:
            return pa.array(values, pa.string())
        if kinds == {bool}:
            return pa.array(values, pa.bool_())
        if kinds == {int}:
            with suppress(OverflowError):
                return pa.array(values, pa.int64())
        field = self._fields.get(fold(name))
        is_numeric = field is not None and field.type in NUMBERS
        if field and is_numeric and (field.decimal_separator == "," or field.type == "integer"):
            # JSON's point is a decimal point, whatever the field says of numbers that come as text.
            mark = field.decimal_separator or "."
            values = [_unambiguous(value, mark) if type(value) is Number else value for value in values]
        if kinds <= {Number, str}:
            text = pa.array(values, pa.string())
        else:
            text = pa.array([_text(value) for value in values], pa.string())
        return _as_decimals(text) if kinds <= {int, Number} and field is None else text


def depth_of(record: JsonObject) -> int:
    """Count the levels of objects and arrays, without recursion."""
    level: list[JsonObject | list[object]] = [record]
    depth = 0
    while level:
        depth += 1
        inner = chain.from_iterable(value.values() if isinstance(value, dict) else value for value in level)
        level = [value for value in inner if isinstance(value, dict | list)]
    return depth


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else ENCODER.encode(value).decode()


def _unambiguous(number: str, mark: str) -> str:
    """Write a number with the field's decimal mark. 1.000 gets a fourth place, so that it cannot be a thousand."""
    return number.replace(".", mark) + "0" * (mark == "." and number[-4:-3] == "." and number[-3:].isdigit())


def _as_decimals(text: pa.Array) -> pa.Array:
    """Cast numbers to the decimal type that holds them all. If none does, they stay text."""
    data = text_bytes(text)
    plain = text
    if b"e" in data or b"E" in data:
        if pc.any(pc.match_substring_regex(text, r"[eE][-+]?0*[1-9]\d\d")).as_py():
            return text
        plain = pa.array([number and f"{Decimal(number):f}" for number in text.to_pylist()], pa.string())
    lengths = np.diff(offsets_of(plain))
    points = pc.find_substring(plain, ".").fill_null(-1).to_numpy()
    scale = int(np.where(points < 0, 0, lengths - points - 1).max())
    signs = pc.starts_with(plain, "-").fill_null(False).to_numpy(zero_copy_only=False)
    whole_digits = int((np.where(points < 0, lengths, points) - signs).max())
    return plain.cast(pa.decimal128(MAX_PRECISION, scale)) if whole_digits + scale <= MAX_PRECISION else text
