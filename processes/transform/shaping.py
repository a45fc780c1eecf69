"""Applies an export's own `where`, `summary` and `columns`, in that order."""

import itertools
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import pyarrow as pa

from exports.common.rows import Rows
from processes.staging import Stage, StageWriter
from processes.transform.apply import apply_transform
from processes.transform.columns import empty_batch, require_column
from processes.transform.context import ExpressionContext, Progress
from processes.transform.engine import errors_about
from processes.transform.settings import Summary, Transform


def shape_rows(
    rows: Rows,
    columns: Mapping[str, str] | None,
    where: str | None,
    summary: Summary | None,
    context: ExpressionContext,
    progress: Progress = lambda _: None,
) -> Rows:
    """Filter, summarise and pick columns for one export. The result may read from the context's scratch folder.

    `columns` maps each name of the output to its source.
    """
    if where or summary:
        rows = _transformed(rows, Transform(where=where, summary=summary), context, progress)
    if not columns:
        return rows
    with errors_about("The export's columns"):
        sources = [require_column(source, rows.schema.names) for source in columns.values()]
    schema = pa.schema(rows.schema.field(source).with_name(name) for name, source in zip(columns, sources, strict=True))
    return Rows(
        schema, rows.count, lambda: (batch.select(sources).rename_columns(schema.names) for batch in rows.batches())
    )


def stage_batches(batches: Iterable[pa.RecordBatch], folder: Path) -> Stage:
    """Write rows as a stage, where the sandbox can read them."""
    with StageWriter(folder) as writer:
        for batch in batches:
            writer.write(batch)
        return writer.finish(())


def _transformed(rows: Rows, transform: Transform, context: ExpressionContext, progress: Progress) -> Rows:
    """Transform rows into a folder that is removed once nothing can read them any more."""
    context.scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=context.scratch))
    try:
        with tempfile.TemporaryDirectory(dir=context.scratch, ignore_cleanup_errors=True) as before:
            stage = stage_batches(itertools.chain([empty_batch(rows.schema)], rows.batches()), Path(before))
            shaped = apply_transform(stage, transform, (), folder, context, progress)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(shaped, shutil.rmtree, folder, ignore_errors=True)

    def batches() -> Iterator[pa.RecordBatch]:
        # As a generator it holds on to the stage, and so to its files, for as long as it is read.
        yield from shaped.rows().batches()

    return Rows(shaped.schema, shaped.count, batches)
