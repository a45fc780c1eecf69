"""${secrets.NAME} in text and in data. This knows how a reference is written, and no value."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from processes.macros.values import PLACEHOLDER, SECRET_PREFIX, secret_in

SECRET_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
# Gives the text that stands for the secret of that name.
ValueOf = Callable[[str], str]


def reference(name: str) -> str:
    return f"${{{SECRET_PREFIX}{name}}}"


def is_reference(text: str) -> bool:
    """Whether the text is one reference, and nothing else."""
    found = PLACEHOLDER.fullmatch(text.strip())
    return found is not None and secret_in(found) is not None


def secrets_in(data: object) -> list[str]:
    """The name in each reference, in order, anywhere within plain data."""
    names = (secret_in(found) for text in _texts(data) for found in PLACEHOLDER.finditer(text))
    return [name for name in names if name is not None]


def replace_references(text: str, value_of: ValueOf) -> str:
    """Replaces each reference, and leaves all else as it is written."""
    return PLACEHOLDER.sub(lambda found: found[0] if (name := secret_in(found)) is None else value_of(name), text)


def fill_secrets(text: str, value_of: ValueOf, fill_macro: Callable[[str], str] = str) -> str:
    """Fills in a text that takes secrets and no other values. As everywhere, $${ gives a plain ${."""

    def filled(found: re.Match[str]) -> str:
        name = secret_in(found)
        return found["escaped"] or fill_macro(found[0]) if name is None else value_of(name)

    return PLACEHOLDER.sub(filled, text)


def renamed(data: object, new_names: Mapping[str, str]) -> Any:
    """A copy of plain data, in which the references to these secrets have their new names."""
    return map_texts(data, lambda text: replace_references(text, lambda name: reference(new_names.get(name, name))))


def map_texts(data: Any, change: Callable[[str], str]) -> Any:
    """A copy of plain data, with each text changed. The names in a mapping stay."""
    if isinstance(data, Mapping):
        return {name: map_texts(value, change) for name, value in data.items()}
    if isinstance(data, list | tuple):
        return [map_texts(value, change) for value in data]
    return change(data) if isinstance(data, str) else data


def _texts(data: object) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, Mapping | list | tuple):
        for value in data.values() if isinstance(data, Mapping) else data:
            yield from _texts(value)
