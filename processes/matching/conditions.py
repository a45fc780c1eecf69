"""One condition of a filter, and whether a file meets it."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property

from exports.common.errors import SettingError
from exports.common.shapes import NUMBER, nearest
from exports.locations.contract import FileInfo

ORDERINGS = {"gt": operator.gt, "ge": operator.ge, "lt": operator.lt, "le": operator.le}
TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {"in": operator.contains, "sw": str.startswith, "ew": str.endswith}
FILE_ATTRIBUTES: dict[str, Callable[[FileInfo], str | int]] = {
    "name": lambda file: file.path.rpartition("/")[2],
    "path": lambda file: file.path,
    "stats.size": lambda file: file.size,
    "stats.mtimeMs": lambda file: file.modified_ns // 1_000_000,
    "stats.birthtimeMs": lambda file: (file.created_ns or file.modified_ns) // 1_000_000,
}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Condition:
    """One `attribute=value` of a filter. A negative operator is held as its positive one, `negated`. None is null."""

    position: int
    attribute: str
    operator: str
    negated: bool
    case_sensitive: bool
    values: tuple[str | None, ...]

    def matches_file(self, file: FileInfo) -> bool:
        found = self.file_attribute(file)
        if isinstance(found, int) and self.compares:
            compare = ORDERINGS.get(self.operator, operator.eq)
            return any(compare(found, number) for number in self.file_numbers) != self.negated
        return any(self._matches_text(str(found), value) for value in self.values if value is not None) != self.negated

    @property
    def compares(self) -> bool:
        return self.operator == "eq" or self.operator in ORDERINGS

    @cached_property
    def file_attribute(self) -> Callable[[FileInfo], str | int]:
        if self.attribute not in FILE_ATTRIBUTES:
            reason = f"A file has no attribute {self.attribute!r}. {nearest(self.attribute, FILE_ATTRIBUTES)}"
            raise fault_at(self.position, reason)
        return FILE_ATTRIBUTES[self.attribute]

    @cached_property
    def file_numbers(self) -> list[Decimal | int]:
        return [self._file_number(value.strip()) for value in self.values if value is not None]

    def _file_number(self, value: str) -> Decimal | int:
        if NUMBER.fullmatch(value):
            return Decimal(value)
        if self.attribute == "stats.size":
            raise fault_at(self.position, f"A size is a number of bytes, not {value!r}.")
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            raise fault_at(self.position, f"Expected milliseconds or a date like 2027-01-31, not {value!r}.") from None
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(milliseconds=1)

    def _matches_text(self, text: str, value: str) -> bool:
        if self.operator == "re":
            return search(value, text, self.case_sensitive)
        if not self.case_sensitive:
            text, value = text.lower(), value.lower()
        if self.operator not in ORDERINGS:
            return TEXT_TESTS.get(self.operator, operator.eq)(text, value)
        if NUMBER.fullmatch(text) and NUMBER.fullmatch(value):
            return bool(ORDERINGS[self.operator](Decimal(text), Decimal(value)))
        return bool(ORDERINGS[self.operator](text, value))


def search(pattern: str, text: str, case_sensitive: bool) -> bool:
    # Arrow matches with RE2, in linear time, where Python's `re` can be made to run for years.
    import pyarrow.compute as pc

    return bool(pc.match_substring_regex(text, pattern, ignore_case=not case_sensitive).as_py())


def fault_at(position: int, reason: str) -> SettingError:
    return SettingError(f"At position {position}: {reason}")
