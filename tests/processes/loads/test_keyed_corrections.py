"""A file comes again to a project that has only keyed exports."""

import pytest

from processes.operations.controls import NotNowError, answers_for
from tests.processes.loads.settings import TYPED, table
from tests.processes.loads.test_undo import MOVE

MONDAY, TUESDAY, WEDNESDAY = (f"prices_2027010{day}" for day in (4, 5, 6))


@pytest.fixture
def send(site, desk, db_):
    """Sends a file after some days, and gives what its job is held for and what the table has."""
    define(site)

    def send(name, rows, days=0):
        desk.next_day(days)
        desk.drop(name, rows)
        send.job = desk.run()
        assert send.job.state == "succeeded" or send.job.held_for, send.job.error
        return send.job.held_for, desk.table(db_)

    return send


def define(site, mode="upsert", more="", after=MOVE):
    source = f"{{path: inbox/*.csv, {more}}}"
    site.define(input=source, layout=TYPED, exports=f"[{table(mode)}]", after=after, max_rejects="1")


@pytest.mark.parametrize(("first", "second", "days"), [(MONDAY, TUESDAY, 1), ("a", "b", 0)])
def test_corrections_leave_a_later_files_values_and_can_be_undone(desk, db_, send, first, second, days):
    send(first, "1:10 2:2 3:3")
    send(second, "1:12", days)
    assert send(first, "1:10 2:2 3:30", days) == ("", "1:12 2:2 3:30")
    assert send(first, "1:10 2:2 3:30") == ("", "1:12 2:2 3:30")
    assert send(first, "1:10 2:2 3:3 4:4", days) == ("", "1:12 2:2 3:3 4:4")

    assert (desk.undo(desk.load(first)).error, desk.table(db_)) == ("", "1:12 2:2 3:30")
    assert (desk.undo(desk.load(second)).error, desk.table(db_)) == ("", "1:10 2:2 3:30")


def test_a_file_is_not_undone_before_the_correction_that_left_its_rows_out(desk, send):
    send(MONDAY, "1:10 2:2")
    first = desk.load(MONDAY)
    send(TUESDAY, "1:12")
    send(MONDAY, "1:10 2:20")
    with pytest.raises(NotNowError, match=f"Undo load {desk.load(MONDAY).pk} first"):
        desk.undo(first)


def test_a_correction_that_lies_in_the_folder_sets_nothing_back_in_later_runs(site, desk, db_, send):
    define(site, more="each_file: true", after="[]")
    send(MONDAY, "1:10 2:2")
    desk.take_away(MONDAY)
    send(TUESDAY, "1:12", 1)
    desk.take_away(TUESDAY)
    assert send(MONDAY, "1:10 2:20", 1) == ("", "1:12 2:20")
    assert (desk.run().error, desk.table(db_)) == ("", "1:12 2:20")


@pytest.mark.parametrize(
    ("mode", "rows", "released"),
    [
        ("upsert", "1:11 2:2 3:3", "1:11 2:2 3:3 9:9"),
        ("upsert", "1:11", "1:11 2:2 3:3 9:9"),
        ("upsert", "1:10 2:2 3:3 9:8", "1:12 2:2 3:3 9:8"),
        ("replace", "1:10 2:2 3:30", "1:10 2:2 3:30 9:9"),
    ],
)
def test_a_correction_is_held_before_it_writes_a_later_files_key(site, desk, db_, send, mode, rows, released):
    define(site, mode)
    send(MONDAY, "1:10 2:2 3:3")
    send(TUESDAY, "1:12 9:9", 1)
    assert send(MONDAY, rows, 1) == ("superseded", "1:12 2:2 3:3 9:9")
    assert TUESDAY in send.job.error
    assert (desk.release(send.job).error, desk.table(db_)) == ("", released)


@pytest.mark.parametrize(
    ("name", "answer", "rows"),
    [("mon", "add_new", "1:12 2:2 3:30"), ("mon", "deliver", "1:10 2:2 3:30"), ("mon_v2", "add_new", "1:12 2:2 3:30")],
)
def test_a_file_that_may_be_a_correction_or_the_newest_is_held(desk, db_, send, name, answer, rows):
    send("mon", "1:10 2:2 3:3")
    send("tue", "1:12", 1)
    assert send(name, "1:10 2:2 3:30", 1) == ("correction", "1:12 2:2 3:3")
    assert "(inbox/tue.csv" in send.job.error
    assert answers_for(send.job) == ["add_new", "deliver", "skip"]
    assert (desk.release(send.job, answer).error, desk.table(db_)) == ("", rows)


