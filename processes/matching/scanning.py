"""Finds the files of many patterns in one walk of their location."""

import functools
import math
import time
from collections.abc import Collection

from exports.common.errors import AutomatorError
from exports.common.user_patterns import SlowPatternError
from exports.locations import FileInfo, Store
from processes.matching.patterns import Pattern, folded

# What one pattern may find in a shared walk, and how long it may spend on the names.
MOST_FILES = 1000
MOST_SECONDS = 0.25


def scan_all(store: Store, patterns: Collection[Pattern]) -> dict[Pattern, list[FileInfo] | str]:
    """Gives each pattern's files, or the reason why they cannot be known.

    A pattern that finds too many files, or takes too long, is left out, so that the others need not wait for it.
    """
    try:
        return {**_scan_together(store, patterns)}
    except (AutomatorError, OSError) as error:
        if len(patterns) == 1 or not _is_reachable(store):
            return dict.fromkeys(patterns, str(error))
    # One folder that cannot be read must not hide the others.
    return {pattern: found for each in patterns for pattern, found in scan_all(store, [each]).items()}


def _is_reachable(store: Store) -> bool:
    try:
        store.check()
    except (AutomatorError, OSError):
        return False
    return True


def _scan_together(store: Store, patterns: Collection[Pattern]) -> dict[Pattern, list[FileInfo]]:
    by_base: dict[tuple[str, ...], list[Pattern]] = {}
    for pattern in set(patterns):
        by_base.setdefault(pattern.base, []).append(pattern)
    on_the_way = {base[:depth] for base in by_base for depth in range(len(base) + 1)}
    wanted_by: dict[str, list[Pattern]] = {}
    found: dict[Pattern, list[FileInfo]] = {pattern: [] for pattern in patterns}
    counts, seconds = dict.fromkeys(patterns, 0), dict.fromkeys(patterns, 0.0)

    @functools.cache
    def reaching(folder: str) -> list[Pattern]:
        """The patterns whose base is this folder, or one above it."""
        parts = tuple(filter(None, folded(folder).split("/")))
        return [pattern for depth in range(len(parts) + 1) for pattern in by_base.get(parts[:depth], ())]

    def wants_folder(folder: str) -> bool:
        parts = tuple(folded(folder).split("/"))
        return parts in on_the_way or any(pattern.enters(folder) for pattern in reaching(folder))

    def matches(pattern: Pattern, path: str) -> bool:
        began, is_match = time.thread_time(), False
        try:
            is_match = pattern.matches(path)
        except SlowPatternError:
            seconds[pattern] = math.inf
        seconds[pattern] += time.thread_time() - began
        counts[pattern] += is_match
        if counts[pattern] <= MOST_FILES and seconds[pattern] <= MOST_SECONDS:
            return is_match
        del found[pattern]
        by_base[pattern.base].remove(pattern)
        reaching.cache_clear()
        return False

    def wants_file(path: str) -> bool:
        if wanting := [pattern for pattern in reaching(path.rpartition("/")[0]) if matches(pattern, path)]:
            wanted_by[path] = wanting
        return bool(wanting)

    for file in store.scan(wants_file, wants_folder):
        for pattern in wanted_by[file.path]:
            if pattern in found:
                found[pattern].append(file)
    return found
