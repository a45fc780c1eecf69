"""Finds a file's record type, and runs its reader."""

import codecs
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path, PurePosixPath

from exports.common.errors import DataError
from processes.extract.archives import inner_name, kind_of_file, members, on_disk, open_bytes
from processes.extract.contract import Chunk, Limits, Part, Source, Summary
from processes.extract.delimited.record_type import DELIMITED
from processes.extract.delimited.settings import DelimitedSettings
from processes.extract.json_records.record_type import JSON
from processes.extract.layout import Layout
from processes.extract.record_types import PICKED_BY_EXTENSION, RECORD_TYPES


def record_type_of(source: Source, layout: Layout) -> str:
    """Name a file's record type: the layout's, or else its extension's. Other files are delimited text or JSON."""
    if isinstance(source, Part):
        return source.record_type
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


def check_kind(file: Source, record_type: str) -> None:
    """Refuse a file that is plainly of a kind which this record type does not read."""
    if (kind := kind_of_file(file)) and record_type not in kind.read_by:
        raise kind.refusal()


def tables(
    source: Source, layout: Layout, limits: Limits, scratch: Path | None = None
) -> Generator[Source, None, None]:
    """Yield the file itself, or what it holds: an archive's files, a workbook's sheets. Each lasts until the next."""
    with closing(members(source, limits, scratch)) as files:
        for file in files:
            with naming(file):
                record_type = record_type_of(file, layout)
                check_kind(file, record_type)
                split = RECORD_TYPES[record_type].split
                if split is None:
                    yield file
                    continue
                with on_disk(file, scratch) as readable:
                    yield from split(Source(readable.path, file.name), layout, limits)


@contextmanager
def naming(file: Source) -> Iterator[None]:
    """Let the message of a DataError start with the file's name."""
    try:
        yield
    except DataError as error:
        raise (error if str(error).startswith(file.name) else DataError(f"{file.name}: {error}")) from None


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
