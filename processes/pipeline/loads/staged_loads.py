"""Tells a stage's rows apart by the load that they came from."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from exports.common.cores import map_ahead
from exports.common.groups import in_groups
from exports.common.rows import Rows
from processes.loads import multisets
from processes.loads.row_hashes import Hashes, hash_rows
from processes.staging import FILE, POSITION, Stage, StageWriter, read_rejects

THREADS = 2
# The number of the load behind each of a stage's files.
Owners = Sequence[int]


def path_behind(staged_name: str, paths: Collection[str]) -> str:
    """Finds the input file that a staged file is, or is a member of. Empty if there is none."""
    while staged_name and staged_name not in paths:
        staged_name = staged_name.rpartition("/")[0]
    return staged_name


def owners_of(stage: Stage, loads: Sequence[int], paths: Sequence[str]) -> list[int]:
    """Gives the load of each of a stage's files.

    `paths` has each load's file. A query or a topic has none, and is one load.
    """
    by_path = dict(zip(paths, loads, strict=False))
    return [by_path[path_behind(file.name, by_path)] if paths else loads[0] for file in stage.files]


def totals(stage: Stage, owners: Owners, count: str) -> Counter[int]:
    """Adds up one of the files' counts, by load."""
    found: Counter[int] = Counter()
    for file, owner in zip(stage.files, owners, strict=True):
        found[owner] += getattr(file, count)
    return found


def hashes_by_load(as_read: Stage, owners: Owners, wanted: Collection[int]) -> dict[int, Hashes]:
    """Gives the hashes of the wanted loads' rows, in the order in which they were read."""
    counts: dict[int, int] = defaultdict(int)
    for file, owner in zip(as_read.files, owners, strict=True):
        counts[owner] += file.staged
    hashes = {load: np.empty(counts[load], np.uint64) for load in wanted}
    filled = dict.fromkeys(wanted, 0)
    batches = ((owners[index], batch) for index, batch in _by_file(as_read) if owners[index] in hashes)

    def hashed(owned: tuple[int, pa.RecordBatch]) -> tuple[int, Hashes]:
        return owned[0], hash_rows(owned[1].select(as_read.schema.names))

    for load, values in map_ahead(hashed, batches if wanted else (), THREADS):
        hashes[load][filled[load] : filled[load] + len(values)] = values
        filled[load] += len(values)
    return hashes


def hashes_of_rejected(as_read: Stage, owners: Owners, transformed: Stage) -> dict[int, Hashes]:
    """Gives, by load, the sorted hashes of the rows that were read well and that the transform rejected."""
    places = Counter((each.file, each.position) for each in read_rejects(transformed.rejects_path))
    places -= Counter((each.file, each.position) for each in read_rejects(as_read.rejects_path))
    positions: dict[str, list[int]] = defaultdict(list)
    for name, position in places:
        positions[name].append(position)
    wanted = {name: pa.array(each, pa.int64()) for name, each in positions.items()}
    found: dict[tuple[int, int], list[int]] = defaultdict(list)
    for index, batch in _by_file(as_read):
        if (name := as_read.files[index].name) in wanted:
            rows = batch.filter(pc.is_in(batch[POSITION], wanted[name]))
            hashes = hash_rows(rows.select(as_read.schema.names)).tolist()
            for position, value in zip(rows[POSITION].to_pylist(), hashes, strict=True):
                found[index, position].append(value)
    by_load: dict[int, list[int]] = defaultdict(list)
    for (index, position), hashes in found.items():
        # Where one record gives several rows and only some were rejected, they count as delivered: none may double.
        if len(hashes) <= places[as_read.files[index].name, position]:
            by_load[owners[index]] += hashes
    return {load: np.sort(np.array(hashes, np.uint64)) for load, hashes in by_load.items()}


def leave_out(as_read: Stage, owners: Owners, left_out: Mapping[int, Hashes], folder: Path) -> Stage:
    """Makes a stage without these rows of each load. They count as filtered."""
    in_order = hashes_by_load(as_read, owners, left_out)
    stays = {load: multisets.rows_to_keep(in_order[load], hashes) for load, hashes in left_out.items()}
    dropped = [0] * len(as_read.files)
    with StageWriter(folder) as writer:
        writer.write(pa.RecordBatch.from_pylist([], as_read.traced_schema))
        for index, batch in _by_file(as_read):
            if (load := owners[index]) in stays:
                mask, stays[load] = np.split(stays[load], [len(batch)])
                dropped[index] += len(batch) - int(mask.sum())
                batch = batch.filter(pa.array(mask))
            writer.write(batch)
        for rejects in in_groups(read_rejects(as_read.rejects_path)):
            writer.reject(rejects)
        return writer.finish(
            dataclasses.replace(file, filtered=file.filtered + count, staged=file.staged - count)
            for file, count in zip(as_read.files, dropped, strict=True)
        )


def rows_of(stage: Stage, owners: Owners, loads: Collection[int]) -> Rows:
    """Gives the rows that came from these loads. The stage must not hold a summary."""
    indexes = [index for index, owner in enumerate(owners) if owner in loads]
    if len(indexes) == len(owners):
        return stage.rows()
    wanted = pa.array(indexes, pa.int32())

    def batches() -> Iterator[pa.RecordBatch]:
        chosen = (batch.filter(pc.is_in(batch[FILE], wanted)) for batch in stage.traced())
        return (batch.select(stage.schema.names) for batch in chosen if len(batch))

    return Rows(stage.schema, sum(map(len, batches())), batches)


def _by_file(as_read: Stage) -> Iterator[tuple[int, pa.RecordBatch]]:
    """As a stage is read, each batch comes from one file."""
    return ((batch[FILE][0].as_py(), batch) for batch in as_read.traced() if len(batch))
