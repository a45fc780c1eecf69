"""Any database, through pyodbc."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from types import ModuleType
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.errors import AutomatorError
from exports.databases.columns import Column, Result, Table, decimal_type
from exports.databases.connection_strings import full_string
from exports.databases.contract import Database
from exports.databases.dialects.standard import Dialect
from exports.databases.sessions.base import Session, slices

if TYPE_CHECKING:
    from pyodbc import Connection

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
            if dialect.needs_driver_timeout:
                with suppress(self.pyodbc.Error):
                    self.connection.timeout = database.statement_seconds
            self.cursor = self.connection.cursor()

    def _connect(self) -> "Connection":
        database = self.database
        text = full_string(database, self.dialect.forced_options, self.dialect.options(database))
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
        with self.translating_errors():
            return self.cursor.execute(sql, *parameters).rowcount

    def run_script(self, sql: str, parameters: Sequence[object]) -> int:
        """Runs a user's SQL to its last statement, whose error shows only when it is reached."""
        counts = [self.run(sql, parameters)]
        with self.translating_errors():
            while self.cursor.nextset():
                counts.append(self.cursor.rowcount)
        return sum(max(count, 0) for count in counts)

    def select(self, sql: str, parameters: Sequence[object] = ()) -> Result:
        with self.translating_errors():
            self.cursor.execute(sql, *parameters)
            while not self.cursor.description:
                if not self.cursor.nextset():
                    return Result([], [], iter(()))
        fields = self.cursor.description
        types = [decimal_type(field[4], field[5]) if field[1] is Decimal else TYPES.get(field[1]) for field in fields]
        return Result([field[0] for field in fields], types, self.chunks_of(self.cursor))

    def insert(self, table: Table, columns: Sequence[Column], batches: Iterable[pa.RecordBatch]) -> int:
        if not (self.bulk and self.driver.startswith(self.dialect.array_drivers)):
            return super().insert(table, columns, batches)
        sql = f"{self.insert_into(table, columns)}({', '.join('?' * len(columns))})"
        taken = 0
        for batch in batches:
            for part in slices(batch, ARRAY_ROWS, ARRAY_BYTES):
                if _binds_as_arrays(part):
                    taken += self._insert_arrays(sql, part)
                else:
                    taken += super().insert(table, columns, [part])
        return taken

    def _insert_arrays(self, sql: str, batch: pa.RecordBatch) -> int:
        with self.translating_errors():
            cursor = self.connection.cursor()
            cursor.fast_executemany = True
            cursor.setinputsizes([self._input_size(array) for array in batch.columns])
            cursor.executemany(sql, list(zip(*map(self.dialect.bound_values, batch.columns), strict=True)))
            cursor.close()
        return len(batch)

    def _input_size(self, array: pa.Array) -> tuple[int, int, int] | None:
        """The type and size to bind a column with. pyodbc would size buffers by its declared length."""
        if pa.types.is_decimal(array.type):
            return self.pyodbc.SQL_DECIMAL, array.type.precision, array.type.scale
        if pa.types.is_binary(array.type):
            return self.pyodbc.SQL_VARBINARY, _longest(array) + 1, 0
        if pa.types.is_string(array.type):
            return self.pyodbc.SQL_WVARCHAR, _longest(array) + 1, 0
        return (self.pyodbc.SQL_WVARCHAR, 40, 0) if self.dialect.binds_as_text(array.type) else None


def _longest(array: pa.Array) -> int:
    return pc.max(pc.binary_length(array)).as_py() or 0


def _binds_as_arrays(batch: pa.RecordBatch) -> bool:
    sized = (array for array in batch.columns if array.type in (pa.string(), pa.binary()))
    return all(_longest(array) < LONGEST_BOUND_TEXT for array in sized)
