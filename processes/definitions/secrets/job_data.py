"""Keeps secrets out of the data that a handler's job stores.

The job's `data` has references, for people. Its checkpoint has the same JSON cut at them: text, a name, text and so on.
So what only looks like a reference, in a file's name or in data sent to the API, is never filled in.
"""

import json
import secrets
from collections.abc import Mapping
from typing import Any

from exports.common.masking import SHORTEST
from processes.macros.secrets import ValueOf, map_texts, reference

# It is never stored, so nothing from outside can hold it.
MARK = secrets.token_hex(16)


def marked(name: str) -> str:
    """Stands for a secret in data that is given to `to_store`."""
    return f"{MARK}{name}{MARK}"


def with_marks(data: object, values: Mapping[str, str]) -> Any:
    """Marks these secrets wherever their values stand in the data."""
    longest_first = sorted(values.items(), key=lambda entry: -len(entry[1]))

    def mark(text: str) -> str:
        for name, value in longest_first:
            if value in text and (len(value) >= SHORTEST or value == text):
                return marked(name).join(map(mark, text.split(value)))
        return text

    return map_texts(data, mark) if values else data


def to_store(data: object) -> tuple[Any, list[str]]:
    """Gives marked data with references, and its parts. There are none where it has no secret."""
    parts = json.dumps(data).split(MARK)
    return (from_parts(parts, reference), parts) if len(parts) > 1 else (data, [])


def from_parts(parts: list[str], value_of: ValueOf) -> Any:
    return json.loads(
        "".join(json.dumps(value_of(part))[1:-1] if index % 2 else part for index, part in enumerate(parts))
    )
