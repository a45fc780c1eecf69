"""The base class of all handlers, and their log."""

import logging
from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING, Any, ClassVar

from django.contrib.auth.models import User

from exports.common.errors import AutomatorError
from processes.definitions.shapes.parameters import typed
from processes.definitions.snapshots import load_snapshot
from processes.models import Event, Item, Job

if TYPE_CHECKING:
    from processes.queue.attempt import Attempt


class Handler:
    """What every handler has. Subclass SimpleJob, JobChain or BatchJob."""

    key: ClassVar[str] = ""
    name: ClassVar[str] = ""
    enabled: ClassVar[bool] = True
    priority: ClassVar[int] = 50
    max_attempts: ClassVar[int] = 3
    queue: ClassVar[str | None] = None
    # As in the definition file.
    retry: ClassVar[Mapping[str, object] | None] = None
    time_limit: ClassVar[str] = "12h"

    def __init__(self, data: Any, *, user: User | None = None, attempt: "Attempt | None" = None) -> None:
        self.data = data
        self._user = user
        self._attempt = attempt
        self.log = _Logger(self.key, logging.INFO)
        if attempt:
            self.log.addHandler(_JobLog(attempt))

    def fingerprint(self) -> str | None:
        """Names the work, if it must not be queued twice. While one of that name is unfinished, another is dropped."""
        return None

    def get_priority(self) -> int:
        return self.priority

    def progress(self, done: int, total: int | None = None) -> None:
        """Reports progress. It raises once a stop is asked for: let that pass."""
        self.attempt.progress(done, total)

    @property
    def job(self) -> Job:
        return self.attempt.job

    @property
    def worker(self) -> str:
        return self.job.worker

    @property
    def user(self) -> User | None:
        """Who submitted it, or started its run."""
        return self.job.user if self._attempt else self._user

    @property
    def business_date(self) -> date | None:
        """That of its run, or the one in the names of the files that it acts on. None outside a run."""
        if self.job.run is None:
            return None
        process = load_snapshot(self.job.snapshot_id).process
        items = Item.objects.filter(job=self.job.root_id or self.job.pk, project=self.job.project, passed_over="")
        paths = items.values_list("path", flat=True) if process.business_date.from_name else ()
        return max(filter(None, map(process.business_date.in_name, paths)), default=self.job.run.date)

    @property
    def parameters(self) -> dict[str, object]:
        """The values of its run's parameters, each of its type. Empty outside a run."""
        if self.job.run is None:
            return {}
        declared = load_snapshot(self.job.snapshot_id).process.parameters
        values = typed(declared, self.job.run.parameters)
        return {name: values[name.lower()].value for name in declared if name.lower() in values}

    @property
    def attempt(self) -> "Attempt":
        if self._attempt is None:
            raise AutomatorError("There is no job yet while a submission is being made.")
        return self._attempt

    def execute(self) -> object:
        """Does the job from where it last stopped, and gives its result."""
        raise NotImplementedError


class _Logger(logging.Logger):
    def __call__(self, message: object, *arguments: object) -> None:
        self.info(message, *arguments)


class _JobLog(logging.Handler):
    def __init__(self, attempt: "Attempt") -> None:
        super().__init__()
        self.attempt = attempt

    def emit(self, record: logging.LogRecord) -> None:
        is_error, is_warning = record.levelno >= logging.ERROR, record.levelno >= logging.WARNING
        level = Event.Level.ERROR if is_error else Event.Level.WARNING if is_warning else Event.Level.INFO
        self.attempt.log(self.format(record), level)
        self.attempt.save()
