"""The groups of settings that record types share. A record type's own settings inherit those that apply to it."""

import codecs
import dataclasses
import re
from dataclasses import dataclass
from typing import Literal, TypeVar

from exports.common.errors import SettingError
from exports.common.shapes import setting
from processes.extract import german_ebcdic
from processes.extract.field import FILE, POSITION, Field

S = TypeVar("S", bound="CommonSettings")


@dataclass(frozen=True, kw_only=True)
class CommonSettings:
    """The settings of every record type: which columns are kept, and how their values are tidied and typed."""

    trim_whitespace: bool = setting(False, help="Remove whitespace from both ends of each value.")
    null_strings: tuple[str, ...] = setting((), help="Values that mean null, such as N/A.")
    empty_as_null: bool | None = setting(
        None, help="Read empty text as null; if unset, yes in text files and workbooks."
    )
    include_columns: tuple[str, ...] = setting((), help="Keep only these columns.")
    exclude_columns: tuple[str, ...] = setting((), help="Leave these columns out.")
    fields: dict[str, Field] = setting({}, help="Types, by column name; other columns stay as they are read.")

    def __post_init__(self) -> None:
        if self.include_columns and self.exclude_columns:
            raise SettingError("Give include_columns or exclude_columns, not both.", "exclude_columns")
        for name in self.fields.keys() & {"", FILE, POSITION}:
            raise SettingError(f"A field cannot be called {name!r}. Name it otherwise, and set its `source`.", "fields")

    def narrowed_to(self, shape: type[S]) -> S:
        """Pick one record type's settings out of a layout. Raises SettingError if they break that type's rules."""
        return shape(**{field.name: getattr(self, field.name) for field in dataclasses.fields(shape)})


@dataclass(frozen=True, kw_only=True)
class TextSettings(CommonSettings):
    """The settings of files whose text is in an encoding that they do not state."""

    encoding: str = setting("utf-8", help="The character set, such as utf-8, windows-1252 or cp037.")
    replace_invalid_characters: bool = setting(
        False, help="Put U+FFFD for bytes that are not in the encoding, and keep the record."
    )

    def __post_init__(self) -> None:
        codec_name(self.encoding)
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class PresentedSettings(CommonSettings):
    """The settings of files in which a value may mean more than is stored for it."""

    as_stored: bool = setting(
        False,
        help="Take each value as the file stores it, with no regard to cell formats, merged cells, escapes such as "
        "\\N, or the objects around a record.",
    )


@dataclass(frozen=True, kw_only=True)
class NestedSettings(CommonSettings):
    """The settings of files whose records may lie deep within them."""

    records_path: str | None = setting(
        None, help="The keys or elements that lead to the records, such as data.items or Orders.Order."
    )


@dataclass(frozen=True, kw_only=True)
class TotalRowSettings(CommonSettings):
    """The settings of files that people make and join, so that totals or a second header may stand among the rows."""

    total_rows: Literal["reject", "skip", "keep"] = setting(
        "reject", help="What becomes of subtotals and totals; skip leaves them out once their sums are checked."
    )


@dataclass(frozen=True, kw_only=True)
class LineSettings(TotalRowSettings):
    """The settings of files whose rows stand one below another, between header and trailer lines."""

    num_header_lines: int | Literal["auto"] | None = setting(
        None,
        label="Header lines",
        help="Lines above the rows, of which the last names the columns; auto finds the header below any titles.",
        minimum=0,
    )
    num_trailer_lines: int | Literal["auto"] | None = setting(
        None,
        label="Trailer lines",
        help="Lines at the end that are kept out of the rows and given to checks; auto takes any notice there.",
        minimum=0,
        maximum=10_000,
    )
    skip_blank_lines: bool | None = setting(
        None, help="Skip lines with no values; if unset, yes, except in a file of one column."
    )


@dataclass(frozen=True, kw_only=True)
class TableSettings(LineSettings, PresentedSettings):
    """The settings of files whose header names the columns."""

    headers: tuple[str | None, ...] = setting((), help="Column names, left to right; an empty name drops its column.")
    header_rows: int | None = setting(
        None, minimum=1, maximum=2, help="How many rows make up the names; if empty, two where the header shows that."
    )


@dataclass(frozen=True, kw_only=True)
class TextLineSettings(LineSettings, TextSettings):
    """The settings of text files whose records are lines."""

    comment_prefix: str | None = setting(None, help="Lines that start with this are skipped.")


def codec_name(encoding: str) -> str:
    """Give Python's name for an encoding, which may be called as Java does. Raises SettingError if it is none."""
    code_page = re.fullmatch(r"(?:x-)?(?:ibm|cp)[-_]?0*(\d+)", encoding, re.IGNORECASE)
    name = f"cp{code_page[1]:0>3}" if code_page else encoding
    try:
        try:
            codecs.lookup(name)
        except LookupError:
            import ebcdic  # noqa: F401  (registers more code pages, such as cp1047)
        # Raises for codecs that are no character sets, such as base64.
        "a".encode(name).decode(name, "replace")
        found = codecs.lookup(name).name
    except (LookupError, ValueError):
        reason = f"{encoding!r} is not an encoding. Usual ones are utf-8, utf-16, windows-1252 and cp037."
        raise SettingError(reason, "encoding") from None
    return german_ebcdic.NAME if found == "cp273" else found
