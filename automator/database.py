"""Brings the database up to date, whoever comes first."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, InterfaceError, OperationalError, connection
from django.db.migrations.recorder import MigrationRecorder
from filelock import FileLock

from automator.home import UNFINISHED_RESTORE
from exports.common.errors import UnavailableError
from processes.models import Queue
from processes.restoring.noticing import Restored, notice_restore

MIGRATION_LOCK = 0x4D696772

logger = logging.getLogger(__name__)


def prepare_database() -> Restored | None:
    """Creates the database if it is missing, migrates it if it is behind, and makes it safe if it was restored."""
    if (settings.HOME / UNFINISHED_RESTORE).exists():
        raise UnavailableError("A restore has not ended. If it was cut short, run automator restore again.")
    if connection.vendor == "sqlite":
        # SQLite gives its other files the same permissions. They hold sessions and hashed passwords.
        with contextlib.suppress(FileExistsError):
            os.close(os.open(connection.settings_dict["NAME"], os.O_CREAT | os.O_EXCL, 0o600))
    with _migration_lock():
        if not _is_up_to_date():
            _migrate()
        return notice_restore()


@contextlib.contextmanager
def own_database() -> Iterator[None]:
    """Prepares the database for a command, and turns its being away into UnavailableError."""
    try:
        if restored := prepare_database():
            logger.warning("The database was restored or moved. %s", restored)
    except (DatabaseError, InterfaceError, OSError) as error:
        raise UnavailableError(f"Cannot reach Automator's own database: {error}".strip()) from None
    try:
        yield
    except (OperationalError, InterfaceError) as error:
        raise UnavailableError(f"Automator's own database went away: {error}".strip()) from None


def _is_up_to_date() -> bool:
    """Whether all migrations are applied. It goes by the files' names, since loading them would slow each command."""
    wanted = {
        (app.label, file.stem)
        for app in apps.get_app_configs()
        if app.label not in settings.MIGRATION_MODULES
        for file in Path(app.path, "migrations").glob("[0-9]*.py")
    }
    return wanted <= MigrationRecorder(connection).applied_migrations().keys() and _has_defaults()


def _has_defaults() -> bool:
    """Whether the default rows exist.

    They are made after the last migration, so a first start that was killed may lack them.
    """
    return Queue.objects.exists()


def _migrate() -> None:
    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA journal_mode=WAL")
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


@contextlib.contextmanager
def _migration_lock() -> Iterator[None]:
    """Keeps other nodes from migrating at the same time."""
    if connection.vendor != "postgresql":
        with FileLock(settings.HOME / "setup.lock"):
            yield
        return
    connection.cursor().execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
    try:
        yield
    finally:
        connection.cursor().execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])
