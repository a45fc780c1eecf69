"""What all sessions do alike: fetching, inserting with plain SQL, transactions, and translating errors."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import pyarrow as pa

from exports.common.cores import map_ahead
from exports.common.errors import AutomatorError, UnavailableError
from exports.databases.columns import Column, Result, Table
from exports.databases.connection_strings import without_passwords
from exports.databases.contract import Database
from exports.databases.dialects.standard import Dialect
from exports.databases.errors import RefusedError
from exports.databases.fitting import STATEMENT_BYTES
from exports.databases.runners import FETCH_ROWS, Cursor


class Session:
    """An open connection, always in a transaction that `commit` or `rollback` ends. `?` marks a parameter."""

    driver_errors: tuple[type[Exception], ...] = ()
    connection: Any
    # A clause that goes before the VALUES of each INSERT.
    overriding = ""
    # It can read long values only inside `reading_all_of`.
    needs_lengths = False
    # Why a bulk load does not go the database's fastest way, if it does not.
    slowed_by = ""

    def __init__(self, database: Database, dialect: Dialect, bulk: bool) -> None:
        self.database = database
        self.dialect = dialect
        self.bulk = bulk

    def run(self, sql: str, parameters: Sequence[object] = ()) -> int:
        """Runs a statement, and gives the number of rows changed."""
        raise NotImplementedError

    def run_script(self, sql: str, parameters: Sequence[object]) -> int:
        """Like `run`, for a user's SQL, which may hold several statements."""
        raise NotImplementedError

    def select(self, sql: str, parameters: Sequence[object] = ()) -> Result:
        """Runs a query, whose rows are fetched as they are read."""
        raise NotImplementedError

    def parse_error(self, error: Exception) -> tuple[str, int, str]:
        """Takes a driver's error apart into SQLSTATE, the database's own code, and message."""
        raise NotImplementedError

    def fetch(self, sql: str, parameters: Sequence[object] = ()) -> list[Sequence[Any]]:
        """Runs a query, and gives all its rows at once."""
        return [row for chunk in self.select(sql, parameters).chunks for row in chunk]

    @contextmanager
    def reading_all_of(self, table: str) -> Iterator[None]:
        """Readies the session to read many rows of this table, where it must know their sizes first."""
        yield

    def chunks_of(self, cursor: Cursor) -> Iterator[Sequence[Sequence[object]]]:
        with self.translating_errors():
            while chunk := cursor.fetchmany(FETCH_ROWS):
                yield chunk

    def insert(self, table: Table, columns: Sequence[Column], batches: Iterable[pa.RecordBatch]) -> int:
        """Inserts fitted batches, and gives the number of rows that the database says it took."""
        start = self.insert_into(table, columns)
        markers = f"({', '.join(map(self.dialect.new_value, columns))})"
        width, taken = len(columns), 0
        most = max(1, min(self.dialect.rows_per_insert, self.dialect.most_parameters // width)) if self.bulk else 1
        parts = (part for batch in batches for part in slices(batch, len(batch), STATEMENT_BYTES))
        with closing(map_ahead(self._bound_rows, parts)) as bound:
            for values in bound:
                for at in range(0, len(values), most * width):
                    some = values[at : at + most * width]
                    rows = len(some) // width
                    count = self.run(start + ", ".join([markers] * rows), some)
                    # -1 is a driver's way to say that it does not count.
                    taken += rows if count < 0 else count
        return taken

    def _bound_rows(self, batch: pa.RecordBatch) -> list[object]:
        """Gives the values row after row, as the driver must get them."""
        values: list[object] = [None] * (len(batch) * batch.num_columns)
        for index, array in enumerate(batch.columns):
            values[index :: batch.num_columns] = self.dialect.bound_values(array)
        return values

    def insert_into(self, table: Table, columns: Sequence[Column]) -> str:
        name = self.dialect.qualified(table.name)
        return f"INSERT INTO {name} ({self.dialect.listed(columns)}) {self.overriding}VALUES "

    def commit(self) -> None:
        with self.translating_errors():
            self.connection.commit()

    def rollback(self) -> None:
        with self.translating_errors():
            self.connection.rollback()

    def close(self) -> None:
        with suppress(AutomatorError):
            self.rollback()
        with suppress(*self.driver_errors):
            self.connection.close()

    def release(self) -> None:
        """Ends a use that went well. A subclass may keep the connection for the next."""
        self.close()

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Turns the driver's errors into UnavailableError if a retry could help, or else RefusedError."""
        try:
            yield
        except self.driver_errors as error:
            state, code, message = self.parse_error(error)
            if self.dialect.is_transient(state, code):
                raise UnavailableError(f"The database {self.database.name!r} is not available: {message}") from None
            raise RefusedError(self.database.name, message, self.dialect.state_of(state, code), code) from None

    @contextmanager
    def connecting(self) -> Iterator[None]:
        """Turns a failure to connect into an UnavailableError that shows no password."""
        try:
            yield
        except self.driver_errors as error:
            message = without_passwords(self.parse_error(error)[2], self.database)
            raise UnavailableError(f"Cannot connect to the database {self.database.name!r}: {message}") from None


def slices(batch: pa.RecordBatch, most_rows: int, most_bytes: int) -> Iterator[pa.RecordBatch]:
    """Cuts a batch into parts within both limits, except where one row alone is larger."""
    for start in range(0, len(batch), max(most_rows, 1)):
        part = batch.slice(start, most_rows)
        if len(part) > 1 and part.nbytes > most_bytes:
            yield from slices(part, (len(part) + 1) // 2, most_bytes)
        else:
            yield part
