import shutil
import socket
import sys
from contextlib import closing
from decimal import Decimal

import pytest

from exports import brokers
from exports.common.errors import AutomatorError, MissingExtraError, UnavailableError
from processes.inputs import lookups
from processes.models import Job, Lookup
from processes.operations.controls import quarantine_job, restart_job
from processes.pipeline.sources.topic import TopicSource
from tests.support.kafka import GROUP, TOPIC, Cluster
from tests.support.server import wait_until
from tests.support.site import log_of
from tests.support.sources import connect, crash_in, job_of, rows_of, table_export

INPUT = f"{{connection: bus, topic: {TOPIC}, group: {GROUP}}}"
APPEND = f"[{table_export()}]"
KILLER = """
    import os, signal
    from django.conf import settings
    from processes.handlers import SimpleJob
    from processes.pipeline.sources.topic import TopicSource

    original = TopicSource.{step}

    def die_once(*arguments):
        if not (mark := settings.HOME / "files/killed").exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*arguments)

    TopicSource.{step} = die_once

    class Arm(SimpleJob):
        # Running it makes the worker load this file.
        key = "arm"

        def map(self):
            pass
"""


@pytest.fixture
def cluster():
    with closing(Cluster()) as cluster:
        yield cluster


@pytest.fixture
def bus(site, cluster, sqlite):
    connect(db=sqlite)
    return cluster.connect()


def orders(*numbers):
    return [f'{{"id": {number}, "name": "n{number}"}}' for number in numbers]


def ids(database, table="copy"):
    return [row[0] for row in rows_of(database, table)]


def test_each_run_takes_the_new_messages_of_all_partitions(site, bus, sqlite):
    site.define(input=INPUT, exports=APPEND)
    assert site.run().state == "skipped"
    bus.send(*orders(1, 2))
    bus.send(*orders(3), partition=2)
    assert [site.run().state, site.run().state] == ["succeeded", "skipped"]
    bus.send(*orders(4))
    site.run()
    assert rows_of(sqlite) == [(1, "n1"), (2, "n2"), (3, "n3"), (4, "n4")]
    assert bus.committed([0, 1, 2]) == [3, 0, 1]


def test_thousands_of_delimited_messages_each_give_one_row(site, bus, sqlite):
    site.define(input=INPUT, layout="{headers: [id, name], fields: {id: integer}}", exports=APPEND)
    bus.send(*(f"{number},n" for number in range(5000)))
    site.run()
    assert ids(sqlite) == list(range(5000))


def test_messages_that_kafka_deleted_unread_are_reported(site, bus, sqlite):
    site.define(input=INPUT, layout="{exclude_columns: [padding]}", exports=APPEND)
    bus.send(*orders(0))
    site.run()
    # The mock cluster keeps 5 MB of a partition.
    bus.send(*(f'{{"id": {number}, "padding": "{"x" * 900_000}"}}' for number in range(1, 9)))
    assert "Kafka deleted offsets 1 to" in log_of(site.run())
    assert ids(sqlite)[-1] == 8


def test_a_run_stops_at_the_end_that_it_saw_at_its_start(site, bus, sqlite, monkeypatch):
    rows = TopicSource.rows
    monkeypatch.setattr(TopicSource, "rows", lambda *arguments: bus.send(*orders(9)) or rows(*arguments))
    site.define(input=INPUT, exports=APPEND)
    bus.send(*orders(1))
    site.run()
    assert (ids(sqlite), bus.committed()) == ([1], [1])


def test_a_bad_message_is_one_reject_and_moves_no_offset(site, bus, sqlite):
    bus.send('{"id": 1, "sum": 0.10}', '{"id": 2', b"\xff", "7", None, '{"id": "x"}', '[{"id": 5}, {"id": 6}]')
    layout = "{fields: {id: integer, sum: {type: decimal, scale: 2}}}"
    site.define(input=INPUT, layout=layout, exports=APPEND)
    assert "4 rows were rejected" in (error := site.run().error)
    assert "orders, partition 0, offset 1: It is not valid JSON" in error
    assert bus.committed() == [0]
    site.define(input=INPUT, layout=layout, exports=APPEND, max_rejects="4")
    assert site.run().rows == {"read": 8, "filtered": 1, "rejected": 4, "staged": 3}
    assert [(number, amount and Decimal(amount)) for number, amount in rows_of(sqlite)] == [
        (1, Decimal("0.10")),
        (5, None),
        (6, None),
    ]


def test_a_quarantined_message_holds_up_no_other(site, bus, sqlite):
    bus.send(*orders(1), "oops", *orders(3))
    site.define(input=INPUT, exports=APPEND)
    quarantine_job(job_of(site.run()))
    site.run()
    assert (ids(sqlite), bus.committed()) == ([1, 3], [3])


def test_a_message_that_does_not_fit_its_second_export_can_be_left_behind(site, bus, sqlite):
    sqlite.execute("CREATE TABLE second (id BIGINT, name VARCHAR(2))")
    bus.send(*orders(1, 22, 3))
    site.define(input=INPUT, exports=f"[{table_export('first')}, {table_export('second')}]")
    job = job_of(site.run())
    assert job.item_at_fault == "orders, partition 0, offset 1"
    quarantine_job(job)
    restart_job(job)
    site.settle()
    assert (ids(sqlite, "first"), ids(sqlite, "second")) == ([1, 3], [1, 3])


