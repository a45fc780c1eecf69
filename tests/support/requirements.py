import os

import pytest


def require(found, packages):
    """Skips where a system package is missing, except in CI, where nothing may skip."""
    if not found:
        cannot_run(f"Install Debian's {packages}.")


def cannot_run(remedy):
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    stop(remedy)
