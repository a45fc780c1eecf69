import itertools

import pytest

from exports.databases import loading
from exports.writers import delimited_rows
from processes.models import Content, Load, Run
from processes.operations.controls import NotNowError, answers_for, release_run, restart_job
from processes.operations.undoing import preview_replace, preview_undo, start_undo
from tests.processes.loads.settings import APPEND, TYPED, numbered, table
from tests.processes.loads.test_people import cancel_at
from tests.support.pruning import prune_all
from tests.support.sources import fill, query_input

pytestmark = pytest.mark.queue

MOVE = "[{move: input, to: done/}]"


def deliver(desk, **files):
    for name, rows in files.items():
        desk.drop(name, rows)
        assert (job := desk.run()).state == "succeeded", job.error


def test_undo_takes_appended_rows_back_and_leaves_equal_rows_of_other_loads(site, desk, db_):
    site.define(layout=TYPED, exports=f"[{APPEND}, {table()}]")
    deliver(desk, a="1:1 2:2 3:3", b="1:1 4:4 5:5")
    load = desk.load("a")
    preview = preview_undo(load)
    assert [(each.label, each.rows, each.first_rows[0]) for each in preview.targets] == [
        ("table copy in db", 3, ("1", "1")),
        ("all.csv", 3, ("1", "1")),
    ]
    assert desk.table(db_) == "1:1 1:1 2:2 3:3 4:4 5:5"

    job = desk.undo(load)

    assert (job.result["rows"], load.state, desk.rows(), desk.table(db_)) == (6, "undone", "1:1 4:4 5:5", "1:1 4:4 5:5")
    with pytest.raises(NotNowError, match="undone already"):
        start_undo(load, "Again.")


@pytest.mark.parametrize("damage", [lambda data: data[:-5], lambda data: b"?" + data], ids=["cut short", "garbled"])
def test_a_damaged_kept_copy_is_named_and_takes_nothing_back(site, desk, settings, damage):
    site.define(exports=f"[{APPEND}]")
    deliver(desk, a="1:1 2:2")
    [kept] = (settings.HOME / "kept").iterdir()
    kept.write_bytes(damage(kept.read_bytes()))
    assert "The kept copy of inbox/a.csv is damaged." in desk.undo(desk.load("a")).error
    assert desk.rows() == "1:1 2:2"


@pytest.mark.parametrize(("reading", "retries"), [(0, 0), (1, 1)], ids=["the check", "the write"])
def test_rows_that_are_appended_while_an_undo_reads_the_file_stay_and_stop_nothing(
    site, desk, clock, monkeypatch, reading, retries
):
    site.define(exports=f"[{APPEND}]", process="export_retry: {every: 1s, indefinitely: true}")
    deliver(desk, a="1:1", b="2:2")
    readings, usual = itertools.count(), delimited_rows.find_delivered

    def find_and_append(*arguments):
        found = usual(*arguments)
        if next(readings) == reading:
            with (site.files / "all.csv").open("a") as file:
                file.write("3,3\n")
        return found

    monkeypatch.setattr(delimited_rows, "find_delivered", find_and_append)
    job = start_undo(desk.load("a"), "It was wrong.")
    site.pass_time(clock, job, seconds=5)
    assert (job.error, job.state, desk.rows()) == ("", "succeeded", "2:2 3:3")
    waits = job.events.filter(state="waiting")
    assert ["all.csv was changed by another program" in each.message for each in waits] == [True] * retries


def test_an_undone_file_is_not_taken_again_until_it_is_released(site, desk):
    site.define(exports=f"[{APPEND}]")
    deliver(desk, a="1:1")
    desk.undo(desk.load("a"))
    run = site.run()
    assert (run.state, desk.rows()) == ("skipped", "")

    release_run(run)
    site.settle()
    assert (desk.rows(), site.run().state) == ("1:1", "skipped")


