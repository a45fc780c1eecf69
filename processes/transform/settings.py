"""The settings of transforms and checks. Their expressions are judged by `validation`, which needs DuckDB."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from exports.common.errors import SettingError
from exports.common.shapes import MACROS, setting
from processes.extract.layout import Layout

FormulaType = Literal["text", "integer", "decimal", "float", "boolean", "date", "datetime", "time"]
PERCENTAGE = re.compile(r"([0-9]{1,5}(?:\.[0-9]{1,5})?) ?%")
SORT_ENDING = re.compile(r"(?:\s+(asc|desc))?(?:\s+nulls\s+(first|last))?$", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class JoinInput:
    shorthand = "path"

    path: str = setting(help="The file to look values up in.", fills=MACROS)
    location: str = setting("default", help="The location that holds it.")


@dataclass(frozen=True, kw_only=True)
class Join:
    """A reference file whose columns are added to the rows that share its keys."""

    input: JoinInput = setting(help="The reference file.")
    layout: str | Layout | None = setting(None, help="How to read it; if empty, its columns are found.")
    keys: tuple[str, ...] = setting(help="The columns that both sides share.")

    def __post_init__(self) -> None:
        if not self.keys:
            raise SettingError("Name at least one column.", "keys")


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

    def __post_init__(self) -> None:
        if not self.by and not self.totals:
            raise SettingError("Give columns to group by, or at least one total.", "totals")
        _refuse_repeats([("by", name) for name in self.by] + [("totals", name) for name in self.totals])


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

    joins: tuple[Join, ...] = setting((), help="Reference files whose columns are added to the rows.")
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
        return not (self.joins or self.formulas or self.where or self.summary or self.sort)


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
