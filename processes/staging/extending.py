"""Adds columns to a finished stage."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from exports.common.groups import in_groups
from processes.staging.rejects import read_rejects
from processes.staging.stage import Stage
from processes.staging.writer import StageWriter


def extended(stage: Stage, columns: Callable[[pa.RecordBatch, int], dict[str, pa.Array]], folder: Path) -> Stage:
    """Copy a stage with further columns. `columns` gets each batch, and the number of rows before it."""
    with StageWriter(folder) as writer:
        for batch in chain([pa.RecordBatch.from_pylist([], stage.traced_schema)], stage.traced()):
            for name, values in columns(batch, writer.count).items():
                batch = batch.append_column(name, values)
            writer.write(batch)
        for rejects in in_groups(read_rejects(stage.rejects_path)):
            writer.reject(rejects)
        return writer.finish(stage.files)


def numbered(stage: Stage, name: str, folder: Path) -> Stage:
    """Copy a stage with a column that counts its rows from 0."""
    return extended(stage, lambda batch, start: {name: pa.array(np.arange(start, start + len(batch)))}, folder)
