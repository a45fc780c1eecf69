"""SQLite. It enforces no declared type, so we check values going in, and take types as hints coming out."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.casts import NAIVE, ZONED
from exports.databases.columns import Column, Kind, Name, Result, Table, decimal_type
from exports.databases.contract import Database
from exports.databases.dialects.standard import Dialect, python_values
from exports.databases.errors import RefusedError
from exports.databases.fitting import holds_nul, refuse_non_finite
from exports.databases.runners import OdbcRunner, Runner
from exports.databases.sql_text import replace_markers, trimmed

# In the order in which SQLite itself reads a declared type, with the names that people use for dates.
KINDS: dict[str, Kind] = {
    "^DECIMAL_TEXT": "decimal",
    "INT": "integer",
    "CHAR|CLOB|TEXT": "text",
    "BLOB|^$|^ANY$": "any",
    "REAL|FLOA|DOUB": "float",
    "^(DEC|NUM|MONEY)": "decimal",
    "^BOOL|^BIT$": "bool",
    "TIMESTAMP|DATETIME": "timestamp",
    "^DATE$": "date",
    "^TIME": "time",
}
HINTS = {
    "integer": pa.int64(),
    "text": pa.string(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "time": pa.time64("us"),
}
# Busy, locked, out of memory, interrupted, I/O error, full, and cannot open.
TRANSIENT = {5, 6, 7, 9, 10, 13, 14}
GENERIC_ERROR = 1
CONSTRAINT = 19
# Text that a column of an unknown type would turn into a number, apart from whole numbers, which read the same.
NUMBER_LIKE = r"^\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*$"
WHOLE_NUMBER = r"^(0|-?[1-9][0-9]{0,17})$"


class Sqlite(Dialect):
    name = "SQLite"
    name_pattern = "sqlite"
    longest_name = 1000
    most_name_parts = 1
    most_parameters = 999
    rows_per_insert = 100
    forced_options: ClassVar = {"BigInt": "1", "NoWCHAR": "1", "StepAPI": "0", "NoTXN": "0"}
    transactional_ddl = True
    has_temporary_tables = True
    any_row = "SELECT COUNT(*) FROM (SELECT 1 FROM {table} LIMIT 1) one"
    savepoint = ("SAVEPOINT probe", "ROLLBACK TO SAVEPOINT probe")
    compares_floats_exactly = True
    text_kinds = ("time", "timestamp", "date", "decimal")
    # Only as text does a decimal keep its digits, and TEXT in a type's name is what makes SQLite store text.
    types: ClassVar = Dialect.types | {
        "text": "TEXT",
        "key": "TEXT",
        "decimal": "DECIMAL_TEXT({precision},{scale})",
        "float": "REAL",
        "bool": "BOOLEAN",
        "zoned": "TIMESTAMPTZ",
        "time": "TIME",
    }

    def options(self, database: Database) -> dict[str, str]:
        return {"Timeout": str(database.lock_seconds * 1000)}

    def configure_odbc(self, session: OdbcRunner) -> None:
        session.connection.setencoding("utf-8")
        session.connection.setdecoding(session.pyodbc.SQL_CHAR, "utf-8")
        session.connection.maxwrite = 2**30

    def version(self, session: Runner) -> str:
        # Reading the catalog shows whether the file is a database at all.
        return f"SQLite {session.fetch('SELECT sqlite_version(), COUNT(*) FROM sqlite_master')[0][0]}"

    def is_transient(self, state: str, code: int) -> bool:
        return code & 0xFF in TRANSIENT

    def state_of(self, state: str, code: int) -> str:
        return {CONSTRAINT: "23000", GENERIC_ERROR: "42000"}.get(code & 0xFF, state)

    def describe(self, session: Runner, name: Name) -> Table | None:
        rows = session.fetch('SELECT name, type, "notnull" FROM pragma_table_info(?)', name[-1:])
        return Table(name, tuple(_column(*row) for row in rows)) if rows else None

    def tables(self, session: Runner, schema: Name) -> list[str]:
        # SQLite ignores letter case by itself.
        return []

    def check(self, array: pa.Array, column: Column) -> None:
        refuse_non_finite(array, allow_infinity=True)
        if holds_nul(array):
            raise ValueError("holds a NUL character, where SQLite's text ends")
        if column.kind == "other":
            numbers = array.filter(pc.match_substring_regex(array, NUMBER_LIKE))
            if not pc.all(pc.match_substring_regex(numbers, WHOLE_NUMBER), min_count=0).as_py():
                raise ValueError("would be turned into a number")

    def bound_values(self, array: pa.Array) -> list[object]:
        # sqlite3 looks for an adapter for each bool, but not for an int.
        return python_values(array.cast(pa.int8())) if pa.types.is_boolean(array.type) else super().bound_values(array)

    def exact(self, expression: str) -> str:
        return f"{expression} COLLATE BINARY"

    def create_temporary(self, name: str, definitions: str, keys: Sequence[Column]) -> list[str]:
        return [f"CREATE TEMPORARY TABLE {name} ({definitions})"]

    def after_filling(self, name: str, keys: Sequence[Column]) -> list[str]:
        return [f"CREATE INDEX temp.automator_keys ON {name} ({self.listed(keys)})"]

    def delete_joined(self, alias: str, target: str, source: str, on: str) -> str:
        if alias == "t":
            return f"DELETE FROM {target} AS t WHERE EXISTS (SELECT 1 FROM {source} AS s WHERE {on})"
        # The target may have no index on the keys, so it must not be searched once for each row.
        return f"DELETE FROM {source} WHERE n IN (SELECT s.n FROM {target} AS t JOIN {source} AS s ON {on})"

    def stream(self, session: Runner, sql: str, parameters: Sequence[object], large: bool) -> Result:
        hints = self._hints(session, sql)
        session.run("PRAGMA query_only = ON")
        result = session.select(sql, parameters)
        return replace(result, types=hints or result.types, types_are_hints=True)

    def _hints(self, session: Runner, sql: str) -> list[pa.DataType | None]:
        """The declared types of a query's columns. Only a view over the query tells them."""
        try:
            session.run(f"CREATE TEMPORARY VIEW automator_reading AS {replace_markers(trimmed(sql), lambda _: 'NULL')}")
            view = self.describe(session, ("automator_reading",))
            session.run("DROP VIEW automator_reading")
        except RefusedError:
            return []
        return [_hint(column) for column in view.columns] if view else []


def _hint(column: Column) -> pa.DataType | None:
    if column.kind == "timestamp":
        return ZONED if column.zoned else NAIVE
    if column.declared.upper() == "BLOB":
        return pa.binary()
    return decimal_type(column.size, column.scale) if column.kind == "decimal" else HINTS.get(column.kind)


def _column(name: str, declared: str | None, required: object) -> Column:
    spelled = (declared or "").upper()
    kinds = [kind for pattern, kind in KINDS.items() if re.search(pattern, spelled)]
    kind: Kind = kinds[0] if kinds else "other"
    column = Column(name, declared or "", kind, zoned=bool(re.search("TZ|WITH TIME", spelled)), required=bool(required))
    numbers = [int(number) for number in re.findall("[0-9]+", spelled.partition("(")[2])]
    if kind == "decimal":
        column = replace(column, approximate="TEXT" not in spelled)
    if numbers and kind in ("text", "decimal"):
        return replace(column, size=numbers[0], scale=numbers[1] if len(numbers) > 1 else 0)
    return column
