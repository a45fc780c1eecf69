"""Parses columns of numbers. Arrow's casts are lenient, so a value's shape is always checked first."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from processes.extract.field import MAX_PRECISION, Field
from processes.extract.headers import WHITESPACE
from processes.extract.values.currencies import ColumnCurrency
from processes.extract.values.number_spelling import AFFIX, OTHER_MARK, parse_number, spelling_of
from processes.extract.values.text import Converted, null_unless, offsets_of, parse_remaining, text_bytes, to_mask

# The most digits that always fit.
INTEGER_DIGITS = 18
FLOAT_DIGITS = 15
# A float's further digits, behind its point, are rounded.
FLOAT_LENGTH = 40
MINUS, NINE = b"-9"
THREE_DIGITS = re.compile(rb"[.,]\d{3}")
SIGN_OF_COMMA = re.compile(rb",|\.\d{3}\.\d{3}")
NO_LETTERS = bytes(byte for byte in range(256) if not bytes([byte]).isalpha())
TWO_READINGS = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"


class NumberParser:
    """Parses one column of one file, and remembers which decimal mark it uses."""

    def __init__(self, field: Field, currency: ColumnCurrency, is_point_ambiguous: bool) -> None:
        """With `is_point_ambiguous`, 12.500 has two readings until the column shows its mark."""
        self._field = field
        self._currency = currency
        self._is_point_ambiguous = is_point_ambiguous and field.type != "integer"
        self._mark: str | None = field.decimal_separator
        self._type = field.arrow_type

    def __call__(self, text: pa.Array) -> Converted:
        data = text_bytes(text)
        if self._is_point_ambiguous and self._mark is None and b"." in data:
            self._mark = evident_decimal_mark(text)
            if self._mark is None:
                done = self._cast_usual(null_unless(text, ~to_mask(pc.match_substring(text, "."))), data)
                return parse_remaining(text, done, lambda one: self._parse_one(one, _comma_if_ambiguous(one)))
        if (done := self._cast_all(text, data)) is not None:
            return done, {}
        if self._mark is None and self._field.type != "integer":
            self._mark = _usual_mark(text, data)
        return parse_remaining(text, self._cast_usual(text, data), lambda one: self._parse_one(one, self._mark))

    def _parse_one(self, text: str, mark: str | None) -> object:
        return parse_number(text, self._field, mark, self._currency)

    def _cast_all(self, text: pa.Array, data: bytes) -> pa.Array | None:
        """Cast the whole column at once. None unless it is nothing but digits, minus signs and decimal points."""
        kind = self._field.type
        codes, has_point = np.frombuffer(data, np.uint8), b"." in data
        # In ASCII these lie together, with only the slash among them.
        if codes.min(initial=NINE) < MINUS or codes.max(initial=NINE) > NINE or b"/" in data:
            return None
        longest = int(np.diff(offsets_of(text)).max(initial=0))
        most = {"integer": INTEGER_DIGITS, "float": FLOAT_LENGTH}.get(kind, MAX_PRECISION - self._field.places)
        if longest > most or (has_point and (kind == "integer" or self._mark == ",")):
            return None
        try:
            done = text.cast(self._type)
        except pa.ArrowInvalid:
            return None
        if kind == "float" and longest > FLOAT_DIGITS and pc.max(pc.abs(done)).as_py() >= 10**FLOAT_DIGITS:
            return None
        self._mark = "." if has_point else self._mark
        return done

    def _cast_usual(self, text: pa.Array, data: bytes) -> pa.Array:
        """Cast the values that have a usual shape, and leave the others null."""
        field, mark = self._field, self._mark or "."
        gap = OTHER_MARK[mark]
        if b" " in data:
            text = pc.utf8_trim(text, WHITESPACE)
        if not self._currency.written and (first := spelling_of(_first_value(text))).values and first.currency:
            self._currency.meet(first.currency)
        text = _without_accounting_marks(text, data, self._currency.written)
        if field.type == "float":
            digits, fraction = FLOAT_DIGITS, rf"([{mark}]\d{{1,40}})?([eE][-+]?\d{{1,2}})?"
        elif field.type == "integer":
            digits, fraction = INTEGER_DIGITS, ""
        else:
            digits, fraction = field.digits - field.places, rf"([{mark}]\d{{1,{field.places}}})?" * bool(field.places)
        shapes = [(rf"\d{{1,{digits}}}" if digits else "0") + fraction]
        has_gaps = gap.encode() in data
        if has_gaps and digits >= 6:
            fraction = fraction.partition("([eE]")[0]
            shapes.append(rf"[1-9]\d{{0,2}}([{gap}]\d{{3}}){{1,{digits // 3 - 1}}}{fraction}")
        is_usual = to_mask(pc.match_substring_regex(text, f"^-?({'|'.join(shapes)})$"))
        if not field.decimal_separator and (has_gaps or mark == ","):
            is_unsure = to_mask(pc.match_substring_regex(text, TWO_READINGS))
            if mark == ".":
                is_unsure &= to_mask(pc.match_substring(text, ","))
            is_usual &= ~is_unsure
        text = null_unless(text, is_usual)
        if has_gaps:
            text = pc.replace_substring(text, gap, "")
        if mark == ",":
            text = pc.replace_substring(text, ",", ".")
        return text.cast(self._type)


def _first_value(text: pa.Array) -> str:
    return (text[int(to_mask(text.is_valid()).argmax())].as_py() or "") if len(text) else ""


def _without_accounting_marks(text: pa.Array, data: bytes, currency: str) -> pa.Array:
    """Write (5) and 5- as -5, and take off the column's currency."""
    if b"(" in data:
        text = pc.replace_substring_regex(text, r"^\((.+)\)$", r"-\1")
    if b"-" in data and pc.any(pc.ends_with(text, "-")).as_py():
        text = pc.replace_substring_regex(text, r"^(.+)-$", r"-\1")
    if currency:
        sign = re.escape(currency)
        text = pc.replace_substring_regex(text, f"^(-?){sign} ?| ?{sign}$", r"\1", max_replacements=1)
    return text


