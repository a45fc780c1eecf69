import pytest

from exports.common.errors import SettingError
from exports.common.shapes import dump, load
from processes.transform.settings import Check, Transform
from processes.transform.validation import validate_check, validate_expression, validate_transform

VALIDATORS = {Transform: validate_transform, Check: validate_check}


@pytest.mark.parametrize(
    ("shape", "data"),
    [
        (Transform, {"formulas": {"a": "upper(b)", "c": {"expression": "d / 2", "scale": 2}}, "sort": ["a desc"]}),
        (Transform, {"where": "a like 'x%' -- only x", "summary": {"by": ["a"], "totals": {"n": "count(*)"}}}),
        (Check, {"total": "count(*)", "equals": "0"}),
        (Check, {"total": "sum(a)", "equals": {"file": "a.ctl", "pattern": "total=(.+)"}, "at_least": "0"}),
        (Check, {"unique": ["a"]}),
    ],
)
def test_valid_settings_pass_and_are_dumped_as_written(shape, data):
    VALIDATORS[shape](load(shape, data))
    assert dump(load(shape, data)) == data


@pytest.mark.parametrize(
    ("shape", "data", "start"),
    [
        (Transform, {"formulas": {"a": "b +"}}, "formulas.a: The expression cannot be read at position 3"),
        (Transform, {"formulas": {"a": "1", "A": "2"}}, "formulas: The column 'A' is named twice"),
        (Transform, {"formulas": {"a": {"expression": "1", "type": "text", "scale": 2}}}, "formulas.a.scale: Only"),
        (Transform, {"where": "sum(a) > 1"}, "where: sum() works on many rows"),
        (Transform, {"summary": {"totals": {"t": "a"}}}, "summary.totals.t: A total needs an aggregate"),
        (Check, {}, "Give one of: total, value, every_row, unique"),
        (Check, {"total": "count(*)"}, "total: Say what the total must be"),
        (Check, {"total": "sum(max(a))", "at_most": 1}, "total: One aggregate cannot"),
        (Check, {"total": "count(*)", "at_least": 2, "at_most": 1}, "at_least: No total can pass"),
        (Check, {"every_row": "a > 1", "at_least": 0}, "at_least: This goes with a total"),
        (Check, {"total": "count(*)", "equals": {"file": "a.ctl"}}, "equals.pattern: Give a pattern"),
        (Check, {"total": "count(*)", "equals": {"trailer": "("}}, "equals.trailer: This is no valid regular"),
    ],
)
def test_a_fault_is_reported_with_its_place(shape, data, start):
    with pytest.raises(SettingError) as caught:
        VALIDATORS[shape](load(shape, data))
    assert str(caught.value).startswith(start)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("uper(a)", "Did you mean 'upper'"),
        ("unit price", "Unexpected 'price'"),
        ("a, b", "Give one expression"),
        ("a from t", "Give one expression"),
        ("1; select 2", "Give one expression"),
        ("a in (select 1)", "cannot hold a query"),
        ("lag(a)", "needs OVER"),
        ("upper(a) over ()", "takes no OVER"),
        ("sum(lag(a) over ()) over ()", "cannot stand inside another"),
        ("sum(a) over (order by random())", "would differ"),
        ("reservoir_quantile(a, 0.5) over ()", "would differ"),
        ("sum(a) over (partition by (select 1))", "cannot hold a query"),
        ("unnest([1, 2])", "one value"),
        ("$0", "double quotes"),
        ("now()", "Use _run_date"),
        ("current_date", "Use _run_date"),
        ("uuid()", "would differ"),
        ("+".join("a" * 900), "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_an_expression_is_one_repeatable_value_from_one_row(text, reason):
    with pytest.raises(SettingError, match=reason):
        validate_expression(text)
