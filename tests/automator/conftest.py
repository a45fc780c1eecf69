import pytest

from tests.processes.loads.conftest import db_, desk  # noqa: F401
from tests.support.people import logged_in, person, with_token


@pytest.fixture(autouse=True)
def _quick_password_hashes(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def operator(site):
    return logged_in("Operators")


@pytest.fixture
def api(site):
    return with_token("Operators")


@pytest.fixture
def admin(site):
    """Logged in, and with a token whose first use has been noted."""
    client = with_token()
    client.force_login(person())
    client.get("/api/runs")
    return client
