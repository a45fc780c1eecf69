"""What a finished stage says of itself. It is written last, so a folder without one is unfinished."""

import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

from processes.extract.contract import GroupFooter

MANIFEST = "stage.json"
ROWS = "rows.bin"
REJECTS = "rejects.jsonl"
# With its own extension: the bytes of a file that is passed on unread.
CONTENT = "content"
VERSION = 1
# Values that JSON has no type for are written as {TAG: [type, text]}.
TAG = "\0"
PARSERS: dict[str, Callable[[str], object]] = {
    "Decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
}


@dataclass(frozen=True)
class StagedFile:
    """One file's account: read = filtered + rejected + staged. `skipped` lines are no records, and not read."""

    name: str
    unit: str
    read: int = 0
    filtered: int = 0
    rejected: int = 0
    staged: int = 0
    skipped: int = 0
    trailer_lines: tuple[str, ...] = ()
    header_values: Mapping[str, object] = field(default_factory=dict)
    trailer_values: Mapping[str, object] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # The columns that the file had, as the stage names them. A stage of version 0.1.0 does not tell, and has none.
    columns: tuple[str, ...] = ()
    # Each record names its own values, as in JSON, so a column that a file lacks is no sign of a change.
    columns_may_vary: bool = False
    header_lines: tuple[str, ...] = ()
    footers: tuple[GroupFooter, ...] = ()
    # The rejects that people have dismissed, which count as filtered.
    dismissed: int = 0
    # For each row that a person has mended: the number of the edit, and the row's place among the file's as read.
    repaired: tuple[tuple[int, int], ...] = ()
    # Of a report in a PDF, the line at which each page starts.
    page_starts: tuple[int, ...] = ()


@dataclass(frozen=True)
class Manifest:
    """A stage's schema, counts and files, and the checksums of what is on disk."""

    schema: pa.Schema
    count: int
    files: tuple[StagedFile, ...]
    # By file name.
    checksums: dict[str, int]

    def save(self, folder: Path) -> None:
        """Write the manifest, with a checksum of its own."""
        content = {
            "version": VERSION,
            "schema": self.schema.serialize().to_pybytes().hex(),
            "count": self.count,
            "files": [vars(file) for file in self.files],
            "checksums": self.checksums,
        }
        text = json.dumps(content, default=_tagged).encode()
        (folder / MANIFEST).write_bytes(b'{"checksum": %10d, "stage": %b}' % (zlib.crc32(text), text))

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        """Read a stage's manifest. Raises OSError or ValueError if it is absent, damaged or of another version."""
        start, _, text = (folder / MANIFEST).read_bytes().removesuffix(b"}").partition(b', "stage": ')
        if int(start.removeprefix(b'{"checksum":')) != zlib.crc32(text):
            raise ValueError("The manifest is damaged.")
        content = json.loads(text, object_hook=_untagged)
        if content["version"] != VERSION:
            raise ValueError("The manifest is of another version.")
        files = tuple(map(_staged_file, content["files"]))
        schema = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(content["schema"])))
        return cls(schema, content["count"], files, content["checksums"])


def _staged_file(data: dict[str, Any]) -> StagedFile:
    lists = {
        key: tuple(data.get(key, ())) for key in ("header_lines", "trailer_lines", "notes", "columns", "page_starts")
    }
    data.update(lists, footers=tuple(map(GroupFooter._make, data.get("footers", ()))))
    data.update(repaired=tuple(map(tuple, data.get("repaired", ()))))
    return StagedFile(**data)


def _tagged(value: object) -> dict[str, object]:
    return dict(value) if isinstance(value, Mapping) else {TAG: [type(value).__name__, str(value)]}


def _untagged(values: dict[str, object]) -> object:
    match values.get(TAG):
        case [str(kind), str(text)] if len(values) == 1:
            return PARSERS.get(kind, str)(text)
    return values
