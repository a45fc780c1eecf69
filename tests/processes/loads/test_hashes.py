from collections import Counter
from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from processes.loads import multisets
from processes.loads.row_hashes import hash_rows

quick = settings(max_examples=200, derandomize=True, deadline=None)
numbers = st.lists(st.integers(0, 5), max_size=12)


def hashed(**columns):
    return hash_rows(pa.record_batch(columns)).tolist()


def test_stored_hashes_stay_the_same_in_every_version():
    row = {"text": ["nine bytes é"], "long": ["x" * 300], "whole": [-7], "amount": [Decimal("1.50")], "float": [0.1]}
    row |= {"flag": [True], "day": [date(2027, 1, 4)], "at": [datetime(2027, 1, 4, 6, tzinfo=UTC)], "time": [time(9)]}

    assert hashed(**row) == [7540944272255318810]


@pytest.mark.parametrize(
    "other",
    [
        {"B": ["x"], "a": [12]},
        {"a": [Decimal("12.000")], "b": ["x"]},
        {"a": [12.0], "b": ["x"], "empty": pa.array([None], pa.int64()), "blank": [""]},
    ],
)
def test_how_a_row_was_saved_does_not_count(other):
    assert hashed(**other) == hashed(a=[12], b=["x"])


@quick
@given(
    st.lists(
        st.tuples(
            st.none() | st.text("a\0é", max_size=20) | st.text("ab", min_size=255, max_size=258),
            st.none() | st.decimals(-(10**25), 10**25, places=2),
        ),
        min_size=2,
        max_size=20,
    )
)
def test_rows_hash_alike_just_if_they_are_equal_wherever_they_stand(rows):
    batch = pa.record_batch(
        {"a": pa.array([a for a, _ in rows], pa.string()), "b": pa.array([b for _, b in rows], pa.decimal128(38, 2))}
    )
    hashes = hash_rows(batch).tolist()
    values = [(a or None, b) for a, b in rows]

    assert [hash_rows(batch.slice(index, 1))[0] for index in range(len(rows))] == hashes
    assert len(set(hashes)) == len(set(values)) == len(set(zip(hashes, values, strict=True)))


def test_values_that_change_places_or_differ_in_one_digit_differ():
    assert len({*hashed(a=["x", "y", "xy", ""], b=["y", "x", "", "xy"])}) == 4
    assert len({*hashed(a=[Decimal("1.20"), Decimal("12.00"), Decimal("0.12"), Decimal("-1.20")])}) == 4
    assert len({*hashed(a=[f"customer {number:09}" for number in range(200_000)])}) == 200_000


@quick
@given(numbers, numbers)
def test_the_arithmetic_counts_duplicates(one, other):
    ours, theirs = (np.array(sorted(each), np.uint64) for each in (one, other))
    stays = multisets.rows_to_keep(np.array(one, np.uint64), theirs)

    assert Counter(multisets.shared(ours, theirs).tolist()) == Counter(one) & Counter(other)
    assert Counter(multisets.without(ours, theirs).tolist()) == Counter(one) - Counter(other)
    assert Counter(np.array(one)[stays].tolist()) == Counter(one) - Counter(other)
    assert multisets.distinct_count(ours) == len(set(one))
