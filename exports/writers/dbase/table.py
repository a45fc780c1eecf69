"""The records of a dBase file that is being written: those that it has, and those that our rows make."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from exports.writers.columns import BATCH_BYTES, numbered_batches
from exports.writers.contract import WriteRequest
from exports.writers.dbase.header import Field, Header
from exports.writers.dbase.records import DELETED, encode, keys_of


@dataclass(frozen=True)
class Table:
    """The file that is being written: its header, its field for each of our columns, and its old records."""

    request: WriteRequest
    header: Header
    targets: Mapping[str, Field]
    # The file whose records are kept.
    source: Path | None = None

    def new_records(self) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
        step = BATCH_BYTES // self.header.record_length
        for before, batch in numbered_batches(self.request.rows):
            for start in range(0, batch.num_rows, step):
                part = batch.slice(start, step)
                yield part, encode(part, before + start, self.header, self.targets)

    def old_records(self) -> Iterator[np.ndarray]:
        if self.source is None:
            return
        length, count = self.header.record_length, self.header.count
        step = BATCH_BYTES // length
        with self.source.open("rb") as file:
            file.seek(len(self.header.raw))
            for start in range(0, count, step):
                yield np.frombuffer(file.read(min(step, count - start) * length), np.uint8).reshape(-1, length)

    def keys(self, records: np.ndarray) -> list[tuple[object, ...]]:
        return keys_of(records, [self.targets[name] for name in self.request.keys])

    def new_keys(self) -> set[tuple[object, ...]]:
        return {key for _, records in self.new_records() for key in self.keys(records)}

    def having(self, keys: set[tuple[object, ...]], records: np.ndarray) -> np.ndarray:
        """Marks the records that have one of the keys, and are not deleted."""
        return np.array([key in keys for key in self.keys(records)]) & (records[:, 0] != DELETED)

    def our_bytes(self) -> np.ndarray:
        """Marks the bytes of a record that our columns fill."""
        ours = np.zeros(self.header.record_length, bool)
        for field in self.targets.values():
            ours[field.span] = True
        return ours
