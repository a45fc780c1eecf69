import json

import pytest

from exports.common.errors import DataError
from exports.common.shapes import load
from processes.extract import spool
from processes.extract.contract import Limits, Summary
from processes.extract.layout import Layout
from processes.extract.messages import MessageReader
from tests.support import reading

ORDERS = [
    {"id": 1, "lines": [{"sku": "a"}, {"sku": "b"}], "to": {"city": "Oslo"}},
    {"id": 2, "lines": []},
    {"lines": [{"sku": "c"}], "id": 3},
]
WRAPPED = {"day": "Mon", "orders": ORDERS, "meta": {"page": 7, "of": 9}}


def read(content, name="in.json", **layout):
    return reading.read(content if isinstance(content, str | bytes) else json.dumps(content), name, **layout)


@pytest.fixture(params=[10**6, 0], ids=["held in memory", "held on disk"], autouse=True)
def held(request, monkeypatch):
    monkeypatch.setattr(spool, "HELD_CHARACTERS", request.param)


def test_rows_carry_the_values_of_the_elements_around_them_wherever_those_stand():
    outcome = read(WRAPPED, records_path="orders.lines")
    assert outcome.columns == ["orders.id", "orders.to.city", "sku"]
    assert outcome.rows == [(1, "Oslo", "a"), (1, "Oslo", "b"), (3, None, "c")]
    assert read(WRAPPED, records_path="orders.lines", as_stored=True).columns == ["sku"]


def test_each_level_is_named_by_its_path():
    data = {"a": [{"n": 1, "in": {"b": [{"c": [{"n": 3}], "n": 2}], "tags": [4]}}]}
    outcome = read(data, records_path="a.in.b.c")
    assert (outcome.columns, outcome.rows) == (["a.n", "a.in.tags", "a.in.b.n", "n"], [(1, "[4]", 2, 3)])


@pytest.mark.parametrize("text", [json.dumps(ORDERS), "\n".join(map(json.dumps, ORDERS))], ids=["array", "lines"])
def test_the_objects_of_a_top_level_array_or_of_json_lines_are_parents(text):
    outcome = read(text, records_path="lines")
    assert (outcome.columns, outcome.rows[-1]) == (["id", "to.city", "sku"], (3, None, "c"))
    assert read(ORDERS[0], "in.jsonl", records_path="lines").columns == outcome.columns


def test_a_lone_wrapper_adds_only_the_declared_columns_from_before_or_behind():
    outcome = read(WRAPPED, records_path="orders.lines", fields={"day": "text", "page": {"source": "meta.page"}})
    assert outcome.columns == ["day", "page", "orders.id", "orders.to.city", "sku"]
    assert [row[:2] for row in outcome.rows] == [("Mon", "7")] * 3
    with pytest.raises(DataError, match="'week' is missing"):
        read(WRAPPED, records_path="orders.lines", fields={"week": "text"})


def test_an_outer_value_never_fills_in_for_the_records_own():
    order = {"id": 1, "lines": [{"id": 7}, {"n": 2}]}
    outcome = read([order], records_path="lines")
    assert (outcome.columns, outcome.rows) == (["$.id", "id", "n"], [(1, 7, None), (1, None, 2)])
    assert read(order, records_path="lines", fields={"id": "integer"}).rows == [(7, None), (None, 2)]
    fields = {"order": {"type": "integer", "source": "$.id"}, "id": "integer"}
    assert read(order, records_path="lines", fields=fields).rows == [(1, 7, None), (1, None, 2)]
    with pytest.raises(DataError, match=r"`source` '\$\.id'"):
        read([{"id": 1, "lines": [{"n": 1}] * 5000 + [{"id": 7}]}], records_path="lines")


def test_a_bad_outer_value_costs_its_rows():
    outcome = read(b'[{"lines":[{"n":1},\n{"n":2}],"id":"\xff"},\n{"id":"b","lines":[{"n":3}]}]', records_path="lines")
    assert (outcome.rows, outcome.bad_lines) == ([("b", 3)], [1, 2])


@pytest.mark.parametrize("text", ['[{"a":NaN,"b":"NaN"},{"a":3}]', '{"a":NaN,"b":"NaN"}\n{"a":3}\n'])
def test_a_bare_nan_is_null(text):
    assert read(text).rows == [(None, "NaN"), (3, None)]


def test_a_message_is_read_by_the_same_rules(tmp_path):
    layout = load(Layout, {"records_path": "orders.lines", "fields": {"day": "text"}})
    value = b'{"day":"NaN","v":1,"orders":[{"lines":[{"n":NaN},{"n":2}],"id":5}]}'
    (chunk,) = MessageReader("topic", layout, Limits(), Summary(), tmp_path).read([(0, value)])
    assert chunk.rows.to_pydict() == {"day": ["NaN", "NaN"], "orders.id": [5, 5], "n": [None, 2]}
