"""Reads `access`: the rows of one table, in the order in which they are stored."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyopenvba.access import Table
from pyopenvba.access._rows import split_row

from processes.extract.access.database import chosen_table, damaged, opened
from processes.extract.access.settings import AccessSettings
from processes.extract.access.values import LONG_VALUES, decoder_for
from processes.extract.column_matching import is_wanted
from processes.extract.contract import Chunk, Limits, Source
from processes.extract.headers import check_width
from processes.extract.typed_rows import typed_chunk

BATCH_BYTES, BATCH_ROWS = 2 * 1024**2, 8192
# By its column's number, each stored value.
Row = dict[int, bytes | None]


def read(source: Source, layout: AccessSettings, limits: Limits) -> Iterator[Chunk]:
    with opened(source) as database:
        table, done = chosen_table(database, layout.table), 0
        check_width(len(table.columns), limits)
        decoders = {
            each.name: decoder_for(database, table, each) for each in table.columns if is_wanted(each.name, layout)
        }
        for rows in _batches(table):
            columns = {
                each.name: decoders[each.name]([row[each.number] for row in rows])
                if each.name in decoders
                else (pa.nulls(len(rows)), {})
                for each in table.columns
            }
            yield typed_chunk(source.name, columns, np.arange(done + 1, done + len(rows) + 1), layout)
            done += len(rows)
        if done < table.row_count:
            raise damaged(f"the table {table.name!r} should have {table.row_count:,} rows, but has {done:,}")


def _batches(table: Table) -> Iterator[list[Row]]:
    """Yield the rows in batches, at least one."""
    long_values = [column.number for column in table.columns if column.type_code in LONG_VALUES]
    rows: list[Row] = []
    size = 0
    for _, _, stored in table.raw_rows():
        if len(rows) == BATCH_ROWS or size >= BATCH_BYTES:
            yield rows
            rows, size = [], 0
        rows.append(row := split_row(table.definition, stored).values)
        # In the place of a long value, a row has its length in three bytes, and where it is.
        size += len(stored) + sum(int.from_bytes((row[number] or b"")[:3], "little") for number in long_values)
    yield rows
