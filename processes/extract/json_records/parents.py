"""Gives records the values of the objects around them, through which `records_path` leads."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import IO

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
HELD_CHARACTERS = 2 * 1024**2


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


class HeldRecords:
    """Records that wait for the end of the object around them, since a value may follow them. Many wait on disk."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._records: list[Record] = []
        self._size = self._batches = 0

    def add(self, record: Record) -> None:
        self._records.append(record)
        self._size += len(record[1])
        if self._size > HELD_CHARACTERS:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115  (`close` closes it)
            pickle.dump(self._records, self._file)
            self._records, self._size, self._batches = [], 0, self._batches + 1

    def close(self) -> None:
        if self._file:
            self._file.close()

    def release(self) -> Iterator[Record]:
        """Yield them all, in their order, and hold them no longer."""
        if self._file:
            file, self._file = self._file, None
            with file:
                file.seek(0)
                for _ in range(self._batches):
                    yield from pickle.load(file)
        records, self._records, self._size, self._batches = self._records, [], 0, 0
        yield from records
