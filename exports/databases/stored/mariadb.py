"""Stored rows in MariaDB and MySQL."""

import ipaddress
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.errors import DataError
from exports.databases.columns import Column, Table
from exports.databases.dialects.mariadb import ROW_NUMBER, MariaDb, is_instant, pages
from exports.databases.errors import RefusedError, RowByRowNeededError
from exports.databases.sessions.base import Session
from exports.databases.stored.standard import PATIENT_SECONDS, Chunk, StoredTable

# InnoDB does not show its own number for a row, so a table with no primary key has its rows counted as they pass.
POSITION = Column("@automator_position", "bigint", "integer")
# Without RAND the server would take this for a constant, and work it out once.
NEXT_POSITION = f"({POSITION.name} := {POSITION.name} + 1 + (RAND() < 0))"
REWIND = f"SET {POSITION.name} = 0"
INSTANTS_AT_ONCE = 500
SHAPES = ("geom", "point", "linestring", "polygon", "multi")


class MariaDbTable(StoredTable):
    dialect: MariaDb
    locks_by_reading = True
    patience = f"SET wait_timeout = {PATIENT_SECONDS}"

    def __init__(self, session: Session, table: Table) -> None:
        super().__init__(session, table)
        self.described = session.fetch(f"SHOW COLUMNS FROM {self.name}")
        self.is_positional = not self.primary_key

    @cached_property
    def primary_key(self) -> list[Column]:
        return self.table.match([row[0] for row in self.described if row[3] == "PRI"])

    def row_id(self) -> list[Column]:
        if not self.is_positional:
            return self.primary_key
        if self._is_listed("views", "table_schema", "table_name"):
            raise DataError(f"Rows cannot be taken back through the view {str(self.table)!r}. Delete them by hand.")
        # An index would give the rows in another order than DELETE meets them in.
        self.source = f"{self.name} t USE INDEX ()"
        return [POSITION]

    def computed(self) -> set[str]:
        return {row[0] for row in self.described if "VIRTUAL" in row[5] or "STORED" in row[5]}

    def fills_in(self, column: Column) -> bool:
        triggers = self._is_listed("triggers", "event_object_schema", "event_object_table")
        return triggers or is_instant(column)

    def locking(self) -> str:
        return " FOR UPDATE"

    def before_restoring(self) -> None:
        self.dialect.use_utc(self.session, True)

    def _is_listed(self, catalog: str, schema: str, name: str) -> bool:
        where = f"{schema} = {'?' if len(self.table.name) > 1 else 'DATABASE()'} AND {name} = ?"
        return bool(self.session.fetch(f"SELECT 1 FROM information_schema.{catalog} WHERE {where}", self.table.name))

    def of(self, column: Column, alias: str = "t") -> str:
        return NEXT_POSITION if column is POSITION else super().of(column, alias)

    def reading(self, expression: str, column: Column) -> str:
        if self.type_of(column) == pa.binary():
            return expression
        if is_instant(column):
            # In the session's zone, the hour that autumn repeats would be unclear. A zero date stays as it is.
            return f"IF(UNIX_TIMESTAMP({expression}) > 0, {_in_utc(expression)}, CAST({expression} AS CHAR))"
        if column.kind == "float":
            # A FLOAT would show only six digits.
            return f"CAST({expression} + 0e0 AS CHAR)"
        return f"CAST({expression}{' + 0' if column.kind in ('integer', 'decimal') else ''} AS CHAR)"

    def type_of(self, column: Column) -> pa.DataType:
        return pa.binary() if column.declared.startswith(SHAPES) else super().type_of(column)

    def chunks(self, sql: str, parameters: Sequence[object] = ()) -> Iterator[Chunk]:
        session = self.session
        session.run(REWIND)
        if (session.needs_lengths or not self.dialect.driver_streams) and self._copy(sql, parameters):
            with session.reading_all_of("automator_reading"):
                yield from pages(session)
            session.run("DROP TEMPORARY TABLE automator_reading")
        elif session.needs_lengths:
            raise RowByRowNeededError
        else:
            yield from session.select(sql, parameters).chunks

    def _copy(self, sql: str, parameters: Sequence[object]) -> bool:
        """Copies a result to a temporary table, if this user may. Older drivers would hold it in memory."""
        with suppress(RefusedError):
            numbered = f"{ROW_NUMBER} BIGINT AUTO_INCREMENT PRIMARY KEY"
            self.session.run(f"CREATE TEMPORARY TABLE automator_reading ({numbered}) {sql}", parameters)
            return True
        self.session.run(REWIND)
        return False

    def as_stored(self, fitted: pa.Array, column: Column) -> pa.Array:
        texts = super().as_stored(fitted, column)
        if not is_instant(column):
            return texts
        distinct, read = pc.unique(texts).drop_null(), list[str]()
        for at in range(0, len(distinct), INSTANTS_AT_ONCE):
            some = distinct[at : at + INSTANTS_AT_ONCE].to_pylist()
            read += self.session.fetch(f"SELECT {', '.join([_in_utc('CAST(? AS DATETIME(6))')] * len(some))}", some)[0]
        return pa.array(read, pa.string()).take(pc.index_in(texts, distinct))

    def comparable(self, stored: pa.Array, column: Column) -> pa.Array:
        if column.declared.startswith(("enum", "set", "inet6")):
            return pa.array([value and _member(value, column) for value in stored.to_pylist()], pa.string())
        return super().comparable(stored, column)

    def writable(self, stored: pa.Array, column: Column) -> pa.Array:
        # A BIT column would take the bytes of the digits.
        return stored.cast(pa.int64()) if column.declared.startswith("bit") else stored


def _in_utc(expression: str) -> str:
    return f"CAST(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({expression}) SECOND AS CHAR)"


def _member(value: str, column: Column) -> str:
    """One spelling for all that the server reads as the same address, or the same members of an ENUM or a SET."""
    if column.declared == "inet6":
        with suppress(ValueError):
            return ipaddress.IPv6Address(value).exploded
    value = value.rstrip(" ").lower() if column.collation.endswith("_ci") else value.rstrip(" ")
    return ",".join(sorted(set(value.split(",")))) if column.declared.startswith("set") else value
