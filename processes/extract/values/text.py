"""Turns any column into text that loses nothing, and holds what the parsers of text columns share."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from exports.common.shortening import shortened
from processes.extract.headers import WHITESPACE

# A column of the declared type, and the reason for each row that has no value in it.
Converted = tuple[pa.Array, dict[int, str]]
Mask = NDArray[np.bool_]
# How an export keeps a spreadsheet from taking the zeros off 001: it writes the formula ="001".
PROTECTED = re.compile(r'^="((?:[^"]|"")*)"$')


class InvalidValue(Exception):
    """A value does not convert. The message goes on from the value: "is no date."."""


def as_text(column: pa.Array) -> pa.Array:
    """Write a column of any type as text that loses nothing. Bytes become hex, and a time with a zone is in UTC."""
    kind = column.type
    if pa.types.is_binary(kind):
        return pa.array([None if value is None else value.hex() for value in column.to_pylist()], pa.string())
    if pa.types.is_timestamp(kind) and kind.tz:
        return pc.binary_join_element_wise(as_text(column.cast(pa.timestamp(kind.unit))), "+00:00", "")
    text = column.cast(pa.string())
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return pc.replace_substring(text, ".000000", "")
    if pa.types.is_decimal(kind) and b"E" in text_bytes(text):
        return pa.array([None if value is None else f"{value:f}" for value in column.to_pylist()], pa.string())
    return text


def unprotected(text: str) -> str:
    """Give 001 for ="001", and any other text as it is."""
    found = PROTECTED.fullmatch(text)
    return found[1].replace('""', '"') if found else text


def unprotected_column(text: pa.Array) -> pa.Array:
    """As `unprotected`, for a whole column."""
    if b'="' not in text_bytes(text):
        return text
    inner = pc.replace_substring(pc.utf8_slice_codeunits(text, 2, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(text, PROTECTED.pattern), inner, text)


def offsets_of(text: pa.Array) -> NDArray[np.int32]:
    """Give where each value starts in the column's data, and where the last ends. Nothing is copied."""
    if not len(text):
        return np.zeros(1, np.int32)
    return np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, 4 * text.offset)


def text_bytes(text: pa.Array) -> bytes:
    """The bytes of all values, one after another."""
    offsets = offsets_of(text)
    return text.buffers()[2][offsets[0] : offsets[-1]].to_pybytes() if offsets[-1] > offsets[0] else b""


def as_one_value(data: bytes) -> pa.Array:
    """Give a column whose only value is these bytes, which are neither copied nor checked."""
    offsets = pa.py_buffer(np.array([0, len(data)], np.int32))
    return pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(data)])


def to_mask(flags: pa.Array) -> Mask:
    """Turn Arrow booleans into numpy's. Null counts as false."""
    return np.asarray((flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False))


def null_unless(column: pa.Array, keep: Mask) -> pa.Array:
    """Make null the values that are not kept. The buffers are shared, not copied."""
    if keep.all():
        return column
    if column.null_count:
        keep = keep & to_mask(column.is_valid())
    validity = pa.py_buffer(np.packbits(np.concatenate([np.zeros(column.offset, bool), keep]), bitorder="little"))
    return pa.Array.from_buffers(column.type, len(column), [validity, *column.buffers()[1:]], offset=column.offset)


def parse_remaining(text: pa.Array, done: pa.Array, parse: Callable[[str], object]) -> Converted:
    """Parse each distinct value that is still null in `done`, one by one. Whitespace alone stays null."""
    if done.null_count == text.null_count:
        return done, {}
    is_left = pc.and_(text.is_valid(), done.is_null())
    left = (text if is_left.true_count == len(text) else text.filter(is_left)).dictionary_encode()
    values, reasons = [], {}
    for index, written in enumerate(left.dictionary.to_pylist()):
        try:
            trimmed = written.strip(WHITESPACE)
            values.append(parse(trimmed) if trimmed else None)
        except InvalidValue as error:
            values.append(None)
            reasons[index] = f"{shortened(written, 80)!r} {error}"
    faults = {}
    if reasons:
        indices = left.indices.to_numpy()
        failed = np.isin(indices, list(reasons))
        rows = np.flatnonzero(to_mask(is_left))[failed]
        faults = {row: reasons[index] for row, index in zip(rows.tolist(), indices[failed].tolist(), strict=True)}
    if len(reasons) == len(values):
        return done, faults
    parsed = pa.array(values, done.type).take(left.indices)
    return parsed if len(parsed) == len(done) else pc.replace_with_mask(done, is_left, parsed), faults
