"""The bytes of each kind of value, and the values that are refused."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from exports.common.errors import DataError, MisfitError

EBCDIC = "record_type: fixed_width_binary, encoding: cp037, record_width: WIDTH"
ASCII = "record_type: fixed_width_binary, record_width: WIDTH"
TEXT = "record_type: fixed_width_text"


def define(file, layout, width, column="", field=""):
    layout = layout.replace("WIDTH", str(width + 1)) + (field and f", fields: {{v: {{{field}}}}}")
    columns = f"k: {{offset: 0, width: 1}}, v: {{offset: 1, width: {width}, {column}}}"
    file.define(f"{{{layout}, columns: {{{columns}}}}}", leave_blank=["k", "v"])


@pytest.mark.parametrize(
    ("layout", "column", "value", "stored"),
    [
        (EBCDIC, "", "Aä", "C1 43 40"),
        (ASCII, "", "Aä", "41 C3 A4 20"),
        (f"{ASCII}, padding_character: '*'", "", "A", "41 2A 2A"),
        (EBCDIC, "data_type: packed_decimal", -305, "30 5D"),
        (EBCDIC, "data_type: packed_decimal, decimals: 2", Decimal("3.5"), "00 35 0C"),
        (EBCDIC, "data_type: packed_decimal, signed: false", "007", "00 7F"),
        (EBCDIC, "data_type: packed_decimal, decimals: -3", 12000, "01 2C"),
        (EBCDIC, "data_type: packed_decimal", None, "40 40"),
        (EBCDIC, "data_type: zoned_decimal", -305, "F3 F0 D5"),
        (EBCDIC, "data_type: zoned_decimal", 305, "F3 F0 F5"),
        (EBCDIC, "data_type: zoned_decimal, signed: true, sign_format: leading", 305, "C3 F0 F5"),
        (EBCDIC, "data_type: zoned_decimal, sign_format: trailing_separate", -5, "F0 F5 60"),
        (EBCDIC, "data_type: integer", -305, "FE CF"),
        (f"{EBCDIC}, endianness: little", "data_type: integer", -305, "CF FE"),
        (EBCDIC, "data_type: unsigned_integer", 65535, "FF FF"),
        (EBCDIC, "data_type: float", 100, "42 C8 00 00"),
        (EBCDIC, "data_type: ibm_float", 100, "42 64 00 00"),
        (EBCDIC, "data_type: ibm_float", -118.625, "C2 76 A0 00"),
    ],
)
def test_a_value_has_the_bytes_that_a_mainframe_expects(file, layout, column, value, stored):
    define(file, layout, len(bytes.fromhex(stored)), column)
    assert file.write([{"v": value}])[1:].hex(" ").upper() == stored


@pytest.mark.parametrize(
    ("column", "field", "value", "text"),
    [
        ("", "", "Zoë", "Zoë  "),
        ("", "", " 12", " 12  "),
        ("", "", "=1+1", "=1+1"),
        ("data_type: zoned_decimal, decimals: 2", "", 3.05, "000305"),
        ("data_type: zoned_decimal", "", -305, "30N"),
        ("data_type: zoned_decimal, signed: true", "", 300, "30{"),
        ("data_type: zoned_decimal", "type: text", "0012", "00012"),
        ("data_type: zoned_decimal, sign_format: leading_separate", "", 5, "+05"),
        ("data_type: printed_decimal, decimals: 2", "", Decimal("-1234.5"), "  -1234.50"),
        ("data_type: printed_decimal, decimals: 2", "", Decimal("0.5"), ".50"),
        ("", "type: decimal, decimal_separator: ','", Decimal("-7.5"), "  -7,50"),
        ("", "type: decimal, negative_mark: DR", -5, " 5.00DR"),
        ("", "", date(2027, 3, 4), "2027-03-04"),
        ("", "", date(2027, 3, 4), "20270304"),
        ("data_type: zoned_decimal", "type: date, format: '%d%m%y'", date(2027, 3, 4), "040327"),
        ("", "type: date, format: '%d %B %Y', language: de", "2027-03-04", "04 März 2027"),
        ("", "type: time, format: '%H%M'", time(9, 5), "0905"),
        (
            "",
            "type: datetime, format: '%Y%m%d%H', timezone: Asia/Tokyo",
            datetime(2027, 3, 4, tzinfo=UTC),
            "2027030409",
        ),
        ("", "type: boolean", True, "Y"),
        ("data_type: zoned_decimal", "type: boolean", False, "0"),
    ],
)
def test_a_value_is_spelled_as_its_column_and_its_field_say(file, column, field, value, text):
    define(file, TEXT, len(text), column, field)
    assert file.write([{"k": "D", "v": value}]).decode() == f"D{text}\n"


@pytest.mark.parametrize(
    ("layout", "width", "column", "field", "value", "reason"),
    [
        (TEXT, 3, "", "", "four", "'four' takes 4 characters, and the layout has 3"),
        (ASCII, 3, "", "", "Zoë", "takes 4 bytes"),
        (EBCDIC, 3, "", "", "5 €", "holds '€', which cp037 lacks"),
        (f"{TEXT}, encoding: ascii", 3, "", "", "Zoë", "holds 'ë', which ascii lacks"),
        (f"{TEXT}, encoding: shift_jis", 3, "", "", "¥", "would be read back as"),
        (TEXT, 3, "", "", "a\nb", "has a line break"),
        (f"{TEXT}, padding_character: '0'", 4, "", "", "120", "would be read back as '12'"),
        (f"{TEXT}, null_strings: [NA]", 2, "", "", "NA", "would be read back as empty"),
        (TEXT, 3, "data_type: zoned_decimal", "", 1000, "does not fit the layout's zoned decimal of width 3"),
        (TEXT, 5, "data_type: zoned_decimal, decimals: 2", "", Decimal("1.005"), "does not fit"),
        (TEXT, 5, "data_type: zoned_decimal, decimals: -2", "", 150, "does not fit"),
        (TEXT, 5, "data_type: zoned_decimal", "", "n/a", "does not fit"),
        (TEXT, 5, "data_type: zoned_decimal, signed: false", "", -1, "is negative"),
        (TEXT, 5, "data_type: printed_decimal, decimals: 2", "", -10, "does not fit"),
        (TEXT, 9, "", "type: decimal, round: true", Decimal("1.005"), "does not fit the layout's decimal field"),
        (TEXT, 6, "", "type: date, format: '%y%m%d'", date(1927, 3, 4), "would be read back as '2027-03-04'"),
        (TEXT, 4, "", "type: time, format: '%H%M'", time(9, 5, 30), "would be read back as '09:05:00'"),
        (TEXT, 4, "", "required: true", "", "A value is required"),
        (EBCDIC, 2, "data_type: packed_decimal", "", -1000, "does not fit"),
        (EBCDIC, 2, "data_type: integer", "", 32768, "does not fit"),
        (EBCDIC, 2, "data_type: integer", "", -32769, "does not fit"),
        (EBCDIC, 16, "data_type: unsigned_integer", "", -1, "does not fit"),
        (EBCDIC, 2, "data_type: integer", "", None, "An empty value does not fit"),
        (EBCDIC, 4, "data_type: float", "", 0.1, "does not fit"),
        (EBCDIC, 4, "data_type: ibm_float", "", 0.1, "does not fit"),
        (EBCDIC, 8, "data_type: ibm_float", "", 1e80, "does not fit"),
    ],
)
def test_a_value_that_would_change_is_refused(file, layout, width, column, field, value, reason):
    define(file, layout, width, column, field)
    with pytest.raises(MisfitError, match="Row 1, column 'v'") as refusal:
        file.write([{"k": "D", "v": value}])
    assert (reason in str(refusal.value), file.path.exists()) == (True, False), refusal.value


@pytest.mark.parametrize(
    ("picture", "value", "text"),
    [
        ("$$,$$9.99CR", "-234.50", "  $234.50CR"),
        ("$$,$$9.99CR", "1234.50", "$1,234.50  "),
        ("$**,**9.99", "5.00", "$*****5.00"),
        ("+9(6)V99", "-305039.32", "-30503932"),
        ("Z(3)VZZ-", "0.05", "   05 "),
        ("9(3)+", "12", "012+"),
        ("----", "-12", " -12"),
        ("ZZZ", "0", "  0"),
        ("S9(5).99", "-1234.50", "01234.5}"),
        ("ZZ9", "-1", None),
        ("---", "100", None),
    ],
)
def test_a_printed_decimal_looks_as_its_picture_says(file, picture, value, text):
    column = f"data_type: printed_decimal, decimals: {len(value.partition('.')[2])}, picture: '{picture}'"
    define(file, TEXT, len(text or picture), column)
    if text:
        assert file.write([{"k": "D", "v": value}]).decode() == f"D{text}\n"
    else:
        with pytest.raises(MisfitError, match="does not fit the layout's picture"):
            file.write([{"k": "D", "v": value}])


def test_text_of_two_bytes_a_character_is_padded_with_whole_characters(file):
    file.define(f"{{{ASCII.replace('WIDTH', '4')}, encoding: utf-16-be, columns: {{v: {{offset: 0, width: 4}}}}}}")
    assert file.write([{"v": "ä"}]).hex(" ") == "00 e4 00 20"


def test_a_refusal_counts_its_row_over_all_blocks(file):
    define(file, EBCDIC, 2)
    with pytest.raises(MisfitError, match="Row 9,001, column 'v': 'a€'"):
        file.write([{"v": "ok"}] * 9000 + [{"v": "a€"}])


@pytest.mark.parametrize(("row", "reason"), [("#", "like a comment"), (None, "blank"), ("T", "`pattern`")])
def test_a_row_that_would_be_taken_for_something_else_is_refused(file, row, reason):
    define(file, f"{TEXT}, comment_prefix: '#', trailer: {{pattern: ^T}}", 1)
    with pytest.raises(MisfitError, match=f"Row 2, .*{reason}"):
        file.write([{"k": "D"}, {"k": row}, {"k": "D"}])


def test_columns_are_matched_by_name_and_none_is_dropped(file):
    file.define(
        f"{{{TEXT}, columns: {{AMT: {{offset: 0, width: 2}}, PAYEE_NAME: {{offset: 2, width: 2}}, "
        "spare: {offset: 4, width: 1}}, fields: {amount: {type: integer, source: AMT}}}",
        leave_blank=["spare"],
    )
    assert file.write([{"Payee name": "Al", "amount": 5}]) == file.write([{"amt": 5, "payee_name": "Al"}]) == b" 5Al \n"
    with pytest.raises(DataError, match=r"The layout has no column 'amout'.*amount"):
        file.write([{"amout": 5}])


def test_a_column_that_nothing_fills_is_refused_unless_it_is_to_be_left_blank(file):
    places = {"day": (0, 8), "year": (0, 4), "fee": (8, 1), "spare_1": (9, 1), "Spare 2": (10, 1)}
    columns = {name: {"offset": offset, "width": width} for name, (offset, width) in places.items()}
    layout = {"record_type": "fixed_width_text", "columns": columns}
    with pytest.raises(DataError, match=r"columns of the layout: fee, spare_1, Spare 2\."):
        file.define(layout).write([{"day": "20270304"}])
    file.define(layout, leave_blank=["SPARE_*"])
    with pytest.raises(DataError, match=r"columns of the layout: day\."):
        file.write([{"year": "2027", "fee": "1"}])
    assert file.write([{"day": "20270304", "fee": "1", "spare_1": "x"}]) == b"202703041x \n"


def test_columns_that_overlap_must_agree(file):
    file.define(f"{{{TEXT}, columns: {{day: {{offset: 0, width: 8}}, year: {{offset: 0, width: 4}}}}}}")
    assert file.write([{"day": "20270304", "year": "2027"}, {"day": "20280304"}]) == b"20270304\n20280304\n"
    with pytest.raises(MisfitError, match="'20270304' would be read back as '19990304'"):
        file.write([{"day": "20270304", "year": "1999"}])


@pytest.mark.parametrize("kind", [TEXT, "record_type: fixed_width_binary, record_width: 1"])
def test_text_and_binary_have_the_same_character_for_byte_bc_of_cp273(file, kind):
    file.define(f"{{{kind}, encoding: cp273, columns: {{v: {{offset: 0, width: 1}}}}}}")
    assert (file.write([{"v": "\u00af"}])[0], file.read()) == (0xBC, [{"v": "\u00af"}])


def test_a_no_break_space_at_the_end_of_a_text_is_written(file):
    file.define("{record_type: fixed_width_text, columns: {v: {offset: 0, width: 4}}}")
    assert file.write([{"v": "Al\xa0"}]).decode().splitlines() == ["Al\xa0 "]


def test_separate_accents_are_written_where_the_header_is_wider_than_the_rows(file):
    columns = "{name: {offset: 0, width: 5}, code: {offset: 5, width: 2}}"
    header = "{pattern: ^H, columns: {by: {offset: 1, width: 9}}}"
    file.define(f"{{{TEXT}, columns: {columns}, header: {header}}}", {"by": "'Northwind'"})
    rows = [{"name": "Zoe\u0308", "code": "17"}]
    assert (file.write(rows).decode(), file.read()) == ("HNorthwind\nZoe\u0308 17   \n", rows)
