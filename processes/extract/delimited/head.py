"""Reads the top of a file: which line is the header, what the columns are called, and how wide a record is."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from exports.common.errors import DataError
from processes.extract import headers
from processes.extract.contract import Limits
from processes.extract.decoding import shown, wrong_encoding_reason
from processes.extract.delimited.buffer import Buffer
from processes.extract.delimited.dialect import Dialect, usual_delimiters
from processes.extract.delimited.exact_parser import ExactParser, Record
from processes.extract.delimited.fast_parser import RecordShape
from processes.extract.delimited.settings import DelimitedSettings
from processes.extract.header_finding import Header, UnsureTitleError, find_header, two_row_names
from processes.extract.values.text import unprotected

SAMPLE_BYTES = 256 * 1024
# Enough to judge by where the header's line is given.
FEW_ROWS = 20
MOST_LINES = 20_000
# A file with a space after every delimiter shows one by then.
SPACING_BYTES = 4096
SPACED_OUT = (
    "Each line is read as one value, though spaces seem to part columns. If this is a report or fixed-width text, "
    "give it a layout: the designer or `automator suggest` makes one."
)


@dataclass(frozen=True)
class Head:
    """What the top of a file says of its records. A name is None where `headers` drops the column."""

    names: list[str | None]
    # The columns up to the last that has a name.
    named: int
    shape: RecordShape
    skipped: int
    notes: list[str]


@dataclass(frozen=True)
class Row:
    """One of a file's first records. `cells` is empty for a blank line, a comment or a broken record."""

    line: int
    record: Record
    cells: list[str]


def with_spacing(buffer: Buffer, dialect: Dialect, layout: DelimitedSettings, limits: Limits) -> Dialect:
    """Note in the dialect whether the first records have a space after every delimiter, as people type them."""
    if layout.as_stored or dialect.trims or b" " in dialect.delimiter:
        return dialect
    buffer.fill(SPACING_BYTES)
    if dialect.delimiter + b" " not in buffer.data[:SPACING_BYTES]:
        return dialect
    spaced = replace(dialect, is_spaced=True)
    rows = [row for row in first_rows(buffer, spaced, limits, FEW_ROWS) if row.cells]
    width = headers.usual_width([row.cells for row in rows])
    delimiter = re.escape(dialect.delimiter)
    followers = set()
    for row in rows:
        if len(row.cells) == width:
            parts = buffer.data[row.record.start : row.record.end].split(dialect.quote or b"\n")
            # An empty field needs no space, and neither does a quoted one.
            followers |= set(re.findall(b"%b(?!%b|\n)(.)" % (delimiter, delimiter), b"\n".join(parts[::2])))
    return spaced if followers == {b" "} else dialect


def read_head(buffer: Buffer, dialect: Dialect, layout: DelimitedSettings, limits: Limits) -> Head:
    """Read the titles and the header, and leave the buffer at the first record."""
    first_line = buffer.line
    count = layout.num_header_lines or 0
    above = _skip_lines(buffer, dialect, limits, count - 1) if isinstance(count, int) and count > 1 else []
    rows = first_rows(buffer, dialect, limits, headers.SAMPLE_ROWS if count == "auto" else FEW_ROWS)
    if len(rows) == MOST_LINES and not layout.headers and not any(row.cells for row in rows):
        raise DataError(f"The first {MOST_LINES:,} lines are blank or comments. Set `num_header_lines` to pass them.")
    _clear_comments(rows)
    if count == "auto":
        header = _found_header(rows, buffer, dialect, layout)
    else:
        skip = _given_header(rows, buffer, dialect, layout, any(row.cells for row in above)) if count else 0
        upper = [row.cells for row in above if skip == 1 and row.line == rows[0].line - 1]
        joined = two_row_names([*upper, *(row.cells for row in rows)], layout, {}) if upper else None
        header = Header(skip, joined, 2 if joined else min(skip, 1))
    skip, has_names = header.skip, header.height > 0
    if layout.headers:
        # Where no line is set aside for a header, the first may be one all the same.
        for row in rows[skip - has_names :][:1]:
            headers.check_order(header.cells or row.cells, layout.headers)
    header_row = rows[skip - 1] if has_names and not layout.headers else None
    cells = _header_cells(header_row, layout) if header_row else None
    if cells and header.height == 2:
        cells = [name or "" for name in header.cells or ()]
    shape = _shape(cells, [row.cells for row in rows[skip:] if row.cells], layout)
    headers.check_width(shape.width, limits)
    names = headers.column_names(cells, shape.width - shape.spare, layout)
    notes = _check_fit(names, header_row, above, buffer, dialect, layout, limits)
    if count == "auto" and (titles := [row for row in rows[: skip - header.height] if row.cells]):
        notes.append(f"Lines {titles[0].line} to {titles[-1].line} were skipped as titles.")
    if shape.width == 1 and layout.skip_blank_lines is None:
        # Blank lines count only among the rows.
        while skip < len(rows) and dialect.blank.fullmatch(buffer.data, rows[skip].record.start, rows[skip].record.end):
            skip += 1
    if skip:
        last = rows[skip - 1].record
        buffer.drop(last.after, dialect.count_line_ends(buffer.data, 0, last.end) + 1)
    return Head(names, headers.named_width(cells, len(names), layout), shape, buffer.line - first_line, notes)


