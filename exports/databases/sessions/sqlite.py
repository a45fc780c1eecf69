"""SQLite through Python's own module, which is faster than its ODBC driver and needs nothing installed."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from exports.databases.columns import Result
from exports.databases.contract import Database
from exports.databases.dialects.standard import Dialect
from exports.databases.sessions.base import Session
from exports.databases.sql_text import trimmed

UNDERSTOOD = {"driver", "database", "description", "timeout", "nocreat", "fksupport", "uid", "pwd"}


class SqliteSession(Session):
    """A session on the file that the settings name, or with no settings on an empty database."""

    driver_errors = (sqlite3.Error, OverflowError)

    def __init__(self, database: Database, dialect: Dialect, settings: dict[str, str], create: bool) -> None:
        super().__init__(database, dialect, bulk=True)
        mode = "rwc" if create and not _is_on(settings.get("nocreat")) else "rw"
        milliseconds = settings.get("timeout", "")
        with self.connecting():
            self.connection = sqlite3.connect(
                f"{Path(settings['database']).absolute().as_uri()}?mode={mode}" if settings else ":memory:",
                uri=True,
                timeout=int(milliseconds) / 1000 if milliseconds.isdecimal() else database.lock_seconds,
                isolation_level=None,
                check_same_thread=False,
            )
            if _is_on(settings.get("fksupport")):
                self.connection.execute("PRAGMA foreign_keys = ON")

    def parse_error(self, error: Exception) -> tuple[str, int, str]:
        return "HY000", getattr(error, "sqlite_errorcode", 0), str(error)

    def _execute(self, sql: str, parameters: Sequence[object]) -> sqlite3.Cursor:
        with self.translating_errors():
            if not self.connection.in_transaction:
                self.connection.execute("BEGIN")
            return self.connection.execute(sql, parameters)

    def run(self, sql: str, parameters: Sequence[object] = ()) -> int:
        return self._execute(sql, parameters).rowcount

    def run_script(self, sql: str, parameters: Sequence[object]) -> int:
        # `executescript` would commit, so the statements are told apart here.
        count, statement = 0, ""
        for piece in sql.split(";"):
            statement += piece + ";"
            if sqlite3.complete_statement(statement) and not parameters:
                count, statement = count + max(self.run(statement), 0), ""
        return count + max(self.run(trimmed(statement), parameters), 0)

    def select(self, sql: str, parameters: Sequence[object] = ()) -> Result:
        cursor = self._execute(sql, parameters)
        names = [field[0] for field in cursor.description or ()]
        return Result(names, [None] * len(names), self.chunks_of(cursor))


def _is_on(value: str | None) -> bool:
    return bool(value) and str(value)[0] in "Yy123456789"
