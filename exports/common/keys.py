"""The checks on key columns that every keyed mode makes before it touches a destination."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.errors import DataError, MisfitError
from exports.common.rows import Rows
from exports.common.shapes import nearest


def check_keys(rows: Rows, keys: Sequence[str], *, unique: bool) -> None:
    """Refuses a missing key column, a null key and, with `unique`, a repeated one. Only the keys are held in memory."""
    if not keys:
        raise DataError("Set `keys` to the columns that identify a row.")
    for key in keys:
        if key not in rows.schema.names:
            raise DataError(f"The key {key!r} is not among the exported columns. {nearest(key, rows.schema.names)}")
    names = list(dict.fromkeys(keys))
    held, before = [], 0
    for batch in rows.batches():
        for name in names:
            if batch[name].null_count:
                row = before + pc.index(batch[name].is_null(), True).as_py() + 1
                raise MisfitError(row, name, "a key cannot be empty. Fill it in, or filter such rows out.")
        if unique:
            held.append(batch.select(names))
        before += batch.num_rows
    if unique and before > 1:
        _refuse_repeats(pa.Table.from_batches(held))


def _refuse_repeats(keys: pa.Table) -> None:
    """Raises for the first row whose key an earlier row has, and names both."""
    # The sort is stable, so equal keys end up side by side in the order of their rows.
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
    same = pa.scalar(True)
    for column in keys.columns:
        ordered = column.take(order)
        same = pc.and_(same, pc.equal(ordered[1:], ordered[:-1]))
    repeats = order[1:].filter(same)
    if len(repeats):
        second = pc.min(repeats).as_py()
        first = order[pc.index(order, second).as_py() - 1].as_py()
        key = ", ".join(f"{name} = {str(keys[name][second].as_py())[:80]!r}" for name in keys.column_names)
        raise DataError(
            f"Rows {first + 1:,} and {second + 1:,} have the same key ({key}). "
            "Remove the repeat, or add a column to `keys` that tells them apart."
        )
