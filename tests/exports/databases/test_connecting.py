import os
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from exports.common.errors import AutomatorError, DataError, UnavailableError
from exports.databases import Database, check, query
from exports.databases.connecting import connect
from tests.exports.databases.conftest import Place


def run(code, *arguments, **variables):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.check_output(command, text=True, env=os.environ | variables).strip()


def test_check_names_the_server(each):
    name = {"postgres": "PostgreSQL 1", "mariadb": "MariaDB 1", "sqlite": "SQLite 3"}[each.kind]
    assert check(each.database).startswith(f"Connected to {name}")


def test_a_wrong_password_is_not_shown(server):
    for database in (
        replace(server.database, password="hunter2};Port=1"),
        replace(server.database, odbc=server.fresh.odbc + ";PWD=hunter2", password=""),
    ):
        server.database = database
        with pytest.raises(UnavailableError, match=r"authentication failed|Access denied") as raised:
            server.load({"id": [1]})
        assert "hunter2" not in "".join(traceback.format_exception(raised.value)) + repr(database)


def test_a_server_that_never_answers_is_unavailable_after_the_time_limit(server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        odbc = server.fresh.odbc.replace(f"Port={server.fresh.server.port}", f"Port={silent.getsockname()[1]}")
        server.database = replace(server.database, odbc=odbc, connect_seconds=1)
        with pytest.raises(UnavailableError, match="Cannot connect"):
            server.load({"id": [1]})


def test_a_missing_driver_lists_the_installed_ones(sqlite):
    with pytest.raises(AutomatorError, match=r"not installed.*SQLite3"):
        check(Database("warehouse", "Driver={No Such Driver}"))


def test_sslmode_is_obeyed(postgres):
    for bulk in (True, False):
        place = Place(postgres, bulk)
        place.database = replace(place.database, odbc=postgres.odbc + ";SSLmode=require")
        with pytest.raises(UnavailableError, match="does not support SSL"):
            place.load({"id": [1]})


def test_a_setting_that_only_the_odbc_driver_knows_is_left_to_it(postgres):
    postgres.execute("CREATE SCHEMA sales")
    place = Place(postgres)
    place.database = replace(place.database, odbc=postgres.odbc + ";ConnSettings={SET search_path = sales}")
    [note] = place.load({"id": [1]}).notes
    assert postgres.query("SELECT * FROM sales.orders") == [(1,)]
    assert "slower, because only the ODBC driver can obey the setting connsettings" in note
    assert note in check(place.database)


def test_settings_that_the_odbc_driver_passes_over_do_not_cost_copy(postgres):
    odbc = postgres.odbc + ";Timeout=30;Pooling=true;B9=0;sslrootcert=/etc/ssl/root.crt"
    with connect(Database("warehouse", odbc, postgres.password), "bulk") as session:
        assert (type(session).__name__, session.slowed_by) == ("PostgresSession", "")


@pytest.mark.parametrize("bulk", [True, False])
def test_a_root_certificate_is_obeyed_by_both_libraries(postgres, tmp_path, bulk):
    """The server only agrees to TLS, which is when libpq looks for the file."""
    path = tmp_path / "Ada's root.crt"
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:

        def agree():
            with listener.accept()[0] as client:
                client.recv(8)
                client.sendall(b"S")
                client.recv(1)

        listener.settimeout(30)
        pool.submit(agree)
        odbc = postgres.odbc.replace(f"Port={postgres.server.port}", f"Port={listener.getsockname()[1]}")
        place = Place(postgres, bulk)
        more = f";SSLmode=verify-ca;sslrootcert={path};pqopt={{gssencmode=disable}}"
        place.database = replace(place.database, odbc=odbc + more)
        with pytest.raises(UnavailableError, match=f'root certificate file "{path}" does not exist'):
            place.load({"id": [1]})


def test_bulk_loads_take_each_databases_own_way_in(each):
    with connect(each.database, "bulk") as session:
        ways = {"postgres": "PostgresSession", "mariadb": "ArrowOdbcSession", "sqlite": "SqliteSession"}
        assert type(session).__name__ == ways[each.kind]


LOAD = """
import sys
import pyarrow as pa
from exports.common.rows import Rows
from exports.databases import *
database = Database("warehouse", *sys.argv[1:])
load(database, LoadRequest(Rows.of(pa.table({"id": [1]})), "orders", "append", key="k"))
"""


def test_a_dsn_leads_to_its_database_and_still_to_copy(postgres, tmp_path):
    settings = postgres.odbc.replace(";", "\n").replace("{", "").replace("}", "").replace("Server=", "Servername=")
    (tmp_path / "odbc.ini").write_text(f"[Sales]\n{settings}\nReadOnly=0\n")
    code = LOAD + "print('pyodbc' in sys.modules)"
    assert run(code, "DSN=Sales", postgres.password, ODBCINI=str(tmp_path / "odbc.ini")) == "False"
    assert postgres.query("SELECT * FROM orders") == [(1,)]


def test_sqlite_needs_no_driver_manager_and_the_others_say_what_to_install(tmp_path):
    code = f"""import sys; sys.modules["pyodbc"] = None
{LOAD}
execute(database, "UPDATE orders SET id = ?", [(2,)], "action")
print(next(query(database, "SELECT * FROM orders")).to_pylist())
try:
    check(Database("other", "Driver=MariaDB Unicode"))
except Exception as error:
    print(error)
"""
    rows, message = run(code, f"Driver=SQLite3;Database={tmp_path / 'new #1.db'}").splitlines()
    assert rows == "[{'id': 2}]"
    assert "apt install unixodbc" in message


def test_reading_creates_no_sqlite_file(tmp_path):
    database = Database("warehouse", f"Driver=SQLite3;Database={tmp_path / 'typo.db'}")
    assert "does not exist yet" in check(database)
    with pytest.raises(UnavailableError):
        list(query(database, "SELECT 1"))
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_is_no_database_is_refused(tmp_path):
    (tmp_path / "orders.csv").write_text("id\n" * 100)
    with pytest.raises(DataError, match="not a database"):
        check(Database("warehouse", f"Driver=SQLite3;Database={tmp_path / 'orders.csv'}"))


def test_a_full_database_is_unavailable_and_left_as_it_was(sqlite, monkeypatch):
    from exports.databases.sessions.sqlite import SqliteSession

    place, opening = Place(sqlite), SqliteSession.__init__
    place.load({"name": ["old"]})

    def open_small(session, *arguments, **settings):
        opening(session, *arguments, **settings)
        session.connection.execute("PRAGMA max_page_count = 20")

    monkeypatch.setattr(SqliteSession, "__init__", open_small)
    with pytest.raises(UnavailableError, match="full"):
        place.load({"name": ["x" * 1000] * 1000}, "overwrite")
    assert place.rows() == [("old",)]
