"""A real spreadsheet program opens what we write. It is slow to start, so one test gives it all the files."""

from datetime import date, datetime, time
from decimal import Decimal

import openpyxl
import pyarrow as pa

from tests.exports.writers.readers import Target, delivery, save_again, sheet
from tests.exports.writers.test_existing_workbooks import save
from tests.exports.writers.test_taking_back import EVERY_TYPE, append

ROWS = {
    "text": ["=1+1", " 007 <é> "],
    "whole": [2**62, -1],
    "amount": [Decimal("1234.50"), None],
    "flag": [True, False],
    "day": [date(2027, 1, 31), date(1815, 12, 10)],
    "until": [datetime(9999, 12, 31, 23, 59, 59, 999999), datetime(2027, 1, 31, 9, 30)],
    "time": [time(13, 30), None],
}
SEEN = [
    ["=1+1", str(2**62), 1234.5, True, datetime(2027, 1, 31), datetime(9999, 12, 31, 23, 59, 59), time(13, 30)],
    [" 007 <é> ", -1, None, False, "1815-12-10", datetime(2027, 1, 31, 9, 30), None],
]
RUNNABLE = ["=1+1", "+A1+B1", "\t=1+1", " =1+1", "-SUM(1)"]


def results(path, name="Data"):
    return [list(row) for row in openpyxl.load_workbook(path, data_only=True)[name].values]


def test_libreoffice_sees_the_values_that_were_written_and_runs_none_of_them(tmp_path):
    names = [
        "new.xlsx",
        "macros.xlsm",
        "appended.xlsx",
        "existing.xlsx",
        "report.xlsx",
        "undone.xlsx",
        "guarded.csv",
        "exact.csv",
    ]
    new, macros, appended, existing, report, undone, guarded, exact = (Target(tmp_path / name) for name in names)
    new.write(ROWS)
    macros.write(ROWS)
    append(appended, ROWS, ROWS)
    save(existing.path, Data=[list(ROWS)], Totals=[["=SUM(Data!C:C)"]])
    existing.write(ROWS, "append")
    report.write(ROWS, options={"start_cell": "A3"}, template=save(tmp_path / "t.xlsx", Data=[["=C3*2"], list(ROWS)]))
    append(undone, EVERY_TYPE, pa.table(EVERY_TYPE).slice(2, 1))
    guarded.write({"text": RUNNABLE})
    exact.write({"text": RUNNABLE}, options={"exact": True})

    saved = tmp_path / "saved"
    save_again([tmp_path / name for name in names], "xlsx", saved)

    for name in ("new", "macros", "existing"):
        assert results(saved / f"{name}.xlsx") == [list(ROWS), *SEEN], name
    assert results(saved / "appended.xlsx")[1:] == SEEN * 2
    assert results(saved / "existing.xlsx", "Totals") == [[1234.5]]
    [[doubled, *_], _, *rows] = results(saved / "report.xlsx")
    assert (doubled, rows) == (2469, SEEN)
    assert results(saved / "exact.xlsx", "exact")[1] == [2]
    assert [text[0] for [text] in sheet(saved / "guarded.xlsx", "guarded")[1:]] == ["'"] * len(RUNNABLE)
    undone = Target(saved / "undone.xlsx")
    assert undone.undo(delivery(EVERY_TYPE)).taken_back == 4
    assert len([row for row in undone.texts() if any(row)]) == 1
