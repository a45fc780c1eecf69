"""The settings of `fixed_width_text` layouts."""

from dataclasses import dataclass

from exports.common.errors import SettingError
from processes.extract.fixed_width.column import Column
from processes.extract.fixed_width.settings import FixedWidthSettings
from processes.extract.settings import TextLineSettings

TEXT_DATA_TYPES = ("string", "zoned_decimal", "printed_decimal")


@dataclass(frozen=True, kw_only=True)
class FixedTextSettings(FixedWidthSettings, TextLineSettings):
    def __post_init__(self) -> None:
        if self.num_trailer_lines == "auto":
            raise SettingError("A notice cannot be told from a fixed-width record. Give a number.", "num_trailer_lines")
        super().__post_init__()

    def _check_column(self, column: Column, *place: str | int) -> None:
        if column.data_type not in TEXT_DATA_TYPES:
            reason = f"A text file holds no {column.data_type}. Give the type under `fields`."
            raise SettingError(reason, *place, "data_type")
