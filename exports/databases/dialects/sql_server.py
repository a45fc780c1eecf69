"""Microsoft SQL Server 2016 and later. Written from its documentation and simulated, but not tried against a server."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta, timezone
from itertools import chain
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from exports.databases.columns import Column, Kind, Name, Result, Table
from exports.databases.contract import Database
from exports.databases.dialects.standard import Dialect
from exports.databases.runners import OdbcRunner, Runner

COLUMNS = """
SELECT name, COALESCE(TYPE_NAME(system_type_id), TYPE_NAME(user_type_id)), max_length, precision, scale, is_nullable,
    collation_name, CAST(COLLATIONPROPERTY(collation_name, 'CodePage') AS int)
FROM sys.columns WHERE object_id = OBJECT_ID(?) ORDER BY column_id
"""
FIXED: dict[str, tuple[Kind, int | None, int | None]] = {
    "bit": ("bool", None, None),
    "tinyint": ("integer", 8, None),
    "smallint": ("integer", 16, None),
    "int": ("integer", 32, None),
    "bigint": ("integer", 64, None),
    "real": ("float", 32, None),
    "float": ("float", 64, None),
    "money": ("decimal", 19, 4),
    "smallmoney": ("decimal", 10, 4),
    "date": ("date", None, None),
    "datetime": ("timestamp", None, 3),
    "smalldatetime": ("timestamp", None, 0),
    "text": ("text", None, None),
    "ntext": ("text", None, None),
    "image": ("binary", None, None),
}
# Out of memory or space, deadlock, lock time-out, a full log, and Azure's failovers and throttling.
TRANSIENT = {701, 1101, 1105, 1204, 1205, 1222, 9002, 10928, 10929, 40197, 40501, 40613}
TIME_CODE, OFFSET_CODE = -154, -155
UTF_8_CODE_PAGE = 65001
HALF_MILLISECOND = timedelta(microseconds=500)
# An index holds 900 bytes, and a character takes two.
KEY_CHARACTERS = 420


class SqlServer(Dialect):
    name = "SQL Server"
    name_pattern = "sql server|msodbcsql|sqlncli|freetds|tdsodbc"
    quotes = "[]"
    most_parameters = 2000
    rows_per_insert = 1000
    needs_driver_timeout = True
    triggers_send_results = True
    array_drivers = ("msodbcsql", "libmsodbcsql")
    forced_options: ClassVar = {"ConnectRetryCount": "0"}
    transactional_ddl = True
    has_temporary_tables = True
    savepoint = (
        "IF @@TRANCOUNT = 0 SELECT TOP 0 1 FROM sys.objects; SAVE TRANSACTION probe",
        "ROLLBACK TRANSACTION probe",
    )
    types: ClassVar = Dialect.types | {
        "text": "NVARCHAR(MAX)",
        "key": "NVARCHAR({length}) COLLATE Latin1_General_100_BIN2",
        "float": "FLOAT",
        "bool": "BIT",
        "timestamp": "DATETIME2(6)",
        "zoned": "DATETIMEOFFSET(6)",
        "time": "TIME(6)",
        "binary": "VARBINARY(MAX)",
    }

    def configure_odbc(self, session: OdbcRunner) -> None:
        session.connection.add_output_converter(OFFSET_CODE, read_offset)
        session.connection.add_output_converter(TIME_CODE, read_time)

    def setup(self, database: Database, loading: bool) -> list[str]:
        return [f"SET LOCK_TIMEOUT {database.lock_seconds * 1000}; SET NOCOUNT OFF; SET ANSI_WARNINGS ON"]

    def is_transient(self, state: str, code: int) -> bool:
        return code in TRANSIENT or super().is_transient(state, code)

    def describe(self, session: Runner, name: Name) -> Table | None:
        rows = session.fetch(COLUMNS, [self.qualified(name)])
        return Table(name, tuple(map(_column, rows))) if rows else None

    def declare(self, type: pa.DataType, keys: int = 0) -> str:
        declared = super().declare(type, keys).format(length=KEY_CHARACTERS // (keys or 1))
        return declared.replace("MAX", str(KEY_CHARACTERS // keys)) if keys else declared

    def check(self, array: pa.Array, column: Column) -> None:
        super().check(array, column)
        if array.null_count == len(array):
            return
        if column.encoding.startswith("cp"):
            # The server would put a question mark in place of each such character.
            for text in array.filter(pc.invert(pc.string_is_ascii(array))).to_pylist():
                if text.encode(column.encoding, "replace").decode(column.encoding) != text:
                    raise ValueError(f"has a character that is not in the code page {column.encoding[2:]}")
        if column.declared == "smalldatetime" and pc.max(pc.second(array)).as_py():
            raise ValueError("has seconds")
        # A datetime counts three-hundredths of a second.
        if column.declared == "datetime" and any(
            value % 10 not in (0, 3, 7) for value in pc.unique(pc.millisecond(array)).drop_null().to_pylist()
        ):
            raise ValueError("would be rounded to 1/300 of a second")

    def marker(self, column: Column) -> str:
        # A parameter is a datetime2, beside which a datetime's .003 counts as .0033333.
        return "CAST(? AS datetime)" if column.declared == "datetime" else "?"

    def new_value(self, column: Column) -> str:
        # The driver cannot look a temporary table up, so it sends a null as varchar, which a binary column refuses.
        return "CAST(? AS varbinary(max))" if column.kind == "binary" else "?"

    def exact(self, expression: str) -> str:
        return f"CAST(CAST({expression} AS NVARCHAR(MAX)) AS VARBINARY(MAX))"

    def temporary(self, name: str) -> Name:
        return (f"#{name}",)

    def create_temporary(self, name: str, definitions: str, keys: Sequence[Column]) -> list[str]:
        return [f"CREATE TABLE {name} ({definitions})"]

    def update_from(self, target: str, source: str, pairs: Sequence[tuple[str, str]], on: str) -> str:
        changes = ", ".join(f"{column} = s.{value}" for column, value in pairs)
        return f"UPDATE t SET {changes} FROM {target} AS t JOIN {source} AS s ON {on}"

    def stream(self, session: Runner, sql: str, parameters: Sequence[object], large: bool) -> Result:
        # pyodbc reports a column that has a converter as text or binary, so the first rows must tell.
        result = session.select(sql, parameters)
        first = next(result.chunks, [])
        types = list(result.types)
        for index, values in enumerate(zip(*first, strict=True)):
            sample = next((value for value in values if value is not None), None)
            if isinstance(sample, datetime | time):
                types[index] = pa.scalar(sample).type
        return replace(result, types=types, chunks=chain([first] if first else [], result.chunks))

    def unread_part(self, scale: int | None) -> tuple[timedelta, timedelta]:
        # A datetime's three-hundredths of a second are read as the nearest millisecond.
        return (HALF_MILLISECOND, HALF_MILLISECOND) if scale == 3 else super().unread_part(scale)


def read_offset(data: bytes | None) -> datetime | None:
    """Reads a DATETIMEOFFSET as a time in UTC.

    Year, month, day, hour, minute and second are 2 bytes each, nanoseconds 4, and the offset's hours and minutes 2.
    """
    if data is None:
        return None
    year, month, day, hour, minute, second, nanoseconds, hours, minutes = struct.unpack("<6hI2h", data)
    zone = timezone(timedelta(hours=hours, minutes=minutes))
    return datetime(year, month, day, hour, minute, second, nanoseconds // 1000, zone).astimezone(UTC)


def read_time(data: bytes | None) -> time | None:
    """Reads a TIME: hour, minute and second as 2 bytes each, 2 of padding, and nanoseconds as 4."""
    if data is None:
        return None
    hour, minute, second, nanoseconds = struct.unpack("<3H2xI", data)
    return time(hour, minute, second, nanoseconds // 1000)


def _column(row: Sequence[Any]) -> Column:
    name, base, length, precision, scale, nullable, collation, code_page = row
    column = Column(name, base or "varbinary(max)", "other", required=not nullable, collation=collation or "")
    if base in ("char", "varchar", "text") and code_page:
        column = replace(column, encoding="utf-8" if code_page == UTF_8_CODE_PAGE else f"cp{code_page}")
    if base in FIXED:
        kind, size, digits = FIXED[base]
        return replace(column, kind=kind, size=size, scale=digits, unsigned=base == "tinyint")
    if base in ("decimal", "numeric"):
        return replace(column, declared=f"{base}({precision},{scale})", kind="decimal", size=precision, scale=scale)
    if base in ("datetime2", "datetimeoffset", "time"):
        kind = "time" if base == "time" else "timestamp"
        return replace(column, declared=f"{base}({scale})", kind=kind, scale=scale, zoned=base == "datetimeoffset")
    if base in ("char", "varchar", "nchar", "nvarchar", "binary", "varbinary"):
        size = None if length < 0 else length // 2 if base.startswith("n") else length
        return replace(
            column, declared=f"{base}({size or 'max'})", kind="text" if "char" in base else "binary", size=size
        )
    return column
