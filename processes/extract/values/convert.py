"""Converts a column of any type to a field's type."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from processes.extract.field import NUMBERS, TEMPORAL_TYPES, Field, expand_format
from processes.extract.values.currencies import ColumnCurrency
from processes.extract.values.datetimes import DateTimeParser
from processes.extract.values.numbers import NumberParser
from processes.extract.values.text import Converted, InvalidValue, as_text, parse_remaining, to_mask

# Excel saves a boolean in its own language.
BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "on", "1", "wahr", "vrai", "verdadero", "vero", "waar"), True)
BOOLEANS |= dict.fromkeys(("false", "f", "no", "n", "off", "0", "falsch", "faux", "falso", "onwaar"), False)
DIGITS_OF_DIRECTIVE = {"Y": 4, "j": 3, "f": 6}


class Converter:
    """Converts one field's columns. A call gives the values, and a reason for each row that does not convert."""

    def __init__(self, field: Field) -> None:
        self._field = field
        self._type = field.arrow_type
        # Typed values go by way of text, in which they have one spelling whatever the field says of the file's.
        self._own_spelling = replace(field, format=None, decimal_separator="." if field.type in NUMBERS else None)
        self._parsers: dict[Field, Callable[[pa.Array], Converted]] = {}
        self._is_point_ambiguous = False
        self._currency = ColumnCurrency()

    def start_file(self, is_point_ambiguous: bool = False) -> None:
        """Forget the decimal mark, since each file may have its own. The currency is the same for all."""
        self._is_point_ambiguous = is_point_ambiguous
        if self._field.type in NUMBERS:
            self._parsers.clear()

    def __call__(self, column: pa.Array) -> Converted:
        converted, faults = self._convert(column)
        if self._field.required and converted.null_count:
            missing = np.flatnonzero(to_mask(converted.is_null())).tolist()
            faults = dict.fromkeys(missing, "A value is required, but there is none.") | faults
        return converted, faults

    def _convert(self, column: pa.Array) -> Converted:
        field, kind = self._field, column.type
        if kind == self._type:
            return column, {}
        if column.null_count == len(column):
            return pa.nulls(len(column), self._type), {}
        if field.type == "text":
            return as_text(column), {}
        if pa.types.is_string(kind):
            return self._parse(column, field)
        if pa.types.is_boolean(kind) and field.type in NUMBERS:
            column = column.cast(pa.int64())
        text = as_text(column)
        if pa.types.is_floating(kind):
            # Arrow writes 4.00638e+12 for a float that has lost nothing.
            text = pc.replace_substring(text, "e+", "e")
        if field.format and not pa.types.is_temporal(kind):
            # A date kept as a number has lost its leading zeros.
            return self._parse(pc.utf8_lpad(text, _digits_in(field.format), "0"), field)
        return self._parse(text, self._own_spelling)

    def _parse(self, text: pa.Array, field: Field) -> Converted:
        if field not in self._parsers:
            if field.type in NUMBERS:
                self._parsers[field] = NumberParser(field, self._currency, self._is_point_ambiguous)
            else:
                self._parsers[field] = DateTimeParser(field) if field.type in TEMPORAL_TYPES else _booleans
        return self._parsers[field](text)


def _booleans(text: pa.Array) -> Converted:
    return parse_remaining(text, pa.nulls(len(text), pa.bool_()), _parse_boolean)


def _parse_boolean(text: str) -> bool:
    if text.lower() not in BOOLEANS:
        raise InvalidValue("is not a boolean such as true, false, yes, no, 1 or 0.")
    return BOOLEANS[text.lower()]


def _digits_in(spelling: str) -> int:
    return sum(DIGITS_OF_DIRECTIVE.get(letter, 2) for letter in re.findall("%(.)", expand_format(spelling)))
