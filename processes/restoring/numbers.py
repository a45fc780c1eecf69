"""Moves the counters of runs, jobs, loads and all other rows past the numbers that may have been used."""

from collections.abc import Mapping
from datetime import timedelta

from django.apps import apps
from django.db import connection
from django.db.models import BigAutoField, Max, Model

# The leap grows with the backup's age, so that a second restore of it also passes what the first went on to use.
LEAP = 10_000
LEAP_PER_SECOND = 100
# Past the highest number that is known, for those that were given out and never written down.
MARGIN = 100

Counters = Mapping[type[Model], int]


def leap_targets(age: timedelta) -> Counters:
    """Gives numbers that no installation reaches in that time from where this one stands."""
    leap = LEAP + LEAP_PER_SECOND * max(0, round(age.total_seconds()))
    return {model: max(_counter(model), _highest(model)) + leap for model in _numbered()}


def skip_numbers(*floors: Counters) -> None:
    """Puts each counter above its floors, and above its table's rows. None goes back."""
    with connection.cursor() as cursor:
        for model in _numbered():
            table = model._meta.db_table
            last = max(_highest(model) + MARGIN, *(each.get(model, 0) for each in floors))
            if last <= _counter(model):
                continue
            if connection.vendor == "postgresql":
                cursor.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [table, last])
            else:
                cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
                cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, last])


def _numbered() -> list[type[Model]]:
    models = (model for label in ("processes", "exports") for model in apps.get_app_config(label).get_models())
    return [model for model in models if isinstance(model._meta.pk, BigAutoField)]


def _highest(model: type[Model]) -> int:
    return model._default_manager.aggregate(last=Max("pk", default=0))["last"]


def _counter(model: type[Model]) -> int:
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT pg_get_serial_sequence(%s, 'id')", [table])
            # Not pg_sequence_last_value, which has no answer for a sequence that was just restarted.
            cursor.execute(f"SELECT last_value FROM {cursor.fetchone()[0]}")
        else:
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        return cursor.fetchone()[0] or 0
