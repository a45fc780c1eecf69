"""Any database, through pyodbc."""

import re
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from types import ModuleType
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.errors import AutomatorError
from exports.databases.columns import POSITION, Column, Result, Table, decimal_type, kind_of
from exports.databases.connection_strings import full_string
from exports.databases.contract import Database
from exports.databases.dialects.standard import Dialect
from exports.databases.sessions.base import Session, slices

if TYPE_CHECKING:
    from pyodbc import Connection, Cursor

TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    date: pa.date32(),
    datetime: pa.timestamp("us"),
    time: pa.time64("us"),
    bytes: pa.binary(),
    bytearray: pa.binary(),
}
# pyodbc's messages: "[23000] [driver][server]The reason (1062) (SQLExecDirectW)"
MESSAGE = re.compile(r"(?:\[[^]]*] ?)*(.*?)(?: \((-?[0-9]+)\) \(SQL\w+.*)?", re.DOTALL)
NO_DRIVER_STATES = ("IM002", "IM003", "01000")
ARRAYS = "automator_arrays"
ARRAY_ROWS = 2000
ARRAY_BYTES = 8_000_000
LONGEST_BOUND_TEXT = 2000


def import_pyodbc() -> ModuleType:
    """Imports pyodbc, or says how to install the driver manager that it needs."""
    try:
        import pyodbc
    except ImportError:
        raise AutomatorError(
            "Connecting through ODBC needs a driver manager. On Debian or Ubuntu, run `apt install unixodbc` and "
            "add the database's driver (odbc-postgresql, odbc-mariadb or libsqliteodbc). "
            "On macOS, run `brew install unixodbc`."
        ) from None
    # The driver manager's pool would hand on session settings and temporary tables.
    pyodbc.pooling = False
    return pyodbc


