"""Reads the first records of a file into memory."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import pyarrow as pa

from processes.extract.contract import Chunk, Limits, Reject, Source, Summary
from processes.extract.layout import Layout
from processes.extract.reading import naming, read_raw, record_type_of, tables
from processes.extract.shaping import Shaper
from processes.extract.values.widening import Widening, conform

SAMPLE_RECORDS = 5000
# Where `select` leaves out most records, the search for rows ends after this many.
MOST_RECORDS = 100 * SAMPLE_RECORDS


@dataclass(frozen=True)
class Sample:
    """The first chunks of a file, with the columns as the layout names and types them."""

    chunks: list[Chunk]
    summary: Summary

    @property
    def rejects(self) -> list[Reject]:
        return [reject for chunk in self.chunks for reject in chunk.rejects]

    @property
    def read(self) -> int:
        return self.summary.filtered + sum(len(chunk.positions) + len(chunk.rejects) for chunk in self.chunks)

    def table(self) -> pa.Table:
        """Join the chunks' rows, with each column in the type that holds all its values."""
        batches, widening = [chunk.rows for chunk in self.chunks], Widening()
        for batch in batches:
            widening.meet(batch)
        schema = widening.schema(lambda: iter(batches))
        return pa.Table.from_batches([conform(batch, schema) for batch in batches], schema)


@dataclass
class FirstChunks:
    """Picks a file's chunks, up to the one after `enough` records, so that a small file is read in full."""

    summary: Summary
    enough: int = SAMPLE_RECORDS
    is_whole: bool = True

    def __call__(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        count = 0
        for chunk in chunks:
            yield chunk
            if count >= self.enough or (count and count + self.summary.filtered >= MOST_RECORDS):
                self.is_whole = False
                return
            count += len(chunk.positions) + len(chunk.rejects)


def read_sample(source: Source, layout: Layout, limits: Limits) -> Sample:
    """Read the first chunks of a file's first table. A fault of the file is a DataError that names it."""
    summary, limits = Summary(), replace(limits, sample_records=SAMPLE_RECORDS)
    with closing(tables(source, layout, limits)) as files:
        file = next(files)
        with naming(file), closing(read_raw(file, layout, limits, summary)) as raw:
            return Sample(list(FirstChunks(summary)(Shaper(layout).shape(raw, record_type_of(file, layout)))), summary)
