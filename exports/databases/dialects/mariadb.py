"""MariaDB and MySQL."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.errors import UnavailableError
from exports.databases.columns import Column, Kind, Name, Result, Table, kind_of
from exports.databases.contract import Database
from exports.databases.dialects.standard import Dialect
from exports.databases.errors import RefusedError
from exports.databases.runners import FETCH_ROWS, OdbcRunner, Runner
from exports.databases.sql_text import trimmed

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
LARGE_BYTES = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1, "long": 2**32 - 1}
MOMENTS: dict[str, Kind] = {"date": "date", "datetime": "timestamp", "timestamp": "timestamp", "time": "time"}
# Full disks, too many connections, shutdown, lock time-outs, deadlocks, a changed table, and lost connections.
TRANSIENT = {
    3,
    28,
    1021,
    1030,
    1037,
    1040,
    1041,
    1053,
    1114,
    1180,
    1205,
    1213,
    1317,
    1412,
    1927,
    1969,
    2006,
    2013,
    4031,
}
BEING_CHANGED = 1684
# The server's and the driver's, which come with the SQLSTATE of a lost connection.
PACKET_TOO_LARGE = {1153, 2020}
# What a packet holds besides a row's text and bytes, at most.
PACKET_ROOM = 16_384
MEMBER = re.compile(r"'((?:[^']|'')*)'")
WHOLE_NUMBER = r"^\s*[-+]?[0-9]+\s*$"
FIRST_YEAR, LAST_YEAR = 1901, 2155
# InnoDB indexes 3,072 bytes, and a character may take four.
KEY_CHARACTERS = 720
IDLE_SECONDS = 600
FIRST_STREAMING_DRIVER = (3, 1, 17)
SINGLE_PRECISION = 7
ROW_NUMBER = "automator_row"


class MariaDb(Dialect):
    name = "MariaDB"
    name_pattern = "maria|maodbc|mysql|myodbc"
    quotes = "``"
    longest_name = 64
    most_parameters = 10_000
    rows_per_insert = 500
    # A silent reconnection would carry on in the middle of a transaction that the server has rolled back.
    forced_options: ClassVar = {"CHARSET": "utf8mb4", "AUTO_RECONNECT": "0", "NO_CACHE": "1", "FORWARDONLY": "1"}
    has_temporary_tables = True
    any_row = "SELECT COUNT(*) FROM (SELECT 1 FROM {table} LIMIT 1) one"
    savepoint = ("SAVEPOINT probe", "ROLLBACK TO SAVEPOINT probe")
    text_kinds = ("time", "timestamp", "date", "decimal")
    types: ClassVar = Dialect.types | {
        "text": "LONGTEXT",
        "key": "VARCHAR({length}) COLLATE utf8mb4_bin",
        "float": "DOUBLE",
        "bool": "BOOLEAN",
        "timestamp": "DATETIME(6)",
        "zoned": "DATETIME(6)",
        "time": "TIME(6)",
        "binary": "LONGBLOB",
    }
    # At a lower level, a locking scan would let others insert rows among those it has read.
    before_taking_back = ("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",)
    table_options = " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"
    driver_streams = True
    # The session's own time zone, while it is set to UTC.
    own_zone = ""
    # Its max_allowed_packet, once a long row has needed that.
    largest_packet = 0

    def options(self, database: Database) -> dict[str, str]:
        seconds = str(database.statement_seconds)
        return {"CONN_TIMEOUT": str(database.connect_seconds), "READ_TIMEOUT": seconds, "WRITE_TIMEOUT": seconds}

    def configure_odbc(self, session: OdbcRunner) -> None:
        session.connection.setencoding("utf-8")
        session.connection.setdecoding(session.pyodbc.SQL_CHAR, "utf-8")
        session.connection.setdecoding(session.pyodbc.SQL_WCHAR, "utf-8", session.pyodbc.SQL_CHAR)
        session.connection.maxwrite = 2**30
        version = tuple(map(int, re.findall("[0-9]+", session.connection.getinfo(session.pyodbc.SQL_DRIVER_VER))))
        self.driver_streams = version >= FIRST_STREAMING_DRIVER

    def setup(self, database: Database, loading: bool) -> list[str]:
        waits = f"SET lock_wait_timeout = {database.lock_seconds}, innodb_lock_wait_timeout = {database.lock_seconds}"
        if not loading:
            return [f"{waits}, net_write_timeout = {database.statement_seconds}"]
        # Unless it is strict, the server cuts values and only warns.
        strict = "sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'"
        return [f"{waits}, {strict}, wait_timeout = {IDLE_SECONDS}"]

    def version(self, session: Runner) -> str:
        version = session.fetch("SELECT VERSION()")[0][0]
        return f"{'MariaDB' if 'MariaDB' in version else 'MySQL'} {version.split('-')[0]}"

    def is_transient(self, state: str, code: int) -> bool:
        return code not in PACKET_TOO_LARGE and (code in TRANSIENT or super().is_transient(state, code))

    def describe(self, session: Runner, name: Name) -> Table | None:
        rows = _show_columns(session, self.qualified(name))
        if not rows:
            return None
        engines = session.fetch(
            "SELECT e.transactions FROM information_schema.tables t JOIN information_schema.engines e USING (engine) "
            f"WHERE t.table_schema = {'?' if len(name) > 1 else 'DATABASE()'} AND t.table_name = ?",
            name,
        )
        return Table(name, tuple(map(_column, rows)), transactional=all(row[0] == "YES" for row in engines))

    def tables(self, session: Runner, schema: Name) -> list[str]:
        where = "?" if schema else "DATABASE()"
        rows = session.fetch(f"SELECT table_name FROM information_schema.tables WHERE table_schema = {where}", schema)
        return [row[0] for row in rows]

    def declare(self, type: pa.DataType, keys: int = 0) -> str:
        if keys and kind_of(type) == "binary":
            return f"VARBINARY({KEY_CHARACTERS // keys})"
        return super().declare(type, keys).format(length=KEY_CHARACTERS // (keys or 1))

    def create_table(self, name: Name, definitions: str, index: str, index_name: str) -> list[str]:
        return super().create_table(name, f"{definitions}, KEY ({index})" if index else definitions, "", "")

    def drop_if_empty(self, session: Runner, table: Table) -> None:
        name = self.qualified(table.name)
        session.run(f"LOCK TABLES {name} WRITE")
        if not session.fetch(f"SELECT 1 FROM {name} LIMIT 1"):
            session.run(f"DROP TABLE {name}")
        session.run("UNLOCK TABLES")

    def check(self, array: pa.Array, column: Column) -> None:
        """Refuses what even a strict server would turn into another value."""
        super().check(array, column)
        if array.null_count == len(array):
            return
        if column.declared.startswith(("enum(", "set(")):
            # A number that is no member stands for the member at that position.
            numbers = pc.unique(array.filter(pc.match_substring_regex(array, WHOLE_NUMBER))).to_pylist()
            if {number.rstrip(" ") for number in numbers} - set(MEMBER.findall(column.declared)):
                raise ValueError("is none of the column's members")
        if column.declared.startswith("year") and any(
            year and not FIRST_YEAR <= year <= LAST_YEAR for year in pc.unique(array).to_pylist()
        ):
            raise ValueError(f"is not a year from {FIRST_YEAR} to {LAST_YEAR}")

    def check_size(self, session: Runner, size: int) -> None:
        # The server would hang up, and so seem to be away.
        self.largest_packet = self.largest_packet or int(session.fetch("SELECT @@max_allowed_packet")[0][0])
        if size + PACKET_ROOM > self.largest_packet:
            raise ValueError(
                f"the row has {size:,} bytes, which is too many for the server's max_allowed_packet of "
                f"{self.largest_packet:,}. Shorten the value, or have that setting raised."
            )

    def before_writing(self, session: Runner, schema: pa.Schema, columns: Sequence[Column]) -> None:
        # Zoned values are sent in UTC, and a TIMESTAMP column reads them in the session's zone.
        pairs = zip(schema.types, columns, strict=True)
        self.use_utc(session, any(getattr(type, "tz", None) and is_instant(column) for type, column in pairs))

    def use_utc(self, session: Runner, wanted: bool) -> None:
        """Sets the session's time zone to UTC, or back to its own."""
        if wanted:
            self.own_zone = self.own_zone or session.fetch("SELECT @@time_zone")[0][0]
        if self.own_zone:
            session.run("SET time_zone = ?", ["+00:00" if wanted else self.own_zone])

    def bound(self, value: object) -> object:
        # As text, MySQL would compare it as a float.
        return value if isinstance(value, Decimal) else super().bound(value)

    def bound_moment(self, value: datetime) -> str:
        return value.replace(tzinfo=None).isoformat(" ")

    def marker(self, column: Column) -> str:
        if column.kind == "decimal":
            return f"CAST(? AS DECIMAL({column.size},{column.scale}))"
        return "CAST(? AS SIGNED)" if column.kind in ("integer", "bool") else "?"

    def exact(self, expression: str) -> str:
        return f"CAST(CONVERT({expression} USING utf8mb4) AS BINARY)"

    def create_temporary(self, name: str, definitions: str, keys: Sequence[Column]) -> list[str]:
        # The index is declared here because CREATE INDEX would commit.
        index = ", ".join(self.quote(key.name) + _prefix(key, KEY_CHARACTERS // len(keys)) for key in keys)
        return [f"CREATE TEMPORARY TABLE {name} ({definitions}, PRIMARY KEY (n), KEY ({index})) ENGINE=InnoDB"]

    def drop_temporary(self, name: str) -> str:
        return f"DROP TEMPORARY TABLE IF EXISTS {name}"

    def update_from(self, target: str, source: str, pairs: Sequence[tuple[str, str]], on: str) -> str:
        changes = ", ".join(f"t.{column} = s.{value}" for column, value in pairs)
        return f"UPDATE {target} AS t JOIN {source} AS s ON {on} SET {changes}"

    def stream(self, session: Runner, sql: str, parameters: Sequence[object], large: bool) -> Result:
        if large and not self.driver_streams and _copy_to_temporary_table(session, sql, parameters):
            described = _select(session, "SELECT * FROM automator_reading LIMIT 0", ())
            return Result(described.names[1:], described.types[1:], pages(session))
        session.run("SET SESSION TRANSACTION READ ONLY")
        return _select(session, sql, parameters)

    def sortable(self, expression: str) -> str:
        # An ENUM sorts by its members' positions but compares as text. This makes it text, and leaves other types.
        return f"COALESCE({expression}, {expression})"


def is_instant(column: Column) -> bool:
    """Whether the column keeps UTC, and shows it in the session's time zone."""
    return column.declared.startswith("timestamp")


def _show_columns(session: Runner, table: str) -> list[Sequence[Any]]:
    """Lists a table's columns, trying again while it is being created or changed: SHOW does not wait."""
    deadline = time.monotonic() + session.database.lock_seconds
    while time.monotonic() < deadline:
        try:
            return session.fetch(f"SHOW FULL COLUMNS FROM {table}")
        except RefusedError as error:
            if error.state == "42S02":
                return []
            if error.code != BEING_CHANGED:
                raise
        time.sleep(0.01)
    raise UnavailableError(f"The table {table} in {session.database.name!r} is locked by a change to its definition.")


def _prefix(key: Column, most: int) -> str:
    """The length in brackets by which a key is indexed, since long text is indexed by its start. Else nothing."""
    if key.kind not in ("text", "binary") or not key.size:
        return ""
    return f"({min(most, key.size // 4 if key.declared.startswith('tiny') else key.size)})"


def _copy_to_temporary_table(session: Runner, sql: str, parameters: Sequence[object]) -> bool:
    """Copies a query's result to a temporary table, and says whether this user may do that.

    Older drivers would hold the whole result in memory.
    """
    # At this level, reading for a write locks no rows of the source.
    session.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
    numbered = f"{ROW_NUMBER} BIGINT AUTO_INCREMENT PRIMARY KEY"
    try:
        session.run(f"CREATE TEMPORARY TABLE automator_reading ({numbered}) {trimmed(sql)}", parameters)
    except RefusedError:
        session.rollback()
        return False
    return True


def pages(session: Runner) -> Iterator[Sequence[Sequence[object]]]:
    """Reads the temporary table back, a page at a time."""
    last = 0
    sql = f"SELECT * FROM automator_reading WHERE {ROW_NUMBER} > ? ORDER BY {ROW_NUMBER} LIMIT {FETCH_ROWS}"
    while page := session.fetch(sql, [last]):
        last = page[-1][0]
        yield [row[1:] for row in page]


def _select(session: Runner, sql: str, parameters: Sequence[object]) -> Result:
    """Runs a query, and mends the driver's handling of dates, times and 4-byte floats."""
    assert isinstance(session, OdbcRunner)
    result = session.select(sql, parameters)
    if "maodbc" in session.driver:
        # As themselves, times would lose their fraction, and 0000-00-00 would become null. A converter that is
        # added before the query would hide the columns' types.
        for code in (session.pyodbc.SQL_TYPE_DATE, session.pyodbc.SQL_TYPE_TIME, session.pyodbc.SQL_TYPE_TIMESTAMP):
            session.connection.add_output_converter(code, lambda text: text and text.decode())
    fields = session.cursor.description or ()
    singles = [field[1] is float and field[4] == SINGLE_PRECISION for field in fields]
    types = [pa.float32() if single else type for single, type in zip(singles, result.types, strict=True)]
    return replace(result, types=types)


def _column(row: Sequence[Any]) -> Column:
    """Reads a row of SHOW FULL COLUMNS."""
    declared = row[1] if isinstance(row[1], str) else row[1].decode()
    base = re.split(r"[( ]", declared)[0]
    numbers = [int(number) for number in re.findall("[0-9]+", declared.split(")")[0].removeprefix(base))]
    column = Column(
        row[0],
        declared,
        "other",
        unsigned="unsigned" in declared,
        required=row[3] == "NO" and "auto_increment" not in row[6],
        collation=row[2] or "",
    )
    if base == "bigint" and column.unsigned:
        return replace(column, kind="decimal", size=20, scale=0)
    if base in INTEGER_BITS or base == "year":
        return replace(column, kind="integer", size=INTEGER_BITS.get(base))
    if base == "bit":
        return replace(column, kind="integer", size=numbers[0], unsigned=True)
    if base in ("decimal", "float", "double"):
        if len(numbers) == 2:
            return replace(column, kind="decimal", size=numbers[0], scale=numbers[1], approximate=base != "decimal")
        return replace(column, kind="float", size=32 if base == "float" else 64)
    if base in MOMENTS:
        return replace(column, kind=MOMENTS[base], scale=numbers[0] if numbers else 0)
    if base in ("char", "varchar", "binary", "varbinary"):
        return replace(column, kind="text" if "char" in base else "binary", size=numbers[0])
    if base.endswith(("text", "blob")):
        kind: Kind = "text" if base.endswith("text") else "binary"
        encoding = "utf-8" if column.collation.startswith("utf8") else ""
        return replace(column, kind=kind, size=LARGE_BYTES[base[:-4]], encoding=encoding)
    return column
