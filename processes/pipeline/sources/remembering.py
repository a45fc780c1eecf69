"""Feeds that remember what they have delivered, and so must not lose track between a delivery and the note of it.

A job stores what it takes before it delivers. One job at a time holds its project's place. Whoever takes the place over
first notes what the last holder delivered, and a job that gets it back leaves out what others delivered meanwhile.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any

from exports.common.errors import AutomatorError
from exports.models import Delivery, DeliveryState
from processes.definitions.snapshots import load_snapshot
from processes.inputs import lookups
from processes.inputs.item_lookups import NO_EXPORT, ItemLookups
from processes.models import Job
from processes.pipeline.context import Work
from processes.pipeline.sources.contract import Feed

HOLDERS = "last job"


class RememberingFeed(Feed):
    def __init__(self, work: Work) -> None:
        super().__init__(work)
        self._has_chosen = False

    @classmethod
    @abstractmethod
    def note(cls, work: Work, job: Job, memory: ItemLookups, export: str) -> None:
        """Writes the lookups for what `job` delivered. That is `work`'s own job, or one that was cut short."""

    @abstractmethod
    def narrow(self, exports: list[str], *, others_have_run: bool) -> None:
        """For a job that goes on: drops what these exports, which have got nothing from it yet, no longer lack."""

    @property
    @abstractmethod
    def remembers(self) -> bool: ...

    def choose(self) -> bool:
        self._has_chosen = True
        if self._settle_last_holder():
            self._hold()
        return True

    def part_for(self, export: str) -> str | None:
        return self._parts[export]

    def delivered(self, export: str) -> None:
        work = self.work
        if export != NO_EXPORT:
            self._note_once(work.job, work.memory, work.journal(export).delivery)
        elif not work.saved.get("is_delivered"):
            # From here on the items are this job's, whatever becomes of its actions.
            work.remember(is_remembering=True)
            work.attempt.save()
            self.note(work, work.job, work.memory, export)

    @cached_property
    def _parts(self) -> dict[str, Any]:
        work = self.work
        if not (self._has_chosen or work.saved.get("is_delivered")):
            others_have_run = self._settle_last_holder()
            begun = set(_begun(work.job, work.project.name).values_list("name", flat=True))
            untouched = [name for name, part in work.saved["parts"].items() if part is not None and name not in begun]
            self.narrow(untouched, others_have_run=others_have_run)
            self._hold()
        return work.saved["parts"]

    def _hold(self) -> None:
        with self.work.attempt.fenced():
            if self.remembers:
                lookups.put(HOLDERS, self.work.project_key, str(self.work.job.pk))

    def _settle_last_holder(self) -> bool:
        """Whether the place was not this job's."""
        work = self.work
        holder = lookups.get(HOLDERS, work.project_key) or ""
        if not self.remembers or holder == str(work.job.pk):
            return False
        job = Job.objects.filter(pk=holder).first() if holder.isdecimal() else None
        if job is None:
            return True
        snapshot = load_snapshot(job.snapshot_id)
        project = next(
            (each for each in snapshot.process.projects if snapshot.project_key(each) == work.project_key), None
        )
        if project and project.input and bool(project.input.topic) == bool(self.source.topic):
            for delivery in _begun(job, project.name):
                self._note_once(job, ItemLookups(project, work.project_key), delivery)
        return True

    def _note_once(self, job: Job, memory: ItemLookups, delivery: Delivery) -> None:
        """Noting it again could put old lookups over newer ones."""
        if delivery.state != DeliveryState.DONE:
            raise AutomatorError(
                f"Job {job.pk} of run {job.run_id} stopped in the middle of delivering to {delivery.label}, so this "
                f"run cannot tell what is new. Restart that job, and then this one. If none of its rows arrived, you "
                f"can instead delete the lookup {HOLDERS!r} with the key {memory.project_key!r}."
            )
        if self.remembers and not delivery.result.get("is_noted"):
            self.note(self.work, job, memory, delivery.name)
            with self.work.attempt.fenced():
                Delivery.objects.filter(pk=delivery.pk).update(result=delivery.result | {"is_noted": True})


def saved_by(job: Job, memory: ItemLookups) -> dict[str, Any]:
    return job.saved["projects"][memory.project.name]


def _begun(job: Job, project: str) -> Any:
    deliveries = Delivery.objects.filter(job_number=job.pk, project=project, moment="export")
    return deliveries.exclude(state=DeliveryState.PENDING)
