"""How far each project of a run has come, from testing its prerequisites until it has jobs.

This is stored, so a change to it needs a migration.
"""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class ProjectState(StrEnum):
    WAITING = "waiting"
    STARTED = "started"
    SKIPPED = "skipped"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Sighting(Struct, array_like=True, frozen=True):
    """What a size check knows of one file."""

    version: str
    # How often in a row it was found so again.
    checks: int = 0
    # The number of the look that first saw the file.
    first_look: int = 0
    # A look before this time does not count.
    due: datetime | None = None
    # The program that has it open for writing, as people are told.
    writer: str = ""


class MissingFile(Struct, array_like=True, frozen=True):
    """What the poller should look out for."""

    location: str
    pattern: str
    matcher: str
    filters: str


class ProjectProgress(Struct, omit_defaults=True, forbid_unknown_fields=True):
    state: ProjectState = ProjectState.WAITING
    reason: str = ""
    # Tries that found something missing, the first of them, and the next.
    tries: int = 0
    since: datetime | None = None
    next_try: datetime | None = None
    missing_files: list[MissingFile] = []
    missing_processes: list[int] = []
    # During the size check: each file by its location and path, the looks so far, and the next.
    sizes: dict[str, Sighting] = {}
    size_checks: int = 0
    next_size_check: datetime | None = None
    # For `items_per_run`: whether items are left, and what this run and the one before it took.
    has_more: bool = False
    items_digest: str = ""
    previous_digest: str = ""
    # Some of the files that it has taken have no job yet.
    has_files_left: bool = False

    @property
    def next_check(self) -> datetime | None:
        return self.next_size_check or self.next_try

    def ended(self, state: ProjectState, reason: str = "") -> "ProjectProgress":
        return ProjectProgress(state, reason, self.tries, previous_digest=self.previous_digest)
