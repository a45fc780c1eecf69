"""Reads `fixed_width_text`: a record a line, and columns by character position."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from exports.common.counting import counted
from exports.common.errors import DataError
from processes.extract.contract import NOT_ONE_RECORD, RAW_LENGTH, TOO_LONG_FOR_TEXT, Chunk, Limits, Source, Summary
from processes.extract.decoding import INVALID, wrong_encoding_reason
from processes.extract.fixed_text.moved_columns import moved_lines
from processes.extract.fixed_text.settings import FixedTextSettings
from processes.extract.fixed_width import numbers
from processes.extract.fixed_width.column import Column
from processes.extract.fixed_width.numbers import Decoded, Mask
from processes.extract.fixed_width.records import ChunkBuilder
from processes.extract.fixed_width.strings import DEFAULT_PADDING, unpadded
from processes.extract.header_finding import check_titles
from processes.extract.headers import SAMPLE_ROWS, WHITESPACE, check_order, check_width, clean, fold
from processes.extract.text_lines import Line, numbered_lines, shown, without_form_feeds

BLOCK_CHARACTERS = 2 * 1024**2
RULE = re.compile(r"[-=]{3}[-=+ ]*")
# A file's only line is many records if it is so long, and so many times as long as the columns reach.
LONG_LINE, MANY_RECORDS = 900, 4
# Text that was copied from a web page or a mail is filled up with no-break spaces.
WIDE_PADDING = DEFAULT_PADDING + "\N{NO-BREAK SPACE}"


def read(source: Source, layout: FixedTextSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    check_width(len(layout.columns), limits)
    may_have_margin = all(column.offset for column in layout.columns.values())
    lines = without_form_feeds(numbered_lines(source, layout, limits), may_have_margin)
    lines = _records(_below_header(lines, layout, summary), layout, summary)
    if isinstance(layout.num_trailer_lines, int) and layout.num_trailer_lines:
        lines = _above_trailer(lines, layout.num_trailer_lines, summary)
    yield from ChunkBuilder(source.name, layout, summary, limits).chunks(_blocks(lines, layout))


def _below_header(lines: Iterator[Line], layout: FixedTextSettings, summary: Summary) -> Iterator[Line]:
    """Skip the header's lines. With auto, they end at the line that names most columns, or its underline."""
    count = layout.num_header_lines or 0
    first = list(islice(lines, SAMPLE_ROWS if count else 2))
    reach = max(column.end for column in layout.columns.values())
    if len(first) == 1 and len(first[0][1]) > max(LONG_LINE, MANY_RECORDS * reach) and first[0][1][reach:].strip():
        raise DataError(
            f"The file is one line of {len(first[0][1]):,} characters. If its records have no line ends, "
            "set `record_type` to fixed_width_binary, and give their `record_width`."
        )
    lines = chain(first, lines)
    for _, text in first if count == "auto" else first[: count or 1]:
        _check_order(text, layout)
    if count == "auto":
        count = next((number for number, text in first if _names_columns(text, layout)), 0)
        cells = [[clean(text[each.offset : each.end]) for each in layout.columns.values()] for _, text in first]
        places = [f"Line {number}" for number, _ in first]
        check_titles(cells[: max(count - 1, 0)], places, cells[count:], is_header_sure=True, least_filled=2)
        # A header is often underlined.
        count += 0 < count < len(first) and set(first[count][1]) - {" ", "+"} in ({"-"}, {"="})
    summary.header_lines = [shown(text) for _, text in first[:count]]
    summary.skipped += sum(1 for _ in islice(lines, count))
    return lines


def _check_order(text: str, layout: FixedTextSettings) -> None:
    """Refuse a line that holds the columns' names and nothing else, in another order than their offsets have."""
    names = sorted(layout.columns, key=lambda name: layout.columns[name].offset)
    for words in (text.split(), re.split(r"\s\s+", text.strip())):
        if sorted(map(fold, words)) == sorted(map(fold, names)):
            check_order(words, names, "columns")


def _names_columns(text: str, layout: FixedTextSettings) -> bool:
    named = sum(fold(text[column.offset : column.end]) == fold(name) for name, column in layout.columns.items())
    return 2 * named >= len(layout.columns)


