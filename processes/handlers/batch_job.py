"""Custom work in batches."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from exports.common.groups import in_groups
from processes.handlers import batches
from processes.handlers.base import Handler
from processes.handlers.chains import await_children
from processes.handlers.data import data_for
from processes.handlers.submission import policy_of, running_as
from processes.models import Job
from processes.queue.outcomes import JobError
from processes.support.storable import as_json

REPORT_EVERY = 100


class BatchJob(Handler):
    batch_size: ClassVar[int] = 1000
    concurrency: ClassVar[int] = 1
    stop_if_test_failed: ClassVar[bool] = False

    def items(self) -> Iterable[Any]:
        """Gives the ids to work on, in order."""
        raise NotImplementedError(f"The handler {self.key} has no items method.")

    def process(self, item: Any) -> None:
        """Works on one item. After a crash, up to 99 items that were done come here again."""
        raise NotImplementedError(f"The handler {self.key} has no process method.")

    def test(self, item: Any) -> bool | None:
        """Tests a batch's last item, if you define it. It fails by raising, or giving a false value other than None."""
        return None

    def execute(self) -> object:
        self.attempt.policy = policy_of(type(self), self.job)
        with running_as(self.attempt):
            if not batches.is_batch(self.job):
                return self._run_all()
            self._run_batch()
        return None

    def _run_all(self) -> dict[str, int]:
        if not self.job.checkpoint.has_split:
            batches.generate(self.attempt, self._pieces(), self.concurrency, max(1000 // self.batch_size, 1))
            self.job.checkpoint.has_split = True
            self.attempt.save()
        await_children(self.attempt)
        own = batches.own_batches(self.job)
        batches.note_failed_tests(self.attempt, own)
        return {"batches": len(own), "items": sum(batch.progress_done for batch in own)}

    def _pieces(self) -> Iterator[batches.Piece]:
        for group in in_groups(self.items(), self.batch_size):
            items = as_json(group, "A batch's items")
            yield batches.Piece(items[0], items[-1], len(items), items)

    def _run_batch(self) -> None:
        items, self.data = self.data, data_for(self.attempt, Job.objects.get(children=self.job))
        done = batches.batch_of(self.job).done
        for item in items[done:]:
            self.process(item)
            done += 1
            # Stored with any write, so also when the next item fails or a stop comes.
            batches.batch_of(self.job).done = done
            self.attempt.progress(done, len(items), at_once=not done % REPORT_EVERY and done < len(items))
        self.attempt.set(progress_done=done, progress_total=len(items))
        if type(self).test is not BatchJob.test:
            batches.record_test(self.attempt, "test", self._fault_of(items[-1]), stops=self.stop_if_test_failed)

    def _fault_of(self, item: object) -> str:
        try:
            verdict = self.test(item)
        except Exception as error:
            reason = str(error) if isinstance(error, JobError) else f"{type(error).__name__}: {error}"
            return f"Item {item!r}: {reason.removesuffix(': ')}"
        return "" if verdict is None or verdict else f"Item {item!r} does not pass."
