"""What fixed-width records have in common, as bytes or as text: selection, tables, rejects and control records."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from exports.common.errors import DataError
from processes.extract.column_matching import is_wanted
from processes.extract.contract import Chunk, Reject, Summary
from processes.extract.fixed_width.numbers import Decoded, Mask
from processes.extract.fixed_width.settings import Column, FixedWidthSettings
from processes.extract.fixed_width.strings import DEFAULT_PADDING


class Records(Protocol):
    """A block of fixed-width records, whose columns are decoded one at a time."""

    @property
    def unit(self) -> str: ...

    @property
    def positions(self) -> NDArray[np.int64]: ...

    @property
    def is_cut_short(self) -> bool: ...

    def __len__(self) -> int: ...

    def __getitem__(self, which: slice | Mask) -> Self: ...

    def decode(self, column: Column) -> Decoded: ...

    def reason(self, index: int, column: Column) -> str:
        """Why `decode` found this value invalid."""

    def faults(self) -> dict[int, str]:
        """The records that are bad as a whole, with the reasons."""

    def raw(self, index: int) -> str:
        """The record as a reject shows it."""

    def text(self, index: int) -> str:
        """The record as a check's pattern sees it."""


@dataclass
class ChunkBuilder:
    """Turns one file's blocks of records into chunks."""

    file: str
    layout: FixedWidthSettings
    summary: Summary
    nulled: int = 0

    def chunks(self, blocks: Iterable[Records]) -> Iterator[Chunk]:
        """Yield a chunk for each block. There must be at least one, and the first is empty only if all are."""
        # A column that is left out later stands as null, so that its bytes reject no record.
        columns = {name: column for name, column in self.layout.columns.items() if is_wanted(name, self.layout)}
        for records in self._between_control_records(iter(blocks)):
            yield self._chunk(self._selected(records) if self.layout.select else records, columns)
        if self.nulled:
            self.summary.notes.append(f"Values that null_if_invalid read as null: {self.nulled:,}.")

    def _between_control_records(self, blocks: Iterator[Records]) -> Iterator[Records]:
        """Pass on the blocks without the header and trailer records, whose values go to the summary."""
        header, trailer = self.layout.header, self.layout.trailer
        held = next(blocks)
        if header:
            self.summary.header_values = self._control_values(held[:1], header.columns, "header")
            held = held[1:]
        for records in blocks:
            if len(records):
                yield held
                held = records
        if trailer:
            last = held[-1:]
            self.summary.trailer_values = self._control_values(last, trailer.columns, "trailer")
            self.summary.trailer_lines.insert(0, last.text(0))
            held = held[:-1]
        yield held

    def _control_values(self, record: Records, columns: Mapping[str, Column], role: str) -> dict[str, object]:
        """Decode the header or the trailer. A fault in it is one of the whole file."""
        if not len(record):
            raise DataError(f"The {role} record is missing: the file is cut short.")
        faults = {0: ("", record.faults()[0])} if record.is_cut_short else {}
        values = self._decode(record, columns, faults)
        if faults:
            column, reason = faults[0]
            named = f", column {column!r}" if column else ""
            raise DataError(f"The {role} record at {record.unit} {record.positions[0]:,}{named}: {reason}")
        self.summary.skipped += 1
        return {name: array[0].as_py() for name, array in values.items()}

    def _selected(self, records: Records) -> Records:
        """Keep the records that `select` picks.

        One whose type cannot be read may be wanted, so it is kept and rejected.
        """
        keep = np.ones(len(records), bool)
        for name, choices in self.layout.select.items():
            column = self.layout.columns[name]
            values, invalid = records.decode(column)
            wanted = _as_values([choices] if isinstance(choices, str) else choices, values.type, self.layout)
            keep &= pc.is_in(values, wanted).to_numpy(zero_copy_only=False) | (invalid & (not column.null_if_invalid))
        keep |= records.is_cut_short
        self.summary.filtered += len(records) - int(keep.sum())
        return records[keep]

    def _chunk(self, records: Records, columns: Mapping[str, Column]) -> Chunk:
        faults = {index: ("", reason) for index, reason in records.faults().items()}
        selectors = {name: self.layout.columns[name] for name in self.layout.select}
        values = self._decode(records, {**selectors, **columns}, faults, self.layout.columns)
        arrays = [
            values[name] if name in values else pa.nulls(len(records), pa.string()) for name in self.layout.columns
        ]
        rows = pa.RecordBatch.from_arrays(arrays, list(self.layout.columns))
        positions = records.positions
        rejects = [
            Reject(self.file, int(positions[index]), records.unit, records.raw(index), *faults[index])
            for index in sorted(faults)
        ]
        if faults:
            good = np.ones(len(records), bool)
            good[list(faults)] = False
            rows, records = rows.filter(pa.array(good)), records[good]
        return Chunk(self.file, rows, pa.array(records.positions, pa.int64()), records.unit, rejects, records.raw)

    def _decode(
        self,
        records: Records,
        columns: Mapping[str, Column],
        faults: dict[int, tuple[str, str]],
        siblings: Mapping[str, Column] | None = None,
    ) -> dict[str, pa.Array]:
        """Decode these columns, and add each record's first fault to `faults`."""
        siblings = siblings or columns
        counters = dict.fromkeys(column.depends_on for column in columns.values() if column.depends_on)
        counts = {name: self._counts(records, name, siblings, faults) for name in counters}
        arrays = {}
        for name, column in columns.items():
            values, invalid = records.decode(column)
            if column.depends_on:
                in_use = counts[column.depends_on] >= column.occurrence
                values, invalid = null_where_not(in_use, values), invalid & in_use
            if column.null_if_invalid:
                self.nulled += int(invalid.sum())
                values = null_where_not(~invalid, values)
            elif invalid.any():
                for index in set(np.flatnonzero(invalid).tolist()) - faults.keys():
                    faults[index] = (name, records.reason(index, column))
            arrays[name] = values
        return arrays

    def _counts(
        self, records: Records, name: str, columns: Mapping[str, Column], faults: dict[int, tuple[str, str]]
    ) -> NDArray[np.float64]:
        """Decode the column that counts a table's occurrences. A count beyond the table is a fault."""
        values = self._decode(records, {name: columns[name]}, faults)[name]
        counts = values.cast(pa.float64(), safe=False).fill_null(0).to_numpy()
        room = max(column.occurrence for column in columns.values() if column.depends_on == name)
        if not columns[name].null_if_invalid:
            for index in np.flatnonzero((counts < 0) | (counts > room)).tolist():
                faults.setdefault(index, (name, f"The count is {values[index]}, but the table holds 0 to {room}."))
        return np.asarray(counts)


def null_where_not(keep: Mask, values: pa.Array) -> pa.Array:
    """Give the values, with null for those not kept."""
    return values if keep.all() else pc.if_else(pa.array(keep), values, pa.scalar(None, values.type))


def _as_values(choices: Iterable[str], kind: pa.DataType, layout: FixedWidthSettings) -> pa.Array:
    if kind == pa.string():
        padding = DEFAULT_PADDING if layout.padding_character is None else layout.padding_character
        return pa.array([choice.strip(padding) for choice in choices], kind)
    try:
        return pa.array([Decimal(choice) for choice in choices]).cast(kind)
    except pa.ArrowInvalid:
        raise DataError(f"The column in `select` cannot hold {', '.join(choices)}.") from None
