"""What changed between two versions of a definition, key by key."""

import json
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Difference:
    # The keys that lead to it. An entry of a list goes by its name, or else its number from 1.
    steps: tuple[str, ...]
    # None where the key was not set.
    before: str | None
    after: str | None
    # The entries are the same, and their order is not.
    is_order: bool = False

    @property
    def place(self) -> str:
        return ".".join(self.steps) + (" (order)" if self.is_order else "")

    def __str__(self) -> str:
        return f"{self.place}: {self.before or '(not set)'} -> {self.after or '(not set)'}"


def differences(before: object, after: object, steps: tuple[str, ...] = ()) -> Iterator[Difference]:
    """Each key whose value differs, and each list or mapping whose order does."""
    if repr(before) == repr(after):
        return
    old, new = _entries(before), _entries(after)
    # `header: {}` says something by being there.
    if old is None or new is None or not (old or new):
        yield Difference(steps, _text(before), _text(after))
        return
    for key in {**old, **new}:
        yield from differences(old.get(key), new.get(key), (*steps, key))
    old_order, new_order = [key for key in old if key in new], [key for key in new if key in old]
    if old_order != new_order:
        yield Difference(steps, ", ".join(old_order), ", ".join(new_order), is_order=True)


def _entries(value: object) -> dict[str, object] | None:
    if value is None or isinstance(value, dict):
        return value or {}
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        return {str(item.get("name", index + 1)): item for index, item in enumerate(value)}
    return None


def _text(value: object) -> str | None:
    return value if value is None or (isinstance(value, str) and value) else json.dumps(value, ensure_ascii=False)
