"""The settings of `delimited` layouts."""

import re
from dataclasses import dataclass
from typing import Literal

from exports.common.errors import SettingError
from exports.common.shapes import setting
from processes.extract.other_records import OtherRecordSettings
from processes.extract.settings import TableSettings, TextLineSettings


@dataclass(frozen=True, kw_only=True)
class DelimitedSettings(TableSettings, TextLineSettings, OtherRecordSettings):
    field_delimiter: str | None = setting(
        None, help="What separates fields (\\t is a tab); if empty, the first records decide."
    )
    record_delimiter: str | None = setting(
        None, help="One or two characters that end a record; if empty, any line end."
    )
    field_optionally_enclosed_by: str | None = setting(
        '"', label="Quote", help="The quote around fields that hold delimiters; empty for none."
    )
    escape: str | None = setting(
        None, help="A character that makes the next one literal; a doubled quote always works."
    )
    record_suffix: str | None = setting(
        None, help="Text that may end a record and is no part of its last field, such as /."
    )
    trust_quotes: bool = setting(
        False, help="A quoted field may hold line ends even where each of its lines looks like a whole record."
    )
    short_rows: Literal["reject", "pad"] = setting(
        "reject", help="What becomes of a row that lacks its last fields; pad reads them as empty."
    )
    long_rows: Literal["reject", "join"] = setting(
        "reject", help="What becomes of a row with too many fields; join keeps the rest of it in the last column."
    )
    continuation_prefix: str | None = setting(
        None, help="A line that starts with this, such as 88, in BAI2, has further fields of the record above."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.continuation_prefix and not self.select:
            raise SettingError(
                "This is for files of several types of records. Set `select` too.", "continuation_prefix"
            )
        self.check_other_records("headers", list(filter(None, self.headers)))
        if self.trailer and self.num_trailer_lines == "auto":
            raise SettingError("With a `trailer` record, give the number of lines below it.", "num_trailer_lines")
        quote, escape = unescaped(self.field_optionally_enclosed_by), unescaped(self.escape)
        between, after = unescaped(self.field_delimiter), unescaped(self.record_delimiter)
        for key, mark in (("field_optionally_enclosed_by", quote), ("escape", escape)):
            if len(mark) > 1 or mark in ("\r", "\n"):
                raise SettingError(f"Must be one character, and no line end, not {mark!r}.", key)
            if mark and (mark in between or mark in after):
                raise SettingError(f"{mark!r} is also part of a delimiter.", key)
        if len(after) > 2:
            raise SettingError(f"Must be one or two characters, not {after!r}.", "record_delimiter")
        if between and any(end in between or between in end for end in ([after] if after else "\r\n")):
            raise SettingError("The field delimiter and the record delimiter must differ.", "field_delimiter")


def unescaped(mark: str | None) -> str:
    r"""Give a mark as it stands in the file. A form cannot hold a tab or a line end, so people type \t or \x1f."""
    named = {r"\t": "\t", r"\n": "\n", r"\r": "\r", r"\0": "\0"}
    if mark and mark.lower() == "tab":
        return "\t"
    pattern = r"\\[tnr0]|\\x[0-9a-fA-F]{2}|\\u[0-9a-cA-C][0-9a-fA-F]{3}"
    return re.sub(pattern, lambda found: named.get(found[0]) or chr(int(found[0][2:], 16)), mark or "")
