"""The settings of layouts that read PDF files."""

import re
from dataclasses import dataclass
from typing import Literal

from exports.common.errors import DataError, SettingError
from exports.common.shapes import SECRETS, setting
from processes.extract.settings import CommonSettings, TableSettings

_PAGE = r"([1-9][0-9]{0,8}|last(?:-[1-9][0-9]{0,8})?)"
PAGE_RANGE = re.compile(rf"{_PAGE}(?:(-){_PAGE}?)?")


class Password(str):
    """A `password` as it is written, which is all that shows of it, with the value that it stands for."""

    value = ""
    # Why it has none.
    fault = ""


@dataclass(frozen=True, kw_only=True)
class PdfSettings(CommonSettings):
    """Which pages of a PDF are read, and how it is opened."""

    pages: str | None = setting(None, help="The pages of a PDF to read, such as 2-5, 8 or 2-last; all if empty.")
    password: str | None = setting(
        None,
        help="The password of a PDF, as ${secrets.NAME}. One that is typed here moves into a secret.",
        fills=SECRETS,
    )

    def __post_init__(self) -> None:
        page_ranges(self.pages)
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class PrintedSettings(PdfSettings):
    """The settings by which a PDF is laid out as lines of text."""

    characters_per_inch: float | None = setting(
        None, minimum=2, maximum=200, help="How many offsets an inch of a PDF's page has; if empty, its font decides."
    )


@dataclass(frozen=True, kw_only=True)
class PdfTableSettings(PdfSettings, TableSettings):
    stray_text: Literal["reject", "skip"] = setting(
        "reject", help="What becomes of text that stands among a PDF's rows and is no row, such as a group's heading."
    )


def value_of(password: str | None) -> str | None:
    if isinstance(password, Password):
        if password.fault:
            raise DataError(f"The layout's `password` has no value. {password.fault}")
        return password.value
    # Without a server there are no secrets. The file may well open without one.
    return None if password and password.startswith("${secrets.") else password


def page_ranges(text: str | None) -> list[tuple[int, int]]:
    """Give the first and the last page of each range. The last page of the file is -1, and the one before it -2."""

    def number(page: str) -> int:
        return int(page[4:] or 0) - 1 if page.startswith("last") else int(page)

    ranges = []
    for part in (text or "1-").lower().replace(" ", "").replace("–", "-").split(","):
        if not (found := PAGE_RANGE.fullmatch(part)):
            raise SettingError(f"Expected pages such as 2-5, 8 or 2-last, but found {text!r}.", "pages")
        first = number(found[1])
        last = number(found[3] or "last") if found[2] else first
        if 0 < last < first:
            raise SettingError(f"{part!r} ends before it starts.", "pages")
        ranges.append((first, last))
    return ranges
