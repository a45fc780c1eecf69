"""What fixed-width records have in common, as bytes or as text: selection, parents, rejects and control records."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from exports.common.errors import DataError
from processes.extract.column_matching import is_wanted
from processes.extract.contract import Cells, Chunk, GroupFooter, Limits, Reject, Summary
from processes.extract.fixed_width.decoder import Decoder, Fault, Records
from processes.extract.fixed_width.numbers import Mask
from processes.extract.fixed_width.settings import FixedWidthSettings
from processes.extract.mends import UNREADABLE
from processes.extract.other_records import (
    STRAY_CONTROL_RECORD,
    UNREAD_PARENT,
    ControlRecord,
    ParentRecord,
    stray_patterns,
    unread_parent_reason,
)
from processes.extract.spans import fixed_spans


@dataclass
class ChunkBuilder:
    """Turns one file's blocks of records into chunks."""

    file: str
    layout: FixedWidthSettings
    summary: Summary
    limits: Limits
    nulled: int = 0

    def chunks(self, blocks: Iterable[Records]) -> Iterator[Chunk]:
        """Yield a chunk for each block. There must be at least one, and the first is empty only if all are."""
        wanted = [name for name in self.layout.columns if is_wanted(name, self.layout)]
        parents = [_Parent(parent, self.layout) for parent in self.layout.parents]
        for records in self._between_control_records(iter(blocks)):
            if self.layout.group_trailers:
                records = self._without_group_trailers(records)
            if self.layout.select or parents:
                records, carried, faults = self._rows_among(records, parents)
                yield self._chunk(records, wanted, carried, faults)
            else:
                yield self._chunk(records, wanted, {}, {})
        if self.nulled:
            self.summary.notes.append(f"Values that null_if_invalid read as null: {self.nulled:,}.")

    def _between_control_records(self, blocks: Iterator[Records]) -> Iterator[Records]:
        """Pass on the blocks without the header and trailer records, whose values go to the summary."""
        header, trailer = self.layout.header, self.layout.trailer
        held = next(blocks)
        if header:
            self.summary.header_values = self._control_values(held[:1], header, "header")
            self.summary.header_lines.append(held.text(0))
            held = held[1:]
        for records in blocks:
            if len(records):
                yield held
                held = records
        if trailer:
            last = held[-1:]
            self.summary.trailer_values = self._control_values(last, trailer, "trailer")
            self.summary.trailer_lines.insert(0, last.text(0))
            held = held[:-1]
        yield held

    def _without_group_trailers(self, records: Records) -> Records:
        is_row = np.ones(len(records), bool)
        for index, text in enumerate(map(records.text, range(len(records)))):
            if trailer := next((each for each in self.layout.group_trailers if each.is_in(text)), None):
                values = self._control_values(records[index : index + 1], trailer, "group trailer")
                self.summary.add_footer(GroupFooter(int(records.positions[index]), text, values), self.limits)
                is_row[index] = False
        return records[is_row]

    def _control_values(self, record: Records, control: ControlRecord, role: str) -> dict[str, object]:
        """Decode the header or the trailer. A fault in it is one of the whole file."""
        if not len(record):
            raise DataError(f"The {role} record is missing: the file is cut short.")
        control.check(record.text(0), role)
        decoder = Decoder(record, control.columns, self.layout)
        values = {name: decoder.values(name)[0].as_py() for name in control.columns}
        if fault := ("", record.faults()[0]) if record.is_cut_short else decoder.faults.get(0):
            named = f", column {fault[0]!r}" if fault[0] else ""
            raise DataError(f"The {role} record at {record.unit} {record.positions[0]:,}{named}: {fault[1]}")
        self.summary.skipped += 1
        self.nulled += decoder.nulled
        return values

    def _rows_among(
        self, records: Records, parents: list["_Parent"]
    ) -> tuple[Records, dict[str, pa.Array], dict[int, Fault]]:
        """Keep the records that `select` picks, and give their parents' values and faults.

        One whose type cannot be read may be wanted, so it is kept and rejected.
        """
        decoder = Decoder(records, self.layout.columns, self.layout)
        keep, are_parents = decoder.meets(self.layout.select), [decoder.meets(each.record.select) for each in parents]
        is_unknown = np.full(len(records), records.is_cut_short)
        is_unknown[list(decoder.faults)] = True
        keep = (keep & ~np.any(are_parents, axis=0)) | is_unknown
        self.summary.filtered += len(records) - int(keep.sum())
        carried: dict[str, pa.Array] = {}
        faults: dict[int, Fault] = {}
        is_outer = np.zeros(len(records), bool)
        for parent, is_parent in zip(parents, are_parents, strict=True):
            values, own_faults = parent.carry(records, is_parent & ~is_unknown, is_outer, keep)
            carried, faults, is_outer = carried | values, own_faults | faults, is_outer | is_parent
        types = (
            {
                at: decoder.faults[index]
                for at, index in enumerate(np.flatnonzero(keep).tolist())
                if index in decoder.faults
            }
            if decoder.faults
            else {}
        )
        return records[keep], carried, faults | types

    def _chunk(
        self, records: Records, wanted: list[str], carried: dict[str, pa.Array], faults: dict[int, Fault]
    ) -> Chunk:
        decoder = Decoder(records, self.layout.columns, self.layout)
        apart = _TakingApart(records, self.layout, wanted, carried, faults)
        # A column that is left out later stands as null, so that its bytes reject no record.
        values = dict.fromkeys(self.layout.columns, pa.nulls(len(records), pa.string()))
        rows = pa.record_batch(carried | values | {name: decoder.values(name) for name in wanted})
        faults = _whole(records.misfits(self.layout.columns)) | decoder.faults | faults | _whole(records.faults())
        for pattern in stray_patterns(self.layout):
            strays = (index for index in range(len(records)) if pattern.search(records.text(index)))
            faults |= dict.fromkeys(strays, ("", STRAY_CONTROL_RECORD))
        self.nulled += decoder.nulled
        positions = records.positions
        rejects = [
            Reject(self.file, int(positions[index]), records.unit, records.raw(index), *faults[index])
            for index in sorted(faults)
        ]
        if faults:
            good = np.ones(len(records), bool)
            good[list(faults)] = False
            rows, records = rows.filter(pa.array(good)), records[good]
        kept, hooks = pa.array(records.positions, pa.int64()), (apart.reread, apart.salvage)
        # A binary record is shown in hex.
        spans = partial(fixed_spans, self.layout.columns, 2 if records.unit == "offset" else 1)
        return Chunk(
            self.file, rows, kept, records.unit, rejects, records.raw, reread=hooks[0], salvage=hooks[1], spans=spans
        )


