"""The folder that holds one installation's database, secret key and files."""

import secrets
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

FOLDERS = ("files", "handlers", "indexes", "journal", "kept", "staging")
# This file is there while a restore has changed some things and not yet all.
UNFINISHED_RESTORE = "restoring"


def open_home(home: Path) -> str:
    """Makes what is missing, and gives the home's secret key."""
    key_file = home / "secret_key"
    try:
        # Others may pass through to files/, where they drop their inputs, but list nothing.
        home.mkdir(mode=0o711, parents=True, exist_ok=True)
        for name in FOLDERS:
            (home / name).mkdir(mode=0o777 if name == "files" else 0o700, exist_ok=True)
        if not key_file.exists():
            with FileLock(home / "setup.lock"):
                if not key_file.exists():
                    draft = key_file.with_suffix(".new")
                    draft.touch(mode=0o600)
                    draft.write_text(secrets.token_urlsafe(50), encoding="ascii")
                    draft.replace(key_file)
        return key_file.read_text(encoding="ascii").strip()
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot use {home} as AUTOMATOR_HOME: {error.strerror}.") from None
