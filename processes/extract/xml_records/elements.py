"""Builds the value of an element: its text, or a mapping of its children, its `@attributes` and its `#text`."""

from functools import lru_cache
from typing import TypeAlias

from processes.extract.xml_records.parsing import local_name

# A child that repeats is a list.
Value: TypeAlias = "str | dict[str, Value] | list[Value] | None"
Members: TypeAlias = dict[str, Value]
TEXT = "#text"
SPACE = " \t\r\n"
# These say how to read the document, and are no values of it.
SCHEMA_ATTRIBUTES = ("nil", "schemaLocation", "noNamespaceSchemaLocation")


def members_of(attributes: dict[str, str]) -> Members:
    members: Members = {}
    for name, value in attributes.items():
        if key := attribute_key(name):
            add(members, key, value)
    return members


@lru_cache(maxsize=1024)
def attribute_key(name: str) -> str:
    """Name an attribute as `@Ccy`. Empty for one that holds no value of the document's."""
    is_plumbing = (
        name == "xmlns" or name.startswith("xmlns:") or (":" in name and local_name(name) in SCHEMA_ATTRIBUTES)
    )
    return "" if is_plumbing else f"@{local_name(name)}"


def add(members: Members, name: str, value: Value) -> None:
    """Put a value under a name. If the name has one already, both are kept, in a list."""
    if name not in members:
        members[name] = value
    elif isinstance(earlier := members[name], list):
        earlier.append(value)
    else:
        members[name] = [earlier, value]


def value_of(members: Members, text: str) -> Value:
    """An empty element is null. Indentation is no text, and neither are the lines that a text stands between."""
    if "\n" in text:
        bare = text.strip(SPACE)
        if not bare or (text.lstrip(" \t").startswith("\n") and text.rstrip(" \t").endswith("\n")):
            text = bare
    if not members:
        return text or None
    return {TEXT: text, **members} if text.strip(SPACE) else members
