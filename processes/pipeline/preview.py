"""The start of a file as a layout reads it."""

from contextlib import closing
from dataclasses import asdict, dataclass, replace
from itertools import islice

import pyarrow as pa

from exports.common.errors import DataError
from processes.extract.contract import Limits, Reject, Source, Summary
from processes.extract.layout import Layout
from processes.extract.reading import read_raw, record_type_of, tables
from processes.extract.sample import SAMPLE_RECORDS, FirstChunks
from processes.pipeline.prepare import Steps, Streams, prepare, temporary_workspace
from processes.staging import POSITION, Stream


@dataclass(frozen=True)
class Preview:
    """The counts are of the part that was read, which is all of the file if `is_complete`."""

    record_type: str
    rows: pa.Table
    # Where each of the rows starts, in `unit`.
    positions: list[int]
    unit: str
    rejects: list[Reject]
    read: int
    filtered: int
    rejected: int
    staged: int
    skipped: int
    notes: list[str]
    is_complete: bool


def preview(source: Source, layout: Layout, limits: Limits, rows: int = 50) -> Preview:
    """Gives the first `rows` rows and rejects; of an archive or a workbook, those of its first file or sheet.

    A fault of the file is a DataError.
    """
    limits = replace(limits, sample_records=max(rows, SAMPLE_RECORDS))
    with closing(tables(source, layout, limits)) as files, temporary_workspace(limits) as workspace:
        file, summary = next(files), Summary()
        record_type = record_type_of(file, layout)
        try:
            with closing(read_raw(file, layout, limits, summary)) as chunks:
                start = FirstChunks(summary, limits.sample_records)
                stream = Stream(file.name, chunks, summary, record_type, start)
                prepared = prepare(Streams([stream]), Steps(layout), workspace)
        except DataError as error:
            raise DataError(f"{file.name}: {error}") from None
        if following := next(files, None):
            summary.notes.append(f"This is {file.name} alone. A run goes on with {following.name}.")
        stage = prepared.stage
        first = pa.Table.from_batches(stage.traced(), stage.traced_schema).slice(0, rows)
        return Preview(
            record_type=record_type,
            rows=first.select(stage.schema.names),
            positions=first[POSITION].to_pylist(),
            unit=stage.files[0].unit,
            rejects=list(islice(prepared.rejects(), rows)),
            notes=summary.notes,
            is_complete=start.is_whole and following is None,
            **asdict(prepared.counts),
        )
