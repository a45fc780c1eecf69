"""Regular expressions that users write. Each try has a time limit, since a pattern can need years for one text."""

import functools
import math
import re
from collections.abc import Callable
from typing import NoReturn

import regex

from exports.common.errors import DataError, SettingError

SECONDS = 2.0
# A long text gets a further second for so many characters.
CHARACTERS_PER_SECOND = 1_000_000
# A first try holds the interpreter, which is quicker. One that takes longer starts again, and lets other threads run.
FIRST_TRY_SECONDS = 0.002
QUOTED_TEXT = 80
# `regex` writes out a counted repeat as it compiles, at some 300 bytes for each time.
MOST_REPEATS = 100_000
# An escape or a count, or else a brace that is only itself.
BRACES = re.compile(r"(\\N\{[^}]*\}|\\.|\{(?:\d+|\d*,\d*)\})|\{", re.DOTALL)


class SlowPatternError(DataError):
    """A pattern has passed its time limit."""


class UserPattern:
    """A pattern in the syntax of Python's `re`. It is matched by the library `regex`, which can be timed out."""

    def __init__(self, text: str, flags: int = 0, seconds: float = SECONDS) -> None:
        try:
            # The number of each named group.
            self.names = dict(re.compile(text, flags).groupindex)
            self._compiled = _compiled(text, flags)
        except (re.error, regex.error, OverflowError, RecursionError) as error:
            raise SettingError(f"This is no valid regular expression: {error}.") from None
        self.text, self.seconds, self.groups = text, seconds, self._compiled.groups
        self.search = self._limited(self._compiled.search)
        self.fullmatch = self._limited(self._compiled.fullmatch)

    def find_all(self, text: str) -> list[re.Match[str]]:
        try:
            return list(self._compiled.finditer(text, timeout=self.seconds + len(text) / CHARACTERS_PER_SECOND))
        except TimeoutError:
            self._give_up(text)

    def _limited(self, match: Callable[..., re.Match[str] | None]) -> Callable[[str], re.Match[str] | None]:
        seconds = self.seconds

        def limited(text: str) -> re.Match[str] | None:
            try:
                # The start, the end, `concurrent`, `partial` and `timeout`. By name they would take twice as long.
                return match(text, None, None, False, False, FIRST_TRY_SECONDS)
            except TimeoutError:
                pass
            try:
                return match(text, concurrent=True, timeout=seconds + len(text) / CHARACTERS_PER_SECOND)
            except TimeoutError:
                self._give_up(text)

        return limited

    def _give_up(self, text: str) -> NoReturn:
        raise SlowPatternError(
            f"The pattern {self.text} takes too long on {text[:QUOTED_TEXT]!r}. Make it simpler: "
            "the usual cause is a repeat within a repeat, such as (\\w+ ?)+ where [\\w ]+ would do."
        ) from None


@functools.lru_cache(maxsize=512)
def _compiled(text: str, flags: int) -> "regex.Pattern[str]":
    counts = [(bool(group), int(count) or 1) for group, count in re.findall(r"(\)?)\{(\d+)[,}]", text)]
    of_groups = math.prod(count for is_group, count in counts if is_group)
    if of_groups * max((count for is_group, count in counts if not is_group), default=1) > MOST_REPEATS:
        raise SettingError(f"The counts in braces come to more than {MOST_REPEATS:,} repeats. Use + in their place.")
    # `regex` would take the {d} of a{d} for leave to match roughly.
    return regex.compile(BRACES.sub(lambda found: found[1] or r"\{", text), flags)
