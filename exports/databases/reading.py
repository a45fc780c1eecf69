"""Streams the rows of a user's query."""

from collections.abc import Generator, Sequence
from contextlib import closing

import pyarrow as pa

from exports.databases.columns import Result
from exports.databases.connecting import connect
from exports.databases.contract import Database
from exports.databases.result_types import to_batches
from exports.databases.sessions.base import Session
from exports.databases.sql_text import subquery


def stream(session: Session, sql: str, parameters: Sequence[object], large: bool = True) -> Result:
    """Starts a query in the dialect's own way. `large` says that its result may not fit in memory."""
    return session.dialect.stream(session, sql, list(map(session.dialect.bound, parameters)), large)


def query(database: Database, sql: str, parameters: Sequence[object] = ()) -> Generator[pa.RecordBatch, None, None]:
    """Streams a query's rows: at least one batch, and all with one schema.

    Nothing that the query changes is committed. Close the generator to free its connection before the end.
    """
    with connect(database, "query") as session:
        yield from to_batches(stream(session, sql, parameters))


def query_schema(database: Database, sql: str, parameters: Sequence[object] = ()) -> pa.Schema:
    """The types of the whole result. Where only the values can tell, as in SQLite, this reads them all."""
    with connect(database, "query") as session, closing(to_batches(stream(session, sql, parameters))) as batches:
        return next(batches).schema


def count(database: Database, sql: str, parameters: Sequence[object] = ()) -> int:
    """The number of rows that a query gives."""
    with connect(database, "query") as session:
        result = stream(session, f"SELECT COUNT(*) FROM {subquery(sql)}", parameters, large=False)
        return int(next(result.chunks)[0][0])