@pytest.mark.parametrize(("answer", "rows"), [("add_new", "1:12 2:2 3:30"), ("deliver", "1:10 2:2 3:30")])
def test_the_setting_answers_for_it(site, send, answer, rows):
    define(site, more=f"on_correction: {answer}")
    send("mon", "1:10 2:2 3:3")
    send("tue", "1:12", 1)
    assert send("mon", "1:10 2:2 3:30", 1) == ("", rows)


@pytest.mark.parametrize(
    "files",
    [
        [("p", "1:10 2:2 3:3", 0), ("p", "1:12 2:2 3:3", 1), ("p", "1:10 2:2 3:30", 1)],
        [("p", "1:10 2:2 3:3", 0), ("p", "1:12 2:2 3:3", 0), ("p", "1:10 2:2 3:30", 0)],
        [(MONDAY, "1:10 2:2 3:3", 0), (TUESDAY, "1:12", 1), (WEDNESDAY, "1:10 2:2 3:30", 1)],
        [("p", "1:10 2:2 3:3", 0), ("p", "1:10 2:2 3:4", 1), ("fix", "1:12", 0), ("p", "1:10 2:2 3:30", 1)],
        [("mon", "1:9 2:2 3:30", 0), ("fri", "1:12 2:2 3:30", 4), ("mon", "1:10 2:2 3:30", 3)],
        [("eu", "1:9 3:30", 0), ("us", "2:2", 0), ("eu", "1:10 3:30", 1)],
        [("b", "1:7", 0), ("a", "1:10 2:2 3:3", 0), ("b", "1:12", 0), ("a", "1:10 2:2 3:30", 0)],
    ],
    ids=["daily", "hourly", "dated", "daily after a fix", "weekdays", "other keys", "in turns"],
)
def test_the_newest_file_wins_unheld_even_back_to_an_earlier_value(send, files):
    assert [send(*file) for file in files][-1] == ("", "1:10 2:2 3:30")


def test_a_daily_file_that_was_taken_for_a_correction_does_not_stay_one(site, send):
    define(site, more="on_correction: add_new")
    send("p", "1:10 2:2 3:3")
    send("fix", "1:12")
    assert send("p", "1:10 2:2 3:4", 1) == ("", "1:12 2:2 3:4")
    assert send("p", "1:10 2:2 3:5", 1) == ("", "1:12 2:2 3:5")
    assert send("p", "1:13 2:2 3:5", 1) == ("", "1:13 2:2 3:5")
    assert send("p", "1:14 2:2 3:5", 1) == ("", "1:14 2:2 3:5")


def test_a_hold_does_not_claim_to_know_the_keys_of_an_input_that_is_not_kept(site, send):
    site.define(layout=TYPED, exports=f"[{table('upsert')}]", after=MOVE, keep_inputs="false")
    send(MONDAY, "1:1 2:2")
    send(TUESDAY, "5:5", 1)
    assert send(MONDAY, "1:1 2:3", 1) == ("superseded", "1:1 2:2 5:5")
    assert "may have written some of the same keys" in send.job.error


def test_a_file_of_the_same_job_is_a_later_file_too(site, desk, db_, send):
    define(site, "replace")
    desk.drop(MONDAY, "1:10 2:2")
    send(TUESDAY, "1:12")
    assert send(MONDAY, "1:10 2:20", 1) == ("superseded", "1:10 1:12 2:2")


def test_a_repair_of_a_correction_is_held_only_for_a_later_files_key(desk, db_, send):
    send(MONDAY, "1:10 2:2 3:3")
    send(TUESDAY, "1:12", 1)
    assert send(MONDAY, "1:10 2:x 3:30", 1) == ("", "1:12 2:2 3:30")
    assert (desk.repair(desk.load(MONDAY), line3="20").error, desk.table(db_)) == ("", "1:12 2:20 3:30")

    assert send(MONDAY, "1:x 2:20 3:31", 1) == ("", "1:12 2:20 3:31")
    job = desk.repair(desk.load(MONDAY), line2="11")
    assert (job.held_for, desk.table(db_)) == ("superseded", "1:12 2:20 3:31")
    assert (desk.release(job).error, desk.table(db_)) == ("", "1:11 2:20 3:31")
