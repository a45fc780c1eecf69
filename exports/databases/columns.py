"""Tables and columns as a database describes them, in terms that hold for every database."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa

from exports.common.errors import DataError
from exports.common.shapes import nearest

# "other" is sent as text for the server to parse (uuid, json, enum). "any" takes values as they are.
Kind = Literal["text", "integer", "decimal", "float", "bool", "date", "timestamp", "time", "binary", "other", "any"]
Name = tuple[str, ...]


@dataclass(frozen=True)
class Column:
    """A column of a table, with the limits that its values must keep to."""

    name: str
    declared: str
    kind: Kind
    # The length of text or binary, the digits of a decimal, or the bits of a number. None is no limit.
    size: int | None = None
    # Digits after the point, of a decimal or of the seconds.
    scale: int | None = None
    # Text whose size counts bytes: the encoding that they are in.
    encoding: str = ""
    unsigned: bool = False
    zoned: bool = False
    # A decimal that is kept as a binary float.
    approximate: bool = False
    required: bool = False
    collation: str = ""


# The first column of each temporary table: a row's position among those that were sent.
POSITION = Column("n", "BIGINT", "integer")


@dataclass(frozen=True)
class Table:
    """A table or view that exists in a database."""

    name: Name
    columns: tuple[Column, ...]
    # Views and tables with row security take inserts only.
    takes_copy: bool = True
    transactional: bool = True
    # One of our own, which has no triggers and no other writer.
    is_temporary: bool = False

    def __str__(self) -> str:
        return ".".join(self.name)

    def match(self, names: Sequence[str]) -> list[Column]:
        """Finds the table's column for each name. Refuses a name that has none, and two names that share one."""
        by_name = {column.name: column for column in self.columns}
        taken: dict[str, str] = {}
        for name in names:
            found = find_name(name, list(by_name))
            if found is None:
                raise DataError(
                    f"The table {str(self)!r} has no column {name!r}. {nearest(name, by_name)} "
                    "Add the column to the table, or rename it or leave it out with `columns`."
                )
            if found in taken:
                raise DataError(
                    f"Both {taken[found]!r} and {name!r} would go into the column {found!r} of {str(self)!r}. "
                    "Rename one or leave it out with `columns`."
                )
            taken[found] = name
        return [by_name[name] for name in taken]


@dataclass(frozen=True)
class Result:
    """A query's rows as the driver gives them. A type is None where only the values can tell."""

    names: list[str]
    types: list[pa.DataType | None]
    chunks: Iterator[Sequence[Sequence[Any]]]
    # SQLite's declared types hold only as long as the values keep to them.
    types_are_hints: bool = False
    # Each column's digits after the point or the seconds, where the driver says.
    scales: Sequence[int | None] = ()


def find_name(name: str, choices: Sequence[str]) -> str | None:
    """Finds the same name, or else the only one that differs from it in letter case alone."""
    if name in choices:
        return name
    alike = [choice for choice in choices if choice.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def kind_of(type: pa.DataType) -> Kind:
    """The kind of column that holds an Arrow type. It is text for any that has no kind of its own."""
    tests: dict[Kind, Callable[[pa.DataType], bool]] = {
        "integer": pa.types.is_integer,
        "decimal": pa.types.is_decimal,
        "float": pa.types.is_floating,
        "bool": pa.types.is_boolean,
        "date": pa.types.is_date,
        "timestamp": pa.types.is_timestamp,
        "time": pa.types.is_time,
        "binary": pa.types.is_binary,
    }
    return next((kind for kind, test in tests.items() if test(type)), "text")


def decimal_type(precision: int | None, scale: int | None) -> pa.DataType | None:
    """Arrow's decimal of that size, or None if the size is unknown or Arrow has no such type."""
    if precision is None or scale is None or not 0 <= scale <= precision <= 38 or not precision:
        return None
    return pa.decimal128(precision, scale)
