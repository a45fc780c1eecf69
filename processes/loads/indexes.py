"""Indexes: compressed copies of staged rows, in which a trace looks for a value without reading the input again.

They are only a node's cache. No record names them, one that is missing is made again, and each goes with its input.
A file is Arrow IPC with each column compressed apart, so that a search unpacks only those that it tests.
"""

import contextlib
import hashlib
import json
import os
import secrets
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

from processes.loads import keeping
from processes.models.recipes import Recipe

if TYPE_CHECKING:
    from processes.staging import Stage

# A file's name starts with so much of the hash of its first input.
PREFIX = 16
DRAFT_SECONDS = 24 * 3600


def inputs_of(recipe: Recipe) -> list[str]:
    """Gives the hashes of all the kept files that a recipe's rows are made from."""
    return [
        file.sha256 for file in (*recipe.files, *recipe.as_read, *(each for join in recipe.references for each in join))
    ]


def path_of(snapshot_id: int, project: str, recipe: Recipe, variant: object = "") -> Path:
    """Recipes of runs that made the same rows from the same files share an index."""
    inputs = inputs_of(recipe)
    key = repr(
        (snapshot_id, project, recipe.digest, recipe.loads, [file.name for file in recipe.files], inputs, variant)
    )
    return settings.HOME / "indexes" / f"{inputs[0][:PREFIX]}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.arrow"


def write(path: Path, stage: "Stage", recipe: Recipe) -> None:
    """Writes an index, whole or not at all. It asks no database."""
    import pyarrow as pa

    about = {"files": [(file.name, file.unit) for file in stage.files], "inputs": inputs_of(recipe)}
    schema = stage.traced_schema.with_metadata({"about": json.dumps(about)})
    # Zstandard would save a third of the room, and take twice the time from the job.
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    draft = path.with_suffix(f".{secrets.token_hex(4)}.tmp")
    try:
        with pa.OSFile(str(draft), "wb") as file:
            with pa.ipc.new_file(file, schema, options=options) as writer:
                for batch in stage.traced():
                    writer.write(batch)
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def drop(hashes: Iterable[str]) -> None:
    """Removes this node's indexes of inputs that are being dropped."""
    prefixes = {each[:PREFIX] for each in hashes}
    remove([path for path in (settings.HOME / "indexes").glob("*") if path.name[:PREFIX] in prefixes])


def sweep(room: int) -> None:
    """Removes those that lack any input, as when another node has dropped it, and the oldest that take over `room`."""
    found = []
    for path in (settings.HOME / "indexes").glob("*"):
        with contextlib.suppress(OSError):
            found.append((path.stat().st_mtime, path.stat().st_size, path))
    for modified, size, path in sorted(found, reverse=True):
        if path.suffix == ".tmp":
            remove([path] * (modified < time.time() - DRAFT_SECONDS))
        elif size <= room and _is_needed(path):
            room -= size
        else:
            remove([path])


def _is_needed(path: Path) -> bool:
    import pyarrow as pa

    with contextlib.suppress(OSError, pa.ArrowException), pa.OSFile(str(path)) as file:
        return keeping.are_kept(json.loads(pa.ipc.open_file(file).schema.metadata[b"about"])["inputs"])
    return False


def remove(paths: Sequence[Path]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            path.unlink()
