"""Spreads work over the cores. It pays for what lets go of the interpreter, as Arrow, numpy and hashing do.

The first items are done without a thread, since a small job is over before one would pay.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# With only one, a thread would stand still whenever an item takes a little longer.
AHEAD = 2


def read_ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Yields the items, none of which is None, and has another thread take the next few meanwhile."""
    taken = 0
    for item in islice(items, AHEAD):
        taken += 1
        yield item
    if taken < AHEAD:
        return
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, items, None) for _ in range(AHEAD))
        while (ready := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield ready


def map_ahead(function: Callable[[T], R], items: Iterable[T], threads: int = 1) -> Generator[R, None, None]:
    """As `map`, but works on the next few items in other threads. The items are still taken in the caller's."""
    rest = iter(items)
    yield from map(function, islice(rest, 1))
    with ThreadPoolExecutor(threads) as pool:
        coming = deque[Future[R]]()
        for item in rest:
            coming.append(pool.submit(function, item))
            if len(coming) > AHEAD * threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
