"""Picks the dialect and the library for a connection."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from exports.databases.connection_strings import settings_of
from exports.databases.contract import Database
from exports.databases.dialects import dialect_for
from exports.databases.dialects.standard import Dialect
from exports.databases.errors import SlowWayError
from exports.databases.sessions import sqlite
from exports.databases.sessions.base import Session
from exports.databases.sessions.odbc import OdbcSession

# "bulk" and "plain" are loads, "query" only reads, and "script" runs a user's statement.
Purpose = Literal["bulk", "plain", "query", "script"]


@contextmanager
def connect(database: Database, purpose: Purpose, typed_parameters: bool = False) -> Iterator[Session]:
    """Opens a session that suits the purpose. What has not been committed by the end is rolled back."""
    settings = settings_of(database)
    dialect = dialect_for(Path(settings.get("driver", "")).name)
    try:
        session = _open_fastest(database, dialect, settings, purpose, typed_parameters)
        slowed_by = ""
    except SlowWayError as error:
        session, slowed_by = None, str(error)
    session = session or _open_odbc(database, dialect, purpose)
    session.slowed_by = slowed_by
    try:
        yield session
    except BaseException:
        session.close()
        raise
    session.release()


def check(database: Database) -> str:
    """Connects, and says to what."""
    if is_missing_file(database):
        path = Path(settings_of(database)["database"])
        return f"The SQLite file {path} does not exist yet. The first export will create it."
    with connect(database, "query") as session:
        return f"Connected to {session.dialect.version(session)}. {session.slowed_by}".strip()


def is_missing_file(database: Database) -> bool:
    """Whether the database is a SQLite file that the first export will create."""
    settings = settings_of(database)
    if dialect_for(Path(settings.get("driver", "")).name).name != "SQLite" or not settings.get("database"):
        return False
    path = Path(settings["database"])
    return path.parent.is_dir() and not path.exists()


def _open_fastest(
    database: Database, dialect: Dialect, settings: dict[str, str], purpose: Purpose, typed_parameters: bool
) -> Session | None:
    """Opens a session that is faster than pyodbc's. Gives None where the purpose has none.

    Raises SlowWayError where the settings or a missing extra rule it out.
    """
    if dialect.name == "SQLite" and purpose != "plain" and settings.get("database"):
        if others := sorted(settings.keys() - sqlite.UNDERSTOOD):
            raise SlowWayError(f"only the ODBC driver can obey the setting {others[0]}")
        return sqlite.SqliteSession(database, dialect, settings, create=purpose != "query")
    if dialect.name == "PostgreSQL" and purpose in ("bulk", "query"):
        return _open_postgres(database, dialect, settings, purpose)
    if dialect.name == "MariaDB" and purpose == "bulk" and not typed_parameters:
        return _open_arrow_odbc(database, dialect, settings)
    return None


def _open_postgres(database: Database, dialect: Dialect, settings: dict[str, str], purpose: Purpose) -> Session:
    try:
        from exports.databases.sessions import libpq_settings, postgres
    except ImportError:
        raise SlowWayError("the `postgres` extra is not installed") from None
    translated = libpq_settings.libpq_settings(database, settings)
    return postgres.reuse(database, translated) or _prepared(
        postgres.PostgresSession(database, dialect, translated), purpose
    )


def _open_arrow_odbc(database: Database, dialect: Dialect, settings: dict[str, str]) -> Session | None:
    """Opens MariaDB's bulk session. Gives None with MySQL's driver, which has not been tried with column binding."""
    if re.search("mysql|myodbc", settings["driver"], re.IGNORECASE):
        return None
    try:
        from exports.databases.sessions.arrow_odbc import ArrowOdbcSession
    except (ImportError, OSError):
        raise SlowWayError("the `bulk` extra is not installed") from None
    return _prepared(ArrowOdbcSession(database, dialect), "bulk")


def _open_odbc(database: Database, guess: Dialect, purpose: Purpose) -> Session:
    """Opens a pyodbc session, a second time if the database is not what its driver's name suggested."""
    session = OdbcSession(database, guess, bulk=purpose == "bulk")
    dialect = dialect_for(session.product)
    if dialect.name != guess.name:
        # A dialect's options take effect only when connecting.
        session.close()
        session = OdbcSession(database, dialect, bulk=purpose == "bulk")
    return _prepared(session, purpose)


def _prepared(session: Session, purpose: Purpose) -> Session:
    """Runs the dialect's set-up statements in a new session, which is closed if they fail."""
    try:
        for statement in session.dialect.setup(session.database, loading=purpose in ("bulk", "plain")):
            session.run(statement)
        session.commit()
    except BaseException:
        session.close()
        raise
    return session