def _records(lines: Iterator[Line], layout: FixedTextSettings, summary: Summary) -> Iterator[Line]:
    """Leave out comments, rules and blank lines. In a file of one column, a blank between rows has no value."""
    skips, prefix = layout.skip_blank_lines, layout.comment_prefix
    keeps_inner = skips is None and len(layout.columns) == 1
    rule_starts = ("-", "=") if len(layout.columns) > 1 else ()
    blanks, last = 0, 0
    for line in lines:
        number, text = line
        if (prefix and text.startswith(prefix)) or (text[:1] in rule_starts and RULE.fullmatch(text)):
            summary.skipped += 1
        elif skips is not False and not text[-1:].isalnum() and not text.lstrip(WHITESPACE):
            summary.skipped += 1
            blanks += 1
        else:
            if blanks and keeps_inner and last:
                summary.skipped -= blanks
                yield from ((blank, "") for blank in range(number - blanks, number))
            blanks, last = 0, number
            yield line


def _above_trailer(lines: Iterator[Line], count: int, summary: Summary) -> Iterator[Line]:
    """Hold back the last `count` lines, for the summary."""
    held = deque(islice(lines, count))
    for line in lines:
        held.append(line)
        yield held.popleft()
    summary.trailer_lines += [shown(text) for _, text in held]
    summary.skipped += len(held)


def _blocks(lines: Iterator[Line], layout: FixedTextSettings) -> Iterator["TextRecords"]:
    """Group the lines into blocks, at least one."""
    least = 32 + 4 * len(layout.columns)
    positions: list[int] = []
    texts: list[str] = []
    size = 0
    for number, text in lines:
        positions.append(number)
        texts.append(text)
        size += len(text) + least
        if size > BLOCK_CHARACTERS:
            yield TextRecords(texts, np.array(positions, np.int64), layout)
            positions, texts, size = [], [], 0
    yield TextRecords(texts, np.array(positions, np.int64), layout)


@dataclass(frozen=True)
class TextRecords:
    """A block of lines, as the `Records` that a ChunkBuilder takes."""

    lines: list[str]
    positions: NDArray[np.int64]
    layout: FixedTextSettings
    unit = "line"
    is_cut_short = False

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, which: slice | Mask) -> "TextRecords":
        lines = self.lines[which] if isinstance(which, slice) else list(compress(self.lines, which))
        return TextRecords(lines, self.positions[which], self.layout)

    def moved(self, shifts: NDArray[np.int64]) -> "TextRecords":
        lines = [line[shift:] for line, shift in zip(self.lines, shifts.tolist(), strict=True)]
        return TextRecords(lines, self.positions, self.layout)

    @cached_property
    def _is_ascii(self) -> bool:
        return all(map(str.isascii, self.lines))

    @cached_property
    def _array(self) -> pa.Array:
        return pa.array(self.lines, pa.binary()) if self._is_ascii else pa.array(map(shown, self.lines), pa.string())

    def decode(self, column: Column) -> Decoded:
        if self._is_ascii:
            texts = pc.binary_slice(self._array, column.offset, column.end).view(pa.string())
        else:
            texts = pc.utf8_slice_codeunits(self._array, column.offset, column.end)
        usual, own = DEFAULT_PADDING if self._is_ascii else WIDE_PADDING, self.layout.padding_character
        if column.data_type == "string":
            return unpadded(texts, usual if own is None else own), np.zeros(len(self), bool)
        if column.data_type == "printed_decimal":
            return numbers.printed(unpadded(texts, usual).to_pylist(), column)
        stored = "".join(text.ljust(column.width) for text in texts.to_pylist()).encode("ascii", "replace")
        return numbers.zoned(np.frombuffer(stored, np.uint8).reshape(-1, column.width), column, is_ascii=True)

    def reason(self, index: int, column: Column) -> str:
        value = self.text(index)[column.offset : column.end]
        kind = column.data_type.replace("_", " ")
        return (
            f"{value[:80]!r} is no {kind} of {counted(column.decimals, 'place')}. "
            "Check the column's offset and data_type."
        )

    def faults(self) -> dict[int, str]:
        suspects = [] if self._is_ascii else enumerate(self.lines)
        return {index: wrong_encoding_reason(self.layout) for index, line in suspects if INVALID in line}

    def misfits(self, columns: Mapping[str, Column]) -> dict[int, str]:
        return moved_lines(self.lines, columns.values(), self.layout.padding_character)

    def raw(self, index: int) -> str:
        return self.text(index)[:RAW_LENGTH]

    def rewritten(self, raw: str) -> "TextRecords":
        if len(self.lines[0]) > RAW_LENGTH:
            raise DataError(TOO_LONG_FOR_TEXT)
        if "\n" in raw or "\r" in raw or not raw.strip():
            raise DataError(NOT_ONE_RECORD)
        return TextRecords([raw], self.positions, self.layout)

    def text(self, index: int) -> str:
        return shown(self.lines[index])