def _comma_if_ambiguous(text: str) -> str | None:
    return "," if re.match(TWO_READINGS, text) else None


def _usual_mark(text: pa.Array, data: bytes) -> str | None:
    if b"," not in data and b"." not in data:
        return None
    return evident_decimal_mark(text) or ("." if pc.any(pc.match_substring_regex(text, r"\d\.\d")).as_py() else None)


def may_show_decimal_comma(text: pa.Array) -> bool:
    """Whether any value could speak for a decimal comma. Telling that is far quicker than finding the mark."""
    return bool(SIGN_OF_COMMA.search(text_bytes(text)))


def evident_decimal_mark(text: pa.Array) -> str | None:
    """Find the decimal mark of most values that have one reading. None if no value shows one."""
    data = text_bytes(text)
    if b"," not in data and b"." not in data:
        return None
    if data.translate(None, NO_LETTERS):
        text = pc.replace_substring_regex(text, AFFIX, "")
    # Compiling the class of all letters takes longer than reading a small file.
    letters = "A-Za-z" if data.isascii() else r"\pL"
    may_group = bool(THREE_DIGITS.search(data))
    sure = text.filter(pc.invert(pc.match_substring_regex(text, TWO_READINGS))) if may_group else text
    votes = {}
    for mark, gap in OTHER_MARK.items():
        shape = rf"^[^{letters}{mark}]*[{mark}]\d+([eE][-+]?\d+)?[^{letters}.,]*$|^\D*\d+([{gap}]\d{{3}}){{2,}}\D*$"
        may_vote = may_group or mark.encode() in data
        votes[mark] = (pc.sum(pc.match_substring_regex(sure, shape)).as_py() or 0) if may_vote else 0
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None
