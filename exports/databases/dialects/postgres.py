"""PostgreSQL."""

import re
import zlib
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import ClassVar

import pyarrow as pa

from exports.common.casts import NAIVE, ZONED
from exports.databases.columns import Column, Kind, Name, Result, Table
from exports.databases.connection_strings import settings_of
from exports.databases.contract import Database
from exports.databases.dialects.standard import Dialect
from exports.databases.fitting import holds_nul
from exports.databases.runners import FETCH_ROWS, OdbcRunner, Runner
from exports.databases.sql_text import subquery

# A domain is checked as the type that it is built on.
COLUMNS = """
SELECT a.attname::text, format_type(a.atttypid, a.atttypmod), a.attnotnull::int,
    (SELECT format_type(typbasetype, typtypmod) FROM pg_type WHERE oid = a.atttypid AND typtype = 'd'),
    (SELECT collnamespace::regnamespace || '.' || quote_ident(collname)
        FROM pg_collation WHERE oid = a.attcollation AND collname <> 'default'),
    (SELECT (relkind IN ('r', 'p') AND NOT relrowsecurity AND NOT relhasrules)::int
        FROM pg_class WHERE oid = a.attrelid)
FROM pg_attribute a WHERE a.attrelid = to_regclass(?) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum
"""
TABLES = "SELECT relname::text FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'f') AND "
KINDS: dict[str, tuple[Kind, int | None, pa.DataType | None]] = {
    "text": ("text", None, pa.string()),
    "character varying": ("text", None, pa.string()),
    "character": ("text", None, pa.string()),
    "name": ("text", 63, pa.string()),
    "smallint": ("integer", 16, pa.int64()),
    "integer": ("integer", 32, pa.int64()),
    "bigint": ("integer", 64, pa.int64()),
    "numeric": ("decimal", None, None),
    "money": ("decimal", 19, None),
    "real": ("float", 32, pa.float64()),
    "double precision": ("float", 64, pa.float64()),
    "boolean": ("bool", None, pa.bool_()),
    "date": ("date", None, pa.date32()),
    "timestamp without time zone": ("timestamp", None, NAIVE),
    "timestamp with time zone": ("timestamp", None, ZONED),
    "time without time zone": ("time", None, pa.time64("us")),
    "bytea": ("binary", None, pa.binary()),
}
OTHER: tuple[Kind, None, pa.DataType] = ("other", None, pa.string())
# Everything is read as text, which loses nothing on the way through either library.
READINGS = {
    "timestamp with time zone": "({} AT TIME ZONE 'UTC')::text || '+00'",
    "money": "{}::numeric::text",
    "bytea": "{}",
}
# What the ODBC driver reports for a numeric that has no declared precision.
UNDECLARED_PRECISION = 28
# Frees the locks of a worker that has frozen in the middle of a load.
IDLE_TRANSACTION_SECONDS = 600
# libpq's own settings for certificates. The ODBC driver takes them only inside `pqopt`, and is silent otherwise.
CERTIFICATE_SETTINGS = ("sslrootcert", "sslcert", "sslkey", "sslpassword", "sslcrl", "sslcrldir")


