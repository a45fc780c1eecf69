"""Runs one reader by itself, without the steps that follow it."""

from dataclasses import dataclass

import pyarrow as pa

from exports.common.shapes import load
from processes.extract.binary import reader as binary
from processes.extract.contract import Limits, Source, Summary
from processes.extract.excel import reader as excel
from processes.extract.fixed_text import reader as fixed_text
from processes.extract.layout import Layout
from processes.extract.report import reader as report

READERS = {"fixed_width_binary": binary, "fixed_width_text": fixed_text, "excel": excel, "report": report}
# Seeded, so that a failure repeats.
SEEDED = {"derandomize": True, "database": None, "deadline": None}


@dataclass
class Result:
    table: pa.Table
    positions: list
    rejects: list
    summary: Summary

    @property
    def names(self):
        return self.table.column_names

    @property
    def rows(self):
        return [tuple(row.values()) for row in self.table.to_pylist()]

    @property
    def values(self):
        return self.table.column(0).to_pylist()

    @property
    def counted(self):
        return len(self.table) + len(self.rejects) + self.summary.filtered + self.summary.skipped


def read_file(path, record_type, limits=None, **settings):
    layout, summary = load(Layout, {"record_type": record_type, **settings}), Summary()
    chunks = list(READERS[record_type].read(Source(path, path.name), layout, limits or Limits(), summary))
    table = pa.Table.from_batches([chunk.rows for chunk in chunks])
    table.validate(full=True)
    positions = [position for chunk in chunks for position in chunk.positions.to_pylist()]
    assert len(positions) == len(table)
    return Result(table, positions, [reject for chunk in chunks for reject in chunk.rejects], summary)


def reader_of(record_type, folder, **defaults):
    """A function that reads the bytes or text that it is given."""

    def read(data, **settings):
        path = folder / "input"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return read_file(path, record_type, **{**defaults, **settings})

    return read


def column(offset, width, data_type="string", **keys):
    return {"offset": offset, "width": width, "data_type": data_type, **keys}
