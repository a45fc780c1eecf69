"""Finds the plain records in a window of whole lines, with numpy, and cuts their fields into Arrow columns.

Each line is judged as if a record started there, so a stray quote does not upset the lines after it.
A byte's *side* is the parity of the quotes before it. For a record that starts on one side, the delimiters
on that side are the real ones, and the quotes that leave that side are the opening ones.
"""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from processes.extract.delimited.dialect import Dialect
from processes.extract.values.text import as_one_value

Positions = NDArray[np.int64]
Mask = NDArray[np.bool_]
LF, CR, SPACE, DELETE = 10, 13, 32, 127
NO_POSITIONS: Positions = np.empty(0, np.int64)


@dataclass(frozen=True)
class RecordShape:
    """How many fields a record has. The last `spare` come from delimiters at the line's end, and hold nothing."""

    width: int
    spare: int = 0
    skips_blanks: bool = True
    # Records start with #, so a line that is one such word may be what is left of a record.
    has_hashes: bool = False
    # A record may lack its last fields.
    pads: bool = False
    # Records are of several types, which only the exact parser's caller tells apart.
    is_mixed: bool = False


class FastParser:
    """Parses one window.

    Its arrays have an entry a line: `plain` marks a sound record's first, `last` gives its last.
    """

    def __init__(self, window: bytes, dialect: Dialect, shape: RecordShape, longest: int) -> None:
        self._dialect = dialect
        self._shape = shape
        self.starts, self.ends, self.size = _lines(window, dialect)
        self.data = window[: self.size]
        self._bytes = np.frombuffer(self.data, np.uint8)
        self.last = np.arange(len(self.starts))
        self.plain = np.ones(len(self.starts), bool)
        self._quotes = _find(self.data, dialect.quote)
        self._delimiters = _find(self.data, dialect.delimiter)
        if len(self._quotes):
            self._follow_quotes()
        elif self._has_equal_lines():
            self._first = self.last * (shape.width - 1)
        else:
            self._first, count = _between(self._delimiters, self.starts, self.ends)
            self.plain &= count == shape.width - 1
        self._leave_out_irregular(longest)

    def columns(self, lines: Positions) -> list[pa.Array]:
        """Cut out the fields of the plain records that start on these lines."""
        width, quote = self._shape.width, self._dialect.quote
        if not len(lines):
            return [pa.array([], pa.string())] * (width - self._shape.spare)
        text = pa.py_buffer(self.data)
        first = self._first[lines]
        # A row for each field. Where no line is left out, the delimiters need only be dealt out in turn.
        if (np.diff(first) == width - 1).all():
            ends = self._delimiters[first[0] : first[-1] + width - 1].astype(np.int32).reshape(len(lines), -1).T.copy()
        else:
            ends = self._delimiters[first + np.arange(width - 1)[:, None]]
        # Offsets go start, end, start, end: every other string is a field, and the rest are the gaps.
        offsets = np.empty(2 * len(lines), np.int32)
        fields = pa.array(np.arange(0, len(offsets), 2, dtype=np.int32))
        has_doubled_quotes = bool((np.diff(self._quotes) == len(quote)).any())
        columns = []
        start = self.starts[lines]
        for index in range(width - self._shape.spare):
            end = ends[index] if index < width - 1 else self.ends[self.last[lines]]
            offsets[0::2], offsets[1::2] = start, end
            is_quoted = len(self._quotes) and (quoted := self._is_at(start, self._quotes, quote)).any()
            if is_quoted:
                offsets[0::2] += quoted * len(quote)
                offsets[1::2] -= quoted * len(quote)
            pieces = pa.Array.from_buffers(pa.string(), len(offsets) - 1, [None, pa.py_buffer(offsets), text])
            column = pc.take(pieces, fields, boundscheck=False)
            if is_quoted and has_doubled_quotes:
                column = pc.replace_substring(column, quote * 2, quote)
            columns.append(pc.ascii_ltrim(column, " ") if self._dialect.is_spaced else column)
            start = end + len(self._dialect.delimiter)
        return columns

    def _has_equal_lines(self) -> bool:
        """Whether each line has just its share of the delimiters, which spares searching for them line by line."""
        each = self._shape.width - 1
        if each < 1 or len(self._delimiters) != each * len(self.starts):
            return False
        firsts, lasts = self._delimiters[::each], self._delimiters[each - 1 :: each]
        return bool((firsts >= self.starts).all() and (lasts < self.ends).all())

    def _follow_quotes(self) -> None:
        """Find where quoted records end and which delimiters are real. One with a misplaced quote is not plain."""
        quotes, delimiters, starts = self._quotes, self._delimiters, self.starts
        first_quote, count = _between(quotes, starts, self.ends)
        # A line with an odd number of quotes goes on to the next such line.
        odd = np.flatnonzero(count & 1)
        self.last[odd[:-1]] = odd[1:]
        self.plain[odd[-1:]] = False
        # Where both lines could be whole records, the exact parser sees whether the quotes are only text.
        is_whole = _between(delimiters, starts[odd], self.ends[odd])[1] == self._shape.width - 1
        self.plain[odd[:-1]] &= ~((is_whole[:-1] & is_whole[1:]) | self._shape.pads)
        ends = self.ends[self.last]
        past_quotes = (first_quote + count)[self.last]

        delimiter, after_quotes = self._dialect.delimiter, quotes + len(self._dialect.quote)
        can_open = self._is_at(quotes - len(delimiter), delimiters, delimiter)
        can_close = self._is_at(after_quotes, delimiters, delimiter)
        is_doubled = after_quotes[:-1] == quotes[1:]
        can_open[1:] |= is_doubled
        can_close[:-1] |= is_doubled
        first, last = first_quote[count > 0], (first_quote + count - 1)[count > 0]
        can_open[first] |= quotes[first] == starts[count > 0]
        can_close[last] |= after_quotes[last] == self.ends[count > 0]
        is_odd_quote = (np.arange(len(quotes) + 1) & 1).astype(bool)
        delimiter_sides = np.repeat(is_odd_quote, np.diff(quotes, prepend=0, append=self.size))[delimiters]

        self._first = np.zeros(len(starts), np.int64)
        real = [delimiters[~delimiter_sides], delimiters[delimiter_sides]]
        for side in (0, 1):
            lines = np.flatnonzero(first_quote & 1 == side)
            misplaced = np.flatnonzero(~np.where(is_odd_quote[:-1] == side, can_open, can_close))
            first, count = _between(real[side], starts[lines], ends[lines])
            is_sound = _between(misplaced, first_quote[lines], past_quotes[lines])[1] == 0
            self.plain[lines] &= is_sound & (count == self._shape.width - 1)
            self._first[lines] = first + side * len(real[0])
        self._delimiters = np.concatenate(real)

    def _leave_out_irregular(self, longest: int) -> None:
        """Leave to the exact parser what is too long, escaped, invalid, a comment or blank."""
        dialect, shape, starts = self._dialect, self._shape, self.starts
        ends = self.ends[self.last]
        self.plain &= (ends - starts <= longest) & (not shape.is_mixed and not dialect.suffix)
        # Spaces at the start of a quoted value are kept, and `columns` would take them off.
        quoted_spaces = _find(self.data, dialect.quote + b" ") if dialect.is_spaced and dialect.quote else NO_POSITIONS
        for positions in (_find(self.data, dialect.escape), _invalid_bytes(self.data), quoted_spaces):
            if len(positions):
                self.plain &= _between(positions, starts, ends)[1] == 0
        if shape.spare:
            lines = np.flatnonzero(self.plain)
            spare = ends[lines] - self._delimiters[self._first[lines] + shape.width - 1 - shape.spare]
            self.plain[lines] = spare == shape.spare * len(dialect.delimiter)
        leading = self._bytes[starts]
        if dialect.comment:
            for line in np.flatnonzero(leading == dialect.comment[0]).tolist():
                self.plain[line] &= not self.data.startswith(dialect.comment, starts[line])
        if shape.skips_blanks:
            self.plain &= starts < ends
            edges = _is_space(leading, dialect.delimiter[0]) & _is_space(self._bytes[ends - 1], dialect.delimiter[-1])
            lines = np.flatnonzero(self.plain & edges)
            spans = zip(starts[lines].tolist(), ends[lines].tolist(), strict=True)
            self.plain[lines] = [not dialect.blank.fullmatch(self.data, start, end) for start, end in spans]

    def _is_at(self, places: Positions, found: Positions, mark: bytes) -> Mask:
        """Tell at which places a mark starts, of which `found` has all."""
        return np.asarray(self._bytes[places] == mark[0]) & (places >= 0) if len(mark) == 1 else np.isin(places, found)


