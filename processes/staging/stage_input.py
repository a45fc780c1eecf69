"""Stages an input, and accounts for each of its records."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from exports.common.cores import read_ahead
from exports.common.errors import DataError
from processes.extract.contract import HEADER_LINES, RAW_LENGTH, Chunk, Limits, Sieve, Source, Summary
from processes.extract.field import FILE, POSITION
from processes.extract.headers import check_width
from processes.extract.layout import Layout, NoLayout
from processes.extract.mending import Mender
from processes.extract.reading import naming, read_raw, record_type_of, tables
from processes.extract.record_types import RECORD_TYPES
from processes.extract.shaping import Finish, Shaper
from processes.staging.manifest import StagedFile
from processes.staging.stage import Stage
from processes.staging.whole_files import stage_whole
from processes.staging.writer import StageWriter

Progress = Callable[[int], None]


@dataclass(frozen=True)
class Stream:
    """The rows of a file as they were read, or those that stand in for one: a query's, or a partition's messages."""

    name: str
    chunks: Iterable[Chunk]
    summary: Summary
    record_type: str | None = None
    # Picks the chunks to stage, once they have the layout's columns.
    pick: Callable[[Iterator[Chunk]], Iterable[Chunk]] = iter


class FileError(DataError):
    """A whole file cannot be read. `file` is its Source's name, also where the message names a member of an archive."""

    def __init__(self, file: str, message: str) -> None:
        super().__init__(message)
        self.file = file


def stage_files(
    sources: Iterable[Source], layout: Layout, limits: Limits, folder: Path, progress: Progress = lambda _: None
) -> Stage:
    """Read files into a stage in `folder`. `progress` gets the rows read so far.

    Each source is read to its end before the next is taken. One that cannot be read at all is a FileError.
    """
    with StageWriter(folder) as writer:
        stager = _InputStager(writer, layout, progress)
        for source in sources:
            if isinstance(layout, NoLayout):
                with _as_file_error(source):
                    stager.files.append(stage_whole(source, len(stager.files), limits, writer))
                continue
            with _as_file_error(source), closing(tables(source, layout, limits, folder)) as files:
                for file in files:
                    summary = Summary()
                    with naming(file), ExitStack() as stack:
                        record_type = record_type_of(file, layout)
                        chunks = stack.enter_context(closing(read_raw(file, layout, limits, summary, folder)))
                        if RECORD_TYPES[record_type].is_read_ahead:
                            chunks = stack.enter_context(closing(read_ahead(chunks)))
                        stager.add(Stream(file.name, chunks, summary, record_type), source)
                        check_width(writer.width, limits)
        return writer.finish(stager.files)


def stage_streams(streams: Iterable[Stream], layout: Layout, folder: Path, progress: Progress) -> Stage:
    """Write rows that come from no file into a stage in `folder`, with the layout's columns and types."""
    with StageWriter(folder) as writer:
        stager = _InputStager(writer, layout, progress)
        for stream in streams:
            stager.add(stream)
        return writer.finish(stager.files)


class _InputStager:
    """Shapes and writes the chunks of each file in turn, and keeps the files' accounts."""

    def __init__(self, writer: StageWriter, layout: Layout, progress: Progress) -> None:
        self.files: list[StagedFile] = []
        self._writer = writer
        self._shaper = Shaper(layout)
        self._progress = progress
        self._read = 0

    def add(self, stream: Stream, source: Source | None = None) -> None:
        """Write one file's rows, each with its origin, and its rejects."""
        staged, rejected, skipped, unit = 0, 0, 0, "row"
        summary, record_type = stream.summary, stream.record_type
        mender = None
        page_starts: Sequence[int] = ()
        if source and source.mending:
            mender = Mender(source.mending, stream.name.removeprefix(source.name), self._shaper)
        sieve = source.sieve if source else None
        chunks, finish = (
            (sieve.before(stream.chunks), self._sieving(sieve, mender)) if sieve else (stream.chunks, mender)
        )
        for chunk in stream.pick(self._shaper.shape(chunks, record_type, finish)):
            index = pa.array(np.full(len(chunk.positions), len(self.files), np.int32))
            columns = [*chunk.rows.columns, index, chunk.positions]
            self._writer.write(pa.RecordBatch.from_arrays(columns, [*chunk.rows.schema.names, FILE, POSITION]))
            self._writer.reject(chunk.rejects)
            staged, rejected, unit = staged + len(index), rejected + len(chunk.rejects), chunk.unit
            skipped, page_starts = skipped + chunk.skipped, chunk.page_starts
            self._progress(self._read + staged + rejected + summary.filtered)
        dismissed = mender.dismissed if mender else 0
        file = StagedFile(
            name=stream.name,
            unit=unit,
            read=summary.filtered + dismissed + rejected + staged,
            filtered=summary.filtered + dismissed,
            rejected=rejected,
            staged=staged,
            skipped=summary.skipped + skipped,
            header_lines=tuple(line[:RAW_LENGTH] for line in summary.header_lines[:HEADER_LINES]),
            footers=tuple(summary.footers),
            trailer_lines=tuple(summary.trailer_lines),
            header_values=dict(summary.header_values),
            trailer_values=dict(summary.trailer_values),
            notes=tuple(summary.notes),
            columns=self._shaper.columns,
            columns_may_vary=record_type is not None and RECORD_TYPES[record_type].has_keyed_records,
            dismissed=dismissed,
            page_starts=tuple(page_starts),
            repaired=tuple(mender.repaired) if mender else (),
        )
        self.files.append(file)
        self._read += file.read

    def _sieving(self, sieve: Sieve, mender: Mender | None) -> Finish:
        def finish(
            chunk: Chunk, shaped: Chunk, faults: Mapping[int, tuple[str, str]], skipped: Collection[int]
        ) -> Chunk:
            mended = mender(chunk, shaped, faults, skipped) if mender else shaped
            return sieve.after(chunk, mended, self._shaper.sources())

        return finish


@contextmanager
def _as_file_error(source: Source) -> Iterator[None]:
    try:
        with naming(source):
            yield
    except DataError as error:
        raise FileError(source.name, str(error)) from None
