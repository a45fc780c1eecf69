"""What identifies a row, and what tells whether it has changed."""

import hashlib
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.errors import DataError
from exports.common.shapes import nearest
from exports.databases.columns import find_name
from processes.extract.values.text import as_text

NULL = "\\N"
# No row has this key, since a backslash in a value is doubled.
ALL_ROWS = "\\*"


def keys_of(batch: pa.RecordBatch, key: Sequence[str]) -> pa.Array:
    """Gives each row's key as people would write it: 1042, or "north, 1042" for two columns."""
    if not key:
        return pa.repeat("", len(batch))
    names = [find_name(name, batch.schema.names) for name in key]
    if None in names:
        missing = key[names.index(None)]
        raise DataError(f"The query has no column {missing!r} for `key`. {nearest(missing, batch.schema.names)}")
    return _joined([batch[name] for name in names])


def hashes_of(batch: pa.RecordBatch) -> pa.Array:
    """Gives a hash of each row's values. The order of the columns does not count."""
    rows = _joined([batch[name] for name in sorted(batch.schema.names)]).cast(pa.binary()).to_pylist()
    return pa.array([hashlib.blake2b(row, digest_size=12).hexdigest() for row in rows], pa.string())


def _joined(columns: list[pa.Array]) -> pa.Array:
    return pc.binary_join_element_wise(*map(_written, columns), ", ")


def _written(column: pa.Array) -> pa.Array:
    text = as_text(column)
    if pa.types.is_decimal(column.type) and column.type.scale > 0:
        # A column's scale may follow from the other rows' values.
        text = pc.utf8_rtrim(pc.utf8_rtrim(text, "0"), ".")
    if pa.types.is_string(column.type):
        for plain, escaped in (("\\", "\\\\"), (",", "\\,"), ("\0", "\\0")):
            text = pc.replace_substring(text, plain, escaped)
        text = pc.if_else(pc.equal(text, ""), "\\E", text)
    return text.fill_null(NULL)
