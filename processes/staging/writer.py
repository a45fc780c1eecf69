"""Writes a stage."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

import pyarrow as pa

from processes.extract.contract import Reject
from processes.extract.field import FILE, POSITION
from processes.extract.values.widening import Widening
from processes.staging.batch_file import BatchFile, ChecksummedFile, read_batches
from processes.staging.manifest import MANIFEST, REJECTS, ROWS, Manifest, StagedFile
from processes.staging.rejects import encode_rejects
from processes.staging.stage import Stage


class StageWriter:
    """Writes a stage, over any that the folder holds. Use it in a `with`, so that a failure closes its files."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MANIFEST).unlink(missing_ok=True)
        self.folder = folder
        self.count = 0
        # The name and the checksum of a file that is passed on, once it is in the folder.
        self.content: dict[str, int] = {}
        self._rows = BatchFile(folder / ROWS)
        self._rejects = ChecksummedFile(folder / REJECTS)
        self._widening = Widening()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    @property
    def width(self) -> int:
        return len(self._widening)

    def write(self, batch: pa.RecordBatch) -> None:
        """Add a batch, which may have FILE and POSITION. One of no rows still makes its columns known."""
        self._widening.meet(batch.select([name for name in batch.schema.names if name not in (FILE, POSITION)]))
        if len(batch):
            self._rows.add(batch)
            self.count += len(batch)

    def reject(self, rejects: Iterable[Reject]) -> None:
        self._rejects.write(encode_rejects(rejects))

    def finish(self, files: Iterable[StagedFile]) -> Stage:
        """Settle the schema and write the manifest. Only then is the folder a stage."""
        self._close()
        schema = self._widening.schema(lambda: read_batches(self.folder / ROWS))
        checksums = {ROWS: self._rows.checksum, REJECTS: self._rejects.checksum} | self.content
        manifest = Manifest(schema, self.count, tuple(files), checksums)
        manifest.save(self.folder)
        return Stage(self.folder, manifest)

    def _close(self) -> None:
        try:
            self._rows.close()
        finally:
            self._rejects.close()
