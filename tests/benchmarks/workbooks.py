"""Appending to a workbook that people keep, against openpyxl: python -m tests.benchmarks.workbooks [ROWS]"""

import multiprocessing
import sys
import tempfile
from pathlib import Path

import openpyxl
import xlsxwriter

from exports.common.rows import Rows
from exports.common.taking_back import TakeBack
from exports.writers import FORMATS, WriteRequest
from tests.benchmarks.writing import orders, seconds

TARGET = 5
ADDED = 1000


def make(path, count):
    """A table with a calculated column and a total row, a running balance, a data bar and a summary."""
    table = orders(count)
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet("Data")
        columns = [{"header": name} for name in table.column_names]
        columns += [{"header": "value", "formula": "=[@quantity]*[@amount]", "total_function": "sum"}]
        sheet.add_table(0, 0, count + 1, 11, {"columns": [*columns, {"header": "balance"}], "total_row": True})
        for number, row in enumerate(zip(*table.to_pydict().values(), strict=True), 1):
            sheet.write_row(number, 0, row)
            sheet.write_formula(number, 11, f"=N(L{number})+K{number + 1}")
        sheet.conditional_format(1, 5, count, 5, {"type": "data_bar"})
        book.add_worksheet("Summary").write("A1", f"=SUM(Data!F2:F{count + 1})")


def measured(name, path):
    """The CPU time of one job, and the most memory that its process has had."""
    new = Rows.of(orders(ADDED + 1).slice(1))
    more = {"table": "Data", "if_exists": "append"}
    result, undone = path.with_name("result.xlsx"), path.with_name("undone.xlsx")
    undo = WriteRequest(Rows.of(orders(1).slice(1)), existing=result, take_back=[TakeBack(new, "append")], **more)
    work = {
        "append": lambda: FORMATS["xlsx"].write(result, WriteRequest(new, existing=path, **more)),
        "undo": lambda: FORMATS["xlsx"].write(undone, undo),
        "openpyxl": lambda: openpyxl.load_workbook(path).save(undone),
    }
    spent = seconds(work[name])
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return spent, int(status["VmHWM"].split()[0]) / 1024


def main(count):
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        path, taken = Path(folder, "book.xlsx"), {}
        for rows, names in ((count // 4, ["append"]), (count, ["append", "undo", "openpyxl"])):
            pool.apply(make, (path, rows))
            for name in names:
                taken[name], megabytes = pool.apply(measured, (name, path))
                print(f"{name:10}{rows:10,} rows {taken[name]:6.2f} s of CPU {megabytes:6.0f} MB")
    print(f"An append is {taken['openpyxl'] / taken['append']:.1f} times openpyxl's load and save (target {TARGET}).")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
