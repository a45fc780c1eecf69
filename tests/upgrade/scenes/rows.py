"""Queries and topics, whose rows are remembered one by one."""

from tests.support.kafka import GROUP, TOPIC
from tests.upgrade.scene import TO_FILE, TO_TABLE, scene


def define(s, keys="", more="", process="{}"):
    source = f"{{connection: db, query: SELECT * FROM HERE.source ORDER BY id, key: [id], hash_name: HERE, {keys}}}"
    s.define(f"{{input: {source}, exports: [{TO_TABLE}, {TO_FILE}], {more}}}", process=process)


def both(*ids):
    return {"copy": sorted((n, f"n{n}") for n in ids), "out/all.csv": ["id,name", *(f"{n},n{n}" for n in ids)]}


@scene
def rows_that_are_delivered_but_not_yet_remembered(s):
    define(s)
    s.source(1)
    s.run_old("succeeded")
    s.source(2, 3)
    s.run_old(kill_at="after record done")
    s.source(4)
    yield
    s.ends()
    s.expect(both(1, 2, 3))
    s.run_today()
    s.finishes_with(both(1, 2, 3, 4))


@scene
def rows_of_a_suspended_job_that_a_later_run_meets(s):
    define(s, process="max_attempts: 1")
    s.source(1, 2)
    s.run_old(kill_at="after record done")
    s.old.rescue(job=s.job)
    s.source(3)
    yield
    s.run_today()
    s.expect(both(1, 2, 3))
    s.press("restart")
    s.finishes_with(both(1, 2, 3))


@scene
def rows_that_were_read_a_second_time(s):
    define(s)
    s.source(1, 2)
    s.run_old(kill_at="before record pending")
    s.old.rescue(job=s.job)
    s.lose_staged_rows()
    s.work(kill_at="after record pending")
    s.lose_staged_rows()
    yield
    s.finishes_with(both(1, 2))


@scene
def rows_split_over_runs(s):
    define(s, "items_per_run: {size: 2, queue_next_run: true}")
    s.source(1, 2, 3, 4, 5)
    s.run_old("succeeded", kill_at="before record pending", passing=1)
    yield
    assert [run["rows"]["staged"] for run in s.rest()] == [2, 2, 1]
    s.finishes_with(both(1, 2, 3, 4, 5))


@scene
def a_forced_run_that_is_split(s):
    """The runs that follow it must deliver the rest once more too."""
    define(s, "items_per_run: {size: 2, queue_next_run: true}")
    s.source(1, 2, 3)
    s.run_old("succeeded")
    s.run_old(force=True, kill_at="before record pending")
    yield
    s.finishes_with(both(1, 2, 3, 1, 2, 3))


@scene
def a_row_at_fault_that_is_quarantined_afterwards(s):
    define(s, more="layout: {fields: {id: integer, name: integer}}")
    s.source()
    s.sql("INSERT INTO HERE.source VALUES (1, '10'), (2, 'twenty')")
    s.run_old("failed")
    yield
    s.press("quarantine")
    s.run_today()
    s.expect({"copy": [(1, 10)], "out/all.csv": ["id,name", "1,10"]})
    s.sql("UPDATE HERE.source SET name = '20' WHERE id = 2")
    s.run_today()
    s.expect({"copy": [(1, 10), (2, 20)], "out/all.csv": ["id,name", "1,10", "2,20"]})


@scene
def messages_between_two_exports(s):
    s.old.apply(text=f"connections: [{{name: bus, kafka: '{s.kafka.servers}'}}]")
    s.define(f"{{input: {{connection: bus, topic: {TOPIC}, group: {GROUP}}}, exports: [{TO_TABLE}, {TO_FILE}]}}")
    s.kafka.send('{"id": "a"}', '{"id": "b"}')
    s.run_old(kill_at="after record done")
    s.lose_staged_rows()
    s.kafka.send('{"id": "c"}')
    yield
    s.ends()
    s.expect({"copy": [("a",), ("b",)], "out/all.csv": ["id", "a", "b"]})
    s.run_today()
    s.expect({"copy": [("a",), ("b",), ("c",)], "out/all.csv": ["id", "a", "b", "c"]})
    assert s.kafka.committed() == [3]
