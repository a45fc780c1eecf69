"""Arrow columns as the cells of a sheet."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from exports.common.rows import Rows
from exports.writers.columns import Column, columns_of, numbered_batches
from exports.writers.serials import DAY, LAST_DAY, NO_YEAR_10000, UNIX, days_and_times
from exports.writers.text import as_text, bytes_of, concatenated, joined, literal, utf16_length

EXACT_DIGITS = 15
CELL_CHARACTERS = 32_767
# Readers of a workbook round to the millisecond, which must not reach the next day.
LAST_MILLISECOND = DAY - 1000
# Excel counts a 29 February 1900 that never was, so the days before it are one less.
FIRST_TRUE_SERIAL = 61
MARKUP = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
# XML cannot hold these at all. Excel spells them _x0001_, and so a true "_x0001_" needs its underscore spelt too.
ESCAPES = {c: f"_x{ord(c):04X}_" for c in (*map(chr, range(32)), "\ufffe", "\uffff") if c not in "\t\n\r"}
LOOKS_ESCAPED = re.compile(f"_(?=x[0-9A-Fa-f]{{4}}[_{''.join(ESCAPES)}])")
PRINTABLE = bytes(range(32, 256)).replace(b"\xef", b"")


@dataclass(frozen=True)
class Cells:
    """One column's cells. Each row has a number, a text or neither. Numbers are held as the digits to store."""

    numbers: pa.Array | None = None
    texts: pa.Array | None = None
    boolean: bool = False

    def xml(self, style: int, start: str = "<c") -> list[pa.Array | str]:
        """Parts that run together as one <c> element a row. Cells need no address, as an empty one is written too."""
        start += f' s="{style}"' if style else ""
        kinds: list[list[pa.Array]] = []
        if self.numbers is not None:
            kinds.append([start + (' t="b"><v>' if self.boolean else "><v>"), self.numbers, "</v></c>"])
        if self.texts is not None:
            texts = self.texts
            data = bytes_of(texts)
            for character, entity in MARKUP.items():
                if character.encode() in data:
                    texts = pc.replace_substring(texts, character, entity)
            padded = b"\n" in data or len(bytes_of(pc.ascii_trim_whitespace(self.texts))) != len(data)
            opening = '<t xml:space="preserve">' if padded else "<t>"
            kinds.append([f'{start} t="inlineStr"><is>{opening}', texts, "</t></is></c>"])
        if len(kinds) == 1 and not kinds[0][1].null_count:
            return kinds[0]
        return [pc.coalesce(*(concatenated(*parts) for parts in kinds), literal(start + "/>"))]


class Converter:
    """Makes cells, and notes the values that Excel cannot hold as what they are."""

    def __init__(self, from_1904: bool = False) -> None:
        self.epoch = ((date(1904, 1, 1) if from_1904 else date(1899, 12, 30)) - UNIX).days
        self.from_1904 = from_1904
        self.notes: dict[str, None] = {}

    def cells(self, column: Column) -> Cells:
        values, kind = column.values, column.values.type
        if pa.types.is_boolean(kind):
            return Cells(values.cast(pa.int8()).cast(pa.string()), boolean=True)
        if pa.types.is_floating(kind):
            column.refuse_non_finite("Excel")
            return Cells(as_text(values))
        if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            return self._exact_numbers(column)
        if pa.types.is_temporal(kind):
            return self._serials(column)
        return Cells(texts=_texts(column))

    def _note(self, column: Column, what: str) -> None:
        self.notes[f"Column {column.name!r}: {what}"] = None

    def _exact_numbers(self, column: Column) -> Cells:
        """Makes cells of integers and decimals. Those past 15 digits become text."""
        text = as_text(column.values)
        if (pc.max(pc.binary_length(text)).as_py() or 0) <= EXACT_DIGITS:
            return Cells(text)
        has_point = getattr(column.values.type, "scale", 0) > 0
        digits = pc.replace_substring(pc.ascii_rtrim(text, "0"), ".", "") if has_point else text
        long = pc.greater(pc.binary_length(pc.ascii_ltrim(digits, "-0")), EXACT_DIGITS)
        if not long.true_count:
            return Cells(text)
        self._note(column, "numbers of more than 15 digits were written as text, because Excel would round them.")
        return _split(long, text, text)

    def _serials(self, column: Column) -> Cells:
        """Makes cells of dates and times, as days since the epoch. Those outside Excel's years become text."""
        values, kind = column.values, column.values.type
        if pa.types.is_date(kind):
            days, fraction = values.cast(pa.date32()).view(pa.int32()).fill_null(0).to_numpy(), None
        else:
            unit = pa.time64("us") if pa.types.is_time(kind) else pa.timestamp("us", kind.tz)
            microseconds = values.cast(unit).view(pa.int64()).fill_null(0).to_numpy()
            days, fraction = days_and_times(microseconds)
            if (fraction != microseconds % DAY).any():
                self._note(column, f"Excel {NO_YEAR_10000}")
            if (fraction % 1000).any():
                self._note(column, "Excel shows times to the millisecond, and these have finer digits.")
            fraction = np.minimum(fraction, LAST_MILLISECOND)
            if getattr(kind, "tz", None):
                self._note(column, "Excel has no time zones, so the times are in UTC.")
        whole, outside = days, np.zeros(1, bool)
        if not pa.types.is_time(kind):
            whole = days - self.epoch
            if not self.from_1904:
                whole = whole - (whole < FIRST_TRUE_SERIAL)
            outside = (whole < 1) | (days > LAST_DAY)
        nulls = values.is_null().to_numpy(zero_copy_only=False) if values.null_count else None
        numbers = pa.array(whole if fraction is None else whole + fraction / DAY, mask=nulls).cast(pa.string())
        if not outside.any():
            return Cells(numbers)
        year = 1904 if self.from_1904 else 1900
        self._note(column, f"dates before {year} were written as text, because Excel has none.")
        return _split(pa.array(outside), numbers, as_text(values))


