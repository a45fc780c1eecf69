"""The bulk writer (ACE DAO): whole pages of rows at a time.

A row is: column count (2), the fixed-size values, the others, their offsets from last to first with the end
before them (2 each), their count (2), and a bit for each column that has a value or, for Yes/No, is true.
"""

import struct
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyopenvba.access import RowId
from pyopenvba.access import _tdef as types
from pyopenvba.access._pages import PAGE_SIZE
from pyopenvba.access._tdef import OFFSET_ROW_COUNT, ColumnDef

from exports.common.errors import MisfitError
from exports.writers.access.editor import TOO_LONG, Editor
from exports.writers.access.indexes import RowRefusedError
from exports.writers.access.pages import LONGEST_ROW, MOST_ROWS, ROOM, data_page
from exports.writers.access.values import python_values
from exports.writers.text import bytes_of, utf16_length

NOTHING = pa.scalar(b"", pa.binary())
COMPRESSED = pa.scalar(b"\xff\xfe", pa.binary())
NEGATIVE = 0x80


def why_row_by_row(table: Editor) -> str | None:
    """Why the table has to be written row by row, if it has."""
    if table.rules().columns or table.rules().table:
        return "it has validation rules"
    if any(column.type_code == types.TYPE_COMPLEX for column in table.columns):
        return "it has attachments or multi-valued columns"
    return None


def insert(table: Editor, values: Mapping[str, pa.Array], before: int) -> None:
    """Adds rows on new pages, and enters them in the table's indexes."""
    rows = _encoded(table, values)
    lengths = pc.binary_length(rows).to_numpy()
    if lengths.max() > LONGEST_ROW:
        row = int((lengths > LONGEST_ROW).argmax())
        raise MisfitError(before + row + 1, max(values, key=lambda name: len(str(values[name][row]))), TOO_LONG)
    filled = _fill_pages(table, rows, lengths)
    definition = table.definition
    definition.row_count += len(rows)
    table.database.patch_definition(definition, OFFSET_ROW_COUNT, struct.pack("<I", definition.row_count))
    if not table.held_indexes:
        return
    indexed = {name for index in table.held_indexes for name in index.names} & values.keys()
    keys = {name: python_values(definition.column(name), values[name]) for name in indexed}
    for row, place in enumerate(RowId(page, slot) for page, count in filled for slot in range(count)):
        try:
            for index in table.held_indexes:
                index.add(place, {name: column[row] for name, column in keys.items()})
        except RowRefusedError as error:
            raise MisfitError(before + row + 1, error.column, error.reason) from None


def _encoded(table: Editor, values: Mapping[str, pa.Array]) -> pa.Array:
    """Each row's bytes, laid out as the head of this file describes."""
    columns, count = table.definition.columns, len(next(iter(values.values())))
    numbers = max(column.number for column in columns) + 1
    fixed_columns = [c for c in columns if c.is_fixed and c.type_code != types.TYPE_BOOLEAN]
    fixed = np.zeros((count, 2 + max((c.fixed_offset + c.length for c in fixed_columns), default=0)), np.uint8)
    fixed[:, :2] = tuple(struct.pack("<H", numbers))
    present = np.zeros((count, numbers), bool)
    variable = [pa.nulls(count, pa.binary())] * table.definition.var_column_count
    for column in columns:
        if (array := values.get(column.name)) is None:
            continue
        is_flag = column.type_code == types.TYPE_BOOLEAN
        present[:, column.number] = (array if is_flag else array.is_valid()).to_numpy(zero_copy_only=False)
        if is_flag:
            continue
        encoded = _bytes(table, column, array)
        if column.is_fixed:
            flat = bytes_of(encoded.fill_null(bytes(column.length)))
            start = 2 + column.fixed_offset
            fixed[:, start : start + column.length] = np.frombuffer(flat, np.uint8).reshape(count, -1)
        else:
            variable[column.var_index] = encoded
    variable = [array.fill_null(NOTHING) for array in variable]
    parts = [_rows_of(fixed), *variable]
    if variable:
        sizes = [np.full(count, fixed.shape[1]), *(pc.binary_length(array).to_numpy() for array in variable)]
        offsets = np.cumsum(sizes, axis=0)[::-1]
        parts.append(_rows_of(np.vstack([offsets, np.full(count, len(variable))]).T.astype("<u2")))
    parts.append(_rows_of(np.packbits(present, axis=1, bitorder="little")))
    return pc.binary_join_element_wise(*parts, NOTHING)


