"""Throwaway database servers on loopback, and a pytest plugin that gives each test a fresh database.

Tests read and write through psycopg, PyMySQL and sqlite3 directly, never through the code under test.
"""

import atexit
import itertools
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support.requirements import require

HOST = "127.0.0.1"
USER = "automator"
# Holds what a connection string and a URL must escape.
PASSWORD = "s3cret; p{a}ss=wörd+%41"
START_SECONDS = 90


def find_program(name):
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return shutil.which(name, path=os.pathsep.join([*map(str, versions), os.environ["PATH"], "/usr/sbin"]))


def has_driver(name):
    try:
        import pyodbc
    except ImportError:
        return False
    return name in pyodbc.drivers()


class Server:
    """Use as `with PostgresServer() as server`. `stop` keeps the data and the port; `close` removes them."""

    stop_signal = signal.SIGTERM

    def __init__(self):
        self.folder = self.process = self.port = None
        self.numbers = itertools.count(1)
        # Neither server runs as root.
        self.account = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def start(self):
        if self.folder is None:
            self.folder = Path(tempfile.mkdtemp(prefix="automator-database-"))
            atexit.register(self.close)
            if self.account:
                shutil.chown(self.folder, self.account["user"])
            self.initialise()
            with socket.create_server((HOST, 0)) as probe:
                self.port = probe.getsockname()[1]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, cwd=self.folder, start_new_session=True, **self.account
            )
        # Its pipe closes when we die, however we die, and it then takes the server down.
        script = 'read _; kill -"$0" "$1"; sleep 3; rm -rf "$2"'
        self.reaper = subprocess.Popen(
            ["sh", "-c", script, str(int(self.stop_signal)), str(self.process.pid), self.folder],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        self.wait_until_ready()
        return self

    def wait_until_ready(self):
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                return self.connect().close()
            except Exception as error:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The server did not start:\n{(self.folder / 'log').read_text()}") from error
                time.sleep(0.03)

    def stop(self):
        if self.process:
            self.reaper.kill()
            self.reaper.communicate()
            self.process.send_signal(self.stop_signal)
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                os.killpg(self.process.pid, signal.SIGKILL)
                self.process.wait()
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.stop()
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder = None

    def run(self, *command, **options):
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.folder, **self.account, **options)
        if done.returncode:
            raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")

    def administer(self, sql):
        with closing(self.connect()) as connection:
            connection.cursor().execute(sql)


class PostgresServer(Server):
    """`durable` keeps PostgreSQL's own fsync settings, for benchmarks."""

    stop_signal = signal.SIGINT

    def __init__(self, durable=False):
        super().__init__()
        self.durable = durable

    def initialise(self):
        require(find_program("initdb") and has_driver("PostgreSQL Unicode"), "postgresql, unixodbc and odbc-postgresql")
        secret = self.folder / "password"
        secret.write_text(PASSWORD, encoding="utf-8")
        secret.chmod(0o644)
        options = f"-D data -U {USER} --pwfile=password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        self.run(find_program("initdb"), *options.split())

    def command(self):
        settings = [f"listen_addresses={HOST}", f"port={self.port}", "unix_socket_directories=", "timezone=UTC"]
        if not self.durable:
            settings += ["fsync=off", "full_page_writes=off"]
        return [find_program("postgres"), "-D", "data", *(f"--{setting}" for setting in settings)]

    def connect(self, name="postgres"):
        import psycopg

        return psycopg.connect(host=HOST, port=self.port, user=USER, password=PASSWORD, dbname=name, autocommit=True)

    def create_database(self):
        name = f"test_{next(self.numbers)}"
        self.administer(f"CREATE DATABASE {name}")
        return PostgresDatabase(self, name)


class MariaDbServer(Server):
    OPTIONS = ("--no-defaults", "--innodb-log-file-size=32M", "--innodb-flush-log-at-trx-commit=2")

    def options(self):
        # A server that starts deletes the temporary tables in its tmpdir, also those of another server.
        return [*self.OPTIONS, f"--datadir={self.folder}/data", f"--tmpdir={self.folder}"]

    def initialise(self):
        require(find_program("mariadbd") and has_driver("MariaDB Unicode"), "mariadb-server, unixodbc and odbc-mariadb")
        self.run(find_program("mariadb-install-db"), *self.options(), "--skip-test-db")
        script = self.folder / "users.sql"
        script.write_text(
            f"SET NAMES utf8mb4;\nGRANT ALL ON *.* TO {USER}@'{HOST}' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n",
            encoding="utf-8",
        )
        script.chmod(0o644)

    def command(self):
        return [
            find_program("mariadbd"),
            *self.options(),
            f"--socket={self.folder}/socket",
            f"--init-file={self.folder}/users.sql",
            f"--bind-address={HOST}",
            f"--port={self.port}",
            "--skip-name-resolve",
            "--character-set-server=utf8mb4",
        ]

    def connect(self, name=None):
        import pymysql

        return pymysql.connect(
            host=HOST,
            port=self.port,
            user=USER,
            password=PASSWORD.encode(),
            database=name,
            autocommit=True,
            ssl_disabled=True,
            init_command="SET sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES'), time_zone = '+00:00'",
        )

    def create_database(self):
        name = f"test_{next(self.numbers)}"
        self.administer(f"CREATE DATABASE {name}")
        return MariaDbDatabase(self, name)


class FreshDatabase:
    """`execute` and `query` take one statement and commit it. On all three, names are quoted with `"`."""

    password = PASSWORD
    client = None

    def __init__(self, server, name):
        self.server = server
        self.name = name

    def connect(self):
        """A further connection in autocommit mode, which the caller closes."""
        return self.server.connect(self.name)

    def execute(self, sql):
        self.query(sql)

    def query(self, sql):
        if self.client is None or self.client_of is not self.server.process:
            self.client, self.client_of = self.connect(), self.server.process
        with closing(self.client.cursor()) as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall()) if cursor.description else []

    def close(self):
        if self.client:
            self.client.close()
            self.client = None


class PostgresDatabase(FreshDatabase):
    kind = "postgres"

    @property
    def odbc(self):
        return f"Driver={{PostgreSQL Unicode}};Server={HOST};Port={self.server.port};Database={self.name};UID={USER}"

    @property
    def url(self):
        return f"postgres://{USER}:{quote(PASSWORD, safe='')}@{HOST}:{self.server.port}/{self.name}"

    def drop(self):
        self.close()
        if self.server.process:
            self.server.administer(f"DROP DATABASE {self.name} WITH (FORCE)")


class MariaDbDatabase(FreshDatabase):
    kind = "mariadb"

    @property
    def odbc(self):
        return f"Driver={{MariaDB Unicode}};Server={HOST};Port={self.server.port};Database={self.name};UID={USER}"


class SqliteDatabase(FreshDatabase):
    kind = "sqlite"
    password = ""

    def __init__(self, path):
        self.path = path
        self.odbc = f"Driver=SQLite3;Database={path}"
        path.touch()

    def connect(self):
        return sqlite3.connect(self.path, isolation_level=None, timeout=30)

    def query(self, sql):
        with closing(self.connect()) as connection:
            return connection.execute(sql).fetchall()


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb_server():
    with MariaDbServer() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    database = postgres_server.create_database()
    yield database
    database.drop()


@pytest.fixture
def mariadb(mariadb_server):
    with closing(mariadb_server.create_database()) as database:
        yield database


@pytest.fixture
def sqlite(tmp_path_factory):
    require(has_driver("SQLite3"), "unixodbc and libsqliteodbc")
    return SqliteDatabase(tmp_path_factory.mktemp("sqlite") / "destination.db")
