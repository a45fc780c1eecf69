"""Makes an input ready for delivery: reads it, transforms it and checks it.

It has no effects, beyond the folders that it is given, and needs no Django. So jobs, `convert` and the preview of a
file all call it.
"""

import contextlib
import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from processes.extract.contract import Limits, Reject, Source
from processes.extract.counts import RowCounts
from processes.extract.layout import Layout
from processes.staging import Stage, Stream, read_rejects, stage_files, stage_streams
from processes.transform.balances import Balance
from processes.transform.context import ExpressionContext
from processes.transform.settings import Check, Reference, Transform

if TYPE_CHECKING:
    from processes.transform.checks import CheckResult

MOST_FOOTERS = 200_000


@dataclass(frozen=True)
class Files:
    sources: Iterable[Source]


@dataclass(frozen=True)
class Streams:
    """Records that come from no file on disk: a query's rows, or a topic's messages."""

    streams: Iterable[Stream]


# A stage stands for an input that has been read already.
Input = Files | Streams | Stage


class References(Protocol):
    """The other files and queries that a transform and checks read."""

    def joined(self, step: Reference) -> Stage: ...

    def control_text(self, path: str, input_name: str) -> str | None: ...


@dataclass(frozen=True)
class Steps:
    """What is done to an input. `references` is needed for joins and checks."""

    layout: Layout
    transform: Transform | None = None
    # Gets the number of rows read.
    allowed_rejects: Callable[[int], int] = lambda read: 0
    checks: Sequence[Check] = ()
    references: References | None = None
    # Gives what a total came to in recent loads.
    usual: Callable[[str], Sequence[Decimal]] = lambda total: ()


@dataclass(frozen=True)
class Workspace:
    """Where, and within which limits, the work is done."""

    new_folder: Callable[[], Path]
    limits: Limits
    # Called only where there is an expression.
    expressions: Callable[[], ExpressionContext]
    # Gets the rows done, which start again from 0 with each step. What it raises stops the work.
    progress: Callable[[int], None] = lambda done: None


@dataclass(frozen=True)
class Prepared:
    as_read: Stage
    # The rows to deliver, with the rejects of reading and of the transform.
    stage: Stage
    has_too_many_rejects: bool
    # Empty if there are too many rejects, since totals would then fail for that reason alone.
    checks: "Sequence[CheckResult]"

    @property
    def counts(self) -> RowCounts:
        return RowCounts.total(self.stage.files)

    @property
    def balance(self) -> Balance | None:
        """That of the transform's reconciliation, if it has one."""
        return Balance.load(self.stage.folder)

    def rejects(self) -> Iterator[Reject]:
        return read_rejects(self.stage.rejects_path)


def prepare(
    given: Input, steps: Steps, workspace: Workspace, on_read: Callable[[Stage], Stage] = lambda as_read: as_read
) -> Prepared:
    """Reads, transforms and checks.

    `on_read` sees the rows as they were read, and gives those that go on, or raises. Checks are of all the rows.
    Bad rows and failed checks are results, which the caller judges. An input that cannot be read is a DataError.
    """
    if any(check.by for check in steps.checks):
        workspace = replace(workspace, limits=replace(workspace.limits, footers=MOST_FOOTERS))
    as_read = _read(given, steps.layout, workspace)
    stage = _transform(on_read(as_read), steps, workspace)
    has_too_many = bool(stage.rejected) and stage.rejected > steps.allowed_rejects(RowCounts.total(stage.files).read)
    return Prepared(as_read, stage, has_too_many, () if has_too_many else _check(as_read, steps, workspace))


@contextlib.contextmanager
def temporary_workspace(limits: Limits, within: Path | None = None) -> Iterator[Workspace]:
    """Gives a workspace for work outside any job. What is staged in it goes when it is left."""
    with tempfile.TemporaryDirectory(prefix="automator-", dir=within, ignore_cleanup_errors=True) as root:
        numbers = itertools.count()

        def new_folder() -> Path:
            folder = Path(root, str(next(numbers)))
            folder.mkdir()
            return folder

        today = datetime.now(UTC).date()
        yield Workspace(new_folder, limits, lambda: ExpressionContext(run_date=today, scratch=new_folder()))


def _read(given: Input, layout: Layout, workspace: Workspace) -> Stage:
    if isinstance(given, Stage):
        return given
    if isinstance(given, Files):
        return stage_files(given.sources, layout, workspace.limits, workspace.new_folder(), workspace.progress)
    return stage_streams(given.streams, layout, workspace.new_folder(), workspace.progress)


def _transform(as_read: Stage, steps: Steps, workspace: Workspace) -> Stage:
    if steps.transform is None or steps.transform.is_empty:
        return as_read
    from processes.transform.apply import apply_transform

    joined = [_references(steps).joined(step) for step in steps.transform.references.values()]
    folder = workspace.new_folder()
    return apply_transform(as_read, steps.transform, joined, folder, workspace.expressions(), workspace.progress)


def _check(as_read: Stage, steps: Steps, workspace: Workspace) -> "Sequence[CheckResult]":
    """Checks the rows as they were read, which is what a sender's control totals speak of."""
    if not steps.checks:
        return ()
    from processes.transform.checks import run_checks

    control_text = _references(steps).control_text
    return run_checks(as_read, steps.checks, workspace.expressions(), control_text, workspace.progress, steps.usual)


def _references(steps: Steps) -> References:
    assert steps.references is not None, "Joins and checks need references."
    return steps.references
