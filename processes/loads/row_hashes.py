"""Gives each row a hash of 64 bits, by which inputs are compared. The hashes are stored, so they must never change.

Equal values hash alike however they were saved: the order of columns, empty columns, and the scale or type of a
number do not count.
"""

import hashlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

NONE: Hashes = np.empty(0, np.uint64)
# Odd numbers with no pattern in their bits.
FIRST, SECOND, THIRD = np.uint64(0xD6E8FEB86659FD93), np.uint64(0xA3B195354A39B70D), np.uint64(0x9E3779B97F4A7C15)
HALF = np.uint64(32)
# Text is taken 8 bytes at a time. By the number of bytes left, this keeps those that belong to the value.
WORD_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
# A value that is longer than this is hashed by itself.
LONGEST_IN_WORDS = 256
MICROSECONDS_A_DAY = 86_400_000_000


def hash_rows(batch: pa.RecordBatch) -> Hashes:
    total = np.zeros(len(batch), np.uint64)
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if column.null_count == len(column):
            continue
        values, is_filled = _hash_values(column)
        values = mix(values ^ hash_bytes(name.casefold().encode()))
        if column.null_count:
            is_filled = is_filled & column.is_valid().to_numpy(zero_copy_only=False)
        total += values if is_filled is True else values * is_filled
    return total


def hash_batches(batches: Iterable[pa.RecordBatch]) -> Hashes:
    return np.concatenate([NONE, *map(hash_rows, batches)])


def mix(values: Hashes) -> Hashes:
    """Spreads each bit over all the others, in place. It maps no two values to one, and 0 to 0."""
    for factor in (FIRST, SECOND):
        values ^= values >> HALF
        values *= factor
    values ^= values >> HALF
    return values


def hash_bytes(data: bytes) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little"))


def _hash_values(column: pa.Array) -> tuple[Hashes, NDArray[np.bool_] | bool]:
    """Gives a word for each value, which may be anything under a null, and which values are not empty."""
    kind = column.type
    if pa.types.is_string(kind) or pa.types.is_binary(kind):
        return _hash_texts(column)
    if pa.types.is_decimal(kind):
        return _hash_decimals(column), True
    if pa.types.is_floating(kind):
        floats = _values_of(column, np.float64)
        is_whole = (floats == np.floor(floats)) & (np.abs(floats) < 2.0**63)
        return np.where(is_whole, np.where(is_whole, floats, 0).astype(np.int64), floats.view(np.int64)).view(
            np.uint64
        ), True
    if pa.types.is_date32(kind):
        return (_values_of(column, np.int32).astype(np.int64) * MICROSECONDS_A_DAY).view(np.uint64), True
    if pa.types.is_boolean(kind) or kind.byte_width != 8:
        column = pc.cast(column, pa.int64())
    return _values_of(column, np.uint64), True


def _values_of(column: pa.Array, kind: type[np.generic], each: int = 1, extra: int = 0) -> np.ndarray:
    """Views the column's second buffer, which has `each` numbers for a value."""
    return np.frombuffer(
        column.buffers()[1], kind, len(column) * each + extra, column.offset * each * np.dtype(kind).itemsize
    )


def _hash_decimals(column: pa.Array) -> Hashes:
    # A decimal is its digits as a 128-bit integer: the low word, then the high one.
    words = _values_of(column, np.int64, 2)
    digits, beyond = words[::2].copy(), words[1::2] ^ (words[::2] >> 63)
    places = np.full(len(column), column.type.scale, np.int64)
    can_shorten = beyond == 0
    for _ in range(column.type.scale):
        shorter = digits // 10
        can_shorten &= shorter * 10 == digits
        if not can_shorten.any():
            break
        np.copyto(digits, shorter, where=can_shorten)
        places -= can_shorten
    return digits.view(np.uint64) + places.view(np.uint64) * THIRD + beyond.view(np.uint64) * FIRST


def _hash_texts(column: pa.Array) -> tuple[Hashes, NDArray[np.bool_]]:
    offsets = _values_of(column, np.int32, extra=1).astype(np.int64)
    starts, lengths = offsets[:-1] - offsets[0], np.diff(offsets)
    data = np.zeros(offsets[-1] - offsets[0] + 8, np.uint8)
    if len(data) > 8:
        data[:-8] = np.frombuffer(column.buffers()[2], np.uint8)[offsets[0] : offsets[-1]]
    # The word that begins at each byte.
    words: Hashes = np.ndarray((len(data) - 7,), "<u8", data, strides=(1,))
    hashes = mix(lengths.view(np.uint64) * THIRD ^ (words[starts] & WORD_MASKS[np.minimum(lengths, 8)]))
    rows, done = np.flatnonzero((lengths > 8) & (lengths <= LONGEST_IN_WORDS)), 8
    while len(rows):
        left = lengths[rows] - done
        hashes[rows] = mix(hashes[rows] ^ (words[starts[rows] + done] & WORD_MASKS[np.minimum(left, 8)]))
        rows, done = rows[left > 8], done + 8
    for row in np.flatnonzero(lengths > LONGEST_IN_WORDS):
        hashes[row] = hash_bytes(data[starts[row] : starts[row] + lengths[row]].tobytes())
    return hashes, lengths > 0
