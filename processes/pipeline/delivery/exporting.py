"""Delivers a job's staged rows to one export."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

import pyarrow as pa
from django.conf import settings

from exports.common.errors import DataError, MisfitError
from exports.common.rows import Rows
from exports.databases import LoadRequest
from exports.delivery.files import deliver_file
from exports.delivery.journal import Journal
from exports.delivery.tables import deliver_table
from exports.delivery.targets import FileTarget, table_identity
from exports.locations import clean_path
from exports.models import Delivery
from exports.writers import FormatOptions, WriteRequest, format_for, stream_csv
from processes.definitions.reserved import refuse_program
from processes.definitions.shapes import ExportDef
from processes.pipeline.context import ProjectContext
from processes.pipeline.delivery.guards import guard
from processes.pipeline.sources.contract import RowSource
from processes.pipeline.stages import Stages
from processes.queue.attachments import attach
from processes.queue.outcomes import Wait
from processes.staging import Stage

ACE_FORMATS = ("accdb", "dbf", "mdb")
ACE_DAO = "ace_dao"
UNMATCHED = "unmatched"


def deliver_export(context: ProjectContext, source: RowSource, stages: Stages, export: ExportDef) -> None:
    """Gives an export the rows that it lacks, in its own queue, unless that is done."""
    part = source.part_for(export.name)
    if part is None or export.name in context.checkpoint.exported:
        return
    context.enter(f"Delivering {export.name}", export)
    journal = context.journal(export.name)
    if not journal.is_done:
        queue_id = context.snapshot.queue_id(export.queue, context.project.queue)
        if queue_id != context.job.queue_id:
            raise Wait(f"Moved to the queue of {export.name}.", queue_id=queue_id)
        _deliver(context, source, export, journal, stages.get(part))
    source.delivered(export.name)
    context.checkpoint.exported.append(export.name)


def _deliver(context: ProjectContext, source: RowSource, export: ExportDef, journal: Journal, stage: Stage) -> None:
    rows = rows_for(context, export, stage)
    try:
        (_to_table if export.connection else _to_file)(context, export, journal, rows)
    except MisfitError as error:
        came_from = ""
        if not (export.where or export.summary):
            place = stage.place_of(error.row)
            context.attempt.set(item_at_fault=source.item_at(place[0].name, place[1]) if place else "")
            came_from = f" It came from {place[0].name}, {place[0].unit} {place[1]}." if place else ""
        raise DataError(f"{journal.delivery.label} cannot take a value. {error}{came_from}") from error
    context.log(account_of(journal.delivery))
    for note in journal.delivery.result.get("notes", ()):
        context.log(f"{journal.delivery.label}: {note}")


def rows_for(context: ProjectContext, export: ExportDef, stage: Stage) -> Rows:
    """Gives the rows as this export takes them: with its own columns, `where` and summary."""
    if not (export.columns or export.where or export.summary):
        return stage.rows()
    from processes.transform.shaping import shape_rows

    return shape_rows(stage.rows(), export.renames, export.where, export.summary, context.expressions)


def account_of(delivery: Delivery) -> str:
    result = delivery.result
    if result.get("skipped"):
        return f"{delivery.label} is already there, so it is skipped."
    extras = {
        "updated": "updated",
        "deleted": "deleted",
        "unmatched": "with no match",
        "escaped": "cells kept from running as formulas",
    }
    details = ", ".join(f"{result[key]:,} {words}" for key, words in extras.items() if result.get(key))
    return f"Delivered {result.get('rows', 0):,} rows to {delivery.label}{details and f' ({details})'}."


def _to_table(context: ProjectContext, export: ExportDef, journal: Journal, rows: Rows) -> None:
    assert export.connection is not None
    database = context.snapshot.database(export.connection)
    table = context.macros().in_text(export.table)
    target, label = table_identity(database, table), f"table {table} in {export.connection}"
    # Appends cannot undo each other, so they go side by side.
    with (
        context.attempt.holding({} if export.mode == "append" else {target: label}),
        _unmatched(context, export) as (collect, keep),
    ):
        _record_target(context, journal, target=target, label=label)
        guard(context, export, journal.delivery)
        request = LoadRequest(
            rows,
            table,
            export.mode,
            export.keys,
            key=journal.delivery.key,
            bulk=context.process.bulk_behavior,
            use_transaction=context.process.in_transaction,
            allow_empty=export.allow_empty,
            unmatched=collect,
            progress=lambda done: context.attempt.progress(done, rows.count),
        )
        deliver_table(journal, database, request, keep)


def _to_file(context: ProjectContext, export: ExportDef, journal: Journal, rows: Rows) -> None:
    macros = context.macros()
    store = context.store(export.location)
    target = FileTarget(
        store, context.snapshot.address(export.location), clean_path(macros.in_path(export.path)), context.scratch
    )
    refuse_program(target.path)
    file_format = format_for(target.path, export.format)
    table = macros.in_text(export.table)
    label = f"{target.path} ({table})" if table else target.path
    is_bulk = _uses_ace_dao(context, export, file_format.name)
    resources = {target.identity: target.path} | ({ACE_DAO: "the ACE DAO writer"} if is_bulk else {})
    with (
        context.attempt.holding(resources),
        _unmatched(context, export) as (collect, keep),
        contextlib.ExitStack() as stack,
    ):
        _record_target(
            context, journal, target=target.identity, label=label, location=export.location, path=target.path
        )
        guard(context, export, journal.delivery, target_exists=export.if_exists is None and bool(target.stat()))
        template = clean_path(macros.in_path(export.template))
        if template and store.stat(template) is None:
            raise DataError(f"The template {template} is not in the location {export.location}.")
        request = WriteRequest(
            _with_progress(context, rows),
            export,
            table or PurePosixPath(target.path).stem,
            export.mode,
            export.keys,
            template=stack.enter_context(store.fetch(template, context.scratch)) if template else None,
            allow_empty=export.allow_empty,
            bulk=is_bulk,
            unmatched=collect,
            table_given=bool(table) or file_format.name in ACE_FORMATS,
        )
        deliver_file(journal, target, file_format, request, keep)


def _record_target(context: ProjectContext, journal: Journal, **where: str) -> None:
    if any(getattr(journal.delivery, name) != value for name, value in where.items()):
        context.attempt.defer(lambda: Delivery.objects.filter(pk=journal.delivery.pk).update(**where))
        vars(journal.delivery).update(where)


def _uses_ace_dao(context: ProjectContext, export: ExportDef, format_name: str) -> bool:
    behavior = context.process.export_behavior
    if format_name not in ACE_FORMATS or (settings.EXPORT_BEHAVIOR if behavior == "default" else behavior) != ACE_DAO:
        return False
    if export.mode in ("update", "upsert"):
        context.log(f"ACE DAO cannot {export.mode}, so {export.name} falls back to ACE OleDb.")
        return False
    return True


def _with_progress(context: ProjectContext, rows: Rows) -> Rows:
    def batches() -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in rows.batches():
            yield batch
            done += len(batch)
            context.attempt.progress(done, rows.count)

    return Rows(rows.schema, rows.count, batches)


@contextlib.contextmanager
def _unmatched(
    context: ProjectContext, export: ExportDef
) -> Iterator[tuple[Callable[[pa.RecordBatch], None], Callable[[], None]]]:
    """Gives two functions: one collects the rows that `update` found no match for, and one attaches them to the job."""
    if export.mode != "update":
        yield (lambda batch: None), (lambda: None)
        return
    path = context.scratch / f"{UNMATCHED}.csv"
    with path.open("wb") as file:

        def collect(batch: pa.RecordBatch) -> None:
            stream_csv(file, Rows.of(pa.Table.from_batches([batch])), FormatOptions(header=not file.tell()))

        def keep() -> None:
            file.flush()
            attach(context.attempt, f"{UNMATCHED}/{context.project.name}/{export.name}", path)

        yield collect, keep
