"""A project's turn in a run: from testing its prerequisites until it has jobs."""

import dataclasses
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from processes.models import Run

TIMES = ("since", "next_try", "next_size_check")


class ProjectState(StrEnum):
    WAITING = "waiting"
    STARTED = "started"
    SKIPPED = "skipped"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass
class ProjectProgress:
    state: str = ProjectState.WAITING
    reason: str = ""
    # Tries that found something missing, the first of them, and the next.
    tries: int = 0
    since: datetime | None = None
    next_try: datetime | None = None
    # What the poller should look out for: [location, pattern, matcher, filters], and processes by id.
    missing_files: list[list[str]] = field(default_factory=list)
    missing_processes: list[int] = field(default_factory=list)
    # During the size check, by file: its version, how often it was found so again, and the check that first saw it.
    sizes: dict[str, list[Any]] = field(default_factory=dict)
    size_checks: int = 0
    next_size_check: datetime | None = None
    # For `items_per_run`: whether items are left, and what this run and the one before it took.
    has_more: bool = False
    items_digest: str = ""
    previous_digest: str = ""

    @classmethod
    def of(cls, run: Run, project: str) -> "ProjectProgress":
        data = run.turns.get(project, {})
        return cls(**data | {name: datetime.fromisoformat(data[name]) for name in TIMES if name in data})

    def as_data(self) -> dict[str, Any]:
        given = {name: value for name, value in dataclasses.asdict(self).items() if value}
        return given | {name: given[name].isoformat() for name in TIMES if name in given}

    @property
    def next_check(self) -> datetime | None:
        return self.next_size_check or self.next_try

    def ended(self, state: ProjectState, reason: str = "") -> "ProjectProgress":
        return ProjectProgress(state, reason, self.tries, previous_digest=self.previous_digest)