@pytest.mark.parametrize("mode", ["append", "upsert", "overwrite"])
def test_one_of_a_jobs_files_is_undone_alone_with_the_reference_file_as_it_was(site, desk, db_, mode):
    site.write("ref.csv", "id,factor\n1,10\n2,20\n3,30\n")
    join = "{input: ref.csv, layout: {num_header_lines: 1, fields: {id: integer, factor: integer}}, keys: [id]}"
    transform = f"{{joins: [{join}], formulas: {{amount: amount * factor}}, sort: [id desc]}}"
    site.define(layout=TYPED, transform=transform, exports=f"[{table(mode)}]", after=MOVE)
    desk.drop("a", "1:1 3:1")
    deliver(desk, b="2:1")
    site.write("ref.csv", "id,factor\n1,0\n")

    assert (desk.undo(desk.load("a")).error, desk.table(db_)) == ("", "2:20")
    assert (desk.undo(desk.load("b")).error, desk.table(db_)) == ("", "")


def test_totals_that_a_file_shared_with_another_are_made_again_without_it(site, desk):
    site.define(layout=TYPED, transform="{summary: {by: [id], totals: {amount: 'sum(amount)'}}}", exports=f"[{APPEND}]")
    desk.drop("a", "1:1 2:2")
    deliver(desk, b="1:10")

    assert (desk.undo(desk.load("a")).error, desk.rows()) == ("", "1:10")
    assert (desk.undo(desk.load("b")).error, desk.rows()) == ("", "")


@pytest.mark.parametrize("after", [MOVE, "[]"], ids=["moved", "lying there"])
@pytest.mark.parametrize("mode", ["upsert", "replace"])
def test_undo_restores_what_a_keyed_mode_changed(site, desk, db_, mode, after):
    db_.execute("CREATE TABLE copy (id INTEGER, amount INTEGER)")
    db_.execute("INSERT INTO copy VALUES (1, 0), (9, 0)")
    site.define(layout=TYPED, exports=f"[{table(mode)}]", after=after)
    deliver(desk, a="1:1 2:2", b="3:3")

    assert (desk.undo(desk.load("a")).error, desk.table(db_)) == ("", "1:0 3:3 9:0")


def test_keys_that_a_later_load_wrote_too_are_not_put_back_even_if_their_values_are_the_same(site, desk, db_):
    site.define(layout=TYPED, exports=f"[{table('upsert')}]", after=MOVE)
    deliver(desk, a="1:1 2:2", b="1:1 3:3")

    assert "Undo its load first" in desk.undo(desk.load("a")).error
    desk.undo(desk.load("b"))
    assert (desk.undo(desk.load("a")).state, desk.table(db_)) == ("succeeded", "")


def test_an_overwritten_target_gets_the_load_before_that_is_not_undone(site, desk, db_):
    site.define(layout=TYPED, exports=f"[out.csv, {table('overwrite')}]", after=MOVE)
    deliver(desk, a="1:1", b="2:2", c="3:3", d="4:4")

    for name, rows in (("c", "4:4"), ("d", "2:2"), ("b", "1:1"), ("a", "")):
        assert (desk.undo(desk.load(name)).error, desk.rows("out.csv"), desk.table(db_)) == ("", rows, rows)


def test_if_somebody_has_changed_a_row_nothing_is_taken_back_anywhere(site, desk, db_):
    site.define(layout=TYPED, exports=f"[{table()}, {APPEND}]")
    deliver(desk, a="1:1 2:777")
    db_.execute("UPDATE copy SET amount = 5 WHERE id = 2")
    load = desk.load("a")
    [obstacle] = preview_undo(load).obstacles
    job = desk.undo(load)

    assert (job.state, job.error, "777" in obstacle, "table copy" in obstacle) == ("suspended", obstacle, True, True)
    assert (load.state, desk.rows(), desk.table(db_)) == ("delivered", "1:1 2:777", "1:1 2:5")
    db_.execute("UPDATE copy SET amount = 777 WHERE id = 2")
    assert (desk.undo(load), desk.rows(), desk.table(db_)) == (job, "", "")


