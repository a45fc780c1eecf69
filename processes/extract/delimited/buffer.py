"""The part of a file that has been read but not yet parsed."""

import re
import sys
from collections.abc import Iterator
from typing import Literal

from processes.extract.contract import Limits, Summary
from processes.extract.decoding import shown, too_long_error
from processes.extract.delimited.dialect import SPACE, Dialect
from processes.extract.notices import LAST_LINES, is_sentence, notice_length

SPACES = bytes([*range(0x21), 0x7F])
# A notice is looked for in so much of a file's end.
NOTICE_BYTES = 16 * 1024
TrailerLines = int | Literal["auto"] | None
Block = bytes | memoryview


class Buffer:
    def __init__(self, blocks: Iterator[Block], line: int = 1) -> None:
        self.data = b""
        # The number of the line that `data` starts with.
        self.line = line
        self.is_final = False
        self.blocks = blocks
        # How many bytes came before `data`, and before a notice below the table, once that is known.
        self.dropped = 0
        self.notice_at = sys.maxsize

    def fill(self, size: int) -> None:
        """Read until `data` is longer than `size`, or holds the file's end."""
        parts, length = list[Block]([self.data]), len(self.data)
        while length <= size and not self.is_final:
            block = next(self.blocks, None)
            self.is_final = block is None
            parts.append(block or b"")
            length += len(parts[-1])
        self.data = b"".join(parts)

    def drop(self, size: int, lines: int) -> None:
        """Forget the first `size` bytes, which hold `lines` line ends."""
        self.data = self.data[size:]
        self.dropped += size
        self.line += lines


def without_tail(
    blocks: Iterator[bytes], dialect: Dialect, count: TrailerLines, limits: Limits, summary: Summary, into: Buffer
) -> Iterator[Block]:
    """Pass on the blocks without the blank lines at the end and `count` trailer lines, which go to the summary.

    With no `count`, a notice is passed on too, and the buffer that they go `into` is told where it starts.
    """
    trailers = count if isinstance(count, int) else 0
    held = b""
    block = next(blocks, None)
    lines, passed = 1, 0
    while block is not None:
        if _tail(block, dialect, trailers)[0] > NOTICE_BYTES:
            # What was held back is then far from the end, and the block need not be copied behind it.
            lines += dialect.count_line_ends(held, 0, len(held))
            yield held
            held, passed = b"", passed + len(held)
        held += block
        block = next(blocks, None)
        start, end = _tail(held, dialect, trailers)
        if block is None:
            length = 0 if isinstance(count, int) else _notice_length(held[:end], passed, dialect, count is None)
            if length and count is None:
                into.notice_at = passed + _tail(held, dialect, length)[0]
            elif length:
                trailers, (start, end) = length, _tail(held, dialect, length)
            trailer = dialect.line_end.split(held[start:end]) if start < end and trailers else []
            is_ended = held.endswith(dialect.terminator or (b"\n", b"\r"))
            blanks = dialect.count_line_ends(held, end, len(held)) + (not is_ended) - bool(end) if held else 0
            summary.trailer_lines += map(shown, trailer)
            summary.skipped += len(trailer) + max(blanks, 0)
            yield held[:start] if trailers else held[:end]
            return
        if len(held) - start > limits.record_bytes * max(trailers, 1) + len(block):
            if trailers:
                raise too_long_error(lines, limits, "Check `record_delimiter` and `num_trailer_lines`.")
            start = len(held)
        elif not isinstance(count, int):
            start = min(start, max(end - NOTICE_BYTES, 0))
        if trailers:
            lines += dialect.count_line_ends(held, 0, start)
        yield memoryview(held)[:start]
        held, passed = held[start:], passed + start


def _notice_length(data: bytes, passed: int, dialect: Dialect, is_unasked: bool) -> int:
    """Count the lines of any notice at the end of `data`, before which `passed` bytes stand."""
    is_cut = passed + len(data) > NOTICE_BYTES
    lines = dialect.line_end.split(data[-NOTICE_BYTES:])[is_cut:][-LAST_LINES:]
    last = shown(lines[-1].replace(dialect.quote or b"\n", b"")).split(shown(dialect.delimiter)) if lines else []
    if is_unasked and not any(map(dialect.blank.fullmatch, lines)) and not is_sentence(last):
        return 0
    # Lines are cut into cells roughly. Each line of a record of several gets the whole record's.
    rows: list[list[str]] = []
    for start in reversed(range(len(lines))):
        end = len(lines) - len(rows)
        parts = b" ".join(lines[start:end]).split(dialect.quote or b"\n")
        if start == end - 1 and lines[start].startswith(dialect.comment or b"# "):
            # A comment neither is a notice nor parts one from the table.
            rows.append(rows[-1] if rows else [])
        elif len(parts) % 2:
            parts[1::2] = [part.replace(dialect.delimiter, b" ") for part in parts[1::2]]
            rows += [shown(b"".join(parts)).split(shown(dialect.delimiter))] * (end - start)
    return notice_length(rows[::-1], is_unasked)


def _tail(data: bytes, dialect: Dialect, trailers: int) -> tuple[int, int]:
    """Find where the last lines start, and where the last that is not blank ends."""
    filled = len(data.rstrip(SPACES + dialect.delimiter + dialect.terminator))
    if len(dialect.delimiter) > 1 or len(dialect.terminator) > 1:
        # Part of a longer mark is a value after all.
        marks = b"|".join(re.escape(mark[::-1]) for mark in (dialect.terminator, dialect.delimiter) if mark)
        blank = re.match(b"(?:%b|%b)*+" % (marks, SPACE), data[filled:][::-1])
        filled = len(data) - (blank.end() if blank else 0)
    if not filled:
        return 0, 0
    line_end = dialect.line_end.search(data, filled)
    end = line_end.start() if line_end else len(data)
    start = before = end
    for _ in range(max(trailers, 1)):
        ends = [dialect.terminator] if dialect.terminator else [b"\n", b"\r"]
        found = data.rfind(ends[0], 0, before)
        found = max(found, data.rfind(ends[-1], found + 1, before))
        if found < 0:
            return 0, end
        start = found + len(ends[0])
        before = found - (not dialect.terminator and data[found - 1 : found + 1] == b"\r\n")
    return start, end
