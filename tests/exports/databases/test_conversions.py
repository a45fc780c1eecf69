from decimal import Decimal, localcontext

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exports.common.casts import to_decimal
from exports.databases.sql_text import join_name, replace_markers, split_name, trimmed

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@SEEDED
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


@SEEDED
@given(st.lists(st.text('ab."`[] ', min_size=1), min_size=1, max_size=2))
def test_any_name_can_be_written_in_quotes(parts):
    assert split_name(join_name(tuple(parts))) == tuple(parts)


def test_markers_and_semicolons_in_quotes_and_comments_are_left_alone():
    sql = "SELECT ?, '?;', \"?\", E'\\'?', $x$?$x$, /* ? */ ARRAY[?]"
    assert replace_markers(sql, str) == "SELECT 1, '?;', \"?\", E'\\'?', $x$?$x$, /* ? */ ARRAY[2]"
    assert trimmed("SELECT '; -- x' ; -- done\n;") == "SELECT '; -- x'"
