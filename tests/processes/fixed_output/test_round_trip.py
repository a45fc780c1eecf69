"""Rows that are drawn at random are written in layouts that are drawn at random, and read back as an input is."""

import random
import struct
from decimal import Context, Decimal

import pyarrow as pa
import pytest

from exports.common.errors import MisfitError

EXACT = Context(prec=60)
LETTERS = {
    "cp037": "Az09é¢ .",
    "cp273": "AzÄß§ ",
    "cp1140": "A€ü ",
    "utf-8": "Aé€𝄞 ",
    "cp1252": "A€ÿ ",
    "shift_jis": "Aあ ",
}
NUMBERS = ["zoned_decimal", "printed_decimal"]
BINARY_NUMBERS = ["packed_decimal", "integer", "unsigned_integer", "float", "ibm_float"]


def draw_column(chance, is_binary, encoding):
    """Gives a column's settings, the type of its values, and what draws one."""
    kind = chance.choice(["string", *NUMBERS, *BINARY_NUMBERS * is_binary])
    column, decimals = {"data_type": kind}, chance.choice([0, 0, 2, 7, -2])
    if kind == "string":
        width = chance.randint(1, 12)

        def text():
            value = "".join(chance.choices(LETTERS[encoding], k=chance.randint(0, width)))
            while is_binary and len(value.encode(encoding)) > width:
                value = value[:-1]
            return value.strip() or None

        return column | {"width": width}, pa.string(), text
    if kind.endswith("float"):
        width = chance.choice([4, 8])

        def number():
            whole = chance.getrandbits(21 if width == 4 else 53) * chance.choice([1, -1])
            return whole * 2.0 ** chance.randint(-60, 60)

        return column | {"width": width}, pa.float64(), number
    if kind.endswith("integer"):
        width = chance.choice([1, 2, 4, 8, 9, 14])
        least = -(256**width // 2) if kind == "integer" else 0
        most = least + 256**width - 1
    else:
        digits = chance.choice([1, 3, 9, 17, 19, 27])
        least, most = 1 - 10**digits, 10**digits - 1
        width = {"packed_decimal": digits // 2 + 1, "zoned_decimal": digits}.get(kind, max(digits, decimals) + 2)
        if kind == "zoned_decimal":
            column["sign_format"] = chance.choice(["trailing", "leading", "trailing_separate", "leading_separate"])
            column["signed"] = chance.choice([None, True])
            width += column["sign_format"].endswith("separate")

    def decimal():
        whole = chance.choice([least, most, 0, chance.randint(least, most), chance.randint(0, 9)])
        is_null = kind.endswith("decimal") and chance.random() < 0.1
        return None if is_null else EXACT.scaleb(Decimal(whole), -decimals)

    return column | {"width": width, "decimals": decimals}, pa.decimal128(38, max(decimals, 0)), decimal


def draw(chance):
    is_binary, encoding = chance.random() < 0.7, chance.choice(list(LETTERS))
    columns, values, end, count = {"kind": {"offset": 0, "width": 1}}, {}, 1, chance.randint(2, 25)
    for name in "abcdef"[: chance.randint(1, 6)]:
        column, kind, value = draw_column(chance, is_binary, encoding)
        columns[name] = column | {"offset": end + chance.randint(0, 2)}
        values[name] = pa.array([value() for _ in range(count)], kind)
        end = columns[name]["offset"] + column["width"]
    layout = {"record_type": "fixed_width_text", "encoding": encoding, "columns": columns, "select": {"kind": "D"}}
    if is_binary:
        layout |= {
            "record_type": "fixed_width_binary",
            "record_width": end + chance.randint(3, 6),
            "record_format": chance.choice(["fixed", "variable", "variable_blocked"]),
            "length_includes_prefix": chance.random() < 0.5,
            "length_endianness": chance.choice(["big", "little"]),
            "endianness": chance.choice(["big", "little"]),
        }
    return layout, pa.table(values)


@pytest.mark.parametrize("seed", range(4))
def test_what_is_written_is_read_back_and_can_be_taken_back(file, seed):
    chance = random.Random(seed)
    for _ in range(25):
        layout, table = draw(chance)
        has_trailer = chance.random() < 0.3
        trailer = {"pattern": "^T", "columns": {"count": {"offset": 1, "width": 3, "data_type": "zoned_decimal"}}}
        file.define(
            layout | ({"trailer": trailer} if has_trailer else {}), trailer={"count": "count(*)"} if has_trailer else {}
        )
        cut = chance.randint(1, len(table) - 1)
        first = file.write(table[:cut], line_ending=chance.choice(["lf", "crlf"]))
        file.write(table[cut:], "append")

        assert file.read() == [{"kind": "D"} | row for row in table.to_pylist()], layout
        assert file.summary.trailer_values == ({"count": len(table)} if has_trailer else {})
        assert file.take_back(table[cut:]) == first, layout


def test_blocks_are_no_larger_than_a_mainframe_takes(file):
    file.define(
        "{record_type: fixed_width_binary, record_format: variable_blocked, columns: {v: {offset: 0, width: 996}}}"
    )
    data, sizes = file.write([{"v": str(number)} for number in range(70)]), []
    while data:
        sizes += struct.unpack(">H", data[:2])
        data = data[sizes[-1] :]
    assert (sizes, len(file.read())) == ([32_004, 32_004, 6_004], 70)


TABLE = """
record_type: fixed_width_binary
record_format: variable
columns:
  n: {offset: 1, width: 1, data_type: zoned_decimal}
  a_1: {offset: 2, width: 2, depends_on: n}
  a_2: {offset: 4, width: 2, depends_on: n, occurrence: 2}
  tail: {offset: 2, width: 1, moved_by: {n: 2}}
"""
ROWS = [{"n": 2, "a_1": "aa", "a_2": "bb", "tail": "x"}, {"n": 0, "a_1": None, "a_2": None, "tail": "y"}]


def test_a_record_with_a_table_is_as_long_as_its_count_says(file):
    assert file.define(TABLE).write(ROWS) == b"\0\x0b\0\0 2aabbx\0\x07\0\0 0y"
    assert file.read() == ROWS


def test_a_variable_header_may_be_longer_than_any_row(file):
    file.define(f"{TABLE}record_width: 7\nheader: {{columns: {{by: {{offset: 0, width: 9}}}}}}", {"by": "'Northwind'"})
    assert (file.write(ROWS)[:13], file.read()) == (b"\0\x0d\0\0Northwind", ROWS)


def test_a_length_column_is_filled_in(file):
    file.define(
        f"{TABLE}  size: {{offset: 0, width: 1, data_type: zoned_decimal}}\nlength_column: size\nlength_plus: 1"
    )
    assert file.write(ROWS) == b"62aabbx20y"


def test_the_branches_of_a_redefinition_share_their_bytes(file):
    file.define("""
        record_type: fixed_width_binary
        record_width: 3
        columns:
          kind: {offset: 0, width: 1}
          name: {offset: 1, width: 2, when: {kind: P}}
          number: {offset: 1, width: 2, data_type: integer, when: {kind: N}}
        """)
    rows = [{"kind": "P", "name": "Al", "number": None}, {"kind": "N", "name": None, "number": 1}]
    assert (file.write(rows), file.read()) == (b"PAlN\0\1", rows)
    with pytest.raises(MisfitError, match=r"'Al' would be read back as empty.*`when`"):
        file.write([{"kind": "N", "name": "Al", "number": 1}])
