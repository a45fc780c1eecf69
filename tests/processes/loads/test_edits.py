"""Inputs that meet dates in names, edited definitions, and inputs that are split over runs or batches."""

from datetime import date, timedelta

import pytest
from django.utils import timezone

from processes.loads.states import forget_hashes
from processes.models import Load, Run
from processes.operations.controls import answers_for
from tests.processes.loads.settings import APPEND, TYPED, numbered, table
from tests.support.sources import connect, fill, query_input

pytestmark = pytest.mark.queue

STAMPED = "{formulas: {day: _run_date, label: 'day::TEXT'}}"
MONDAY, TUESDAY = date(2026, 3, 2), date(2026, 3, 3)


def appending(keys):
    return f"[{{path: all.csv, if_exists: append, {keys}}}]"


@pytest.mark.parametrize(
    ("keys", "name", "held_for"),
    [
        ({"exports": "[{path: 'all-&[yyyy].csv', if_exists: append}]"}, "a", "correction"),
        ({"exports": "[{path: 'all-&[date.yyyyMM].csv', if_exists: append}]"}, "a", "correction"),
        ({"exports": "[{path: 'all-&[mm]&[dd].csv', if_exists: append}]"}, "a", ""),
        ({"transform": STAMPED, "exports": appending("columns: [id, amount]")}, "a", "correction"),
        ({"transform": STAMPED, "exports": appending("columns: [id, {LABEL: as_at}]")}, "a", ""),
        ({"transform": STAMPED, "exports": appending("summary: {by: [id]}")}, "a", "correction"),
        ({"transform": STAMPED, "exports": appending("summary: {by: [day]}")}, "a", ""),
        ({"transform": STAMPED, "exports": f"[{APPEND}]"}, "stock_40211234", ""),
        ({"transform": STAMPED, "exports": f"[{APPEND}]"}, "orders_20260302", "correction"),
        ({"transform": STAMPED, "exports": f"[{APPEND}]"}, "orders 02.03.2026", "correction"),
    ],
)
def test_the_next_days_version_is_a_snapshot_only_where_the_destination_tells_the_days_apart(
    site, desk, keys, name, held_for
):
    site.define(**keys)
    desk.drop(name, "1:1 2:2 3:3")
    desk.run(as_of=MONDAY)
    desk.drop(name, "1:1 2:2 3:4")

    assert desk.run(as_of=TUESDAY).held_for == held_for


def test_a_setting_does_not_let_an_old_date_replace_a_later_load(site, desk):
    site.define(input="{path: 'inbox/&[date].csv', on_correction: replace}", exports=f"[{APPEND}]")
    desk.drop(MONDAY, "1:1 2:2")
    desk.drop(TUESDAY, "1:1 2:2 3:3")
    desk.run(as_of=TUESDAY)
    job = desk.run(as_of=MONDAY)

    assert (job.held_for, desk.rows()) == ("correction", "1:1 2:2 3:3")
    assert (desk.release(job, "replace").state, desk.rows()) == ("succeeded", "1:1 2:2")


def test_a_connection_or_location_under_a_new_name_is_no_new_target(site, desk, db_):
    site.define(exports=f"[{APPEND}, {table()}]")
    desk.drop("a", "1:10")
    desk.run()
    connect(renamed=db_)
    site.apply(f"locations: [{{name: above, root: '{site.files.parent}'}}]")
    file = f"{{location: above, path: {site.files.name}/all.csv, if_exists: append}}"
    site.define(exports=f"[{file}, {{connection: renamed, table: copy, if_exists: append}}, {table(name='other')}]")

    assert site.run().items.get().never_had == "db other"


@pytest.mark.parametrize("is_chained", [True, False])
def test_a_copy_does_not_stand_in_the_way_of_the_files_behind_it(site, desk, is_chained):
    split = f"{{size: 1, queue_next_run: {is_chained}}}"
    site.define(input=f"{{path: inbox/*.csv, items_per_run: {split}}}", exports=f"[{APPEND}]")
    for name, rows in (("a", "1:1"), ("b", "1:1"), ("c", "3:3")):
        desk.drop(name, rows)
    for _ in range(1 if is_chained else 3):
        site.run()

    assert desk.rows() == "1:1 3:3"
    assert list(Run.objects.order_by("id").values_list("state", flat=True)) == ["succeeded", "skipped", "succeeded"]


@pytest.mark.parametrize(("older", "held_for", "rows"), [(2, "superseded", "1:9 2:9"), (3, "", "1:9 2:9 3:1")])
def test_batches_for_an_old_date_do_not_put_old_values_back_unasked(site, desk, db_, older, held_for, rows):
    fill(db_, (1, 9), (2, 9), columns="id BIGINT, amount BIGINT")
    site.define(input=query_input(), batches="{partition_by: id, size: 1}", exports=f"[{table('upsert')}]")
    desk.run(as_of=TUESDAY)
    db_.execute("DELETE FROM source")
    db_.execute(f"INSERT INTO source VALUES ({older}, 1)")
    job = desk.run(as_of=MONDAY)

    assert (job.held_for, desk.table(db_)) == (held_for, rows)
    if held_for:
        assert (desk.release(job).state, desk.table(db_)) == ("succeeded", "1:9 2:1")


@pytest.mark.parametrize(("later", "held_for"), [("1:1 2:2 X3:4", "correction"), ("7:7 X8:8", "")])
def test_a_file_is_compared_with_the_one_before_after_the_layout_has_changed(site, desk, later, held_for):
    site.define(layout=TYPED, max_rejects="1", exports=f"[{APPEND}]")
    desk.drop("a", "1:1 2:2 X3:3")
    desk.run()
    site.define(layout=TYPED.replace("id: integer", "id: text"), exports=f"[{APPEND}]")
    desk.drop("a", later)
    job = desk.run()

    assert job.held_for == held_for
    if held_for:
        assert answers_for(job) == ["replace", "deliver", "skip"]
        assert (desk.release(job, "replace").state, desk.rows()) == ("succeeded", later)


