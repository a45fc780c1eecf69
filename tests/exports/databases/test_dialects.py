"""No SQL Server or Oracle is run here. These pin what their documentation says, and try the plain dialect on SQLite."""

import struct
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from exports.common.errors import DataError, MisfitError
from exports.databases import connecting
from exports.databases.dialects import dialect_for, oracle, sql_server
from exports.databases.dialects.postgres import Postgres
from exports.databases.dialects.standard import Dialect
from exports.databases.fitting import fit_batch
from tests.exports.databases.conftest import Place
from tests.exports.databases.test_modes import NEW, OUTCOMES, fill


@pytest.mark.parametrize(
    ("driver", "name"),
    [
        ("ODBC Driver 18 for SQL Server", "SQL Server"),
        ("Oracle in OraClient19Home1", "Oracle"),
        ("MySQL ODBC 9.0 Unicode Driver", "MariaDB"),
        ("psqlodbcw.so", "PostgreSQL"),
        ("IBM DB2 ODBC DRIVER", "ODBC"),
    ],
)
def test_a_driver_leads_to_its_dialect(driver, name):
    assert dialect_for(driver).name == name


def test_the_plain_dialect_has_every_mode(sqlite, monkeypatch):
    monkeypatch.setattr(connecting, "dialect_for", lambda _: Dialect())
    place = Place(sqlite)
    for mode, outcome in OUTCOMES.items():
        fill(place)
        assert (place.load(NEW, mode, keys=("id",)), place.rows()) == outcome
    for _ in range(2):
        place.load({"day": [date(2027, 1, 2)], "name": ["Ada"]}, table="new", key="k")
    assert place.rows("new") == [("2027-01-02", "Ada")]


def test_parameter_arrays_carry_the_rows_and_leave_long_text_to_single_inserts(postgres, without_extras, monkeypatch):
    monkeypatch.setattr(Postgres, "array_drivers", ("psqlodbc",))
    monkeypatch.setattr(Postgres, "configure_odbc", Dialect.configure_odbc)
    place = Place(postgres)
    place.load({"id": [1, 2], "name": ["Ada", None]})
    place.load({"id": [3], "name": ["x" * 5000]})
    assert place.rows() == [(1, "Ada"), (2, None), (3, "x" * 5000)]
    place.execute("CREATE FUNCTION odd() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'")
    place.execute("CREATE TRIGGER odd BEFORE INSERT ON orders FOR EACH ROW WHEN (NEW.id = 5) EXECUTE FUNCTION odd()")
    with pytest.raises(DataError, match="took 1 of 2 rows"):
        place.load({"id": [4, 5], "name": ["a", "b"]})
    assert place.load({"id": [3, 4], "name": ["c", "d"]}, "upsert", keys=("id",)).updated == 1
    assert place.rows()[2:] == [(3, "c"), (4, "d")]


@pytest.mark.parametrize(
    ("described", "values"),
    [
        (("nvarchar", 4, 0, 0, True, "x", 1252), ["ЖЖ", "abc"]),
        (("varchar", 9, 0, 0, True, "x", 1252), ["é", "Ж"]),
        (("tinyint", 1, 3, 0, True, None, None), [255, -1]),
        (("datetime", 8, 23, 3, True, None, None), [datetime(2027, 1, 1, 0, 0, 0, n) for n in (997000, 999000)]),
        (("smalldatetime", 4, 16, 0, True, None, None), [datetime(2027, 1, 1, 0, 1, n) for n in (0, 1)]),
    ],
)
def test_what_sql_server_would_change_is_a_misfit(described, values):
    column = sql_server._column(("v", *described))
    with pytest.raises(MisfitError, match="Row 2"):
        fit_batch(pa.record_batch({"v": values}), [column], 0, sql_server.SqlServer().check)


def test_sql_servers_own_time_types_are_read():
    offset = struct.pack("<6hI2h", 2027, 1, 2, 3, 4, 5, 678901000, -5, -30)
    assert sql_server.read_offset(offset) == datetime(2027, 1, 2, 8, 34, 5, 678901, UTC)
    assert sql_server.read_time(struct.pack("<4HI", 1, 2, 3, 0, 4000)) == time(1, 2, 3, 4)


def test_oracle_gets_large_integers_as_decimals_and_its_dates_have_no_fraction():
    dialect = oracle.Oracle()
    assert [type(value) for value in dialect.bound_values(pa.array([2**62]))] == [Decimal]
    column = oracle._column(("V", "DATE", 7, None, None, "Y", 0, None))
    with pytest.raises(MisfitError, match="after the seconds"):
        fit_batch(pa.record_batch({"v": [datetime(2027, 1, 1, 0, 0, 0, 1)]}), [column], 0, dialect.check)
