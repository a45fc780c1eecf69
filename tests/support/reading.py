"""Stages bytes as a job would, and gives the outcome as plain values."""

import io
import tempfile
from dataclasses import dataclass
from pathlib import Path

import openpyxl
import pyarrow as pa
from hypothesis import HealthCheck, settings

from exports.common.shapes import load
from processes.extract.contract import Limits, Source
from processes.extract.layout import Layout
from processes.staging import POSITION, read_rejects, stage_files

LIMITS = Limits()


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


@dataclass
class Outcome:
    schema: pa.Schema
    rows: list
    lines: list
    rejects: list
    files: tuple

    @property
    def columns(self):
        return self.schema.names

    @property
    def faults(self):
        return [(reject.position, reject.reason) for reject in self.rejects]

    @property
    def bad_lines(self):
        return [reject.position for reject in self.rejects]


def rows_of(stage):
    names = stage.schema.names
    return [tuple(row[name] for name in names) for batch in stage.rows().batches() for row in batch.to_pylist()]


def read_files(contents, limits=LIMITS, **layout):
    with tempfile.TemporaryDirectory() as folder:
        sources = [Source(Path(folder, str(index)), name) for index, name in enumerate(contents)]
        for source, content in zip(sources, contents.values(), strict=True):
            source.path.write_bytes(content.encode() if isinstance(content, str) else content)
        stage = stage_files(sources, load(Layout, layout), limits, Path(folder, "stage"))
        lines = [line for batch in stage.traced() for line in batch[POSITION].to_pylist()]
        return Outcome(stage.schema, rows_of(stage), lines, list(read_rejects(stage.rejects_path)), stage.files)


def read(content, name="in.csv", limits=LIMITS, **layout):
    return read_files({name: content}, limits, **layout)


def read_headed(content, **layout):
    return read(content, **{"num_header_lines": 1, **layout})


def workbook(rows, change=lambda book: None, **cells):
    """The bytes of an xlsx. A cell is its value, or a pair of its value and its number format."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    for number, row in enumerate(rows, 1):
        for index, cell in enumerate(row, 1):
            value, number_format = cell if isinstance(cell, tuple) else (cell, None)
            written = book.active.cell(number, index, value)
            written.number_format = number_format or written.number_format
    for place, value in cells.items():
        book.active[place] = value
    change(book)
    book.save(file)
    return file.getvalue()