def test_a_file_from_before_the_upgrade_that_still_lies_there_becomes_known_by_its_rows(site, desk):
    site.define(exports=f"[{APPEND}]")
    desk.drop("a", numbered(1, 3))
    desk.run(as_of=timezone.localdate() - timedelta(days=1))
    forget_hashes(Load.objects.all())
    Load.objects.update(rows=None, rows_digest="")
    assert site.run().state == "skipped"
    desk.drop("a", "0:0 " + numbered(1, 3))
    job = desk.run()

    assert (job.held_for, answers_for(job)) == ("correction", ["add_new", "deliver", "skip"])
    assert (desk.release(job, "add_new").state, desk.rows()) == ("succeeded", "1:1 2:2 3:3 0:0")


def test_an_input_that_is_set_to_add_new_is_no_snapshot(site, desk):
    site.define(input="{path: inbox/*.csv, on_correction: add_new}", transform=STAMPED, exports=f"[{APPEND}]")
    for day, rows in ((MONDAY, "1:1 2:2"), (TUESDAY, "1:1 2:2 3:3")):
        desk.drop("month", rows)
        desk.run(as_of=day)

    assert desk.rows() == "1:1 2:2 3:3"


def test_the_last_load_of_an_export_that_overwrote_counts_once_it_appends(site, desk):
    site.define(exports="[all.csv]")
    desk.drop("a", "1:1 2:2 3:3")
    desk.run()
    site.define(exports=f"[{APPEND}]")
    desk.drop("a", "1:1 2:2 3:4")
    job = desk.run()

    assert job.held_for == "correction"
    assert (desk.release(job, "replace").state, desk.rows()) == ("succeeded", "1:1 2:2 3:4")


def test_a_table_is_still_known_after_its_connection_string_was_edited(site, desk, db_):
    site.define(input="{path: 'inbox/&[date].csv'}", exports=f"[{table('overwrite')}]")
    desk.drop(MONDAY, "1:1")
    desk.drop(TUESDAY, "1:2")
    desk.run(as_of=TUESDAY)
    db_.odbc += ";Timeout=5000"
    connect(db=db_)

    assert (desk.run(as_of=MONDAY).held_for, desk.table(db_)) == ("superseded", "1:2")


@pytest.mark.parametrize(
    ("name", "rows", "held_for"),
    [("orders_20270104", "1:1 2:9", "correction"), ("orders", "1:1 2:x", "correction"), ("orders", "7:7 8:8", "")],
)
def test_a_file_from_before_the_upgrade_is_taken_for_mended_if_it_is_dated_or_had_rejects(
    site, desk, name, rows, held_for
):
    site.define(layout=TYPED, max_rejects="1", keep_inputs="false", exports=f"[{APPEND}]")
    desk.drop(name, rows)
    desk.run()
    forget_hashes(Load.objects.all())
    Load.objects.update(rows=None, rejected=0, rows_digest="")
    desk.drop(name, "1:1 2:2")
    job = desk.run()

    assert (job.held_for, "may be a mended version" in job.error) == (held_for, bool(held_for))


@pytest.mark.parametrize(
    ("formula", "second", "held_for"),
    [
        ("strptime(substr(_file, -12, 8), '%Y%m%d')", "s_20270105", ""),
        ("strptime(substr(_file, -12, 8), '%Y%m%d')", "again_20270104", "correction"),
        ("_file", "s_20270105", "correction"),
    ],
)
def test_a_date_from_the_files_name_tells_snapshots_apart(site, desk, formula, second, held_for):
    site.define(transform=f'{{formulas: {{day: "{formula}"}}}}', exports=f"[{APPEND}]")
    desk.drop("s_20270104", "1:1 2:2 3:3")
    assert desk.run().state == "succeeded"
    desk.drop(second, "1:1 2:2 3:4")

    assert desk.run().held_for == held_for


def test_add_new_delivers_a_row_that_the_transform_had_rejected(site, desk):
    site.define(
        input="{path: inbox/*.csv, on_correction: add_new}",
        max_rejects="1",
        transform="{joins: [{input: rates.csv, keys: [id]}], formulas: {rate: 'rate::INTEGER'}}",
        exports=f"[{APPEND}]",
    )
    for rate, rows in (("x", "1:1 2:2 3:3"), ("5", "1:1 2:2 3:3 4:4")):
        site.write("rates.csv", f"id,rate\n1,5\n2,{rate}\n3,5\n4,5\n")
        desk.drop("month", rows)
        assert desk.run().state == "succeeded"

    assert desk.rows() == "1:1 3:3 2:2 4:4"


@pytest.mark.parametrize(("as_of", "held_for", "rows"), [(date(2027, 1, 1), "superseded", "1:2"), (None, "", "1:1")])
def test_an_old_date_does_not_overwrite_what_another_process_wrote_since(site, desk, as_of, held_for, rows):
    export = "[{path: all.csv, if_exists: overwrite}]"
    site.define("daily", input="inbox/new.csv", exports=export)
    site.define(input="inbox/old.csv", exports=export)
    desk.drop("new", "1:2")
    desk.drop("old", "1:1")
    site.run("daily")
    run = site.start(as_of=as_of)
    # There it is still the day before.
    Run.objects.filter(pk=run.pk).update(timezone="Pacific/Honolulu")
    site.settle()

    assert (run.jobs.get().held_for, desk.rows()) == (held_for, rows)
