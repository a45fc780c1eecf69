"""Bulk loads into MariaDB through arrow-odbc, which binds whole columns.

It has a connection of its own, so the load's other statements go through it too.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import arrow_odbc
import pyarrow as pa
import pyarrow.compute as pc

from exports.common.casts import to_text
from exports.common.errors import AutomatorError
from exports.databases.columns import Column, Result, Table
from exports.databases.connection_strings import full_string
from exports.databases.contract import Database
from exports.databases.dialects.standard import Dialect
from exports.databases.errors import RowByRowNeededError
from exports.databases.fitting import STATEMENT_BYTES
from exports.databases.sessions.base import Session, slices

MESSAGE = re.compile(r"State: (\w{5}), Native error: (-?[0-9]+), Message: (?:\[[^]]*])*(.*)", re.DOTALL)
CHUNK_ROWS = 8192
# Each row's buffer is as large as the longest value of the chunk.
BUFFER_BYTES = 32_000_000
# Most of what we read on this connection is small: counts, column types, and pieces of a ledger entry.
LONGEST_READ = 65_536
READ_ROWS = 16


class ArrowOdbcSession(Session):
    driver_errors = (arrow_odbc.Error,)
    needs_lengths = True
    read_rows, longest_read = READ_ROWS, LONGEST_READ

    def __init__(self, database: Database, dialect: Dialect) -> None:
        super().__init__(database, dialect, bulk=True)
        text = full_string(database, dialect.forced_options, dialect.options(database))
        with self.connecting():
            self.connection = arrow_odbc.connect(text, login_timeout_sec=database.connect_seconds, autocommit=False)

    def parse_error(self, error: Exception) -> tuple[str, int, str]:
        parts = MESSAGE.search(str(error))
        return (parts[1], int(parts[2]), parts[3].strip()) if parts else ("HY000", 0, str(error))

    def run(self, sql: str, parameters: Sequence[object] = ()) -> int:
        with self.translating_errors():
            self.connection.execute(sql, _as_text(parameters))
        return self._count() if sql.startswith(("INSERT", "UPDATE", "DELETE")) else 0

    def _count(self) -> int:
        return self.fetch("SELECT ROW_COUNT()")[0][0]

    def select(self, sql: str, parameters: Sequence[object] = ()) -> Result:
        with self.translating_errors():
            reader = self.connection.read_arrow_batches(
                sql,
                batch_size=self.read_rows,
                parameters=_as_text(parameters),
                max_text_size=self.longest_read,
                max_binary_size=self.longest_read,
                fetch_concurrently=False,
            )
            chunks = [list(zip(*(array.to_pylist() for array in batch.columns), strict=True)) for batch in reader]
        return Result(reader.schema.names, reader.schema.types, iter(chunks))

    @contextmanager
    def reading_all_of(self, table: str) -> Iterator[None]:
        self.read_rows = 1
        try:
            names = self.select(f"SELECT * FROM {table} LIMIT 0").names
            lengths = ", ".join(f"COALESCE(MAX(LENGTH({self.dialect.quote(name)})), 0)" for name in names)
            self.longest_read = int(self.fetch(f"SELECT GREATEST(1, {lengths}) FROM {table}")[0][0]) + 1
            self.read_rows = max(1, min(CHUNK_ROWS, BUFFER_BYTES // (self.longest_read * len(names))))
            yield
        finally:
            self.read_rows, self.longest_read = READ_ROWS, LONGEST_READ

    def insert(self, table: Table, columns: Sequence[Column], batches: Iterable[pa.RecordBatch]) -> int:
        names = [self.dialect.quote(column.name) for column in columns]
        taken = 0
        for batch in batches:
            arrays = [to_text(array) if self.dialect.binds_as_text(array.type) else array for array in batch.columns]
            for part in slices(pa.record_batch(arrays, names=names), CHUNK_ROWS, 2 * STATEMENT_BYTES):
                for chunk in _within_buffers(part):
                    with self.translating_errors():
                        reader = pa.RecordBatchReader.from_batches(chunk.schema, [chunk])
                        self.connection.insert_into_table(reader, self.dialect.qualified(table.name), len(chunk))
                    taken += self._count()
        return taken

    def close(self) -> None:
        if self.connection is not None:
            with suppress(AutomatorError):
                self.rollback()
        # It disconnects when its last reference goes.
        self.connection = None


def _as_text(parameters: Sequence[object]) -> list[str | None] | None:
    """A statement's parameters as text, which is all that this library binds. Bytes need another session."""
    if any(isinstance(value, bytes) for value in parameters):
        raise RowByRowNeededError
    texts = [None if value is None else str(int(value) if isinstance(value, bool) else value) for value in parameters]
    return texts or None


def _within_buffers(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Cuts a batch so that the buffers which arrow-odbc makes for it stay within `BUFFER_BYTES`."""
    sized = (array for array in batch.columns if array.type in (pa.string(), pa.binary()))
    row_bytes = 1 + sum(pc.max(pc.binary_length(array)).as_py() or 0 for array in sized)
    return slices(batch, max(1, BUFFER_BYTES // row_bytes), BUFFER_BYTES)
