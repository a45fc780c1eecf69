"""Stages an input, and accounts for each of its records."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from exports.common.errors import DataError
from processes.extract.archives import members
from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.field import FILE, POSITION
from processes.extract.headers import check_width
from processes.extract.layout import Layout
from processes.extract.reading import read_raw, record_type_of
from processes.extract.record_types import RECORD_TYPES
from processes.extract.shaping import Shaper
from processes.staging.manifest import StagedFile
from processes.staging.read_ahead import read_ahead
from processes.staging.stage import Stage
from processes.staging.writer import StageWriter

Progress = Callable[[int], None]


@dataclass(frozen=True)
class Stream:
    """Stands in for a file: a query's rows, or a partition's messages."""

    name: str
    chunks: Iterable[Chunk]
    summary: Summary
    record_type: str | None = None


class FileError(DataError):
    """A whole file cannot be read. `file` is its Source's name, also where the message names a member of an archive."""

    def __init__(self, file: str, message: str) -> None:
        super().__init__(message)
        self.file = file


def stage_files(
    sources: Iterable[Source], layout: Layout, limits: Limits, folder: Path, progress: Progress = lambda _: None
) -> Stage:
    """Each source is read to its end before the next is taken. `progress` gets the rows read so far."""
    shaper = Shaper(layout)
    with StageWriter(folder) as writer:
        intake = _Intake(writer, progress)
        for source in sources:
            with _blaming(source, source), closing(members(source, limits)) as files:
                for file in files:
                    summary = Summary()
                    with _blaming(source, file), ExitStack() as stack:
                        record_type = record_type_of(file, layout)
                        chunks = stack.enter_context(closing(read_raw(file, layout, limits, summary, folder)))
                        if RECORD_TYPES[record_type].is_read_ahead:
                            chunks = stack.enter_context(closing(read_ahead(chunks)))
                        intake.take(file.name, shaper.shape(chunks, record_type), summary)
                        check_width(writer.width, limits)
        return writer.finish(intake.files)


def stage_streams(streams: Iterable[Stream], layout: Layout, folder: Path, progress: Progress) -> Stage:
    shaper = Shaper(layout)
    with StageWriter(folder) as writer:
        intake = _Intake(writer, progress)
        for stream in streams:
            intake.take(stream.name, shaper.shape(stream.chunks, stream.record_type), stream.summary)
        return writer.finish(intake.files)


class _Intake:
    def __init__(self, writer: StageWriter, progress: Progress) -> None:
        self.files: list[StagedFile] = []
        self._writer = writer
        self._progress = progress
        self._read = 0

    def take(self, name: str, chunks: Iterable[Chunk], summary: Summary) -> None:
        staged, rejected, unit = 0, 0, "row"
        for chunk in chunks:
            index = pa.array(np.full(len(chunk.positions), len(self.files), np.int32))
            columns = [*chunk.rows.columns, index, chunk.positions]
            self._writer.write(pa.RecordBatch.from_arrays(columns, [*chunk.rows.schema.names, FILE, POSITION]))
            self._writer.reject(chunk.rejects)
            staged, rejected, unit = staged + len(index), rejected + len(chunk.rejects), chunk.unit
            self._progress(self._read + staged + rejected + summary.filtered)
        file = StagedFile(
            name=name,
            unit=unit,
            read=summary.filtered + rejected + staged,
            filtered=summary.filtered,
            rejected=rejected,
            staged=staged,
            skipped=summary.skipped,
            trailer_lines=tuple(summary.trailer_lines),
            header_values=dict(summary.header_values),
            trailer_values=dict(summary.trailer_values),
            notes=tuple(summary.notes),
        )
        self.files.append(file)
        self._read += file.read


@contextmanager
def _blaming(source: Source, member: Source) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except DataError as error:
        message = str(error)
        raise FileError(
            source.name, message if message.startswith(member.name) else f"{member.name}: {message}"
        ) from None
