"""Which inputs are held, and which must not be."""

from datetime import date

import pytest

from processes.models import Load
from processes.operations.controls import NotNowError, answers_for, open_findings, release_job, restart_job
from processes.pipeline.loads.job_loads import JobLoads
from tests.processes.loads.settings import APPEND, TYPED, numbered, table
from tests.support.sources import fill, query_input

pytestmark = pytest.mark.queue


@pytest.mark.parametrize(
    ("earlier", "days", "later", "held_for"),
    [
        ([numbered(1, 4), "90:1"], 35, numbered(2, 8), "correction"),
        ([numbered(1, 4), "90:1"], 36, numbered(2, 8), ""),
        ([numbered(1, 4), "90:1"], 1, numbered(3, 8), ""),
        ([numbered(1, 3000), "0:1"], 1, "7:7 8:8 0:0", "correction"),
        ([numbered(1, 3000), "0:1"], 1, numbered(1500, 6000), "correction"),
        ([numbered(1, 3000), "0:1"], 1, numbered(1501, 6000), ""),
        ([numbered(1, 3), "0:1"], 1, numbered(2, 6000), "correction"),
        ([numbered(1, 100)], 50, numbered(91, 200), "correction"),
        ([numbered(1, 100)], 1, numbered(92, 200), ""),
        ([numbered(1, 100) + " 1:1" * 20], 1, numbered(101, 200) + " 1:1" * 20, ""),
        (["1:1 1:1 1:1 2:2 3:3", "0:1"], 1, "4:4 1:1 1:1 1:1 5:5", "correction"),
        (["1:1 1:1 1:1 2:2 3:3", "0:1"], 1, "4:4 1:1 5:5", ""),
    ],
    ids=lambda value: str(value)[:18],
)
def test_a_correction_shares_over_half_of_either_input_or_ten_rows_with_the_load_before(
    site, desk, earlier, days, later, held_for
):
    site.define(exports=f"[{APPEND}]")
    for number, rows in enumerate(earlier):
        desk.drop(f"old{number}", rows)
        assert desk.run().state == "succeeded"
    desk.next_day(days)
    desk.drop("new", later)

    job = desk.run()
    assert (job.held_for, job.state) == (held_for, "suspended" if held_for else "succeeded")


@pytest.mark.parametrize(("name", "held_for"), [("a", "correction"), ("b", "")])
def test_one_row_is_enough_under_the_name_of_a_load_that_had_rejects(site, desk, name, held_for):
    site.define(layout=TYPED, max_rejects="1", exports=f"[{APPEND}]")
    desk.drop("a", "1:1 2:2 3:3 4:x")
    desk.run()
    desk.drop(name, "5:5 6:6 1:1")

    assert desk.run().held_for == held_for


def test_one_more_bad_row_is_not_passed_over_in_silence(site, desk):
    site.define(layout=TYPED, exports=f"[{APPEND}]")
    desk.drop("a", "1:1")
    desk.run()
    desk.drop("b", "2:x 1:1")

    assert "1 row was rejected" in desk.run().error


@pytest.mark.parametrize(
    "keys",
    [
        {"transform": "{formulas: {day: _run_date}}", "exports": f"[{APPEND}]"},
        {"exports": "[{path: 'all-&[date].csv', if_exists: append}]"},
    ],
)
def test_another_days_snapshot_is_no_correction_where_it_carries_the_date(site, desk, keys):
    site.define(**keys)
    for amount, days, held_for in ((1, 1, ""), (2, 0, ""), (3, 0, "correction")):
        desk.drop("stock", f"{numbered(1, 20)} 99:{amount}")
        assert desk.run().held_for == held_for
        desk.next_day(days)


def test_a_table_that_has_not_changed_is_still_todays_snapshot(site, desk, db_):
    fill(db_, (1, 10), columns="id BIGINT, amount BIGINT")
    site.define(input=query_input(), transform="{formulas: {day: _run_date}}", exports=f"[{APPEND}]")
    site.run()
    desk.next_day()

    assert (site.run().state, site.run().state, desk.rows()) == ("succeeded", "skipped", "1:10 1:10")


@pytest.mark.parametrize(("answer", "rows"), [("add_new", "1:1 2:2 3:3 4:4"), ("replace", "1:1 2:2 4:4")])
def test_files_of_one_job_are_judged_against_each_other(site, desk, answer, rows):
    site.define(exports=f"[{APPEND}]")
    desk.drop("a", "1:1 2:2 3:3")
    desk.drop("a again", "1:1 2:2 3:3", "\r\n")
    desk.drop("b", "1:1 2:2 4:4")
    job = desk.run()
    assert [(each.file, each.same) for each in open_findings(job)] == [("inbox/b.csv", 2)]

    assert (desk.release(job, answer).state, desk.rows()) == ("succeeded", rows)
    assert (site.run().state, desk.rows()) == ("skipped", rows)


