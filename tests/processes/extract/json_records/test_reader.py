import json
import tracemalloc
from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exports.common.errors import DataError
from processes.extract import decoding
from processes.extract.contract import Limits
from tests.support import reading
from tests.support.reading import seeded


def read(content, **layout):
    return reading.read(content, name="in.json", **layout)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('{"a":1}\n{"a":2}\n', [1, 2]),
        ('\ufeff{"a":1}\r\n\r\n{"a":2}', [1, 3]),
        ('{"a":1}\r{"a":2}\r', [1, 2]),
        ('[{"a":1},{"a":2}]', [1, 1]),
        ('[\n {"a":1},\n {"a":\n2}\n]\n', [2, 3]),
        ('{"a":1}{"a":2}', [1, 1]),
        ('{\n "a": 1\n}\n{\n "a": 2\n}\n', [1, 4]),
    ],
)
def test_records_are_found_however_they_are_laid_out(text, lines):
    outcome = read(text)
    assert (outcome.rows, outcome.lines, outcome.rejects) == ([(1,), (2,)], lines, [])


def test_a_file_with_an_unknown_extension_is_json():
    assert reading.read('{"a":1}', name="in.dat").rows == [(1,)]


def test_records_path_leads_into_each_wrapper():
    page = '{"meta":{"items":[{"a":0}]},"data":{"n":[1],"items":[{"a":%d}]},"next":null}\n'
    assert read(page % 1 + page % 2, records_path="data.items", as_stored=True).rows == [(1,), (2,)]
    assert read('{"data":[]}', records_path="$.data[*]").rows == []
    with pytest.raises(DataError, match=r"'rows' leads to no records\. Keys on the way: 'meta', 'data'"):
        read(page % 1, records_path="rows")


def test_a_wrapper_read_as_one_record_is_noted():
    assert "'data.items'" in read('{"data":{"items":[{"a":1}]}}').files[0].notes[0]


def test_nested_objects_become_columns_and_arrays_stay_text():
    outcome = read('{"a":{"b":1,"c":{"d":"é"}},"e":[1.10,{"f":"é"}],"g":""}\n{"a":null,"g":null}')
    assert outcome.columns == ["a.b", "a.c.d", "e", "g"]
    assert outcome.rows == [(1, "é", '[1.10,{"f":"é"}]', ""), (None,) * 4]


def test_a_dotted_key_and_a_nested_one_keep_both_values():
    assert read('{"a.b":1,"a":{"b":2}}').rows == [(1, 2)]


def test_a_parent_key_chooses_its_nested_columns():
    assert read('{"a":{"b":1,"c":2},"d":3}', exclude_columns=["a"]).columns == ["d"]


def test_numbers_keep_every_digit():
    text = '{"a":0.1234567890123456789012,"b":18446744073709551616,"c":1e400,"d":1.5e3,"e":%s}' % ("9" * 5000)
    assert read(text).rows == [(Decimal("0.1234567890123456789012"), 2**64, "1e400", 1500, "9" * 5000)]


def test_late_keys_and_wider_types_reach_all_rows():
    text = '{"n":1,"mixed":1,"o":null}\n' * 9000 + '{"n":2.50,"mixed":"x","o":{"p":true},"late":7}'
    outcome = read(text, fields={"late": "integer"})
    assert outcome.columns == ["late", "n", "mixed", "o.p"]
    assert (outcome.rows[0], outcome.rows[-1]) == ((None, 1, "1", None), (7, Decimal("2.5"), "x", True))


def test_a_declared_key_that_never_appears_fails_unless_there_are_no_records():
    with pytest.raises(DataError, match="column 'b' is missing"):
        read('{"a":1}', fields={"b": "text"})
    assert read("[]", fields={"b": "text"}).columns == ["b"]


def test_a_json_number_has_one_reading_whatever_the_field_says_of_text():
    fields = {"a": {"type": "decimal", "scale": 3, "decimal_separator": ","}, "b": "integer", "c": "text"}
    outcome = read('{"a":1.234,"b":1.000,"c":1.50}\n{"a":"1.234","b":"2","c":true}', fields=fields)
    assert outcome.rows == [(Decimal("1.234"), 1, "1.50"), (1234, 2, "true")]


