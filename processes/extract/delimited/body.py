"""Reads the records below the header, a window at a time, and merges the two parsers' rows in the file's order."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from exports.common.counting import counted
from exports.common.errors import DataError
from exports.common.user_patterns import SlowPatternError, UserPattern
from processes.extract.contract import GroupFooter, Limits, Summary
from processes.extract.decoding import shown, too_long_error, wrong_encoding_reason
from processes.extract.delimited.buffer import SPACES, Buffer
from processes.extract.delimited.dialect import Dialect
from processes.extract.delimited.exact_parser import UNCLOSED, ExactParser, Null, Record
from processes.extract.delimited.fast_parser import FastParser, Positions, RecordShape
from processes.extract.delimited.record_kinds import RecordSorter
from processes.extract.delimited.settings import DelimitedSettings
from processes.extract.headers import VALUE, clean
from processes.extract.notices import NOTICE, is_sentence
from processes.extract.other_records import STRAY_CONTROL_RECORD, stray_patterns


@dataclass(frozen=True)
class Window:
    """The rows and the bad records of one stretch of the file."""

    columns: list[pa.Array]
    lines: Positions
    # Each row's text is data[start:end].
    data: bytes
    starts: Positions
    ends: Positions
    # The line, text and reason of each bad record.
    faults: list[tuple[int, str, str]]
    # By the line of each bad record, the values of its parents. It has none if those cannot be read.
    carried: dict[int, list[str | None]]

    def raw(self, row: int) -> str:
        return shown(self.data[self.starts[row] : self.ends[row]])


@dataclass
class _ExactRecords:
    """The rows and faults that the exact parser made of the lines which the fast one left."""

    rows: list[list[str | None]] = field(default_factory=list)
    # Line, start and end.
    places: list[tuple[int, int, int]] = field(default_factory=list)
    faults: list[tuple[int, str, str]] = field(default_factory=list)
    carried: dict[int, list[str | None]] = field(default_factory=dict)


class Body:
    """The part of a file below its header."""

    def __init__(
        self,
        buffer: Buffer,
        dialect: Dialect,
        shape: RecordShape,
        layout: DelimitedSettings,
        limits: Limits,
        summary: Summary,
    ) -> None:
        self._buffer = buffer
        self._dialect = dialect
        self._shape = shape
        self._layout = layout
        self._limits = limits
        self._summary = summary
        self._exact = ExactParser(buffer, dialect, limits)
        # Parsing a record goes this far, to say how many fields it has.
        self._most = limits.columns if shape.is_mixed or layout.long_rows == "join" else 2 * shape.width + 16
        self._strays = stray_patterns(layout)
        self._marks = [*self._strays, *(UserPattern(each.pattern or "") for each in layout.group_trailers)]
        self._continuation = (layout.continuation_prefix or "").encode()
        self._sorter = RecordSorter(layout) if shape.is_mixed else None
        # The columns of the parents, which stand in front of the record's own.
        self.carried = self._sorter.names if self._sorter else []

    def windows(self, size: int, most_lines: int) -> Iterator[Window]:
        """Yield the rest of the file in windows, at least one.

        With a `size` of 0, the exact parser reads every record.
        """
        buffer = self._buffer
        while True:
            buffer.fill(size)
            # One that ends with a line is not copied again.
            window = buffer.data[: buffer.data.rfind(b"\n", 0, size) + 1 or size]
            # Memory goes by the number of lines too.
            while len(window) > most_lines * 16 and _is_dense(window, self._dialect, most_lines):
                window = window[: len(window) // 2]
            yield self._read(FastParser(window, self._dialect, self._shape, self._limits.record_bytes))
            buffer.fill(0)
            if not buffer.data:
                return

    def _read(self, fast: FastParser) -> Window:
        """Parse exactly what the fast parser left, and drop the window's lines from the buffer."""
        buffer, exact = self._buffer, _ExactRecords()
        count = len(fast.starts)
        fast.plain &= fast.starts < buffer.notice_at - buffer.dropped
        if self._marks and self._may_have_strays(fast.data):
            fast.plain[:] = False
        is_empty = (fast.starts == fast.ends) & self._shape.skips_blanks
        special = np.flatnonzero(~is_empty & (~fast.plain | (fast.last != np.arange(count))))
        # The first line of each record that is not one plain line, and the line after it.
        firsts, afters = [], []
        size, lines, next_line = fast.size, count, 0
        for line, start, is_plain, last in zip(
            *(values.tolist() for values in (special, fast.starts[special], fast.plain[special], fast.last[special])),
            strict=True,
        ):
            if line < next_line:
                continue
            if is_plain:
                next_line = last + 1
            else:
                record = self._parse_exactly(start, buffer.line + line, exact)
                next_line = line + 1 + self._dialect.count_line_ends(buffer.data, start, record.end)
                size, lines = max(size, record.after), max(lines, next_line)
            firsts.append(line)
            afters.append(next_line)
        steps = np.zeros(count + 1, np.int8)
        steps[np.array(firsts, int) + 1] += 1
        steps[np.array(afters, int).clip(max=count)] -= 1
        is_inner = np.cumsum(steps[:count]) > 0 if firsts else np.zeros(count, bool)
        # A line that is longer than the window, or that ends the file with no line end.
        if size < len(buffer.data) and (not count or (buffer.is_final and size == fast.size)):
            record = self._parse_exactly(size, buffer.line + lines, exact)
            size, lines = record.after, lines + 1 + self._dialect.count_line_ends(buffer.data, size, record.end)
        self._summary.skipped += int((is_empty & ~is_inner).sum())
        window = self._merge(fast, np.flatnonzero(fast.plain & ~is_inner), exact)
        buffer.drop(size, lines)
        return window

    def _may_have_strays(self, data: bytes) -> bool:
        """Whether a header's or a trailer's pattern is found in any of these lines."""
        text = data.replace(self._dialect.terminator or b"\r", b"\n").decode(errors="replace")
        try:
            return any(UserPattern(pattern.text, re.MULTILINE).search(text) for pattern in self._marks)
        except SlowPatternError:
            # It may yet be quick on each line alone.
            return True

    def _merge(self, fast: FastParser, plain: Positions, exact: _ExactRecords) -> Window:
        """Put the rows of both parsers in the order of their lines."""
        columns = [pa.array([], pa.string())] * len(self.carried) + fast.columns(plain)
        places = [plain + self._buffer.line, fast.starts[plain], fast.ends[fast.last[plain]]]
        if exact.rows:
            places = [np.concatenate(both) for both in zip(places, np.array(exact.places).T, strict=True)]
            columns = [
                pa.concat_arrays([column, pa.array(values, pa.string())])
                for column, values in zip(columns, zip(*exact.rows, strict=True), strict=True)
            ]
            if (np.diff(places[0]) < 0).any():
                order = np.argsort(places[0], kind="stable")
                places, columns = [values[order] for values in places], [column.take(order) for column in columns]
        return Window(columns, places[0], self._buffer.data, places[1], places[2], exact.faults, exact.carried)

    def _parse_exactly(self, start: int, number: int, exact: _ExactRecords) -> Record:
        """Read one record with the exact parser, as a row, a fault or a line to skip."""
        dialect, shape = self._dialect, self._shape
        line = self._exact.line(start)
        text = self._buffer.data[start : line.end]
        is_comment = dialect.comment and text.startswith(dialect.comment)
        if is_comment or (shape.skips_blanks and dialect.blank.fullmatch(text)):
            self._summary.skipped += 1
            return line
        record = own = self._exact.record(line, self._most)
        if self._continuation:
            record = self._continued(record)
        if self._layout.group_trailers and self._take_group_trailer(record, shown(text), number):
            return record
        if self._layout.long_rows == "join":
            record = self._joined(record)
        fault = record.fault or self._field_count_fault(record.fields)
        if fault and self._is_comment(text):
            self._summary.skipped += 1
            return line
        if self._sorter:
            if self._takes_in_wanted(self._sorter, line, own):
                record = own = replace(line, fault=UNCLOSED)
                fault = UNCLOSED
            fields = record.fields or [value.strip(dialect.quote) for value in text.split(dialect.delimiter)]
            if not self._sorter.is_row(fields, number, record.fault):
                self._summary.filtered += 1
                return record
        if fault and self._spans_whole_records(line, own):
            record, fault = line, UNCLOSED
        elif fault and self._may_pad(record):
            record.fields += [b""] * (shape.width - len(record.fields))
            fault = ""
        if not fault and own.end > line.end:
            self._check_quotes(line, own, number)
        if self._buffer.dropped + start >= self._buffer.notice_at:
            fault = NOTICE
        if any(pattern.search(shown(text)) for pattern in self._strays):
            fault = STRAY_CONTROL_RECORD
        fault = fault or (self._sorter.fault if self._sorter else "")
        if not fault:
            try:
                values = record.fields[: shape.width - shape.spare]
                row = [None if type(value) is Null else value.decode() for value in values]
                exact.rows.append(self._sorter.values + row if self._sorter else row)
                exact.places.append((number, start, record.end))
            except UnicodeDecodeError:
                fault = wrong_encoding_reason(self._layout)
        if fault:
            raw = self._buffer.data[start : record.end]
            exact.faults.append((number, shown(raw), fault))
            if self._sorter and not self._sorter.fault:
                exact.carried[number] = self._sorter.values
        return record

    def _take_group_trailer(self, record: Record, text: str, number: int) -> bool:
        """Whether the record is a group's trailer. A fault in one is the whole file's, as it might be a row."""
        trailer = next((each for each in self._layout.group_trailers if each.is_in(text)), None)
        if trailer is None:
            return False
        cells, expected = [clean(shown(value)) for value in record.fields], len(trailer.headers)
        if record.fault or (expected and (len(cells) < expected or any(cells[expected:]))):
            fault = record.fault or f"It should have {counted(expected, 'field')}, but {text[:80]!r} has {len(cells)}."
            raise DataError(f"The group trailer on line {number:,} cannot be read. {fault}")
        values = {name: cell or None for name, cell in zip(trailer.headers, cells, strict=False) if name}
        self._summary.add_footer(GroupFooter(number, text, values), self._limits)
        self._summary.skipped += 1
        return True

    def _continued(self, record: Record) -> Record:
        """Give a record the fields of the lines that continue it. A fault in one is the record's."""
        buffer, fields, fault, last = self._buffer, list(record.fields), record.fault, record
        while last.after < len(buffer.data):
            line = self._exact.line(last.after)
            if not buffer.data.startswith(self._continuation, line.start, line.end):
                break
            if line.end - record.start > self._limits.record_bytes:
                number = buffer.line + self._dialect.count_line_ends(buffer.data, 0, record.start)
                raise too_long_error(number, self._limits, "Check `continuation_prefix`.")
            last = self._exact.record(replace(line, start=line.start + len(self._continuation)), self._most)
            fields += last.fields
            fault = fault or last.fault
        return Record(record.start, last.end, last.after, [] if fault else fields, fault)

    def _joined(self, record: Record) -> Record:
        """Keep the fields that a record has too many in its last column, with their delimiters."""
        last = self._shape.width - self._shape.spare - 1
        if len(record.fields) <= self._shape.width or len(record.fields) > self._most:
            return record
        rest = self._dialect.delimiter.join(record.fields[last:])
        return replace(record, fields=[*record.fields[:last], rest, *[b""] * self._shape.spare])

    def _takes_in_wanted(self, sorter: RecordSorter, line: Record, record: Record) -> bool:
        """Whether a quote runs over a line that starts as a row or a parent does."""
        if record.end == line.end or self._layout.trust_quotes or not self._layout.select:
            return False
        inner = self._dialect.line_end.split(self._buffer.data[line.after : record.end])
        return any(sorter.is_wanted(text.split(self._dialect.delimiter)) for text in inner)

    def _is_comment(self, text: bytes) -> bool:
        """Whether a line that is no sound record is a comment, where the layout names no prefix."""
        is_cut_short = self._shape.has_hashes and b" " not in text
        return not self._dialect.comment and self._dialect.looks_like_comment(text) and not is_cut_short

    def _may_pad(self, record: Record) -> bool:
        if not self._shape.pads or not 0 < len(record.fields) < self._shape.width:
            return False
        is_spare_empty = not any(
            value.strip(SPACES) for value in record.fields[self._shape.width - self._shape.spare :]
        )
        return is_spare_empty and not is_sentence([shown(value) for value in record.fields])

    def _check_quotes(self, line: Record, record: Record, number: int) -> None:
        """Refuse a record of several lines if each is a whole record: its quotes may be text that swallows the rest."""
        dialect, shape, data = self._dialect, self._shape, self._buffer.data
        # A writer that quotes another field of the line means this quote too.
        if self._layout.trust_quotes or not dialect.quote or data.count(dialect.quote, line.start, line.end) != 1:
            return
        lines = [text for text in dialect.line_end.split(data[line.start : record.end]) if text.strip()]
        before = lines[0].partition(dialect.quote)[0].count(dialect.delimiter)
        rows = [text.split(dialect.delimiter) for text in lines]
        widths = range(before + 1 if shape.pads else shape.width, shape.width + 1)
        kinds = {tuple(bool(VALUE.fullmatch(shown(cell).strip())) for cell in row[: min(before, 1)]) for row in rows}
        # Where quotes are only text, none protects a delimiter, so a record among the rest may have too many.
        is_whole = [len(row) in widths for row in rows]
        are_records = is_whole[0] and is_whole[-1] and all(len(row) >= widths.start for row in rows)
        if len(kinds) == 1 and are_records and all(map(dialect.has_tight_delimiter, lines)):
            raise DataError(
                f"A quote on line {number:,} takes in {len(lines):,} lines, each of which could be a record. "
                "If quotes are only text in this file, set `field_optionally_enclosed_by` to null. "
                "If those lines are one record, set `trust_quotes`."
            )

    def _field_count_fault(self, fields: list[bytes]) -> str:
        """Say why a record has the wrong number of fields. Empty if it has the right one."""
        width, used = self._shape.width, self._shape.width - self._shape.spare
        if len(fields) == width and not any(value.strip(SPACES) for value in fields[used:]):
            return ""
        found = f"more than {self._most}" if len(fields) > self._most else len(fields)
        expected = used if len(fields) == width else width
        if len(fields) < expected:
            return f"Too few fields: expected {expected}, found {found}."
        quote = self._dialect.quote
        is_spaced = quote and any(value.startswith(b" " + quote) for value in fields)
        advice = " A quote after a space counts only with `trim_whitespace`." if is_spaced else ""
        if not self._dialect.escape and any(value.endswith(b"\\") for value in fields[:-1]):
            advice = " If a backslash protects a delimiter, set `escape`."
        return f"Too many fields: expected {expected}, found {found}.{advice}"

    def _spans_whole_records(self, line: Record, record: Record) -> bool:
        """Whether a quote that was left open ran over good records, until another happened to close it."""
        if self._dialect.escape and self._buffer.data.endswith(self._dialect.escape, line.start, line.end):
            return False
        inner = self._dialect.line_end.split(self._buffer.data[line.after : record.end])[:-1]
        whole = sum(text.count(self._dialect.delimiter) == self._shape.width - 1 for text in inner)
        return whole * 2 > len(inner)


def _is_dense(window: bytes, dialect: Dialect, most_lines: int) -> bool:
    """Whether the window seems to have more than `most_lines`, judged by its first sixteenth."""
    start = len(window) // 16
    return dialect.count_line_ends(window, 0, start) * 16 > most_lines
