from abc import ABC, abstractmethod
from pathlib import Path

from processes.extract.tolerance import allowed_rejects
from processes.pipeline.context import Work
from processes.staging import Stage

# The part that holds all the job's items.
WHOLE = ""


class Feed(ABC):
    """Where rows come from: files, a query or a topic. What must outlast an attempt goes in `work.saved`."""

    def __init__(self, work: Work) -> None:
        self.work = work
        assert work.project.input is not None
        self.source = work.project.input

    @abstractmethod
    def choose(self) -> bool:
        """Settles which items the job takes, and says whether there are any. Not called once the rows are accepted."""

    @abstractmethod
    def stage(self, part: str, folder: Path) -> Stage:
        """Reads a part through the layout. It is called again if the staged rows were lost."""

    def is_empty(self, stage: Stage) -> bool:
        """For a feed that knows only after staging that there was nothing new."""
        return False

    def item_of(self, staged_name: str) -> str:
        """The item behind a staged file, which may be a member of an archive."""
        return ""

    def item_at(self, staged_name: str, position: int) -> str:
        """The item behind one record."""
        return self.item_of(staged_name)

    def allowed_rejects(self, read: int) -> int:
        return allowed_rejects(self.work.project.max_rejects, read)

    def part_for(self, export: str) -> str | None:
        """Names the items that this export lacks. None if it has them all."""
        return WHOLE

    @abstractmethod
    def delivered(self, export: str) -> None:
        """After each export. It may be called again after a crash."""

    @abstractmethod
    def finished(self) -> None:
        """After all exports, and before the actions. It may be called again after a crash."""
