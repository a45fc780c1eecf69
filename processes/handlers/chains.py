"""Work that may split into sub-tasks, to any depth."""

from collections.abc import Iterable
from typing import Any

from exports.common.groups import in_groups
from processes.handlers.base import Handler
from processes.handlers.data import without_secrets
from processes.handlers.submission import policy_of, running_as
from processes.models import Job, JobState, WaitsFor
from processes.models.checkpoint import Checkpoint
from processes.queue.attempt import Attempt
from processes.queue.job_tree import child_of
from processes.queue.outcomes import Wait
from processes.support.storable import as_json

SAVED_AT_ONCE = 500


def await_children(attempt: Attempt) -> None:
    """Makes the job wait, unless all its children have succeeded."""
    children = attempt.job.children
    if children.exclude(state=JobState.SUCCEEDED).exists():
        tasks = "sub-task" if (count := children.count()) == 1 else f"{count:,} sub-tasks"
        raise Wait(f"Waiting for its {tasks}.", waits_for=WaitsFor.CHILDREN)


class SimpleJob(Handler):
    def split(self) -> Iterable[Any] | None:
        """Gives the data of each sub-task. None makes this a leaf."""
        return None

    def map(self) -> Any:
        """Does the work of one leaf, and gives its result."""
        raise NotImplementedError(f"The handler {self.key} has no map method.")

    def execute(self) -> object:
        self.attempt.policy = policy_of(type(self), self.job)
        with running_as(self.attempt):
            if not self._has_split():
                return self._conclude(self.map())
            await_children(self.attempt)
            return self._conclude(self._gather())

    def _has_split(self) -> bool:
        """Makes the sub-tasks unless that is done, and tells whether there are any."""
        if not self.job.checkpoint.has_split:
            parts = [as_json(data, "The data of a sub-task") for data in self.split() or ()]
            checkpoint = Checkpoint(is_sub_task=True, retry=self.job.checkpoint.retry)
            # None starts until this job waits for them, so a split that was cut short is simply made again.
            for ids in in_groups(list(self.job.children.values_list("pk", flat=True)), SAVED_AT_ONCE):
                with self.attempt.fenced():
                    Job.objects.filter(pk__in=ids).delete()
            if not parts:
                return False
            for group in in_groups(parts, SAVED_AT_ONCE):
                children = [
                    without_secrets(child_of(self.job, data=data, checkpoint=checkpoint), self.attempt)
                    for data in group
                ]
                with self.attempt.fenced():
                    Job.objects.bulk_create(children)
            self.job.checkpoint.has_split = True
        return True

    def _gather(self) -> object:
        return None

    def _conclude(self, result: object) -> object:
        return result


class JobChain(SimpleJob):
    def reduce(self, results: list[Any]) -> Any:
        """Combines the results of a parent's children, which come in the order of `split`."""
        return results

    def finalize(self, result: Any) -> Any:
        """Gives the submission's result. It is called on the top job, when the whole tree is done."""
        return result

    def _gather(self) -> object:
        return self.reduce(list(self.job.children.order_by("id").values_list("result", flat=True)))

    def _conclude(self, result: object) -> object:
        return result if self.job.checkpoint.is_sub_task else self.finalize(result)
