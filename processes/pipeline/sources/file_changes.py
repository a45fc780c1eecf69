"""An input file is read once it has stopped changing, and counts only if it did not change meanwhile."""

from django.utils import timezone

from exports.common.errors import DataError
from processes.inputs import ledger
from processes.models import Item, Trigger
from processes.pipeline.context import Work, has_begun
from processes.queue.outcomes import Wait


class Versions:
    def __init__(self, work: Work) -> None:
        self.work = work

    def _changed_items(self) -> list[Item]:
        changed = []
        for item in self.work.items:
            now = self.work.store(self.work.memory.source.location).stat(item.path)
            if now and now.version == item.file.version:
                continue
            changed.append(item)
            if self.work.run.trigger == Trigger.MONITOR:
                with self.work.attempt.fenced():
                    ledger.give_back(self.work.project_key, item.file)
                item.sha256 = ""
                item.passed_over = "It has changed, and the monitor takes its new version." if now else "It is gone."
            elif now is None:
                raise DataError(
                    f"{item.path} is gone. Put it back, or restart the job to take the files there are now."
                )
            else:
                item.file = now
        return changed

    def await_stability(self) -> None:
        """The size check again, for files that changed after the run's own."""
        work, check = self.work, self.work.process.size_check
        left = work.saved.get("size_checks_left", 0) - 1
        if changed := [item for item in self._changed_items() if not item.passed_over]:
            left = check.times
            work.attempt.set(released=[])
            work.remember(changing=changed[0].path)
            work.save_items()
        work.remember(size_checks_left=max(left, 0))
        if left > 0:
            reason = (
                f"Checking that {work.saved['changing']} has stopped changing ({check.times - left} of {check.times})."
            )
            raise Wait(reason, until=timezone.now() + check.every)

    def notice_changes(self) -> None:
        """Once a delivery has begun, the staged rows' hash decides instead."""
        work = self.work
        if work.saved.get("is_accepted") and has_begun(work.job):
            return
        if changed := self._changed_items():
            check = work.process.size_check
            work.attempt.set(released=[])
            work.remember(is_accepted=False, stages={}, size_checks_left=check.times, changing=changed[0].path)
            work.save_items()
            raise Wait(
                f"{changed[0].path} changed while it was read, so nothing was delivered.",
                until=timezone.now() + check.every,
            )
