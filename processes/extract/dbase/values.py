"""Decodes the fields of dBase records. Plain columns take Arrow's casts, and the others go value by value."""

import re
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from exports.common.errors import DataError
from processes.extract.dbase.header import DBASE_7, Field, Header
from processes.extract.decoding import shown, wrong_encoding_reason
from processes.extract.field import MAX_PRECISION
from processes.extract.settings import TextSettings
from processes.extract.typed_rows import Decoded, Fault
from processes.extract.values.text import InvalidValue

Cells = NDArray[np.uint8]
PADDING = b" \0"
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
INT64_DIGITS = 18
# A wider number than dBase's own, with this many decimals, is how GIS programs and our exports hold a float.
WIDEST_NUMBER, FLOAT_DECIMALS = 20, 15
TRUTH = dict.fromkeys((b"T", b"Y", b"1"), True) | dict.fromkeys((b"F", b"N", b"0"), False)
# Days are Julian, and this is that of the day before 1 January of the year 1.
JULIAN_START = 1_721_425
DAY_MILLISECONDS = 86_400_000


class Decoder:
    def __init__(self, header: Header, layout: TextSettings) -> None:
        self._is_level_7 = header.version in DBASE_7
        self._text = TextSettings(encoding=header.encoding)
        self._errors = "replace" if layout.replace_invalid_characters else "strict"

    def column(self, field: Field, cells: Cells) -> Decoded:
        """Decode a field that holds its own values."""
        kind = field.type, field.width
        if field.type == "C":
            if field.is_binary:
                return self.values(field, _each(cells))
            if (text := _ascii(cells)) is not None:
                text = pc.ascii_rtrim(text, " \0")
                return pc.if_else(pc.equal(text, ""), None, text), {}
            return self.values(field, [value.rstrip(PADDING) or None for value in _each(cells)])
        if field.type in "NF":
            return _numbers(field, cells)
        if kind == ("D", 8):
            return _parsed(_each(cells), _date, pa.date32())
        if field.type == "L":
            return _parsed(_each(cells), _logical, pa.bool_())
        if kind in (("I", 4), ("+", 4)):
            if self._is_level_7:
                stored = cells.view(">u4").ravel().astype(np.int64)
                return pa.array(stored - 2**31, mask=stored == 0), {}
            return pa.array(cells.view("<i4").ravel().astype(np.int64)), {}
        if kind == ("B", 8):
            return pa.array(cells.view("<f8").ravel()), {}
        if kind == ("O", 8):
            return _parsed(_each(cells), _sortable_float, pa.float64())
        if kind == ("Y", 8):
            amounts = [Decimal(units).scaleb(-4) for units in cells.view("<i8").ravel().tolist()]
            return pa.array(amounts, pa.decimal128(19, 4)), {}
        if kind in (("T", 8), ("@", 8)):
            return _parsed(_each(cells), _moment if field.type == "T" else _moment_of_7, pa.timestamp("us"))
        raise DataError(
            f"The column {field.name!r} is of the type {field.type!r}, which cannot be read. "
            "Put it in `exclude_columns`."
        )

    def values(self, field: Field, stored: Sequence[bytes | None]) -> Decoded:
        """Make a column of values of any length: text, or bytes if the field is binary."""
        if field.is_binary or field.type not in "CMV":
            return pa.array(stored, pa.binary()), {}
        return _parsed(stored, self._decoded, pa.string())

    def _decoded(self, value: bytes) -> str:
        try:
            return value.decode(self._text.encoding, self._errors)
        except UnicodeError:
            raise InvalidValue(wrong_encoding_reason(self._text)) from None


def _each(cells: Cells) -> list[bytes]:
    return list(cells.view(f"V{cells.shape[1]}").ravel().tolist())


def _ascii(cells: Cells) -> pa.Array | None:
    if cells.size and cells.max() > 127:
        return None
    offsets = np.arange(len(cells) + 1, dtype=np.int32) * cells.shape[1]
    return pa.Array.from_buffers(pa.string(), len(cells), [None, pa.py_buffer(offsets), pa.py_buffer(cells.tobytes())])


