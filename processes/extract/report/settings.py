"""The settings of `report` layouts: the templates that pick values out of a report's lines."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from exports.common.errors import SettingError
from exports.common.shapes import nearest, setting
from exports.common.user_patterns import UserPattern
from processes.extract.settings import TextSettings, TotalRowSettings


@dataclass(frozen=True, kw_only=True)
class ReportColumn:
    """Where a value stands in a template's lines."""

    offset: int = setting(minimum=0, help="Where the column starts in the line, counted from 0.")
    width: int | None = setting(None, minimum=1, help="How many characters it takes; empty for the rest of the line.")
    line: int = setting(1, minimum=1, help="Which of the template's lines it is on.")
    abuts: bool = setting(False, help="Its value may touch the text beside it, with no space between.")


@dataclass(frozen=True, kw_only=True)
class Template:
    """Picks out lines by a pattern, and values in them by named groups or by position."""

    shorthand = "pattern"

    pattern: str = setting(help="A regular expression found in the first line; its named groups become columns.")
    name: str | None = setting(None, help="What the preview calls this template.")
    next_lines: tuple[str, ...] = setting((), help="A regular expression for each further line of the template.")
    lines: int | None = setting(None, minimum=1, maximum=100, help="How many lines it takes, whatever they hold.")
    columns: Mapping[str, ReportColumn] = setting({}, help="Columns by position.")

    def __post_init__(self) -> None:
        named = _group_names(self.pattern, "pattern")
        for index, pattern in enumerate(self.next_lines):
            named += _group_names(pattern, "next_lines", index)
        if self.lines is not None and self.lines <= len(self.next_lines):
            raise SettingError(f"The patterns describe {len(self.next_lines) + 1} lines, not {self.lines}.", "lines")
        for name, column in self.columns.items():
            if column.line > self.height:
                raise SettingError(f"The template has no line {column.line}. Raise `lines`.", "columns", name, "line")
        named += self.columns
        if repeated := [name for name in named if named.count(name) > 1]:
            raise SettingError(f"The column {repeated[0]!r} is defined twice.", "pattern")

    @property
    def height(self) -> int:
        return self.lines or 1 + len(self.next_lines)

    @property
    def names(self) -> list[str]:
        groups = [name for pattern in (self.pattern, *self.next_lines) for name in _group_names(pattern)]
        return [*groups, *self.columns]


@dataclass(frozen=True, kw_only=True)
class Detail(Template):
    """The template of the lines that make a row."""

    continuation: str | None = setting(
        None, help="A regular expression for wrapped lines; its named groups are added to the row's columns."
    )
    join_with: str = setting(" ", help="What goes between the parts of a wrapped value.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.names:
            raise SettingError("Add `columns`, or named groups such as (?P<amount>\\S+).", "pattern")
        for name in _group_names(self.continuation or "", "continuation"):
            if name not in self.names:
                raise SettingError(f"The detail has no column {name!r}. {nearest(name, self.names)}", "continuation")


@dataclass(frozen=True, kw_only=True)
class Carry(Template):
    """The template of a heading, whose values go down into the rows below it."""

    clears: tuple[str, ...] = setting((), help="Carried columns that become null when this heading's values change.")
    also_detail: bool = setting(
        False, help="The line is a row too, as where a value is printed on a group's first row."
    )


@dataclass(frozen=True, kw_only=True)
class Footer(Template):
    """The template of a total line, whose values feed checks."""

    carry_up: bool = setting(False, help="Also put its values in the rows between it and its previous appearance.")


@dataclass(frozen=True, kw_only=True)
class ReportSettings(TotalRowSettings, TextSettings):
    detail: Detail | None = setting(None, help="The template of the lines that make a row.")
    carry: tuple[Carry, ...] = setting((), help="Templates of headings whose values go down into rows.")
    footers: tuple[Footer, ...] = setting((), help="Templates of total lines, whose values feed checks.")
    section_start: str | None = setting(None, help="Rows are read only after a line with this pattern.")
    section_end: str | None = setting(None, help="A line with this pattern ends the section.")
    ignore: tuple[str, ...] = setting((), help="Patterns of lines that hold nothing to read, such as titles.")
    unmatched_lines: Literal["reject", "skip"] = setting(
        "reject", help="What becomes of any other line that no template takes; skip is for picking a few lines out."
    )

    def __post_init__(self) -> None:
        if self.detail is None:
            raise SettingError("A report layout needs a detail template.", "detail")
        _group_names(self.section_start or "", "section_start")
        _group_names(self.section_end or "", "section_end")
        for index, pattern in enumerate(self.ignore):
            _group_names(pattern, "ignore", index)
        carried = [name for template in self.carry for name in template.names]
        for index, template in enumerate(self.carry):
            if twice := set(template.names) & set(self.detail.names):
                raise SettingError(f"The detail already has a column {min(twice)!r}.", "carry", index)
            if template.also_detail and template.height > 1:
                raise SettingError("Only a template of one line can also be a detail.", "carry", index, "also_detail")
            for name in set(template.clears) - set(carried):
                raise SettingError(f"{name!r} is not carried. {nearest(name, carried)}", "carry", index, "clears")
        taken = {*self.detail.names, *carried}
        for index, footer in enumerate(self.footers):
            if footer.carry_up and (twice := taken.intersection(footer.names)):
                raise SettingError(f"The rows already have a column {min(twice)!r}.", "footers", index)
            taken.update(footer.names if footer.carry_up else ())
        super().__post_init__()


def _group_names(pattern: str, *place: str | int) -> list[str]:
    """List a pattern's named groups. Raises SettingError at `place` if it does not compile."""
    try:
        return list(UserPattern(pattern).names)
    except SettingError as error:
        raise error.within(*place) from None
