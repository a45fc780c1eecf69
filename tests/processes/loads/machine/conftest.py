import pytest
from django.conf import settings

from exports.databases import loading
from tests.processes.loads.machine.mishaps import Trap
from tests.processes.loads.machine.office import Office


@pytest.fixture
def office(request, site, clock, monkeypatch):
    """Its table is in the same kind of database as Automator's own."""
    monkeypatch.setattr(loading, "CHUNK_ROWS", 2)
    database = request.getfixturevalue("postgres" if settings.ON_POSTGRESQL else "sqlite")
    return Office(site, clock, database, Trap(monkeypatch))
