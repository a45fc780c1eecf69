"""Finds a file's record type, and runs its reader."""

import codecs
from collections.abc import Generator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path, PurePosixPath

from processes.extract.archives import inner_name, on_disk, open_bytes
from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.delimited.record_type import DELIMITED
from processes.extract.delimited.settings import DelimitedSettings
from processes.extract.json_records.record_type import JSON
from processes.extract.layout import Layout
from processes.extract.record_types import PICKED_BY_EXTENSION, RECORD_TYPES


def record_type_of(source: Source, layout: Layout) -> str:
    """Name a file's record type: the layout's, or else its extension's. Other files are delimited text or JSON."""
    if layout.record_type:
        return layout.record_type
    extension = PurePosixPath(inner_name(source)).suffix.lower()
    for name, record_type in PICKED_BY_EXTENSION.items():
        if extension in record_type.extensions:
            return name
    if layout.narrowed_to(DelimitedSettings).field_delimiter:
        return DELIMITED.name
    if extension == ".txt" or layout.headers or layout.num_header_lines is not None:
        with open_bytes(source) as file:
            start = file.read(1024).removeprefix(codecs.BOM_UTF8).lstrip()
        return JSON.name if start.startswith((b"{", b"[")) else DELIMITED.name
    return JSON.name


def read_raw(
    source: Source, layout: Layout, limits: Limits, summary: Summary, scratch: Path | None = None
) -> Generator[Chunk, None, None]:
    """Yield the chunks of a file's reader, for a Shaper. `scratch` takes a file that has to be unpacked first."""
    record_type = RECORD_TYPES[record_type_of(source, layout)]
    with nullcontext(source) if record_type.is_streamed else on_disk(source, scratch) as readable:
        for chunk in record_type.read(readable, layout, limits, summary):
            if readable.name == source.name:
                yield chunk
            else:
                rejects = [replace(reject, file=source.name) for reject in chunk.rejects]
                yield replace(chunk, file=source.name, rejects=rejects)
