"""Decodes stored numbers to Arrow. A field comes as a byte array with a row for each record."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from processes.extract.fixed_width.column import MAX_DIGITS, Column
from processes.extract.fixed_width.edited import PUNCHES

Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
# The values, and which of them are invalid.
Decoded = tuple[pa.Array, Mask]

INT64_DIGITS = 18
# So many digits fit 32 bits.
GROUP_DIGITS = 9
# NUL, and the space of ASCII and of EBCDIC.
BLANKS = (0x00, 0x20, 0x40)
PLUS, MINUS = b"\x2b\x4e", b"\x2d\x60"
# PIC S999.99 prints its point, and keeps its sign in the last digit.
PUNCHED = re.compile(r"[0-9]*\.([0-9]*[{A-R}])")
PRINTED = re.compile(r"([-+(]?)[ *$£€]*([-+]?)([0-9]{1,3}(?:,[0-9]{3})+|[0-9]*)(?:\.([0-9]*))? *(\+|-|\)|CR|DB|)")


def arrow_type(column: Column) -> pa.DataType:
    """The type that holds every value for which the column has room."""
    if column.data_type == "string":
        return pa.string()
    if column.data_type.endswith("float"):
        return pa.float64()
    digits = column.digits - min(column.decimals, 0)
    is_int64 = (column.data_type, column.width, column.decimals) == ("integer", 8, 0)
    if is_int64 or (column.decimals <= 0 and digits <= INT64_DIGITS):
        return pa.int64()
    if column.data_type == "printed_decimal":
        digits += max(column.decimals, 0)
    return pa.decimal128(min(max(digits, column.decimals), MAX_DIGITS), max(column.decimals, 0))


def packed(field: Bytes, column: Column) -> Decoded:
    """Decode packed decimals: two digits a byte, and the sign in the last half. 30 5D is -305."""
    planes = np.ascontiguousarray(field.T)
    halves = np.empty((2 * column.width, len(field)), np.uint8)
    np.right_shift(planes, 4, out=halves[0::2])
    np.bitwise_and(planes, 15, out=halves[1::2])
    digits, sign = halves[:-1], halves[-1]
    invalid = (digits.max(axis=0) > 9) | (sign < 0xA)
    return _from_digits(digits, (sign == 0xD) | (sign == 0xB), invalid, field, column)


def zoned(field: Bytes, column: Column, is_ascii: bool) -> Decoded:
    """Decode zoned decimals: a digit in each low half, and F, 3 or the sign in the high one. F3 F0 D5 is -305."""
    planes = field.T.copy()
    is_leading = column.sign_format.startswith("leading")
    sign = planes[0 if is_leading else -1].copy()
    if column.sign_format.endswith("separate"):
        planes = planes[1:] if is_leading else planes[:-1]
        negative = (sign == MINUS[0]) | (sign == MINUS[1])
        unsigned = ~(negative | (sign == PLUS[0]) | (sign == PLUS[1]))
    else:
        overpunch = ASCII_OVERPUNCH if is_ascii else OVERPUNCH
        meaning = overpunch.take(sign)
        negative, unsigned = (meaning & 0xF0) == 0xD0, meaning == 0
        planes[0 if is_leading else -1] = (meaning & 15) | (0x30 if is_ascii else 0xF0)
    digits: Bytes = planes ^ np.uint8(0x30 if is_ascii else 0xF0)
    invalid = digits.max(axis=0) > 9
    if invalid.any():
        odd = np.flatnonzero(invalid)
        others = planes[:, odd]
        others[:-1][np.logical_and.accumulate((others[:-1] == 0x40) | (others[:-1] == 0x20))] = 0xF0
        invalid[odd] = (((others ^ 0xF0) > 9) & ((others ^ 0x30) > 9)).any(axis=0)
        digits = planes & np.uint8(15)
    return _from_digits(digits, negative, invalid | unsigned, field, column)


def integer(field: Bytes, column: Column) -> Decoded:
    """Decode big-endian integers. Those of more than 8 bytes go through Python, one by one."""
    is_signed = column.data_type == "integer"
    if column.width > 8 or column.decimals < 0:
        zeros = 10 ** max(-column.decimals, 0)
        wholes = [int.from_bytes(stored.tobytes(), signed=is_signed) * zeros for stored in field]
        return _from_wholes(wholes, np.zeros(len(field), bool), column)
    low = _view(field, f">{'i' if is_signed else 'u'}{column.width}").astype(np.int64)
    high = low >> 63 if is_signed else np.zeros_like(low)
    return _array(low, high, None, column), np.zeros(len(field), bool)


def ieee_float(field: Bytes, column: Column) -> Decoded:
    with np.errstate(invalid="ignore"):
        return pa.array(_view(field, f">f{column.width}").astype(np.float64)), np.zeros(len(field), bool)


def ibm_float(field: Bytes, column: Column) -> Decoded:
    """Decode IBM's floats: a sign bit, a power of 16 in 7 bits with 64 added, a fraction. 42 64 00 00 is 100."""
    bits = 8 * (column.width - 1)
    fraction = _view(field, f">u{column.width}").astype(np.uint64) & (2**bits - 1)
    size = np.ldexp(fraction.astype(np.float64), 4 * ((field[:, 0] & 0x7F).astype(np.int32) - 64) - bits)
    return pa.array(np.where(field[:, 0] & 0x80, -size, size)), np.zeros(len(field), bool)


