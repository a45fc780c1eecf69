import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from exports.common.errors import DataError
from processes.extract.parquet import reader
from tests.support.binary_files import parquet
from tests.support.reading import read

MOMENT = datetime(2027, 1, 2, 3, 4, 5, 678000)


def test_another_writers_types_are_kept(tmp_path):
    duckdb.connect().execute(f"""copy (select
        7::tinyint small, 18446744073709551615::ubigint large, 0.1::float single, 12.50::decimal(9, 2) amount,
        '' nothing, null::int unknown, date '0001-01-01' "day", time '01:02:03' "clock", '\\xFF'::blob bytes,
        timestamptz '2027-01-02 03:04:05+02' zoned, uuid '{uuid.UUID(int=5)}' id, '{{"a": 1}}'::json doc,
        {{'city': 'Ulm', 'geo': {{'lat': 1.5::double}}}} address, [1.10, null]::decimal(5, 2)[] amounts,
        map {{'k': date '2027-01-02'}} tags, [{{'n': [1], 'b': 'a'::blob}}] deep
    ) to '{tmp_path / "a"}' (format parquet)""")
    outcome = read((tmp_path / "a").read_bytes(), "a.parquet")
    assert dict(zip(outcome.columns, outcome.rows[0], strict=True)) == {
        **{"small": 7, "large": Decimal(2**64 - 1), "single": 0.1, "amount": Decimal("12.50"), "nothing": ""},
        **{"unknown": None, "day": date.min, "clock": time(1, 2, 3), "bytes": b"\xff"},
        **{"zoned": datetime(2027, 1, 2, 1, 4, 5, tzinfo=UTC), "id": str(uuid.UUID(int=5)), "doc": '{"a": 1}'},
        **{"address.city": "Ulm", "address.geo.lat": 1.5, "amounts": "[1.10,null]"},
        **{"tags": '{"k":"2027-01-02"}', "deep": '[{"n":[1],"b":"61"}]'},
    }
    assert read((tmp_path / "a").read_bytes(), "a.parquet", include_columns=["address"]).rows == [("Ulm", 1.5)]


@pytest.mark.parametrize(
    ("stored", "kind", "value"),
    [
        (pa.array([MOMENT], pa.timestamp("ns")), pa.timestamp("us"), MOMENT),
        (
            pa.array([0], pa.timestamp("ms", "Asia/Tokyo")),
            pa.timestamp("us", "Asia/Tokyo"),
            datetime(1970, 1, 1, tzinfo=UTC),
        ),
        (pa.array([0], pa.timestamp("ms", "+02:00")), pa.timestamp("us", "UTC"), datetime(1970, 1, 1, tzinfo=UTC)),
        (pa.array([123], pa.timestamp("ns", "UTC")), pa.string(), "1970-01-01 00:00:00.000000123+00:00"),
        (pa.array([3_000_000], pa.date32()), pa.string(), "10183-09-21"),
        (pa.array([timedelta(days=1, milliseconds=5)], pa.duration("ms")), pa.decimal128(38, 3), Decimal("86400.005")),
        (pa.array([10**45], pa.decimal256(50, 0)), pa.string(), str(10**45)),
        (pa.array(["a"], pa.large_string()).dictionary_encode(), pa.string(), "a"),
        (pa.array([[(1, float("inf"))]], pa.map_(pa.int8(), pa.float64())), pa.string(), '[[1,"inf"]]'),
    ],
)
def test_a_value_that_no_type_holds_exactly_is_text(stored, kind, value):
    outcome = read(parquet({"a": pa.concat_arrays([stored, pa.nulls(1, stored.type)])}), "a.parquet")
    assert (outcome.schema.types, outcome.rows) == ([kind], [(value,), (None,)])


def test_sparks_last_day_does_not_overflow():
    last = datetime(9999, 12, 31, 23, 59, 59)
    assert read(parquet({"a": [last]}, use_deprecated_int96_timestamps=True), "a.parquet").rows == [(last,)]


def test_rows_are_numbered_across_batches_and_groups(monkeypatch):
    monkeypatch.setattr(reader, "BATCH_ROWS", 2)
    lists = [[1], None, [], [2, 3], [4]]
    outcome = read(parquet({"a": list("123x5"), "b": lists}, row_group_size=3), "a.parquet", fields={"a": "integer"})
    assert (outcome.rows, outcome.lines) == ([(1, "[1]"), (2, None), (3, "[]"), (5, "[4]")], [1, 2, 3, 5])
    assert [(each.unit, each.position, each.raw) for each in outcome.rejects] == [
        ("row", 4, '{"a": "x", "b": "[2,3]"}')
    ]


def test_a_damaged_file_fails():
    whole = parquet({"a": ["needle"]}, write_page_checksum=True, compression="none")
    for content in (whole[:-9], whole[:3], whole.replace(b"needle", b"noodle", 1), b"a,b\n1,2\n"):
        with pytest.raises(DataError, match="damaged or cut short"):
            read(content, "a.parquet")
