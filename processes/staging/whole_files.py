"""Stages files that are passed on unread. Each gives one row, its size and its hash, by which loads know it."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import PurePosixPath

import pyarrow as pa

from exports.common.errors import DataError
from processes.extract.archives import decrypted, inner_name, members, open_bytes
from processes.extract.contract import Limits, Source
from processes.extract.field import FILE, POSITION
from processes.staging.batch_file import ChecksummedFile
from processes.staging.manifest import CONTENT, StagedFile
from processes.staging.writer import StageWriter

BLOCK_BYTES = 1024**2
SCHEMA = pa.schema({"bytes": pa.int64(), "sha256": pa.string(), FILE: pa.int32(), POSITION: pa.int64()})


def stage_whole(source: Source, number: int, limits: Limits, writer: StageWriter) -> StagedFile:
    """Stages the `number`th file. The bytes of a stage's only file are kept with it, for its exports."""
    digest, size = hashlib.sha256(), 0
    with _content(source, limits, writer) as file, open_bytes(file) as stream:
        suffix = PurePosixPath(inner_name(file)).suffix
        name = f"{CONTENT}{suffix if suffix[1:].isalnum() else ''}"
        with closing(ChecksummedFile(writer.folder / name)) as copy:
            while block := stream.read(BLOCK_BYTES):
                copy.write(block)
                digest.update(block)
                size += len(block)
    writer.content = {} if number else {name: copy.checksum}
    # An empty file has no row, and so is never taken for a repeat.
    rows = [{"bytes": size, "sha256": digest.hexdigest(), FILE: number, POSITION: 1}] if size else []
    writer.write(pa.RecordBatch.from_pylist(rows, SCHEMA))
    return StagedFile(file.name, "file", read=len(rows), staged=len(rows), columns=("bytes", "sha256"))


@contextmanager
def _content(source: Source, limits: Limits, writer: StageWriter) -> Iterator[Source]:
    """An archive is passed on as it is, unless the input has a `member` or a `password` for it."""
    if not (source.envelope and (source.envelope.member or source.envelope.password)):
        with decrypted(source, limits, writer.folder) as plain:
            yield plain
        return
    with closing(members(source, limits, writer.folder)) as files:
        first = next(files)
        yield first
        if other := next(files, None):
            names = " and ".join(each.name.removeprefix(f"{source.name}/") for each in (first, other))
            raise DataError(f"It holds {names}, and one file is passed on at a time. Let `member` match only one.")
