from datetime import date, datetime

import pytest

from exports.common.errors import DataError
from processes.macros.naming import MacroValues
from processes.macros.sql import bind_macros

MACROS = MacroValues(datetime(2027, 1, 4, 6), process="it's; --", project="12")


@pytest.mark.parametrize(
    ("written", "sql", "parameters"),
    [
        ("a = '&[yyyy]-&[mm]-&[dd]' AND b = 'x'", "a = ? AND b = 'x'", ["2027-01-04"]),
        ("a = N'it''s &[yy]'", "a = ?", ["it's 27"]),
        ("a IN (&[yyyy]&[mm], &[yyyy]-1)", "a IN (?, ?-1)", [202701, 2027]),
        ("a = &[yyyy]-&[mm]-&[dd]", "a = ?", [date(2027, 1, 4)]),
        ("a = &[yyyy]-&[yyyy.-1y]", "a = ?-?", [2027, 2026]),
        ("a > timestamp '&[date] &[hh]:00'", "a > ?", [datetime(2027, 1, 4, 6)]),
        ("a = {d '&[date.-1d]'}", "a = ?", [date(2027, 1, 3)]),
        ("a = &[process] OR b = &[project]", "a = ? OR b = ?", ["it's; --", "12"]),
        ('FROM t_&[yyyy], "&[mm] b", &[yy]_c', 'FROM t_2027, "01 b", 27_c', []),
        ("/* it's &[dd] */ a = &[dd] -- &[dd]", "/* it's &[dd] */ a = ? -- &[dd]", [4]),
        ("a LIKE '%${%' AND b = '&[yy]' AND a LIKE '%}'", "a LIKE '%${%' AND b = ? AND a LIKE '%}'", ["27"]),
        ("SELECT a$b$c, '&[date]' WHERE a$b$c = 1", "SELECT a$b$c, ? WHERE a$b$c = 1", ["2027-01-04"]),
        ("SELECT $$it's$$, '&[date]'", "SELECT $$it's$$, ?", ["2027-01-04"]),
    ],
)
def test_macros_become_parameters(written, sql, parameters):
    assert bind_macros(written, MACROS) == (sql, parameters)


@pytest.mark.parametrize("written", ["FROM t_&[process]", 'FROM "&[process]"', "a = DATE '&[yyyy]'"])
def test_what_can_be_neither_bound_nor_trusted_is_refused(written):
    with pytest.raises(DataError):
        bind_macros(written, MACROS)
