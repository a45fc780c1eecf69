"""Turns a column of cells into Arrow. Cells of one kind keep their type; a mix becomes text, and loses nothing."""

import builtins
from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import EllipsisType

import numpy as np
import pyarrow as pa

from processes.extract.excel.settings import ExcelSettings
from processes.extract.field import NUMBERS, Field, expand_format
from processes.extract.total_labels import any_label_of
from processes.extract.values.datetime_spelling import parse_datetime
from processes.extract.values.number_spelling import without_dust
from processes.extract.values.text import InvalidValue

# `...` stands for a formula with no saved result.
Cell = str | int | float | bool | date | time | timedelta | EllipsisType | None

# Past this, a float no longer tells one whole number from the next.
LARGEST_EXACT = 2**53
# Excel shows so many digits. Those behind them are the residue of binary arithmetic.
SHOWN_DIGITS = 15
CUT_FROM = 10**SHOWN_DIGITS
TYPES: list[tuple[set[type], pa.DataType]] = [
    ({int}, pa.int64()),
    ({int, float}, pa.float64()),
    ({bool}, pa.bool_()),
    ({date}, pa.date32()),
    ({date, datetime}, pa.timestamp("us")),
    ({time}, pa.time64("us")),
]


@dataclass
class CellColumn:
    """Converts one column of a sheet. It observes all cells first, so that every chunk has the same type."""

    layout: ExcelSettings
    declared: Field | None = None
    kinds: set[type] = field(default_factory=set)
    # Text that means null, and so does not make a column mixed.
    nulls: set[str] = field(default_factory=set)
    has_fractions: bool = False
    # Whether it has text other than that which means null and the labels of totals.
    has_text: bool = False

    def observe(self, cells: Sequence[Cell]) -> None:
        """Note the kinds of some of the column's cells."""
        kinds = set(map(type, cells)) - {type(None)}
        if str in kinds and not self.has_text:
            texts = {cell for cell in cells if type(cell) is str}
            if all(map(self._is_null, texts)):
                self.nulls |= texts
                kinds.remove(str)
            self.has_text = not all(self._is_null(text) or any_label_of(text) for text in texts)
        if kinds & {int, float} and not self.has_fractions:
            # The field is to see, as text, a number so long that its last digits may be lost.
            largest = CUT_FROM - 1 if self.declared and self.declared.type == "integer" else LARGEST_EXACT
            numbers = [cell for cell in cells if type(cell) is float or type(cell) is int]
            self.has_fractions = max(map(abs, numbers)) > largest or bool((np.array(numbers, float) % 1).any())
        self.kinds |= kinds

    @property
    def is_empty(self) -> bool:
        return not self.kinds and not any(map(str.strip, self.nulls))

    @property
    def type(self) -> pa.DataType:
        """The type that holds all cells observed. It is text where the declared field has to convert them."""
        kind = self._type_of(self.kinds)
        if self.declared and not (kind == self.declared.arrow_type or self._is_declared_date(kind)):
            return pa.string()
        return kind

    @property
    def type_without_totals(self) -> pa.DataType | None:
        """The type that the column would have but for the labels of totals in it, if that is another."""
        kind = self._type_of(self.kinds - {str})
        return None if self.has_text or self.declared or kind == self.type else kind

    def array(self, cells: Sequence[Cell]) -> pa.Array:
        kind = self.type
        if kind == pa.string():
            return pa.array(cells if self.kinds <= {str} else map(self._as_field_text, cells), kind)
        if self.nulls:
            cells = [None if type(cell) is str else cell for cell in cells]
        if kind == pa.timestamp("us"):
            cells = [datetime.combine(cell, time()) if type(cell) is date else cell for cell in cells]
        elif kind in (pa.int64(), pa.float64()):
            with suppress(pa.ArrowInvalid, OverflowError):
                return pa.array(cells, pa.float64()).cast(kind)
            # Arrow refuses an integer that is too long for a float.
            cells = [float(cell) if type(cell) is int else cell for cell in cells]
            return pa.array(cells, pa.float64()).cast(kind)
        return pa.array(cells, kind)

    def _type_of(self, kinds: Set[builtins.type]) -> pa.DataType:
        kinds = kinds - {EllipsisType}
        if kinds and kinds <= {int, float}:
            kinds = {float if self.has_fractions else int}
        return next((kind for holds, kind in TYPES if kinds and kinds <= holds), pa.string())

    def _is_declared_date(self, kind: pa.DataType) -> bool:
        return bool(self.declared and self.declared.type in ("date", "datetime") and pa.types.is_temporal(kind))

    def _is_null(self, text: str) -> bool:
        trimmed = text.strip() if self.layout.trim_whitespace else text
        return trimmed in self.layout.null_strings or (not trimmed and self.layout.empty_as_null is not False)

    def _as_field_text(self, cell: Cell) -> str | None:
        """Write a cell as the field's settings say that text is spelled, so that it has one reading."""
        declared, text = self.declared, as_text(cell)
        if declared is None or text is None or type(cell) is str or text in self.layout.null_strings:
            return text
        if (type(cell) is float or type(cell) is int) and declared.type in NUMBERS:
            return _as_number(cell, text, declared).replace(".", declared.decimal_separator or ".")
        if type(cell) is float and declared.type == "text" and not self.layout.as_stored and not _is_whole(cell):
            return _plain(f"{without_dust(cell, 6):.{SHOWN_DIGITS}g}")
        if declared.format and isinstance(cell, date | time):
            moment = cell if type(cell) is datetime else _as_datetime(cell)
            spelled = moment.strftime(expand_format(declared.format))
            with suppress(InvalidValue):
                if parse_datetime(spelled, declared) == parse_datetime(text, replace(declared, format=None)):
                    return spelled
        return text


