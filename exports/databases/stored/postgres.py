"""Stored rows in PostgreSQL. The server writes and reads their text, so any type will do."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import pyarrow as pa

from exports.common.casts import to_text
from exports.common.errors import DataError
from exports.databases.columns import Column
from exports.databases.dialects.standard import python_values
from exports.databases.runners import FETCH_ROWS
from exports.databases.stored.standard import PATIENT_SECONDS, Chunk, StoredTable

COLUMNS_WHERE = "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass(?) AND NOT attisdropped AND "
IN_PRIMARY_KEY = "attnum IN (SELECT unnest(conkey) FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p')"


class PostgresTable(StoredTable):
    patience = f"SET LOCAL idle_in_transaction_session_timeout = '{PATIENT_SECONDS}s'"

    @cached_property
    def primary_key(self) -> list[Column]:
        return self.table.match(self._columns_where(IN_PRIMARY_KEY))

    def row_id(self) -> list[Column]:
        if not self._columns_where("attname = 'ctid'"):
            raise DataError(f"Rows cannot be taken back through the view {str(self.table)!r}. Delete them by hand.")
        # Each partition numbers its rows by itself.
        return [Column("tableoid", "oid", "other"), Column("ctid", "tid", "other")]

    def recency(self) -> str:
        serial = super().recency()
        return "-age(t.xmin)" if serial == "0" else serial

    def computed(self) -> set[str]:
        return set(self._columns_where("attgenerated <> ''"))

    def fills_in(self, column: Column) -> bool:
        # The lowest three bits of a trigger's type stand for FOR EACH ROW, BEFORE and INSERT.
        sql = "SELECT 1 FROM pg_trigger WHERE tgrelid = to_regclass(?) AND tgtype & 7 = 7"
        return bool(self.session.fetch(sql, [self.name]))

    def lock(self) -> None:
        self.session.run(f"LOCK TABLE {self.name} IN SHARE ROW EXCLUSIVE MODE")

    def locking(self) -> str:
        if self.session.fetch("SELECT has_any_column_privilege(?::text, 'UPDATE')::int", [self.name])[0][0]:
            return " FOR NO KEY UPDATE OF t"
        # A user who may only delete cannot lock single rows.
        self.lock()
        return ""

    @contextmanager
    def inserting_ids(self) -> Iterator[None]:
        self.session.overriding = "OVERRIDING SYSTEM VALUE "
        try:
            yield
        finally:
            self.session.overriding = ""

    def reading(self, expression: str, column: Column) -> str:
        if column.zoned:
            # The zone goes before any BC, and `infinity` takes none.
            utc = f"({expression} AT TIME ZONE 'UTC')::text"
            return f"CASE WHEN isfinite({expression}) THEN replace({utc} || '+00', ' BC+00', '+00 BC') ELSE {utc} END"
        if column.declared == "money":
            return f"{expression}::numeric::text"
        return expression if column.kind == "binary" else f"{expression}::text"

    def chunks(self, sql: str, parameters: Sequence[object] = ()) -> Iterator[Chunk]:
        self.session.run("SET LOCAL cursor_tuple_fraction = 1")
        self.session.run(f"DECLARE stored NO SCROLL CURSOR FOR {sql}", parameters)
        while chunk := self.session.fetch(f"FETCH {FETCH_ROWS} FROM stored"):
            yield chunk
        self.session.run("CLOSE stored")

    def as_stored(self, fitted: pa.Array, column: Column) -> pa.Array:
        if column.kind in ("binary", "integer", "text", "bool", "date", "float"):
            return super().as_stored(fitted, column)
        read = self.reading(f"CAST(v AS {column.declared})", column)
        sql = (
            f"SELECT json_agg({read} ORDER BY n)::text FROM json_array_elements_text(?::json) WITH ORDINALITY e (v, n)"
        )
        texts = json.dumps(python_values(to_text(fitted)))
        return pa.array(json.loads(self.session.fetch(sql, [texts])[0][0]), pa.string())

    def comparable(self, stored: pa.Array, column: Column) -> pa.Array:
        return stored if column.kind in ("timestamp", "time", "other") else super().comparable(stored, column)

    def writable(self, stored: pa.Array, column: Column) -> pa.Array:
        return stored

    def _columns_where(self, condition: str) -> list[str]:
        return [row[0] for row in self.session.fetch(COLUMNS_WHERE + condition, [self.name])]
