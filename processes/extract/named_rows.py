"""Applies a header to batches of rows. It stands apart from `headers`, which pages use without loading Arrow."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.errors import DataError
from processes.extract.headers import WHITESPACE


def named_batch(columns: Sequence[pa.Array], names: Sequence[str | None], named: int) -> pa.RecordBatch:
    """Make a batch of the named columns. Last ones with no name are left out until a batch has values in them."""
    width = len(columns)
    while width > named and _has_no_values(columns[width - 1]):
        width -= 1
    kept = [index for index in range(width) if names[index] is not None]
    if not kept:
        raise DataError("No column is left. Give at least one name in `headers`.")
    return pa.RecordBatch.from_arrays([columns[index] for index in kept], [names[index] for index in kept])


def _has_no_values(column: pa.Array) -> bool:
    if not pa.types.is_string(column.type):
        return bool(column.null_count == len(column))
    return not pc.max(pc.binary_length(pc.utf8_trim(column, WHITESPACE))).as_py()


def repeats_of_header(rows: pa.RecordBatch) -> list[int]:
    """Find the rows that hold nothing but the columns' names, as where files were joined end to end."""
    names = rows.schema.names
    if len(names) < 2 or not pa.types.is_string(rows.schema.types[-1]):
        return []
    suspects = pc.equal(rows.columns[-1], pa.scalar(names[-1], pa.string()))
    if not suspects.true_count:
        return []
    for name, column in zip(names[:-1], rows.columns, strict=False):
        suspects = pc.and_(suspects, pc.equal(pc.utf8_trim(column.cast(pa.string()), WHITESPACE), name))
    return list(pc.indices_nonzero(suspects).to_pylist())