@dataclass(frozen=True)
class _TakingApart:
    """Gives the values of single records of a block, for a repair."""

    records: Records
    layout: FixedWidthSettings
    wanted: list[str]
    carried: dict[str, pa.Array]
    # Of the records' parents, and of the columns that tell their type.
    faults: dict[int, Fault]

    def salvage(self, position: int) -> Cells | None:
        with suppress(DataError):
            return self.reread(position, None)
        return None

    def reread(self, position: int, raw: str | None) -> Cells:
        layout, index = self.layout, int(np.searchsorted(self.records.positions, position))
        record = self.records[index : index + 1]
        record = record if raw is None else record.rewritten(raw)
        if layout.parents and index in self.faults:
            raise DataError(UNREAD_PARENT)
        if reason := (record.misfits(layout.columns) | record.faults()).get(0):
            raise DataError(reason)
        if any(pattern.search(record.text(0)) for pattern in stray_patterns(layout)):
            raise DataError(STRAY_CONTROL_RECORD)
        # No value can be given for these, since the other columns are read by them.
        deciding = Decoder(record, layout.columns, layout)
        is_selected = deciding.meets(layout.select)[0]
        for name in (needed for each in self.wanted for needed in layout.columns[each].needs):
            deciding.values(name)
        if deciding.faults or not is_selected:
            raise DataError(deciding.faults[0][1] if deciding.faults else "It is not of the type that `select` reads.")
        values: dict[str, pa.Scalar | str] = {name: column[index] for name, column in self.carried.items()}
        faults = {}
        for name in self.wanted:
            decoder = Decoder(record, layout.columns, layout)
            values[name] = decoder.values(name)[0]
            if decoder.faults and decoder.faults[0][0] != name:
                raise DataError(decoder.faults[0][1])
            if decoder.faults:
                values[name], faults[name] = UNREADABLE, decoder.faults[0][1]
        return Cells(values, faults)


def _whole(reasons: dict[int, str]) -> dict[int, Fault]:
    """Make faults that lie in no one column."""
    return {index: ("", reason) for index, reason in reasons.items()}


@dataclass
class _Parent:
    """Carries the values of one type of parent record down, from block to block."""

    record: ParentRecord
    layout: FixedWidthSettings
    # Those that hold at the end of the last block, each as an array of one.
    _values: dict[str, pa.Array] = field(default_factory=dict)
    _fault: Fault | None = None

    def carry(
        self, records: Records, is_parent: Mask, is_outer: Mask, is_row: Mask
    ) -> tuple[dict[str, pa.Array], dict[int, Fault]]:
        """Give each row the values of the parent above it, or its fault. An outer parent ends those within it."""
        parents = records[is_parent]
        decoder = Decoder(parents, self.record.columns, self.layout)
        decoded = {name: decoder.values(name) for name in self.record.columns if is_wanted(name, self.layout)}
        own_faults = _whole(parents.misfits(self.record.columns)) | decoder.faults | _whole(parents.faults())
        # Parents count from 1 here, and 0 is the one from the last block.
        faults = {
            index + 1: (column, unread_parent_reason(f"{parents.unit} {parents.positions[index]:,}", reason))
            for index, (column, reason) in own_faults.items()
        } | ({0: self._fault} if self._fault else {})
        numbers = np.cumsum(np.concatenate([[False], is_parent]))
        is_ended = numbers == np.maximum.accumulate(np.where(np.concatenate([[False], is_outer]), numbers, -1))
        # After the rows comes the block's end, which the next goes on from.
        places = np.append(np.flatnonzero(is_row) + 1, len(records))
        which = pa.array(numbers[places], mask=is_ended[places])
        carried = {
            name: pa.concat_arrays([self._values.get(name, pa.nulls(1, values.type)), values]).take(which)
            for name, values in decoded.items()
        }
        row_faults = {
            at: faults[number] for at, number in enumerate(which.to_pylist() if faults else ()) if number in faults
        }
        self._values, self._fault = (
            {name: values[-1:] for name, values in carried.items()},
            row_faults.pop(len(places) - 1, None),
        )
        return {name: values[:-1] for name, values in carried.items()}, row_faults
