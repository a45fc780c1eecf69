"""The first rows after each step of a transform. The sandbox leaves them in a file, so they outlast a later error."""

import contextlib
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

ROWS = 6


@dataclass(frozen=True)
class Glimpse:
    # join, reconcile, formulas, where, summary or sort.
    step: str
    count: int
    rows: pa.Table


def first_rows(batches: Iterable[pa.RecordBatch], schema: pa.Schema, count: int = ROWS) -> pa.Table:
    """Copy the first rows, so that they hold on to no batch."""
    taken: list[pa.RecordBatch] = []
    for batch in batches:
        if len(batch):
            taken.append(batch.take(list(range(min(len(batch), count)))))
            count -= len(taken[-1])
        if not count:
            break
    return pa.Table.from_batches(taken, None if taken else schema)


def note_glimpse(
    path: Path | None, step: str, count: int, batches: Iterable[pa.RecordBatch], schema: pa.Schema
) -> None:
    if path:
        with path.open("ab") as file:
            pickle.dump(Glimpse(step, count, first_rows(batches, schema)), file)


def read_glimpses(path: Path) -> Iterator[Glimpse]:
    with contextlib.suppress(FileNotFoundError, EOFError), path.open("rb") as file:
        while True:
            yield pickle.load(file)
