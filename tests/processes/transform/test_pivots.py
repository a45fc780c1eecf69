from datetime import date

import pyarrow as pa
import pytest

from exports.common.errors import DataError
from tests.processes.transform.values import columns_of, money

SALES = {"shop": ["B", "A", None, "B", "B"], "month": [10, 2, 2, None, 10], "amount": money(1, 2, 4, 8, 16)}


def test_each_value_gets_a_column_in_rising_order(stage_of, transformed):
    stage = transformed(stage_of(SALES), summary={"by": ["shop"], "across": "Month", "totals": {"sum": "sum(amount)"}})

    assert list(columns_of(stage).items()) == [
        ("shop", ["B", "A", None]),
        ("2", [None, "2.00", "4.00"]),
        ("10", ["17.00", None, None]),
        ("(empty)", ["8.00", None, None]),
    ]


def test_several_totals_are_named_after_their_value_and_a_count_of_no_rows_is_0(stage_of, transformed):
    rows = {"shop": ["A", "B"], "day": [date(2027, 1, 2), date(2027, 1, 1)], "n": [3, 4]}
    totals = {"rows": "count(*)", "odd": "1 // count(*)"}

    stage = transformed(stage_of(rows), summary={"by": ["shop"], "across": "day", "totals": totals})

    assert list(columns_of(stage).items())[1:] == [
        ("2027-01-01_rows", [0, 1]),
        ("2027-01-01_odd", [None, 1]),
        ("2027-01-02_rows", [1, 0]),
        ("2027-01-02_odd", [1, None]),
    ]


@pytest.mark.parametrize(
    ("values", "by", "wanted"),
    [(["x", "", None, "x"], [], {"x": [2], "(empty)": [2]}), ([], ["b"], {"b": []}), ([], [], {"n": []})],
)
def test_a_pivot_needs_no_groups_and_no_rows(stage_of, transformed, values, by, wanted):
    rows = dict.fromkeys("ab", pa.array(values, pa.string()))

    assert (
        columns_of(transformed(stage_of(rows), summary={"by": by, "across": "a", "totals": {"n": "count(*)"}}))
        == wanted
    )


def test_no_group_is_parted_between_batches(stage_of, transformed):
    rows = {"key": [at // 3 for at in range(30_000)], "side": list("abc") * 10_000, "n": range(30_000)}

    found = columns_of(
        transformed(stage_of(rows), summary={"by": ["key"], "across": "side", "totals": {"n": "max(n)"}})
    )

    assert found == {"key": list(range(10_000))} | {side: list(range(at, 30_000, 3)) for at, side in enumerate("abc")}


@pytest.mark.parametrize(
    ("values", "message"),
    [(["North", "north"], "two columns named 'north'"), (["KEY"], "two columns"), (range(1001), "over 1,000 values")],
)
def test_values_that_cannot_be_columns_are_an_error(stage_of, transformed, values, message):
    with pytest.raises(DataError, match=message):
        transformed(
            stage_of({"key": [1] * len(values), "v": values}),
            summary={"by": ["key"], "across": "v", "totals": {"n": "count(*)"}},
        )
