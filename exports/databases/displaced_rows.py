"""Collects the rows that a keyed mode is about to change or delete."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import pyarrow as pa

from exports.databases.columns import Column
from exports.databases.contract import DISPLACED_BY
from exports.databases.errors import StartAgainError
from exports.databases.stored import stored_table
from exports.databases.stored.standard import Chunk
from exports.databases.target import Target

HELD_ROWS = 8192


class DisplacedRows:
    """The displaced rows of one transaction. They wait in a temporary file until it is about to commit."""

    def __init__(self, target: Target, keys: Sequence[str], stack: ExitStack) -> None:
        self.session = target.session
        self.stored = stored = stored_table(target.session, target.table)
        self.columns = target.table.columns
        self.keys = [target.columns[key] for key in dict.fromkeys(keys)]
        self.readings = [stored.reading(stored.of(column), column) for column in self.columns]
        fields = [(column.name, stored.type_of(column)) for column in self.columns]
        self.schema = pa.schema([*fields, (DISPLACED_BY, pa.binary())])
        self.file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.writer = stack.enter_context(pa.ipc.new_stream(self.file, self.schema))
        self.locking = stored.locking()
        self.count = 0
        self.held: list[tuple[Sequence[object], bytes]] = []

    def collect_joined(self, source: str, on: str, keys: Sequence[Column]) -> None:
        """Collects the rows that match a row of `source`, whose key columns are `keys`."""
        stored, width = self.stored, len(self.columns)
        readings = [*self.readings, *(stored.reading(stored.of(key, "s"), key) for key in keys)]
        listed = ", ".join(f"{reading} AS r{index}" for index, reading in enumerate(readings))
        for chunk in stored.chunks(f"SELECT {listed} FROM {stored.name} t JOIN {source} s ON {on}{self.locking}"):
            arrays = stored.arrays(chunk, [*self.columns, *keys])
            self.count += len(chunk)
            self._write(arrays[:width], stored.joined(arrays[width:], keys).cast(pa.binary()))

    def joined(self, fitted_keys: pa.RecordBatch) -> list[bytes]:
        """Each key as `DISPLACED_BY` holds it."""
        return self.stored.joined(
            list(map(self.stored.as_stored, fitted_keys.columns, self.keys)), self.keys
        ).to_pylist()

    def collect(self, where: str, parameters: Sequence[object], key: bytes) -> None:
        """Collects the rows of one key."""
        sql = f"SELECT {', '.join(self.readings)} FROM {self.stored.name} t WHERE {where}{self.locking}"
        for chunk in self.session.select(sql, parameters).chunks:
            self.count += len(chunk)
            self.held += [(row, key) for row in chunk]
            if len(self.held) >= HELD_ROWS:
                self._write_held()

    def confirm(self, changed: int) -> None:
        """Starts again if a statement changed more rows than were just collected: somebody has slipped one in."""
        collected, self.count = self.count, 0
        if changed > collected:
            raise StartAgainError

    def hand_over(self, receive: Callable[[pa.RecordBatch], None]) -> None:
        self._write_held()
        self.file.seek(0)
        if self.file.read(1):
            self.file.seek(0)
            for batch in pa.ipc.open_stream(self.file):
                receive(batch)

    def _write_held(self) -> None:
        if self.held:
            chunk: Chunk = [row for row, _ in self.held]
            self._write(self.stored.arrays(chunk, self.columns), pa.array([key for _, key in self.held], pa.binary()))
            self.held = []

    def _write(self, arrays: list[pa.Array], keys: pa.Array) -> None:
        self.writer.write_batch(pa.record_batch([*arrays, keys], schema=self.schema))
