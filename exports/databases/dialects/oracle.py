"""Oracle 12.2 and later. Written from its documentation, and not tried against a server.

Creating even a temporary table commits there, so keyed modes go row by row.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from exports.databases.columns import Column, Name, Result, Table
from exports.databases.contract import Database
from exports.databases.dialects.standard import Dialect, python_values
from exports.databases.runners import Runner

COLUMNS = """
SELECT column_name, data_type, data_length, data_precision, data_scale, nullable, char_length, char_used
FROM all_tab_columns WHERE table_name = ? AND owner = {owner} ORDER BY column_id
"""
OWN_SCHEMA = "SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA')"
# Locks and deadlock, the driver's time limit, shutdown, full tablespaces, and lost connections.
TRANSIENT = {28, 54, 60, 1012, 1013, 1033, 1034, 1089, 1536, 1652, 1653, 1654, 3113, 3114, 3135, 30006, 30036}
# No such table or view, and insufficient privileges.
ABOUT_STATEMENT = {942, 1031}
# Written without quotes, such a name means its upper case.
PLAIN_NAME = re.compile("[A-Za-z][A-Za-z0-9_$#]*")


class Oracle(Dialect):
    name = "Oracle"
    name_pattern = "oracle|sqora"
    most_parameters = 1000
    needs_driver_timeout = True
    inserts_wait_for_ever = True
    array_drivers = ("sqora", "libsqora")
    savepoint = ("SAVEPOINT probe", "ROLLBACK TO SAVEPOINT probe")
    empty_text_is_null = True
    types: ClassVar = Dialect.types | {
        "text": "VARCHAR2(4000 CHAR)",
        "key": "VARCHAR2(255 CHAR)",
        "integer": "NUMBER(19)",
        "decimal": "NUMBER({precision},{scale})",
        "float": "BINARY_DOUBLE",
        "bool": "NUMBER(1)",
        "timestamp": "TIMESTAMP(6)",
        "zoned": "TIMESTAMP(6) WITH TIME ZONE",
        "time": "VARCHAR2(15 CHAR)",
    }

    def setup(self, database: Database, loading: bool) -> list[str]:
        return [
            "ALTER SESSION SET NLS_TIMESTAMP_TZ_FORMAT = 'YYYY-MM-DD HH24:MI:SSXFFTZH:TZM' "
            f"NLS_NUMERIC_CHARACTERS = '.,' DDL_LOCK_TIMEOUT = {database.lock_seconds}"
        ]

    def is_transient(self, state: str, code: int) -> bool:
        return code in TRANSIENT or super().is_transient(state, code)

    def state_of(self, state: str, code: int) -> str:
        return "42000" if code in ABOUT_STATEMENT else state

    def new_name(self, name: str) -> str:
        return name.upper() if PLAIN_NAME.fullmatch(name) else name

    def name_length(self, name: str) -> int:
        return len(name.encode())

    def describe(self, session: Runner, name: Name) -> Table | None:
        # Names that were created without quotes are kept in upper case.
        upper = tuple(part.upper() for part in name)
        for spelling in dict.fromkeys([name, (*upper[:-1], name[-1]), upper]):
            if rows := session.fetch(COLUMNS.format(owner="?" if len(name) > 1 else OWN_SCHEMA), spelling[::-1]):
                return Table(spelling, tuple(map(_column, rows)))
        return None

    def tables(self, session: Runner, schema: Name) -> list[str]:
        sql = f"SELECT table_name FROM all_tables WHERE owner = {'?' if schema else OWN_SCHEMA}"
        return [row[0] for row in session.fetch(sql, list(map(self.new_name, schema)))]

    def before_loading(self, session: Runner, table: str) -> None:
        # Every writer takes this mode, so it holds up none of them.
        session.run(f"LOCK TABLE {table} IN ROW EXCLUSIVE MODE WAIT {session.database.lock_seconds}")

    def before_changing(self, session: Runner, table: str, where: str = "", parameters: Sequence[object] = ()) -> None:
        wait = f"WAIT {session.database.lock_seconds}"
        if where:
            # All the rows are locked before the first is fetched.
            session.select(f"SELECT 1 FROM {table} WHERE {where} FOR UPDATE {wait}", parameters)
        else:
            session.run(f"LOCK TABLE {table} IN EXCLUSIVE MODE {wait}")

    def as_compared(self, fitted: pa.Array, column: Column) -> pa.Array:
        if column.kind != "text":
            return fitted
        texts = pc.if_else(pc.equal(fitted, ""), None, fitted)
        # A CHAR of spaces alone is not null.
        return pc.utf8_rpad(pc.utf8_rtrim(texts, " "), 1) if _is_padded(column) else texts

    def marker(self, column: Column) -> str:
        # A parameter is a VARCHAR2, which equals a CHAR only with all the spaces that pad it.
        return f"CAST(? AS {column.declared})" if _is_padded(column) else "?"

    def bound_values(self, array: pa.Array) -> list[object]:
        # The driver takes no 64-bit integers.
        if pa.types.is_integer(array.type):
            return python_values(array.cast(pa.decimal128(19, 0)))
        if pa.types.is_string(array.type):
            array = pc.if_else(pc.equal(array, ""), None, array)
        return super().bound_values(array)

    def bound(self, value: object) -> object:
        return self.bound_values(pa.array([int(value)]))[0] if isinstance(value, int) else super().bound(value)

    def bound_moment(self, value: datetime) -> str:
        return value.isoformat(" ", "microseconds")

    def stream(self, session: Runner, sql: str, parameters: Sequence[object], large: bool) -> Result:
        # A NUMBER with no declared precision reports a scale that its values need not keep to.
        result = session.select(sql, parameters)
        return replace(result, types=[None if type == pa.decimal128(38, 0) else type for type in result.types])


def _is_padded(column: Column) -> bool:
    return column.declared.startswith(("CHAR(", "NCHAR("))


def _column(row: Sequence[Any]) -> Column:
    name, base, required = row[0], row[1], row[5] == "N"
    length, precision, scale, characters = (None if row[index] is None else int(row[index]) for index in (2, 3, 4, 6))
    column = Column(name, base, "other", required=required)
    if base == "NUMBER" and scale is not None:
        size = precision or 38
        return replace(column, declared=f"NUMBER({size},{scale})", kind="decimal", size=size, scale=scale)
    if base in ("NUMBER", "FLOAT"):
        return replace(column, kind="decimal")
    if base in ("BINARY_FLOAT", "BINARY_DOUBLE"):
        return replace(column, kind="float", size=32 if base == "BINARY_FLOAT" else 64)
    if base == "DATE" or base.startswith("TIMESTAMP"):
        return replace(column, kind="timestamp", scale=scale or 0, zoned="TIME ZONE" in base)
    if "CHAR" in base:
        in_bytes = row[7] == "B"
        declared = f"{base}({characters}{'' if in_bytes or base.startswith('N') else ' CHAR'})"
        return replace(column, declared=declared, kind="text", size=characters, encoding="utf-8" if in_bytes else "")
    if base == "RAW":
        return replace(column, declared=f"RAW({length})", kind="binary", size=length)
    return replace(column, kind="binary" if base == "BLOB" else "text" if "CLOB" in base else "other")