@pytest.mark.parametrize(
    "bad",
    [
        b'{"a":',
        b'{"a":"x',
        b'{"a":[',
        b"{",
        b"oops",
        b"42",
        b"[1]",
        b'{"a":Infinity}',
        b'{"a":"\xff"}',
        b'{"a":"\\ud800"}',
    ],
)
@pytest.mark.parametrize("before", [0, 1, 20])
def test_a_bad_line_is_one_reject(bad, before):
    outcome = read(b'{"a":1}\n' * before + bad + b'\n{"a":1}\n{"a":1}\n')
    assert (outcome.rows, outcome.bad_lines) == ([(1,)] * (before + 2), [before + 1])
    assert outcome.rejects[0].raw == bad.decode(errors="backslashreplace")


def test_a_good_object_with_more_behind_it_on_its_line_is_no_row():
    outcome = read('{"a":1}\n{"a":2},"b":3}\n{"a":4}\n')
    assert (outcome.rows, outcome.bad_lines) == ([(1,), (4,)], [2])


def test_a_bad_object_over_several_lines_is_one_reject():
    outcome = read('{\n "a": 1,\n "b": x\n}\n{\n "a": 2\n}\n')
    assert outcome.rows == [(2,)]
    assert outcome.faults == [(1, "It is not valid JSON: expecting value, on line 3.")]


def test_a_stray_value_among_objects_is_a_reject_and_a_list_of_values_is_a_table():
    assert read('[{"a":1},\n5]').bad_lines == [2]
    assert read('[{"a":1},\n{"a":-Infinity},\n{"a":2}]').bad_lines == [2]
    assert read('[[1,"x"],[2,"y"]]').rows == [(1, "x"), (2, "y")]


@pytest.mark.parametrize(
    ("text", "limits", "message"),
    [
        ('[{"a":1},\n{"a":', Limits(), "Line 2 is not valid JSON: it ends too soon"),
        ('[{"a":1}', Limits(), "found the end of the file"),
        (" \n", Limits(), "is empty"),
        ("a,b\n1,2\n", Limits(), "`record_type`"),
        ('{"a":1}'.encode("utf-16"), Limits(), "`encoding`"),
        ('{"a":' * 101 + "1" + "}" * 101, Limits(), "deeper than the limit of 100"),
        ('{"a":' + "[" * 100 + "]" * 100 + "}\n", Limits(), "deeper than the limit of 100"),
        ("[" * 100_000, Limits(), "deeper than the limit of 100"),
        (json.dumps(dict.fromkeys(range(1025), 0)), Limits(), "the limit is 1,024"),
        ('{"a":1}\n{"a":"%s"}\n' % ("x" * 1000), Limits(record_bytes=1000), "line 2 is longer than the limit"),
        ('[{"a":"%s' % ("x" * 9000), Limits(record_bytes=1000), "line 1 is longer than the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_of_the_whole_file_is_named(text, limits, message):
    with pytest.raises(DataError, match=message):
        read(text, limits=limits)


def test_nesting_up_to_the_limit_is_read():
    assert read('{"a":' * 100 + "1" + "}" * 100).rows == [(1,)]


@seeded(100)
@given(st.lists(st.tuples(st.text(), st.integers(-(2**63), 2**63 - 1)), min_size=1), st.integers(3, 50), st.booleans())
def test_what_json_writes_is_read_back_at_any_block_size(rows, block_bytes, is_array):
    records = [{"t": text, "n": number} for text, number in rows]
    text = (
        json.dumps(records, indent=1) if is_array else "\n".join(json.dumps(one, ensure_ascii=False) for one in records)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", block_bytes)
        assert read(text).rows == rows


@seeded(500)
@given(
    st.lists(st.sampled_from([*b'{ } [ ] , : "a" "" " \\ 1 -0.5e1 null {"a": {"a":1} \xff "\\ud800"'.split(), b"\n"])),
    st.sampled_from([None, "a"]),
)
def test_any_bytes_are_read_or_refused_with_a_message(pieces, path):
    with suppress(DataError):
        outcome = read(b"".join(pieces), records_path=path)
        assert outcome.files[0].read == len(outcome.rows) + len(outcome.rejects)


def test_an_overlong_record_is_refused_before_its_values_are_built():
    text = '{"a":[' + "1.5," * 1024**2 + "1]}"
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match="longer than the limit"):
            read(text, limits=Limits(record_bytes=3 * 1024**2))
        assert tracemalloc.get_traced_memory()[1] < 40 * 1024**2
    finally:
        tracemalloc.stop()
