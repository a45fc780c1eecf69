"""Reads a finished stage."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from exports.common.cores import read_ahead
from exports.common.rows import Rows
from processes.extract.field import FILE, POSITION
from processes.extract.values.widening import conform
from processes.staging.batch_file import checksum_of, read_batches
from processes.staging.digest import digest_of
from processes.staging.manifest import CONTENT, MANIFEST, REJECTS, ROWS, Manifest, StagedFile

ORIGIN_FIELDS = (pa.field(FILE, pa.int32()), pa.field(POSITION, pa.int64()))


class Stage:
    """Finished staged rows. It keeps no file open."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.schema = manifest.schema
        self.count = manifest.count
        self.files = manifest.files
        self.rejected = sum(file.rejected for file in self.files)
        self.rejects_path = folder / REJECTS
        self._content = next((folder / name for name in manifest.checksums if name.startswith(CONTENT)), None)

    @classmethod
    def open(cls, folder: Path) -> "Stage | None":
        """Open a stage, or give None if it is absent, unfinished or damaged.

        Nothing was synced, so every byte is checked.
        """
        try:
            manifest = Manifest.load(folder)
            is_whole = all(checksum_of(folder / name) == checksum for name, checksum in manifest.checksums.items())
        except (OSError, ValueError):
            return None
        return cls(folder, manifest) if is_whole else None

    @property
    def paths(self) -> list[Path]:
        """The files that it consists of."""
        return [self.folder / name for name in (MANIFEST, ROWS, REJECTS)]

    @cached_property
    def digest(self) -> str:
        """A hash that is equal for equal columns and rows, wherever they came from."""
        return digest_of(self.rows())

    def rows(self) -> Rows:
        """Give the users' columns, without the rows' origins. They are read from disk on each pass."""
        users = list(range(len(self.schema)))
        return Rows(self.schema, self.count, lambda: (batch.select(users) for batch in self.traced()), self._content)

    @property
    def traced_schema(self) -> pa.Schema:
        return pa.schema([*self.schema, *ORIGIN_FIELDS])

    def traced(self) -> Iterator[pa.RecordBatch]:
        """Yield the rows with FILE, an index into `files`, and POSITION. Both are null for a row with no one origin."""
        schema = self.traced_schema
        return read_ahead(conform(batch, schema) for batch in read_batches(self.folder / ROWS))

    def origin(self, row_number: int) -> str:
        """Say where a row came from, like "orders.csv, line 12". Rows count from 1."""
        place = self.place_of(row_number)
        return f"{place[0].name}, {place[0].unit} {place[1]}" if place else f"row {row_number}"

    def place_of(self, row_number: int) -> tuple[StagedFile, int] | None:
        """Find a row's file and position, by reading up to it. None for a row with no one origin."""
        index = row_number - 1
        for batch in self.traced():
            if 0 <= index < len(batch) and batch[FILE][index].is_valid:
                return self.files[batch[FILE][index].as_py()], batch[POSITION][index].as_py()
            index -= len(batch)
            if index < 0:
                break
        return None
