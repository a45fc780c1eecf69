"""The settings of `fixed_width_binary` layouts."""

from dataclasses import dataclass
from typing import Literal

from exports.common.errors import SettingError
from exports.common.shapes import setting
from processes.extract.fixed_width.column import Column
from processes.extract.fixed_width.settings import FixedWidthSettings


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
    length_column: str | None = setting(
        None, help="The column that tells a variable record's length, where no length stands in front of it."
    )
    length_times: int = setting(1, minimum=1, help="The record's bytes for each 1 in that column.")
    length_plus: int = setting(0, help="The record's bytes that this column does not count.")


@dataclass(frozen=True, kw_only=True)
class BinarySettings(FramingSettings, FixedWidthSettings):
    endianness: Literal["big", "little"] = setting("big", help="The byte order of numbers.")

    def __post_init__(self) -> None:
        if self.columns and self.record_format == "fixed" and self.record_width is None:
            raise SettingError("This key is required.", "record_width")
        if self.length_column is not None:
            column = self.columns.get(self.length_column)
            if column is None or not column.is_whole_number or column.needs:
                raise SettingError("Name a whole-number column that goes by no other.", "length_column")
            if self.record_format != "variable":
                raise SettingError("With a `length_column`, this must be variable.", "record_format")
        super().__post_init__()

    def _check_column(self, column: Column, *place: str | int) -> None:
        # A variable-length header may well be longer than any row.
        width = self.record_width if place[0] == "columns" or self.record_format == "fixed" else None
        if width is not None and column.end > width:
            raise SettingError(f"It ends at byte {column.end}, past the record_width of {width}.", *place)
