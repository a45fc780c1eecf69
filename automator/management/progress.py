"""Shows on a terminal how far a command's own work has come."""

import contextlib
import sys
from collections.abc import Iterator

from processes.pipeline.inquiries import Progress


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield lambda phase, done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda phase, done, total: bar.update(task, description=phase[:100], completed=done, total=total)
