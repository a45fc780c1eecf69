"""The parser that defines what a record is. It takes one at a time, so it is kept for the odd ones."""

import re
from dataclasses import dataclass, replace

from exports.common.errors import DataError
from processes.extract.contract import Limits
from processes.extract.decoding import too_long_error
from processes.extract.delimited.buffer import Buffer
from processes.extract.delimited.dialect import SPACE, Dialect

UNCLOSED = "A quote is opened and not closed."
AFTER_QUOTE = (
    "Text follows a closing quote. A quote inside a quoted field must be doubled, or `escape` must be set. "
    "If quotes are only text in this file, set `field_optionally_enclosed_by` to null."
)
# A line end or a mark may lie across the end of what has been read.
MARGIN = 64
SEQUENCES = {b"\\t": b"\t", b"\\n": b"\n", b"\\r": b"\r", b"\\0": b"\0"}


class Null(bytes):
    r"""The field \N: no value, as against an empty one."""


@dataclass(slots=True)
class Record:
    """One record's place in the buffer, with its fields or else its fault."""

    start: int
    # Where its text ends, and where the next record starts.
    end: int
    after: int
    fields: list[bytes]
    fault: str = ""


class _NeedsMoreData(Exception):
    """The record may go on beyond what has been read."""


class ExactParser:
    """Parses records in the buffer, and reads more of the file where one needs it."""

    def __init__(self, buffer: Buffer, dialect: Dialect, limits: Limits) -> None:
        self._buffer = buffer
        self._dialect = dialect
        self._limits = limits
        delimiter, quote, escape = (re.escape(mark) for mark in (dialect.delimiter, dialect.quote, dialect.escape))
        line_end = dialect.line_end.pattern
        escaped = [b"%b(?:%b|.)" % (escape, line_end)] if escape else []
        spaces = b"(?:(?!%b|%b)%b)*+" % (delimiter, line_end, SPACE)
        stop = rb"(?:(?P<end>%b|\Z)|%b)" % (line_end, delimiter)
        ends = [dialect.terminator] if dialect.terminator else [b"\r", b"\n"]
        plain = _run_without([dialect.delimiter, *ends], escaped, dialect.escape)
        self._plain = re.compile(b"(%b)%b" % (plain, stop), re.DOTALL)
        self._opening = re.compile(
            (spaces if dialect.trims or dialect.is_spaced else b"") + quote if quote else b"(?!)"
        )
        self._quoted = re.compile(
            _run_without([dialect.quote or b'"'], [*escaped, quote * 2], dialect.escape), re.DOTALL
        )
        self._closing = re.compile(quote + spaces + stop)
        self._in_plain = re.compile(b"%b(.)" % escape, re.DOTALL)
        self._in_quoted = re.compile(b"(?:%b|%b)(.)" % (escape, quote), re.DOTALL)

    def line(self, start: int) -> Record:
        """Find the physical line that starts here. It is not parsed, so it has no fields."""
        buffer = self._buffer
        while True:
            found = self._dialect.line_end.search(buffer.data, start)
            end, after = found.span() if found else (len(buffer.data), len(buffer.data))
            if end - start > self._limits.record_bytes + (0 if found or buffer.is_final else MARGIN):
                raise self._too_long(start)
            if after < len(buffer.data) or buffer.is_final:
                return Record(start, end, after, [])
            buffer.fill(2 * len(buffer.data) - start)

    def record(self, line: Record, most: int) -> Record:
        """Parse the record that starts with `line`, up to just past `most` fields. A broken one is that line alone."""
        record, suffix = self._record(line, most), self._dialect.suffix
        if suffix and record.fields and (last := record.fields[-1].rstrip(b" ")).endswith(suffix):
            record.fields[-1] = last.removesuffix(suffix)
        return record

    def _record(self, line: Record, most: int) -> Record:
        buffer, dialect = self._buffer, self._dialect
        text = buffer.data[line.start : line.end]
        if not (dialect.quote and dialect.quote in text) and not (dialect.escape and dialect.escape in text):
            fields = text.split(dialect.delimiter, most)
            if dialect.is_spaced:
                fields = [value.lstrip(b" ") for value in fields]
            return Record(line.start, line.end, line.after, fields)
        while True:
            try:
                return self._parse(line, most)
            except _NeedsMoreData:
                buffer.fill(min(2 * len(buffer.data), line.start + self._limits.record_bytes + 2 * MARGIN))

    def _parse(self, line: Record, most: int) -> Record:
        data, escape, quote = self._buffer.data, self._dialect.escape, self._dialect.quote
        limit = line.start + self._limits.record_bytes
        read = len(data) + 1 if self._buffer.is_final else len(data) - MARGIN
        fields: list[bytes] = []
        position = line.start
        while len(fields) <= most:
            if opening := self._opening.match(data, position):
                body = self._quoted.match(data, opening.end())
                assert body is not None
                stop = self._closing.match(data, body.end())
                reached = stop.end() if stop else body.end()
                value = body[0]
                value = self._in_quoted.sub(self._unescaped, value) if escape else value.replace(quote * 2, quote)
            else:
                stop = self._plain.match(data, position)
                assert stop is not None
                reached = stop.end()
                value = self._plain_value(stop[1])
                if stop.end(1) > line.end and position <= line.end:
                    # An escaped line end is surely meant, so what it joins shares the record's fate.
                    line = replace(self.line(stop.end(1)), start=line.start) if reached < read else line
                    if stop.end(1) > limit:
                        raise self._too_long(line.start)
            if reached >= read and read <= limit:
                raise _NeedsMoreData
            if stop is None:
                is_closed = reached < line.end and data.startswith(quote, reached)
                return replace(line, fault=AFTER_QUOTE if is_closed else UNCLOSED)
            fields.append(value)
            if (reached if stop["end"] is None else stop.start("end")) > limit:
                return replace(line, fault=UNCLOSED)
            if stop["end"] is not None:
                return Record(line.start, stop.start("end"), reached, fields)
            position = reached
        return replace(line, fields=fields) if position <= line.end else replace(line, fault=UNCLOSED)

    def _plain_value(self, written: bytes) -> bytes:
        dialect = self._dialect
        value = written.lstrip(b" ") if dialect.is_spaced else written
        if not dialect.escape or dialect.escape not in value:
            return value
        return Null() if dialect.has_sequences and value == rb"\N" else self._in_plain.sub(self._unescaped, value)

    def _unescaped(self, found: re.Match[bytes]) -> bytes:
        return SEQUENCES.get(found[0], found[1]) if self._dialect.has_sequences else found[1]

    def _too_long(self, start: int) -> DataError:
        number = self._buffer.line + self._dialect.count_line_ends(self._buffer.data, 0, start)
        return too_long_error(number, self._limits, "Check `record_delimiter` and `record_type`.")


def _run_without(marks: list[bytes], pairs: list[bytes], escape: bytes) -> bytes:
    """A pattern for text up to the first of `marks`. It passes over `pairs`, which may hold one."""
    first_bytes = b"".join(re.escape(mark[:1]) for mark in [*marks, escape])
    other = b"(?!%b)." % b"|".join(map(re.escape, marks))
    return b"(?:%b)*+" % b"|".join([b"[^%b]++" % first_bytes, *filter(None, pairs), other])
