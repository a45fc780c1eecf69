"""Rows in the binary format of COPY, which the server takes in far less time than it parses text.

A row is its number of fields (2 bytes), and for each field its length (4 bytes; -1 for null) and value.
All is big-endian.
"""

import re
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from exports.databases.columns import Column

# The signature, no flags, and no header extension.
HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"
NULL = pa.scalar(b"\xff\xff\xff\xff", pa.binary())
NOTHING = pa.scalar(b"", pa.binary())

# PostgreSQL counts from 2000-01-01, and Arrow from 1970.
EPOCH_DAYS = 10_957
EPOCH_MICROSECONDS = EPOCH_DAYS * 86_400 * 10**6
# By declared type: the type in Arrow, the type that is sent, and what to subtract.
FIXED = {
    "smallint": (pa.int64(), ">i2", 0),
    "integer": (pa.int64(), ">i4", 0),
    "bigint": (pa.int64(), ">i8", 0),
    "double precision": (pa.float64(), ">f8", 0),
    "boolean": (pa.int8(), ">i1", 0),
    "date": (pa.date32(), ">i4", EPOCH_DAYS),
    "time without time zone": (pa.time64("us"), ">i8", 0),
    "timestamp without time zone": (pa.timestamp("us"), ">i8", EPOCH_MICROSECONDS),
    "timestamp with time zone": (pa.timestamp("us", "UTC"), ">i8", EPOCH_MICROSECONDS),
}
VARYING = ("text", "character varying", "character", "bytea")
BASE = 10_000
NEGATIVE = 0x4000


def can_encode(array: pa.Array, column: Column) -> bool:
    """Whether these values can go in binary.

    Other types, such as uuid, are left to the server to parse. So is a time that needs the server's zone.
    """
    if column.zoned and pa.types.is_timestamp(array.type) and not array.type.tz:
        return False
    if pa.types.is_string(array.type) and column.kind != "text" and array.null_count < len(array):
        return False
    name = _type_name(column)
    is_plain_numeric = name == "numeric" and 0 <= (column.scale or 0) <= (column.size or -1) <= 38
    return is_plain_numeric or name in FIXED or name in VARYING


def encode(batch: pa.RecordBatch, columns: Sequence[Column]) -> memoryview:
    """Encodes a batch's rows. It must have been fitted, so that each value is of its column's kind and range."""
    parts = [pa.scalar(len(columns).to_bytes(2), pa.binary())]
    for array, column in zip(batch.columns, columns, strict=True):
        parts += _field(array, column)
    rows = pc.binary_join_element_wise(*parts, NOTHING)
    offsets = np.frombuffer(rows.buffers()[1], "<i4", len(rows) + 1)
    return memoryview(rows.buffers()[2]).cast("B")[offsets[0] : offsets[-1]]


def _field(array: pa.Array, column: Column) -> list[pa.Array]:
    """The parts that, run together, are each row's length and value for one column."""
    name = _type_name(column)
    if array.null_count == len(array):
        return [pa.repeat(NULL, len(array))]
    if name in VARYING:
        values = array.cast(pa.binary())
        lengths = pc.binary_length(values).fill_null(-1).to_numpy().astype(">i4")
        return [_cells(lengths), values.fill_null(NOTHING)]
    if name == "numeric":
        sent = _numerics(array)
    else:
        arrow_type, wire, epoch = FIXED[name]
        source, stored = array.cast(arrow_type), f"<{wire[1]}{arrow_type.byte_width}"
        numbers = np.frombuffer(source.buffers()[1], stored)[source.offset : source.offset + len(source)]
        sent = (numbers - epoch if epoch else numbers).astype(wire)
    value_bytes = sent.view("u1").reshape(len(array), -1)
    length = np.full(len(array), value_bytes.shape[1], ">i4").view("u1").reshape(-1, 4)
    cells = _cells(np.hstack([length, value_bytes]))
    return [pc.if_else(array.is_valid(), cells, NULL) if array.null_count else cells]


def _numerics(array: pa.Array) -> npt.NDArray[np.int16]:
    """Encodes decimals as PostgreSQL's numeric.

    Two bytes each: the count of digits, the power of the first, the sign, the scale, and digits in base 10,000.
    """
    scale = array.type.scale
    words = np.frombuffer(array.buffers()[1], "<i8")[2 * array.offset : 2 * (array.offset + len(array))]
    low, high = words[0::2], words[1::2]
    is_valid = array.is_valid().to_numpy(zero_copy_only=False)
    padding = 10 ** (-scale % 4)
    limit = 2**62 // padding
    if ((high == low >> 63) & (low < limit) & (low > -limit) | ~is_valid).all():
        unscaled = np.where(is_valid, low, 0)
    else:
        unscaled = np.where(is_valid, high.astype(object) * 2**64 + low.view("<u8").astype(object), 0)
    rest = abs(unscaled) * padding
    count = (len(str(rest.max())) + 3) // 4
    sent = np.empty((len(array), 4 + count), ">i2")
    sent[:, 0], sent[:, 1], sent[:, 2], sent[:, 3] = (
        count,
        count - 1 - (scale + 3) // 4,
        (unscaled < 0) * NEGATIVE,
        scale,
    )
    for place in reversed(range(count)):
        sent[:, 4 + place], rest = rest % BASE, rest // BASE
    return sent


def _cells(values: npt.NDArray[np.generic]) -> pa.Array:
    """The bytes of each row of a numpy array, as one Arrow value."""
    offsets = np.arange(len(values) + 1, dtype="<i4") * (values.nbytes // len(values))
    return pa.Array.from_buffers(pa.binary(), len(values), [None, pa.py_buffer(offsets), pa.py_buffer(values)])


def _type_name(column: Column) -> str:
    return re.sub(r"\(.*\)", "", column.declared)
