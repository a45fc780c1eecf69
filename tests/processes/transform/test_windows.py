import pytest

from exports.common.errors import DataError, SettingError
from exports.common.shapes import load
from processes.staging import read_rejects
from processes.transform.checks import run_checks
from processes.transform.settings import Check, Transform
from processes.transform.validation import validate_check, validate_transform
from tests.processes.transform.values import columns_of, money

ROWS = {"who": list("ababa"), "day": [2, 1, 1, 1, 2], "n": [1, 2, 3, 4, 5], "amount": money(1, 2, 4, 8, 16)}
WINDOWS = {
    "sum(amount) over (order by day)": ["15.00", "2.00", "6.00", "14.00", "31.00"],
    "sum(n) over (partition by who order by day desc)": [1, 2, 9, 6, 6],
    "sum(n) over (rows unbounded preceding) // 2": [0, 1, 3, 5, 7],
    "sum(n) over (order by day range between 1 preceding and current row)": [15, 9, 9, 9, 15],
    "sum(n) over (order by day groups current row)": [6, 9, 9, 9, 6],
    "sum(n) filter (where n > 1) over (partition by who)": [8, 6, 8, 6, 8],
    "count(*) over (partition by who, day)": [2, 2, 1, 2, 2],
    "row_number() over (partition by who, day)": [1, 1, 1, 2, 2],
    "rank() over (order by day)": [4, 1, 1, 1, 4],
    "n - lag(n) over (partition by who)": [None, None, 2, 2, 2],
    "lead(n, 1, 0) over (order by day)": [5, 3, 4, 1, 0],
    "last_value(n) over (partition by who)": [5, 4, 5, 4, 5],
    "first_value(n) over (order by day range current row)": [1, 2, 2, 2, 1],
    "string_agg(n::text, '') over (order by day range 1 preceding)": ["23415", "234", "234", "234", "23415"],
    "string_agg(distinct who, '') over (partition by day)": ["a", "ab", "ab", "ab", "a"],
    "round(avg(amount) over (partition by who), 2)": ["7.00", "5.00", "7.00", "5.00", "7.00"],
    "median(amount) over (partition by who)": ["4.000", "5.000", "4.000", "5.000", "4.000"],
    "max(_line) over ()": [6] * 5,
}


def test_windows_see_all_the_rows_and_ties_go_by_the_inputs_order(stage_of, transformed):
    formulas = {f"w{at}": text for at, text in enumerate(WINDOWS)}

    found = columns_of(transformed(stage_of(ROWS, batch_rows=2), formulas=formulas))

    assert {text: found[name] for name, text in formulas.items()} == WINDOWS
    assert list(found) == [*ROWS, *formulas]


def test_ties_keep_their_order_among_many_rows(stage_of, transformed):
    rows = {"key": [at * 7919 % 3 for at in range(60_000)], "n": range(60_000)}

    found = columns_of(transformed(stage_of(rows), formulas={"before": "lag(n) over (partition by key order by key)"}))

    assert found["before"] == [None] * 3 + list(range(59_997))


def test_a_window_sees_the_formulas_above_it_and_not_the_rows_that_they_rejected(stage_of, transformed):
    formulas = {"part": "12 // n", "ratio": "n / (lag(n) over () - 1)", "running": "sum(part) over (order by _line)"}

    stage = transformed(
        stage_of({"n": [1, 2, 0, 3, 3]}), formulas=formulas, where="row_number() over (partition by n) = 1"
    )

    assert columns_of(stage)["running"] == [12, 16]
    assert [(each.position, each.column) for each in read_rejects(stage.rejects_path)] == [(3, "ratio"), (4, "part")]
    assert [(file.read, file.filtered, file.rejected, file.staged) for file in stage.files] == [(5, 1, 2, 2)]


def test_a_window_over_no_rows_has_its_column(stage_of, transformed):
    assert columns_of(transformed(stage_of({"a": money()}), formulas={"b": "sum(a) over ()"})) == {"a": [], "b": []}


def test_a_fault_inside_a_window_fails_the_whole(stage_of, transformed):
    with pytest.raises(DataError, match="The formula 'b': Division by zero"):
        transformed(stage_of({"a": [1, 0]}), formulas={"b": "sum(1 / a) over ()"})


def test_a_check_follows_a_running_balance(stage_of, context):
    check = load(Check, {"every_row": "balance = lag(balance, 1, 0) over () + amount"})

    [result] = run_checks(stage_of({"amount": [5, 2, 1], "balance": [5, 7, 9]}), [check], context, None)

    assert "fails for 1 of 3 rows. The first is in/a.csv, line 4" in result.message


def test_totals_and_values_of_a_file_take_no_window():
    with pytest.raises(SettingError, match="A total cannot use OVER"):
        validate_transform(load(Transform, {"summary": {"totals": {"a": "sum(sum(n)) over ()"}}}))
    with pytest.raises(SettingError, match="OVER needs all the rows"):
        validate_check(load(Check, {"value": "count(*) over ()", "at_least": 1}))


@pytest.mark.parametrize(("text", "relates"), [("count(*) OVER/**/() > 1", True), ("a = 'x) over (y'", False)])
def test_a_transform_knows_whether_it_has_a_window(text, relates):
    assert load(Transform, {"where": text}).relates_rows == relates
