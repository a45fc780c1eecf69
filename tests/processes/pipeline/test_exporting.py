import json

import openpyxl
import pytest

from processes.lifecycle.interruptions import interrupt
from processes.models import Hold, Job
from processes.nodes.execution import execute
from processes.queue.attachments import read_attached
from tests.support.site import log_of

pytestmark = pytest.mark.queue


@pytest.fixture(autouse=True)
def _input(site):
    site.write("inbox/a.csv", "id,name\n1,a\n2,b\n")


def test_columns_picks_orders_and_renames(site):
    site.define(exports="[{path: out/a.csv, columns: [{name: Label}, id]}]")
    site.run()
    assert site.rows("out/a.csv") == [["Label", "id"], ["a", "1"], ["b", "2"]]


@pytest.mark.parametrize(("mode", "state"), [("skip", "succeeded"), ("fail", "failed")])
def test_skip_and_fail_leave_an_existing_file_alone(site, mode, state):
    site.define(exports=f"[{{path: out/a.csv, if_exists: {mode}}}]")
    assert site.run().state == "succeeded"
    site.write("out/a.csv", "kept")
    assert (site.run().state, site.rows("out/a.csv")) == (state, [["kept"]])


def test_two_exports_fill_two_sheets_of_one_workbook(site):
    site.define(exports="[{path: out/a.xlsx, table: One}, {path: out/a.xlsx, table: Two, if_exists: fail}]")
    assert site.run().state == "succeeded"
    assert openpyxl.load_workbook(site.files / "out/a.xlsx").sheetnames == ["One", "Two"]


def test_a_replaced_file_keeps_its_permissions(site):
    site.write("out/a.csv", "old").chmod(0o640)
    site.define(exports="[out/a.csv]")
    site.run()
    assert (site.files / "out/a.csv").stat().st_mode & 0o777 == 0o640


def test_an_output_cannot_leave_its_location_through_a_link_or_a_macro(site, tmp_path):
    (site.files / "out").symlink_to(tmp_path)
    site.define(exports="[out/a.csv]")
    assert "leads out of the location" in site.run().error
    site.write("dots/x/...csv", "id,name\n7,g\n")
    site.define(input="{path: 'dots/x/.*', each_file: true}", exports="['&[input.stem]/b.csv']")
    assert "would leave its location" in site.run().error
    assert list(tmp_path.iterdir()) == []


def test_rows_that_an_update_does_not_match_can_be_downloaded(site, sqlite):
    sqlite.execute("CREATE TABLE t (id TEXT, name TEXT)")
    sqlite.execute("INSERT INTO t VALUES ('1', 'old')")
    site.apply(json.dumps({"connections": [{"name": "db", "odbc": sqlite.odbc}]}))
    site.define(exports="[{name: t, connection: db, table: t, if_exists: update, keys: id}]")
    job = site.run().jobs.get()
    assert sqlite.query("SELECT * FROM t") == [("1", "a")]
    assert b"".join(read_attached(job, "unmatched/main/t")) == b"id,name\r\n2,b\r\n"


def test_a_second_ace_dao_export_waits_without_a_worker_or_an_attempt(site):
    for name in ("first", "second", "oledb"):
        behavior = "ace_oledb" if name == "oledb" else "ace_dao"
        site.define(
            name, process=f"export_behavior: {behavior}", exports=f"[{{path: out/{name}.accdb, if_exists: overwrite}}]"
        )
        site.start(name)
    site.check_runs()
    first = site.claim()
    Hold.objects.create(resource="ace_dao", job=first)
    site.settle()
    second = Job.objects.get(run__process__name="second")
    assert (second.state, site.names("out")) == ("waiting", ["oledb.accdb"])
    assert second.reason == f"Waiting for the ACE DAO writer, which job {first.pk} is using."
    execute(first)
    site.settle(second)
    assert (second.state, second.attempts, Hold.objects.count()) == ("succeeded", 1, 0)


def test_an_interrupted_jobs_holds_are_free_at_once(site):
    site.define()
    site.start()
    site.check_runs()
    job = site.claim()
    Hold.objects.create(resource="ace_dao", job=job)
    interrupt(job, "Killed.")
    assert not Hold.objects.exists()


def test_the_servers_setting_is_the_default_behaviour_and_upsert_falls_back(site, settings):
    settings.EXPORT_BEHAVIOR = "ace_dao"
    site.define(exports="[{path: out/a.dbf, if_exists: upsert, keys: [id]}]")
    assert "ACE DAO cannot upsert, so a.dbf falls back to ACE OleDb." in log_of(site.run())


def test_an_export_with_its_own_queue_waits_there(site):
    site.apply("queues: [{name: night, paused: true}]")
    site.define(exports="[out/day.csv, {path: out/night.csv, queue: night}]")
    job = site.run().jobs.get()
    assert (job.state, job.queue.name, site.names("out")) == ("queued", "night", ["day.csv"])
    site.apply("queues: [{name: night}]")
    site.settle(job)
    assert (job.state, job.attempts, site.names("out")) == ("succeeded", 1, ["day.csv", "night.csv"])
