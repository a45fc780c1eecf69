"""A summary with `across`: each value of that column gets columns of its own."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from exports.common.errors import DataError
from processes.extract.values.text import as_text
from processes.transform.columns import ROW, ColumnScope, empty_batch
from processes.transform.engine import Engine, QueryError
from processes.transform.syntax import quote

MOST_COLUMNS = 1000
NO_VALUE = "(empty)"
CELLS_AT_ONCE = 1_000_000


def pivot(
    engine: Engine, scope: ColumnScope, names: Sequence[str], across: str, totals: Sequence[str], long: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """Yield a row for each group, in the order of their first rows.

    `names` are the columns that are read, and `totals` SQL. `long` has the columns that the summary would have without
    `across`: the group's, and then the totals.
    """
    by, fields = list(long)[: -len(totals)], list(long)[-len(totals) :]
    # Text of no length is no value either.
    value = f"nullif({quote(across)}, '')" if pa.types.is_string(scope.sample()[across].type) else quote(across)
    labels = _labels(engine, scope, across, value, MOST_COLUMNS // len(totals))
    if not labels and not by:
        # No file can be written without columns, so the totals' own stand in.
        yield empty_batch(long)
        return
    cells = [
        field.with_name(label if len(fields) == 1 else f"{label}_{field.name}") for label in labels for field in fields
    ]
    schema = pa.schema([*by, *cells])
    _refuse_clashes(schema.names, across)
    blanks = [_of_no_rows(engine, scope, names, sql, field.type) for sql, field in zip(totals, fields, strict=True)]
    keys = [quote(field.name) for field in by]
    outputs = [
        *keys,
        *totals,
        f"min(min({ROW})) OVER ({'PARTITION BY ' if keys else ''}{', '.join(keys)})",
        f"dense_rank() OVER (ORDER BY {value} NULLS LAST) - 1",
    ]
    query = (
        f"SELECT {', '.join(f'{sql} AS {ROW}_{index}' for index, sql in enumerate(outputs))} FROM rows "
        f"GROUP BY {', '.join([*keys, value])} ORDER BY {ROW}_{len(long)}"
    )
    yield empty_batch(schema)
    for batch in _whole_groups(engine.stream(query, rows=scope.numbered(names)), CELLS_AT_ONCE // max(len(cells), 1)):
        _, firsts, groups = np.unique(batch[-2].to_numpy(), return_index=True, return_inverse=True)
        # For each value and group, its row of the batch. One past the end is the blank.
        grid = np.full((len(labels), len(firsts)), len(batch))
        grid[batch[-1].to_numpy(), groups] = np.arange(len(batch))
        columns = [batch[index].cast(field.type) for index, field in enumerate(long)]
        values = [pa.concat_arrays(each) for each in zip(columns[len(by) :], blanks, strict=True)]
        wide = [
            *(each.take(firsts) for each in columns[: len(by)]),
            *(each.take(row) for row in grid for each in values),
        ]
        yield pa.RecordBatch.from_arrays(wide, schema=schema)


def _labels(engine: Engine, scope: ColumnScope, across: str, value: str, most: int) -> list[str]:
    """Write the column's values in rising order."""
    query = f"SELECT DISTINCT {value} FROM rows ORDER BY 1 NULLS LAST LIMIT {most + 1}"
    kind = scope.sample()[across].type
    found = (as_text(batch[0].cast(kind)).to_pylist() for batch in engine.stream(query, rows=scope.numbered([across])))
    labels = [text or NO_VALUE for texts in found for text in texts]
    if len(labels) > most:
        raise DataError(f"{across!r} has over {most:,} values, and a summary may spread over {MOST_COLUMNS:,} columns.")
    return labels


def _refuse_clashes(names: Sequence[str], across: str) -> None:
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise DataError(
                f"The values of {across!r} would make two columns named {name!r}, since letter case does not tell "
                f"names apart. Tidy them with a formula, such as upper({across})."
            )
        seen.add(name.lower())


def _of_no_rows(engine: Engine, scope: ColumnScope, names: Sequence[str], total: str, kind: pa.DataType) -> pa.Array:
    """Work out a cell that has no rows: a count is 0, and a sum is empty. So is what cannot be worked out."""
    with contextlib.suppress(QueryError):
        [batch] = engine.stream(f"SELECT {total} FROM rows", rows=iter([next(scope.numbered(names))]))
        return batch[0].cast(kind)
    return pa.nulls(1, kind)


def _whole_groups(batches: Iterator[pa.RecordBatch], most: int) -> Iterator[pa.RecordBatch]:
    """Yield about `most` rows at a time, and never part a group. The last column but one tells the groups."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        for start in range(0, len(batch), most):
            rows = pa.concat_batches([*held, batch.slice(start, most)])
            last = pc.index(rows[-2], rows[-2][-1]).as_py()
            held = [rows.slice(last)]
            yield rows.slice(0, last)
    yield from held