def test_totals_cannot_be_given_only_the_new_rows(site, desk):
    summary = "{path: all.csv, if_exists: append, summary: {by: [id], totals: {amount: 'sum(amount)'}}}"
    site.define(layout=TYPED, exports=f"[{summary}]")
    desk.drop("a", "1:1 1:2")
    desk.run()
    desk.drop("a", "1:1 1:2 1:4")
    job = desk.run()

    assert answers_for(job) == ["replace", "deliver", "skip"]
    with pytest.raises(NotNowError, match="cannot be released as add_new"):
        release_job(job, answer="add_new")
    assert (desk.release(job, "replace").state, desk.rows()) == ("succeeded", "1:7")


def test_an_overwriting_and_a_keyed_export_get_all_the_files_that_lie_there(site, desk, db_):
    site.define(layout=TYPED, exports=f"[{APPEND}, whole.csv, {table('upsert')}]")
    desk.drop("a", "1:1")
    desk.run()
    db_.execute("DELETE FROM copy")
    desk.drop("b", "2:2")
    desk.run()

    assert (desk.rows(), desk.rows("whole.csv"), desk.table(db_), Load.objects.count()) == ("1:1 2:2",) * 3 + (2,)


def test_the_rows_of_the_last_load_are_no_repeat_at_a_keyed_export_though_a_later_date_had_them_too(site, desk, db_):
    site.define(layout=TYPED, exports=f"[{table('upsert')}]")
    desk.drop("a", "1:1")
    desk.run()
    desk.drop("a", "1:1", "\r\n")
    desk.release(desk.run(as_of=date(2027, 1, 1)))
    desk.drop("a", "1:1", "\r")

    assert desk.run().state == "succeeded"


def test_a_restarted_load_is_judged_against_later_ones(site, desk):
    site.define(process="monitoring: true", exports=f"[{APPEND}]")
    lock = site.write("~$all.csv", "")
    desk.drop("a", "1:1 2:2 3:3")
    job = desk.monitor()
    lock.unlink()
    desk.drop("b", "2:2 3:3 4:4")
    desk.monitor()
    restart_job(job)
    site.settle(job)

    assert (job.held_for, desk.rows()) == ("correction", "2:2 3:3 4:4")


def test_an_answer_does_not_cover_a_load_that_came_after_it_was_given(site, desk):
    site.define(process="monitoring: true", exports=f"[{APPEND}]")
    desk.drop("a", "1:1 2:2")
    desk.monitor()
    desk.drop("b", "1:1 2:2 3:3 4:4")
    job = desk.monitor()
    desk.drop("c", "3:3 4:4")
    desk.monitor()

    assert (desk.release(job, "replace").held_for, desk.rows()) == ("correction", "1:1 2:2 3:3 4:4")
    assert open_findings(job)[0].earlier == [desk.load("a").pk, desk.load("c").pk]


@pytest.mark.parametrize(("second", "states"), [("1:1 2:2", ["delivered"]), ("1:1 2:2 3:3", ["held", "delivered"])])
def test_of_two_parallel_jobs_with_the_same_rows_only_one_gets_through(site, desk, monkeypatch, second, states):
    site.define(process="allow_parallel_jobs: true", exports=f"[{APPEND}]")
    desk.drop("a", "2:2 1:1")
    desk.drop("b", second)
    usual = JobLoads.accept

    def let_the_other_overtake(*arguments):
        monkeypatch.undo()
        site.work_once()
        usual(*arguments)

    monkeypatch.setattr(JobLoads, "accept", let_the_other_overtake)
    site.run()

    assert (desk.rows(), desk.states()) == (second, states)


def test_a_file_that_lacks_a_column_is_held_until_release_makes_that_usual(site, desk):
    site.define(process="monitoring: true", exports="['out/&[input.stem].csv']")
    desk.drop("a", "1:1")
    desk.monitor()
    site.write("inbox/b.csv", "id,amt\n2,2\n")
    job = desk.monitor()
    assert (job.held_for, desk.rows("out/b.csv")) == ("columns", None)
    assert "inbox/b.csv lacks the column amount, which the last load had. It has amt, which is new." in job.error

    desk.release(job)
    site.write("inbox/c.csv", "id,amt,more\n3,3,3\n")
    assert (desk.monitor().state, desk.rows("out/b.csv")) == ("succeeded", "2:2")


def test_files_of_one_job_must_have_the_same_columns_unless_they_are_json(site, desk):
    site.define(input="inbox/*", exports="[out.csv]")
    site.write("inbox/a.jsonl", '{"id": 1, "amount": 1}\n')
    site.write("inbox/b.jsonl", '{"id": 2}\n')
    assert desk.run().state == "succeeded"
    desk.drop("c", "3:3")
    site.write("inbox/d.csv", "id,amt\n4,4\n")

    assert desk.run().held_for == "columns"
