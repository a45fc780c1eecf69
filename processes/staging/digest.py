"""Hashes rows by their values. Arrow's buffers would not do: they hold stray bytes under nulls."""

import hashlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from exports.common.rows import Rows
from processes.extract.values.text import offsets_of, text_bytes, to_mask


def digest_of(rows: Rows) -> str:
    """Hash the rows and their columns' names and types. How the rows are cut into batches makes no difference."""
    # For each column: which rows have a value, how long each is, and their bytes.
    hashes = [[hashlib.sha256() for _ in range(3)] for _ in rows.schema]
    for batch in rows.batches():
        for column, own in zip(batch.columns, hashes, strict=True):
            for part, data in zip(own, _parts(column), strict=False):
                part.update(data)
    whole = hashlib.sha256(repr([rows.count, *((field.name, str(field.type)) for field in rows.schema)]).encode())
    for own in hashes:
        whole.update(b"".join(part.digest() for part in own))
    return whole.hexdigest()


def _parts(column: pa.Array) -> Iterator[bytes | pa.Buffer]:
    yield to_mask(column.is_valid()).tobytes()
    values = column.drop_null() if column.null_count else column
    if pa.types.is_string(values.type) or pa.types.is_binary(values.type):
        yield np.diff(offsets_of(values)).tobytes()
        yield text_bytes(values)
    elif pa.types.is_boolean(values.type):
        yield to_mask(values).tobytes()
    elif len(values):
        width = values.type.byte_width
        yield values.buffers()[1].slice(values.offset * width, len(values) * width)
