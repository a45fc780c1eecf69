from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from processes.extract.field import Field
from processes.extract.values.convert import Converter
from processes.extract.values.number_spelling import parse_number
from processes.extract.values.text import InvalidValue
from tests.support.reading import seeded


def convert(values, **field):
    column, faults = Converter(Field(**field))(pa.array(values))
    return [faults.get(row, value) for row, value in enumerate(column.to_pylist())]


@pytest.mark.parametrize(
    ("text", "value"),
    {
        " 7.25\u00a0": "7.25",
        "(7.25)": "-7.25",
        "7.25-": "-7.25",
        "−7.25": "-7.25",
        "+.5": "0.5",
        "7.2500": "7.25",
        "1.5E3": "1500",
        "7,25": "7.25",
        "1,234.50": "1234.5",
        "1.234,50": "1234.5",
        "1,234,567": "1234567",
        "1 234,50": "1234.5",
        "1'234.50": "1234.5",
        "12,34,567.00": "1234567",
        "($1,234.50)": "-1234.5",
        "-7,25 €": "-7.25",
        " $-   ": "0",
        "- €": "0",
        "0,250": "0.25",
        "9" * 36 + ".99": "9" * 36 + ".99",
    }.items(),
)
def test_numbers_are_taken_as_people_write_them(text, value):
    assert convert([text], type="decimal") == [Decimal(value)]


@pytest.mark.parametrize(
    ("text", "field", "reason"),
    [
        ("1.5", {"type": "integer"}, "is not an integer"),
        ("0x1F", {"type": "integer"}, "is not an integer"),
        ("9223372036854775808", {"type": "integer"}, "too large"),
        ("1e9999", {"type": "integer"}, "too large"),
        ("1.000", {"type": "integer"}, "`decimal_separator`"),
        ("1,234", {"type": "integer"}, "`decimal_separator`"),
        ("1,234", {"type": "decimal", "scale": 3}, "`decimal_separator`"),
        ("1.239", {"type": "decimal"}, "more than 2 decimal places"),
        ("1000", {"type": "decimal", "precision": 5}, "more than 3 digits"),
        ("1" * 37, {"type": "decimal"}, "more than 36 digits"),
        ("1.5", {"type": "decimal", "decimal_separator": ","}, "`decimal_separator`"),
        ("12,34", {"type": "decimal", "decimal_separator": "."}, "`decimal_separator`"),
        ("1e999", {"type": "float"}, "beyond the range"),
        ("9007199254740993", {"type": "float"}, "more digits"),
        *[(text, {"type": "float"}, "not a number") for text in ("nan", "inf", "-", ".", "(-1)", "5%", "1 2", "1.2.3")],
        ("maybe", {"type": "boolean"}, "not a boolean"),
        (" ", {"type": "integer", "required": True}, "required"),
    ],
)
def test_what_does_not_convert_exactly_is_a_fault(text, field, reason):
    assert reason in convert([text], **field)[0]


def test_the_decimal_separator_settles_two_readings():
    assert convert(["1,234", "1.234"], type="float", decimal_separator=".") == [1234, 1.234]
    assert convert(["1,234", "1.234"], type="float", decimal_separator=",") == [1.234, 1234]


def test_a_column_keeps_to_one_decimal_mark():
    first, second, third, fourth = convert(["1.5", "2,5", "3,25", "1.000"], type="decimal")
    assert (second, third) == (Decimal("2.5"), Decimal("3.25"))
    assert "`decimal_separator`" in first and "`decimal_separator`" in fourth


def test_the_mark_is_remembered_until_the_next_file():
    converter = Converter(Field(type="decimal"))
    assert [list(converter(pa.array([text]))[1]) for text in ("1.5", "2,5")] == [[], [0]]
    converter.start_file()
    assert converter(pa.array(["2,5"]))[1] == {}


def test_booleans_have_several_spellings():
    assert convert(["TRUE", " no", "Y", "0", None], type="boolean") == [True, False, True, False, None]
    assert convert(["WAHR", "FAUX"], type="boolean") == [True, False]


def test_typed_values_convert_exactly_whatever_the_spelling_of_text():
    assert convert([12.0, 1.5], type="integer") == [12, "'1.5' is not an integer."]
    assert convert([1.234], type="decimal", scale=3, decimal_separator=",") == [Decimal("1.234")]
    assert convert([Decimal("5.000")], type="integer") == [5]
    assert convert([Decimal("0.00000001")], type="text") == ["0.00000001"]
    assert convert([12.0, 1e21], type="decimal") == [12, 10**21]
    assert convert([True], type="integer") == [1]
    assert convert([1, 0], type="boolean") == [True, False]


@seeded(400)
@given(
    st.lists(
        st.text("0019-.,e ()$€", min_size=1, max_size=8)
        | st.from_regex(r"-?[0-9]{1,40}(\.[0-9]{1,3})?", fullmatch=True)
    ),
    st.sampled_from([{"type": "integer"}, {"type": "float"}, {"type": "decimal"}, {"type": "decimal", "precision": 4}]),
    st.sampled_from([None, ".", ","]),
)
def test_the_column_paths_agree_with_the_parser_of_one_number(texts, settings, mark):
    field = Field(**settings, decimal_separator=mark)
    for text in filter(str.strip, texts):
        try:
            expected = parse_number(text.strip(), field, None)
        except InvalidValue:
            expected = None
        assert Converter(field)(pa.array([text]))[0].to_pylist() == [expected]
