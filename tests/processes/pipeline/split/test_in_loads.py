"""What people do with a load that is split: cancel it, mend it, replace it, undo it and repair it."""

from dataclasses import replace

import pytest

from exports.common.shapes import load
from exports.common.yaml_text import parse_yaml
from processes.definitions.editing import editing
from processes.definitions.records import load_row
from processes.definitions.renamed_columns import with_rename
from processes.extract.layout import Layout
from processes.models import Project
from processes.operations.controls import release_job, restart_job
from processes.operations.undoing import preview_undo
from processes.transform.renaming import Rename
from tests.processes.pipeline.split.conftest import LAYOUT
from tests.processes.pipeline.split.test_splitting import SHEETS, sheets
from tests.support.sources import connect

SUMMED = {"summary": {"totals": {"amount": "sum(amount)"}}}


@pytest.mark.parametrize("state", ["prepared", "done"])
def test_after_a_cancel_each_group_gets_just_what_it_lacks(site, branches, state):
    branches.define(if_exists="append")
    branches.drop("a", "n:1 s:2 e:3")
    site.start()
    branches.cancel_at("out/s.csv", state)
    assert branches.states() == ["partial"]
    branches.drop("b", "e:4 s:5 n:6 w:7")

    assert (branches.run().error, branches.parts()) == ("", {"n": "1 6", "s": "2 5", "e": "3 4", "w": "7"})
    assert (branches.run().found_nothing, branches.states()) == (True, ["delivered", "delivered"])
    assert (branches.undo(branches.load("a")).error, branches.parts()) == ("", {"n": "6", "s": "5", "e": "4", "w": "7"})


def test_an_append_that_was_cut_short_in_a_group_is_finished_by_the_next_run(site, branches, monkeypatch):
    branches.define(if_exists="append")
    branches.drop("a", "n:1 s:2 e:3")
    site.start()
    monkeypatch.setattr("processes.pipeline.on_job_end._have_tidied_up", lambda job: None)
    branches.cancel_at("out/s.csv", "done")

    assert (branches.run().error, branches.parts()) == ("", {"n": "1", "s": "2", "e": "3"})


@pytest.mark.parametrize(
    ("mode", "at"), [("append", "out/s.csv"), ("append", "whole.csv"), ("fail", "out/s.csv"), ("skip", "out/s.csv")]
)
def test_rows_that_change_groups_after_a_cancel_are_neither_lost_nor_doubled(site, branches, mode, at):
    export = f"{{path: 'out/&[group.to].csv', split_by: [to], columns: [amount], if_exists: {mode}}}"
    site.define(transform="{joins: [{input: ref.csv, keys: [branch]}]}", exports=f"[{export}, whole.csv]")
    site.write("ref.csv", "branch,to\na,same\nb,gone\nc,n\nd,s\n")
    branches.drop("a", "a:1 b:2 c:3 d:4")
    site.start()
    branches.cancel_at(at)
    untouched = (site.files / "out/same.csv").stat().st_mtime_ns
    site.write("ref.csv", "branch,to\na,same\nb,new\nc,s\nd,n\n")

    assert (branches.run().error, branches.parts()) == ("", {"same": "1", "gone": "", "new": "2", "n": "4", "s": "3"})
    assert (site.files / "out/same.csv").stat().st_mtime_ns == untouched
    assert (branches.undo(branches.load("a")).error, set(branches.parts().values())) == ("", {""})


@pytest.mark.parametrize("is_cancelled_again", [False, True])
def test_a_half_delivered_reconciliation_is_made_again_with_a_further_file(site, branches, is_cancelled_again):
    site.define(
        transform="{reconcile: {input: ledger.csv, passes: [{keys: [amount]}]},"
        " formulas: {n: 'coalesce(amount, other_amount)'}}",
        exports="[{path: 'out/&[group.match].csv', split_by: [match], columns: [n], if_exists: append}, whole.csv]",
    )
    site.write("ledger.csv", "amount\n1\n2\n")
    branches.drop("a", "n:1 n:3")
    site.start()
    branches.cancel_at("whole.csv")
    branches.drop("b", "n:2")
    if is_cancelled_again:
        site.start()
        branches.cancel_at("out/input_only.csv", "done")

    assert (branches.run().error, branches.parts()) == ("", {"both": "1 2", "input_only": "3", "other_only": ""})


def test_a_half_delivered_load_is_undone(site, branches):
    branches.define(if_exists="append")
    branches.drop("a", "n:1 s:2")
    site.start()
    branches.cancel_at("out/s.csv")

    assert (branches.undo(branches.load("a")).error, branches.parts()) == ("", {"n": ""})


