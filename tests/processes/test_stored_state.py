import msgspec
import pytest
from django.db import connection

from processes.models import Job, JobState, RunState
from processes.models.states import IllegalTransitionError
from processes.queue import job_tree, transitions
from processes.runs import transitions as run_transitions

pytestmark = pytest.mark.queue


@pytest.fixture
def run(site):
    site.write("inbox/a.csv", "id\n1\n")
    site.define(exports="[out/a.csv]")
    return site.run()


@pytest.mark.parametrize("state", ["running", "queued", "suspended", "cancelled", "succeeded"])
def test_a_job_that_has_succeeded_can_only_be_reopened(run, state):
    with pytest.raises(IllegalTransitionError, match=f"from succeeded to {state}"):
        transitions.move(run.jobs.get(), JobState(state), "")

    assert run.jobs.get().state == "succeeded"


def test_jobs_that_are_moved_together_keep_to_the_same_table(run):
    with pytest.raises(IllegalTransitionError):
        job_tree.cancel_leaves(run.jobs.all(), "")


def test_a_run_that_has_succeeded_cannot_fail(run):
    with pytest.raises(IllegalTransitionError):
        run_transitions.move(run, RunState.FAILED, "")


@pytest.mark.parametrize(
    "stored", ['{"version": 3}', '{"version": 2, "has_workd": true}', '{"version": 2, "batch": 1}']
)
def test_a_checkpoint_of_another_version_or_shape_is_refused_and_not_half_read(run, stored):
    connection.cursor().execute("UPDATE processes_job SET checkpoint = %s", [stored])

    with pytest.raises(msgspec.ValidationError):
        Job.objects.get()


def test_a_checkpoint_keeps_any_json_that_a_handler_gives(run):
    job, result = run.jobs.get(), {"odd": "\0\udc80é", "large": 10**30, "nested": [None, 1.5]}
    job.checkpoint.projects["main"].result = result
    job.save()

    assert Job.objects.get().checkpoint.of("main").result == result
