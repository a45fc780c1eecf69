"""From the definition of a location or a connection to what opens it. Passwords are always today's."""

from collections.abc import Iterable
from pathlib import Path

from django.conf import settings

from exports.brokers import Brokers
from exports.databases import Database
from exports.locations import Address, is_remote
from exports.models import Location
from exports.models.places import Guarded, password_from_environment
from processes.definitions.reserved import reserved_paths
from processes.definitions.shapes import ConnectionDef, LocationDef


def password_of(definition: LocationDef | ConnectionDef, rows: Iterable[Guarded]) -> str:
    """The password from the environment if the definition names a variable, or else the one stored in its row."""
    if definition.password_env:
        return password_from_environment(definition.password_env, definition.name)
    return next((row.stored_password() for row in rows), "")


def root_of(definition: LocationDef | Location) -> str:
    """A location's root in full. A relative folder lies in the home, so that the home can be moved."""
    root = definition.root
    return root.rstrip("/") if is_remote(root) else str(settings.HOME / Path(root).expanduser())


def address_of(definition: LocationDef, rows: Iterable[Guarded]) -> Address:
    """What opens a location. `rows` holds its row, if it still has one, and is only read for a remote location."""
    return Address(
        name=definition.name,
        root=definition.root if is_remote(definition.root) else root_of(definition),
        password=password_of(definition, rows) if is_remote(definition.root) else "",
        settings=definition.kind_settings,
        reserved=reserved_paths,
    )


def brokers_of(definition: ConnectionDef, password: str) -> Brokers:
    return Brokers(definition.name, definition.kafka, definition.options, password)


def database_of(definition: ConnectionDef, password: str) -> Database:
    return Database(definition.name, definition.odbc, password)
