"""No Oracle is run here. These pin the statements that its documentation calls for."""

import re

import pyarrow as pa
import pyodbc
import pytest

from exports.common.errors import DataError, UnavailableError
from exports.common.rows import Rows
from exports.databases import LoadRequest, Scope, load, try_load
from tests.exports.databases.simulated import Server, count, rows

ORDERS = [("CODE", "CHAR", 5, None, None, "N", 5, "B"), ("NAME", "VARCHAR2", 9, None, None, "Y", 9, "C")]
MISSING = pyodbc.Error("HY000", "[HY000] ORA-00942: table or view does not exist (942) (SQLExecDirectW)")
BUSY = pyodbc.Error("HY000", "[HY000] ORA-30006: resource busy (30006) (SQLExecDirectW)")


@pytest.fixture
def server(monkeypatch):
    """Its `tables` are looked up by exact name and owner, as Oracle's catalog does."""

    def create():
        owner, table, *columns = re.findall('"([^"]+)"', server.sent[-1].sql)
        server.tables[table, owner] = [(column, *ORDERS[1][1:]) for column in dict.fromkeys(columns)]
        return [count(-1)]

    def read_ledger(key):
        owner, table = re.findall('"([^"]+)"', server.sent[-1].sql.split(" FROM ")[1])[:2]
        return [rows() if (table, owner) in server.tables else MISSING]

    answers = {
        "all_tab_columns": lambda *name: [rows(*server.tables.get(name, ()))],
        "^CREATE TABLE": create,
        '(?i)^SELECT "step"': read_ledger,
        "COUNT": lambda *_: [rows([1])],
    }
    server = Server(monkeypatch, "Oracle", answers)
    server.tables = {("ORDERS", "SALES"): ORDERS}
    return server


def request(codes, mode="upsert", table="sales.orders", **more):
    given = Rows.of(pa.table({"code": codes, "name": ["Ada"] * len(codes)}))
    return LoadRequest(given, table, mode, ("code",), key="k", **more)


def test_a_char_key_is_compared_as_a_char_and_its_rows_are_waited_for_within_the_limit(server):
    load(server.database, request(["a"]))
    assert server.texts('"ORDERS"') == [
        'LOCK TABLE "SALES"."ORDERS" IN ROW EXCLUSIVE MODE WAIT 60',
        'SELECT 1 FROM "SALES"."ORDERS" WHERE "CODE" = CAST(? AS CHAR(5)) FOR UPDATE WAIT 60',
        'UPDATE "SALES"."ORDERS" SET "NAME" = ? WHERE "CODE" = CAST(? AS CHAR(5))',
    ]


@pytest.mark.parametrize("mode", ["overwrite", "update", "replace"])
def test_nothing_is_changed_before_its_lock_is_had(server, mode):
    server.answers['"ORDERS".*(IN EXCLUSIVE MODE|FOR UPDATE) WAIT 60'] = lambda *_: [BUSY]
    with pytest.raises(UnavailableError, match="resource busy"):
        load(server.database, request(["a"], mode))
    assert not server.texts('^(UPDATE|DELETE).*"ORDERS"')


@pytest.mark.parametrize("bulk", [True, False])
def test_an_insert_has_the_time_limit_of_a_lock_and_a_batch_finds_its_padded_and_empty_values(server, bulk):
    load(server.database, request(["a ", ""], "append", bulk=bulk, scope=Scope("1", "code")))
    assert {each.timeout for each in server.statements("^INSERT")} == {60}
    nulls, values = server.statements("COUNT")
    assert nulls.sql.endswith('"CODE" IS NULL') and "(?)" not in values.sql and values.timeout == 4 * 3600


@pytest.mark.parametrize("attempt", [load, try_load])
def test_keys_that_oracle_makes_null_or_the_same_are_refused(server, attempt):
    with pytest.raises(DataError, match="Row 2, column 'code': a key cannot be empty"):
        attempt(server.database, request([" ", ""]))
    with pytest.raises(DataError, match="Rows 1 and 2 have the same key"):
        attempt(server.database, request(["a", "a "]))


def test_new_names_are_in_upper_case(server):
    load(server.database, request(["a"], table="sales.invoices"))
    assert [column[0] for column in server.tables["INVOICES", "SALES"]] == ["CODE", "NAME"]
    assert server.texts('^INSERT INTO "SALES"."AUTOMATOR_DELIVERIES" ."DELIVERY"')


def test_a_ledger_in_lower_case_is_still_used(server):
    names = ("delivery", "part", "step", "detail", "written")
    server.tables["automator_deliveries", "SALES"] = [(name, *ORDERS[1][1:]) for name in names]
    load(server.database, request(["a"], table="sales.invoices"))
    assert server.texts('^INSERT INTO "SALES"."automator_deliveries" ."delivery"')
    assert not server.texts("AUTOMATOR_DELIVERIES")
