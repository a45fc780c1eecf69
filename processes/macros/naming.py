"""Naming macros such as &[yyyy] and &[input.stem], in paths, table names, queries and mail."""

import calendar
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import PurePosixPath

from exports.common.endings import without_pgp
from exports.common.errors import SettingError
from exports.common.shapes import nearest
from processes.macros.parameters import Parameter

MACRO = re.compile(r"&\[(?P<macro>[^\]]*)\]")
TIMED = re.compile(r"(?P<part>[a-z_]+)(?:\.(?P<amount>[-+]?[0-9]{1,4})(?P<unit>[dmy]))?(?:\.(?P<format>.+))?", re.I)
TIME_PARTS: dict[str, Callable[[datetime], str]] = {
    "yyyy": lambda time: f"{time.year:04}",
    "yy": lambda time: f"{time:%y}",
    "mm": lambda time: f"{time:%m}",
    "dd": lambda time: f"{time:%d}",
    "hh": lambda time: f"{time:%H}",
    "mi": lambda time: f"{time:%M}",
    "ss": lambda time: f"{time:%S}",
    "qtr": lambda time: str((time.month + 2) // 3),
    "dayofyear": lambda time: f"{time:%j}",
    "isoyear": lambda time: str(time.isocalendar().year),
    "isoweek": lambda time: f"{time.isocalendar().week:02}",
    "isoday": lambda time: str(time.isoweekday()),
}
FORMAT_PARTS = {
    "yyyy": "%Y",
    "yy": "%y",
    "mmmm": "%B",
    "mmm": "%b",
    "mm": "%m",
    "dd": "%d",
    "hh": "%H",
    "mi": "%M",
    "ss": "%S",
}
INPUT_MACROS = frozenset({"input.name", "input.plain_name", "input.stem"})
PER_JOB_MACROS = INPUT_MACROS | {"job"}
BUSINESS_DATE = "business_date"
# Stands for every &[params.NAME] among the names that `macros_in` gives.
PARAMS = "params"
# And this for every &[group.COLUMN].
GROUP = "group"
# What a group with no value is called.
BLANK = "(blank)"
FIXED_MACROS = frozenset({"process", "project", PARAMS, GROUP})
NAMED_MACROS = PER_JOB_MACROS | FIXED_MACROS | {"run"}
NOT_IN_FILE_NAMES = re.compile(r'[/\\:*?"<>|\x00-\x1f]')
NOT_IN_SHEET_NAMES = re.compile(r"[/\\:*?\[\]]")
# A dot at the start hides a file or leaves its folder, ~$ marks a lock, and Windows drops a dot at the end.
AT_THE_ENDS = re.compile(r"^[.~]+|\.+$")
DEVICE = re.compile(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?= *(\.|$))")


@dataclass(frozen=True)
class MacroValues:
    time: datetime
    process: str = ""
    project: str = ""
    run: int = 0
    job: int = 0
    input: str = ""
    # None where it is the date of `time`.
    business_date: date | None = None
    # By their names in lower case.
    parameters: dict[str, Parameter] = field(default_factory=dict)

    @property
    def day(self) -> date:
        """The business date."""
        return self.business_date or self.time.date()

    def parameter(self, name: str) -> Parameter:
        if name not in self.parameters:
            raise SettingError(f"The parameter {name!r} has no value here. Only Run now, or a default, gives it one.")
        return self.parameters[name]

    def of_group(self, column: str) -> str:
        """With no group, it stands for them all."""
        return f"{{{column}}}"

    def value(self, macro: str) -> str:
        if parameter := parameter_in(macro):
            return self.parameter(parameter).text
        if column := group_column_in(macro):
            return self.of_group(column)
        input_path = PurePosixPath(self.input)
        named = {
            "process": self.process,
            "project": self.project,
            "run": str(self.run),
            "job": str(self.job),
            "input.name": input_path.name,
            "input.plain_name": without_pgp(input_path.name),
            "input.stem": PurePosixPath(re.sub(r"(?i)\.gz$", "", without_pgp(input_path.name))).stem,
        }
        name = macro.strip()
        return named[name.lower()] if name.lower() in named else _time_value(name, self.time, self.day)

    def in_text(self, text: str, escape: Callable[[str], str] = str) -> str:
        return MACRO.sub(lambda macro: escape(self.value(macro[1])), text)

    def in_path(self, path: str) -> str:
        """Fills in a path's macros. A value stays within one part of the path, whatever it holds."""
        return self.in_text(path, file_name_text)


@dataclass(frozen=True)
class GroupMacros(MacroValues):
    """The values for one group of a split export."""

    # By the columns' names in lower case.
    group: dict[str, str] = field(default_factory=dict)

    def of_group(self, column: str) -> str:
        return self.group[column] or BLANK

    def in_path(self, path: str) -> str:
        """A group's values come from the rows, so they are also kept from being `..`, a hidden file or a device."""
        tamed = {column: _as_file_name(text) for column, text in self.group.items()}
        return replace(self, group=tamed).in_text(path, file_name_text)


class _Examples(MacroValues):
    def parameter(self, name: str) -> Parameter:
        return Parameter("text", name)


def example_macros(process: str = "process", project: str = "project", input_name: str = "input.csv") -> MacroValues:
    """Gives values that stand in for a job's, for judging a definition before any has run."""
    return _Examples(datetime(2027, 11, 12, 13, 14, 15, tzinfo=UTC), process, project, 1, 1, input_name)


def file_name_text(value: str) -> str:
    return NOT_IN_FILE_NAMES.sub("_", value)


def sheet_name_text(value: str) -> str:
    return NOT_IN_SHEET_NAMES.sub("_", _printable(value)) or BLANK


def macros_in(text: str) -> set[str]:
    return {
        PARAMS if parameter_in(name) else GROUP if group_column_in(name) else name.strip().lower()
        for name in MACRO.findall(text)
    }


def group_column_in(macro: str) -> str:
    """Gives the column that a macro takes from a group, in lower case. It is empty for any other macro."""
    start, _, name = macro.strip().lower().partition(".")
    return name if start == GROUP else ""


def group_columns_in(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(group_column_in, MACRO.findall(text)))))


