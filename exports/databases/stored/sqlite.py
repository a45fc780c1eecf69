"""Stored rows in SQLite. Any column may hold any type, so a value is kept as its SQL literal: 5, 'five' or X'05'."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from exports.common.casts import to_text
from exports.common.errors import DataError
from exports.databases.columns import Column
from exports.databases.dialects.sqlite import WHOLE_NUMBER
from exports.databases.errors import RefusedError
from exports.databases.runners import FETCH_ROWS, OdbcRunner
from exports.databases.stored.standard import Chunk, StoredTable

REAL = r"^-?([0-9]+[.e]|[Ii]nf)"
TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bytes: pa.binary()}


class SqliteTable(StoredTable):
    @cached_property
    def primary_key(self) -> list[Column]:
        rows = self.session.fetch("SELECT name FROM pragma_table_info(?) WHERE pk > 0", self.table.name)
        return self.table.match([row[0] for row in rows])

    def row_id(self) -> list[Column]:
        views = "SELECT 1 FROM sqlite_master WHERE type = 'view' AND name = ? COLLATE NOCASE"
        if self.session.fetch(views, self.table.name):
            raise DataError(f"Rows cannot be taken back through the view {str(self.table)!r}. Delete them by hand.")
        return self._rowid or self.primary_key

    def recency(self) -> str:
        return self.of(self._rowid[0]) if self._rowid else super().recency()

    def fills_in(self, column: Column) -> bool:
        if self._rowid and self.primary_key == [column] and column.declared.upper() == "INTEGER":
            return True
        sql = "SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE AND sql LIKE '%NULL ON CONFLICT REPLACE%'"
        return bool(self.session.fetch(sql, self.table.name))

    @cached_property
    def _rowid(self) -> list[Column]:
        """The hidden row number, under a name that no column has. A table WITHOUT ROWID has none."""
        taken = {column.name.lower() for column in self.table.columns}
        names = [name for name in ("rowid", "_rowid_", "oid") if name not in taken]
        try:
            self.session.fetch(f"SELECT t.{names[0]} FROM {self.source} LIMIT 0")
        except (RefusedError, IndexError):
            return []
        return [Column(names[0], "INTEGER", "integer")]

    def reading(self, expression: str, column: Column) -> str:
        # `quote` may give too few digits.
        real = f"WHEN 'real' THEN printf('%!.20e', {expression})"
        return f"CASE typeof({expression}) WHEN 'null' THEN NULL {real} ELSE quote({expression}) END"

    def chunks(self, sql: str, parameters: Sequence[object] = ()) -> Iterator[Chunk]:
        session = self.session
        if not isinstance(session, OdbcRunner):
            yield from session.select(sql, parameters).chunks
            return
        # The driver would hold the whole result in memory.
        session.run(f"CREATE TEMPORARY TABLE automator_reading AS {sql}", parameters)
        done = 0
        while page := session.fetch(f"SELECT * FROM automator_reading WHERE rowid > {done} LIMIT {FETCH_ROWS}"):
            done += len(page)
            yield page
        session.run("DROP TABLE automator_reading")

    def as_stored(self, fitted: pa.Array, column: Column) -> pa.Array:
        if pa.types.is_binary(fitted.type):
            return pa.array([None if v is None else f"X'{v.hex().upper()}'" for v in fitted.to_pylist()], pa.string())
        if pa.types.is_floating(fitted.type):
            return _reals(fitted)
        if pa.types.is_integer(fitted.type) or pa.types.is_boolean(fitted.type):
            return fitted.cast(pa.int64()).cast(pa.string())
        text = to_text(fitted)
        quoted = pc.binary_join_element_wise("'", pc.replace_substring(text, "'", "''"), "'", "")
        if column.kind == "other":
            return pc.if_else(pc.match_substring_regex(text, WHOLE_NUMBER), text, quoted)
        return quoted

    def comparable(self, stored: pa.Array, column: Column) -> pa.Array:
        is_real = pc.match_substring_regex(stored, REAL).fill_null(False)
        if not is_real.true_count:
            return stored
        return pc.replace_with_mask(stored, is_real, _reals(stored.filter(is_real).cast(pa.float64())))

    def shown(self, stored: object) -> object:
        return _value(stored) if isinstance(stored, str) else stored

    def writable(self, stored: pa.Array, column: Column) -> pa.Array:
        values = [literal and _value(literal) for literal in stored.to_pylist()]
        classes = [cls for cls in TYPES if cls in set(map(type, values))] or [str]
        if len(classes) == 1:
            return pa.array(values, TYPES[classes[0]])
        codes = pa.array([0 if value is None else classes.index(type(value)) for value in values], pa.int8())
        arrays = [pa.array([v if type(v) is cls else None for v in values], TYPES[cls]) for cls in classes]
        return pa.UnionArray.from_sparse(codes, arrays)


def _reals(numbers: pa.Array) -> pa.Array:
    """Floats as literals. A whole one is written as an integer, which a column may have turned it into."""
    texts = [None if v is None else str(int(v)) if v.is_integer() else repr(v) for v in numbers.to_pylist()]
    return pa.array(texts, pa.string())


def _value(literal: str) -> Any:
    if literal[0] == "'":
        return literal[1:-1].replace("''", "'")
    if literal[0] == "X":
        return bytes.fromhex(literal[2:-1])
    return int(literal) if literal.lstrip("-").isdecimal() else float(literal)
