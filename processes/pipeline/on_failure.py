"""Does a project's `on_failure` actions. That is a job of its own, so that a kill or a time limit loses none."""

import contextlib

from processes.models import Job
from processes.pipeline.actions.performing import run_actions
from processes.pipeline.context import ProjectContext
from processes.queue.attempt import Attempt


def run_on_failure(attempt: Attempt) -> None:
    with contextlib.ExitStack() as stack:
        run_actions(ProjectContext(attempt, stack, subject=Job.objects.get(pk=attempt.job.data["job"])), "on_failure")
    attempt.set(found_nothing=True)
