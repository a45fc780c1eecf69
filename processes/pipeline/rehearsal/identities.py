"""Tells which row of one side is which of the other: by its place in the file, or a summary's row by its group."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from exports.common.rows import Rows
from processes.definitions.shapes import ExportDef, ProjectDef
from processes.extract.values.text import as_text
from processes.loads.row_hashes import Hashes, hash_rows, mix
from processes.pipeline.rehearsal.comparing import IDENTITY, LINE
from processes.staging import FILE, POSITION, Stage
from processes.staging.extending import extended
from processes.transform.columns import HIDDEN, require_column
from processes.transform.context import ExpressionContext
from processes.transform.engine import errors_about
from processes.transform.shaping import shape_rows

# Tells apart the records that share a position.
RECORD = f"{HIDDEN}record"
# Numbers the rows of a reconciliation's other side, which is all that tells those with no partner apart.
OTHER_ROW = f"{HIDDEN}other_row"
POSITION_BITS = np.uint64(44)


def told_apart(stages: Sequence[Stage], new_folder: Callable[[], Path]) -> list[Stage]:
    """Adds RECORD to the rows as they were read, if some share a position, as those on one line of JSON do.

    It is the row's number where both sides have read as many rows, and else a hash of what they read alike.
    """
    distinct = list(dict.fromkeys(stages))
    if not any(map(_has_shared_positions, distinct)):
        return list(stages)
    alike = [each.name for each in stages[0].schema if all(each in list(stage.schema) for stage in distinct)]
    has_equal_counts = len({stage.count for stage in distinct}) == 1

    def record(batch: pa.RecordBatch, start: int) -> dict[str, pa.Array]:
        numbers = np.arange(start, start + len(batch)) if has_equal_counts else hash_rows(batch.select(alike))
        return {RECORD: pa.array(numbers.view(np.int64))}

    marked = {stage: extended(stage, record, new_folder()) for stage in distinct}
    return [marked[stage] for stage in stages]


def grouping_of(project: ProjectDef, export: ExportDef) -> list[str] | None:
    """Names the columns that an export's rows are the totals of. None where they are no totals."""
    summary = export.summary_of_all or (project.transform and project.transform.summary)
    return sorted(name.strip('"').lower() for name in summary.by) if summary else None


def delivered_rows(
    stage: Stage, project: ProjectDef, export: ExportDef, files: Sequence[str], context: ExpressionContext
) -> Rows:
    """Gives the rows as the export takes them, with IDENTITY and LINE. `files` has the names of both sides' files."""
    rows = shape_rows(_with_places(stage, files), None, export.where, export.summary_of_all, context)
    if summary := export.summary_of_all or (project.transform and project.transform.summary):
        rows = _with_groups(
            rows, sorted((require_column(name, rows.schema.names) for name in summary.by), key=str.lower)
        )
    if export.columns:
        # A row that goes to another group has changed, even if the file does not show the group.
        shown = {name.lower() for name in (*export.renames, *export.renames.values())}
        groups = {name: name for name in export.split_by if name.lower() not in shown}
        rows = shape_rows(rows, export.renames | groups | {IDENTITY: IDENTITY, LINE: LINE}, None, None, context)
    with errors_about("Its keys"):
        for key in export.keys:
            require_column(key, rows.schema.names)
    return rows


def _has_shared_positions(stage: Stage) -> bool:
    if all(file.unit in ("line", "row") and not file.columns_may_vary for file in stage.files):
        return False
    last = None
    for batch in filter(len, stage.traced()):
        file, positions = batch[FILE][0].as_py(), batch[POSITION].to_numpy()
        if last == (file, positions[0]) or (positions[1:] == positions[:-1]).any():
            return True
        last = file, positions[-1]
    return False


def _with_places(stage: Stage, files: Sequence[str]) -> Rows:
    numbers = {name: number for number, name in enumerate(files)}
    starts = np.array([numbers[file.name] for file in stage.files] or [0], np.uint64) << POSITION_BITS

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in stage.traced():
            places = starts[batch[FILE].fill_null(0).to_numpy()] + _words(batch[POSITION].fill_null(0))
            if RECORD in batch.schema.names:
                places += mix(_words(batch[RECORD].fill_null(0)).copy())
            if OTHER_ROW in batch.schema.names:
                is_alone = batch[FILE].is_null().to_numpy(zero_copy_only=False)
                places = np.where(is_alone, ~_words(batch[OTHER_ROW].fill_null(0)), places)
            yield _identified(batch.select(stage.schema.names), places, batch[POSITION])

    return Rows(_with_identity(stage.schema), stage.count, batches)


def _with_groups(rows: Rows, by: Sequence[str]) -> Rows:
    names = [name for name in rows.schema.names if name not in (IDENTITY, LINE)]

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in rows.batches():
            groups = pa.record_batch({name: as_text(batch[name]) for name in by})
            hashes = hash_rows(groups) if by else np.zeros(len(batch), np.uint64)
            yield _identified(batch.select(names), hashes, pa.nulls(len(batch), pa.int64()))

    return Rows(_with_identity(pa.schema(map(rows.schema.field, names))), rows.count, batches)


def _identified(batch: pa.RecordBatch, identities: Hashes, lines: pa.Array) -> pa.RecordBatch:
    columns = [*batch.columns, pa.array(identities.view(np.int64)), lines]
    return pa.RecordBatch.from_arrays(columns, [*batch.schema.names, IDENTITY, LINE])


def _with_identity(schema: pa.Schema) -> pa.Schema:
    return pa.schema([*schema, (IDENTITY, pa.int64()), (LINE, pa.int64())])


def _words(column: pa.Array) -> Hashes:
    return np.asarray(column.to_numpy()).view(np.uint64)
