"""Picks the wanted records while an input is read again, and has each row carry its record through the transform."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from processes.extract.contract import Chunk
from processes.extract.mends import Mending
from processes.extract.shaping import FIRST_VALUES, raw_of
from processes.extract.spans import Spans, json_spans
from processes.pipeline.shown_values import texts_of
from processes.pipeline.trace.report import Values
from processes.staging import FILE, POSITION, Stage, StageWriter
from processes.transform.columns import HIDDEN

RECORD = f"{HIDDEN}record"
# By a staged file's name, the positions that are wanted, in order.
Places = Mapping[str, list[int]]


class Record(msgspec.Struct):
    raw: str
    # By the columns' names in the layout.
    spans: Spans
    values: Values


@dataclass(frozen=True)
class RecordSieve:
    """The `Sieve` of one input file."""

    places: Places
    mending: Mending | None
    # It passes over what it can, so a value may be read otherwise than among all the others.
    is_hasty: bool
    # The other rows go on too, with no record, since the wanted ones depend on them.
    keeps_all: bool = False

    def before(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """In haste, keeps the first rows, which tell how numbers are written, and those around the wanted ones."""
        if not self.is_hasty:
            yield from chunks
            return
        for number, chunk in enumerate(chunks):
            wanted, positions = self.places.get(chunk.file, [-1]), chunk.positions.to_numpy()
            rows, rejects = (
                np.flatnonzero(np.isin(positions, wanted)),
                [e for e in chunk.rejects if e.position in wanted],
            )
            if len(rows) or rejects or not number:
                start, end = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 0)
                yield replace(
                    _part(chunk, start if number else 0, end if number else max(end, FIRST_VALUES)), rejects=rejects
                )
            if len(positions) and positions[-1] > wanted[-1]:
                return

    def after(self, chunk: Chunk, shaped: Chunk, sources: Mapping[str, str]) -> Chunk:
        wanted = pa.array(self.places.get(chunk.file, []), pa.int64())
        is_wanted = pc.is_in(shaped.positions, wanted)
        rows, positions = shaped.rows.filter(is_wanted), shaped.positions.filter(is_wanted)
        found, records = self._records(chunk, shaped, wanted), []
        for position, values in zip(positions.to_pylist(), texts_of(rows), strict=True):
            raw, read = found[position].pop() if found.get(position) else ("", {})
            spans = chunk.spans(raw, read) if chunk.spans else json_spans(raw)
            own = {name: spans[source] for name, source in sources.items() if source in spans}
            records.append(_encoded(Record(raw, own, values)))
        rows = _with_records(shaped.rows, is_wanted, records, self.keeps_all)
        return replace(shaped, rows=rows, positions=shaped.positions if self.keeps_all else positions, rejects=[])

    def _records(
        self, chunk: Chunk, shaped: Chunk, wanted: pa.Array
    ) -> dict[int, list[tuple[str, Mapping[str, object]]]]:
        """Gives by position, last first, the records that have become rows. A reject may have been mended into one."""
        indexes = np.flatnonzero(pc.is_in(chunk.positions, wanted).to_numpy(zero_copy_only=False)).tolist()
        values = texts_of(chunk.rows.take(pa.array(indexes, pa.int64())))
        read = [(chunk.positions[at].as_py(), raw_of(chunk, at), own) for at, own in zip(indexes, values, strict=True)]
        read += [(each.position, each.raw, {}) for each in chunk.rejects]
        lost = Counter((each.position, each.raw) for each in shaped.rejects)
        edits = self.mending.edits.items() if self.mending else ()
        lost.update(
            (place.position, edit.record)
            for place, edit in edits
            if edit.is_dismissed and chunk.file.endswith(place.member)
        )
        found: dict[int, list[tuple[str, Mapping[str, object]]]] = {}
        for position, raw, own in reversed(read):
            lost[position, raw] -= 1
            if lost[position, raw] < 0:
                found.setdefault(position, []).append((raw, own))
        return found


def sieved_stage(as_read: Stage, places: Places, folder: Path, keeps_all: bool) -> Stage:
    """Does the same for the kept rows of a query or a topic, whose record is their values as JSON."""
    with StageWriter(folder) as writer:
        writer.write(pa.RecordBatch.from_pylist([], as_read.traced_schema.append(pa.field(RECORD, pa.string()))))
        for batch in filter(len, as_read.traced()):
            wanted = places.get(as_read.files[batch[FILE][0].as_py()].name, [])
            is_wanted = pc.is_in(batch[POSITION], pa.array(wanted, pa.int64()))
            rows = batch.filter(is_wanted)
            records = [_encoded(Record(raw := _encoded(each), json_spans(raw), each)) for each in texts_of(rows)]
            writer.write(_with_records(batch, is_wanted, records, keeps_all))
        return writer.finish(as_read.files)


def _with_records(rows: pa.RecordBatch, is_wanted: pa.Array, records: list[str], keeps_all: bool) -> pa.RecordBatch:
    column = pc.replace_with_mask(pa.nulls(len(rows), pa.string()), is_wanted, pa.array(records, pa.string()))
    rows = rows.append_column(RECORD, column)
    return rows if keeps_all else rows.filter(is_wanted)


def _part(chunk: Chunk, start: int, end: int) -> Chunk:
    rows, positions = chunk.rows[start:end], chunk.positions[start:end]
    return replace(chunk, rows=rows, positions=positions, raw=lambda index: raw_of(chunk, start + index))


def _encoded(value: object) -> str:
    return msgspec.json.encode(value).decode()
