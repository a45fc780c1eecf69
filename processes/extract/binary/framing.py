"""Cuts a file into records, a block of them at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from exports.common.errors import DataError
from processes.extract.binary.settings import BinarySettings, FramingSettings
from processes.extract.contract import Limits
from processes.extract.fixed_width.column import Column
from processes.extract.fixed_width.numbers import Bytes

BLOCK_BYTES = 2 * 1024**2
# Each step in numpy has a fixed cost, so a block of long records is larger, up to a point.
BLOCK_RECORDS, LARGEST_BLOCK_BYTES = 8192, 8 * 1024**2
PREFIX_BYTES = 4
# Digits in ASCII or EBCDIC, the last perhaps signed as positive, between any spaces and plus signs.
DIGITS = re.compile(rb"[ +\x40\x4e]*([0-9\xf0-\xf9\xc0-\xc9]{1,38})[ +\x40\x4e]*")


@dataclass(frozen=True)
class Frames:
    """A block of a file, with where each record in it starts and how long it is."""

    data: bytes
    # Where `data` starts in the file, and each record in `data`, behind its `prefix`.
    base: int
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    prefix: int = 0
    # Why this is no whole record. Only the last of a file can be so, and it comes alone.
    cut_short: str = ""

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice | NDArray[np.bool_]) -> "Frames":
        return replace(self, starts=self.starts[which], lengths=self.lengths[which])

    def moved(self, shifts: NDArray[np.int64]) -> "Frames":
        """The records without so many of their first bytes."""
        shifts = np.minimum(shifts, self.lengths)
        return replace(self, starts=self.starts + shifts, lengths=self.lengths - shifts)

    def grid(self, width: int) -> Bytes:
        """Lay the records out as rows of `width` bytes. Past a record's length the bytes mean nothing."""
        if not len(self):
            return np.empty((0, width), np.uint8)
        first, last = int(self.starts[0]), int(self.starts.max())
        windows = sliding_window_view(np.frombuffer(self.data.ljust(last + width), np.uint8), width)
        step = int(self.lengths[0]) + self.prefix
        is_regular = step > 0 and (np.diff(self.starts) == step).all()
        return windows[first : last + 1 : step] if is_regular else windows[self.starts]


