"""One project's part of one job: what its steps share."""

import contextlib
import copy
import itertools
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from exports.common.groups import in_groups
from exports.delivery.journal import Journal
from exports.locations import Store
from exports.models import Delivery, DeliveryState
from processes.definitions.snapshots import load_snapshot
from processes.inputs.item_lookups import ItemLookups
from processes.macros.naming import MacroValues
from processes.models import Event, Item, Job, Run
from processes.queue.attempt import Attempt
from processes.queue.retries import Policy
from processes.runs.transitions import macros_of
from processes.transform.context import ExpressionContext


def folder_of(job_id: int) -> Path:
    return settings.HOME / "staging" / str(job_id)


def clear_folder(job: Job) -> None:
    """What a later claim has staged stays: this worker may have been fenced out, and not know it yet."""
    folder = folder_of(job.pk)
    with contextlib.suppress(OSError):
        for part in list(folder.iterdir()):
            claim = part.name.partition("-")[0]
            if not claim.isdecimal() or int(claim) <= job.claim:
                shutil.rmtree(part, ignore_errors=True)
        folder.rmdir()


def deliveries_of(job: Job) -> QuerySet[Delivery]:
    return Delivery.objects.filter(job_number=job.pk)


def has_begun(job: Job) -> bool:
    """Whether any row of the job's current project may have reached a destination, or been acted on."""
    return bool(those_begun([job]))


def those_begun(jobs: Sequence[Job]) -> set[int]:
    begun = Delivery.objects.filter(moment__in=("export", "after")).exclude(state=DeliveryState.PENDING)
    found: set[tuple[int, str]] = set()
    for group in in_groups(job.pk for job in jobs):
        found.update(begun.filter(job_number__in=group).values_list("job_number", "project"))
    return {
        job.pk
        for job in jobs
        if (job.pk, job.project) in found
        or job.saved.get("has_batches")
        or job.saved.get("projects", {}).get(job.project, {}).get("is_remembering")
    }


class Work:
    def __init__(self, attempt: Attempt, stack: contextlib.ExitStack, subject: Job | None = None) -> None:
        self.attempt = attempt
        self.job = attempt.job
        # The job whose items and outputs are meant: another one, for the actions after its failure.
        self.subject = subject or self.job
        assert self.job.run is not None
        self.run: Run = self.job.run
        self.snapshot = load_snapshot(self.job.snapshot_id)
        self.process = self.snapshot.process
        self.project = self.process.project(self.job.project)
        self.project_key = self.snapshot.project_key(self.project)
        self.memory = ItemLookups(self.project, self.project_key)
        # Closed when the attempt ends.
        self.stack = stack
        # What the project needs to go on after a wait or a crash. Change it, then call `remember`.
        self.saved: dict[str, Any] = copy.deepcopy(self.job.saved.get("projects", {}).get(self.project.name, {}))
        self._stores: dict[str, Store] = {}
        self._numbers = itertools.count()

    def remember(self, **values: Any) -> None:
        """Stored with the attempt's next write."""
        self.saved |= values
        projects = self.job.saved.get("projects", {}) | {self.project.name: copy.deepcopy(self.saved)}
        self.attempt.set(saved=self.job.saved | {"projects": projects})

    def log(self, message: str, level: str = Event.Level.INFO) -> None:
        self.attempt.log(message, level)

    def enter(self, phase: str, **policy: Any) -> None:
        """Says what the job is doing, and which retry policy holds if that fails."""
        self.attempt.set(phase=phase[:200], progress_done=0, progress_total=None)
        usual: dict[str, Any] = {
            "retry": self.project.retry or self.process.retry,
            "can_quarantine": len(self.items) == 1,
        }
        self.attempt.policy = Policy(**usual | policy)

    @cached_property
    def all_items(self) -> list[Item]:
        return (
            list(Item.objects.filter(job=self.subject, project=self.project.name)) if self.project.reads_files else []
        )

    @property
    def items(self) -> list[Item]:
        """The input files that the job takes."""
        return [item for item in self.all_items if not item.passed_over]

    def save_items(self) -> None:
        fields = ["size", "modified_ns", "tag", "sha256", "passed_over", "repeat_of"]
        upsert: dict[str, Any] = {"update_conflicts": True, "unique_fields": ["id"], "update_fields": fields}
        self.attempt.defer(lambda: Item.objects.bulk_create(self.all_items, 500, **upsert))

    def macros(self, input_path: str | None = None) -> MacroValues:
        first = next((item.path for item in self.all_items if not item.passed_over), "")
        return macros_of(self.run, self.project.name, self.subject.pk, input_path or first)

    def store(self, location: str) -> Store:
        if location not in self._stores:
            self._stores[location] = self.stack.enter_context(self.snapshot.open(location))
        return self._stores[location]

    def journal(self, name: str, moment: str = "export") -> Journal:
        with self.attempt.fenced():
            delivery, _ = Delivery.objects.get_or_create(
                job_number=self.job.pk,
                project=self.project.name,
                moment=moment,
                name=name,
                defaults={"run_number": self.run.pk, "process_number": self.run.process_id},
            )
        return Journal(delivery, self.attempt.fenced)

    def new_folder(self) -> Path:
        """It is named after the claim, so a worker that was fenced out cannot write into its successor's."""
        folder = folder_of(self.job.pk) / f"{self.job.claim}-{next(self._numbers)}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    @cached_property
    def scratch(self) -> Path:
        folder = self.new_folder()
        self.stack.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder

    @cached_property
    def expressions(self) -> ExpressionContext:
        return ExpressionContext(
            run_date=self.macros().time.date(),
            scratch=self.scratch,
            memory_limit=settings.EXPRESSION_MEMORY,
            timezone=self.run.timezone,
        )
