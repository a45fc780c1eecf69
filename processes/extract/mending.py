"""Reads edited records in the place of a file's own.

They are converted apart from the other rows, and after them. So no edit changes how another record is read, and each
reject becomes one row, is dismissed or stays a reject.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from exports.common.errors import DataError
from processes.extract.contract import Cells, Chunk, Reject
from processes.extract.decoding import WRONG_ENCODING
from processes.extract.mends import Edit, Examined, Mending, Place
from processes.extract.shaping import Shaper, raw_of
from processes.extract.values.retyping import Cell, converted_to, text_of

# How a reject shows bytes that are not in the file's encoding.
BAD_BYTES = re.compile(r"\ufffd|\\x[89a-f][0-9a-f]")
Fault = tuple[str, str]


@dataclass
class _Record:
    # Among the chunk's rows as the reader gave them, which its rejects follow.
    index: int
    place: Place
    text: str
    fault: Fault | None
    edit: Edit | None
    # By the columns' names in the output.
    cells: dict[str, Cell] = field(default_factory=dict)
    given: dict[str, str] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)


class Mender:
    """Applies the edits to the chunks of one file, or of one member of it."""

    def __init__(self, mending: Mending, member: str, shaper: Shaper) -> None:
        self.dismissed = 0
        # For each edit that has made a row: its number, and that row's place among the file's.
        self.repaired: list[tuple[int, int]] = []
        self._mending, self._member, self._shaper = mending, member, shaper
        self._positions = [place.position for place in mending.edits if place.member == member]
        self._wanted = np.array(list(mending.wanted.get(member, ())), np.int64)
        self._rows_before = 0
        # The last position so far, and how many records it has had.
        self._last = (-1, 0)

    def __call__(self, chunk: Chunk, shaped: Chunk, faults: Mapping[int, Fault], skipped: Collection[int]) -> Chunk:
        """Give `shaped` with the edits made. `faults` has the rows of `chunk` that it lacks, `skipped` its totals."""
        count = len(chunk.positions)
        positions = np.array([*(each.position for each in chunk.rejects)], np.int64)
        positions = np.concatenate([chunk.positions.to_numpy(), positions]).astype(np.int64)
        nths = self._number(positions)
        rejected = {index: fault for index, fault in faults.items() if index not in skipped}
        rejected |= {index: (each.column, each.reason) for index, each in enumerate(chunk.rejects, count)}

        def record_at(index: int) -> _Record:
            place = Place(self._member, int(positions[index]), int(nths[index]))
            text = raw_of(chunk, index) if index < count else chunk.rejects[index - count].raw
            edit = self._mending.edits.get(place)
            return _Record(index, place, text, rejected.get(index), edit if edit and edit.record == text else None)

        candidates = np.flatnonzero(np.isin(positions, self._positions)).tolist()
        found = (record_at(index) for index in candidates if index not in skipped)
        edited = [record for record in found if record.edit]
        # The index of the record behind each row.
        origins = np.setdiff1d(np.arange(count), list(faults))
        result = shaped
        if edited:
            rows, origins = self._with_edits(chunk, shaped, edited, origins, positions)
            changed = {record.index for record in edited}
            rejects = [_reject(chunk, record_at(index), rejected[index]) for index in sorted(rejected.keys() - changed)]
            rejects += [_reject(chunk, each, next(iter(each.faults.items()))) for each in edited if _stays_bad(each)]
            rejects.sort(key=lambda reject: reject.position)
            result = replace(shaped, rows=rows, positions=pa.array(positions[origins]), rejects=rejects)
        if self._mending.most:
            room = max(self._mending.most - sum(not each.edit for each in self._mending.examined), 0)
            wanted = origins[np.isin(np.arange(len(origins)) + self._rows_before, self._wanted)].tolist()
            others = sorted({*rejected, *wanted} - {each.index for each in edited}, key=positions.__getitem__)
            self._examine(chunk, shaped, edited, [record_at(index) for index in others[:room]], origins)
        self._rows_before += len(origins)
        return result

    def _number(self, positions: NDArray[np.int64]) -> NDArray[np.int64]:
        """Tell for each record how many come before it at its position."""
        order = np.argsort(positions, kind="stable")
        in_order, nths = positions[order], np.empty(len(positions), np.int64)
        counts = np.arange(len(order)) - np.searchsorted(in_order, in_order)
        counts[in_order == self._last[0]] += self._last[1]
        nths[order] = counts
        if len(order):
            self._last = (int(in_order[-1]), int(counts[-1]) + 1)
        return nths

    def _with_edits(
        self,
        chunk: Chunk,
        shaped: Chunk,
        edited: list[_Record],
        origins: NDArray[np.int64],
        positions: NDArray[np.int64],
    ) -> tuple[pa.RecordBatch, NDArray[np.int64]]:
        """Give the chunk's rows in the file's order, with the index of the record behind each."""
        table = self._converted(chunk, shaped, edited)
        is_row = [not (each.faults or (each.edit and each.edit.is_dismissed)) for each in edited]
        self.dismissed += sum(bool(each.edit and each.edit.is_dismissed) for each in edited)
        indexes = np.array([each.index for each in edited], np.int64)
        stays = ~np.isin(origins, indexes)
        parts = [pa.table(shaped.rows).filter(pa.array(stays, pa.bool_()))]
        parts += [table.filter(pa.array(is_row))] if any(is_row) else []
        origins = np.concatenate([origins[stays], indexes[is_row]])
        order = np.lexsort((origins, positions[origins]))
        rows = pa.concat_tables(parts, promote_options="default").take(order)
        origins = origins[order]
        row_of = _rows_of(origins, indexes)
        self.repaired += [
            (each.edit.number, self._rows_before + row_of[each.index])
            for each in edited
            if each.edit and each.index in row_of
        ]
        return pa.record_batch([column.combine_chunks() for column in rows.columns], rows.schema), origins

    def _examine(
        self, chunk: Chunk, shaped: Chunk, edited: list[_Record], others: list[_Record], origins: NDArray[np.int64]
    ) -> None:
        if others:
            self._converted(chunk, shaped, others)
        records = sorted([*edited, *others], key=lambda each: each.place)
        row_of = _rows_of(origins, np.array([each.index for each in records], np.int64))
        for each in records:
            faults = each.faults if each.edit or not each.fault else dict([each.fault]) | each.faults
            values = {name: text_of(cell) or "" for name, cell in each.cells.items()}
            row = self._rows_before + row_of[each.index] if each.index in row_of else None
            self._mending.examined.append(
                Examined(each.place, chunk.unit, each.text, each.fault, each.edit, values, faults, row)
            )

    def _converted(self, chunk: Chunk, shaped: Chunk, records: list[_Record]) -> pa.Table:
        """Take the records apart and convert their values. Each gets its cells and its faults."""
        for record in records:
            self._take_apart(chunk, record)
        sources, columns = self._shaper.sources(), {}
        for name in (name for name in sources if any(name in each.cells for each in records)):
            cells = [_cell(record, name) for record in records]
            # A field converts what the reader gave. Another column must have the type that it has in the other rows.
            is_declared = self._shaper.field_named(name) is not None
            others, key = (chunk.rows, sources[name]) if is_declared else (shaped.rows, name)
            kind = others.schema.field(key).type if key in others.schema.names else pa.null()
            columns[name], reasons = converted_to(cells, kind, self._shaper.field_named(name), self._shaper.trial(name))
            for index, reason in reasons.items():
                if "" not in records[index].faults:
                    records[index].faults.setdefault(name, reason)
        return pa.table(columns)

    def _take_apart(self, chunk: Chunk, record: _Record) -> None:
        edit, is_row = record.edit, record.index < len(chunk.positions)
        values: dict[str, Cell] = {name: chunk.rows[name][record.index] for name in chunk.rows.schema.names if is_row}
        try:
            if edit and edit.raw is not None:
                cells = _reread(chunk, record, edit.raw)
            elif is_row:
                cells = Cells({})
            elif chunk.salvage and (salvaged := chunk.salvage(record.place.position)):
                cells = salvaged
            else:
                raise DataError(record.fault[1] if record.fault else "")
        except DataError as error:
            record.faults[""] = str(error)
            return
        values |= cells.values
        sources = self._shaper.sources(list(values))
        record.cells = {name: values.get(source) for name, source in sources.items()}
        names = {source: name for name, source in sources.items()}
        # A later layout may have given the file's column another name, or left it out.
        typed = edit.values.items() if edit else ()
        given = record.given = {name if name in sources else names.get(name, name): text for name, text in typed}
        record.faults = {
            names.get(source, ""): reason for source, reason in cells.faults.items() if names.get(source) not in given
        }
        for name in given.keys() - sources.keys() - values.keys():
            record.faults[""] = f"There is no column {name!r}."


def _reread(chunk: Chunk, record: _Record, text: str) -> Cells:
    if chunk.reread is None:
        raise DataError("This kind of record cannot be mended as text.")
    if record.fault and record.fault[1].startswith(WRONG_ENCODING) and (bad := BAD_BYTES.search(text)):
        raise DataError(f"{bad[0]} stands for a byte that could not be read. Type the character that is meant.")
    return chunk.reread(record.place.position, text)


def _cell(record: _Record, name: str) -> Cell:
    if name in record.given:
        return record.given[name]
    return None if name in record.faults else record.cells.get(name)


def _stays_bad(record: _Record) -> bool:
    return bool(record.faults and record.edit and not record.edit.is_dismissed)


def _reject(chunk: Chunk, record: _Record, fault: Fault) -> Reject:
    return Reject(chunk.file, record.place.position, chunk.unit, record.text, *fault)


def _rows_of(origins: NDArray[np.int64], indexes: NDArray[np.int64]) -> dict[int, int]:
    """Find, for those of these records that have become rows, which rows they are."""
    return {int(origins[row]): row for row in np.flatnonzero(np.isin(origins, indexes)).tolist()}
