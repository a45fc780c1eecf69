"""Record batches in one file. Unlike in an Arrow stream, the schema may change from one batch to the next.

Each message is a kind (1 byte), a length (8 bytes) and an Arrow IPC message: a schema, or a batch of the last schema.
"""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

PREFIX = struct.Struct("<cQ")
SCHEMA, BATCH = b"S", b"B"


class ChecksummedFile:
    """A file being written, with the checksum by which damage is found later."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")
        self.checksum = 0

    def write(self, data: bytes | pa.Buffer) -> None:
        self._file.write(data)
        self.checksum = zlib.crc32(data, self.checksum)

    def close(self) -> None:
        self._file.close()


class BatchFile(ChecksummedFile):
    """A file of record batches being written."""

    _schema: pa.Schema | None = None

    def add(self, batch: pa.RecordBatch) -> None:
        if self._schema is None or batch.schema != self._schema:
            self._schema = batch.schema
            self._add_message(SCHEMA, batch.schema.serialize())
        self._add_message(BATCH, batch.serialize())

    def _add_message(self, kind: bytes, message: pa.Buffer) -> None:
        self.write(PREFIX.pack(kind, message.size))
        self.write(message)


def read_batches(path: Path) -> Iterator[pa.RecordBatch]:
    """Yield a file's batches, each with the schema that it was written with."""
    schema = None
    # Not mapped: mapped pages would count as the job's memory, and on Windows would block the file's removal.
    with pa.OSFile(str(path)) as file:
        while prefix := file.read(PREFIX.size):
            kind, size = PREFIX.unpack(prefix)
            if kind == SCHEMA:
                schema = pa.ipc.read_schema(file.read_buffer(size))
            else:
                yield pa.ipc.read_record_batch(file.read_buffer(size), schema)


def checksum_of(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1024**2):
            checksum = zlib.crc32(block, checksum)
    return checksum
