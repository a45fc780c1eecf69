"""SQL Server is simulated here, after its documentation and pyodbc's source. No server is run."""

import operator
import re
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import groupby

import pyarrow as pa
import pyodbc
import pytest

from exports.common.errors import DataError
from exports.common.rows import Rows
from exports.databases import LoadRequest, Scope, load, query_range, ranges
from tests.exports.databases.simulated import Server, count, rows

COLUMNS = [
    ("id", "bigint", 8, 19, 0, False, None, None),
    ("at", "datetime", 8, 23, 3, True, None, None),
    ("ratio", "float", 8, 53, 0, True, None, None),
]
MOMENT = datetime(2027, 1, 2, 3, 4, 5, 123000)
ROWS = Rows.of(pa.table({"id": [1, 2], "at": [MOMENT, None], "ratio": [0.1 + 0.2, None]}))
INTO_ORDERS = r"^INSERT INTO \[orders]"


@pytest.fixture
def server(monkeypatch):
    answers = {"sys.columns": lambda _: [rows(*COLUMNS)], "MIN": lambda: [rows([None])], "COUNT": lambda: [rows([2])]}
    return Server(monkeypatch, "Microsoft SQL Server", answers | {INTO_ORDERS: lambda *_: [count(2)]})


def test_every_parameter_for_a_temporary_table_has_its_type_and_scale(server):
    load(server.database, LoadRequest(ROWS, "orders", "upsert", ("id",), key="k"))
    [sent] = server.statements(r"INSERT INTO \[#automator_incoming]")
    assert sent.sizes[1:] == [
        (pyodbc.SQL_BIGINT, 19, 0),
        (pyodbc.SQL_TYPE_TIMESTAMP, 26, 6),
        (pyodbc.SQL_DOUBLE, 53, 0),
    ]


@pytest.mark.parametrize("bulk", [True, False])
@pytest.mark.parametrize(
    ("results", "message"),
    [
        (
            [count(7), rows([1]), pyodbc.Error("42000", "[42000] Closed period (50000) (SQLMoreResults)")],
            "Closed period",
        ),
        ([count(7), count(0)], "took 0 of 2 rows"),
    ],
    ids=["error", "count"],
)
def test_a_triggers_own_results_hide_nothing(server, bulk, results, message):
    server.answers[INTO_ORDERS] = lambda *_: results
    with pytest.raises(DataError, match=message):
        load(server.database, LoadRequest(ROWS, "orders", "append", key="k", bulk=bulk))
    assert "COMMIT" not in server.texts(f"{INTO_ORDERS}|COMMIT")[1:]


def test_a_datetime_column_is_compared_with_a_datetime(server):
    server.answers["COUNT"] = lambda *_: [rows([1])]
    load(server.database, LoadRequest(ROWS, "orders", "append", key="k", scope=Scope("1", "at")))
    assert server.texts(r" IN \(") == ["SELECT COUNT(*) FROM [orders] WHERE [at] IN (CAST(? AS datetime))"]


@pytest.mark.parametrize(
    ("scale", "start", "step", "read"),
    [
        (3, MOMENT.replace(microsecond=0), Fraction(10_000, 3), lambda exact: round(exact, -3)),
        (7, MOMENT, Fraction(3, 10), int),
        (7, datetime(9999, 12, 31, 23, 59, 59, 999991), Fraction(3, 10), int),
    ],
    ids=["datetime", "datetime2", "the last datetime2"],
)
def test_ranges_of_times_that_are_read_rounded_hold_each_row_once(server, scale, start, step, read):
    stored = [number * step for number in range(30)]
    comparisons = {">=": operator.ge, "<=": operator.le, "<": operator.lt}

    def as_read(exact):
        return start + timedelta(microseconds=int(read(exact)))

    def within(*bounds):
        tests = list(zip(re.findall(r"([<>=]+) \?", server.sent[-1].sql), bounds, strict=True))
        micros = [(comparisons[test], (bound - start) // timedelta(microseconds=1)) for test, bound in tests]
        return [rows(*([str(each)] for each in stored if all(test(each, bound) for test, bound in micros)))]

    def grouped():
        result = rows(*([as_read(exact), 1] for exact, _ in groupby(stored)))
        result.description *= 2
        return [result]

    server.answers = {"1 = 0": lambda: [rows(scale=scale)], "GROUP BY": grouped, "ORDER BY": within}
    found = []
    for each in list(ranges(server.database, "SELECT v FROM t", "v", 2)):
        batch = [
            v for some in query_range(server.database, "SELECT v FROM t", "v", each) for v in some["v"].to_pylist()
        ]
        assert len(batch) == each.count
        found += batch
    assert found == list(map(str, stored))
