"""Leads from a key that stands in the wrong place, or a definition written in place of its name, to the right one."""

import dataclasses
import typing
from collections.abc import Iterator

from exports.common.errors import SettingError
from exports.common.shapes import keys_of
from processes.definitions.shapes import Definitions
from processes.definitions.shapes.keys import KEY_REFERENCES

NAMED = {
    "calendar": "calendars: [{name: holidays, country: US}]",
    "connection": "connections: [{name: warehouse, odbc: DSN=warehouse}]",
    **dict.fromkeys(KEY_REFERENCES, "keys: [{name: bank, file: /etc/automator/bank.asc}]"),
    "location": "locations: [{name: share, root: /srv/drop}]",
    "queue": "queues: [{name: after-hours, concurrency: 4}]",
}
MOST_PLACES = 3


def with_hint(error: SettingError) -> SettingError:
    """The error, with a sentence on where the key belongs if that is known."""
    key = error.place[-1] if error.place else ""
    if error.reason.startswith("Unknown key."):
        places = [place for place in _places(Definitions) if place[-1] == key]
        # A key that nearly every part has, such as `name`, is no clue.
        if 0 < len(places) <= MOST_PLACES * 2:
            nearest = sorted(places, key=len)[:MOST_PLACES]
            hint = f"Here it is unknown, but it is a key of: {', '.join(_spelled(place[:-1]) for place in nearest)}."
            return SettingError(f"{error.reason} {hint}", *error.place)
    elif error.reason.startswith("There is no secret named"):
        hint = "Add it on the page Secrets, or at the top of the file, such as secrets: [{name: NAME, env: VARIABLE}]"
        return SettingError(f"{error.reason} {hint}", *error.place)
    elif (
        key in NAMED
        and _is_reference(error.place)
        and error.reason.startswith(("Expected a single value", "There is no "))
    ):
        hint = f"Give a name here, and define it at the top of the file, such as {NAMED[str(key)]}"
        return SettingError(f"{error.reason} {hint}", *error.place)
    return error


def _is_reference(place: tuple[str | int, ...]) -> bool:
    """Elsewhere, `key` and `to` are columns and a folder."""
    return place[-1] not in KEY_REFERENCES or place[-2:-1] in (("decrypt",), ("encrypt",))


def _spelled(place: tuple[str, ...]) -> str:
    return ".".join(place) or "the file's top level"


def _places(shape: type) -> Iterator[tuple[str, ...]]:
    """The place of every key. Each shape is listed once, at its highest place."""
    pending: list[tuple[type, tuple[str, ...]]] = [(shape, ())]
    seen = {shape}
    for owner, place in pending:
        for key in keys_of(owner).values():
            yield (*place, key.name)
            for inner in _shapes_in(key.annotation):
                if inner not in seen:
                    seen.add(inner)
                    pending.append((inner, (*place, key.name)))


def _shapes_in(annotation: object) -> Iterator[type]:
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _shapes_in(argument)
