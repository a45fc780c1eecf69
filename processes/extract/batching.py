"""Groups records that are read one by one."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def in_batches(records: Iterable[T], size_of: Callable[[T], int], most: int, room: int) -> Iterator[list[T]]:
    """Yield lists, at least one. Each ends once it has `most` records, or their sizes fill its `room`."""
    batch: list[T] = []
    size = 0
    for record in records:
        if len(batch) >= most or size >= room:
            yield batch
            batch, size = [], 0
        batch.append(record)
        size += size_of(record)
    yield batch
