"""The differences between two versions of a definition, for people."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from exports.common.shapes import Key, keys_of
from processes.admin.definitions.forms.control import default_of
from processes.admin.definitions.forms.values import literals_of
from processes.admin.definitions.labels import choice_label, shape_in, walk
from processes.definitions.differences import differences
from processes.definitions.records import SECTIONS, SHAPES
from processes.definitions.secrets.hiding import HIDDEN, private_values, without_private_keys

# The names of their entries say enough.
LEFT_OUT_OF_LABELS = ("projects", "exports")


@dataclass(frozen=True)
class DiffLine:
    setting: str
    before: str
    after: str


def diff_lines(section: str, before: Any, after: Any, *, with_private_keys: bool = False) -> Iterator[DiffLine]:
    """Each setting that differs, with the labels and values that the pages use."""
    if section != "processes" or with_private_keys:
        yield from _lines(section, before, after)
        return
    shown = [version and without_private_keys(version) for version in (before, after)]
    yield from _lines(section, *shown)
    if before and after and private_values(before) != private_values(after):
        yield DiffLine("Arguments or data", HIDDEN, "(changed)")


def _lines(section: str, before: object, after: object) -> Iterator[DiffLine]:
    shape = SHAPES[SECTIONS[section]]
    before, after = _spelled_out(shape, before), _spelled_out(shape, after)
    for difference in differences(before, after):
        if not difference.steps:
            continue
        steps, inside = list(walk(shape, difference.steps, None)), difference.steps[:-1]
        if inside and difference.steps[-1] == "name" and steps[-2][1] is None and steps[-1][1]:
            continue
        words = [word for word, key in steps[:-1] if not (key and key.name in LEFT_OUT_OF_LABELS)] + [steps[-1][0]]
        if difference.is_order:
            yield DiffLine(f"{' › '.join(words)} (order)", difference.before or "", difference.after or "")
        else:
            old, new = (
                _value(steps[-1][1], difference.steps[-1], _inner(version, inside)) for version in (before, after)
            )
            yield DiffLine(" › ".join(words), old, new)


def _spelled_out(shape: type, data: object) -> object:
    """Expands shorthands, so that data compares key by key. `amount: decimal` becomes `amount: {type: decimal}`."""
    if not isinstance(data, dict):
        return {shape.shorthand: data} if isinstance(data, str) and hasattr(shape, "shorthand") else data
    spelled = dict(data)
    for name, value in data.items():
        inner, is_many = shape_in(keys_of(shape)[name].annotation) if name in keys_of(shape) else (None, False)
        if inner and not is_many:
            spelled[name] = _spelled_out(inner, value)
        elif inner and isinstance(value, dict):
            spelled[name] = {entry: _spelled_out(inner, item) for entry, item in value.items()}
        elif inner:
            spelled[name] = [_spelled_out(inner, item) for item in value]
    return spelled


def _inner(data: object, steps: Sequence[str]) -> object:
    """The part of the data that these steps lead to, or None."""
    for step in steps:
        if isinstance(data, list):
            data = {str(item.get("name", index + 1)): item for index, item in enumerate(data)}
        data = data.get(step) if isinstance(data, dict) else None
    return data


def _value(key: Key | None, name: str, holder: object) -> str:
    """A setting's value as text. Where its holder is there, a setting that is left out has its default."""
    value = _inner(holder, [name])
    if value is None and key and isinstance(holder, dict) and name not in holder:
        value = key.default if isinstance(key.default, int) else default_of(key) or None
    if value == {}:
        return "On"
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    if isinstance(value, bool) or (key and value in literals_of(key.annotation)):
        return choice_label(name, str(value).lower())
    return "" if value is None else value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