@pytest.mark.parametrize("cancel_at", ["", "out/s.csv", "out/e.csv"])
def test_replace_takes_the_rows_out_of_a_group_that_the_mended_file_lacks(branches, cancel_at):
    branches.define(if_exists="append")
    branches.drop("old", "n:90 e:91")
    branches.run()
    branches.drop("a", "n:1 s:2 n:3 e:4")
    branches.run()
    branches.drop("a", "n:1 s:2 n:3 w:4")
    release_job(branches.run(), answer="replace")
    if cancel_at:
        branches.cancel_at(cancel_at)
    branches.site.settle()
    branches.run()

    assert branches.parts() == {"n": "90 1 3", "s": "2", "e": "91", "w": "4"}
    assert branches.states() == ["delivered", "replaced", "delivered"]
    assert sorted((each.label, each.rows) for each in preview_undo(branches.load("a")).targets) == [
        ("out/n.csv", 2),
        ("out/s.csv", 1),
        ("out/w.csv", 1),
    ]


def test_add_new_gives_each_group_its_new_rows(branches):
    branches.define(if_exists="append")
    branches.drop("a", "n:1 s:2")
    branches.run()
    branches.drop("a", "n:1 s:2 s:3 e:4")
    branches.release(branches.run(), "add_new")

    assert branches.parts() == {"n": "1", "s": "2 3", "e": "4"}


@pytest.mark.parametrize("export", [{}, pytest.param(SUMMED, marks=pytest.mark.slow)])
def test_an_overwrite_empties_a_group_that_has_vanished_and_its_undo_brings_it_back(site, branches, export):
    branches.define(**export)
    branches.drop("a", "n:1 e:2 gone:3")
    branches.run()
    (site.files / "out/gone.csv").unlink()
    branches.drop("a", "n:1 w:2")

    assert (branches.run().error, branches.parts()) == ("", {"n": "1", "e": "", "w": "2"})
    assert (branches.undo(branches.load("a")).error, branches.parts()) == ("", {"n": "1", "e": "2", "w": ""})
    branches.drop("a", "w:5")
    assert (branches.run().error, branches.parts()) == ("", {"n": "", "e": "", "w": "5"})


@pytest.mark.parametrize("columns", [[], ["7"]])
def test_the_pivot_of_a_group_that_has_vanished_is_emptied(branches, columns):
    branches.define(summary={"across": "amount", "totals": {"n": "count(*)"}}, columns=columns)
    branches.drop("a", "n:7 e:7")
    branches.run()
    branches.drop("a", "n:7 n:7")

    assert (branches.run().error, branches.parts()) == ("", {"n": "2", "e": ""})


def test_a_group_whose_name_changes_leaves_no_rows_under_the_old_one(branches):
    branches.define(path="out/&[group.manager].csv")
    for manager in ("ann", "bob"):
        branches.put([("n", manager, 1)])
        branches.run()

    assert branches.parts() == {"ann": "", "bob": "1"}


def test_another_day_keeps_its_groups(branches):
    branches.define(path="out/&[dd]&[group.branch].csv")
    branches.drop("a", "n:1 e:2")
    branches.run()
    branches.next_day()
    branches.drop("a", "n:3")
    branches.run()

    assert branches.parts() == {"04n": "1", "04e": "2", "05n": "3"}


@pytest.mark.parametrize(("allow_empty", "left"), [(False, "1"), (True, "")])
def test_no_rows_at_all_empty_the_groups_only_if_that_is_allowed(branches, allow_empty, left):
    branches.define(allow_empty=allow_empty)
    branches.drop("a", "n:1")
    branches.run()
    branches.drop("a", "")

    assert (branches.run().state == "succeeded", branches.parts()) == (allow_empty, {"n": left})


def test_an_older_job_does_not_go_over_the_groups_of_a_later_one(site, branches):
    branches.define()
    branches.drop("a", "n:1 s:2")
    site.start()
    job = branches.cancel_at("out/s.csv")
    branches.take_away("a")
    branches.drop("b", "e:3")
    branches.run()
    restart_job(job)
    site.settle(job)

    assert (job.held_for, branches.parts()) == ("superseded", {"n": "", "e": "3"})


def test_sheets_are_replaced_and_undone(site, branches):
    branches.define(**SHEETS, if_exists="append")
    branches.drop("a", "n:1 s:2 n:3 e:4")
    branches.run()
    branches.drop("a", "n:1 s:2 n:3 E:5")
    assert (branches.release(branches.run(), "replace").error, sheets(site)) == ("", {"n": [1, 3], "s": [2], "e": [5]})

    assert (branches.undo(branches.load("a")).error, sheets(site)) == ("", {"n": [], "s": [], "e": []})


