"""What a load has done so far. It is the load's ledger entry, so it outlives an attempt."""

import base64
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import pyarrow as pa

from exports.common.rows import Rows
from exports.databases.contract import Loaded


@dataclass(frozen=True)
class LoadCounts:
    """The counts of a load. Their names are stored in ledgers, so they must not change."""

    # The number of the delivery's rows that are behind us.
    position: int = 0
    updated: int = 0
    deleted: int = 0
    unmatched: int = 0
    # One bit for each row, set if it was unmatched, compressed.
    unmatched_bits: str = ""
    # The table is being created by this delivery, on a database where that commits by itself.
    creating: bool = False
    finished: bool = False
    taken_back: int = 0
    # Rows were taken back, and then `skip` left the new ones out.
    skipped: bool = False

    def with_unmatched(self, positions: list[int], count: int) -> "LoadCounts":
        """A copy in which the rows at these positions, of `count` in all, are unmatched too."""
        if not positions:
            return self
        bits = bytearray(self._bits().ljust(count // 8 + 1, b"\0"))
        for position in positions:
            bits[position // 8] |= 1 << position % 8
        packed = base64.b64encode(zlib.compress(bits, 1)).decode()
        return replace(self, unmatched=self.unmatched + len(positions), unmatched_bits=packed)

    def hand_over_unmatched(self, rows: Rows, receive: Callable[[pa.RecordBatch], None]) -> None:
        """Passes the unmatched rows of all attempts to `receive`."""
        if not self.unmatched:
            return
        bits = self._bits().ljust(rows.count // 8 + 1, b"\0")
        mask, before = pa.Array.from_buffers(pa.bool_(), rows.count, [None, pa.py_buffer(bits)]), 0
        for batch in rows.batches():
            if len(unmatched := batch.filter(mask.slice(before, len(batch)))):
                receive(unmatched)
            before += len(batch)

    def result(self, already_done: bool = False, notes: tuple[str, ...] = ()) -> Loaded:
        written = self.position - self.unmatched
        return Loaded(
            written, self.updated, self.deleted, self.unmatched, self.skipped, already_done, notes, self.taken_back
        )

    def _bits(self) -> bytes:
        return zlib.decompress(base64.b64decode(self.unmatched_bits)) if self.unmatched_bits else b""
