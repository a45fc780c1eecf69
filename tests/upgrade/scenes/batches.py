"""A project's batches: three of two rows each."""

from tests.upgrade.scene import scene

COPIED = {"copy": [(1, "n1"), (2, "n2"), (3, "n3"), (4, "n4"), (5, "n5"), (6, "n6")]}
OLD_ROW = {"copy": [(0, "old")]}


def define(s, mode):
    s.source(1, 2, 3, 4, 5, 6)
    s.define(f"""
        input: {{connection: db, query: SELECT * FROM HERE.source}}
        batches: {{size: 2, partition_by: id}}
        exports: [{{connection: db, table: HERE.copy, if_exists: {mode}}}]
    """)


def half_fill_a_staging_table(s):
    define(s, "overwrite")
    s.sql("CREATE TABLE HERE.copy AS SELECT 0::bigint AS id, 'old' AS name")
    s.run_old(kill_at="after record prepared", passing=1)
    assert sorted(s.contents().values()) == [[(0, "old")], [(1, "n1"), (2, "n2")]]


def all_are_copied(s):
    assert s.ends()["rows"]["staged"] == 6
    s.expect(COPIED)


@scene
def batches_that_append(s):
    define(s, "append")
    s.run_old(kill_at="before record done", passing=1)
    assert s.old_states() == ["waiting", "succeeded", "running", "waiting"]
    yield
    all_are_copied(s)


@scene
def batches_that_overwrite(s):
    half_fill_a_staging_table(s)
    yield
    all_are_copied(s)


@scene
def batches_that_are_published_but_not_recorded(s):
    define(s, "overwrite")
    s.run_old(kill_at="before record done", passing=3)
    yield
    all_are_copied(s)


@scene
def cancelled_batches_that_are_being_tidied_up(s):
    half_fill_a_staging_table(s)
    s.old.rescue(job=s.job + 2)
    s.old.press(button="cancel", job=s.job)
    tidying = s.old.jobs()[-1]["id"]
    s.work(job=tidying, kill_at="before drop staging")
    yield
    s.job_ends(job=tidying)
    s.expect(OLD_ROW)
    s.press("restart")
    all_are_copied(s)


@scene
def batches_that_are_to_be_run_again(s):
    define(s, "append")
    s.run_old("succeeded")
    s.old.press(button="run again", job=s.job)
    yield
    all_are_copied(s)


@scene
def batches_that_have_been_taken_back(s):
    """The table is there, but it is the job's own."""
    define(s, "fail")
    s.run_old("succeeded")
    s.old.press(button="run again", job=s.job)
    s.work(kill_at="before batch")
    s.expect({"copy": []})
    yield
    all_are_copied(s)


@scene
def batches_held_for_their_counts(s):
    define(s, "overwrite")
    s.run_old(jobs=4)
    s.source(7)
    s.work()
    yield
    s.job_ends("check")
    s.press("release", reason="The seventh came late.")
    all_are_copied(s)