def test_a_load_that_was_cut_short_is_undone_as_far_as_it_got_and_its_job_adds_no_more(site, desk, db_, monkeypatch):
    monkeypatch.setattr(loading, "CHUNK_ROWS", 2)
    site.define(layout=TYPED, process="use_transaction: false", exports=f"[{table()}]")
    desk.drop("a", numbered(1, 7))
    records = iter(range(99))
    cancelled = cancel_at(site, monkeypatch, lambda recorder, state: next(records) == 2)
    db_.execute("INSERT INTO copy VALUES (7, 7)")

    assert (desk.undo(desk.load("a")).error, desk.table(db_)) == ("", "7:7")
    restart_job(cancelled)
    site.settle(cancelled)
    assert (cancelled.state, desk.table(db_)) == ("succeeded", "7:7")


@pytest.mark.parametrize("keys", ["", "key: [id], hash_name: seen"])
def test_a_query_is_undone_by_the_rows_that_it_gave_then(site, desk, db_, keys):
    fill(db_, (1, 10), (2, 20), columns="id BIGINT, amount BIGINT")
    site.define(input=query_input(keys), exports=f"[{APPEND}]")
    site.run()
    db_.execute("UPDATE source SET amount = amount + 1")
    site.run()

    assert (desk.undo(Load.objects.earliest("id")).error, desk.rows()) == ("", "1:11 2:21")


def test_undo_of_only_the_new_rows_leaves_the_earlier_loads_own(site, desk):
    site.define(input="{path: inbox/*.csv, on_correction: add_new}", exports=f"[{APPEND}]", after=MOVE)
    deliver(desk, a="1:1 2:2", b="1:1 2:2 2:2 3:3")

    assert (desk.undo(desk.load("b")).error, desk.rows()) == ("", "1:1 2:2")


def test_replace_shows_what_it_deletes_and_reaches_the_earlier_loads_own_target(site, desk):
    site.define(exports="[{path: 'out-&[run].csv', if_exists: append}]")
    desk.drop("a", "1:1 2:2 3:9")
    first = desk.run()
    desk.drop("a", "1:1 2:2 3:3")
    job = desk.run()
    [target] = preview_replace(job).targets
    desk.release(job, "replace")

    assert (target.label, target.rows) == (f"out-{first.run_id}.csv", 3)
    assert (desk.rows(target.label), desk.rows(f"out-{job.run_id}.csv")) == ("", "1:1 2:2 3:3")


def test_it_says_what_it_cannot_take_back(site, desk, db_):
    after = "[{sql: 'CREATE TABLE told (id INTEGER)', connection: db}, {move: output, to: 'sent/${rows.staged}/'}]"
    site.define(exports="[out.csv]", after=after)
    deliver(desk, a="1:1")

    assert preview_undo(desk.load("a")).lasting == [
        "An SQL statement has run (sql), which cannot be taken back.",
        "The output was put in sent/1/ (move), where it stays as it is.",
        "out.csv has been taken away, and whoever has it keeps the rows.",
    ]
    assert (desk.undo(desk.load("a")).state, desk.rows("sent/1/out.csv")) == ("succeeded", "1:1")


def test_a_load_outlives_its_run_and_can_be_undone_while_its_input_is_kept(site, desk, home):
    site.define(keep_inputs="100d", exports=f"[{APPEND}]", after=MOVE)
    deliver(desk, a="1:1", b="2:2")
    desk.next_day(95)
    prune_all()
    assert (Run.objects.count(), desk.undo(desk.load("a")).error, desk.rows()) == (0, "", "2:2")

    desk.next_day(6)
    prune_all()
    assert "no longer kept" in desk.undo(desk.load("b")).error
    assert (list((home / "kept").iterdir()), desk.rows()) == ([], "2:2")


