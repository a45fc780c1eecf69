"""Parses one number as people write it."""

import math
import re
from decimal import Decimal

from processes.extract.field import Field
from processes.extract.values.text import InvalidValue

OTHER_MARK = {".": ",", ",": "."}
LONGEST = 400
INT64 = range(-(2**63), 2**63)
TYPOGRAPHY = str.maketrans("−–‒‑－’\u00a0\u202f\u2009", "-----'   ")
CURRENCY = "[$€£¥₹]"
NUMBER_PARTS = re.compile(
    rf"(?P<before>[-+( ]*{CURRENCY}?[-+( ]*)(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)"
    rf"(?:[eE](?P<exponent>[-+]?[0-9]{{1,4}}))?(?P<after>[-+) ]*{CURRENCY}?[-+) ]*)"
)
# How a spreadsheet's accounting format writes nought.
ACCOUNTING_ZERO = re.compile(rf"{CURRENCY} *-|- +{CURRENCY}")
IS_NEGATIVE = {("", ""): False, ("+", ""): False, ("", "+"): False, ("-", ""): True, ("", "-"): True, ("(", ")"): True}
# Thousands in threes, or in twos above the first three as in India.
READINGS = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}(?P<gap>[{gap}' ])(?:(?:[0-9]{{3}}(?P=gap))*|(?:[0-9]{{2}}(?P=gap))*)[0-9]{{3}})"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?"
    )
    for mark, gap in OTHER_MARK.items()
}


def readings(text: str) -> dict[str, Decimal]:
    """Give the value under each decimal mark that makes sense of the text."""
    found = NUMBER_PARTS.fullmatch(text.translate(TYPOGRAPHY)) if len(text) <= LONGEST else None
    if not found:
        return dict.fromkeys(OTHER_MARK, Decimal(0)) if ACCOUNTING_ZERO.fullmatch(text) else {}
    signs = (re.sub(r"[^-+()]", "", found["before"]), re.sub(r"[^-+()]", "", found["after"]))
    if signs not in IS_NEGATIVE:
        return {}
    values = {}
    for mark, reading in READINGS.items():
        parts = reading.fullmatch(found["digits"])
        # Nobody groups the digits before an exponent.
        if parts and (parts[1] or parts["fraction"]) and not (parts["gap"] and found["exponent"]):
            whole = parts[1].replace(parts["gap"] or " ", "")
            sign = "-" if IS_NEGATIVE[signs] else ""
            values[mark] = Decimal(f"{sign}{whole}.{parts['fraction'] or ''}e{found['exponent'] or 0}")
    return values


def parse_number(text: str, field: Field, column_mark: str | None) -> int | float | Decimal:
    """Parse a value that fits the field exactly. `column_mark` is the decimal mark that its column's others use."""
    value = _choose(text, readings(text), field, column_mark)
    if field.type == "float":
        return _to_float(value, text)
    sign, digits, exponent = value.as_tuple()
    assert isinstance(exponent, int)
    significant = "".join(map(str, digits)).rstrip("0")
    exponent += len(digits) - len(significant)
    places, whole_digits = (-exponent, len(significant) + exponent) if significant else (0, 0)
    if field.type == "integer":
        if places > 0:
            raise InvalidValue("is not an integer.")
        if whole_digits > 19 or int(value) not in INT64:
            raise InvalidValue("is too large for an integer. Use a decimal with a scale of 0, or text.")
        return int(value)
    if places > field.places:
        raise InvalidValue(f"has more than {field.places} decimal places. Raise `scale` if they are meant.")
    if whole_digits > field.digits - field.places:
        raise InvalidValue(
            f"has more than {field.digits - field.places} digits before the decimal mark. See `precision`."
        )
    return Decimal(f"{'-' * sign}{significant}e{exponent}") if significant else Decimal(0)


def _choose(text: str, values: dict[str, Decimal], field: Field, column_mark: str | None) -> Decimal:
    """Pick one of a value's readings, or raise InvalidValue where nothing settles which is meant."""
    if not values:
        raise InvalidValue("is not an integer." if field.type == "integer" else "is not a number.")
    if field.decimal_separator:
        if field.decimal_separator not in values:
            raise InvalidValue(f"is not a number with the `decimal_separator` {field.decimal_separator!r}.")
        return values[field.decimal_separator]
    if len(set(values.values())) == 2:
        # A point is a decimal point, unless the column speaks against that: 1.000 in integers may well be a thousand.
        if "," in text or column_mark == "," or field.type == "integer":
            low, high = sorted(values.values(), key=abs)
            raise InvalidValue(f"may mean {high:f} or {low:f}. Set `decimal_separator` to say which.")
        return values["."]
    if column_mark and column_mark not in values and field.type != "integer":
        raise InvalidValue(
            f"does not use the decimal mark {column_mark!r} as others in its column do. Set `decimal_separator`."
        )
    return next(iter(values.values()))


def _to_float(value: Decimal, text: str) -> float:
    number = float(value)
    if math.isinf(number) or (value and not number):
        raise InvalidValue("is beyond the range of a float.")
    if text.lstrip("+-").isdigit() and value not in (Decimal(number), Decimal(repr(number))):
        raise InvalidValue("has more digits than a float holds. Use a decimal, or text.")
    return number