def _rows_of(matrix: np.ndarray) -> pa.Array:
    data = pa.py_buffer(matrix.tobytes())
    return pa.Array.from_buffers(pa.binary(data.size // len(matrix)), len(matrix), [None, data]).cast(pa.binary())


def _bytes(table: Editor, column: ColumnDef, array: pa.Array) -> pa.Array:
    if column.is_long_value:
        return pa.array([None if v is None else table.long_value(column, v) for v in array.to_pylist()], pa.binary())
    if column.type_code == types.TYPE_TEXT:
        return _text(array, column.compressed_unicode and not column.is_fixed)
    if column.type_code == types.TYPE_GUID:
        return pa.array([v and v.bytes_le for v in python_values(column, array)], pa.binary())
    if column.type_code == types.TYPE_BINARY:
        return array
    if not pa.types.is_decimal(array.type):
        matrix = array.fill_null(0).to_numpy().reshape(-1, 1)
    else:
        halves = np.frombuffer(array.buffers()[1], "<i8").reshape(-1, 2)[array.offset : array.offset + len(array)]
        matrix = halves[:, :1] if column.type_code == types.TYPE_MONEY else _decimals(array, halves[:, 1] < 0)
    return pc.if_else(array.is_valid(), _rows_of(matrix), pa.scalar(None, pa.binary()))


def _decimals(array: pa.Array, negative: np.ndarray) -> np.ndarray:
    """Encodes decimals: a sign byte, then the magnitude as four little-endian words with the greatest first."""
    words = np.frombuffer(pc.abs(array).buffers()[1], "<u4", 4 * len(array)).reshape(-1, 4)
    magnitude = np.ascontiguousarray(words[:, ::-1]).view(np.uint8)
    return np.column_stack([(negative * NEGATIVE).astype(np.uint8), magnitude])


def _text(array: pa.Array, compress: bool) -> pa.Array:
    """Encodes text as UTF-16, or a byte a character behind a mark where the column allows it and that is shorter."""
    array = array.fill_null("")
    data = bytes_of(array)
    offsets = np.concatenate([[0], np.cumsum(utf16_length(array).to_numpy()) * 2]).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data.decode().encode("utf-16-le"))]
    wide = pa.Array.from_buffers(pa.binary(), len(array), buffers)
    if not compress or b"\0" in data:
        return wide
    narrow = pc.binary_join_element_wise(COMPRESSED, array.cast(pa.binary()), NOTHING)
    return pc.if_else(pc.and_(pc.string_is_ascii(array), pc.greater(pc.binary_length(array), 2)), narrow, wide)


def _fill_pages(table: Editor, rows: pa.Array, lengths: np.ndarray) -> list[tuple[int, int]]:
    """Writes the rows onto new pages, and gives each page's number with how many rows are on it."""
    count, definition = len(rows), table.definition
    # With all the rows in reverse, those of one page are one slice.
    backwards = memoryview(bytes_of(rows.take(np.arange(count)[::-1])))
    ends = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    with_offsets = ends + 2 * np.arange(count + 1)
    filled, first = [], 0
    while first < count:
        stop = min(int(with_offsets.searchsorted(with_offsets[first] + ROOM, "right")) - 1, first + MOST_ROWS)
        offsets = (PAGE_SIZE + ends[first] - ends[first + 1 : stop + 1]).astype("<u2").tobytes()
        body = backwards[ends[-1] - ends[stop] : ends[-1] - ends[first]]
        page = table.pages.take(definition.owned_pages_ref)
        table.pages.store.write(page, data_page(definition.page, offsets, body))
        filled.append((page, stop - first))
        first = stop
    return filled