def first_rows(buffer: Buffer, dialect: Dialect, limits: Limits, count: int) -> list[Row]:
    """Parse up to `count` records, with the blank lines and comments among them. The buffer keeps them."""
    parser = ExactParser(buffer, dialect, limits)
    rows: list[Row] = []
    position, number, filled = 0, buffer.line, 0
    while filled < count and (position < SAMPLE_BYTES or filled < 3) and len(rows) < MOST_LINES:
        buffer.fill(position)
        if position >= len(buffer.data):
            break
        record = parser.line(position)
        is_comment = dialect.comment and buffer.data.startswith(dialect.comment, position)
        if not is_comment and not dialect.blank.fullmatch(buffer.data, position, record.end):
            record = parser.record(record, limits.columns)
            filled += 1
        rows.append(Row(number, record, [value.decode(errors="replace") for value in record.fields]))
        number += 1 + dialect.count_line_ends(buffer.data, position, record.end)
        position = record.after
    return rows


def _skip_lines(buffer: Buffer, dialect: Dialect, limits: Limits, count: int) -> list[Row]:
    """Drop `count` lines, and give the first of them.

    They are physical lines, since a title's quotes need not pair up.
    """
    rows = [row for row in first_rows(buffer, dialect, limits, min(count, FEW_ROWS)) if row.line < buffer.line + count]
    parser = ExactParser(buffer, dialect, limits)
    position = 0
    for _ in range(count):
        if position > SAMPLE_BYTES:
            buffer.drop(position, 0)
            position = 0
        buffer.fill(position)
        if position >= len(buffer.data):
            break
        position = parser.line(position).after
        buffer.line += 1
    buffer.drop(position, 0)
    return rows


def _clear_comments(rows: list[Row]) -> None:
    """Empty the rows that are comments: those that start with # and do not have a record's number of fields."""
    others = [row.cells for row in rows if row.cells and not row.cells[0].startswith("#")]
    widths = {len(cells) for cells in others[:1]} | {headers.usual_width(others or [row.cells for row in rows])}
    for row in rows:
        if row.cells and row.cells[0].startswith("#") and len(row.cells) not in widths:
            row.cells.clear()


def _found_header(rows: list[Row], buffer: Buffer, dialect: Dialect, layout: DelimitedSettings) -> Header:
    if not any(row.cells for row in rows):
        return Header(0, None, 0)
    header = find_header([row.cells for row in rows], [f"Line {row.line}" for row in rows], layout)
    for index, row in enumerate(rows[: 0 if header.height else header.skip]):
        text = buffer.data[row.record.start : row.record.end]
        if row.record.fields and not row.cells and not dialect.looks_like_comment(text):
            # With no header below it, this is a bad record that starts with #.
            return Header(index, None, 0)
    return header


def _given_header(
    rows: list[Row], buffer: Buffer, dialect: Dialect, layout: DelimitedSettings, has_titles: bool
) -> int:
    """Count the rows to skip: the header, and any comments or blank lines that have pushed it down."""
    if not rows:
        if layout.headers:
            return 0
        raise DataError("The file ends before its header. Check `num_header_lines` and `num_trailer_lines`.")
    top = rows[0].record
    index = next((index for index, row in enumerate(rows) if row.cells or row.record.fault), 0)
    if layout.headers:
        return index + 1 if headers.find_row_with_names([rows[index].cells], headers.declared_names(layout)) == 0 else 1
    return 1 if has_titles and dialect.blank.fullmatch(buffer.data, top.start, top.end) else index + 1


def _header_cells(row: Row, layout: DelimitedSettings) -> list[str]:
    """Give the header's names, or raise DataError with the setting to change."""
    try:
        b"\n".join(row.record.fields).decode()
    except UnicodeDecodeError:
        raise DataError(f"The header on line {row.line} cannot be read. {wrong_encoding_reason(layout)}") from None
    if re.search("\0[^\0]\0[^\0]\0", ",".join(row.cells)):
        raise DataError(f"The header on line {row.line} is full of NULs. Set `encoding`, perhaps to utf-16-le.")
    if row.record.fault:
        raise DataError(f"The header on line {row.line} cannot be read. {row.record.fault}")
    if not row.cells:
        raise DataError(f"Line {row.line} should name the columns, but holds no names. Set `num_header_lines` to auto.")
    return row.cells if layout.as_stored else [unprotected(cell) for cell in row.cells]


