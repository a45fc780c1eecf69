"""Finds the rows of an index that have some values."""

import contextlib
import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from exports.common.casts import is_number
from processes.extract.values.text import Mask, as_text, to_mask
from processes.transform.columns import HIDDEN
from processes.transform.control_figures import readings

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
    if text is None:
        return to_mask(column.is_null())
    if pa.types.is_string(column.type) or pa.types.is_binary(column.type):
        return to_mask(pc.equal(as_text(column) if pa.types.is_binary(column.type) else column, text))
    masks = (to_mask(pc.equal(column, value)) for value in _meanings(text.strip(), column.type))
    return np.logical_or.reduce([np.zeros(len(column), np.bool_), *masks])


@functools.lru_cache(maxsize=1024)
def _meanings(text: str, kind: pa.DataType) -> list[pa.Scalar]:
    """Gives the values of a type that a person may mean, as when copying one from a workbook. There may be none."""
    with contextlib.suppress(pa.ArrowException, ArithmeticError, ValueError):
        if pa.types.is_time(kind):
            return [pa.scalar(time.fromisoformat(text), kind)]
        if pa.types.is_timestamp(kind) and kind.tz and datetime.fromisoformat(text).tzinfo is None:
            return [
                pc.assume_timezone(pa.scalar(datetime.fromisoformat(text)), kind.tz, ambiguous=which)
                for which in ("earliest", "latest")
            ]
        is_exact = is_number(kind) and not pa.types.is_floating(kind)
        return [pa.scalar(Decimal(text) if is_exact else text).cast(kind)]
    # Such as 1,234.50 or 1.234,50. What is plain has been tried above.
    numbers = readings(text) if is_number(kind) and "," in text else ()
    return [value for number in numbers for value in _meanings(f"{number:f}", kind)]
