"""Queries whose SQL is built once, for what every job asks.

Django takes five times as long to build a small query as the database takes to answer it, and a job makes a hundred.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Expression, Field, Model, QuerySet
from django.db.models.query import FlatValuesListIterable, ModelIterable

from exports.common.groups import AT_ONCE, in_groups

T = TypeVar("T")
# Each lookup's name, with the number of its values. None, True and False decide the SQL, so they stand as they are.
Shape = tuple[tuple[str, int | tuple[object]], ...]


class Statement(Generic[T]):
    """Rows of one model, or a `values_list`, that each call narrows by lookups as `filter` would.

    A lookup takes plain values: a row's number, and not the row. One that ends in `__in` takes up to AT_ONCE.
    """

    def __init__(self, rows: "QuerySet[Any, T]") -> None:
        self.rows = rows

    def all(self, **lookups: object) -> list[T]:
        return self._select(lookups, None)

    def some(self, most: int, **lookups: object) -> list[T]:
        return self._select(lookups, most)

    def first(self, **lookups: object) -> T | None:
        """Gives the first in the statement's order. With no order, that is any of them."""
        return next(iter(self._select(lookups, 1)), None)

    def get(self, **lookups: object) -> T:
        """Gives a row that must be there."""
        found = self.first(**lookups)
        if found is None:
            raise self.rows.model.DoesNotExist
        return found

    def update(self, values: Mapping[str, object], **lookups: object) -> int:
        """Sets these fields, and gives the number of rows. The lookups must need no other table."""
        shape, given = _take_apart(lookups)
        if any(count == 0 for _, count in shape):
            return 0
        connection = connections[DEFAULT_DB_ALIAS]
        sql, parameters, fields = _build_update(self, shape, tuple(values))
        new = [field.get_db_prep_save(value, connection) for field, value in zip(fields, values.values(), strict=True)]
        with connection.cursor() as cursor:
            cursor.execute(sql, new + _filled(parameters, given, connection))
            return cursor.rowcount

    def _select(self, lookups: Mapping[str, object], limit: int | None) -> list[T]:
        shape, given = _take_apart(lookups)
        if any(count == 0 for _, count in shape):
            return []
        connection = connections[DEFAULT_DB_ALIAS]
        sql, parameters, convert = _build_select(self, shape, limit)
        with connection.cursor() as cursor:
            cursor.execute(sql, _filled(parameters, given, connection))
            return convert(cursor.fetchall())


def insert(rows: Sequence[Model], *, unique: Sequence[str] = (), update: Sequence[str] = ()) -> None:
    """Saves new rows of one model, and gives them their numbers.

    Where a row with the same `unique` fields is there, that one gets the fields in `update`, and lends its number.
    """
    if not rows:
        return
    connection, meta = connections[DEFAULT_DB_ALIAS], rows[0]._meta
    fields = [field for field in meta.concrete_fields if field != meta.auto_field or rows[0].pk is not None]
    conflict = ""
    if unique:
        # A row that changes nothing must still be updated, or it would give no number.
        changes = (f"{column} = EXCLUDED.{column}" for column in _columns(map(meta.get_field, update or unique)))
        conflict = (
            f"ON CONFLICT ({', '.join(_columns(map(meta.get_field, unique)))}) DO UPDATE SET {', '.join(changes)}"
        )
    with connection.cursor() as cursor:
        for group in in_groups(rows, AT_ONCE // len(fields)):
            markers = ", ".join([f"({', '.join(['%s'] * len(fields))})"] * len(group))
            cursor.execute(
                f'INSERT INTO "{meta.db_table}" ({", ".join(_columns(fields))}) VALUES {markers} {conflict} '
                f'RETURNING "{meta.pk.column}"',
                [field.get_db_prep_save(field.pre_save(row, True), connection) for row in group for field in fields],
            )
            for row, (number,) in zip(group, cursor.fetchall(), strict=True):
                row.pk, row._state.adding, row._state.db = number, False, DEFAULT_DB_ALIAS


class _Slot(Expression):
    """Stands in a query for one of a call's values."""

    def __init__(self, place: int, field: Field) -> None:
        super().__init__(field)
        self.place = place

    def as_sql(self, compiler: object, connection: object) -> tuple[str, list[Any]]:
        return "%s", [self]


def _take_apart(lookups: Mapping[str, Any]) -> tuple[Shape, list[object]]:
    shape, given = list[tuple[str, int | tuple[object]]](), list[object]()
    for name, value in lookups.items():
        if value is None or isinstance(value, bool):
            shape.append((name, (value,)))
            continue
        values = list(value) if name.endswith("__in") else [value]
        shape.append((name, len(values)))
        given += values
    return tuple(shape), given


def _filled(parameters: Sequence[Any], given: Sequence[object], connection: BaseDatabaseWrapper) -> list[Any]:
    return [
        each.output_field.get_db_prep_value(given[each.place], connection) if isinstance(each, _Slot) else each
        for each in parameters
    ]


def _with_slots(rows: QuerySet[Any, Any], shape: Shape) -> QuerySet[Any, Any]:
    lookups, place = dict[str, object](), 0
    for name, count in shape:
        if isinstance(count, tuple):
            lookups[name] = count[0]
            continue
        _, _, (field,), _ = rows.query.names_to_path(name.split("__"), rows.model._meta)
        slots = [_Slot(place + each, field) for each in range(count)]
        lookups[name] = slots if name.endswith("__in") else slots[0]
        place += len(slots)
    return rows.filter(**lookups)


@functools.lru_cache(maxsize=500)
def _build_select(
    statement: Statement[Any], shape: Shape, limit: int | None
) -> tuple[str, Sequence[Any], Callable[[list[Any]], list[Any]]]:
    """Gives the SQL, its parameters, and what makes results of the rows that the database gives."""
    rows = _with_slots(statement.rows, shape)[:limit]
    compiler = rows.query.get_compiler(DEFAULT_DB_ALIAS)
    sql, parameters = compiler.as_sql()
    columns = [column for column, _, _ in compiler.select]
    converters = compiler.get_converters(columns)
    names = [column.target.attname for column in columns] if rows._iterable_class is ModelIterable else []

    def convert(fetched: list[Any]) -> list[Any]:
        converted = compiler.apply_converters(fetched, converters)
        if names:
            return [rows.model.from_db(DEFAULT_DB_ALIAS, names, row) for row in converted]
        return [row[0] if rows._iterable_class is FlatValuesListIterable else tuple(row) for row in converted]

    return sql, parameters, convert


@functools.lru_cache(maxsize=500)
def _build_update(
    statement: Statement[Any], shape: Shape, names: tuple[str, ...]
) -> tuple[str, Sequence[Any], list[Any]]:
    query, meta = _with_slots(statement.rows, shape).query, statement.rows.model._meta
    condition, parameters = query.get_compiler(DEFAULT_DB_ALIAS).compile(query.where)
    fields = [meta.get_field(name) for name in names]
    changes = ", ".join(f"{column} = %s" for column in _columns(fields))
    return f'UPDATE "{meta.db_table}" SET {changes} WHERE {condition}', parameters, fields


def _columns(fields: Any) -> list[str]:
    return [f'"{field.column}"' for field in fields]
