"""What a dialect may ask of an open connection. The sessions provide it, and they in turn depend on the dialects."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from exports.databases.columns import Result
from exports.databases.contract import Database

if TYPE_CHECKING:
    from pyodbc import Connection as OdbcConnection
    from pyodbc import Cursor as OdbcCursor

FETCH_ROWS = 8192


class Cursor(Protocol):
    """The part of a driver's cursor that hands out rows."""

    def fetchmany(self, size: int, /) -> Sequence[Sequence[object]]: ...


class Runner(Protocol):
    """Runs SQL in an open transaction. `Session` describes each method."""

    database: Database

    def run(self, sql: str, parameters: Sequence[object] = ()) -> int: ...

    def select(self, sql: str, parameters: Sequence[object] = ()) -> Result: ...

    def fetch(self, sql: str, parameters: Sequence[object] = ()) -> list[Sequence[Any]]: ...

    def rollback(self) -> None: ...


@runtime_checkable
class OdbcRunner(Runner, Protocol):
    """A runner that goes through pyodbc, and so has ODBC's catalog functions and converters."""

    pyodbc: ModuleType
    connection: OdbcConnection
    cursor: OdbcCursor
    product: str
    driver: str

    def translating_errors(self) -> AbstractContextManager[None]: ...
