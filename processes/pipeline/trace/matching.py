"""Finds the rows of an index that have some values."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from processes.extract.values.text import Mask, as_text, to_mask
from processes.pipeline.shown_values import is_number
from processes.transform.columns import HIDDEN

# A row's place in its index.
NUMBER = f"{HIDDEN}number"


@dataclass(frozen=True)
class Wanted:
    """Is met where any of the columns has any of the values. Text is read as the column's type, so 1.5 finds 1.50."""

    columns: tuple[str, ...]
    values: tuple[str | None, ...]

    def mask(self, batch: pa.RecordBatch) -> Mask:
        masks = (_equal(batch[name], value) for name in self.columns for value in self.values)
        return np.logical_or.reduce([np.zeros(len(batch), np.bool_), *masks])


def meeting(batch: pa.RecordBatch, wanted: Sequence[Wanted]) -> Mask:
    return np.logical_and.reduce([np.ones(len(batch), np.bool_), *(each.mask(batch) for each in wanted)])


class Index:
    def __init__(self, path: Path) -> None:
        self.path = path
        with pa.OSFile(str(path)) as file:
            self._schema = pa.ipc.open_file(file).schema
        # The name and the unit of each staged file.
        self.files: list[tuple[str, str]] = json.loads(self._schema.metadata[b"about"])["files"]
        self.schema = self._schema.remove_metadata().append(pa.field(NUMBER, pa.int64()))

    def matching(self, wanted: Sequence[Wanted]) -> Iterator[pa.RecordBatch]:
        """Yields the rows that meet all, with NUMBER. Other columns are unpacked only where there is such a row."""
        fields = sorted({self._schema.get_field_index(name) for each in wanted for name in each.columns}) or [0]
        with pa.OSFile(str(self.path)) as file:
            tested = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False))
            whole, start = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False)), 0
            for number in range(tested.num_record_batches):
                mask = meeting(tested.get_batch(number), wanted)
                if mask.any():
                    rows = whole.get_batch(number).filter(pa.array(mask))
                    yield pa.record_batch([*rows.columns, pa.array(np.flatnonzero(mask) + start)], self.schema)
                start += len(mask)


def _equal(column: pa.Array, text: str | None) -> Mask:
    kind = column.type
    if text is None:
        return to_mask(column.is_null())
    with contextlib.suppress(pa.ArrowException, ArithmeticError, ValueError):
        if pa.types.is_string(kind) or pa.types.is_binary(kind) or pa.types.is_time(kind):
            return to_mask(pc.equal(as_text(column) if not pa.types.is_string(kind) else column, text))
        is_exact = is_number(kind) and not pa.types.is_floating(kind)
        return to_mask(pc.equal(column, pa.scalar(Decimal(text) if is_exact else text.strip()).cast(kind)))
    # No value of this type is written so.
    return np.zeros(len(column), np.bool_)
