"""Standard SQL and ODBC's catalog functions, for any driver. The other dialects say where they differ."""

import json
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, ClassVar

import pyarrow as pa

from exports.common.casts import to_text
from exports.common.errors import DataError
from exports.databases.columns import Column, Kind, Name, Result, Table, kind_of
from exports.databases.contract import Database
from exports.databases.fitting import refuse_non_finite
from exports.databases.runners import OdbcRunner, Runner

# ODBC's type codes, with the size in bits where the code implies one.
ODBC_KINDS: dict[int, tuple[Kind, int | None]] = {
    **dict.fromkeys((1, 12, -1, -8, -9, -10), ("text", None)),
    **dict.fromkeys((2, 3), ("decimal", None)),
    **dict.fromkeys((-2, -3, -4), ("binary", None)),
    **dict.fromkeys((6, 8), ("float", 64)),
    7: ("float", 32),
    -5: ("integer", 64),
    4: ("integer", 32),
    5: ("integer", 16),
    -6: ("integer", 16),
    -7: ("bool", None),
    91: ("date", None),
    92: ("time", None),
    93: ("timestamp", None),
}


class Dialect:
    """The SQL, types and limits of a database. This base class serves those that have no dialect of their own."""

    name = "ODBC"
    name_pattern = ""
    quotes = '""'
    longest_name = 128
    most_name_parts = 2
    most_parameters = 250
    rows_per_insert = 1
    # Drivers whose binding of parameter arrays can be trusted.
    array_drivers: tuple[str, ...] = ()
    forced_options: ClassVar[dict[str, str]] = {}
    # Set where `setup` and `options` put no time limit on a statement.
    needs_driver_timeout = False
    # Set where only the driver's time limit ends an INSERT's wait for a lock.
    inserts_wait_for_ever = False
    # Set where triggers send results of their own ahead of a statement's.
    triggers_send_results = False
    transactional_ddl = False
    has_temporary_tables = False
    # The statements that set a savepoint and go back to it.
    savepoint: tuple[str, str] | None = None
    empty_text_is_null = False
    compares_floats_exactly = False
    # Kinds that the driver would damage if they were bound as themselves.
    text_kinds: tuple[Kind, ...] = ("time",)
    # "key" is text that an index can hold, and "zoned" a timestamp with a zone.
    types: ClassVar[dict[str, str]] = {
        "text": "VARCHAR(4000)",
        "key": "VARCHAR(255)",
        "integer": "BIGINT",
        "decimal": "DECIMAL({precision},{scale})",
        "float": "DOUBLE PRECISION",
        "bool": "SMALLINT",
        "date": "DATE",
        "timestamp": "TIMESTAMP",
        "zoned": "TIMESTAMP",
        "time": "VARCHAR(15)",
        "binary": "BLOB",
    }
    before_taking_back: tuple[str, ...] = ()
    table_options = ""
    any_row = "SELECT COUNT(*) FROM {table}"

    # Connecting

    def options(self, database: Database) -> dict[str, str]:
        """Settings to add to the connection string, unless it has them."""
        return {}

    def forced(self, database: Database) -> dict[str, str]:
        """Settings that take the place of the connection string's own."""
        return self.forced_options

    def configure_odbc(self, session: OdbcRunner) -> None:
        """Sets a new pyodbc connection up for this database's driver."""
        if type(self) is Dialect:
            self.quotes = (session.connection.getinfo(session.pyodbc.SQL_IDENTIFIER_QUOTE_CHAR).strip() or '"') * 2

    def setup(self, database: Database, loading: bool) -> list[str]:
        """The statements that start a session, such as its time limits."""
        return []

    def version(self, session: Runner) -> str:
        """The database's name and version, for people to read."""
        assert isinstance(session, OdbcRunner)
        return f"{session.product} {session.connection.getinfo(session.pyodbc.SQL_DBMS_VER)}"

    def is_transient(self, state: str, code: int) -> bool:
        """Whether an error with this SQLSTATE and code of the database's own may pass by itself."""
        return state.startswith(("08", "40", "HYT"))

    def state_of(self, state: str, code: int) -> str:
        """An error's SQLSTATE, corrected where the driver gives a vague one."""
        return state

    # Names

    def quote(self, name: str) -> str:
        """A name in quotes. Refuses one that the database cannot hold whole."""
        if not name or "\0" in name or self.name_length(name) > self.longest_name:
            raise DataError(
                f"{name!r} cannot be a name in {self.name}, whose names have a length of 1 to {self.longest_name}. "
                "Choose another; a column is renamed with `columns`."
            )
        opener, closer = self.quotes[0], self.quotes[1]
        return opener + name.replace(closer, closer * 2) + closer

    def new_name(self, name: str) -> str:
        """How a table or column that we create is spelt, so that people can write it as they would their own."""
        return name

    def name_length(self, name: str) -> int:
        return len(name)

    def qualified(self, name: Name) -> str:
        return ".".join(map(self.quote, name))

    def listed(self, columns: Sequence[Column]) -> str:
        return ", ".join(self.quote(column.name) for column in columns)

    # Tables

    def describe(self, session: Runner, name: Name) -> Table | None:
        """Looks up the table of exactly that name, or gives None."""
        assert isinstance(session, OdbcRunner)
        with session.translating_errors():
            found = session.cursor.columns(table=name[-1], schema=name[0] if len(name) > 1 else None).fetchall()
        # The names are taken as patterns, in which _ stands for any character.
        found = [row for row in found if row[2] == name[-1] and name[:-1] in ((), (row[1],))]
        if len({row[1] for row in found}) > 1:
            raise DataError(f"Several schemas have a table {name[-1]!r}. Write it as `schema.table`.")
        return Table(name, tuple(map(_catalog_column, found))) if found else None

    def tables(self, session: Runner, schema: Name) -> list[str]:
        """The names of a schema's tables, among which to look for one in another letter case."""
        assert isinstance(session, OdbcRunner)
        with session.translating_errors():
            return [row[2] for row in session.cursor.tables(schema=schema[0] if schema else None).fetchall()]

    def declare(self, type: pa.DataType, keys: int = 0) -> str:
        """The type for a new column. For one of an index's columns, `keys` says how many that has."""
        kind: str = kind_of(type)
        if kind == "decimal":
            return self.types[kind].format(precision=type.precision, scale=type.scale)
        if kind == "timestamp" and type.tz:
            kind = "zoned"
        return self.types["key" if keys and kind == "text" else kind]

    def redeclare(self, column: Column) -> str:
        """The type for a new column that is like an existing one."""
        return f"{column.declared} COLLATE {column.collation}" if column.collation else column.declared

    def can_index(self, column: Column) -> bool:
        return column.kind not in ("text", "binary", "other") or (column.size or 256) <= 255

    def create_table(self, name: Name, definitions: str, index: str, index_name: str) -> list[str]:
        """The statements that create a table, with an index if `index` lists any columns."""
        table = self.qualified(name)
        creation = f"CREATE TABLE {table} ({definitions}){self.table_options}"
        return [creation, f"CREATE INDEX {self.quote(index_name)} ON {table} ({index})"] if index else [creation]

    def lock_for_load(self, session: Runner, table: Table) -> None:
        """Makes loads that read the table before they change it wait for each other, where its locks would not."""

    def before_changing(self, session: Runner, table: str, where: str = "", parameters: Sequence[object] = ()) -> None:
        """Locks a table's rows that are about to be updated or deleted, where only such a wait has a time limit."""

    def before_loading(self, session: Runner, table: str) -> None:
        """Waits for a table that another session has locked whole, where only such a wait has a time limit."""

    def drop_if_empty(self, session: Runner, table: Table) -> None:
        """Takes back a creation that a rollback did not."""

    # Values

    def check(self, array: pa.Array, column: Column) -> None:
        """Raises ValueError for fitted values that this database cannot hold."""
        refuse_non_finite(array)

    def check_size(self, session: Runner, size: int) -> None:
        """Raises ValueError if one statement cannot carry a row of that many bytes."""

    def as_compared(self, fitted: pa.Array, column: Column) -> pa.Array:
        """Fitted values as the column holds and compares them, where two of ours can be one of its."""
        return fitted

    def before_writing(self, session: Runner, schema: pa.Schema, columns: Sequence[Column]) -> None:
        """Sets the session up for these values, where the database needs that."""

    def binds_as_text(self, type: pa.DataType) -> bool:
        return kind_of(type) in self.text_kinds or bool(getattr(type, "tz", None))

    def bound_values(self, array: pa.Array) -> list[object]:
        """A column's values as the driver must get them."""
        return python_values(to_text(array) if self.binds_as_text(array.type) else array)

    def bound(self, value: object) -> object:
        """One of a user's parameters, as the driver must get it."""
        if isinstance(value, dict | list):
            return json.dumps(value, default=str, ensure_ascii=False)
        if isinstance(value, datetime):
            if value.tzinfo:
                return self.bound_moment(value.astimezone(UTC))
            return value.isoformat(" ") if "timestamp" in self.text_kinds else value
        if isinstance(value, Decimal) and "decimal" in self.text_kinds:
            return format(value, "f")
        if isinstance(value, date | time) and ("date" if isinstance(value, date) else "time") in self.text_kinds:
            return value.isoformat()
        return value

    def bound_moment(self, value: datetime) -> str:
        """A time in UTC as the text that the database reads."""
        return value.isoformat(" ")

    def marker(self, column: Column) -> str:
        """The SQL for a parameter that is compared with this column."""
        return "?"

    def new_value(self, column: Column) -> str:
        """The SQL for a parameter that is inserted into this column."""
        return "?"

    def exact(self, expression: str) -> str:
        """Wraps an expression so that it equals only the very same text, whatever its collation."""
        return expression

    # Matching rows through a temporary table. In `on` and `pairs`, t is the target and s the temporary table.

    def temporary(self, name: str) -> Name:
        return (name,)

    def new_temporary(self, name: str, columns: Sequence[Column], keys: Sequence[Column]) -> list[str]:
        """The statements that make an empty temporary table, with `POSITION` and then columns like these."""
        definitions = ", ".join(["n BIGINT", *(f"{column.name} {self.redeclare(column)} NULL" for column in columns)])
        return [self.drop_temporary(name), *self.create_temporary(name, definitions, keys)]

    def create_temporary(self, name: str, definitions: str, keys: Sequence[Column]) -> list[str]:
        raise NotImplementedError

    def after_filling(self, name: str, keys: Sequence[Column]) -> list[str]:
        """The statements that make a filled temporary table quick to join."""
        return []

    def drop_temporary(self, name: str) -> str:
        return f"DROP TABLE IF EXISTS {name}"

    def update_from(self, target: str, source: str, pairs: Sequence[tuple[str, str]], on: str) -> str:
        changes = ", ".join(f"{column} = s.{value}" for column, value in pairs)
        return f"UPDATE {target} AS t SET {changes} FROM {source} AS s WHERE {on}"

    def delete_joined(self, alias: str, target: str, source: str, on: str) -> str:
        """The statement that deletes the matching rows from the table that `alias` stands for."""
        return f"DELETE {alias} FROM {target} AS t JOIN {source} AS s ON {on}"

    # Reading

    def stream(self, session: Runner, sql: str, parameters: Sequence[object], large: bool) -> Result:
        """Starts a user's query, in a way that need not hold its result in memory."""
        return session.select(sql, parameters)

    def unread_part(self, scale: int | None) -> tuple[timedelta, timedelta]:
        """How far a stored time with that many digits after the seconds may lie before and after the one that is read.

        It never reaches the second of the two.
        """
        return timedelta(0), timedelta(microseconds=1 if scale and scale > 6 else 0)

    def sortable(self, expression: str) -> str:
        """Wraps an expression so that it sorts in the order that < and > compare."""
        return expression


def python_values(array: pa.Array) -> list[object]:
    """The values as Python's own objects. Text goes through numpy, which is faster."""
    if pa.types.is_string(array.type):
        return array.to_numpy(zero_copy_only=False).tolist()
    return array.to_pylist()


def _catalog_column(row: Sequence[Any]) -> Column:
    name, code, type_name, length, scale = row[3], row[4], row[5], row[6], row[8]
    kind, bits = ODBC_KINDS.get(code, ("other", None))
    size = bits or (length if kind in ("text", "binary", "decimal") and length and length > 0 else None)
    if "(" not in type_name and size and not bits and code not in (-1, -4, -10):
        type_name += f"({size},{scale or 0})" if kind == "decimal" else f"({size})"
    return Column(name, type_name, kind, size, scale, required=not row[10])