def without_group_columns(text: str) -> str:
    """Gives a name that stays the same when the columns in its &[group.COLUMN] macros are renamed."""
    return MACRO.sub(lambda macro: f"&[{GROUP}]" if group_column_in(macro[1]) else macro[0], text)


def parameter_in(macro: str) -> str:
    """Gives the name of the parameter that a macro stands for, in lower case. It is empty for any other macro."""
    start, _, name = macro.strip().lower().partition(".")
    return name if start == PARAMS else ""


def has_business_date(text: str) -> bool:
    return any(name.partition(".")[0] == BUSINESS_DATE for name in macros_in(text))


def is_macro(name: str) -> bool:
    try:
        example_macros().value(name)
    except SettingError:
        return False
    return True


def has_date_macros(text: str) -> bool:
    return bool(macros_in(text) - NAMED_MACROS)


def check_macros(text: str, *place: str | int) -> None:
    try:
        if "&[" in MACRO.sub("", text):
            raise SettingError("A macro that opens with &[ must close with ].")
        for macro in MACRO.findall(text):
            example_macros().value(macro)
    except SettingError as error:
        raise error.within(*place) from None


def _printable(value: str) -> str:
    return "".join(each if each.isprintable() else " " if each.isspace() else "_" for each in value).strip()


def _as_file_name(value: str) -> str:
    return DEVICE.sub(r"\1_", AT_THE_ENDS.sub(lambda found: "_" * len(found[0]), _printable(value)))


def _time_value(macro: str, time: datetime, business_date: date) -> str:
    found = TIMED.fullmatch(macro)
    part = found["part"].lower() if found else macro
    if part == BUSINESS_DATE:
        part, time = "date", datetime.combine(business_date, datetime.min.time())
    if not found or (part != "date" and (part not in TIME_PARTS or found["format"])):
        names = [*TIME_PARTS, "date", BUSINESS_DATE, *sorted(NAMED_MACROS - {PARAMS, GROUP})]
        names += [f"{PARAMS}.NAME", f"{GROUP}.COLUMN"]
        raise SettingError(f"&[{macro}] is not a macro. {nearest(macro, names)}")
    if found["amount"]:
        time = _shifted(time, int(found["amount"]), found["unit"].lower())
    return _formatted(time, found["format"] or "yyyy-MM-dd") if part == "date" else TIME_PARTS[part](time)


def _shifted(time: datetime, amount: int, unit: str) -> datetime:
    if unit == "d":
        return time + timedelta(days=amount)
    if unit == "y" and abs(amount) > 999:
        raise SettingError("A macro shifts by 999 years at most.")
    year, month = divmod(time.year * 12 + time.month - 1 + amount * (12 if unit == "y" else 1), 12)
    return time.replace(year=year, month=month + 1, day=min(time.day, calendar.monthrange(year, month + 1)[1]))


def _formatted(time: datetime, pattern: str) -> str:
    """Writes a time in a format of any letter case. As in Excel, mm is the minute beside an hour or a second."""
    pieces = re.findall("(?i)" + "|".join(FORMAT_PARTS) + "|.", pattern)
    parts = [piece.lower() for piece in pieces if piece.lower() in FORMAT_PARTS]
    text, index = "", 0
    for piece in pieces:
        part = piece.lower()
        if part in FORMAT_PARTS:
            is_minute = part == "mm" and (parts[index - 1 : index] == ["hh"] or parts[index + 1 : index + 2] == ["ss"])
            text += time.strftime(FORMAT_PARTS["mi" if is_minute else part])
            index += 1
        elif piece.isalpha() and piece != "T":
            raise SettingError(f"{pattern!r} is not a date format. Build it from yyyy, yy, MM, MMM, dd, HH, mm and ss.")
        else:
            text += piece
    return text
