"""Reads messages through a layout. A message holds whole records, and a bad one is one reject."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from exports.common.errors import DataError
from processes.extract.contract import Chunk, Limits, Reject, Source, Summary
from processes.extract.decoding import shown
from processes.extract.delimited.record_type import DELIMITED
from processes.extract.delimited.settings import DelimitedSettings
from processes.extract.json_records.columns import Columns
from processes.extract.json_records.messages import MessageDecoder
from processes.extract.json_records.record_type import JSON
from processes.extract.json_records.settings import JsonSettings
from processes.extract.layout import Layout
from processes.extract.reading import read_raw
from processes.extract.record_types import RECORD_TYPES

UNIT = "offset"
# Its offset and its bytes.
Message = tuple[int, bytes]


def record_type_for(layout: Layout) -> str:
    """Name the record type of messages. They have no extension, so it is JSON unless the layout says otherwise."""
    is_delimited = layout.narrowed_to(DelimitedSettings).field_delimiter or layout.headers
    return layout.record_type or (DELIMITED if is_delimited else JSON).name


class MessageReader:
    """Reads the messages of one partition. A row's position is its message's offset."""

    def __init__(self, name: str, layout: Layout, limits: Limits, summary: Summary, scratch: Path) -> None:
        self._name = name
        self._layout = layout
        self._limits = limits
        self._summary = summary
        self._file = scratch / "messages"
        self._type = RECORD_TYPES[record_type_for(layout)]
        self._is_one_record = self._type.one_record_test(layout) or (lambda message: False)
        self._decoder = MessageDecoder(layout.narrowed_to(JsonSettings), limits)
        self._columns = Columns(layout, limits)

    def read(self, messages: list[Message]) -> Iterator[Chunk]:
        """Yield the chunks of some messages, in their order."""
        if self._type is JSON:
            yield self._read_json(messages)
            return
        for is_plain, group in itertools.groupby(messages, lambda message: self._is_one_record(message[1])):
            some = list(group)
            chunks = self._read_joined(some) if is_plain else None
            yield from itertools.chain.from_iterable(map(self._read_one, some)) if chunks is None else chunks

    def _read_json(self, messages: Iterable[Message]) -> Chunk:
        offsets, values, records, rejects = [], [], [], []
        for offset, value in messages:
            try:
                found = self._decoder.objects(value)
            except DataError as error:
                rejects.append(self._reject(offset, value, "", str(error)))
                continue
            records += found
            offsets += [offset] * len(found)
            values += [value] * len(found)
        rows = self._columns.batch(records)
        return Chunk(self._name, rows, pa.array(offsets, pa.int64()), UNIT, rejects, lambda row: shown(values[row]))

    def _read_joined(self, messages: list[Message]) -> list[Chunk] | None:
        """Read messages of one record each as one file. None if they have to be read one by one after all."""
        is_binary = self._type.is_binary
        content = b"".join(value if is_binary else value.rstrip(b"\r\n") + b"\n" for _, value in messages)
        try:
            chunks, summary = self._read_file(content)
        except DataError:
            return None
        if sum(len(chunk.positions) + len(chunk.rejects) for chunk in chunks) + summary.filtered != len(messages):
            return None
        offsets = np.array([offset for offset, _ in messages], np.int64)

        starts = np.cumsum([0, *(len(value) for _, value in messages)])

        def offset_at(positions: NDArray[np.int64] | int) -> NDArray[np.int64]:
            return offsets[np.searchsorted(starts, positions, "right") - 1 if is_binary else positions - 1]

        self._summary.filtered += summary.filtered
        return [
            replace(
                chunk,
                positions=pa.array(offset_at(chunk.positions.to_numpy())),
                unit=UNIT,
                rejects=[replace(each, position=int(offset_at(each.position)), unit=UNIT) for each in chunk.rejects],
            )
            for chunk in chunks
        ]

    def _read_one(self, message: Message) -> list[Chunk]:
        """Read one message as a file. A fault anywhere in it makes the whole message one reject."""
        offset, value = message
        try:
            chunks, summary = self._read_file(value)
            fault = next(((each.column, each.reason) for chunk in chunks for each in chunk.rejects), None)
        except DataError as error:
            fault = ("", str(error))
        if fault:
            nothing = pa.array([], pa.int64())
            return [Chunk(self._name, pa.record_batch({}), nothing, UNIT, [self._reject(offset, value, *fault)])]
        self._summary.filtered += summary.filtered
        self._summary.skipped += summary.skipped
        return [replace(chunk, positions=pa.repeat(offset, len(chunk.positions)), unit=UNIT) for chunk in chunks]

    @cached_property
    def _file_layout(self) -> Layout:
        return replace(self._layout, record_type=self._type.name)

    def _read_file(self, content: bytes) -> tuple[list[Chunk], Summary]:
        self._file.write_bytes(content)
        summary, layout = Summary(), self._file_layout
        return list(read_raw(Source(self._file, self._name), layout, self._limits, summary, self._file.parent)), summary

    def _reject(self, offset: int, value: bytes, column: str, reason: str) -> Reject:
        raw = value.hex() if self._type.is_binary else shown(value)
        return Reject(self._name, offset, UNIT, raw, column, reason)
