"""Finds, among a stage's rows, those that people have mended."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from exports.common.rows import Rows
from exports.databases.columns import find_name
from processes.loads.row_hashes import Hashes, hash_batches, hash_rows
from processes.pipeline.loads.staged_loads import Owners
from processes.staging import FILE, POSITION, Stage, StageWriter, read_rejects


def count_repaired(as_read: Stage, transformed: Stage, owners: Owners, load: int) -> int:
    """Counts a load's mended rows that the transform has not rejected."""
    refused = Counter((each.file, each.position) for each in read_rejects(transformed.rejects_path))
    refused -= Counter((each.file, each.position) for each in read_rejects(as_read.rejects_path))
    mended = Counter(
        (as_read.files[index].name, position)
        for index, _, rows in _repaired(as_read)
        if owners[index] == load
        for position in rows[POSITION].to_pylist()
    )
    return (mended - refused).total()


def hashes_of_repaired(as_read: Stage, owners: Owners, load: int) -> dict[int, Hashes]:
    """Gives, by the number of its mend, the one hash of each of a load's mended rows."""
    found: dict[int, Hashes] = {}
    for index, mends, rows in _repaired(as_read):
        if owners[index] == load:
            found.update(zip(mends, hash_rows(rows.select(as_read.schema.names)).reshape(-1, 1), strict=True))
    return found


def only_repaired(as_read: Stage, mends: Collection[int], folder: Path) -> Stage:
    """Makes a stage of just the rows that these mends have made. All other records count as filtered."""
    staged: Counter[int] = Counter()
    with StageWriter(folder) as writer:
        writer.write(pa.RecordBatch.from_pylist([], as_read.traced_schema))
        for index, numbers, rows in _repaired(as_read):
            rows = rows.filter(pa.array([number in mends for number in numbers]))
            staged[index] += len(rows)
            writer.write(rows)
        return writer.finish(
            dataclasses.replace(file, filtered=file.read - staged[index], rejected=0, staged=staged[index])
            for index, file in enumerate(as_read.files)
        )


def with_keys_of(rows: Rows, others: Rows, keys: Sequence[str]) -> Rows:
    """Gives those of the rows that have a key which one of the others has."""
    names = [find_name(key, rows.schema.names) for key in keys]
    wanted = hash_batches(batch.select(names) for batch in others.batches())

    def batches() -> Iterator[pa.RecordBatch]:
        chosen = (batch.filter(pa.array(np.isin(hash_rows(batch.select(names)), wanted))) for batch in rows.batches())
        return (batch for batch in chosen if len(batch))

    return Rows(rows.schema, sum(map(len, batches())), batches)


def _repaired(as_read: Stage) -> Iterator[tuple[int, list[int], pa.RecordBatch]]:
    """Yields a file's index with some of its mended rows, and the numbers of their mends."""
    pairs = {
        index: np.array(sorted(file.repaired, key=lambda pair: pair[1]))
        for index, file in enumerate(as_read.files)
        if file.repaired
    }
    done: Counter[int] = Counter()
    for batch in (each for each in as_read.traced() if len(each)) if pairs else ():
        if (index := batch[FILE][0].as_py()) in pairs:
            numbers, rows = pairs[index].T
            start, end = np.searchsorted(rows, [done[index], done[index] + len(batch)])
            if end > start:
                yield index, numbers[start:end].tolist(), batch.take(rows[start:end] - done[index])
            done[index] += len(batch)
