"""Rows of Automator's own tables as JSON, and back. It is plain SQL, since each job pays for it."""

import base64
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Any

from django.db import connection
from django.db.models import Field, Model

from exports.common.groups import in_groups

Row = dict[str, Any]


def rows_of(model: type[Model], **matches: Iterable[int | str]) -> list[Row]:
    """Gives the rows that have one of the values in any of these columns, newest first and without their nulls."""
    found: dict[int, Row] = {}
    with connection.cursor() as cursor:
        for column, values in matches.items():
            for group in in_groups(values):
                markers = ", ".join(["%s"] * len(group))
                cursor.execute(f"SELECT * FROM {model._meta.db_table} WHERE {column} IN ({markers})", group)
                names = [each[0] for each in cursor.description]
                for fetched in cursor.fetchall():
                    row = {name: value for name, value in zip(names, fetched, strict=True) if value is not None}
                    found[row[str(model._meta.pk.column)]] = row
    return [found[number] for number in sorted(found, reverse=True)]


def as_json(value: object) -> object:
    """Gives the values that `json` does not know, in the same form from either database."""
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).isoformat()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value // timedelta(microseconds=1)
    assert isinstance(value, bytes | memoryview)
    return base64.b64encode(value).decode()


def for_database(field: Field, row: Row) -> Any:
    """Gives a column's value for a statement. A column that is newer than the entry gets its default."""
    value = row.get(str(field.column))
    if value is None:
        return None if field.null else field.get_db_prep_save(field.get_default(), connection)
    match field.get_internal_type():
        case "DateTimeField" | "DateField" | "BooleanField":
            return field.get_db_prep_save(field.to_python(value), connection)
        case "DurationField":
            return field.get_db_prep_save(timedelta(microseconds=value), connection)
    return value