class OdbcSession(Session):
    def __init__(self, database: Database, dialect: Dialect, bulk: bool) -> None:
        super().__init__(database, dialect, bulk)
        self.pyodbc = import_pyodbc()
        self.driver_errors = (self.pyodbc.Error,)
        with self.connecting():
            self.connection = self._connect()
            self.product = self.connection.getinfo(self.pyodbc.SQL_DBMS_NAME)
            self.driver = self.connection.getinfo(self.pyodbc.SQL_DRIVER_NAME).lower()
            dialect.configure_odbc(self)
            self.cursor = self.new_cursor(is_for_inserts=False)
            self.inserting = self.new_cursor(is_for_inserts=True) if dialect.inserts_wait_for_ever else self.cursor

    def new_cursor(self, is_for_inserts: bool) -> "Cursor":
        """A cursor with its time limit. An INSERT of given values is short, unless it waits for a lock."""
        if self.dialect.needs_driver_timeout:
            is_short = is_for_inserts and self.dialect.inserts_wait_for_ever
            with suppress(self.pyodbc.Error):
                self.connection.timeout = self.database.lock_seconds if is_short else self.database.statement_seconds
        return self.connection.cursor()

    def _connect(self) -> "Connection":
        database = self.database
        text = full_string(database, self.dialect.forced(database), self.dialect.options(database))
        try:
            return self.pyodbc.connect(text, timeout=database.connect_seconds)
        except self.pyodbc.Error as error:
            if error.args[0] not in NO_DRIVER_STATES:
                raise
            raise AutomatorError(
                f"The connection {database.name!r} names a driver or DSN that is not installed. Install it, or write "
                f"Driver={{NAME}} with one of these: {', '.join(self.pyodbc.drivers()) or 'there are none'}."
            ) from None

    def parse_error(self, error: Exception) -> tuple[str, int, str]:
        if len(error.args) < 2:
            return "HY000", 0, str(error)
        # pyodbc's own errors have the state last.
        state, text = sorted(map(str, error.args[:2]), key=len)
        parts = MESSAGE.fullmatch(text)
        assert parts
        reason = re.sub(r"^(ERROR|FATAL): +|;\n(Error while|No query has been) .*", "", parts[1].split("\0")[0])
        return state, int(parts[2] or 0), " ".join(reason.split())

    def run(self, sql: str, parameters: Sequence[object] = ()) -> int:
        cursor = self.inserting if parameters and sql.startswith("INSERT") else self.cursor
        with self.translating_errors():
            cursor.execute(sql, *parameters)
            if not self.dialect.triggers_send_results:
                return cursor.rowcount
            # The statement's own count comes after those of its triggers.
            return next((count for count in reversed(_counts(cursor)) if count >= 0), -1)

    def run_script(self, sql: str, parameters: Sequence[object]) -> int:
        with self.translating_errors():
            return sum(max(count, 0) for count in _counts(self.cursor.execute(sql, *parameters)))

    def select(self, sql: str, parameters: Sequence[object] = ()) -> Result:
        with self.translating_errors():
            self.cursor.execute(sql, *parameters)
            while not self.cursor.description:
                if not self.cursor.nextset():
                    return Result([], [], iter(()))
        fields = self.cursor.description
        types = [decimal_type(field[4], field[5]) if field[1] is Decimal else TYPES.get(field[1]) for field in fields]
        names, scales = [field[0] for field in fields], [field[5] for field in fields]
        return Result(names, types, self.chunks_of(self.cursor), scales=scales)

    def insert(self, table: Table, columns: Sequence[Column], batches: Iterable[pa.RecordBatch]) -> int:
        if not (self.bulk and self.driver.startswith(self.dialect.array_drivers)):
            return super().insert(table, columns, batches)
        if not self.dialect.has_temporary_tables:
            return sum(self._insert_arrays(table, columns, batch) for batch in batches)
        # pyodbc counts no rows of an array, and reads no trigger's results. So arrays go only into temporary tables.
        if not table.is_temporary:
            return self._insert_through_temporary(table, columns, batches)
        for batch in batches:
            self._insert_arrays(table, columns, batch)
        return int(self.fetch(f"SELECT COUNT(*) FROM {self.dialect.qualified(table.name)}")[0][0])

    def _insert_through_temporary(
        self, table: Table, columns: Sequence[Column], batches: Iterable[pa.RecordBatch]
    ) -> int:
        """Moves each batch from a temporary table with one statement, whose count and errors are the database's."""
        dialect, taken = self.dialect, 0
        own = [replace(column, name=f"c{index}") for index, column in enumerate(columns)]
        held = Table(dialect.temporary(ARRAYS), (POSITION, *own), is_temporary=True)
        source, target = dialect.qualified(held.name), dialect.qualified(table.name)
        for statement in dialect.new_temporary(source, own, []):
            self.run(statement)
        into = f"INSERT INTO {target} ({dialect.listed(columns)}) {self.overriding}"
        for batch in batches:
            self._insert_arrays(held, held.columns, batch.add_column(0, "n", pa.array(range(len(batch)), pa.int64())))
            taken += self.run(f"{into}SELECT {dialect.listed(own)} FROM {source} ORDER BY n")
            self.run(f"DELETE FROM {source}")
        self.run(dialect.drop_temporary(source))
        return taken

    def _insert_arrays(self, table: Table, columns: Sequence[Column], batch: pa.RecordBatch) -> int:
        """Sends a batch, and gives the number of rows sent. Long values go by plain statements."""
        sql = f"{self.insert_into(table, columns)}({', '.join('?' * len(columns))})"
        for part in slices(batch, ARRAY_ROWS, ARRAY_BYTES):
            if not _binds_as_arrays(part):
                super().insert(table, columns, [part])
                continue
            with self.translating_errors(), closing(self.new_cursor(is_for_inserts=True)) as cursor:
                cursor.fast_executemany = True
                cursor.setinputsizes([self._input_size(array) for array in part.columns])
                cursor.executemany(sql, list(zip(*map(self.dialect.bound_values, part.columns), strict=True)))
                _counts(cursor)
        return len(batch)

    def _input_size(self, array: pa.Array) -> tuple[int, int, int]:
        """The type, size and scale to bind a column with.

        pyodbc would size buffers by a column's declared length. It takes one that the driver cannot look up, as in a
        temporary table, for text with a scale of 0, which costs a time its fraction and a float its last digits.
        """
        odbc, kind = self.pyodbc, kind_of(array.type)
        if kind == "decimal":
            return odbc.SQL_DECIMAL, array.type.precision, array.type.scale
        if kind in ("binary", "text"):
            return odbc.SQL_VARBINARY if kind == "binary" else odbc.SQL_WVARCHAR, _longest(array) + 1, 0
        if self.dialect.binds_as_text(array.type):
            return odbc.SQL_WVARCHAR, 40, 0
        return {
            "integer": (odbc.SQL_BIGINT, 19, 0),
            "float": (odbc.SQL_DOUBLE, 53, 0),
            "bool": (odbc.SQL_BIT, 1, 0),
            "date": (odbc.SQL_TYPE_DATE, 10, 0),
            "timestamp": (odbc.SQL_TYPE_TIMESTAMP, 26, 6),
        }[kind]


def _counts(cursor: "Cursor") -> list[int]:
    """Reads all of a statement's results, and gives their counts. A later one's error shows only when it is reached."""
    counts = [cursor.rowcount]
    while cursor.nextset():
        counts.append(cursor.rowcount)
    return counts


def _longest(array: pa.Array) -> int:
    return pc.max(pc.binary_length(array)).as_py() or 0


def _binds_as_arrays(batch: pa.RecordBatch) -> bool:
    sized = (array for array in batch.columns if array.type in (pa.string(), pa.binary()))
    return all(_longest(array) < LONGEST_BOUND_TEXT for array in sized)