def test_equal_bytes_are_kept_once_and_with_false_only_while_a_job_needs_them(site, desk, home):
    site.define(
        layout=TYPED, keep_inputs="false", input="{path: inbox/*.csv, each_file: true}", exports="['&[job].csv']"
    )
    for name, rows in (("a", "1:1"), ("b", "2:x"), ("c", "2:x")):
        desk.drop(name, rows)
    site.run()

    assert [file.name for file in (home / "kept").iterdir()] == [Content.objects.get(sha256=desk.load("b").sha256).name]


def test_past_the_size_limit_the_oldest_go_first_but_none_of_an_unfinished_job(site, desk, settings):
    site.define(process="monitoring: true", layout=TYPED, exports=f"[{APPEND}]")
    for name, rows in (("a", "1:x"), ("b", "2:2"), ("c", "3:3"), ("d", "4:4")):
        desk.drop(name, rows)
        desk.monitor()
    settings.KEEP_INPUTS_BYTES = sum(Content.objects.values_list("stored_size", flat=True)) - 1
    prune_all()

    assert set(Content.objects.values_list("sha256", flat=True)) == {desk.load(name).sha256 for name in "acd"}


def test_a_shared_location_keeps_the_inputs_where_no_pattern_finds_them(site, desk, settings, home):
    settings.KEEP_LOCATION = "default"
    site.define(input="'**/*'", exports="[{path: .out/all.csv, if_exists: append}]")
    deliver(desk, a="1:1")

    assert (len(site.names(".automator-kept")), list((home / "kept").iterdir()), site.run().state) == (1, [], "skipped")
    assert (desk.undo(desk.load("a")).error, desk.rows(".out/all.csv")) == ("", "")


def test_a_job_waits_for_the_location_of_kept_inputs_while_that_is_away(site, desk, settings, clock, tmp_path_factory):
    share = tmp_path_factory.mktemp("share") / "kept"
    site.apply(f"locations: [{{name: share, root: '{share}'}}]")
    settings.KEEP_LOCATION = "share"
    site.define(exports=f"[{APPEND}]")
    desk.drop("a", "1:1")
    job = desk.run()
    assert (job.state, desk.rows()) == ("waiting", None), job.error
    assert "The location of kept inputs is away" in job.reason

    share.mkdir()
    site.pass_time(clock, seconds=10)
    job.refresh_from_db()
    assert (job.state, desk.rows()) == ("succeeded", "1:1")
    assert (desk.undo(desk.load("a")).error, desk.rows()) == ("", "")


def test_replace_is_not_offered_while_a_later_load_has_written_the_same_keys(site, desk, db_):
    site.define(layout=TYPED, exports=f"[{table('upsert')}, {APPEND}]", after=MOVE)
    deliver(desk, a="1:1 2:2 3:3", b="1:100")
    desk.drop("c", "1:1 2:2 3:30")
    job = desk.run()
    assert "replace" not in answers_for(job)
    assert f"Undo load {desk.load('b').pk} (inbox/b.csv) and restart this job" in job.error
    assert "Adding only the new rows keeps those later values" in job.error

    desk.undo(desk.load("b"))
    restart_job(job)
    site.settle(job)
    desk.release(job, "replace")
    assert (desk.table(db_), desk.rows()) == ("1:1 2:2 3:30",) * 2


def test_an_undo_waits_for_a_locked_destination_as_an_export_does(site, desk, clock):
    site.define(process="export_retry: {every: 1m, at_most: 3}", layout=TYPED, exports=f"[{APPEND}]")
    deliver(desk, a="1:1", b="2:2")
    lock = site.write("~$all.csv", "")

    job = desk.undo(desk.load("a"))
    assert (job.state, desk.rows()) == ("waiting", "1:1 2:2")

    lock.unlink()
    clock.shift(61)
    site.settle(job)
    assert (job.state, desk.rows()) == ("succeeded", "2:2")
