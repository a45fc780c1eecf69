"""Reads `delimited`: CSV and its relatives."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import chain

import pyarrow as pa

from exports.common.errors import DataError
from processes.extract.contract import NOT_ONE_RECORD, Cells, Chunk, Limits, Reject, Source, Summary
from processes.extract.decoding import BLOCK_BYTES, shown, utf8_blocks
from processes.extract.delimited.body import Body, Window
from processes.extract.delimited.buffer import SPACES, Buffer, TrailerLines, without_tail
from processes.extract.delimited.dialect import SEP_LINE, Dialect, find_delimiter
from processes.extract.delimited.head import read_head, with_spacing
from processes.extract.delimited.record_kinds import take_control_record
from processes.extract.delimited.settings import DelimitedSettings, unescaped
from processes.extract.named_rows import named_batch
from processes.extract.other_records import UNREAD_PARENT
from processes.extract.spans import delimited_spans
from processes.extract.values.text import unprotected_column

# Each column costs some fixed time in each window. With 2 MB, reading takes a tenth longer.
WINDOW_BYTES = 3 * BLOCK_BYTES
WINDOW_LINES = 50_000
# Checks see so much of what stands above the rows.
HEADER_BYTES = 64 * 1024


def read(
    source: Source, layout: DelimitedSettings, limits: Limits, summary: Summary, window_bytes: int | None = None
) -> Iterator[Chunk]:
    """Yield a chunk for each window of the file. `window_bytes` changes the speed, and never the rows."""
    with closing(utf8_blocks(source, layout)) as blocks:
        buffer, dialect = open_text(blocks, layout, limits, summary)
        dialect = with_spacing(buffer, dialect, layout, limits)
        buffer.fill(HEADER_BYTES)
        top, start = buffer.data[:HEADER_BYTES], buffer.dropped
        if layout.header:
            line = buffer.line
            summary.header_values = take_control_record(buffer, dialect, layout.header, "header", limits)
            summary.skipped += buffer.line - line
        head = read_head(buffer, dialect, layout, limits)
        summary.header_lines = shown(top[: buffer.dropped - start]).splitlines()
        summary.skipped += head.skipped
        summary.notes += head.notes
        width = head.shape.width
        body = Body(buffer, dialect, head.shape, layout, limits, summary)

        def rows_of(window: Window) -> pa.RecordBatch:
            columns = window.columns
            if not layout.as_stored and b"=" in window.data:
                columns = [unprotected_column(column) for column in columns]
            names = [*body.carried, *head.names]
            return named_batch(columns, names, len(body.carried) + head.named) if width else pa.record_batch({})

        def reread(window: Window, names: list[str], line: int, text: str) -> Cells:
            alone = Buffer(iter([text.encode(errors="surrogatepass")]), line)
            rows = rows_of(_one_row(Body(alone, dialect, head.shape, layout, limits, Summary())))
            # A last column with no name is left out where it is empty.
            lacking = dict.fromkeys(names[rows.num_columns :])
            own = Cells({**lacking, **Cells.of(rows.select(range(len(body.carried), rows.num_columns))).values})
            if not body.carried or line in window.lines:
                return own
            if line not in window.carried:
                raise DataError(UNREAD_PARENT)
            return Cells({**dict(zip(rows.schema.names, window.carried[line], strict=False)), **own.values})

        marks = dialect.delimiter.decode(errors="replace"), dialect.quote.decode(), dialect.escape.decode()
        spans = partial(delimited_spans, head.names, *marks)
        for window in body.windows(WINDOW_BYTES if window_bytes is None else window_bytes, WINDOW_LINES):
            rejects = [Reject(source.name, line, "line", raw, "", reason) for line, raw, reason in window.faults]
            lines = pa.array(window.lines, pa.int64())
            rows = rows_of(window)
            again = partial(reread, window, rows.schema.names)
            yield Chunk(
                source.name,
                rows,
                lines,
                "line",
                rejects,
                window.raw,
                dialect.delimiter == b";",
                reread=again,
                spans=spans,
            )
        if layout.trailer:
            # With fewer lines than this, the file had none left for the trailer.
            has_line = len(summary.trailer_lines) == _trailer_lines(layout)
            last = Buffer(iter([line.encode() for line in summary.trailer_lines[:has_line]]))
            summary.trailer_values = take_control_record(last, dialect, layout.trailer, "trailer", limits)


def _one_row(body: Body) -> Window:
    """Read text that must be one sound record."""
    windows = list(body.windows(0, WINDOW_LINES))
    for window in windows:
        if window.faults:
            raise DataError(window.faults[0][2])
    if len(filled := [window for window in windows if len(window.lines)]) != 1:
        raise DataError(NOT_ONE_RECORD)
    return filled[0]


def open_text(
    blocks: Iterator[bytes], layout: DelimitedSettings, limits: Limits, summary: Summary
) -> tuple[Buffer, Dialect]:
    """Give the file's lines, without a `sep=` line and trailers, and the marks that they are written with."""
    top = Buffer(blocks)
    top.fill(BLOCK_BYTES // 2)
    while not top.is_final and not top.data.strip(SPACES) and len(top.data) < limits.record_bytes:
        top.fill(2 * len(top.data))
    if top.is_final and not top.data.strip(SPACES):
        raise DataError("The file is empty.")
    delimiter = unescaped(layout.field_delimiter).encode()
    if stated := SEP_LINE.match(top.data):
        delimiter = delimiter or stated[1]
        top.drop(stated.end(), 1)
        summary.skipped += 1
    dialect = Dialect.of(layout, delimiter or find_delimiter(top.data, layout))
    rest = chain([top.data], blocks)
    buffer = Buffer(rest, top.line)
    if _trailer_lines(layout) or layout.skip_blank_lines is not False:
        buffer.blocks = without_tail(rest, dialect, _trailer_lines(layout), limits, summary, buffer)
    return buffer, dialect


def _trailer_lines(layout: DelimitedSettings) -> TrailerLines:
    """The last lines that are no rows. A trailer record is the first of them."""
    count = layout.num_trailer_lines
    if count == "auto" or not (layout.trailer or layout.select):
        return count
    return (count or 0) + bool(layout.trailer)
