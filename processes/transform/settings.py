"""The settings of transforms and checks. Their expressions are judged by `validation`, which needs DuckDB."""

import re
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any, Literal

from exports.common.durations import parse_duration
from exports.common.errors import SettingError
from exports.common.shapes import MACROS, setting
from processes.extract.layout import Layout
from processes.transform.syntax import has_window

FormulaType = Literal["text", "integer", "decimal", "float", "boolean", "date", "datetime", "time"]
PERCENTAGE = re.compile(r"([0-9]{1,5}(?:\.[0-9]{1,5})?) ?%")
TOLERANCE = re.compile(r"[0-9]{1,20}(\.[0-9]{1,18})?|\.[0-9]{1,18}")
# The columns that a reconciliation adds, and how the names of the other side's begin.
MATCH, MATCH_PASS, OTHER = "match", "match_pass", "other_"
BOTH, INPUT_ONLY, OTHER_ONLY = "both", "input_only", "other_only"
SORT_ENDING = re.compile(r"(?:\s+(asc|desc))?(?:\s+nulls\s+(first|last))?$", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class JoinInput:
    """The other side of a join or a reconciliation: a file, or a query."""

    shorthand = "path"

    path: str = setting("", help="The file that has the rows, such as ref/regions.csv.", fills=MACROS)
    location: str = setting("default", help="The location that holds it.", only=("path",))
    connection: str | None = setting(None, help="The database to read from.", only=("query",))
    query: str = setting("", help="Or the SELECT statement that gives the rows.", fills=MACROS)

    def __post_init__(self) -> None:
        _require_one(self, "path", "query")
        if self.query and not self.connection:
            raise SettingError("Say which connection to read from.", "connection")
        if self.path and self.connection:
            raise SettingError("This is for query, not for path.", "connection")
        if self.query and self.location != "default":
            raise SettingError("This is for path, not for query.", "location")

    @property
    def name(self) -> str:
        return self.path or f"the query on {self.connection}"


@dataclass(frozen=True, kw_only=True)
class Join:
    """A reference file or a query whose columns are added to the rows that share its keys."""

    input: JoinInput = setting(help="The rows to look values up in.")
    layout: str | Layout | None = setting(None, help="How to read it; if empty, its columns are found.")
    keys: tuple[str, ...] = setting(help="The columns that both sides share.")

    def __post_init__(self) -> None:
        if not self.keys:
            raise SettingError("Name at least one column.", "keys")


@dataclass(frozen=True, kw_only=True)
class Pass:
    """One try at pairing the rows that earlier passes have left."""

    keys: tuple[str, ...] = setting((), help="The columns that must be equal on both sides.")
    within: dict[str, str] = setting({}, help="The columns that may differ. The first decides which pair is closest.")

    def __post_init__(self) -> None:
        if not self.keys and not self.within:
            raise SettingError("Name at least one column.", "keys")
        _refuse_repeats([("keys", name) for name in self.keys] + [("within", name) for name in self.within])
        for name, text in self.within.items():
            try:
                _tolerance(text)
            except SettingError:
                reason = f"{text!r} is no tolerance. Give a number such as 0.05, or a duration such as 2d or 30m."
                raise SettingError(reason, "within", name) from None

    @property
    def tolerances(self) -> dict[str, Decimal | timedelta]:
        return {name: _tolerance(text) for name, text in self.within.items()}

    @property
    def label(self) -> str:
        return ", ".join([*self.keys, *(f"{name} within {text}" for name, text in self.within.items())])


@dataclass(frozen=True, kw_only=True)
class Reconcile:
    """Another side, whose rows are paired with the input's. Each row of either comes out once."""

    input: JoinInput = setting(help="The rows to compare the input with.")
    layout: str | Layout | None = setting(None, help="How to read them; if empty, their columns are found.")
    passes: tuple[Pass, ...] = setting((), help="Each pairs the rows that those before it have left.")

    def __post_init__(self) -> None:
        if not self.passes:
            raise SettingError("Give at least one pass, with the columns that must be equal.", "passes")


# A step that reads rows from elsewhere.
Reference = Join | Reconcile


@dataclass(frozen=True, kw_only=True)
class Formula:
    """A column that is worked out from others."""

    shorthand = "expression"

    expression: str = setting(help="How the value is worked out, such as amount * 1.19.")
    type: FormulaType | None = setting(None, help="The type of the result; if empty, that of the expression.")
    scale: int | None = setting(None, minimum=0, maximum=38, help="The decimal places that a decimal is rounded to.")
    precision: int | None = setting(None, minimum=1, maximum=38, help="The most digits that a decimal may have.")

    def __post_init__(self) -> None:
        if not self.expression.strip():
            raise SettingError("Give an expression, such as amount * 1.19.", "expression")
        for key in ("scale", "precision"):
            if getattr(self, key) is not None and self.type not in (None, "decimal"):
                raise SettingError(f"Only a decimal has a {key}.", key)
        if self.precision is not None and (self.scale or 0) > self.precision:
            raise SettingError(f"The scale cannot exceed the precision, {self.precision}.", "scale")


@dataclass(frozen=True, kw_only=True)
class Summary:
    """Totals that take the place of the rows."""

    by: tuple[str, ...] = setting((), help="One row is made for each combination of these columns.")
    totals: dict[str, str] = setting({}, help="The new columns, each an aggregate such as sum(amount).")
    across: str | None = setting(None, help="For a pivot: each value of this column gets its own column of totals.")

    def __post_init__(self) -> None:
        if not self.by and not self.totals:
            raise SettingError("Give columns to group by, or at least one total.", "totals")
        if self.across and not self.totals:
            raise SettingError("Give a total to spread across the columns.", "totals")
        _refuse_repeats([("by", name) for name in self.by] + [("totals", name) for name in self.totals])
        _refuse_repeats([("by", name) for name in self.by] + ([("across", self.across)] if self.across else []))


@dataclass(frozen=True)
class SortKey:
    """One entry of `sort`, such as `amount desc nulls first`."""

    column: str
    descending: bool
    nulls_first: bool

    @classmethod
    def parse(cls, text: str) -> "SortKey":
        text = " ".join(text.split())
        ending = SORT_ENDING.search(text)
        assert ending is not None
        direction, nulls = ((word or "").lower() for word in ending.groups())
        return cls(text[: ending.start()], direction == "desc", nulls == "first")


@dataclass(frozen=True, kw_only=True)
class Transform:
    """What is done to the rows between reading and delivery, in the order of these fields."""

    joins: tuple[Join, ...] = setting((), help="Reference files or queries whose columns are added to the rows.")
    reconcile: Reconcile | None = setting(None, help="Pair the rows one to one with those of another file or a query.")
    formulas: dict[str, Formula] = setting({}, help="New or replaced columns; each may use those before it.")
    where: str | None = setting(None, help="Only rows for which this is true are kept.")
    summary: Summary | None = setting(None, help="Totals in place of the rows.")
    sort: tuple[str, ...] = setting((), help="The columns to order by; add desc after one for falling order.")

    def __post_init__(self) -> None:
        _refuse_repeats([("formulas", name) for name in self.formulas])
        for index, key in enumerate(self.sort):
            if not key.strip():
                raise SettingError("Name a column.", "sort", index)

    @property
    def is_empty(self) -> bool:
        return not (self.references or self.formulas or self.where or self.summary or self.sort)

    @property
    def references(self) -> dict[tuple[str | int, ...], Reference]:
        """The steps that read rows from elsewhere, in order, by their places in the definition."""
        steps: dict[tuple[str | int, ...], Reference] = {("joins", at): join for at, join in enumerate(self.joins)}
        return steps | ({("reconcile",): self.reconcile} if self.reconcile else {})

    @property
    def relates_rows(self) -> bool:
        """Whether what becomes of a row depends on other rows, before any summary."""
        texts = [self.where, *(formula.expression for formula in self.formulas.values())]
        return bool(self.reconcile) or any(map(has_window, texts))

    @property
    def needs_all_rows(self) -> bool:
        """Whether some of the input's rows would give anything but a part of the result."""
        return bool(self.summary) or self.relates_rows


@dataclass(frozen=True, kw_only=True)
class Expected:
    """Where the figure that a total must equal comes from."""

    shorthand = "value"

    value: str | None = setting(None, help="A fixed figure.")
    header: str | None = setting(None, help="A pattern whose first group finds the figure in the lines above the rows.")
    trailer: str | None = setting(None, help="A pattern whose first group finds the figure in the trailer lines.")
    file: str | None = setting(
        None, help="The control file that holds the figure, such as &[input.stem].ctl.", fills=MACROS
    )
    pattern: str | None = setting(None, help="A pattern whose first group finds the figure in the control file.")
    trailer_column: str | None = setting(None, help="The column of the trailer record that holds the figure.")
    header_column: str | None = setting(None, help="The column of the header record that holds the figure.")

    def __post_init__(self) -> None:
        _require_one(self, "value", "header", "trailer", "file", "trailer_column", "header_column")
        if self.file is not None and not self.pattern:
            raise SettingError("Give a pattern that finds the figure in the file, such as total=(.+).", "pattern")
        if self.pattern is not None and self.file is None:
            raise SettingError("A pattern goes with a control file. Give `file` too.", "pattern")


@dataclass(frozen=True, kw_only=True)
class Check:
    """One test that the rows must pass: of a total, of a value, of every row, or of uniqueness."""

    total: str | None = setting(None, help="An aggregate over the rows, such as sum(amount).")
    value: str | None = setting(None, help="What is the same for a whole file, such as _business_date.")
    by: tuple[str, ...] = setting((), help="Test each group of these columns, against its own footer.")
    equals: Expected | None = setting(None, help="The figure that the total must equal, or where to find it.")
    at_least: Decimal | None = setting(None, help="The lowest total that passes.")
    at_most: Decimal | None = setting(None, help="The highest total that passes.")
    near_usual: str | None = setting(
        None,
        help="How far the total may lie from the median of recent loads, such as 50%. It passes until there are five.",
    )
    every_row: str | None = setting(None, help="A condition that each row must meet, such as amount >= 0.")
    unique: tuple[str, ...] = setting((), help="Columns whose values, taken together, no two rows may share.")

    def __post_init__(self) -> None:
        _require_one(self, "total", "value", "every_row", "unique")
        if self.total and not (self.limits or self.near_usual):
            raise SettingError("Say what the total must be: give equals, at_least, at_most or near_usual.", "total")
        if self.value and not self.limits:
            raise SettingError("Say what the value must be: give equals, at_least or at_most.", "value")
        for key in () if self.total else ("by", "near_usual", *(() if self.value else self.limits)):
            if getattr(self, key) not in (None, ()):
                raise SettingError("This goes with a total.", key)
        if self.near_usual is not None and not PERCENTAGE.fullmatch(self.near_usual):
            raise SettingError("Give a share, such as 50%.", "near_usual")
        if self.by and (self.near_usual or (self.equals and (self.equals.file or self.equals.header))):
            raise SettingError("Groups are compared with their footers or with fixed figures, and nothing else.", "by")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise SettingError(f"No total can pass: at_least is above at_most, {self.at_most}.", "at_least")

    @property
    def limits(self) -> list[str]:
        return [key for key in ("equals", "at_least", "at_most") if getattr(self, key) is not None]

    @property
    def label(self) -> str:
        if self.every_row:
            return f"every row: {self.every_row}"
        if self.by:
            return f"{self.total} by {', '.join(self.by)}"
        return self.total or self.value or f"unique: {', '.join(self.unique)}"


def references_in(transform: dict[str, Any]) -> dict[tuple[str | int, ...], dict[str, Any]]:
    """Give `Transform.references` of a transform that is plain data."""
    steps: dict[tuple[str | int, ...], Any] = {
        ("joins", at): join for at, join in enumerate(transform.get("joins", ()))
    }
    return steps | ({("reconcile",): transform["reconcile"]} if transform.get("reconcile") else {})


def _tolerance(text: str) -> Decimal | timedelta:
    return Decimal(text) if TOLERANCE.fullmatch(text.strip()) else parse_duration(text)


def _require_one(settings: object, *keys: str) -> None:
    given = [key for key in keys if getattr(settings, key)]
    if not given:
        raise SettingError(f"Give one of: {', '.join(keys)}.")
    if len(given) > 1:
        raise SettingError(f"This cannot go together with {given[0]}. Give one of them.", given[1])


def _refuse_repeats(names: list[tuple[str, str]]) -> None:
    seen = set()
    for key, name in names:
        if not name.strip():
            raise SettingError("A column needs a name.", key)
        if name.lower() in seen:
            raise SettingError(f"The column {name!r} is named twice. Letter case does not tell names apart.", key)
        seen.add(name.lower())
