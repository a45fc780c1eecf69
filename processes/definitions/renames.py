"""Tells which stored project each project of a new definition is, so that a renamed one still knows what it took."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from processes.definitions.shapes import ExportDef, ProjectDef
from processes.definitions.shapes.rules import DEFAULT
from processes.models import Export, Project

# What speaks for two projects being one. Memory matters most to a destination, which would get its rows twice.
# A name that was made from the process's says least: it passes to the next project when its own is named or removed.
SAME_DESTINATIONS, SAME_NAME, SAME_INPUT, SAME_MADE_NAME = 6, 5, 4, 1


@dataclass(frozen=True)
class Traits:
    """What a project is recognised by."""

    name: str
    # None for a project that runs a handler.
    input: tuple[str, ...] | None
    destinations: frozenset[tuple[str, ...]]

    @classmethod
    def of_definition(cls, project: ProjectDef) -> "Traits":
        source = project.input
        given = (source.connection or source.location, source.path, source.query, source.topic) if source else None
        return cls(project.name, given, frozenset(map(_destination, project.exports)))

    @classmethod
    def of_row(cls, row: Project, exports: Iterable[Export]) -> "Traits":
        place = str(row.input_connection or row.input_location or DEFAULT)
        given = None if row.handler else (place, row.input_path, row.input_query, row.input_topic)
        return cls(row.name, given, frozenset(map(_destination, exports)))


def pair_up(process: str, stored: Sequence[Traits], wanted: Sequence[Traits]) -> dict[int, int]:
    """By the position of each wanted project that is not new, that of the stored one which it is.

    The pairs that are most alike are made first, and equally good ones in order.
    """
    made_name = re.compile(rf"{re.escape(process)}(-\d+)?")

    def likeness(old: Traits, new: Traits) -> float:
        shared = len(old.destinations & new.destinations)
        return (
            (SAME_DESTINATIONS * shared / len(old.destinations | new.destinations) if shared else 0)
            + (old.name == new.name and (SAME_MADE_NAME if made_name.fullmatch(old.name) else SAME_NAME))
            + (old.input is not None and old.input == new.input and SAME_INPUT)
        )

    ranked = sorted(
        (-score, new_position, old_position)
        for new_position, new in enumerate(wanted)
        for old_position, old in enumerate(stored)
        if (score := likeness(old, new))
    )
    pairs: dict[int, int] = {}
    taken = set()
    for _, new_position, old_position in ranked:
        if new_position not in pairs and old_position not in taken:
            pairs[new_position] = old_position
            taken.add(old_position)
    return pairs


def _destination(export: Export | ExportDef) -> tuple[str, ...]:
    return str(export.connection or export.location or DEFAULT), export.path, export.table
