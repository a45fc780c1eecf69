import json

import pytest
from django.core.management import call_command

from exports.common.errors import SettingError
from exports.common.yaml_text import format_yaml, parse_yaml
from exports.models import Connection
from processes.definitions.differences import differences
from processes.definitions.files import apply_text, dump_data
from processes.definitions.snapshots import load_snapshot
from processes.models import Change, Export, Layout, Process, Project, Revision, Snapshot

pytestmark = pytest.mark.queue
EVERYTHING = """
locations:
  - {name: share, root: /srv/drop}
  - {name: vendor, root: "sftp://me:hunter2%21@files.example/in", host_key: "SHA256:abc"}
connections:
  - {name: dw, odbc: "Driver={PostgreSQL Unicode};PWD={hunter;2}}};Server=db"}
  - {name: erp, odbc: DSN=erp, password_env: ERP_PASSWORD}
queues:
  - name: after-hours
    concurrency: 4
    operating_hours: [{cron: "0 8 * * 1-5", running: false}, {cron: "0 18 * * 1-5", concurrency: 2}]
calendars:
  - {name: bavaria, country: DE, subdivision: BY, dates: [2027-12-24]}
layouts:
  - name: orders
    record_type: delimited
    num_header_lines: 1
    field_optionally_enclosed_by: null
    fields: {zebra: text, no: integer, 007: {type: decimal, scale: 2}, day: {type: date, format: "%d/%m/%Y"}}
processes:
  - name: daily-orders
    job_priority: above_normal
    schedules: [{cron: "0 6 * * 1-5", timezone: Europe/Berlin, calendar: bavaria}]
    prerequisite_retry: {every: 5m, for: 2h}
    size_check: {times: 3, every: 1m}
    export_retry: {every: 1m, at_most: 0}
    retry: {limit: 2, delay: 1500, quarantine_messages: [rejected]}
    use_transaction: false
    due_by: {cron: "0 9 * * *", expect: [inbox/orders_north.csv]}
    alerts: [{when: [late], email: ops@example.com}]
    projects:
      - name: orders
        input: {path: "inbox/orders_*.csv", location: share, items_per_run: {size: 5}}
        layout: orders
        prerequisites: [{process: later}, {file: inbox/done}]
        transform: {formulas: {z: "no + 1", a: {expression: "z * 2", type: integer}}}
        checks: [{total: count(*), at_least: 1.5}, {total: count(*), equals: {trailer: '^T,(\\d+)'}}]
        exports:
          - {path: "out/orders_&[yyyy].csv", delimiter: ";", columns: {no: Number}}
          - {connection: dw, table: orders, if_exists: upsert, keys: [no], queue: after-hours}
        after: [{move: input, to: "archive/&[yyyy]/"}]
        on_failure: [{delete: input}]
  - name: later
    projects:
      - input: {connection: erp, query: SELECT 1 AS id}
        layout: {fields: {id: integer}}
        batches: {partition_by: id, test: {every_row: id > 0}}
        exports: [{connection: dw, table: t, if_exists: append}]
"""


def project(text):
    return f"processes: [{{name: p, projects: [{{name: a, {text}}}]}}]"


def test_applying_a_file_again_or_its_dump_changes_nothing(site):
    assert len(site.apply(EVERYTHING)) == 9
    snapshots = Snapshot.objects.count()
    assert (
        site.apply(EVERYTHING)
        == site.apply(format_yaml(dump_data()))
        == site.apply(format_yaml(dump_data(["later"])))
        == []
    )
    assert (Revision.objects.count(), Snapshot.objects.count(), Layout.objects.count()) == (1, snapshots, 2)


def test_what_runs_is_what_the_file_says_in_its_order(site):
    site.apply(EVERYTHING)
    snapshot = load_snapshot(Process.objects.get(name="daily-orders").snapshot_id)
    [orders] = snapshot.process.projects
    assert list(snapshot.layout(orders.layout).fields) == ["zebra", "no", "007", "day"]
    assert snapshot.layout(orders.layout).field_optionally_enclosed_by is None
    assert list(orders.transform.formulas) == ["z", "a"]
    assert (snapshot.process.retry.delay.total_seconds(), snapshot.process.export_retry.at_most) == (1.5, 0)
    assert (orders.exports[0].renames, orders.on_failure[0].delete) == ({"Number": "no"}, "input")


def test_passwords_are_encrypted_and_in_no_dump_history_or_snapshot(site):
    site.apply(EVERYTHING)
    site.apply(format_yaml(dump_data()))
    snapshot = load_snapshot(Process.objects.get(name="daily-orders").snapshot_id)
    assert (snapshot.database("dw").password, snapshot.database("dw").odbc) == (
        "hunter;2}",
        "Driver={PostgreSQL Unicode};Server=db",
    )
    stored = [dump_data(), *(list(model.objects.values()) for model in (Connection, Change, Snapshot))]
    assert "hunter" not in json.dumps(stored) + repr(snapshot)


def test_a_change_is_told_key_by_key_and_keeps_the_rows(site):
    site.apply(EVERYTHING)
    rows = list(Export.objects.values_list("pk"))
    [change] = site.apply(
        EVERYTHING.replace('delimiter: ";"', 'delimiter: "|"').replace("    use_transaction: false\n", "")
    )
    assert [str(each) for each in differences(change.before, change.after)] == [
        "use_transaction: false -> (not set)",
        "projects.orders.exports.orders.csv.delimiter: ; -> |",
    ]
    assert list(Export.objects.values_list("pk")) == rows


