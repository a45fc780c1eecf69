"""What a whole query and a batch of one share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from exports.databases import Database
from processes.extract.contract import Chunk, Summary
from processes.macros.sql import bind_macros
from processes.matching.filters import parse_filter
from processes.pipeline.context import Work
from processes.staging import Stage, Stream, stage_streams

# Rows, and the number of each in the query's result.
Numbered = tuple[pa.RecordBatch, pa.Array]


@dataclass(frozen=True)
class Query:
    database: Database
    sql: str
    parameters: list[Any]

    @classmethod
    def of(cls, work: Work) -> "Query":
        source = work.memory.source
        return cls(work.snapshot.database(source.connection or ""), *bind_macros(source.query, work.macros()))


def unfiltered(batches: Iterable[pa.RecordBatch], filters: str, summary: Summary) -> Iterator[Numbered]:
    """The rows that the filters leave. The others are counted in `summary`."""
    parsed = parse_filter(filters) if filters else None
    before = 0
    for batch in batches:
        positions = pa.array(np.arange(before + 1, before + len(batch) + 1, dtype=np.int64))
        before += len(batch)
        if parsed is None:
            yield batch, positions
            continue
        stays = pc.invert(parsed.excluded_rows(batch))
        summary.filtered += stays.false_count
        yield batch.filter(stays), positions.filter(stays)


def stage_rows(work: Work, name: str, rows: Iterable[Numbered], summary: Summary, folder: Path) -> Stage:
    chunks = (Chunk(name, batch, positions, "row") for batch, positions in rows)
    layout = work.snapshot.layout(work.project.layout)
    return stage_streams([Stream(name, chunks, summary)], layout, folder, work.attempt.progress)