def _split(is_text: pa.Array, numbers: pa.Array, texts: pa.Array) -> Cells:
    nothing = pa.scalar(None, pa.string())
    return Cells(pc.if_else(is_text, nothing, numbers), pc.if_else(is_text, texts, nothing))


def _texts(column: Column) -> pa.Array:
    """A column as text, with Excel's escapes for what XML cannot hold. Refuses text too long for a cell."""
    text = as_text(column.values)
    if (pc.max(pc.binary_length(text)).as_py() or 0) > CELL_CHARACTERS:
        length = utf16_length(text)
        column.refuse_any(pc.greater(length, CELL_CHARACTERS), "is longer than the 32,767 characters of an Excel cell.")
    data = bytes_of(text)
    if b"_x" in data and LOOKS_ESCAPED.search(data.decode()):
        text = pa.array([value and LOOKS_ESCAPED.sub("_x005F_", value) for value in text.to_pylist()], pa.string())
    if data.translate(None, PRINTABLE):
        for character, spelling in ESCAPES.items():
            if character.encode() in data:
                text = pc.replace_substring(text, character, spelling)
    return text


class RowStream:
    """Hands out the rows in runs of a wanted length, as the sheets have room for them."""

    def __init__(self, rows: Rows, converter: Converter) -> None:
        self.left = rows.count
        self.converter = converter
        self._batches = numbered_batches(rows)
        self._held: tuple[int, pa.RecordBatch] | None = None

    def take(self, count: int) -> Iterator[tuple[int, dict[str, Cells]]]:
        """Yields the number of rows in each part, and its cells by column."""
        while count > 0:
            before, batch = self._held or next(self._batches)
            self._held = (before + count, batch.slice(count)) if batch.num_rows > count else None
            batch = batch.slice(0, count)
            count -= batch.num_rows
            self.left -= batch.num_rows
            yield batch.num_rows, {column.name: self.converter.cells(column) for column in columns_of(batch, before)}

    def xml(self, first_row: int, count: int, places: Mapping[str, int], styles: Mapping[str, int]) -> Iterator[bytes]:
        """The next `count` rows as <row> elements. `places` gives each column's number in the sheet."""
        for length, cells in self.take(count):
            yield rows_xml(first_row, length, [(places[name], cells[name].xml(styles[name])) for name in places])
            first_row += length


def rows_xml(first_row: int, count: int, columns: Sequence[tuple[int, list[pa.Array | str]]]) -> bytes:
    """Joins the cells of numbered columns into <row> elements, with empty cells in the gaps."""
    parts: list[pa.Array | str] = [
        '<row r="',
        pa.array(np.arange(first_row, first_row + count)).cast(pa.string()),
        '">',
    ]
    previous = 0
    for place, cells in [*sorted(columns, key=lambda column: column[0]), (0, ["</row>"])]:
        for part in ("<c/>" * (place - previous - 1), *cells):
            if isinstance(part, str) and isinstance(parts[-1], str):
                parts[-1] += part
            else:
                parts.append(part)
        previous = place
    return bytes_of(joined(parts))


def heading(name: str) -> Cells:
    """The header cell for a column's name."""
    return Cells(texts=_texts(Column(name, pa.array([name], pa.string()), -1)))
