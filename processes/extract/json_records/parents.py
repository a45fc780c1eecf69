"""Gives records the values of the objects around them, through which `records_path` leads."""

from processes.extract.headers import fold
from processes.extract.json_records.scanner import JsonObject
from processes.extract.settings import CommonSettings

# Its line, its text, and either the object or the reason for its rejection.
Record = tuple[int, str, JsonObject | str]
# Under these keys a record has the values of the array elements around it, and those of a lone wrapper, by their
# paths. They are lone surrogates, which no record's own key holds.
PARENTS, WRAPPER = "\udc00", "\udc01"
# In front of a path, this tells an outer value from the record's own of the same name.
ROOT = "$."


def carry(record: JsonObject, values: JsonObject, is_element: bool) -> None:
    """Give a record the values of one more object around it. Outer ones come first."""
    key = PARENTS if is_element else WRAPPER
    inner = record.get(key)
    record[key] = values | inner if isinstance(inner, dict) else values


class DeclaredNames:
    """The columns that a layout asks for. A wrapper's other values describe the file, and are not put in each row."""

    def __init__(self, layout: CommonSettings) -> None:
        sources = (field.source or name for name, field in layout.fields.items())
        self.all = {fold(name) for name in (*sources, *layout.include_columns)}

    def reached_by(self, path: str) -> set[str]:
        """The names for which the value at this path is needed: its own, and those within it or around it."""
        own = f"{fold(path)}."
        return {name for name in self.all if f"{name}.".startswith(own) or own.startswith(f"{name}.")}