def _as_number(cell: float, text: str, declared: Field) -> str:
    """Write a number for a field of numbers. 1.234 gets a fourth place, so that it cannot be a thousand."""
    if declared.type != "float" and abs(cell) >= CUT_FROM and (abs(cell) > LARGEST_EXACT or cell % 10 == 0):
        return f"{cell:.{SHOWN_DIGITS - 1}E}"
    if declared.type != "float" and len(text) > 12 and not _is_whole(cell):
        text = _plain(f"{without_dust(cell, declared.places if declared.type == 'decimal' else 0):.{SHOWN_DIGITS}g}")
    return text + "0" * (text[-4:-3] == ".")


def as_text(cell: Cell) -> str | None:
    """Write a cell as text. A whole number has no decimal places, and a formula with no result is "="."""
    if cell is None or type(cell) is str:
        return cell
    if cell is ...:
        return "="
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return str(int(cell)) if _is_whole(cell) else _plain(repr(cell))
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell < timedelta())}{hours:02}{str(rest)[1:]}"
    return str(cell)


def as_line(cells: Iterable[Cell]) -> str:
    """Join cells with commas, for a trailer. Nothing is quoted."""
    return ",".join(as_text(cell) or "" for cell in cells)


def as_record(cells: Iterable[Cell]) -> str:
    """Write cells as a record of CSV, for a reject, so that they can be told apart again."""
    texts = (as_text(cell) or "" for cell in cells)
    return ",".join('"' + text.replace('"', '""') + '"' if set(text) & set(',"\r\n') else text for text in texts)


def _is_whole(number: float) -> bool:
    return abs(number) <= LARGEST_EXACT and number % 1 == 0


def _plain(number: str) -> str:
    """Write a number without an exponent, unless that takes more digits than any decimal has."""
    plain = f"{Decimal(number):f}" if "e" in number else number
    return plain if len(plain) <= 40 else number


def _as_datetime(cell: date | time) -> datetime:
    return datetime.combine(date(2000, 1, 1), cell) if isinstance(cell, time) else datetime.combine(cell, time())
