from datetime import date

import pyarrow as pa
import pytest

from exports.common.rows import Rows
from exports.common.shapes import load
from exports.common.taking_back import TakeBack
from exports.common.yaml_text import parse_yaml
from exports.writers import Format, FormatOptions, WriteRequest
from exports.writers.formats import PLAIN_MODES
from processes.extract.contract import Limits, Source, Summary
from processes.extract.layout import Layout
from processes.extract.reading import read_raw
from processes.extract.shaping import Shaper
from processes.fixed_output.plan import Plan
from processes.fixed_output.writer import FixedWidthWriter
from processes.transform.context import ExpressionContext


class File:
    """One fixed-width file. Rows are a table, or a list of dicts."""

    def __init__(self, folder):
        self.path, self.day = folder / "pay.txt", date(2027, 3, 4)

    def define(self, layout, header=None, trailer=None, groups=None, leave_blank=()):
        self.layout = load(Layout, parse_yaml(layout) if isinstance(layout, str) else layout)
        self.plan = Plan(self.layout, header or {}, trailer or {}, groups or {}, leave_blank)
        self.plan.check()
        return self

    def write(self, rows, if_exists="overwrite", line_ending="lf", **more):
        context = ExpressionContext(run_date=self.day, scratch=self.path.parent / "scratch")
        writer = FixedWidthWriter(self.plan, lambda: context)
        existing, draft = self.path if self.path.exists() else None, self.path.with_name("draft")
        options = FormatOptions(line_ending=line_ending)
        request = WriteRequest(_rows(rows), options, if_exists=if_exists, existing=existing, **more)
        self.written = Format("fixed_width", lambda: writer, PLAIN_MODES).write(draft, request)
        return draft.replace(self.path).read_bytes()

    def take_back(self, rows):
        rows = _rows(rows)
        return self.write(rows.schema.empty_table(), "append", take_back=[TakeBack(rows, "append")])

    def read(self):
        """Reads it as an input is read."""
        self.summary = Summary()
        raw = read_raw(Source(self.path, "pay.txt"), self.layout, Limits(), self.summary)
        chunks = list(Shaper(self.layout).shape(raw, self.layout.record_type))
        assert [reject for chunk in chunks for reject in chunk.rejects] == []
        return [row for chunk in chunks for row in chunk.rows.to_pylist()]


def _rows(rows):
    return Rows.of(rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows))


@pytest.fixture
def file(tmp_path):
    return File(tmp_path)
