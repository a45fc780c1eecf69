import pytest

from exports.common.errors import SettingError
from exports.common.shapes import dump, load
from processes.extract.report.settings import LineRule
from processes.extract.report.templates import RuleMatcher
from tests.support import reading

ROW = {"mask": "##_", "columns": {"no": {"offset": 0, "width": 2}, "text": {"offset": 3, "width": 6}}}


@pytest.mark.parametrize(
    ("rule", "taken", "left"),
    [
        ({"mask": "#@_*"}, ["1é x", "1a -tail"], ["11 x", "1_ x", "1a  ", "1a", " 1a x"]),
        ({"mask": "  #.##"}, ["ab1.00", "  1.005"], ["  1,00", "1.00"]),
        ({"mask": "#__  __"}, ["1", "1  xx", "1  xx  y"], ["1 x", "1     x"]),
        ({"mask": r"(a+)\["}, [r"(a+)\["], ["aa["]),
        ({"mask": ["#", "@"], "unless": ["9", " x"]}, ["1", "a"], ["9", "ax", "-"]),
        ({"contains": ["Total for", "Sum."]}, ["  Total   for A", "Sum."], ["Total", "total for", "Sums"]),
        (
            {"mask": "_", "contains": "Total", "pattern": r"\d$", "sample": "x"},
            [" Total 1"],
            ["Total 1", " Total", " 1"],
        ),
    ],
)
def test_a_rule_takes_the_lines_that_meet_all_its_settings(rule, taken, left):
    search = RuleMatcher(load(LineRule, rule)).search
    assert [line for line in taken + left if search(line)] == taken


@pytest.mark.parametrize("rule", [{}, {"sample": "x"}, {"unless": "#"}, {"mask": "  "}, {"contains": [""]}])
def test_a_rule_that_would_take_any_line_is_refused(rule):
    with pytest.raises(SettingError):
        load(LineRule, rule)


def test_a_rule_with_only_a_pattern_is_written_as_that():
    assert dump(load(LineRule, "^x")) == "^x"


def test_wrapped_lines_stand_under_the_rows_columns_unless_they_give_their_own():
    text = "17 one\n   two\nTitle\n18 three\n"
    layout = {"record_type": "report", "ignore": {"contains": "Title"}}
    under = reading.read(text, detail=ROW | {"continuation": {"mask": "___*"}}, **layout)
    assert under.rows == [("17", "one two"), ("18", "three")]
    own = {"mask": "___*", "columns": {"note": {"offset": 2}}}
    assert reading.read(text, detail=ROW | {"continuation": own}, **layout).rows == [
        ("17", "one", "two"),
        ("18", "three", None),
    ]


def test_a_cut_in_a_wrapped_line_rejects_its_row():
    text = "17 one\n   overlong\n18 two\n"
    outcome = reading.read(text, record_type="report", detail=ROW | {"continuation": {"mask": "___*"}})
    assert (outcome.rows, outcome.bad_lines) == ([("18", "two")], [1])
