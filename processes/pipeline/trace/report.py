"""What a trace is asked, and what it finds. These are the keys of its JSON. Values are text, so no digit is lost."""

import re
from dataclasses import dataclass, field

from exports.common.errors import SettingError

Values = dict[str, str | None]
# A column and its value. With no column, any may have it.
Condition = tuple[str, str]
LIMIT, MOST_ROWS = 100, 10_000
# A further condition starts with a word, or a name in quotes, and its equals sign.
_NEXT_CONDITION = re.compile(r'("[^"]*"\s*=|"[^"]*")|\s+(?=[^\s="]+=|"[^"]+"=)')


@dataclass(frozen=True)
class Question:
    process: int
    conditions: list[Condition]
    limit: int = LIMIT
    # Only this load, if one is given.
    load: int | None = None

    @property
    def text(self) -> str:
        """The conditions as `conditions_in` reads them."""

        def spelled(text: str, marks: str) -> str:
            return f'"{text}"' if set(text) & set(marks) else text

        return " ".join(
            f"{spelled(name, '= ')}{'=' * bool(name)}{spelled(value, '=')}" for name, value in self.conditions
        )


def condition_of(text: str) -> Condition:
    """Reads COLUMN=VALUE. Either may be in double quotes."""
    found = re.fullmatch(r'\s*(?:"([^"]+)"|([^="][^=]*?))\s*=(.*)', text, re.DOTALL)
    if not found:
        raise SettingError(f"Give COLUMN=VALUE, such as order_id=1042, not {text!r}.")
    return found[1] or found[2], found[3]


def conditions_in(text: str) -> list[Condition]:
    """Reads what a person has typed into one field: some COLUMN=VALUE, or a value alone."""
    text = text.strip()
    if not text:
        raise SettingError("Give a value to trace, or COLUMN=VALUE.")
    if "=" not in text or re.fullmatch(r'"[^"]*"', text):
        return [("", _unquoted(text))]
    cuts = [found.start() for found in _NEXT_CONDITION.finditer(text) if not found[1] and "=" in text[: found.start()]]
    parts = (text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True))
    return [(name, _unquoted(value.strip())) for name, value in map(condition_of, parts)]


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r'"[^"]*"', text) else text


@dataclass(frozen=True)
class FieldPlace:
    """Where a column stands in `raw`, and what was read there."""

    name: str
    # `text` is raw[start:end].
    start: int
    end: int
    text: str
    value: str | None
    # In bytes, from the record's start. None in a workbook or a query's row.
    offset: int | None
    width: int | None


@dataclass(frozen=True)
class ReferenceRow:
    """The row that a join or a reconciliation found. With no `line`, it found none."""

    file: str
    keys: Values
    line: int | None
    values: Values
    # For a reconciliation: both, input_only or other_only, and the pass that made the pair.
    match: str | None = None
    match_pass: int | None = None


@dataclass(frozen=True)
class Working:
    """A formula or a total, with the values that it read."""

    name: str
    expression: str
    inputs: Values
    value: str | None


@dataclass(frozen=True)
class RepairChange:
    # Empty for the record's text as a whole.
    column: str
    before: str | None
    after: str | None
    by: str
    at: str


@dataclass(frozen=True)
class RowRepair:
    # Why the record was rejected.
    fault: str
    changes: list[RepairChange]
    # Who delivered it, and why. The name is empty for a command on the server.
    by: str
    at: str
    reason: str


@dataclass(frozen=True)
class Version:
    """The last edit of the process, or of its layouts, that a row was made with."""

    # The revision's number.
    version: int
    author: str
    at: str
    source: str


@dataclass(frozen=True)
class Destination:
    export: str
    target: str
    if_exists: str
    # delivered, overwritten, partial or in_doubt.
    state: str
    at: str | None
    job: int
    # The row as it went there. None where it went into a total.
    values: Values | None


@dataclass
class TracedRow:
    """A delivered row. That of a summary has no record, and instead the `rows` that went into it."""

    load: int
    project: str
    date: str
    file: str | None
    # What `line` counts: line, row, page or offset.
    unit: str | None
    line: int | None
    values: Values
    # Of a record in a PDF.
    page: int | None = None
    raw: str | None = None
    fields: list[FieldPlace] = field(default_factory=list)
    repair: RowRepair | None = None
    references: list[ReferenceRow] = field(default_factory=list)
    formulas: list[Working] = field(default_factory=list)
    definition: Version | None = None
    destinations: list[Destination] = field(default_factory=list)
    # Of a summary: the columns of its group, all its loads, how many rows went into it, and the first of them.
    by: list[str] | None = None
    loads: list[int] = field(default_factory=list)
    row_count: int | None = None
    rows: "list[TracedRow]" = field(default_factory=list)
    note: str | None = None


@dataclass
class Trace:
    rows: list[TracedRow] = field(default_factory=list)
    has_more: bool = False
    # How many loads were searched, and how many delivered ones could not be.
    searched: int = 0
    unsearched: int = 0
    notes: list[str] = field(default_factory=list)
