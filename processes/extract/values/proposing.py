"""Proposes a field for a sample of one column. A type is proposed only if the values do convert to it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from processes.extract.field import DATED_TYPES, MAX_PRECISION, Field, FieldType
from processes.extract.headers import WHITESPACE
from processes.extract.values.convert import Converter
from processes.extract.values.number_spelling import readings, spelling_of, without_dust

# Codes that look like numbers: a leading zero, a telephone number, as many digits as a card number, 12E3, TOP10,
# or a long number that a spreadsheet has shortened.
CODE = r"^[-(]?0\d|^\+\d{7}|^\d{16,}$|^\d+[eE]\d+$|^[A-Z]{3}\d+$|^\d([.,]\d+)?E\+(0[89]|1\d)$"
# Columns of such names hold codes, also where none in the sample starts with a zero.
CODE_NAME = re.compile(
    r"(?<![a-z])(zip|plz|cp|cep|cap|npa|blz|ean|gtin|upc|isbn|fax|tel)(?![a-z])"
    r"|post(al|leitzahl|nummer|nr|.?code)|zip.?code|barcode|phone|telefon"
)
# An amount of 12,5 today is one of 12,55 tomorrow.
LEAST_SCALE = 2
# Month names are tried in these, which agree wherever they share one.
LANGUAGES = ("de", "fr", "es", "it", "nl", "pt", "sv", "da", "pl")
BOOLEAN_WORDS = ({"true", "false"}, {"yes", "no"})
NUMERIC_DATE = re.compile(r"\d\d?([-/.])\d\d?\1(\d{4}|\d\d)(?!\d)")
SHORT_NAMED_DATE = re.compile(r"\d\d?([-/ ])[A-Za-z]{3,9}\1\d\d(?!\d)")
NAMED_MONTH = re.compile(r"\d.*[^\W\d]{3}.*\d{4}")
CLOCKS = ("", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S.%f")
# A totals row or a stray note should become a reject, and not turn its column into text.
VALUES_PER_INVALID = 50
FIRST_VALUES = 200
Mark = Literal[".", ","]


def propose(name: str, column: pa.Array, usual_mark: Mark | None, has_semicolons: bool) -> tuple[Field, list[Field]]:
    """Propose a field, and list the readings between which the sample cannot decide: the column then stays text."""
    field, choices = _fitting(column, usual_mark, has_semicolons)
    is_code = field.type == "integer" and CODE_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return Field() if is_code else field, choices


def _fitting(column: pa.Array, usual_mark: Mark | None, has_semicolons: bool) -> tuple[Field, list[Field]]:
    if pa.types.is_floating(column.type) and _could_be_money(column):
        return Field(type="decimal", scale=2), []
    if not pa.types.is_string(column.type):
        return field_of_type(column.type), []
    values = pc.utf8_trim(column.drop_null(), WHITESPACE)
    values = values.filter(pc.not_equal(values, ""))
    if not len(values):
        return Field(), []
    distinct = values.unique().to_pylist()
    if any({value.lower() for value in distinct} <= words for words in BOOLEAN_WORDS):
        return Field(type="boolean"), []
    for candidates in (
        *_number_candidates(values, distinct, usual_mark, has_semicolons),
        *_datetime_candidates(distinct),
    ):
        invalid = {field: _count_invalid(values, field) for field in candidates}
        fewest = min(invalid.values(), default=len(values))
        if fewest <= len(values) // VALUES_PER_INVALID:
            best = [field for field in candidates if invalid[field] == fewest]
            return (best[0], []) if len(best) == 1 else (Field(), best)
    return Field(), []


def decimal_mark(column: pa.Array) -> Mark | None:
    """Find the mark that this column's numbers plainly use."""
    if not pa.types.is_string(column.type):
        return None
    read = [readings(value.strip()) for value in column.drop_null().unique()[:FIRST_VALUES].to_pylist()]
    marks = {next(iter(values)) for values in read if len(values) == 1}
    if len(marks) != 1 or sum(map(bool, read)) * 2 < len(read):
        return None
    return "," if "," in marks else "."


def _could_be_money(column: pa.Array) -> bool:
    """Whether no value has more than two decimal places, in the 15 digits that a spreadsheet shows of a float."""
    return all(
        re.fullmatch(r"-?\d+(\.\d\d?)?", f"{without_dust(value, 2):.15g}") for value in column.drop_null().to_pylist()
    )


