import pytest

from processes.operations.controls import cancel_job, restart_job
from processes.pipeline.actions.file_moves import Transfer
from processes.pipeline.batches import parent
from tests.support.sources import connect, crash_in, fill, query_input, rows_of, table_export

pytestmark = pytest.mark.queue


@pytest.mark.parametrize("killed_in", ["_sync", "_arrive"])
def test_a_cancelled_copy_leaves_no_draft_and_can_be_restarted(site, monkeypatch, killed_in):
    site.write("inbox/a.csv", "id\n1\n")
    site.write("inbox/b.csv", "id\n2\n")
    site.define(after="[{copy: input, to: kept}]")
    site.start()
    job = crash_in(site, monkeypatch, Transfer, killed_in, suspends=True, when=lambda *_: bool(site.names("kept")))
    assert len(site.names("kept")) == 2

    cancel_job(job)
    site.settle(job)
    assert (job.state, site.names("kept")) == ("cancelled", [])

    restart_job(job)
    site.settle(job)
    assert (job.state, site.names("kept"), site.rows("kept/b.csv")) == (
        "succeeded",
        ["a.csv", "b.csv"],
        [["id"], ["2"]],
    )


def test_a_cancelled_overwrite_in_batches_leaves_no_staging_table_and_can_be_restarted(site, sqlite, monkeypatch):
    def staging_tables():
        return sqlite.query("SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'automator_staging%'")

    connect(db=sqlite)
    fill(sqlite, (1, "a"), (2, "b"), (3, "c"))
    site.define(
        input=query_input(), exports=f"[{table_export(mode='overwrite')}]", batches="{size: 2, partition_by: id}"
    )
    site.start()
    job = crash_in(site, monkeypatch, parent, "_close", suspends=True)
    assert len(staging_tables()) == 1

    cancel_job(job)
    site.settle(job)
    assert (job.state, len(staging_tables())) == ("cancelled", 0)

    restart_job(job)
    site.settle(job)
    assert (job.state, job.rows["read"], rows_of(sqlite)) == ("succeeded", 3, [(1, "a"), (2, "b"), (3, "c")])
