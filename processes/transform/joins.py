"""Adds the columns of a reference file to the rows: a left join that neither drops nor doubles any."""

import contextlib
from collections.abc import Iterator

import pyarrow as pa

from exports.common.errors import DataError
from processes.transform.columns import ROW, ColumnScope, empty_batch, find_column, require_column
from processes.transform.engine import Engine, errors_about
from processes.transform.expressions import refuse_case_clashes
from processes.transform.grouping import find_repeats
from processes.transform.settings import Join
from processes.transform.syntax import quote


def join_rows(engine: Engine, scope: ColumnScope, join: Join, reference: ColumnScope) -> Iterator[pa.RecordBatch]:
    """Yield the rows, in their order, with the reference's other columns. A key that it has twice is a DataError."""
    sample, theirs = scope.sample(), reference.stage.schema
    with errors_about(f"The join with {join.input.path}, in the input"):
        left = [require_column(key, sample.schema.names) for key in join.keys]
    with errors_about(f"The join with {join.input.path}"):
        refuse_case_clashes(theirs.names)
        right = [require_column(key, theirs.names) for key in join.keys]
        added = pa.schema(field for field in theirs if field.name not in right)
        for name in added.names:
            if find_column(name, scope.stage.schema.names):
                raise DataError(
                    f"Both sides have a column {name!r}. Make it a key, or rename or exclude it in a layout."
                )
        pairs = [(a, sample[a].type, b, theirs.field(b).type) for a, b in zip(left, right, strict=True)]
        left_keys = [_key(f"rows.{quote(name)}", own, other) for name, own, _, other in pairs]
        right_keys = [_key(quote(name), own, other) for _, other, name, own in pairs]
        has_key = " AND ".join(f"{key} IS NOT NULL" for key in right_keys)
        if repeats := find_repeats(engine, reference, right, right_keys, has_key):
            raise DataError(f"A key may be there only once, but {repeats.example}.")

        # Only the keys go through DuckDB. What it finds comes back in the rows' order, and is laid beside them.
        keys = [f"{key} AS k{index}" for index, key in enumerate(right_keys)]
        values = [f"{quote(name)} AS v{index}" for index, name in enumerate(added.names)]
        outputs = [f"found.v{index}" for index in range(len(added))]
        matches = [f"{key} = found.k{index}" for index, key in enumerate(left_keys)]
        query = (
            f"SELECT {', '.join([*outputs, ROW])} FROM rows "
            f"LEFT JOIN (SELECT {', '.join(keys + values)} FROM reference) AS found "
            f"ON {' AND '.join(matches)} ORDER BY {ROW}"
        )
        found = engine.stream(query, rows=scope.numbered(left), reference=reference.numbered(theirs.names))
        yield _append_columns(empty_batch(scope.stage.traced_schema), empty_batch(added), added)
        with contextlib.closing(found):
            yield from _append_found(scope.stage.traced(), found, added)


def _key(sql: str, own: pa.DataType, other: pa.DataType) -> str:
    """Write the SQL of a key. Text is read as the other side's type, and what cannot be read so matches nothing."""
    if not pa.types.is_string(own) or pa.types.is_string(other):
        return sql
    if pa.types.is_integer(other) or pa.types.is_decimal(other):
        # With places to spare, so that 1.5 is not rounded to a match.
        return f"TRY_CAST({sql} AS DECIMAL(38, {min(getattr(other, 'scale', 0) + 8, 38)}))"
    if pa.types.is_timestamp(other):
        return f"TRY_CAST({sql} AS {'TIMESTAMPTZ' if other.tz else 'TIMESTAMP'})"
    kind = {pa.date32(): "DATE", pa.float64(): "DOUBLE", pa.bool_(): "BOOLEAN", pa.time64("us"): "TIME"}
    return f"TRY_CAST({sql} AS {kind.get(other, 'BLOB')})"


def _append_found(
    batches: Iterator[pa.RecordBatch], found: Iterator[pa.RecordBatch], added: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """Add the found columns to the rows. Both come in the same order, but in batches of other sizes."""
    waiting = pa.record_batch({})
    for batch in batches:
        while len(batch):
            if not len(waiting):
                waiting = next(found)
            count = min(len(batch), len(waiting))
            yield _append_columns(batch.slice(0, count), waiting.slice(0, count), added)
            batch, waiting = batch.slice(count), waiting.slice(count)


def _append_columns(batch: pa.RecordBatch, found: pa.RecordBatch, added: pa.Schema) -> pa.RecordBatch:
    columns = [found[index].cast(field.type) for index, field in enumerate(added)]
    return pa.RecordBatch.from_arrays([*batch.columns, *columns], [*batch.schema.names, *added.names])
