"""Makes the chunks of files that store typed values, and no text of a record. A record is shown as a JSON object."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from exports.common.errors import DataError
from processes.extract.column_matching import is_wanted
from processes.extract.contract import Cells, Chunk, Reject
from processes.extract.settings import CommonSettings
from processes.extract.values.retyping import text_of


class Fault(NamedTuple):
    """What is stored in the place of a value, as text, and why it is none."""

    text: str
    reason: str


# A column, with null for each fault, and its faults by their index.
Decoded = tuple[pa.Array, dict[int, Fault]]


def typed_chunk(file: str, columns: Mapping[str, Decoded], numbers: NDArray[np.int64], layout: CommonSettings) -> Chunk:
    """Make a chunk of the rows with these numbers. One with a fault in a column that is kept is rejected."""
    faults: dict[int, dict[str, Fault]] = {}
    for name, (_, found) in columns.items():
        for index, fault in found.items() if found and is_wanted(name, layout) else ():
            if fault.text not in layout.null_strings:
                faults.setdefault(index, {})[name] = fault
    rows = pa.record_batch({name: values for name, (values, _) in columns.items()})
    records = _Records(rows, numbers, faults)
    rejects = [
        Reject(file, int(numbers[index]), "row", records.text(index), name, fault.reason)
        for index in sorted(faults)
        for name, fault in list(faults[index].items())[:1]
    ]
    good = np.delete(np.arange(len(numbers)), list(faults))
    return Chunk(
        file,
        rows.take(good) if faults else rows,
        pa.array(numbers[good], pa.int64()),
        "row",
        rejects,
        lambda index: records.text(int(good[index])),
        reread=records.reread,
        salvage=records.salvage,
    )


def json_text(values: Sequence[object]) -> pa.Array:
    """Write lists and maps as JSON. Numbers keep their digits, moments are in ISO 8601, and bytes in hex."""
    import msgspec

    encoder = msgspec.json.Encoder(decimal_format="number")
    return pa.array([None if each is None else encoder.encode(_plain(each)) for each in values], pa.string())


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    return value.hex() if isinstance(value, bytes) else value


@dataclass(frozen=True)
class _Records:
    rows: pa.RecordBatch
    numbers: NDArray[np.int64]
    faults: Mapping[int, Mapping[str, Fault]]

    def text(self, index: int) -> str:
        return json.dumps(self._texts(index), ensure_ascii=False)

    def salvage(self, number: int) -> Cells:
        return self._cells(self._indexes[number], self._texts(self._indexes[number]))

    def reread(self, number: int, text: str) -> Cells:
        try:
            texts = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
        except (ValueError, RecursionError) as error:
            raise DataError(f"It is not valid JSON: {error}.") from None
        if not isinstance(texts, dict) or any(isinstance(each, dict | list) for each in texts.values()):
            raise DataError("It must be one JSON object, with a plain value for each column.")
        if unknown := [name for name in texts if name not in self.rows.schema.names]:
            raise DataError(f"There is no column {unknown[0]!r}.")
        texts = {name: json.dumps(each) if isinstance(each, bool) else each for name, each in texts.items()}
        return self._cells(self._indexes[number], texts)

    @cached_property
    def _indexes(self) -> dict[int, int]:
        return {number: index for index, number in enumerate(self.numbers.tolist())}

    def _texts(self, index: int) -> dict[str, str | None]:
        texts = {name: text_of(self.rows[name][index]) for name in self.rows.schema.names}
        return texts | {name: fault.text for name, fault in self.faults.get(index, {}).items()}

    def _cells(self, index: int, texts: Mapping[str, str | None]) -> Cells:
        """A cell whose text is as it was keeps its own value, or its fault."""
        same = {name for name, text in self._texts(index).items() if texts.get(name) == text}
        faults = self.faults.get(index, {})
        values = {
            name: self.rows[name][index] if name in same and name not in faults else texts.get(name)
            for name in self.rows.schema.names
        }
        return Cells(values, {name: fault.reason for name, fault in faults.items() if name in same})
