"""PostgreSQL through psycopg, for COPY. A connection is kept a few seconds: a login costs more than a small load."""

import os
import selectors
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby

import psycopg
import pyarrow as pa
import pyarrow.csv

from exports.common.casts import to_text
from exports.common.errors import AutomatorError
from exports.databases.columns import Column, Result, Table, decimal_type
from exports.databases.contract import Database
from exports.databases.dialects.standard import Dialect
from exports.databases.sessions import postgres_binary as binary
from exports.databases.sessions.base import Session, slices
from exports.databases.sql_text import replace_markers

IDLE_SECONDS = 5
COPY_ROWS = 8192
COPY_BYTES = 4_000_000
CSV = pyarrow.csv.WriteOptions(include_header=False, batch_size=COPY_ROWS)

_idle: dict[tuple[object, ...], "PostgresSession"] = {}
_idle_lock = threading.Lock()


def _identity(database: Database, settings: dict[str, str]) -> tuple[object, ...]:
    # A forked child must not use its parent's socket.
    return os.getpid(), database, *sorted(settings.items())


def reuse(database: Database, settings: dict[str, str]) -> "PostgresSession | None":
    """Takes the idle session that has these settings, if there is one and its server still answers."""
    with _idle_lock:
        session = _idle.pop(_identity(database, settings), None)
    if session is None:
        return None
    session.expiry.cancel()
    if session.is_alive():
        return session
    session.connection.close()
    return None


class PostgresSession(Session):
    driver_errors = (psycopg.Error,)
    expiry: threading.Timer

    def __init__(self, database: Database, dialect: Dialect, settings: dict[str, str]) -> None:
        super().__init__(database, dialect, bulk=True)
        self.identity = _identity(database, settings)
        with self.connecting():
            # Prepared statements would outlive changes to a table, and connection poolers lose them.
            self.connection = psycopg.connect(
                psycopg.conninfo.make_conninfo("", **settings), prepare_threshold=None, cursor_factory=psycopg.RawCursor
            )

    def parse_error(self, error: Exception) -> tuple[str, int, str]:
        assert isinstance(error, psycopg.Error)
        state = error.sqlstate or ("08006" if isinstance(error, psycopg.OperationalError) else "HY000")
        message = ". ".join(filter(None, [error.diag.message_primary, error.diag.message_detail])) or str(error)
        return state, 0, " ".join(message.split())

    def _execute(self, sql: str, parameters: Sequence[object]) -> psycopg.Cursor:
        with self.translating_errors():
            if not parameters:
                return self.connection.execute(sql)
            return self.connection.execute(replace_markers(sql, lambda number: f"${number}"), list(parameters))

    def run(self, sql: str, parameters: Sequence[object] = ()) -> int:
        return self._execute(sql, parameters).rowcount

    def select(self, sql: str, parameters: Sequence[object] = ()) -> Result:
        cursor = self._execute(sql, parameters)
        fields = cursor.description or ()
        types = [decimal_type(field.precision, field.scale) for field in fields]
        return Result([field.name for field in fields], types, self.chunks_of(cursor))

    def insert(self, table: Table, columns: Sequence[Column], batches: Iterable[pa.RecordBatch]) -> int:
        if not table.takes_copy:
            return super().insert(table, columns, batches)
        runs = groupby(batches, lambda batch: all(map(binary.can_encode, batch.columns, columns)))
        return sum(self._copy(table, columns, run, is_binary) for is_binary, run in runs)

    def _copy(self, table: Table, columns: Sequence[Column], batches: Iterable[pa.RecordBatch], is_binary: bool) -> int:
        target = f"{self.dialect.qualified(table.name)} ({self.dialect.listed(columns)})"
        sql = f"COPY {target} FROM STDIN (FORMAT {'binary' if is_binary else 'csv'})"
        with self.translating_errors(), self.connection.cursor() as cursor:
            with cursor.copy(sql) as copy:
                copy.write(binary.HEADER * is_binary)
                for batch in batches:
                    for part in slices(batch, COPY_ROWS, COPY_BYTES):
                        copy.write(binary.encode(part, columns) if is_binary else _as_csv(part))
                        self._flush()
                copy.write(binary.TRAILER * is_binary)
            return cursor.rowcount

    def _flush(self) -> None:
        """Waits until the server has taken what was written. libpq would otherwise buffer all of it."""
        wire = self.connection.pgconn
        while wire.flush():
            self._wait(selectors.EVENT_READ | selectors.EVENT_WRITE, self.database.statement_seconds)

    def _wait(self, events: int, seconds: int) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self.connection.pgconn.socket, events)
            is_ready = selector.select(seconds)
        if not is_ready:
            self.connection.close()
            raise psycopg.OperationalError("the server does not answer")
        self.connection.pgconn.consume_input()

    def is_alive(self) -> bool:
        """Whether the server answers. Unlike a statement, this cannot hang on one that has frozen."""
        wire = self.connection.pgconn
        with suppress(psycopg.Error):
            wire.send_query(b"")
            while True:
                while wire.is_busy():
                    self._wait(selectors.EVENT_READ, self.database.connect_seconds)
                if wire.get_result() is None:
                    return wire.transaction_status == psycopg.pq.TransactionStatus.IDLE
        return False

    def release(self) -> None:
        """Keeps the connection for `IDLE_SECONDS`, unless one like it is kept already."""
        try:
            self.rollback()
        except AutomatorError:
            return self.close()
        self.expiry = threading.Timer(IDLE_SECONDS, self._expire)
        self.expiry.daemon = True
        with _idle_lock:
            if _idle.setdefault(self.identity, self) is self:
                return self.expiry.start()
        self.close()

    def _expire(self) -> None:
        with _idle_lock:
            if _idle.get(self.identity) is self:
                _idle.pop(self.identity).connection.close()


def _as_csv(batch: pa.RecordBatch) -> memoryview:
    """The batch as CSV for COPY. Text is always quoted and null never is, which tells null from empty text."""
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.record_batch(list(map(_for_csv, batch.columns)), names=batch.schema.names), sink, CSV)
    return memoryview(sink.getvalue()).cast("B")


def _for_csv(array: pa.Array) -> pa.Array:
    if pa.types.is_binary(array.type):
        return pa.array([None if value is None else "\\x" + value.hex() for value in array.to_pylist()], pa.string())
    return to_text(array) if pa.types.is_timestamp(array.type) and array.type.tz else array