def _parsed(stored: Sequence[bytes | None], parse: Callable[[bytes], object], kind: pa.DataType | None) -> Decoded:
    """Parse each distinct value once."""
    values: dict[bytes | None, object] = {None: None}
    faults: dict[bytes | None, Fault] = {}
    for value in set(stored) - {None}:
        assert value is not None
        try:
            values[value] = parse(value)
        except InvalidValue as error:
            values[value], faults[value] = None, Fault(shown(value.strip(PADDING)).replace("\0", " "), str(error))
    found = {index: faults[value] for index, value in enumerate(stored) if value in faults} if faults else {}
    return pa.array([values[value] for value in stored], kind), found


def _numbers(field: Field, cells: Cells) -> Decoded:
    kind = pa.decimal128(MAX_PRECISION, min(field.decimals, MAX_PRECISION))
    if field.type == "F" or (field.width > WIDEST_NUMBER and field.decimals >= FLOAT_DECIMALS):
        kind = pa.float64()
    elif not field.decimals and field.width <= INT64_DIGITS:
        kind = pa.int64()
    text, faults = _ascii(cells), {}  # type: ignore[var-annotated]
    if text is not None:
        text = pc.ascii_trim(text, " \0")
        text = pc.if_else(pc.equal(text, ""), None, text)
    if text is None or pc.any(pc.invert(pc.match_substring_regex(text, NUMBER))).as_py():
        text, faults = _parsed(_each(cells), _number, pa.string())
    with suppress(pa.ArrowInvalid):
        return text.cast(kind), faults
    # Some programs write more decimals than the field says it has.
    places = max(-int(Decimal(each).as_tuple().exponent) for each in text.drop_null().to_pylist())
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.decimal128(MAX_PRECISION, min(max(places, field.decimals), MAX_PRECISION))), faults
    return text, faults


def _number(value: bytes) -> str | None:
    stored = shown(value.strip(PADDING))
    text = stored.replace(",", ".")
    if text in ("", "."):
        return None
    if not text.strip("*."):
        raise InvalidValue(
            f"{stored!r} stands for a number that was too large for its field, or for none. If none, add it to "
            "`null_strings`."
        )
    if not re.match(NUMBER, text):
        raise InvalidValue(f"{stored!r} is not a number.")
    return text


def _date(value: bytes) -> date | None:
    if not value.strip(b" \x000"):
        return None
    with suppress(ValueError):
        return date(int(value[:4]), int(value[4:6]), int(value[6:]))
    raise InvalidValue(f"{shown(value)!r} is not a date.")


def _logical(value: bytes) -> bool | None:
    letter = value.strip(b" \0?").upper()
    if letter and letter not in TRUTH:
        raise InvalidValue(f"{shown(value)!r} is neither true nor false.")
    return TRUTH.get(letter)


def _moment(value: bytes) -> datetime | None:
    day, milliseconds = struct.unpack("<II", value)
    if not day or not value.strip(PADDING):
        return None
    # FoxPro has only whole seconds, which it often stores a millisecond short.
    return _after_year_0((day - JULIAN_START) * DAY_MILLISECONDS + milliseconds + (milliseconds % 1000 == 999))


def _moment_of_7(value: bytes) -> datetime | None:
    return _after_year_0(abs(struct.unpack(">d", value)[0])) if value.strip(PADDING) else None


def _after_year_0(milliseconds: float) -> datetime:
    try:
        return datetime.min + timedelta(milliseconds=milliseconds - DAY_MILLISECONDS)  # noqa: DTZ901
    except (OverflowError, ValueError):
        raise InvalidValue("The moment is outside the years 1 to 9999.") from None


def _sortable_float(value: bytes) -> float | None:
    """dBase 7 flips the sign of a positive number, and every bit of a negative one."""
    bits = int.from_bytes(value, "big")
    plain = bits ^ (2**63 if bits >> 63 else 2**64 - 1)
    return float(struct.unpack(">d", plain.to_bytes(8, "big"))[0]) if bits else None
