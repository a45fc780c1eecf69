"""Finds the files of many patterns in one walk of their location."""

import functools
from collections.abc import Collection

from exports.common.errors import AutomatorError
from exports.locations import FileInfo, Store
from processes.matching.patterns import Pattern, folded


def scan_all(store: Store, patterns: Collection[Pattern]) -> dict[Pattern, list[FileInfo] | str]:
    """Gives each pattern's files, or the reason why they cannot be known."""
    try:
        return {**_scan_together(store, patterns)}
    except (AutomatorError, OSError) as error:
        if len(patterns) == 1 or not _is_reachable(store):
            return dict.fromkeys(patterns, str(error))
    # One folder that cannot be read must not hide the others.
    return {pattern: scan_all(store, [pattern])[pattern] for pattern in patterns}


def _is_reachable(store: Store) -> bool:
    try:
        store.check()
    except (AutomatorError, OSError):
        return False
    return True


def _scan_together(store: Store, patterns: Collection[Pattern]) -> dict[Pattern, list[FileInfo]]:
    by_base: dict[tuple[str, ...], list[Pattern]] = {}
    for pattern in patterns:
        by_base.setdefault(pattern.base, []).append(pattern)
    on_the_way = {base[:depth] for base in by_base for depth in range(len(base) + 1)}
    wanted_by: dict[str, list[Pattern]] = {}

    @functools.cache
    def reaching(folder: str) -> list[Pattern]:
        """The patterns whose base is this folder, or one above it."""
        parts = tuple(filter(None, folded(folder).split("/")))
        return [pattern for depth in range(len(parts) + 1) for pattern in by_base.get(parts[:depth], ())]

    def wants_folder(folder: str) -> bool:
        parts = tuple(folded(folder).split("/"))
        return parts in on_the_way or any(pattern.enters(folder) for pattern in reaching(folder))

    def wants_file(path: str) -> bool:
        if wanting := [pattern for pattern in reaching(path.rpartition("/")[0]) if pattern.matches(path)]:
            wanted_by[path] = wanting
        return bool(wanting)

    found: dict[Pattern, list[FileInfo]] = {pattern: [] for pattern in patterns}
    for file in store.scan(wants_file, wants_folder):
        for pattern in wanted_by[file.path]:
            found[pattern].append(file)
    return found
