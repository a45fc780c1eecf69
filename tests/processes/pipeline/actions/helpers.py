import errno
import json
import sys

import pytest

from processes.lifecycle.interruptions import interrupt
from processes.models import Job, WatchedInput
from processes.pipeline.actions import file_moves


class Crash(BaseException):
    """Passes every `except Exception`, as the end of the worker would."""


def crash(site):
    """Works until a Crash, and then treats the job as a sentinel does that of a dead worker."""
    with pytest.raises(Crash):
        site.settle()
    interrupt(Job.objects.get(state="running"), "Killed.")


def across_file_systems(monkeypatch):
    rename = file_moves.rename_to_new

    def within_a_folder(source, target):
        if source.parent != target.parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, target)

    monkeypatch.setattr(file_moves, "rename_to_new", within_a_folder)


def python(code, *arguments, **keys):
    """A command action."""
    return {"command": [sys.executable, "-I", "-S", "-c", f"import os, sys; {code}", *arguments], **keys}


def actions(*listed):
    return json.dumps(listed)


def add_location(site, place, name="there"):
    address = {"name": name, "root": place.address.root, "password": place.address.password, **place.address.settings}
    site.apply(json.dumps({"locations": [{key: value for key, value in address.items() if value}]}))


def add_connection(site, database, name="dw"):
    site.apply(json.dumps({"connections": [{"name": name, "odbc": database.odbc, "password": database.password}]}))


def contents(site):
    files = (file for file in site.files.rglob("*") if file.is_file())
    return unwatched({file.relative_to(site.files).as_posix(): file.read_bytes() for file in files})


def unwatched(files):
    """Leaves out the inputs that are set aside, and on record to be removed."""
    hidden = set(WatchedInput.objects.filter(is_set_aside=True).values_list("path", flat=True))
    return {path: content for path, content in files.items() if path not in hidden}
