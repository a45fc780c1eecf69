"""Which files a path pattern means. Letter case is ignored."""

import fnmatch
import functools
import glob
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from exports.common.errors import DataError, SettingError
from exports.common.user_patterns import UserPattern
from exports.locations import FileInfo, Store, clean_path
from exports.locations.paths import HIDDEN
from processes.macros.naming import MacroValues, file_name_text

TEMPORARY_STARTS = ("~$", ".")
TEMPORARY_ENDS = (".part", ".tmp", ".filepart", ".crdownload")
ANY_DEPTH = "**"
# For a regular expression. A glob never goes back over what it has matched, and needs no limit.
SECONDS_PER_PATH = 0.25


def folded(path: str) -> str:
    """Gives a path as it is compared: in lower case, with accents joined to their letters. macOS spells them apart."""
    return unicodedata.normalize("NFC", path).lower()


@dataclass(frozen=True, eq=False)
class Pattern:
    text: str
    # The leading folders that hold no wildcard, folded.
    base: tuple[str, ...]
    # The last part, as far as it spells out a name: temporary files match only where it names them.
    spelled_name: str
    accepts: Callable[[list[str]], bool]
    may_hold: Callable[[list[str]], bool]

    def matches(self, path: str) -> bool:
        parts = folded(path).split("/")
        return self.accepts(parts) and not self._is_temporary(parts)

    def enters(self, folder: str) -> bool:
        parts = folded(folder).split("/")
        return self.may_hold(parts) and not self._is_hidden(parts)

    def find(self, store: Store) -> list[FileInfo]:
        return list(store.scan(self.matches, self.enters))

    def below_base(self, path: str) -> str:
        return "/".join(path.split("/")[len(self.base) :])

    def _is_temporary(self, parts: list[str]) -> bool:
        name = parts[-1]
        if not (name.startswith(TEMPORARY_STARTS) or name.endswith(TEMPORARY_ENDS)):
            return self._is_hidden(parts[:-1])
        return (
            name.startswith(HIDDEN)
            or (name.startswith(TEMPORARY_STARTS) and not self.spelled_name.startswith(TEMPORARY_STARTS))
            or any(name.endswith(end) and end[1:] not in self.spelled_name.rpartition(".")[2] for end in TEMPORARY_ENDS)
            or self._is_hidden(parts[:-1])
        )

    def _is_hidden(self, folders: list[str]) -> bool:
        return any(name.startswith(".") and name not in folded(self.text) for name in folders[len(self.base) :])


@dataclass(frozen=True, eq=False)
class _AnyOf(Pattern):
    members: tuple[Pattern, ...]

    def matches(self, path: str) -> bool:
        parts = folded(path).split("/")
        return any(each.accepts(parts) and each.matches(path) for each in self.members)

    def enters(self, folder: str) -> bool:
        return any(each.enters(folder) for each in self.members)


@functools.lru_cache(maxsize=4096)
def any_of(first: Pattern, *others: Pattern) -> Pattern:
    """Gives a pattern that finds the files of all these."""
    if not others:
        return first
    base = first.base
    while any(each.base[: len(base)] != base for each in others):
        base = base[:-1]
    return _AnyOf(first.text, base, first.spelled_name, first.accepts, first.may_hold, (first, *others))


def pattern_for(text: str, matcher: str, macros: MacroValues) -> Pattern:
    escape = re.escape if matcher == "regex" else glob.escape
    return compile_pattern(macros.in_text(text, lambda value: escape(file_name_text(value))), matcher)


@functools.lru_cache(maxsize=4096)
def compile_pattern(text: str, matcher: str = "glob") -> Pattern:
    try:
        return _regex(text) if matcher == "regex" else _glob(text)
    except DataError as error:
        raise SettingError(str(error)) from None


def _glob(text: str) -> Pattern:
    steps = folded(clean_path(text.replace("\\", "/"))).split("/")
    if steps == [""] or text.endswith(("/", "\\")):
        raise SettingError("Name a file or a pattern, such as inbox/*.csv, and not only a folder.")
    if steps[-1].startswith(ANY_DEPTH):
        steps[-1:] = [ANY_DEPTH, steps[-1][1:]]

    def fits(name: str, step: str) -> bool:
        # Brackets are a set of characters, and also themselves: r[1].csv is a common name.
        return fnmatch.fnmatchcase(name, step) or ("[" in step and fnmatch.fnmatchcase(name, step.replace("[", "[[]")))

    @functools.lru_cache(maxsize=64)
    def reached(parts: tuple[str, ...]) -> set[int]:
        """The steps that may come next after these folders."""
        places = passing({0})
        for name in parts:
            open_places = [place for place in places if place < len(steps)]
            places = passing({place + (steps[place] != ANY_DEPTH) for place in open_places if fits(name, steps[place])})
        return places

    def passing(places: set[int]) -> set[int]:
        for place, step in enumerate(steps):
            if step == ANY_DEPTH and place in places:
                places.add(place + 1)
        return places

    return Pattern(
        text.replace("\\", "/"),
        _literal_folders(steps, "*?["),
        steps[-1],
        accepts=lambda parts: fits(parts[-1], steps[-1]) and len(steps) - 1 in reached(tuple(parts[:-1])),
        may_hold=lambda parts: bool(reached(tuple(parts)) - {len(steps)}),
    )


def _regex(text: str) -> Pattern:
    expression = UserPattern(unicodedata.normalize("NFC", text), re.IGNORECASE | re.DOTALL, SECONDS_PER_PATH)
    steps = folded(text).removeprefix("^").split("/")
    branches_at_top = "|" in re.sub(r"\([^()]*\)", "", text)
    base = () if branches_at_top else _literal_folders(steps, r".^$*+?{}[]\|()")
    if base and steps[len(base)].startswith(("?", "*", "{")):
        base = base[:-1]
    clean_path("/".join(base) or steps[0].strip("\\") or "/")
    return Pattern(
        text,
        base,
        re.sub(r"(?<!\\)\.", "?", steps[-1]).replace("\\", ""),
        accepts=lambda parts: expression.fullmatch("/".join(parts)) is not None,
        may_hold=lambda parts: all(name == step for name, step in zip(parts, base, strict=False)),
    )


def _literal_folders(steps: list[str], wildcards: str) -> tuple[str, ...]:
    folders = []
    for step in steps[:-1]:
        if any(character in wildcards for character in step):
            break
        folders.append(step)
    return tuple(folders)


def reference_files(store: Store, path: str, location: str, macros: MacroValues) -> list[FileInfo]:
    """Finds a join's files, in the order of their names. Raises DataError if there is none."""
    pattern = pattern_for(path, "glob", macros)
    if files := sorted(pattern.find(store), key=lambda file: file.path):
        return files
    raise DataError(f"The reference file {pattern.text} is not in the location {location}.")
