"""What every kind of input gives the pipeline."""

from abc import ABC, abstractmethod

from processes.extract.tolerance import allowed_rejects
from processes.pipeline.context import ProjectContext
from processes.pipeline.prepare import Input
from processes.staging import Stage

# The part that holds all the job's items.
WHOLE = ""


class NothingNewError(Exception):
    """The input has nothing that the project has not had."""


class RowSource(ABC):
    """A job's input. Its methods are in the order in which they are called, and only `rows` is required.

    What must outlast an attempt goes in `context.checkpoint`.
    """

    def __init__(self, context: ProjectContext) -> None:
        self.context = context
        self.input = context.input

    def choose(self) -> None:  # noqa: B027
        """Settles which items the job takes, or raises NothingNewError. It is not called once the rows are accepted."""

    @abstractmethod
    def rows(self, part: str) -> Input:
        """Gives a part of the items for reading. It is called again if the staged rows were lost."""

    def after_read(self, part: str, as_read: Stage) -> None:  # noqa: B027
        """Looks at what was read, and raises if that does not count or is nothing new."""

    def after_error(self, error: Exception) -> None:  # noqa: B027
        """Finds what is at fault when preparing has failed."""

    def allowed_rejects(self, read: int) -> int:
        return allowed_rejects(self.context.project.max_rejects, read)

    def item_of(self, staged_name: str) -> str:
        """Names the item behind a staged file, which may be a member of an archive."""
        return ""

    def item_at(self, staged_name: str, position: int) -> str:
        """Names the item behind one record."""
        return self.item_of(staged_name)

    def part_for(self, export: str) -> str | None:
        """Names the items that this export lacks. None if it has them all."""
        return WHOLE

    def delivered(self, export: str) -> None:  # noqa: B027
        """Notes that an export has its rows. It may be called again after a crash."""

    def finished(self) -> None:  # noqa: B027
        """Notes that all exports have their rows, before the actions. It may be called again after a crash."""
