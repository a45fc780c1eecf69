"""The language that leaves items out: `attribute=[CASE|][OPERATOR|]VALUE`, joined by `&`."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from exports.locations.contract import FileInfo
from processes.matching.conditions import Condition, fault_at, search

if TYPE_CHECKING:
    import pyarrow as pa

OPPOSITES = {"ne": "eq", "ni": "in", "!sw": "sw", "!ew": "ew"}
OPERATORS = ("eq", "ne", "in", "ni", "gt", "ge", "lt", "le", "sw", "!sw", "ew", "!ew", "re")
SUBJECTS = ("extractItem", "item")


@dataclass(frozen=True)
class Filter:
    """A parsed filter. It leaves out an item that meets every condition of any one group."""

    groups: tuple[tuple[Condition, ...], ...]

    def check_file_attributes(self) -> None:
        """Raises SettingError unless the filter can be applied to files."""
        for group in self.groups:
            for condition in group:
                condition.matches_file(FileInfo("", 0, 0))

    def excludes_file(self, file: FileInfo) -> bool:
        return any(all(condition.matches_file(file) for condition in group) for group in self.groups)

    def excluded_rows(self, batch: "pa.RecordBatch") -> "pa.BooleanArray":
        """Gives true for each row to leave out, and never null."""
        from processes.matching.row_filters import excluded_rows

        return excluded_rows(self.groups, batch)


def parse_filter(text: str) -> Filter:
    groups: list[list[Condition]] = []
    join: tuple[int, str] | None = None
    for position, key, arguments in _pairs(text):
        if key != "join":
            if join is None or join[1] == "or":
                groups.append([])
            groups[-1].append(_condition(position, key, arguments))
            join = None
        elif join or not groups:
            raise fault_at(position, "A join must stand between two conditions.")
        elif arguments.lower() not in ("and", "or"):
            raise fault_at(position, f"A join is 'and' or 'or', not {arguments!r}.")
        else:
            join = position, arguments.lower()
    if join:
        raise fault_at(join[0], "A join must stand between two conditions.")
    return Filter(tuple(map(tuple, groups)))


def _pairs(text: str) -> Iterator[tuple[int, str, str]]:
    for pair in re.finditer(r"[^&\s][^&]*", text.rstrip("\r\n")):
        key, equals, arguments = pair[0].partition("=")
        if not equals:
            raise fault_at(pair.start() + 1, f"Expected attribute=value, not {key!r}. Write & in a value as %26.")
        try:
            yield pair.start() + 1, unquote(key.strip(), errors="strict"), unquote(arguments, errors="strict")
        except UnicodeDecodeError:
            raise fault_at(pair.start() + 1, "The percent-encoding is not UTF-8. Write a % sign as %25.") from None


def _condition(position: int, key: str, arguments: str) -> Condition:
    subject, _, attribute = key.partition(".")
    if subject not in SUBJECTS or not attribute:
        raise fault_at(position, f"Unknown attribute {key!r}. Attributes start with 'extractItem.' or 'item.'.")
    case, name = "true", "eq"
    if arguments.lower().startswith(("true|", "false|")):
        case, _, arguments = arguments.partition("|")
    if "|" in arguments and not arguments.startswith("["):
        name, _, arguments = arguments.partition("|")
    if name.lower() not in OPERATORS:
        choices = ", ".join(OPERATORS)
        raise fault_at(position, f"Unknown operator {name!r}. Choose from: {choices}. Put eq| before a value with a |.")
    name = name.lower()
    values = _values(position, arguments, is_pattern=name == "re")
    if name == "re":
        for pattern in values:
            try:
                search(pattern or "", "", True)
            except ValueError as error:
                raise fault_at(position, f"{error}.") from None
    return Condition(position, attribute, OPPOSITES.get(name, name), name in OPPOSITES, case.lower() == "true", values)


def _values(position: int, text: str, is_pattern: bool) -> tuple[str | None, ...]:
    if not text.startswith("["):
        return (text,)
    try:
        items: list[Any] = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
    except (ValueError, RecursionError):
        # [draft] and the pattern [0-9]+ are plain values; [".txt", is a list gone wrong.
        if is_pattern or not re.match(r"""\[\s*(["']|[-0-9.]+\s*,)""", text):
            return (text,)
        raise fault_at(position, 'The list is not valid JSON. Write it like [".txt",".pdf"].') from None
    if is_pattern and '"' not in text:
        return (text,)
    if any(isinstance(item, list | dict) for item in items):
        raise fault_at(position, "A list may hold only text, numbers, true, false and null.")
    return tuple(str(item).lower() if isinstance(item, bool) else item for item in items)
