"""The columns of a new Access table."""

import re
from collections.abc import Sequence

import pyarrow as pa
from pyopenvba.access import ColumnSpec, Table

from exports.common.casts import is_text
from exports.common.errors import DataError
from exports.common.rows import Rows
from exports.writers.access.database import Database
from exports.writers.access.pages import LONGEST_INLINE, LONGEST_ROW
from exports.writers.column_sizes import ColumnSize, measure_columns

MOST_COLUMNS = 255
NAME_LENGTH = 64
FORBIDDEN = re.compile(r"[.!`\[\]\x00-\x1f]|^ ")
LONGEST_TEXT = 255
MOST_DIGITS = 28
LONG_DIGITS = 9
INT64_DIGITS = 19
# The most that a value which is no short text takes in its row, with its offset.
FIXED_BYTES = 17
MEMO_BYTES = 14 + LONGEST_INLINE


def legal_name(name: str) -> str:
    """The nearest name that Access allows."""
    return FORBIDDEN.sub("_", name)[:NAME_LENGTH]


def create_table(database: Database, name: str, rows: Rows) -> tuple[Table, list[str]]:
    """Creates a table that holds the rows, and gives it with notes on any unexpected types."""
    _check_names(name, rows.schema.names)
    if any(entry.name.lower() == name.lower() for entry in database.catalog()):
        raise DataError(f"{name!r} is the name of a query, a linked table or another object. Choose another `table`.")
    column_sizes = measure_columns(rows)
    memos = _memos(rows.schema, column_sizes)
    order = (database.header.sort_order, database.header.sort_version)
    specs, notes = [], []
    for field in rows.schema:
        if is_text(field.type):
            specs.append(ColumnSpec(field.name, "memo" if field.name in memos else "text", collation=order))
        elif pa.types.is_boolean(field.type) and column_sizes[field.name].has_nulls:
            specs.append(ColumnSpec(field.name, "integer"))
            notes.append(f"Column {field.name!r}: Yes/No cannot be empty, so it is a number: -1 for true, 0 for false.")
        else:
            specs.append(_spec(field, column_sizes[field.name]))
    return database.create_table(name, specs), notes


def _check_names(table: str, columns: Sequence[str]) -> None:
    if len(columns) > MOST_COLUMNS:
        raise DataError(f"{len(columns):,} columns do not fit: an Access table has {MOST_COLUMNS} at most.")
    for name, key in ((table, "table"), *((column, "columns") for column in columns)):
        if not name or name != legal_name(name) or (key == "table" and name.lower().startswith("msys")):
            raise DataError(
                f"Access does not allow the name {name!r}. With `{key}`, give 1 to {NAME_LENGTH} characters, "
                "with none of . ! ` [ ] and no space at the start."
            )
    seen: dict[str, str] = {}
    for name in columns:
        if (other := seen.setdefault(name.lower(), name)) != name:
            raise DataError(f"Access takes {other!r} and {name!r} for the same column. Rename one with `columns`.")


def _memos(schema: pa.Schema, column_sizes: dict[str, ColumnSize]) -> set[str]:
    """The text columns that are too long for Short Text, alone or together in one row."""
    longest = {field.name: column_sizes[field.name].longest for field in schema if is_text(field.type)}
    memos = {name for name, length in longest.items() if length > LONGEST_TEXT}
    sizes = {name: MEMO_BYTES if name in memos else 2 * length + 2 for name, length in longest.items()}
    room = LONGEST_ROW - 40 - sum(FIXED_BYTES for field in schema if field.name not in longest)
    for name in sorted(sizes, key=lambda name: -sizes[name]):
        if sum(sizes.values()) > room and sizes[name] > MEMO_BYTES:
            memos.add(name)
            sizes[name] = MEMO_BYTES
    return memos


def _spec(field: pa.Field, column_size: ColumnSize) -> ColumnSpec:
    kind = field.type
    if pa.types.is_integer(kind):
        # Large Number would shut out mdb files, and Access before 2016.
        is_long = column_size.whole_digits <= LONG_DIGITS
        return ColumnSpec(field.name, "long") if is_long else ColumnSpec(field.name, "decimal", (INT64_DIGITS, 0))
    if pa.types.is_decimal(kind):
        scale = max(0, min(kind.scale, MOST_DIGITS - column_size.whole_digits))
        return ColumnSpec(field.name, "decimal", (MOST_DIGITS, scale))
    if pa.types.is_temporal(kind):
        return ColumnSpec(field.name, "datetime")
    if pa.types.is_floating(kind):
        return ColumnSpec(field.name, "double")
    return ColumnSpec(field.name, "boolean" if pa.types.is_boolean(kind) else "ole")
