"""What a whole query and a batch of one share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from exports.databases import Database
from processes.extract.contract import Chunk, Summary
from processes.loads.arrivals import origin_of
from processes.macros.sql import bind_macros
from processes.matching.filters import parse_filter
from processes.pipeline.context import ProjectContext
from processes.pipeline.prepare import Streams
from processes.staging import Stream

QUERY = "The query"
# Rows, and the number of each in the query's result.
Numbered = tuple[pa.RecordBatch, pa.Array]


@dataclass(frozen=True)
class Query:
    database: Database
    sql: str
    parameters: list[object]
    # The run's values that tell its loads apart, whether or not they are bound.
    values: dict[str, str]

    @classmethod
    def of(cls, context: ProjectContext) -> "Query":
        source = context.input
        return cls(
            context.snapshot.database(source.connection or ""),
            *bind_macros(source.query, context.macros()),
            context.parameters,
        )

    @property
    def origin(self) -> str:
        return origin_of(repr((self.sql, self.parameters)), self.values)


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


def as_input(name: str, rows: Iterable[Numbered], summary: Summary) -> Streams:
    return Streams([Stream(name, (Chunk(name, batch, positions, "row") for batch, positions in rows), summary)])
