"""The settings that binary and text files of fixed-width records share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from exports.common.errors import SettingError
from exports.common.shapes import NUMBER, nearest, setting
from processes.extract.settings import TextSettings

MAX_DIGITS = 38
INTEGER_WIDTHS = (1, 2, 4, *range(8, 17))

DataType = Literal[
    "string", "integer", "unsigned_integer", "float", "ibm_float", "packed_decimal", "zoned_decimal", "printed_decimal"
]
SignFormat = Literal["trailing", "leading", "trailing_separate", "leading_separate"]


@dataclass(frozen=True, kw_only=True)
class Column:
    """Where a value stands in a fixed-width record, and how it is stored."""

    offset: int = setting(minimum=0, help="Where the column starts in the record, counted from 0.")
    width: int = setting(minimum=1, help="How many bytes it takes, or characters in a text file.")
    data_type: DataType = setting("string", help="How the value is stored.")
    decimals: int = setting(0, minimum=-37, maximum=MAX_DIGITS, help="Implied decimal places: 2 reads 12345 as 123.45.")
    sign_format: SignFormat = setting("trailing", help="Where a zoned decimal keeps its sign.")
    depends_on: str | None = setting(None, help="The column that counts how many occurrences of a table are in use.")
    occurrence: int = setting(1, minimum=1, help="Which occurrence this is; it is null where the count is lower.")
    null_if_invalid: bool = setting(False, help="Read as null what is no valid number, for bytes with several uses.")

    def __post_init__(self) -> None:
        kind = self.data_type
        if kind.endswith("integer") and self.width not in INTEGER_WIDTHS:
            raise SettingError(f"An integer is 1, 2, 4 or 8 (up to 16) bytes wide, not {self.width}.", "width")
        if kind.endswith("float") and self.width not in (4, 8):
            raise SettingError(f"A float is 4 or 8 bytes wide, not {self.width}.", "width")
        if self.decimals and kind in ("string", "float", "ibm_float"):
            raise SettingError(f"A {kind} has no implied decimals. Choose a decimal or integer data_type.", "decimals")
        if self.sign_format != "trailing" and kind != "zoned_decimal":
            raise SettingError("Only a zoned_decimal has a choice of sign.", "sign_format")
        # An even number of packed digits has a spare half byte in front.
        most = MAX_DIGITS + (kind == "packed_decimal")
        if kind in ("packed_decimal", "zoned_decimal") and not 1 <= self.digits <= most:
            raise SettingError(f"A decimal has 1 to {MAX_DIGITS} digits, but this width holds {self.digits}.", "width")

    @property
    def end(self) -> int:
        return self.offset + self.width

    @property
    def digits(self) -> int:
        """The most digits that the width has room for."""
        if self.data_type == "packed_decimal":
            return 2 * self.width - 1
        if self.data_type.endswith("integer"):
            return len(str(256**self.width - 1))
        return self.width - self.sign_format.endswith("separate")


@dataclass(frozen=True, kw_only=True)
class ControlRecord:
    """A header or trailer record, whose values go to checks and not into the rows."""

    columns: Mapping[str, Column] = setting({}, help="The values to read from this record, by name.")


@dataclass(frozen=True, kw_only=True)
class FixedWidthSettings(TextSettings):
    padding_character: str | None = setting(None, help="Stripped from both ends of text; spaces and NULs if not set.")
    columns: Mapping[str, Column] = setting({}, help="Each column's name, position and data type.")
    select: Mapping[str, str | tuple[str, ...]] = setting(
        {}, help="Read only the records whose columns have these values."
    )
    header: ControlRecord | None = setting(None, help="The first record, if it is no row.")
    trailer: ControlRecord | None = setting(None, help="The last record, if it is no row.")

    def __post_init__(self) -> None:
        if not self.columns:
            raise SettingError("A fixed-width layout needs at least one column.", "columns")
        for name, choices in self.select.items():
            if name not in self.columns:
                raise SettingError(f"There is no such column. {nearest(name, self.columns)}", "select", name)
            for choice in [choices] if isinstance(choices, str) else choices:
                if self.columns[name].data_type != "string" and not NUMBER.fullmatch(choice):
                    raise SettingError(f"The column holds numbers, and {choice!r} is none.", "select", name)
        self._check_columns(self.columns, "columns")
        for key, record in (("header", self.header), ("trailer", self.trailer)):
            if record:
                self._check_columns(record.columns, key, "columns")
        super().__post_init__()

    def _check_columns(self, columns: Mapping[str, Column], *place: str) -> None:
        for name, column in columns.items():
            self._check_column(column, *place, name)
            if column.depends_on is not None:
                count = columns.get(column.depends_on)
                if count is None or count.depends_on or count.decimals or count.data_type.endswith(("string", "float")):
                    reason = "Name a whole-number column that depends on no other."
                    raise SettingError(reason, *place, name, "depends_on")

    def _check_column(self, column: Column, *place: str) -> None:
        """Refuse a column that this kind of file cannot hold."""
        raise NotImplementedError
