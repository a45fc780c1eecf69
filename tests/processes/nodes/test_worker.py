"""Our worker and sentinel build on django-q2's internals. These fail if those change."""

import inspect
from types import SimpleNamespace

import pytest
from django_q.cluster import Sentinel as StockSentinel
from django_q.worker import worker

from processes.handlers import submit
from processes.nodes import worker as ours
from processes.queue.claims import EVERYTHING
from processes.support import wakeups


def test_django_qs_loop_does_a_claimed_job_and_an_idle_worker_then_retires(site, monkeypatch):
    site.handlers("""
        from processes.handlers import SimpleJob

        class Double(SimpleJob):
            key = "double"

            def map(self):
                return self.data * 2
    """)
    monkeypatch.setattr(ours, "RETIRE_AFTER_SECONDS", 0)
    # It would close the connection that holds this test's transaction.
    monkeypatch.setattr("django_q.worker.close_old_django_connections", lambda: None)
    job = submit("double", 21)

    with wakeups.Listener() as listener:
        claims = ours.Claims(site.node.pk, EVERYTHING, listener)
        worker(claims, claims, ours.Timer(), None)

    job.refresh_from_db()
    assert (job.state, job.result, claims.is_stopping) == ("succeeded", 42, False)


@pytest.mark.parametrize(("jobs_done", "pauses"), [(0, [ours.HEAD_START_SECONDS]), (1, [])])
def test_only_a_new_worker_lets_others_go_first_when_it_is_woken(site, monkeypatch, jobs_done, pauses):
    slept = []
    monkeypatch.setattr(ours.time, "sleep", slept.append)
    listener = SimpleNamespace(wait=lambda seconds: claims.stop() or True, wake=lambda: None)
    claims = ours.Claims(site.node.pk, EVERYTHING, listener)
    for _ in range(jobs_done):
        claims.put({"success": True})
    assert (claims.get(), slept) == ("STOP", pauses)


def test_the_stock_sentinel_starts_through_the_methods_that_ours_overrides():
    calls = [line.strip() for line in inspect.getsource(StockSentinel.start).splitlines()[1:]]
    assert calls == ["self.broker.ping()", "self.spawn_cluster()", "self.guard()"]
