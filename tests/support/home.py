"""Looks through what a home has on disk."""

import subprocess

from django.conf import settings


def home_contents():
    """Gives the bytes of each file in the home.

    Another process reads the database's files: closing them in this one would drop SQLite's locks, and spoil the
    database for the tests that follow.
    """

    def read(file):
        if file.name.startswith(settings.DATABASE_FILE.name):
            return subprocess.run(["cat", file], capture_output=True).stdout
        return file.read_bytes()

    return {file: read(file) for file in settings.HOME.rglob("*") if file.is_file()}