def test_a_declared_key_may_be_absent_once_it_has_been_seen(site, bus, sqlite):
    site.define(input=INPUT, layout="{fields: {id: integer, name: text}}", exports=APPEND)
    bus.send('{"id": 1}')
    assert "No message so far has the column 'name'" in site.run().error
    bus.send(*orders(2), partition=1)
    site.run()
    bus.send('{"id": 3}')
    site.run()
    assert rows_of(sqlite) == [(1, None), (2, "n2"), (3, None)]


def test_tombstones_alone_are_nothing_new(site, bus):
    site.define(input=INPUT, exports=APPEND)
    bus.send(None)
    assert (site.run().state, bus.committed()) == ("skipped", [1])


def test_a_later_run_and_a_suspended_job_double_nothing(site, bus, sqlite, home):
    sqlite.execute("CREATE TABLE second (id BIGINT CHECK (id < 0), name TEXT)")
    site.define(input=INPUT, exports=f"[{table_export('first')}, {table_export('second')}]")
    bus.send(*orders(1, 2))
    job = job_of(site.run())
    assert (job.state, ids(sqlite, "first"), bus.committed()) == ("suspended", [1, 2], [0])
    sqlite.execute("DROP TABLE second")
    bus.send(*orders(3))
    site.run()
    shutil.rmtree(home / "staging" / str(job.pk))
    restart_job(job)
    site.settle(job)
    assert (job.state, site.run().state, bus.committed()) == ("succeeded", "skipped", [3])
    assert ids(sqlite, "first") == ids(sqlite, "second") == [1, 2, 3]


@pytest.mark.parametrize("step", ["note", "finished"])
def test_a_job_that_died_after_its_delivery_and_stays_suspended_doubles_nothing(site, bus, sqlite, monkeypatch, step):
    site.define(input=INPUT, exports=APPEND)
    bus.send(*orders(1, 2))
    site.start()
    crash_in(site, monkeypatch, TopicSource, step, suspends=True)
    assert (ids(sqlite), bus.committed()) == ([1, 2], [0])
    assert (site.run(force=True).state, bus.committed()) == ("skipped", [2])
    assert ids(sqlite) == [1, 2]


def test_a_commit_that_fails_is_left_to_the_next_run(site, bus, sqlite, monkeypatch):
    def away(*arguments):
        raise UnavailableError("Away.")

    site.define(input=INPUT, exports=APPEND)
    bus.send(*orders(1))
    with monkeypatch.context() as patch:
        patch.setattr(brokers.Client, "commit", away)
        assert "left for the next run" in log_of(site.run())
    assert (site.run().state, ids(sqlite), bus.committed()) == ("skipped", [1], [1])


def test_offsets_past_the_topics_end_are_refused(site, bus):
    site.define(input=INPUT, exports=APPEND)
    bus.send(*orders(1))
    site.run()
    noted = Lookup.objects.get(name__startswith="offsets/")
    lookups.put(noted.name, noted.key, '{"0": 50}')
    assert "ends at offset 1, but it has been read up to 50" in site.run().error


@pytest.mark.parametrize("step", ["delivered", pytest.param("finished", marks=pytest.mark.slow)])
def test_a_worker_killed_between_delivery_and_offset_commit_doubles_no_row(live, cluster, sqlite, step):
    connect(db=sqlite)
    cluster.connect()
    live.handlers(KILLER.format(step=step))
    live.apply(f"""
        processes:
        - name: orders
          projects:
          - {{name: arm, handler: arm}}
          - {{name: main, input: {INPUT}, exports: {APPEND}}}
    """)
    cluster.send(*orders(1, 2, 3))
    live.serve()
    assert wait_until(live.start(), "succeeded", "failed").state == "succeeded"
    assert (Job.objects.get(project="main").interruptions, ids(sqlite), cluster.committed()) == (1, [1, 2, 3], [3])


def test_the_test_button_tells_of_the_cluster(cluster):
    assert brokers.check(brokers.Brokers("bus", cluster.servers)) == "Kafka answers. Brokers: 1. Topics: 1."


@pytest.mark.parametrize("is_listening", [False, True], ids=["refusing", "silent"])
def test_brokers_that_do_not_answer_give_a_time_out(is_listening):
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        if is_listening:
            own.listen()
        address = f"127.0.0.1:{own.getsockname()[1]}"
        with pytest.raises(UnavailableError, match=address):
            brokers.check(brokers.Brokers("bus", address, seconds=0.3))


def test_a_wrong_option_or_a_missing_extra_is_named(cluster, monkeypatch):
    with pytest.raises(AutomatorError, match=r"wrong option.*sasl\.user"):
        brokers.check(brokers.Brokers("bus", cluster.servers, {"sasl.user": "me"}))
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    with pytest.raises(MissingExtraError, match=r"\[kafka\]"):
        brokers.check(brokers.Brokers("bus", cluster.servers))


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_either_group_protocol_reads_and_commits(cluster, protocol):
    cluster.send(b"a", b"b")
    with closing(
        brokers.Client(brokers.Brokers("bus", cluster.servers, {"group.protocol": protocol}), GROUP)
    ) as client:
        assert [message for some in client.messages(TOPIC, 0, 0, 2) for message in some] == [(0, b"a"), (1, b"b")]
        client.commit(TOPIC, {0: 2})
        assert client.committed(TOPIC, [0]) == {0: 2}