def printed(texts: Sequence[str | None], column: Column) -> Decoded:
    """Decode numbers as an edited picture prints them, such as $1,234.50CR. With no point, `decimals` are implied."""
    wholes = [_printed_whole(text, column) if text else None for text in texts]
    invalid = np.array([bool(text) and whole is None for text, whole in zip(texts, wholes, strict=True)], bool)
    return _from_wholes(wholes, invalid, column)


def _printed_whole(text: str, column: Column) -> int | None:
    """Read a printed number in units of its last decimal place. None if it is no number, or has too many places."""
    decimals = column.decimals
    if len(text) == column.width and (punched := PUNCHED.fullmatch(text)) and len(punched[1]) == decimals:
        is_negative, digit = divmod(PUNCHES.index(text[-1]), 10)
        text = f"{'-' * is_negative}{text[:-1]}{digit}"
    match = PRINTED.fullmatch(text) if len(text) < 100 else None
    if not match or not (match[3] or match[4]):
        return None
    signs = match[1] + match[2] + match[5]
    if signs not in ("", "+", "-", "()", "CR", "DB"):
        return None
    digits = match[3].replace(",", "")
    if match[4] is None:
        digits += "0" * -decimals
    elif len(fraction := match[4].rstrip("0")) <= decimals:
        digits += fraction.ljust(decimals, "0")
    else:
        return None
    return int(digits or 0) * (1 if signs in ("", "+") else -1)


def _from_wholes(wholes: Sequence[int | None], invalid: Mask, column: Column) -> Decoded:
    kind = arrow_type(column)
    if kind == pa.int64():
        return pa.array(wholes, kind), invalid
    most = 10**kind.precision
    too_long = np.array([abs(whole or 0) >= most for whole in wholes], bool)
    values = [None if whole is None or abs(whole) >= most else Decimal(f"{whole}e-{kind.scale}") for whole in wholes]
    return pa.array(values, kind), invalid | too_long


def _from_digits(digits: Bytes, negative: Mask, invalid: Mask, field: Bytes, column: Column) -> Decoded:
    """Make numbers of digits. A field of nothing but blanks is null, and not invalid.

    `digits` has a row for each place, the highest first, so that every step runs along adjacent bytes.
    """
    if column.decimals < 0:
        digits = np.pad(digits, ((0, -column.decimals), (0, 0)))
    if len(digits) > MAX_DIGITS:
        invalid |= digits[:-MAX_DIGITS].any(axis=0)
        digits = digits[-MAX_DIGITS:]
    if len(digits) <= INT64_DIGITS:
        low = _group(digits[-GROUP_DIGITS:]).astype(np.int64)
        if len(digits) > GROUP_DIGITS:
            low += _group(digits[:-GROUP_DIGITS]).astype(np.int64) * 10**GROUP_DIGITS
        low *= 1 - 2 * negative.view(np.int8)
        high = low >> 63
    else:
        low, high = _wide(digits, negative)
    if not invalid.any():
        return _array(low, high, None, column), invalid
    values = _array(low, high, invalid, column)
    odd = field[invalid]
    invalid[invalid] = ~(np.isin(odd[:, 0], BLANKS) & (odd == odd[:, :1]).all(axis=1))
    return values, invalid


def _group(digits: Bytes) -> NDArray[np.uint32]:
    total = digits[0].astype(np.uint32)
    for place in digits[1:]:
        total *= 10
        total += place
    return total


def _wide(digits: Bytes, negative: Mask) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Give the low and high words of 128-bit numbers, by long multiplication over 32-bit limbs and two's complement."""
    limbs = np.zeros((4, len(negative)), np.uint64)
    for start in range(0, len(digits), GROUP_DIGITS):
        places = digits[start : start + GROUP_DIGITS]
        carry = _group(places).astype(np.uint64)
        for limb in limbs:
            carry += limb * 10 ** len(places)
            np.bitwise_and(carry, 0xFFFFFFFF, out=limb)
            carry >>= 32
    low, high = (limbs[0::2] | limbs[1::2] << 32).view(np.int64)
    return np.where(negative, -low, low), np.where(negative, ~high + (low == 0), high)


def _array(low: NDArray[np.int64], high: NDArray[np.int64], null: Mask | None, column: Column) -> pa.Array:
    kind = arrow_type(column)
    words = low if kind == pa.int64() else np.stack([low, high], axis=1)
    validity = None if null is None else pa.py_buffer(np.packbits(~null, bitorder="little"))
    return pa.Array.from_buffers(kind, len(low), [validity, pa.py_buffer(words)])


def _view(field: Bytes, dtype: str) -> NDArray[np.generic]:
    return (field if field.strides[1] == 1 else field.copy()).view(dtype)[:, 0]


def _overpunch(is_ascii: bool) -> Bytes:
    """Make the table that gives C0 or D0 plus the digit for a byte with a sign and a digit, and 0 for any other."""
    table = np.zeros(256, np.uint8)
    for zones, sign in (((0x30, 0xA0, 0xC0, 0xE0, 0xF0), 0xC0), ((0x70, 0xB0, 0xD0), 0xD0)):
        for zone in zones:
            table[zone : zone + 10] = range(sign, sign + 10)
    if is_ascii:
        table[list(PUNCHES.encode())] = [*range(0xC0, 0xCA), *range(0xD0, 0xDA)]
    return table


OVERPUNCH, ASCII_OVERPUNCH = _overpunch(False), _overpunch(True)
