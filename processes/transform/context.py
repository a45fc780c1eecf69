"""What expressions need beside the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

# Gets the number of rows done so far. What it raises stops the work.
Progress = Callable[[int], None]


@dataclass(frozen=True, kw_only=True)
class ExpressionContext:
    """The date, time zone, scratch folder and memory with which a job's expressions are evaluated."""

    run_date: date
    # The job's own folder, for what does not fit in memory.
    scratch: Path
    # In bytes, for the whole process that evaluates the expressions.
    memory_limit: int = 768 * 1024**2
    # The clock on which a datetime with a zone is read, as by year() or a cast to a date,
    # unless the columns name one zone of their own.
    timezone: str = "UTC"
