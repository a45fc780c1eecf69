import pytest

from exports.common.shapes import load
from exports.common.yaml_text import parse_yaml
from processes.extract.contract import Limits, Summary
from processes.extract.layout import Layout
from processes.extract.messages import MessageReader


@pytest.fixture
def read(tmp_path):
    def read(layout, *values):
        reader = MessageReader("t", load(Layout, parse_yaml(layout)), Limits(), Summary(), tmp_path)
        chunks = list(reader.read(list(enumerate(values, 10))))
        rows = [
            (offset, *row.values())
            for chunk in chunks
            for offset, row in zip(chunk.positions.to_pylist(), chunk.rows.to_pylist(), strict=True)
        ]
        return rows, [reject.position for chunk in chunks for reject in chunk.rejects]

    return read


def test_an_open_quote_does_not_run_into_the_next_message(read):
    messages = [b"1,a", b'2,"b', b'3,c"', b"4,d,x", b'5,"e\nf"', b"6,g\r\n", b"7,h\n8,i", b"9,j\n10"]
    rows, rejects = read("{headers: [id, name]}", *messages)
    assert [row for row in rows if row[0] != 12] == [
        (10, "1", "a"),
        (14, "5", "e\nf"),
        (15, "6", "g"),
        (16, "7", "h"),
        (16, "8", "i"),
    ]
    assert [offset for offset in rejects if offset != 12] == [11, 13, 17]
    assert [row[0] for row in rows].count(12) + rejects.count(12) == 1


def test_each_message_may_have_its_own_header(read):
    assert read("{record_type: delimited, num_header_lines: 1}", b"a,b\n1,2", b"a,b\n3,4") == (
        [(10, "1", "2"), (11, "3", "4")],
        [],
    )


def test_a_short_binary_message_shifts_no_other(read):
    columns = "{n: {offset: 0, width: 2, data_type: packed_decimal}}"
    layout = f"{{record_type: fixed_width_binary, record_width: 2, columns: {columns}}}"
    assert read(layout, b"\x30\x5d", b"\xff\xff", b"\x00\x2c", b"\x01", b"\x00\x1c") == (
        [(10, -305), (12, 2), (14, 1)],
        [11, 13],
    )


def test_fixed_width_text_is_read_by_position(read):
    layout = "{record_type: fixed_width_text, columns: {a: {offset: 0, width: 2}, b: {offset: 2, width: 1}}}"
    assert read(layout, b"abc", b"def") == ([(10, "ab", "c"), (11, "de", "f")], [])


def test_records_path_points_into_each_message(read):
    messages = [
        b'{"payload": {"after": {"id": 1}}}',
        b'{"payload": {}}',
        b'\xef\xbb\xbf{"payload": {"after": [{"id": 2}]}}',
    ]
    assert read("{records_path: payload.after}", *messages) == ([(10, 1), (12, 2)], [11])


def test_hostile_json_costs_only_its_own_message(read):
    deep = b'{"a":' * 200 + b"1" + b"}" * 200
    assert read("{}", deep, b"[" * 100_000, b'{"a": "\\ud800"}', b'{"a": Infinity}', b"", b'{"a": 1}') == (
        [(15, 1)],
        [10, 11, 12, 13, 14],
    )
