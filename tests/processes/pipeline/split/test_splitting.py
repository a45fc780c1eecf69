"""A file or a sheet for each group."""

import gzip
import random
from collections import defaultdict
from datetime import date
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest

from exports.common.errors import DataError, SettingError
from exports.common.rows import Rows
from processes.operations.controls import restart_job
from processes.pipeline.delivery.splitting import MOST_GROUPS, row_among_all, split, text_of

SHEETS = {"path": "out/all.xlsx", "table": "&[group.branch]"}


def sheets(site, path="out/all.xlsx"):
    return {sheet.title: [row[-1] for row in sheet.values][1:] for sheet in openpyxl.load_workbook(site.files / path)}


def named(*names):
    return [(name, "a@example.com", number) for number, name in enumerate(names)]


def test_each_row_is_in_one_group_in_its_order(tmp_path):
    pick = random.Random(1).choice
    choices = {
        "text": ["a", "A", "", None],
        "day": [date(2027, 1, 4), None],
        "sum": [Decimal("1.50"), Decimal("2.00")],
        "real": [1.0, 2.5],
        "flag": [True, False, None],
    }
    rows = [{"id": number} | {name: pick(each) for name, each in choices.items()} for number in range(900)]
    table = pa.Table.from_batches(pa.Table.from_pylist(rows).to_batches(70))
    for by in (["text"], ["flag", "day"], list(choices)):
        wanted = defaultdict(list)
        for row in rows:
            wanted[tuple(text_of(row[name]) for name in by)].append(row)

        groups = split(Rows.of(table), by, tmp_path)

        found = [
            (key, [row for batch in each.rows.batches() for row in batch.to_pylist()]) for key, each in groups.items()
        ]
        assert found == list(wanted.items())
        key, own = found[-1]
        assert (groups[key].count, row_among_all(Rows.of(table), by, key, len(own))) == (len(own), own[-1]["id"] + 1)


def test_too_many_groups_are_refused_without_reading_on(tmp_path):
    def batches():
        yield pa.record_batch({"id": range(MOST_GROUPS)})
        yield pa.record_batch({"id": [MOST_GROUPS]})
        raise AssertionError

    assert len(split(Rows.of(pa.table({"id": range(MOST_GROUPS)})), ["id"], tmp_path)) == 1000
    with pytest.raises(DataError, match="more than 1,000 values of id"):
        split(Rows(pa.schema({"id": pa.int64()}), 0, batches), ["id"], tmp_path)


def test_where_comes_before_the_split_and_each_group_has_its_own_totals(branches):
    branches.define(where="amount < 100", summary={"totals": {"amount": "sum(amount)"}})
    branches.drop("a", "n:1 s:2 n:3 e:500 s:700")

    assert (branches.run().error, branches.parts()) == ("", {"n": "4", "s": "2"})


def test_no_value_leaves_its_folder_or_hides_its_file(site, branches):
    branches.define(path="out/&[group.branch]/part.csv")
    branches.put(named("..", "../../up", "/etc", "a\\b", ".automator-1", "~$a", "NUL", "", "x\r\ny", " pad ", "&[run]"))

    assert branches.run().error == ""
    assert sorted(
        each.parent.relative_to(site.files / "out").as_posix() for each in site.files.rglob("part.csv")
    ) == sorted(["__", "___.._up", "_etc", "a_b", "_automator-1", "_$a", "NUL_", "(blank)", "x  y", "pad", "&[run]"])


@pytest.mark.parametrize(
    ("export", "values"),
    [
        ({}, ["North", "NORTH"]),
        ({}, ["a/b", "a:b"]),
        ({}, ["\u00e9", "e\u0301"]),
        ({}, ["", "(blank)"]),
        ({"path": "out/&[group.manager].csv"}, ["n", "s"]),
        (SHEETS, ["North", "north"]),
        (SHEETS, ["a[1]", "a_1_"]),
        (SHEETS, ["x" * 31 + "1", "x" * 31 + "2"]),
    ],
)
def test_values_that_would_share_a_name_stop_every_export(site, branches, export, values):
    branches.define(**export, more=["out/whole.csv"])
    branches.put(named(*values))

    assert ("would share out/" in branches.run().error, site.names("out")) == (True, [])


@pytest.mark.parametrize("export", [{}, SHEETS])
def test_rows_are_not_added_to_those_of_another_value_of_an_earlier_run(branches, export):
    branches.define(**export, if_exists="append")
    branches.drop("a", "north:1")
    branches.run()
    branches.drop("b", "south:2 North:3")
    job = branches.run()
    assert "with 'north', whose rows are there already" in job.error

    branches.drop("b", "south:2 north:3")
    restart_job(job)
    branches.site.settle(job)

    assert job.state == "succeeded"