class Postgres(Dialect):
    name = "PostgreSQL"
    name_pattern = "postgres|psqlodbc"
    longest_name = 63
    most_parameters = 7000
    rows_per_insert = 100
    forced_options: ClassVar = {"BoolsAsChar": "0", "LFConversion": "0", "UseDeclareFetch": "0", "Protocol": "7.4-0"}
    transactional_ddl = True
    has_temporary_tables = True
    any_row = "SELECT COUNT(*) FROM (SELECT 1 FROM {table} LIMIT 1) one"
    savepoint = ("SAVEPOINT probe", "ROLLBACK TO SAVEPOINT probe")
    compares_floats_exactly = True
    text_kinds = ("time", "timestamp", "date", "decimal")
    types: ClassVar = Dialect.types | {
        "text": "text",
        "key": "text",
        "bool": "boolean",
        "zoned": "timestamptz",
        "time": "time",
        "binary": "bytea",
    }

    def options(self, database: Database) -> dict[str, str]:
        return {"KeepaliveTime": "30", "KeepaliveInterval": "10"}

    def forced(self, database: Database) -> dict[str, str]:
        settings = settings_of(database)
        if (options := libpq_options(settings)) == settings.get("pqopt", ""):
            return self.forced_options
        return self.forced_options | {"pqopt": "{" + options.replace("}", "}}") + "}"}

    def configure_odbc(self, session: OdbcRunner) -> None:
        session.connection.setencoding("utf-8")
        session.connection.setdecoding(session.pyodbc.SQL_CHAR, "utf-8")
        session.connection.setdecoding(session.pyodbc.SQL_WCHAR, "utf-8", session.pyodbc.SQL_CHAR)
        # pyodbc would send anything over 255 characters in pieces.
        session.connection.maxwrite = 2**30

    def setup(self, database: Database, loading: bool) -> list[str]:
        return [
            f"SET lock_timeout = '{database.lock_seconds}s'; SET statement_timeout = '{database.statement_seconds}s';"
            f"SET idle_in_transaction_session_timeout = '{IDLE_TRANSACTION_SECONDS}s';"
            "SET DateStyle = ISO; SET extra_float_digits = 3; SET client_min_messages = error"
        ]

    def version(self, session: Runner) -> str:
        return f"PostgreSQL {session.fetch('SHOW server_version')[0][0].split()[0]}"

    def is_transient(self, state: str, code: int) -> bool:
        # Out of resources, shut down or cancelled, I/O errors, locks, and an idle transaction ended.
        return state.startswith(("08", "40", "HYT", "53", "57", "58", "55P03", "55006", "25P03"))

    def name_length(self, name: str) -> int:
        return len(name.encode())

    def describe(self, session: Runner, name: Name) -> Table | None:
        rows = session.fetch(COLUMNS, [self.qualified(name)])
        return Table(name, tuple(_column(*row[:5]) for row in rows), takes_copy=bool(rows[0][5])) if rows else None

    def tables(self, session: Runner, schema: Name) -> list[str]:
        where = "relnamespace = to_regnamespace(?)" if schema else "pg_table_is_visible(oid)"
        return [row[0] for row in session.fetch(TABLES + where, list(map(self.quote, schema)))]

    def lock_for_load(self, session: Runner, table: Table) -> None:
        # An advisory lock leaves the table's other users alone.
        session.fetch(f"SELECT pg_advisory_xact_lock({zlib.crc32(f'automator {table.name[-1]}'.encode())})::text")

    def check(self, array: pa.Array, column: Column) -> None:
        if holds_nul(array):
            raise ValueError("holds a NUL character")

    def bound(self, value: object) -> object:
        # As text they would have no type, and `? - interval '1 day'` would fail.
        is_typed = isinstance(value, date | Decimal) and getattr(value, "tzinfo", None) is None
        return value if is_typed else super().bound(value)

    def exact(self, expression: str) -> str:
        return f'{expression}::text COLLATE "C"'

    def temporary(self, name: str) -> Name:
        return "pg_temp", name

    def create_temporary(self, name: str, definitions: str, keys: Sequence[Column]) -> list[str]:
        return [f"CREATE TABLE {name} ({definitions})"]

    def after_filling(self, name: str, keys: Sequence[Column]) -> list[str]:
        return [f"ANALYZE {name} ({self.listed(keys)})"]

    def delete_joined(self, alias: str, target: str, source: str, on: str) -> str:
        tables = f"{target} AS t USING {source} AS s" if alias == "t" else f"{source} AS s USING {target} AS t"
        return f"DELETE FROM {tables} WHERE {on}"

    def stream(self, session: Runner, sql: str, parameters: Sequence[object], large: bool) -> Result:
        session.run("SET TRANSACTION READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0")
        empty = f"SELECT * FROM {subquery(sql)} LIMIT 0"
        described = session.select(empty, parameters)
        if not described.names:
            return described
        aliases = [f"c{index}" for index in range(len(described.names))]
        listed = ", ".join(aliases)
        # COALESCE turns a domain into its base type.
        asked = ", ".join(f"pg_typeof(COALESCE({alias}, NULL))::text" for alias in aliases)
        names = session.fetch(f"SELECT {asked} FROM (SELECT) d LEFT JOIN ({empty}) e ({listed}) ON true", parameters)[0]
        types = [
            _decimal(type) if name == "numeric" else KINDS.get(name, OTHER)[2]
            for name, type in zip(names, described.types, strict=True)
        ]
        read = ", ".join(READINGS.get(name, "{}::text").format(c) for name, c in zip(names, aliases, strict=True))
        session.run(f"DECLARE reading NO SCROLL CURSOR FOR SELECT {read} FROM {subquery(sql)} ({listed})", parameters)
        return Result(described.names, types, _fetch_all(session))


def libpq_options(settings: dict[str, str]) -> str:
    """The setting `pqopt`, with the certificates that the connection string names beside it."""
    escaped = {key: re.sub(r"['\\]", r"\\\g<0>", settings[key]) for key in CERTIFICATE_SETTINGS if settings.get(key)}
    return " ".join(filter(None, [*(f"{key}='{value}'" for key, value in escaped.items()), settings.get("pqopt")]))


def _fetch_all(session: Runner) -> Iterator[Sequence[Sequence[object]]]:
    while chunk := session.fetch(f"FETCH {FETCH_ROWS} FROM reading"):
        yield chunk


def _decimal(type: pa.DataType | None) -> pa.DataType | None:
    """The decimal type of a numeric column, or None if it has no declared precision."""
    return (
        type if type is not None and getattr(type, "precision", UNDECLARED_PRECISION) != UNDECLARED_PRECISION else None
    )


def _column(name: str, declared: str, required: int, base: str | None, collation: str | None) -> Column:
    plain = re.sub(r"\(.*\)", "", base or declared)
    numbers = [int(number) for number in re.findall(r"-?[0-9]+", base or declared)]
    kind, size, _ = KINDS.get(plain, OTHER)
    scale = 2 if plain == "money" else None
    if numbers and kind in ("timestamp", "time"):
        scale = numbers[0]
    elif numbers and kind in ("text", "decimal"):
        size, scale = numbers[0], numbers[1] if len(numbers) > 1 else None
    zoned = plain == "timestamp with time zone"
    return Column(name, declared, kind, size, scale, zoned=zoned, required=bool(required), collation=collation or "")
