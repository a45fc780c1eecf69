import pytest

from processes.lifecycle.interruptions import interrupt
from processes.nodes.execution import execute
from processes.queue.attempt import Attempt
from processes.queue.outcomes import Wait
from processes.queue.transitions import FencedOut, release_holds

pytestmark = pytest.mark.queue


def test_a_worker_that_was_fenced_out_leaves_its_successors_staged_rows_alone(site, clock):
    site.write("inbox/a.csv", "id\n1\n")
    lock = site.write("out/~$a.xlsx", "")
    site.write("out/a.xlsx", "")
    site.define(process="export_retry: {every: 1m, at_most: 1}", exports="[out/a.xlsx]")
    run = site.start()
    site.check_runs()
    stale = site.claim()
    interrupt(stale, "Its lease ran out.")
    site.settle()

    with pytest.raises(FencedOut):
        execute(stale)

    for file in (lock, site.files / "out/a.xlsx", site.files / "inbox/a.csv"):
        file.unlink()
    site.pass_time(clock, run, minutes=1)
    assert (run.state, run.error) == ("succeeded", "")


def test_a_job_whose_target_became_free_while_it_was_leaving_does_not_wait(site, monkeypatch):
    for name in "ab":
        site.write(f"inbox/{name}.csv", f"id\n{name}\n")
    site.define(process="allow_parallel_jobs: true", exports="[{path: out/all.csv, if_exists: append}]")
    site.start()
    site.check_runs()
    holder, waiter = site.claim(), site.claim()
    usual = Attempt.holding

    def holding(attempt, resources):
        usual(Attempt(holder), resources).__enter__()
        with pytest.raises(Wait) as wait:
            usual(attempt, resources).__enter__()
        release_holds(holder)
        raise wait.value

    monkeypatch.setattr(Attempt, "holding", holding)
    execute(waiter)
    waiter.refresh_from_db()
    assert waiter.state == "queued"
