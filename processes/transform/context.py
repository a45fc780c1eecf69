"""What expressions need beside the rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

# Gets the number of rows done so far. What it raises stops the work.
Progress = Callable[[int], None]


@dataclass(frozen=True)
class FileLoad:
    """The load that a staged file belongs to."""

    number: int
    business_date: date
    # It has not been delivered before.
    is_new: bool = True


@dataclass(frozen=True, kw_only=True)
class ExpressionContext:
    """The dates, values, time zone, scratch folder and memory with which a job's expressions are evaluated."""

    run_date: date
    # None where it is the run's date.
    business_date: date | None = None
    parameters: Mapping[str, object] = field(default_factory=dict)
    # One for each of the stage's files. There are none outside a job.
    loads: Sequence[FileLoad] = ()
    # The job's own folder, for what does not fit in memory.
    scratch: Path
    # In bytes, for the whole process that evaluates the expressions.
    memory_limit: int = 768 * 1024**2
    # The clock on which a datetime with a zone is read, as by year() or a cast to a date,
    # unless the columns name one zone of their own.
    timezone: str = "UTC"
    # The file in which a transform notes the first rows after each step, if somebody wants to see them.
    glimpses: Path | None = None
