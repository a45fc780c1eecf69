"""What an export writes in a format with types, an input reads."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from exports.common.shapes import dump
from processes.extract.contract import Limits, Source
from processes.extract.suggest import suggest
from processes.models import Load
from processes.pipeline.trace.report import Question, conditions_in
from processes.pipeline.trace.tracing import trace_here
from tests.exports.writers.readers import Target
from tests.support.binary_files import dbase, parquet, zipped
from tests.support.reading import read

COLUMNS = {
    "text": [" Köln €", "007", None],
    "count": [1, -(2**63), None],
    "amount": [Decimal("-0.01"), Decimal("1234567890123456.78"), None],
    "ratio": [1 / 3, -1.7976931348623157e308, None],
    "is_paid": [True, False, False],
    "day": [date(1815, 6, 18), date(9999, 12, 31), None],
    "moment": [datetime(1899, 12, 29, 6), datetime(2027, 1, 2, 3, 4, 5, 1), None],
    "clock": [time(0, 0), time(23, 59, 59, 999999), None],
}
ROWS = list(zip(*COLUMNS.values(), strict=True))


@pytest.fixture(params=["parquet", "dbf", "mdb", "accdb", "accdb-dao"])
def target(request, tmp_path):
    return Target(tmp_path / f"out.{request.param.removesuffix('-dao')}", bulk=request.param.endswith("-dao"))


def test_values_come_back_as_they_were_written(target):
    target.write(COLUMNS)
    target.write(COLUMNS, "append")
    # dBase has no type for these, so they are written as text.
    fields = {"moment": "datetime", "clock": "time"} if target.format.name == "dbf" else {}
    for content, name in (
        (target.path.read_bytes(), target.path.name),
        (zipped({target.path.name: target.path.read_bytes()}), "a.zip"),
    ):
        outcome = read(content, name, fields=fields)
        assert [tuple(row[outcome.columns.index(name)] for name in COLUMNS) for row in outcome.rows] == ROWS * 2


def test_a_proposal_keeps_the_files_types(target):
    target.write({"code": ["12"], "ratio": [0.5], "amount": pa.array([Decimal("1.125")], pa.decimal128(9, 3))})
    layout = dump(suggest(Source(target.path, target.path.name), Limits()))
    assert layout["fields"] == {"code": "text", "ratio": "float", "amount": {"type": "decimal", "scale": 3}}
    assert read(target.path.read_bytes(), "any", **layout).rows == [("12", 0.5, Decimal("1.125"))]


def test_a_zone_and_bytes_come_back_through_fields(target):
    moment = datetime(2027, 1, 2, 3, 4, tzinfo=UTC)
    target.write({"at": [moment], "data": [b"\0\xff"]})
    rows = read(
        target.path.read_bytes(),
        target.path.name,
        fields={"at": {"type": "datetime", "timezone": "UTC"}, "data": "text"},
    ).rows
    assert rows == [(moment, "00ff")]


@pytest.mark.parametrize(
    ("ending", "first", "again", "field"),
    [
        (
            "xml",
            b'<rows><row id="1"><shop>A</shop></row></rows>',
            "<x:rows xmlns:x=\"u\">\r\n <x:row id='1'>\r\n  <x:shop>A</x:shop>\r\n </x:row>\r\n</x:rows>".encode(
                "utf-16"
            ),
            "A",
        ),
        (
            "parquet",
            parquet({"id": [1], "shop": ["A"]}),
            parquet({"id": pa.array([1], pa.int8()), "shop": ["A"]}),
            '"A"',
        ),
        (
            "dbf",
            dbase([("id", "N", 1, 0), ("shop", "C", 1, 0)], b" 1A"),
            dbase([("id", "N", 3, 1), ("shop", "C", 2, 0)], b"*2.0B ", b" 1.0A "),
            '"A"',
        ),
    ],
    ids=["xml", "parquet", "dbf"],
)
def test_a_job_joins_and_traces_the_rows_and_knows_them_when_saved_again(site, ending, first, again, field):
    site.define(
        input=f"inbox/*.{ending}",
        layout="{}",
        transform="{joins: [{input: shops.parquet, keys: [shop]}]}",
        exports="[{path: all.csv, if_exists: append, columns: [shop, city]}]",
    )
    site.write("shops.parquet", parquet({"shop": ["A"], "city": ["Ulm"]}))
    for name, content in (("a", first), ("b", again)):
        site.write(f"inbox/{name}.{ending}", content)
        assert site.run().state in ("succeeded", "skipped")
    assert site.rows("all.csv") == [["shop", "city"], ["A", "Ulm"]]
    [row] = trace_here(Question(Load.objects.first().process_id, conditions_in("shop=A")), lambda *_: None).rows
    assert (row.line, {each.name: each.text for each in row.fields}["shop"]) == (1, field)
