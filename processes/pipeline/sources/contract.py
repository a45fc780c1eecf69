"""What every kind of input gives the pipeline."""

from abc import ABC, abstractmethod

from processes.extract.tolerance import allowed_rejects
from processes.models import Load
from processes.models.recipes import KeptFile
from processes.pipeline.context import ProjectContext
from processes.pipeline.loads.job_loads import JobLoads
from processes.pipeline.prepare import Input, Prepared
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
        self.loads = JobLoads(context)

    def can_go_on(self) -> bool:
        """Whether a job that has accepted its rows may go on with them. If not, it chooses afresh."""
        return self.loads.are_still_own()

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

    def accept(self, prepared: Prepared) -> None:
        """Makes what was read the job's loads, or raises if one of them is held."""
        self.loads.accept(prepared.stage)

    def loads_in(self, part: str) -> list[Load]:
        """Gives the loads whose rows a part has, in order."""
        return [*self.loads.taken_over, *(each.load for each in self.loads.newcomers)] or self.loads.owned

    def files_in(self, part: str) -> list[KeptFile]:
        """Gives the file that is read for each of those loads. Other inputs have none, and keep their rows as read."""
        return []

    def item_of(self, staged_name: str) -> str:
        """Names the item behind a staged file, which may be a member of an archive."""
        return ""

    def item_at(self, staged_name: str, position: int) -> str:
        """Names the item behind one record."""
        return self.item_of(staged_name)

    def part_for(self, export: str) -> str | None:
        """Names the items that this export lacks. None if it has them all."""
        return self.context.checkpoint.parts.get(export, WHOLE)

    def delivered(self, export: str) -> None:  # noqa: B027
        """Notes that an export has its rows. It may be called again after a crash."""

    def finished(self) -> None:  # noqa: B027
        """Notes that all exports have their rows, before the actions. It may be called again after a crash."""