@pytest.mark.parametrize(
    ("export", "values", "error"),
    [
        ({"more": ["out/whole.csv"]}, ["n", "Whole"], "would share out/whole.csv, because of 'Whole'"),
        ({"path": "out/&[group.branch].xlsx", "template": "out/form.xlsx"}, ["n", "form"], "over the template"),
        ({}, ["n", "x" * 300], "is too long for the name of a file"),
        ({"path": "out/&[group.branch]", "format": "csv"}, ["n", "a.py"], "is named like a program"),
        ({"path": "out/&[group.amount].csv"}, ["n", "n"], "The rows of 'n' differ in amount: they have '0' and '1'."),
        ({"split_by": ["brunch"]}, ["n"], "There is no column 'brunch'. Did you mean 'branch'?"),
        ({"columns": [], "encoding": "ascii"}, ["n", "s", "n", "\u00e9"], "It came from inbox/a.csv, line 5."),
    ],
)
def test_a_fault_in_a_later_group_is_found_before_the_first_is_written(site, branches, export, values, error):
    branches.define(**export)
    branches.put(named(*values))

    assert error in branches.run().error
    assert site.names("out") == []


def test_groups_fill_the_sheets_of_one_template(site, branches):
    book = openpyxl.Workbook()
    book.active.title = "n"
    book.create_sheet("s")
    book.save(site.files / "form.xlsx")
    branches.define(**SHEETS, template="form.xlsx", header=True)
    for rows in ("n:8 s:9", "n:1 s:2 n:3"):
        branches.drop("a", rows)
        branches.run()

    assert sheets(site) == {"n": [1, 3], "s": [2]}


def test_a_sheet_for_each_group(site, branches):
    branches.define(**SHEETS)
    branches.drop("a", "n:1 m:7 s/w:2 n:3 east:4")
    branches.run()
    branches.put([("N", "", 5), ("s/w", "", 6), ("s_w (2)", "", 8)])
    branches.run()

    assert branches.run().error == ""
    found = {name.lower(): rows for name, rows in sheets(site).items()}
    assert found == {"n": [5], "m": [], "s_w": [6], "east": [], "s_w (2)": [8]}


def test_a_file_for_each_value_of_one_column_with_a_sheet_for_each_of_another(site, branches):
    branches.define(path="out/&[group.manager].xlsx", table="&[group.branch]", split_by=["manager", "branch"])
    branches.put([("n", "ann", 1), ("s", "bob", 2), ("e", "ann", 3)])
    branches.run()

    assert [sheets(site, f"out/{name}.xlsx") for name in ("ann", "bob")] == [{"n": [1], "e": [3]}, {"s": [2]}]


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"path": "out/all.csv"}, r"Put &\[group.branch\] in the file's name"),
        ({"split_by": []}, "needs the columns to split by"),
        ({"path": "", "connection": "db", "table": "&[group.branch]", "if_exists": "append"}, "not into tables"),
        ({"path": "&[group.branch].dbf", "if_exists": "upsert", "keys": ["amount"]}, "would be in two files"),
        ({"path": "&[group.branch].xlsx", "template": "&[group.branch].xltx"}, "is for the name of a split export"),
        ({"mail": {"for_each": "part"}}, "Did you mean 'parts'"),
        ({"mail": {"for_each": ""}}, "needs a mail for each group"),
        (
            {"mail": {"for_each": "", "email": ["a@example.com"], "subject": "&[group.branch]"}},
            "for mail to each group",
        ),
        ({"mail": {"email": ["${item.name}"]}}, "takes no value but"),
        ({"mail": {"email": ["${group.a}, b@example.com"]}}, "is not a mail address"),
        ({"mail": {"attach": "input"}}, "has the rows of every group"),
        ({"mail": {}, **SHEETS}, "each would get the others' sheets"),
        ({"process": "monitoring: true"}, "each arrival would replace the last"),
    ],
)
def test_a_definition_that_cannot_work_is_refused(branches, keys, error):
    with pytest.raises(SettingError, match=error):
        branches.define(**keys)


def test_each_group_is_packed_on_its_own(site, branches):
    branches.define(path="out/&[group.branch].csv.gz")
    branches.drop("a", "n:1 s:2 n:3")
    branches.run()

    found = {name: gzip.decompress((site.files / "out" / name).read_bytes()).split() for name in site.names("out")}
    assert found == {"n.csv.gz": [b"amount", b"1", b"3"], "s.csv.gz": [b"amount", b"2"]}
