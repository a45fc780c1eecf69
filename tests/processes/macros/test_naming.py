from datetime import datetime

import pytest

from exports.common.errors import SettingError
from processes.macros.naming import MacroValues, check_macros

VALUES = MacroValues(datetime(2027, 1, 3, 6, 7, 8), "daily", "orders", 7, 9, "inbox/north/Report.v2.csv")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("&[yyyy]-&[MM]-&[dd] &[hh]&[mi]&[ss] &[yy]", "2027-01-03 060708 27"),
        ("&[qtr] &[dayofyear] &[isoyear] &[isoweek] &[isoday]", "1 003 2026 53 7"),
        ("&[dd.-3d] &[mm.-1m] &[yyyy.-1m] &[yyyy.+2y]", "31 12 2026 2029"),
        (
            "&[date] &[date.-1d.yyyyMMdd] &[DATE.YYYYMMDD_HHMMSS] &[date.dd.MM.yy]",
            "2027-01-03 20270102 20270103_060708 03.01.27",
        ),
        ("&[process] &[project] &[run] &[Job]", "daily orders 7 9"),
        ("&[input.name] &[input.stem]", "Report.v2.csv Report.v2"),
    ],
)
def test_macros_give(text, expected):
    assert VALUES.in_text(text) == expected


def test_a_month_back_from_the_31st_is_that_months_last_day():
    assert MacroValues(datetime(2027, 3, 31)).in_text("&[date.-1m]") == "2027-02-28"


def test_a_value_is_not_expanded_again_and_adds_no_folder():
    values = MacroValues(VALUES.time, process="a\\b:c", input="&[run].csv.gz")
    assert values.in_path("out/&[process]/&[input.stem].csv") == "out/a_b_c/&[run].csv"


@pytest.mark.parametrize(
    ("text", "message"), [("&[yyy]", "Did you mean 'yyyy'"), ("&[dd", "must close"), ("&[dd.yesterday]", "not a macro")]
)
def test_an_unknown_macro_is_refused(text, message):
    with pytest.raises(SettingError, match=message):
        check_macros(text)
