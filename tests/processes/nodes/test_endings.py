"""A job ends, whatever goes wrong in what follows its end."""

import pytest

from processes.lifecycle.interruptions import rescue
from processes.models import Job, Node
from processes.operations.controls import cancel_job, restart_job
from tests.support.site import log_of

pytestmark = pytest.mark.queue
HOOKS = [
    "processes.lifecycle.advancing.on_job_end",
    "processes.alerts.on_end.on_job_end",
    "processes.alerts.on_end.on_run_end",
    "processes.lifecycle.advancing.add_continuation",
]


def broken(*arguments):
    raise KeyError("main")


@pytest.fixture(autouse=True)
def _orders(site):
    site.write("inbox/a.csv", "id\n1\n")
    site.define(process="max_attempts: 1", exports="[{path: out.csv, if_exists: append}]")


@pytest.mark.parametrize("hook", HOOKS)
def test_the_job_is_suspended_with_the_error_and_a_restart_doubles_nothing(site, monkeypatch, hook):
    with monkeypatch.context() as patch:
        patch.setattr(hook, broken)
        run = site.run()
    job = Job.objects.get()
    assert (run.state, job.state) == ("failed", "suspended")
    assert job.error == "Its end could not be recorded. KeyError: 'main'"

    restart_job(job)
    site.settle(run)
    assert (run.state, site.rows("out.csv")) == ("succeeded", [["id"], ["1"]])


@pytest.mark.parametrize("hook", HOOKS)
def test_a_lost_job_ends_and_can_be_cancelled(site, monkeypatch, hook):
    run = site.start()
    site.check_runs()
    job = site.claim()
    monkeypatch.setattr(hook, broken)
    Node.objects.all().delete()

    rescue()
    site.settle(run, job)
    assert (run.state, job.state, "failed: KeyError: 'main'" in log_of(run)) == ("failed", "suspended", True)

    cancel_job(job)
    assert job.state == "cancelled"


def test_a_run_that_cannot_be_moved_on_says_why_and_ends_once_it_can(site, clock, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("processes.runs.progress.verdict", broken)
        run = site.run()
    assert (Job.objects.get().state, "KeyError: 'main'" in run.reason) == ("suspended", True)

    site.pass_time(clock, run, minutes=1)
    assert run.state == "failed"
