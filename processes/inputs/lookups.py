"""Remembered names, keys and values. Handlers may use these too."""

import hashlib
import time
from collections.abc import Iterable, Mapping
from itertools import chain

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from exports.common.errors import AutomatorError
from exports.common.groups import AT_ONCE, in_groups
from processes.journal.notes import note_deleted_lookups, note_lookups
from processes.models import FileVersion, Lookup

TABLE = Lookup._meta.db_table
LONGEST_NAME = 255


def digest_of(key: str) -> str:
    return hashlib.blake2b(key.encode(), digest_size=16).hexdigest()


def get(name: str, key: str) -> str | None:
    return get_many(name, [key]).get(key)


def get_many(name: str, keys: Iterable[str]) -> dict[str, str]:
    """Gives the values of these keys. A key that has no lookup is left out."""
    keys_by_digest = {digest_of(key): key for key in keys}
    return {keys_by_digest[digest]: value for digest, value in by_digest(name, sorted(keys_by_digest)).items()}


def by_digest(name: str, digests: Iterable[str]) -> dict[str, str]:
    """Gives values by the digests of their keys. It is plain SQL, as the ORM would take several times as long."""
    found: dict[str, str] = {}
    with connection.cursor() as cursor:
        for group in in_groups(digests):
            markers = ", ".join(["%s"] * len(group))
            cursor.execute(
                f"SELECT digest, value FROM {TABLE} WHERE name = %s AND digest IN ({markers})", [name, *group]
            )
            found.update(cursor.fetchall())
    return found


def exist(name: str) -> bool:
    return Lookup.objects.filter(name=name).exists()


def put(name: str, key: str, value: str = "") -> None:
    put_many(name, {key: value})


def put_many(name: str, values: Mapping[str, str]) -> None:
    if len(name) > LONGEST_NAME or not all(isinstance(text, str) for pair in values.items() for text in pair):
        raise AutomatorError(f"A lookup's key and value are text, and its name has up to {LONGEST_NAME} characters.")
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    rows = sorted((digest_of(key), key, value) for key, value in values.items())
    with connection.cursor() as cursor:
        for group in in_groups(rows, AT_ONCE // 3):
            cursor.execute(
                f'INSERT INTO {TABLE} (name, updated_at, digest, "key", value) SELECT %s, %s, new.* '
                f"FROM (VALUES {', '.join(['(%s, %s, %s)'] * len(group))}) AS new WHERE true "
                "ON CONFLICT (name, digest) DO UPDATE SET value = excluded.value, updated_at = excluded.updated_at",
                [name, now, *chain.from_iterable(group)],
            )
    note_lookups(name, values)


def give_way() -> None:
    """Pauses between the transactions of a long write, as SQLite's other writers try the lock only now and then."""
    if connection.vendor == "sqlite":
        time.sleep(0.005)


def delete_many(name: str, keys: Iterable[str]) -> int:
    groups = in_groups(map(digest_of, keys))
    return sum(_delete(Lookup.objects.filter(name=name, digest__in=group)) for group in groups)


def delete(name: str, key: str | None = None) -> int:
    """Deletes one lookup, or all of that name, and gives how many there were."""
    if key is not None:
        return delete_many(name, [key])
    count = 0
    while group := list(Lookup.objects.filter(name=name).order_by("digest").values_list("pk", flat=True)[:AT_ONCE]):
        count += _delete(Lookup.objects.filter(pk__in=group))
        if len(group) == AT_ONCE:
            give_way()
    return count


def _delete(doomed: QuerySet[Lookup]) -> int:
    with transaction.atomic():
        note_deleted_lookups(doomed.values_list("name", "digest"))
        FileVersion.objects.filter(quarantine__in=doomed).delete()
        # Django would load every row first.
        return doomed._raw_delete(doomed.db)
