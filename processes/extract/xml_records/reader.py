"""Reads `xml`: a row for each element at `records_path`, with the values of all the elements around it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import partial

import pyarrow as pa

from exports.common.errors import DataError
from processes.extract.batching import in_batches
from processes.extract.contract import NOT_ONE_RECORD, Cells, Chunk, Limits, Source, Summary
from processes.extract.settings import TextSettings
from processes.extract.spans import Spans
from processes.extract.xml_records.columns import Columns
from processes.extract.xml_records.outline import SAMPLE_BYTES, outline_of, plain_path
from processes.extract.xml_records.parsing import Parser, local_name, xml_blocks
from processes.extract.xml_records.records import Records
from processes.extract.xml_records.settings import XmlSettings

CHUNK_RECORDS, CHUNK_CHARACTERS = 4096, 4 * 1024**2
ONLY_START = "Only the start of this large file was read. A run also finds the values that stand further on."
ATTRIBUTE = re.compile(rb"""([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")


def read(source: Source, layout: XmlSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    path = _dotted(layout.records_path or "")
    if not path:
        path = plain_path(outline_of(source, layout, limits, SAMPLE_BYTES if limits.sample_records else None))
        summary.notes.append(f"Read a row for each {path!r}. Set `records_path` to keep to that, or for other rows.")
    columns = Columns(layout, limits)
    blocks, text = xml_blocks(source, layout)
    with closing(blocks), closing(Records(path, columns, limits)) as records:
        # A sample takes one chunk more than it needs, and must not come to the last.
        enough = limits.sample_records and limits.sample_records + 2 * CHUNK_RECORDS
        if not records.gather(blocks, text, enough):
            summary.notes.append(ONLY_START)
        records.check_found()
        holder, _, name = path.rpartition(".")
        if records.without_records:
            summary.notes.append(
                f"Of the elements {holder!r}, {records.without_records:,} had no {name!r}, and so no row."
            )
        for some in in_batches(records, lambda each: len(each.text) + each.outer_size, CHUNK_RECORDS, CHUNK_CHARACTERS):
            yield Chunk(
                source.name,
                columns.batch([record.own for record in some], [record.outer for record in some]),
                pa.array([record.line for record in some], pa.int64()),
                "line",
                raw=[record.text for record in some].__getitem__,
                reread=partial(_reread, name, layout, columns.own_names, limits),
                spans=partial(_spans, limits),
            )


def _dotted(path: str) -> str:
    """A path may also be written as in XPath or JSONPath, and with prefixes."""
    return re.sub(r"[^./:]+:|\[\*?\]", "", path.strip()).replace("/", ".").removeprefix("$").strip(".")


def _reread(name: str, layout: XmlSettings, own_names: list[str], limits: Limits, line: int, text: str) -> Cells:
    """Read a mended record. The values around it stay as they were."""
    columns = Columns(layout, limits)
    with closing(Records(f"_.{name}", columns, limits)) as records:
        records.gather([f"<_>{text}</_>".encode(errors="surrogatepass")], TextSettings())
        found = list(records)
    if len(found) != 1 or found[0].outer:
        raise DataError(NOT_ONE_RECORD)
    texts = columns.texts(found[0].own)
    return Cells({each: texts.get(each) for each in (*own_names, *columns.own_names)})


def _spans(limits: Limits, raw: str, values: Mapping[str, object]) -> Spans:
    """Find each value in a record's text. A child that repeats reaches from its first to its last."""
    data, still_open = raw.encode(), list[tuple[str, int]]()
    spans: Spans = {}

    def note(name: str, start: int, end: int) -> None:
        spans[name] = spans.get(name, (start, end))[0], end

    def start(name: str, attributes: dict[str, str]) -> None:
        path = f"{still_open[-1][0]}{local_name(name)}." if still_open else ""
        still_open.append((path, parser.offset))
        for found in ATTRIBUTE.finditer(data, parser.offset, parser.tag_end(parser.offset)):
            note(f"{path}@{local_name(found[1].decode())}", found.start(2) + 1, found.end(2) - 1)

    def end(name: str) -> None:
        path, opened = still_open.pop()
        if path or not spans.get(local_name(name)):
            note(path[:-1] or local_name(name), parser.tag_end(opened), parser.offset)

    parser = Parser(start, end, lambda text: None, limits)
    with suppress(DataError):
        list(parser.parse([data], TextSettings()))
    return {name: (len(data[:start].decode()), len(data[:end].decode())) for name, (start, end) in spans.items()}
