"""Adds the columns of a reference file or a query to the rows: a left join that neither drops nor doubles any."""

import contextlib
from collections.abc import Iterator

import pyarrow as pa

from exports.common.errors import DataError
from processes.transform.columns import ROW, BatchQueue, ColumnScope, empty_batch, find_column, require_column
from processes.transform.comparisons import cast, key_type
from processes.transform.engine import Engine, errors_about
from processes.transform.expressions import refuse_case_clashes
from processes.transform.grouping import find_repeats
from processes.transform.settings import Join
from processes.transform.syntax import quote


def join_rows(engine: Engine, scope: ColumnScope, join: Join, reference: ColumnScope) -> Iterator[pa.RecordBatch]:
    """Yield the rows, in their order, with the reference's other columns. A key that it has twice is a DataError."""
    sample, theirs = scope.sample(), reference.stage.schema
    with errors_about(f"The join with {join.input.name}, in the input"):
        left = [require_column(key, sample.schema.names) for key in join.keys]
    with errors_about(f"The join with {join.input.name}"):
        refuse_case_clashes(theirs.names)
        right = [require_column(key, theirs.names) for key in join.keys]
        added = pa.schema(field for field in theirs if field.name not in right)
        for name in added.names:
            if find_column(name, scope.stage.schema.names):
                raise DataError(
                    f"Both sides have a column {name!r}. Make it a key, or rename or exclude it in a layout."
                )
        pairs = [(a, sample[a].type, b, theirs.field(b).type) for a, b in zip(left, right, strict=True)]
        left_keys = [cast(f"rows.{quote(a)}", ours, key_type(a, ours, other)) for a, ours, _, other in pairs]
        right_keys = [cast(quote(b), other, key_type(a, ours, other)) for a, ours, b, other in pairs]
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
            waiting = BatchQueue(found)
            for batch in filter(len, scope.stage.traced()):
                yield _append_columns(batch, waiting.take(len(batch)), added)


def _append_columns(batch: pa.RecordBatch, found: pa.RecordBatch, added: pa.Schema) -> pa.RecordBatch:
    columns = [found[index].cast(field.type) for index, field in enumerate(added)]
    return pa.RecordBatch.from_arrays([*batch.columns, *columns], [*batch.schema.names, *added.names])
