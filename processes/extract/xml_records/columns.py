"""Turns elements into columns of text: `Parent.Child`, `Amt.@Ccy`, and JSON text for a child that repeats."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec
import pyarrow as pa

from processes.extract.contract import Limits
from processes.extract.headers import check_width, fold
from processes.extract.json_records.parents import ROOT, DeclaredNames
from processes.extract.settings import CommonSettings
from processes.extract.xml_records.elements import TEXT, Members, Value, add

# The level of the records' own columns, which come before those of any element around them.
OWN = -1


class Columns:
    """Learns the columns of a whole document, and then makes batches that have them all."""

    def __init__(self, layout: CommonSettings, limits: Limits) -> None:
        self._layout, self._limits = layout, limits
        self._declared = DeclaredNames(layout)
        fields = {fold(field.source or name) for name, field in layout.fields.items()}
        self._is_field = lru_cache(4096)(lambda name: fold(name) in fields)
        self.is_wanted = lru_cache(4096)(self._is_wanted)
        # By level, the columns so far, and whether each has had a value.
        self._seen: dict[int, dict[str, bool]] = {OWN: {}}

    @property
    def own_names(self) -> list[str]:
        return self._names(OWN)

    def of_record(self, name: str, value: Value) -> Members:
        """Flatten a record. Its own text is a column of its name."""
        members = value if isinstance(value, dict) else {TEXT: value} if value else {}
        flat: Members = {}
        for key, member in members.items():
            self._flatten(name if key == TEXT and name not in members else key, member, flat)
        return self._noted(OWN, flat)

    def of_ancestor(self, path: str, level: int, value: Value) -> Members:
        flat: Members = {}
        for key, member in (value if isinstance(value, dict) else {TEXT: value} if value else {}).items():
            self._flatten(path if key == TEXT else f"{path}.{key}", member, flat)
        return self._noted(level, flat)

    def batch(self, own: Sequence[Members], outer: Sequence[Members]) -> pa.RecordBatch:
        """Make the records' columns, followed by those of the elements around them."""
        columns = self._arrays(own, self.own_names)
        taken = set(map(fold, columns))
        names = [name for level in sorted(self._seen) if level != OWN for name in self._names(level)]
        # Neighbours share the very same values, which are made into text only once.
        shared = {id(values): values for values in outer}
        places = {key: place for place, key in enumerate(shared)}
        indexes = pa.array([places[id(values)] for values in outer], pa.int32())
        for name, values in self._arrays(list(shared.values()), names).items():
            columns[ROOT + name if fold(name) in taken else name] = values.take(indexes)
        return pa.record_batch(columns)

    def texts(self, flat: Members) -> dict[str, str | None]:
        """Write repeated children as JSON. A column within one is not left empty: it lists the value of each."""
        repeated = {name: value for name, value in flat.items() if isinstance(value, list)}
        if not repeated:
            return flat  # type: ignore[return-value]
        whole = flat | {
            key: each for name, items in repeated.items() for key, each in self._within(name, items).items()
        }
        return {
            name: each if each is None or isinstance(each, str) else msgspec.json.encode(each).decode()
            for name, each in whole.items()
        }

    def _arrays(self, rows: Sequence[Members], names: list[str]) -> dict[str, pa.Array]:
        kind = pa.struct([(name, pa.string()) for name in dict.fromkeys(names)])
        arrays = pa.array([self.texts(row) for row in rows], kind).flatten()
        return {member.name: values for member, values in zip(kind, arrays, strict=True)}

    def _flatten(self, name: str, value: Value, flat: Members) -> None:
        if not isinstance(value, dict):
            if name in flat:
                add(flat, name, value)
            else:
                flat[name] = value
        elif TEXT not in value and self._is_field(name) and any(key[0] != "@" for key in value):
            # A field for a child that may repeat has a list, also where there is only one.
            add(flat, name, [value])
        else:
            add(flat, name, value.get(TEXT))
            for key, member in value.items():
                if key != TEXT:
                    self._flatten(f"{name}.{key}", member, flat)

    def _within(self, name: str, items: list[Value]) -> Members:
        """Give the columns within a repeated child, each with a list that has a place for every one of them."""
        flats = []
        for item in items:
            flat: Members = {}
            for key, member in item.items() if isinstance(item, dict) else ():
                if key != TEXT:
                    self._flatten(f"{name}.{key}", member, flat)
            for key, inner in list(flat.items()):
                if isinstance(inner, list):
                    flat |= self._within(key, inner)
            flats.append(flat)
        keys = dict.fromkeys(key for flat in flats for key in flat)
        return {key: [flat.get(key) for flat in flats] if len(flats) > 1 else flats[0][key] for key in keys}

    def _noted(self, level: int, flat: Members) -> Members:
        seen = self._seen.setdefault(level, {})
        count = len(seen)
        for name, value in flat.items():
            if not seen.get(name):
                seen[name] = value is not None
            if self._declared.all and isinstance(value, list):
                seen |= {key: True for key in self._within(name, value) if fold(key) in self._declared.all}
        if len(seen) > count:
            # An element that only holds others is no column, so there may be more of these than the limit.
            names = sum(map(len, self._seen.values()))
            if names > self._limits.columns:
                check_width(max(sum(sum(each.values()) for each in self._seen.values()), names // 4), self._limits)
        return flat

    def _names(self, level: int) -> list[str]:
        """List a level's columns. An element that has no text of its own, but only others in it, is none."""
        seen = self._seen[level]
        holders = {name.rpartition(".")[0] for name in seen}
        return [name for name, has_value in seen.items() if has_value or name not in holders or self._is_field(name)]

    def _is_wanted(self, path: str) -> bool:
        """Whether any column of the element at a path may be kept."""
        if self._declared.reached_by(path) or self._declared.reached_by(ROOT + path):
            return True
        is_excluded = any(f"{fold(path)}.".startswith(f"{fold(name)}.") for name in self._layout.exclude_columns)
        return not (self._layout.include_columns or is_excluded)
