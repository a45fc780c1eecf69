"""A declared column: its type, and how its text is spelled."""

import re
import zoneinfo
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from exports.common.errors import SettingError
from exports.common.shapes import setting

if TYPE_CHECKING:
    import pyarrow as pa

FieldType = Literal["text", "integer", "decimal", "float", "boolean", "date", "datetime", "time"]
NUMBERS = ("integer", "decimal", "float")
TEMPORAL_TYPES = ("date", "datetime", "time")
DATED_TYPES = ("date", "datetime")
ROUNDED_TYPES = ("integer", "decimal", "datetime", "time")
MAX_PRECISION = 38
DEFAULT_SCALE = 2
DIRECTIVES = "YymdbBaAjHIMSfpz%"
# Staged rows carry these two beside the users' columns: the index of their file, and their line or offset in it.
FILE = "__file_index"
POSITION = "__position"
TYPES_OF_KEY = {
    "scale": ("decimal",),
    "precision": ("decimal",),
    "decimal_separator": NUMBERS,
    "negative_mark": NUMBERS,
    "format": TEMPORAL_TYPES,
    "first_year": DATED_TYPES,
    "language": DATED_TYPES,
    "timezone": ("datetime",),
    "round": ROUNDED_TYPES,
}


@dataclass(frozen=True, kw_only=True)
class Field:
    """A declared column. Its settings say how the file spells a value, and which type the value gets."""

    shorthand: ClassVar[str] = "type"

    # None becomes text below. With "text" as the default, a dumped layout would leave the type out.
    type: FieldType = setting(None, help="A value converts to this type exactly, or its row is rejected.")
    source: str | None = setting(None, help="The column's name in the file, where it differs from the field's.")
    required: bool = setting(False, help="Reject a row that has no value here.")
    optional: bool = setting(False, help="A file may lack this column, and its rows then have no value here.")
    scale: int | None = setting(
        None, help="Digits after the decimal mark; 2 if empty.", minimum=0, maximum=MAX_PRECISION, only=("decimal",)
    )
    precision: int | None = setting(
        None, help="Digits in all; 38 if empty.", minimum=1, maximum=MAX_PRECISION, only=("decimal",)
    )
    decimal_separator: Literal[".", ","] | None = setting(
        None, help="The decimal mark, which settles what 1,234 means.", only=NUMBERS
    )
    negative_mark: Literal["DR", "CR"] | None = setting(
        None, help="Which of the marks DR and CR makes an amount negative.", only=NUMBERS
    )
    format: str | None = setting(
        None, help="The spelling, such as %d/%m/%Y, which settles what 03/04/2026 means.", only=TEMPORAL_TYPES
    )
    first_year: int | None = setting(
        None,
        help="The earliest year that two digits can mean: with 1930, 68 is 1968 and 29 is 2029.",
        minimum=1,
        maximum=9900,
        only=DATED_TYPES,
    )
    language: str | None = setting(
        None, help="The language of month names, such as de or fr; English if empty.", only=DATED_TYPES
    )
    timezone: str | None = setting(
        None, help="The zone of times that name none, such as Europe/Berlin or UTC.", only=("datetime",)
    )
    round: bool = setting(
        False, help="Round a value that has more decimal places than fit, and keep its row.", only=ROUNDED_TYPES
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "type", self.type or "text")
        for key, types in TYPES_OF_KEY.items():
            value = getattr(self, key)
            if value is not None and value is not False and self.type not in types:
                raise SettingError(f"This is for {' or '.join(types)} fields, not for {self.type}.", key)
        if self.type == "decimal" and self.places > self.digits:
            raise SettingError(f"A scale of {self.places} does not fit in a precision of {self.digits}.", "scale")
        if self.format is not None:
            _check_format(self.format, self.type)
        if self.language is not None:
            _check_language(self.language)
        if self.timezone is not None:
            try:
                zoneinfo.ZoneInfo(self.timezone)
            except (KeyError, ValueError, OSError):
                reason = f"{self.timezone!r} is not a time zone. Use a name like Europe/Berlin or UTC."
                raise SettingError(reason, "timezone") from None

    @property
    def digits(self) -> int:
        return self.precision or MAX_PRECISION

    @property
    def places(self) -> int:
        return min(DEFAULT_SCALE, self.digits) if self.scale is None else self.scale

    @property
    def arrow_type(self) -> "pa.DataType":
        import pyarrow as pa

        if self.type == "decimal":
            return pa.decimal128(self.digits, self.places)
        if self.type == "datetime":
            return pa.timestamp("us", self.timezone)
        return {
            "text": pa.string(),
            "integer": pa.int64(),
            "float": pa.float64(),
            "boolean": pa.bool_(),
            "date": pa.date32(),
            "time": pa.time64("us"),
        }[self.type]


def expand_format(spelling: str) -> str:
    """Write out C's abbreviations in a date format, such as %F for %Y-%m-%d."""
    longhand = {"F": "%Y-%m-%d", "T": "%H:%M:%S", "R": "%H:%M", "D": "%m/%d/%y", "e": "%d", "h": "%b"}
    return re.sub(r"%-?(.)", lambda found: longhand.get(found[1], f"%{found[1]}"), spelling)


def _check_language(code: str) -> None:
    from babel import Locale, UnknownLocaleError

    try:
        Locale.parse(code.replace("-", "_"))
    except (ValueError, UnknownLocaleError):
        raise SettingError(f"{code!r} is not a language. Use a code like de, fr or pt-BR.", "language") from None


def _check_format(spelling: str, field_type: str) -> None:
    """Refuse a format that has an unknown directive, or too few to give a value of the type."""
    used = [letter for letter in re.findall(r"%(.?)", expand_format(spelling)) if letter != "%"]
    for letter in used:
        if not letter or letter not in DIRECTIVES:
            choices = " ".join(f"%{known}" for known in DIRECTIVES[:-1])
            raise SettingError(f"%{letter} is not known. Choose from: {choices}.", "format")
        if used.count(letter) > 1:
            raise SettingError(f"%{letter} stands in the format twice. %m is the month, %M the minute.", "format")
    if field_type == "time" and not set(used) & set("HI"):
        raise SettingError("The format needs an hour, as in %H:%M:%S.", "format")
    if field_type != "time" and not (set(used) & set("Yy") and set(used) & set("mbBj")):
        raise SettingError("The format needs a year and a month, as in %d/%m/%Y.", "format")
    if "I" in used and "p" not in used:
        raise SettingError("%I counts to 12, so it needs %p for AM or PM. %H counts to 23.", "format")