def test_a_changed_layout_reaches_the_processes_that_use_it(site):
    site.apply(EVERYTHING)
    site.apply("layouts: [{name: orders, fields: {no: text}}]")
    assert list(load_snapshot(Process.objects.get(name="daily-orders").snapshot_id).layout("orders").fields) == ["no"]


def test_a_dry_run_tells_and_changes_nothing(site):
    assert len(apply_text(EVERYTHING, dry_run=True)) == 9
    assert (Process.objects.count(), Revision.objects.count()) == (0, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            project("input: a.csv, exprots: []"),
            "processes[0].projects[0].exprots: Unknown key. Did you mean 'exports'?",
        ),
        (
            project("input: a.csv, layout: ordrs"),
            "projects[0].layout: There is no layout named 'ordrs'. Did you mean 'orders'?",
        ),
        (project("input: ../a.csv"), "would leave its location"),
        (project("input: a.csv, exports: [/tmp/a.csv]"), "absolute path"),
        (project("input: a.csv, exports: ['&[yyy].csv']"), "exports[0].path: &[yyy] is not a macro"),
        (project("input: a.csv, exports: [a.pdf]"), "does not tell the format"),
        (project("input: a.csv, exports: [{connection: dw, table: t}]"), "if_exists: Choose"),
        (project("input: a.csv, exports: [b.accdb]"), "if_exists: Choose"),
        (project("input: a.csv, exports: [{path: b.csv, if_exists: upsert, keys: a}]"), "A csv file takes"),
        (project("input: a.csv, exports: [{path: b.dbf, if_exists: upsert}]"), "need keys"),
        (project("input: a.csv, exports: [{path: b.csv, if_exists: append, location: vendor}]"), "takes whole files"),
        (project("input: 'in/*.csv', exports: ['&[input.stem].csv']"), "need a job for each file"),
        (
            project("input: {path: 'in/*.csv', each_file: true}, exports: ['&[run].csv']"),
            "would overwrite the one before",
        ),
        (project("input: {path: 'in/*.csv', items_per_run: 5}, exports: [b.csv]"), "yields only what is new"),
        (project("input: '*.csv', exports: ['b_&[dd].CSV']"), "would read again"),
        (project("input: 'in/**/*.csv', after: [{move: input, to: in/done}]"), "would read again"),
        (project("input: {path: a.csv, filters: 'item.nme=x'}"), "input.filters"),
        (project("input: a.csv, max_rejects: some"), "max_rejects: Give a number"),
        (project("input: a.csv, transform: {where: 'a >'}"), "transform.where"),
        (project("input: a.csv, prerequisites: [{process: p}]"), "neither could ever run"),
        (project("input: a.csv, handler: x"), "exactly one of input, handler"),
        (
            "processes: [{name: later, projects: [{input: a.csv, prerequisites: [{process: daily-orders}]}]}]",
            "neither could ever run",
        ),
        (
            "processes: [{name: p, monitoring: true, projects: [{input: a.csv, exports: [b.csv]}]}]",
            "yields only what is new",
        ),
        (
            "processes: [{name: p, job_mode: multiple_projects_per_job, allow_parallel_jobs: true}]",
            "Parallel jobs need",
        ),
        ("processes: [{name: p, bulk_behavior: false, use_transaction: true}]", "needs bulk_behavior"),
        ("processes: [{name: p, prerequisite_retry: {every: 1m}}]", "exactly one of at_most, for, indefinitely"),
        (
            "processes: [{name: p, schedules: [{cron: '@daily', timezone: Europe/Berln}]}]",
            "Did you mean 'Europe/Berlin'?",
        ),
        ("processes: [{name: p, process_priority: 0}]", "at least 1"),
        ("processes: [{name: p}, {name: p}]", "used twice"),
        (
            "locations: [{name: share, root: files/out}, {name: default, root: files}]\n"
            + project("input: {path: '*.csv', location: share}, exports: [out/b.csv]"),
            "would read again",
        ),
    ],
)
def test_an_invalid_definition_is_refused_and_changes_nothing(site, text, message):
    site.apply(EVERYTHING)
    before = dump_data()
    with pytest.raises(SettingError) as error:
        site.apply(f"queues: [{{name: extra}}]\n{text}")
    assert message in str(error.value)
    assert (dump_data(), Revision.objects.count()) == (before, 1)


def test_a_project_that_is_taken_out_and_put_back_remembers_its_files(site):
    site.write("inbox/a.csv", "id\n1\n")
    site.define(exports="[{path: out/a.csv, if_exists: append}]")
    site.run()
    site.apply("processes: [{name: orders}]")
    assert not Project.objects.exists()
    site.define(exports="[{path: out/a.csv, if_exists: append}]")
    assert site.run().state == "skipped"


def test_exports_with_no_name_are_named_after_their_destinations(site):
    site.define(exports="['out/data_&[dd]_&[hh]-&[mi].xlsx', a/b.csv, c/b.csv]")
    assert list(Export.objects.values_list("name", flat=True)) == ["data.xlsx", "b.csv", "b.csv-2"]


def test_the_commands_take_an_author_and_the_choice_of_places(site, tmp_path, capsys):
    (tmp_path / "all.yaml").write_text(EVERYTHING)
    call_command("apply", tmp_path / "all.yaml", "--author", "Release 7")
    capsys.readouterr()

    call_command("dump", "daily-orders")
    alone = capsys.readouterr().out
    call_command("dump", "daily-orders", "--with-places")

    assert Revision.objects.get().author == "Release 7"
    assert set(parse_yaml(capsys.readouterr().out)) - set(parse_yaml(alone)) == {"locations", "connections"}
