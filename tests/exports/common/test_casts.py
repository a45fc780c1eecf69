"""A value goes into a column of another type by the same rules, whether the column is a file's or a database's."""

import math
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal, localcontext
from fractions import Fraction

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exports.common.casts import cast_exactly, to_decimal
from exports.common.errors import MisfitError
from exports.common.rows import Rows
from exports.databases.columns import Column, kind_of
from exports.databases.fitting import fit_batch
from exports.writers import WriteRequest, format_for

MONEY = pa.decimal128(10, 2)
DAY = date(2027, 1, 31)


@pytest.fixture
def into_file(tmp_path):
    def deliver(values, type):
        pq.write_table(pa.table({"v": pa.array([], type)}), tmp_path / "old.parquet")
        request = WriteRequest(Rows.of(pa.table({"v": values})), if_exists="append", existing=tmp_path / "old.parquet")
        format_for("a.parquet").write(tmp_path / "new.parquet", request)
        return pq.read_table(tmp_path / "new.parquet")["v"].to_pylist()

    return deliver


@pytest.fixture
def into_table():
    def deliver(values, type):
        size = type.bit_width if kind_of(type) in ("integer", "float") else getattr(type, "precision", None)
        column = Column("v", str(type), kind_of(type), size, getattr(type, "scale", None))
        return fit_batch(pa.record_batch({"v": values}), [column], 0, lambda *_: None)["v"].to_pylist()

    return deliver


@pytest.fixture(params=["into_file", "into_table"])
def deliver(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("value", "type", "expected"),
    [
        ("+3", pa.int64(), 3),
        ("+71e-5", pa.float64(), 0.00071),
        ("+922.000", MONEY, Decimal("922.00")),
        ("-007.50", MONEY, Decimal("-7.50")),
        ("0e999", pa.int64(), 0),
        ("1." + "0" * 80, MONEY, Decimal("1.00")),
        (2**53 + 2, pa.float64(), 2.0**53 + 2),
        (2**60, pa.float64(), 2.0**60),
        (2**25, pa.float32(), 2.0**25),
        (0.10000000149011612, pa.float32(), 0.10000000149011612),
        (math.inf, pa.float32(), math.inf),
        (-0.0, pa.bool_(), False),
        (Decimal("1"), pa.bool_(), True),
        (Decimal("0.00"), pa.bool_(), False),
        (True, MONEY, Decimal("1.00")),
        ("2027-01-31 00:00:00", pa.date32(), DAY),
        ("2027-01-31T02:00:00+02:00", pa.date32(), DAY),
        (datetime(2027, 1, 31, tzinfo=UTC), pa.date32(), DAY),
        ("09:30", pa.time64("us"), time(9, 30)),
        ("09:30:00.5", pa.time64("us"), time(9, 30, 0, 500000)),
        (12, pa.binary(), b"12"),
        (DAY, pa.binary(), b"2027-01-31"),
    ],
)
def test_a_value_that_loses_nothing_fits(deliver, value, type, expected):
    assert deliver([None, value], type) == [None, expected]


@pytest.mark.parametrize(
    ("value", "type"),
    [
        (12, pa.time64("us")),
        (Decimal("23"), pa.time64("us")),
        (123456790, pa.float32()),
        (2**60 + 24, pa.float64()),
        (2**63 - 1, pa.float64()),
        ("0.10000000000000001", pa.float64()),
        ("1e400", pa.float64()),
        ("+-3", pa.int64()),
        (2, pa.bool_()),
        (math.nan, pa.bool_()),
        (Decimal("1.01"), pa.bool_()),
        ("2027-01-31T00:00:00+02:00", pa.date32()),
    ],
)
def test_a_value_that_would_change_is_refused_with_its_row(deliver, value, type):
    with pytest.raises(MisfitError, match="Row 2, column 'v'"):
        deliver([None, value, None], type)


def test_text_is_spelt_as_its_destination_spells_it(into_file, into_table):
    moments = [datetime(2027, 1, 31, 9, 30, tzinfo=UTC)]
    assert into_file(moments, pa.string()) == ["2027-01-31T09:30:00+00:00"]
    assert into_table(moments, pa.string()) == ["2027-01-31 09:30:00+00:00"]
    assert into_file([b"\xff"], pa.string()) == ["ff"]
    with pytest.raises(MisfitError, match="is binary"):
        into_table([b"\xff"], pa.string())


def test_the_types_of_other_programs_parquet_files_are_filled_exactly(into_file):
    assert into_file(["-0", "18446744073709551615"], pa.uint64()) == [0, 2**64 - 1]
    assert into_file(["9" * 40], pa.decimal256(50, 10)) == [Decimal("9" * 40)]
    assert into_file([DAY], pa.dictionary(pa.int32(), pa.string())) == ["2027-01-31"]
    for value, type in [(2**24, pa.float16()), (time(0, 0, 0, 1), pa.time32("ms")), (3, pa.duration("us"))]:
        with pytest.raises(MisfitError):
            into_file([value], type)


@pytest.mark.parametrize("type", [pa.uint8(), pa.int64(), MONEY, pa.decimal128(38, 20), pa.decimal256(50, 10)], ids=str)
def test_a_number_fits_an_exact_type_if_and_only_if_arithmetic_says_so(type):
    seeded = random.Random(12)
    scale = getattr(type, "scale", 0)
    if pa.types.is_decimal(type):
        held = range(1 - 10**type.precision, 10**type.precision)
    else:
        held = range(256) if type == pa.uint8() else range(-(2**63), 2**63)
    for _ in range(300):
        size = 10 ** seeded.choice([1, 3, 9, 19, 38])
        text = f"{seeded.randrange(1 - size, size)}e{-(own_scale := seeded.choice([0, 0, 1, 2, 11, 38]))}"
        unscaled = Fraction(text) * 10**scale
        for array in (pa.array([text]), pa.array([Decimal(text)], pa.decimal128(38, own_scale))):
            if unscaled.denominator == 1 and unscaled.numerator in held:
                assert cast_exactly(array, type).to_pylist() == [Decimal(text)]
            else:
                with pytest.raises(ValueError):
                    cast_exactly(array, type)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.integers(-(10**38) + 1, 10**38 - 1), st.integers(0, 38), st.integers(0, 38), st.integers(1, 38), st.booleans()
)
def test_a_decimal_is_converted_exactly_or_not_at_all(digits, own_scale, scale, whole, as_text):
    precision = min(38, whole + scale)
    with localcontext(prec=100):
        value = Decimal(digits).scaleb(-own_scale)
        fits = value.scaleb(scale) % 1 == 0 and abs(value) < 10 ** (precision - scale)
    array = pa.array([str(value)]) if as_text else pa.array([value], pa.decimal128(38, own_scale))
    if fits:
        assert to_decimal(array, precision, scale).to_pylist() == [value]
    else:
        with pytest.raises(ValueError, match="more than"):
            to_decimal(array, precision, scale)
