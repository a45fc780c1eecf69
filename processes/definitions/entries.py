"""Names the entries of lists in the place of an error, for pages that do not have the definition at hand."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import Model

from exports.common.errors import SettingError
from processes.definitions.records import data_of
from processes.definitions.shapes.rules import at

# What an entry that has no name goes by. Of a list, such as a command, only the first word.
TELLING_KEYS = ("name", "file", "process", "command", "total", "every_row", "unique", "email", "cron", "path", "input")


class Entry(int):
    """A position in a list, which knows what the entry there is called."""

    name: str


@contextlib.contextmanager
def in_definition(section: str, name: str, definition: object) -> Iterator[None]:
    """Gives errors raised inside the place of that definition, and names their entries from its row or its data."""
    with at(section, name):
        try:
            yield
        except SettingError as error:
            known = None
            with contextlib.suppress(SettingError):
                known = data_of(definition) if isinstance(definition, Model) else definition
            raise SettingError(error.reason, *_named(error.place, known)) from None


def name_of(entry: object) -> str:
    """What an entry of a list is called, or else what it is about. Empty if nothing tells."""
    value = next(filter(None, map(entry.get, TELLING_KEYS)), "") if isinstance(entry, Mapping) else ""
    if isinstance(value, Mapping):
        return name_of(value)
    return str(value[0] if isinstance(value, list) else value)


def _named(place: tuple[str | int, ...], data: Any) -> Iterator[str | int]:
    for step in place:
        try:
            data = data[step]
        except (LookupError, TypeError):
            data = None
        if isinstance(step, int) and name_of(data):
            step = Entry(step)
            step.name = name_of(data)
        yield step
