"""Takes one change back out of a definition's data, and keeps what later changes did to the rest."""

from typing import Any

# Mappings whose order is a setting too.
ORDERED = ("fields", "columns", "formulas", "totals")
# What a project, an export or a schedule is known by once it has another name.
MARKS = ("input", "path", "table", "cron")
Entries = dict[str, dict[str, Any]]


class LaterChangeError(Exception):
    """A later edit changed the same setting. Its arguments are the keys that lead to it."""


def reverted(before: object, after: object, current: object, place: tuple[str | int, ...] = ()) -> object:
    """`current` with the step from `before` to `after` taken back, key by key and entry by entry."""
    if repr(current) == repr(after):
        return before
    if repr(before) in (repr(after), repr(current)):
        return current
    if isinstance(before, dict) and isinstance(after, dict) and isinstance(current, dict):
        if not (place and place[-1] in ORDERED) or list(before) == list(after) == list(current):
            keys = {**current, **before}
            merged = {key: reverted(before.get(key), after.get(key), current.get(key), (*place, key)) for key in keys}
            # What this edit added and a later one removed is gone either way.
            return {key: value for key, value in merged.items() if value is not None}
        raise LaterChangeError(*place)
    old, new, now = map(_by_name, (before, after, current))
    if old and now and list(old) == list(new):
        changed = [name for name in old if repr(old[name]) != repr(new[name])]
        earlier = {_name_now(name, old, new, now): name for name in changed}
        if None not in earlier and len(earlier) == len(changed):
            return [
                reverted(old[earlier[name]], new[earlier[name]], entry, (*place, name)) if name in earlier else entry
                for name, entry in now.items()
            ]
    raise LaterChangeError(*place)


def _by_name(entries: object) -> Entries:
    """The entries of a list by name. Empty unless it is a list in which each has a name of its own."""
    if not isinstance(entries, list):
        return {}
    named = {entry["name"]: entry for entry in entries if isinstance(entry, dict) and "name" in entry}
    return named if len(named) == len(entries) else {}


def _name_now(name: str, old: Entries, new: Entries, now: Entries) -> str | None:
    """An entry's own name, or that of the one newcomer with its marks. None if it is gone, or cannot be told."""
    if name in now:
        return name
    known = _marks(old[name]), _marks(new[name])
    alike = [other for other, entry in now.items() if other not in new and _marks(entry) in known]
    return alike[0] if len(alike) == 1 else None


def _marks(entry: dict[str, Any]) -> dict[str, Any]:
    """Where it reads or writes, or when it fires. One that has none of these goes by all but its name."""
    return {key: entry[key] for key in MARKS if key in entry} or entry | {"name": ""}