def field_of_type(kind: pa.DataType) -> Field:
    if pa.types.is_decimal(kind):
        return Field(type="decimal", scale=kind.scale and max(kind.scale, LEAST_SCALE))
    if pa.types.is_timestamp(kind):
        return Field(type="datetime", timezone=kind.tz)
    plain: tuple[FieldType, ...] = ("integer", "float", "boolean", "date", "time")
    return next((Field(type=name) for name in plain if Field(type=name).arrow_type == kind), Field())


def _number_candidates(
    values: pa.Array, distinct: list[str], usual_mark: Mark | None, has_semicolons: bool
) -> Iterator[list[Field]]:
    """Yield the number fields to try, one for each decimal mark that may be meant. Codes (007, <7>) get none."""
    first = distinct[:FIRST_VALUES]
    if pc.any(pc.match_substring_regex(values, CODE)).as_py() or not any(map(readings, first)):
        return
    if all(re.fullmatch(r"<\d+>", text) for text in first):
        return
    read = {text: readings(text) for text in distinct}
    has_commas = any("," in text for text in distinct)
    marks: list[Mark] = [".", ","] if has_commas or usual_mark == "," or (has_semicolons and not usual_mark) else ["."]
    sure = {mark for found in read.values() if len(found) == 1 for mark in found}
    is_open = any(len(set(found.values())) == 2 for found in read.values())
    # Decimals would be written with their places throughout, so 776 beside 6,718 speaks for thousands.
    has_whole = any(text.isdigit() for text in distinct)
    if len(sure) == 1:
        marks = ["," if "," in sure else "."]
    elif not sure and not is_open:
        marks = ["."]
    elif not sure and usual_mark:
        marks = [usual_mark]
    elif not sure and has_semicolons and (has_commas or has_whole):
        # Semicolons part the fields where the comma is the decimal mark.
        marks = [","]
    elif not sure and has_commas and has_whole and not any("." in text for text in distinct):
        marks = ["."]
    needs_mark = is_open and (has_semicolons or len(marks) == 2)
    fields = []
    for mark in marks:
        numbers = [found[mark] for found in read.values() if mark in found]
        scale = max((-int(number.as_tuple().exponent) for number in numbers), default=0)
        if scale > MAX_PRECISION // 2 or any(
            re.search(r"\d[eE][-+]?\d", text) for text, found in read.items() if found
        ):
            field = Field(type="float")
        else:
            field = Field(type="decimal", scale=max(scale, LEAST_SCALE)) if scale > 0 else Field(type="integer")
        fields.append(replace(field, decimal_separator=mark if has_commas or mark == "," or needs_mark else None))
    if any(spelling_of(text).mark for text in first):
        fields = [replace(field, negative_mark=side) for field in fields for side in ("DR", "CR")]
    yield fields


def _datetime_candidates(distinct: list[str]) -> Iterator[list[Field]]:
    """Yield the date and time fields to try, in groups of those that only the values can tell apart."""
    first = distinct[:FIRST_VALUES]
    if not any(re.search(r"\d\W*[-/.: ]\W*\w|\w[- ]\d", text) for text in first):
        return
    calendars = []
    if found := next(filter(None, map(NUMERIC_DATE.match, first)), None):
        gap, year = found[1], "%Y" if len(found[2]) == 4 else "%y"
        orders = [("%d", "%m", year)] + [("%m", "%d", year)] * (gap != ".")
        if gap != "." or year == "%y":
            calendars = [gap.join(order) for order in orders]
    elif found := next(filter(None, map(SHORT_NAMED_DATE.match, first)), None):
        calendars = [found[1].join(("%d", "%b", "%y"))]
    # 1.2.10 is a version, not a date.
    if calendars == ["%d.%m.%y"] and not all(re.match(r"\d\d\.\d\d", text) for text in first):
        return
    for clock in CLOCKS if calendars else ():
        yield [Field(type="datetime" if clock else "date", format=calendar + clock) for calendar in calendars]
    if not any(":" in text for text in first):
        yield [Field(type="date")]
    yield [Field(type="datetime")]
    yield [Field(type="time")]
    if any(NAMED_MONTH.search(text) for text in first):
        for language in LANGUAGES:
            yield [Field(type="datetime" if any(":" in text for text in first) else "date", language=language)]


def _count_invalid(values: pa.Array, field: Field) -> int:
    """Count the values that do not convert. If most of the first fail, all are taken to."""
    # A two-digit year is a date all the same, and its reject asks for the century.
    field = replace(field, first_year=1950) if field.type in DATED_TYPES else field
    if len(Converter(field)(values[:FIRST_VALUES])[1]) > FIRST_VALUES // 2:
        return len(values)
    return len(Converter(field)(values)[1])
