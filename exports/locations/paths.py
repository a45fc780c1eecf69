"""Checks and normalises the paths inside a location."""

import re

from exports.common.errors import DataError


def clean_path(path: str) -> str:
    """The one spelling of a path inside a location. Refuses what could lead out of it."""
    if re.match(r"[/\\]|[A-Za-z]:[/\\]", path):
        raise DataError(f"{path!r} is an absolute path. Give a path inside the location, or add a location for it.")
    if ".." in re.split(r"[/\\]", path) or "\0" in path:
        raise DataError(f"{path!r} would leave its location. Paths may not hold '..'.")
    return "/".join(part for part in path.split("/") if part not in ("", "."))


# Drafts have names that start like this, and inputs never match one.
HIDDEN = ".automator-"
