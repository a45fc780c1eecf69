"""The settings of `fixed_width_binary` layouts."""

from dataclasses import dataclass
from typing import Literal

from exports.common.errors import SettingError
from exports.common.shapes import setting
from processes.extract.fixed_width.settings import Column, FixedWidthSettings


@dataclass(frozen=True, kw_only=True)
class FramingSettings:
    """The settings that say where one record ends and the next starts."""

    record_width: int | None = setting(
        None, minimum=1, help="The bytes in a record; for variable-length records, the most there may be."
    )
    record_format: Literal["fixed", "variable", "variable_blocked"] = setting(
        "fixed", help="Whether each record, and also each block of records, has a 4-byte length in front."
    )
    length_includes_prefix: bool = setting(True, help="Whether that length counts its own 4 bytes.")
    length_endianness: Literal["big", "little"] = setting("big", help="The byte order of that length.")


@dataclass(frozen=True, kw_only=True)
class BinarySettings(FramingSettings, FixedWidthSettings):
    endianness: Literal["big", "little"] = setting("big", help="The byte order of numbers.")

    def __post_init__(self) -> None:
        if self.columns and self.record_format == "fixed" and self.record_width is None:
            raise SettingError("This key is required.", "record_width")
        super().__post_init__()

    def _check_column(self, column: Column, *place: str) -> None:
        # A variable-length header may well be longer than any row.
        width = self.record_width if place[0] == "columns" or self.record_format == "fixed" else None
        if width is not None and column.end > width:
            raise SettingError(f"It ends at byte {column.end}, past the record_width of {width}.", *place)
