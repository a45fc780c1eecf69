"""No pattern of a user's runs without a limit, wherever it stands."""

import re
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from exports.common import user_patterns
from exports.common.errors import DataError, SettingError
from exports.common.user_patterns import UserPattern
from processes.matching.patterns import compile_pattern
from processes.transform.control_figures import find_figures
from tests.support.reading import read

ENDLESS, DIGITS = r"^(\d|\d\d)+$", "1" * 80 + "x"
FIXED = {"record_type": "fixed_width_text", "columns": {"id": {"offset": 0, "width": 81}}}
ROW = r"^(?P<id>row)"


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(user_patterns.UserPattern.__init__, "__defaults__", (0, 0.02))


@pytest.mark.parametrize(
    "layout",
    [
        {"record_type": "report", "detail": f"(?P<id>{ENDLESS})"},
        {"record_type": "report", "detail": {"pattern": ROW, "next_lines": [ENDLESS]}},
        {"record_type": "report", "detail": {"pattern": ROW, "continuation": ENDLESS}},
        {"record_type": "report", "detail": ROW, "ignore": [ENDLESS]},
        {"record_type": "report", "detail": ROW, "carry": [ENDLESS]},
        {"record_type": "report", "detail": ROW, "footers": [ENDLESS]},
        {"record_type": "report", "detail": ROW, "section_start": ENDLESS},
        {"record_type": "report", "detail": ROW, "section_end": ENDLESS},
        {"headers": ["id"], "trailer": {"pattern": ENDLESS}},
        {"headers": ["id"], "header": {"pattern": f"row|{ENDLESS}"}},
        FIXED | {"trailer": {"pattern": ENDLESS}},
        FIXED | {"header": {"pattern": f"row|{ENDLESS}"}},
    ],
)
def test_a_layouts_pattern_that_would_run_for_years_fails_its_file(layout):
    with pytest.raises(DataError, match=r"in\.csv: The pattern .* takes too long on '1111"):
        read(f"{'row':81}\n{DIGITS}\n", **layout)


def test_so_does_that_of_a_check_or_a_path():
    with pytest.raises(DataError, match="takes too long"):
        find_figures(ENDLESS, DIGITS)
    with pytest.raises(DataError, match="takes too long"):
        compile_pattern(ENDLESS, "regex").matches(DIGITS)


@pytest.mark.parametrize(("text", "matcher"), [(r"bad/(\w+_?)+\.csv", "regex"), ("bad/" + "*a" * 30 + ".csv", "glob")])
def test_a_long_name_is_no_trouble_for_the_usual_mistakes(text, matcher):
    pattern = compile_pattern(text, matcher)
    assert [pattern.matches(f"bad/{'a' * 200}.{ending}") for ending in ("txt", "csv")] == [False, True]


@pytest.mark.parametrize(
    "pattern", ["a{e}", "{d}x", "id={id}", r"a\{2}", "a{2}", "a{,2}x", "[{]e", "a{}", r"\N{DIGIT ONE}"]
)
def test_braces_mean_what_they_do_in_python(pattern):
    for text in ("a{e}", "{d}x", "id={id}", "a{2}", "aax", "a{}", "z1"):
        ours, pythons = UserPattern(pattern).search(text), re.search(pattern, text)
        assert (ours and ours.span()) == (pythons and pythons.span())


def test_counts_that_would_fill_the_memory_are_refused():
    assert UserPattern(r"(?:\d{4}-){3}.{5000}.{2000}").search("1") is None
    with pytest.raises(SettingError, match="more than 100,000 repeats"):
        UserPattern("(?:a{1000}){1000}")


def test_other_threads_go_on_while_a_slow_pattern_is_tried():
    pattern, turns = UserPattern(ENDLESS, seconds=0.3), 0
    with ThreadPoolExecutor(1) as thread:
        attempt = thread.submit(pattern.fullmatch, DIGITS)
        while not wait([attempt], 0.001).done:
            turns += 1
    assert (type(attempt.exception()), turns > 10) == (user_patterns.SlowPatternError, True)