@pytest.mark.parametrize(
    ("export", "north"),
    [
        ({}, "1 3"),
        ({"if_exists": "append"}, "1 3"),
        pytest.param(SUMMED, "4", marks=pytest.mark.slow),
        pytest.param({"if_exists": "append", **SUMMED}, "4", marks=pytest.mark.slow),
    ],
)
def test_repaired_rows_reach_their_groups_and_make_new_ones(branches, export, north):
    branches.define(**export, max_rejects="9")
    branches.drop("a", "n:1 s:2 n:x e:x w:x")
    branches.run()
    load = branches.load("a")

    assert branches.repair(load, line4="3", line5="4").error == ""
    assert branches.repair(load, line6="5").error == ""

    assert branches.parts() == {"n": north, "s": "2", "e": "4", "w": "5"}
    assert (branches.undo(load).error, branches.parts()) == ("", dict.fromkeys("nsew", ""))


@pytest.mark.parametrize("later", ["n:7", "n:7 w:8"])
def test_a_group_that_only_a_repair_has_is_made_when_the_later_overwrite_is_undone(branches, later):
    branches.define(max_rejects="9")
    branches.drop("a", "n:1 w:x")
    branches.run()
    branches.take_away("a")
    branches.drop("b", later)
    branches.run()
    before = branches.parts()

    assert (branches.repair(branches.load("a"), line3="5").error, branches.parts()) == ("", before)
    assert (branches.undo(branches.load("b")).error, branches.parts()) == ("", {"n": "1", "w": "5"})
    assert {each.text for each in preview_undo(branches.load("a")).targets} == {
        "1 row goes, and it is left empty. What it held before is not among the loads."
    }
    assert (branches.undo(branches.load("a")).error, branches.parts()) == ("", {"n": "", "w": ""})


def test_a_load_that_gave_no_group_any_rows_is_not_taken_to_lack_the_export(branches):
    branches.define(if_exists="append", where="amount > 5")
    branches.drop("a", "n:1")
    branches.run()

    assert list(branches.run().items.values_list("never_had", flat=True)) == [""]


def test_a_query_that_remembers_its_rows_is_not_taken_again_while_some_groups_have_them(site, branches, sqlite):
    connect(db=sqlite)
    sqlite.execute("CREATE TABLE sales (id INTEGER, branch TEXT)")
    sqlite.execute("INSERT INTO sales VALUES (1, 'n'), (2, 's')")
    site.define(
        input="{connection: db, query: 'SELECT branch, id FROM sales', key: [id], hash_name: sent}",
        exports="[{path: 'out/&[group.branch].csv', split_by: [branch], if_exists: append}]",
    )
    site.start()
    job = branches.cancel_at("out/s.csv")
    assert "stopped in the middle of delivering to csv by branch" in branches.run().error

    restart_job(job)
    site.settle()
    branches.run()

    assert branches.parts() == {"n": "1", "s": "2"}


@pytest.mark.parametrize(("mode", "parts"), [("append", {"n": "1 3", "e": "2"}), ("overwrite", {"n": "3", "e": ""})])
def test_a_renamed_column_is_followed_and_its_groups_stay_the_same(site, branches, smtp, mode, parts):
    branches.define({"subject": "&[group.branch] ${group.branch}"}, if_exists=mode)
    branches.drop("a", "n:1 e:2")
    branches.run()
    project = Project.objects.get()
    renamed = with_rename(load_row(project), Rename(old="branch", new="Sales office"))
    layout = load(Layout, parse_yaml(LAYOUT.replace("branch: text", "Sales office: {type: text, source: branch}")))
    with editing(None, "Renamed") as edit:
        edit.touch(project)
        edit.save(project, replace(renamed, layout=layout))
    branches.drop("b" if mode == "append" else "a", "n:3")
    job = branches.run()

    assert (job.error, branches.parts(), smtp.subjects[2:]) == ("", parts, ["n n"])
    assert not job.items.exclude(never_had="").exists()


@pytest.mark.parametrize("is_repaired", [False, True])
def test_groups_whose_files_were_moved_still_share_them_with_no_other(site, branches, is_repaired):
    branches.define(if_exists="append", path="old/&[group.branch].csv", max_rejects="1")
    branches.drop("a", "n/e:1 s:2")
    branches.run()
    (site.files / "old").rename(site.files / "out")
    branches.define(if_exists="append", max_rejects="1")
    before = branches.parts()

    branches.drop("b", "s:3 n_e:x" if is_repaired else "n_e:4")
    job = branches.run()
    if is_repaired:
        before["s"], job = "2 3", branches.repair(branches.load("b"), line3="4")

    assert branches.parts() == before
    assert "whose rows are there already" in job.error
