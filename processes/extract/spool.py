"""Holds values back, in flat memory."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import IO, Generic, TypeVar

T = TypeVar("T")
HELD_CHARACTERS = 2 * 1024**2


class Spool(Generic[T]):
    """Items that wait, such as records for a value that follows them. Past a size of `room` they wait on disk."""

    def __init__(self, room: int | None = None) -> None:
        self._room = room or HELD_CHARACTERS
        self._file: IO[bytes] | None = None
        self._items: list[T] = []
        self._size = self._batches = 0

    def add(self, item: T, size: int) -> None:
        self._items.append(item)
        self._size += size
        if self._size > self._room:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115  (`close` closes it)
            pickle.dump(self._items, self._file)
            self._items, self._size, self._batches = [], 0, self._batches + 1

    def close(self) -> None:
        if self._file:
            self._file.close()

    def release(self) -> Iterator[T]:
        """Yield them all, in their order, and hold them no longer."""
        if self._file:
            self._file.seek(0)
            for _ in range(self._batches):
                yield from pickle.load(self._file)
            self._file.close()
        items, self._items, self._size, self._batches, self._file = self._items, [], 0, 0, None
        yield from items