def _lines(window: bytes, dialect: Dialect) -> tuple[Positions, Positions, int]:
    """Find where the whole lines start and end, and how many bytes they take with their line ends."""
    if dialect.terminator or b"\r" not in window:
        terminator = dialect.terminator or b"\n"
        ends = _find(window, terminator)
        afters = ends + len(terminator)
    else:
        # A CR at the very end may be half of a CRLF.
        codes = np.frombuffer(window.removesuffix(b"\r"), np.uint8)
        marks = np.flatnonzero((codes == LF) | (codes == CR))
        following = np.frombuffer(window + b"\0", np.uint8)[marks + 1]
        is_pair = (codes[marks] == CR) & (following == LF)
        starts_one = ~np.roll(is_pair, 1)
        ends, afters = marks[starts_one], (marks + 1 + is_pair)[starts_one]
    return np.concatenate([[0], afters])[:-1], ends, int(afters[-1]) if len(afters) else 0


def _find(data: bytes, mark: bytes) -> Positions:
    """Find where a mark stands, from the left and without overlaps."""
    if not mark or mark not in data:
        return NO_POSITIONS
    codes = np.frombuffer(data, np.uint8)
    found = np.flatnonzero(codes[: len(codes) - len(mark) + 1] == mark[0])
    for index in range(1, len(mark)):
        found = found[codes[found + index] == mark[index]]
    if len(mark) > 1 and (np.diff(found) < len(mark)).any():
        return np.array([match.start() for match in re.finditer(re.escape(mark), data)])
    return found


def _between(positions: Positions, starts: Positions, ends: Positions) -> tuple[Positions, Positions]:
    """For each span, the index of the first position in it, and how many there are."""
    if not len(positions):
        return np.zeros(len(starts), np.int64), np.zeros(len(starts), np.int64)
    first = np.searchsorted(positions, starts)
    return first, np.searchsorted(positions, ends) - first


def _invalid_bytes(data: bytes) -> Positions:
    """Find the bytes that are not UTF-8."""
    if data.isascii():
        return NO_POSITIONS
    with suppress(pa.ArrowInvalid):
        # Several times as fast as decoding.
        as_one_value(data).validate(full=True)
        return NO_POSITIONS
    # Each invalid byte comes back as one question mark.
    mended = data.decode(errors="surrogateescape").encode(errors="replace")
    return np.flatnonzero(np.frombuffer(data, np.uint8) != np.frombuffer(mended, np.uint8))


def _is_space(codes: NDArray[np.uint8], or_else: int) -> Mask:
    return (codes <= SPACE) | (codes == DELETE) | (codes == or_else)