def frames(file: BinaryIO, settings: FramingSettings, limits: Limits) -> Iterator[Frames]:
    """Yield a file's records in blocks, each small enough for its columns to be decoded at once."""
    columns = list(settings.columns.values()) if isinstance(settings, BinarySettings) else []
    width = max(settings.record_width or 1, *(column.end for column in columns), 1)
    if width > limits.record_bytes:
        raise DataError(f"A record of {width:,} bytes is past the limit of {limits.record_bytes:,}.")
    # Columns may overlap, so together they can be far wider than the record.
    decoded_width = max(width, sum(column.width for column in columns))
    most = max(BLOCK_BYTES // decoded_width, min(BLOCK_RECORDS, LARGEST_BLOCK_BYTES // decoded_width), 1)
    if settings.record_format == "fixed":
        return _fixed(file, width, most)
    if isinstance(settings, BinarySettings) and settings.length_column:
        return _by_column(file, settings, settings.columns[settings.length_column], limits, most)
    return _variable(file, settings, limits, most)


def _fixed(file: BinaryIO, width: int, most: int) -> Iterator[Frames]:
    """Cut records of one width. Bytes left over at the end come as a record that is cut short."""
    base = 0
    while data := file.read(most * width):
        count, rest = divmod(len(data), width)
        if count:
            yield Frames(data, base, np.arange(count) * width, np.full(count, width))
        if rest:
            reason = (
                f"The last record has {rest:,} of {width:,} bytes: the file is cut short, or record_width is wrong."
            )
            yield Frames(data, base, np.array([count * width]), np.array([rest]), cut_short=reason)
        base += len(data)


def _variable(file: BinaryIO, settings: FramingSettings, limits: Limits, most: int) -> Iterator[Frames]:
    """Cut records by the length in front of each: two bytes and two zeros. Some tools write the zeros first."""
    data, base, at, left_in_block = file.read(BLOCK_BYTES), 0, 0, 0
    order, is_blocked = settings.length_endianness, settings.record_format == "variable_blocked"
    is_zeros_first = not any(data[:2]) and any(data[2:4])
    shift = 16 if is_zeros_first == (order == "little") else 0
    zeros, own = (1 << shift) - 1, PREFIX_BYTES if settings.length_includes_prefix else 0
    while data:
        starts: list[int] = []
        lengths: list[int] = []
        size, length = len(data), 0
        while at + PREFIX_BYTES <= size and len(starts) < most:
            word = int.from_bytes(data[at : at + PREFIX_BYTES], order)
            length = (word >> shift) - own
            opens_block = is_blocked and not left_in_block
            if opens_block and word >> 31:
                # The top bit marks a large block, whose length takes all the other bits.
                word, length = 0, (word & 0x7FFFFFFF) - own
            if word & zeros or length < 0 or (left_in_block and length + PREFIX_BYTES > left_in_block):
                raise DataError(
                    f"At offset {base + at:,}, {data[at : at + PREFIX_BYTES].hex(' ').upper()} is no record length. "
                    "Check record_format and length_includes_prefix, and that the transfer kept the lengths."
                )
            if opens_block:
                at, left_in_block, length = at + PREFIX_BYTES, length, 0
                continue
            if length > limits.record_bytes:
                raise DataError(
                    f"At offset {base + at:,}, a record of {length:,} bytes is past the limit of "
                    f"{limits.record_bytes:,}. Check record_format."
                )
            if at + PREFIX_BYTES + length > size:
                break
            starts.append(at + PREFIX_BYTES)
            lengths.append(length)
            at += PREFIX_BYTES + length
            if is_blocked:
                left_in_block -= PREFIX_BYTES + length
        if starts:
            yield Frames(data, base, np.array(starts), np.array(lengths), PREFIX_BYTES)
        if len(starts) == most:
            continue
        more = file.read(max(BLOCK_BYTES, length))
        if not more:
            if at < size or left_in_block:
                reason = "The file ends within a record: it is cut short, or length_includes_prefix is wrong."
                yield Frames(data, base, np.array([at]), np.array([size - at]), cut_short=reason)
            return
        data, base, at = data[at:] + more, base + at, 0


def _by_column(file: BinaryIO, settings: BinarySettings, column: Column, limits: Limits, most: int) -> Iterator[Frames]:
    """Cut records by the length that each has in one of its columns."""
    data, base, at = file.read(BLOCK_BYTES), 0, 0
    while data:
        starts: list[int] = []
        lengths: list[int] = []
        length = column.end
        while at + column.end <= len(data) and len(starts) < most:
            stored = data[at + column.offset : at + column.end]
            count = _whole_number(stored[::-1] if settings.endianness == "little" else stored, column)
            length = -1 if count is None else count * settings.length_times + settings.length_plus
            if not column.end <= length <= limits.record_bytes:
                raise DataError(
                    f"In the record at offset {base + at:,}, {stored.hex(' ').upper()} gives no record length. "
                    "Check length_column, length_times and length_plus."
                )
            if at + length > len(data):
                break
            starts.append(at)
            lengths.append(length)
            at += length
        if starts:
            yield Frames(data, base, np.array(starts), np.array(lengths))
        if len(starts) == most:
            continue
        more = file.read(max(BLOCK_BYTES, length))
        if not more:
            if at < len(data):
                reason = "The file ends within a record: it is cut short, or length_plus is wrong."
                yield Frames(data, base, np.array([at]), np.array([len(data) - at]), cut_short=reason)
            return
        data, base, at = data[at:] + more, base + at, 0


def _whole_number(stored: bytes, column: Column) -> int | None:
    """Decode one count, which numpy would take far longer over. None if it is invalid or negative."""
    if column.data_type.endswith("integer"):
        return int.from_bytes(stored)
    halves = stored.hex()
    if column.data_type == "packed_decimal":
        return int(halves[:-1]) if halves[:-1].isdigit() and halves[-1] in "acef" else None
    digits = DIGITS.fullmatch(stored)
    return int(digits[1].hex()[1::2]) if digits else None
