"""The settings that binary and text files of fixed-width records share."""

from collections.abc import Mapping
from dataclasses import dataclass

from exports.common.errors import SettingError
from exports.common.shapes import NUMBER, nearest, setting
from processes.extract.fixed_width.column import Column, Conditions, values_of
from processes.extract.other_records import OtherRecordSettings


@dataclass(frozen=True, kw_only=True)
class FixedWidthSettings(OtherRecordSettings):
    padding_character: str | None = setting(None, help="Stripped from both ends of text; spaces and NULs if not set.")
    columns: Mapping[str, Column] = setting({}, help="Each column's name, position and data type.")

    def __post_init__(self) -> None:
        if not self.columns:
            raise SettingError("A fixed-width layout needs at least one column.", "columns")
        self.check_other_records("columns", list(self.columns))
        for place, conditions in self.selections():
            _check_conditions(conditions, self.columns, *place)
        self._check_columns(self.columns, "columns")
        for place, record in self.other_records():
            self._check_columns(record.columns, *place, "columns")
        super().__post_init__()

    def _check_columns(self, columns: Mapping[str, Column], *place: str | int) -> None:
        above = set()
        for name, column in columns.items():
            self._check_column(column, *place, name)
            _check_conditions(column.when, columns, *place, name, "when")
            for other in column.needs:
                key = "depends_on" if other == column.depends_on else "moved_by" if other in column.moved_by else "when"
                if key != "when" and not (other in columns and columns[other].is_whole_number):
                    raise SettingError("Name a whole-number column.", *place, name, key)
                if columns[other].needs and other not in above:
                    raise SettingError(
                        f"{other!r} goes by another column too, so it must come first.", *place, name, key
                    )
            above.add(name)

    def _check_column(self, column: Column, *place: str | int) -> None:
        """Refuse a column that this kind of file cannot hold."""
        raise NotImplementedError


def _check_conditions(conditions: Conditions, columns: Mapping[str, Column], *place: str | int) -> None:
    for name, choices in conditions.items():
        if name not in columns:
            raise SettingError(f"There is no such column. {nearest(name, columns)}", *place, name)
        for choice in values_of(choices):
            if columns[name].data_type != "string" and not NUMBER.fullmatch(choice):
                raise SettingError(f"The column holds numbers, and {choice!r} is none.", *place, name)
