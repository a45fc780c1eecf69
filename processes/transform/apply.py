"""Applies a transform to a stage: joins, formulas, where, summary, sort."""

import contextlib
import heapq
import itertools
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from processes.extract.contract import Reject
from processes.staging import Stage, StagedFile, StageWriter, read_rejects
from processes.transform.columns import ColumnScope
from processes.transform.context import ExpressionContext, Progress
from processes.transform.engine import Engine
from processes.transform.formulas import RowSteps
from processes.transform.glimpses import note_glimpse
from processes.transform.grouping import sort, summarise
from processes.transform.joins import join_rows
from processes.transform.sandbox import run_sandboxed
from processes.transform.settings import Transform

REJECTS_AT_ONCE = 1000


def apply_transform(
    stage: Stage,
    transform: Transform,
    joined: Sequence[Stage],
    folder: Path,
    context: ExpressionContext,
    progress: Progress = lambda _: None,
) -> Stage:
    """Transform a stage into a new one in `folder`, whose counts and rejects include those of `stage`.

    An empty transform gives `stage` itself. `joined` has a stage for each join. `progress` gets the rows done, which
    start again from 0 with each step.
    """
    if folder.resolve() == stage.folder.resolve():
        raise ValueError("A stage cannot be transformed into its own folder.")
    if transform.is_empty:
        return stage
    return run_sandboxed(_transform, (stage, transform, list(joined), folder), context, progress)


def _transform(
    stage: Stage,
    transform: Transform,
    joined: list[Stage],
    folder: Path,
    context: ExpressionContext,
    progress: Progress,
) -> Stage:
    """Do the steps in turn. It runs inside the sandbox."""
    has_row_steps = bool(transform.formulas or transform.where)
    count = len(transform.joins) + has_row_steps + bool(transform.summary) + bool(transform.sort)
    chain = _StepRunner(
        stage, [*(context.scratch / f"step-{step}" for step in range(count - 1)), folder], context, progress
    )
    with contextlib.closing(Engine(context, stage.schema)) as engine:
        for join, reference in zip(transform.joins, joined, strict=True):
            chain.advance(
                join_rows(engine, chain.scope, join, ColumnScope(reference, replace(context, loads=()), lambda _: None))
            )
            chain.glimpse("join")
        if has_row_steps:
            steps = RowSteps(engine, chain.scope, transform, chain.new_rejects)
            chain.advance(steps.batches(), steps.files)
            if transform.formulas:
                note_glimpse(context.glimpses, "formulas", steps.count, [steps.first], steps.first.schema)
            if transform.where:
                chain.glimpse("where")
        if transform.summary:
            chain.advance(summarise(engine, chain.scope, transform.summary))
            chain.glimpse("summary")
        if transform.sort:
            chain.advance(sort(engine, chain.scope, transform.sort))
            chain.glimpse("sort")
    return chain.scope.stage


class _StepRunner:
    """Writes each step's rows as a stage, which the next step reads. The last gets the rejects, and is the result."""

    def __init__(self, stage: Stage, folders: list[Path], context: ExpressionContext, progress: Progress) -> None:
        self.first = stage
        self.folders = folders
        self.scope = ColumnScope(stage, context, progress)
        self.new_rejects = context.scratch / "rejects.jsonl"
        self.new_rejects.touch()

    def advance(self, batches: Iterable[pa.RecordBatch], files: Callable[[], list[StagedFile]] | None = None) -> None:
        """Write one step's stage, and remove that of the step before. `files` gives the accounts, if they changed."""
        before = self.scope.stage
        with StageWriter(self.folders.pop(0)) as writer:
            for batch in batches:
                writer.write(batch)
            if not self.folders:
                rejects = self._rejects()
                while some := list(itertools.islice(rejects, REJECTS_AT_ONCE)):
                    writer.reject(some)
            after = writer.finish(files() if files else before.files)
        if before is not self.first:
            shutil.rmtree(before.folder, ignore_errors=True)
        self.scope = ColumnScope(after, self.scope.context, self.scope.progress)

    def glimpse(self, step: str) -> None:
        stage = self.scope.stage
        note_glimpse(self.scope.context.glimpses, step, stage.count, stage.traced(), stage.traced_schema)

    def _rejects(self) -> Iterator[Reject]:
        """Merge the rejects of reading with those of the formulas, by file and position."""
        order = {file.name: index for index, file in enumerate(self.first.files)}
        both = (read_rejects(self.first.rejects_path), read_rejects(self.new_rejects))
        return iter(heapq.merge(*both, key=lambda reject: (order.get(reject.file, 0), reject.position)))