def _shape(cells: list[str] | None, rows: list[list[str]], layout: DelimitedSettings) -> RecordShape:
    """Work out how many fields a record has. The header or the rows may end in delimiters that the other lacks."""
    is_mixed = bool(layout.select or layout.parents)
    rows = [] if is_mixed else rows
    usual, _ = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    pads = layout.short_rows == "pad"
    stated = len(layout.headers or cells or ()) or (max(map(len, rows), default=0) if pads else usual)
    width, spare = stated, 0
    if headers.named_width(cells, stated, layout) <= usual < stated and not pads:
        width = usual
    elif usual > stated and all(len(row) != stated for row in rows):
        padded = [row for row in rows if len(row) == usual and not any(map(headers.clean, row[stated:]))]
        if len(padded) * 2 > len(rows):
            width, spare = usual, usual - stated
    skips_blanks = width != 1 if layout.skip_blank_lines is None else layout.skip_blank_lines
    has_hashes = any(row[0].startswith("#") and len(row) == width for row in rows)
    return RecordShape(width, spare, skips_blanks, has_hashes, pads, is_mixed)


def _check_fit(
    names: list[str | None],
    header_row: Row | None,
    above: list[Row],
    buffer: Buffer,
    dialect: Dialect,
    layout: DelimitedSettings,
    limits: Limits,
) -> list[str]:
    """Raise DataError, naming the setting to change, where the layout plainly does not fit. Doubts become notes."""
    declared = headers.declared_names(layout)
    is_missing = bool(declared) and headers.find_row_with_names([names], declared) is None
    if header_row and not dialect.trims and any(_is_quoted_after_space(cell, dialect) for cell in header_row.cells):
        advice = f"On line {header_row.line}, quotes that follow a space are kept as text. Set `trim_whitespace`."
        if is_missing:
            raise DataError(f"A declared column is missing. {advice}")
        return [advice]
    is_lone = header_row is not None and sum(bool(headers.clean(cell)) for cell in header_row.cells) == 1
    if layout.headers or not (is_missing or is_lone or len(names) == 1):
        return []
    for delimiter in dict.fromkeys([dialect.delimiter, *usual_delimiters(layout)]):
        is_other = delimiter != dialect.delimiter
        if is_other and delimiter not in buffer.data[:SAMPLE_BYTES]:
            continue
        rows = first_rows(buffer, replace(dialect, delimiter=delimiter), limits, headers.SAMPLE_ROWS)
        rows = rows if is_other else above + rows
        table = [row.cells for row in rows]
        change = f"`field_delimiter` to {shown(delimiter)!r}"
        is_searched = layout.num_header_lines == "auto" and not is_other
        if is_missing and not is_searched and (index := headers.find_row_with_names(table, declared)) is not None:
            line = rows[index].line
            changes = [change] if is_other else []
            if header_row is None or header_row.line != line:
                changes.append(f"`num_header_lines` to {line} or auto")
            raise DataError(f"The declared columns are named on line {line}. Set {' and '.join(changes)}.")
        widths = [len(cells) for cells in table if cells]
        if is_other and len(names) == 1 and widths and min(widths[len(widths) // 2 :]) > 1:
            advice = f"There is one column, and it is full of {shown(delimiter)!r}. If that parts fields, set {change}."
            if is_missing:
                raise DataError(f"The column {declared[0]!r} is missing. {advice}")
            return [advice]
        if header_row and is_lone and not is_other and not is_missing and layout.num_header_lines != "auto":
            _check_not_title(header_row, rows[len(above) :])
    if is_missing and header_row is None and not layout.num_header_lines and names:
        advice = "Set `num_header_lines` if the file has a header, or else give the names in `headers`."
        raise DataError(f"The column {declared[0]!r} is missing, since the columns have no names. {advice}")
    if len(names) == 1 and not layout.field_delimiter and _is_spaced_out(buffer, dialect, limits):
        if is_missing:
            raise DataError(f"The column {declared[0]!r} is missing. {SPACED_OUT}")
        return [SPACED_OUT]
    return []


def _is_spaced_out(buffer: Buffer, dialect: Dialect, limits: Limits) -> bool:
    """Whether most of the first lines have gaps between their words, as printed columns do."""
    lines = [",".join(row.cells) for row in first_rows(buffer, dialect, limits, headers.SAMPLE_ROWS) if row.cells]
    return len(lines) > 1 and 2 * sum("  " in line.strip() for line in lines) > len(lines)


def _is_quoted_after_space(cell: str, dialect: Dialect) -> bool:
    return bool(dialect.quote) and cell.startswith(" ") and cell.lstrip().startswith(dialect.quote.decode())


def _check_not_title(header_row: Row, rows: list[Row]) -> None:
    """Raise DataError if the line taken for the header is a title above the real one."""
    try:
        header = find_header([row.cells for row in rows], [""] * len(rows), DelimitedSettings())
    except UnsureTitleError:
        return
    below = [row.cells for row in rows[header.skip :] if row.cells]
    if header.cells and below and rows[header.skip - 1].line > header_row.line and headers.usual_width(below) > 1:
        line = rows[header.skip - 1].line
        raise DataError(
            f"Line {header_row.line} looks like a title, and line {line} like the header. "
            f"Set `num_header_lines` to {line} or auto."
        )
