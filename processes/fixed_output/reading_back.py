"""Reads records with the layout's own reader. What it gives is the test of whether they were written right."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from exports.common.casts import cast_exactly
from exports.common.errors import DataError
from exports.writers.text import as_text
from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.fixed_width.numbers import arrow_type
from processes.extract.layout import Layout
from processes.extract.reading import read_raw
from processes.extract.shaping import Shaper
from processes.fixed_output.plan import changed, settings_of, slots_of
from processes.fixed_output.records import Entry

Positions = NDArray[np.int64]
# A file's own name might have it taken for an archive.
NAME = "records"


def chunks_of(path: Path, layout: Layout, summary: Summary | None = None) -> Iterator[Chunk]:
    """Yields a file's rows with their rejects. One of no bytes has none."""
    if path.stat().st_size:
        raw = read_raw(Source(path, NAME), layout, Limits(), summary or Summary())
        yield from Shaper(layout).shape(raw, layout.record_type)


def sound_chunks(path: Path, layout: Layout, summary: Summary | None = None) -> Iterator[Chunk]:
    """Yields a file's rows, and raises DataError at its first reject."""
    for chunk in chunks_of(path, layout, summary):
        for reject in chunk.rejects:
            raise DataError(str(reject).replace(f"{NAME}, ", "At ", 1))
        yield chunk


def no_rows(layout: Layout) -> pa.RecordBatch:
    types = {each.name: each.field.arrow_type if each.field else arrow_type(each.column) for each in slots_of(layout)}
    return pa.RecordBatch.from_pylist([], pa.schema(types))


def parent_positions(path: Path, layout: Layout) -> list[Positions]:
    """Finds the records of each type of parent."""
    found = []
    for parent in settings_of(layout).parents:
        as_rows = changed(layout, select=parent.select, parents=(), fields={}, include_columns=tuple(parent.select))
        positions = [np.zeros(0, np.int64)]
        for chunk in chunks_of(path, as_rows):
            positions += [chunk.positions.to_numpy(), np.array([each.position for each in chunk.rejects], np.int64)]
        found.append(np.sort(np.concatenate(positions)))
    return found


def refuse_changed(entry: Entry, read: pa.Array, may_be_filled: bool) -> None:
    """Raises MisfitError for the first value that is read as another. Spaces around text are only its padding.

    `may_be_filled` says that the bytes of an empty value may be another column's.
    """
    meant = entry.meant
    if meant.type == pa.string():
        meant, found = (pc.utf8_trim(each, " \N{NO-BREAK SPACE}").fill_null("") for each in (meant, as_text(read)))
        is_empty, is_same = pc.equal(meant, ""), pc.equal(meant, found)
    else:
        found = read.cast(meant.type) if pa.types.is_timestamp(read.type) else cast_exactly(read, meant.type)
        is_empty = meant.is_null()
        is_same = pc.coalesce(pc.equal(meant, found), pc.and_(is_empty, found.is_null()))
        if pa.types.is_floating(meant.type):
            is_same = pc.or_(is_same, pc.and_(pc.is_nan(meant), pc.is_nan(found)).fill_null(False))
    if (index := pc.index(pc.or_(is_same, is_empty) if may_be_filled else is_same, False).as_py()) >= 0:
        text = as_text(read[index : index + 1])[0].as_py()
        column = entry.slot.column
        cause = "its `when` or `depends_on`, and " if column.when or column.depends_on else ""
        entry.given.refuse(
            index,
            f"would be read back as {repr(text[:60]) if text else 'empty'}. "
            f"In the layout, check {cause}the column's format and padding, and any column that overlaps it.",
        )
