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
from processes.pipeline.context import Work
from processes.pipeline.delivery.guards import guard
from processes.queue.attachments import attach
from processes.staging import Stage

ACE_FORMATS = ("accdb", "dbf", "mdb")
ACE_DAO = "ace_dao"
UNMATCHED = "unmatched"


def deliver(work: Work, export: ExportDef, journal: Journal, stage: Stage) -> None:
    rows = rows_for(work, export, stage)
    try:
        (_to_table if export.connection else _to_file)(work, export, journal, rows)
    except MisfitError as error:
        origin = "" if export.where or export.summary else stage.origin(error.row)
        source = f" It came from {origin}." if origin and not origin.startswith("row") else ""
        raise DataError(f"{journal.delivery.label} cannot take a value. {error}{source}") from error
    work.log(account_of(journal.delivery))
    for note in journal.delivery.result.get("notes", ()):
        work.log(f"{journal.delivery.label}: {note}")


def rows_for(work: Work, export: ExportDef, stage: Stage) -> Rows:
    if not (export.columns or export.where or export.summary):
        return stage.rows()
    from processes.transform.shaping import shape_rows

    return shape_rows(stage.rows(), export.renames, export.where, export.summary, work.expressions)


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


def _to_table(work: Work, export: ExportDef, journal: Journal, rows: Rows) -> None:
    assert export.connection is not None
    database = work.snapshot.database(export.connection)
    table = work.macros().in_text(export.table)
    target, label = table_identity(database, table), f"table {table} in {export.connection}"
    # Appends cannot undo each other, so they go side by side.
    with (
        work.attempt.holding({} if export.mode == "append" else {target: label}),
        _unmatched(work, export) as (collect, keep),
    ):
        _aim(work, journal, target=target, label=label)
        guard(work, export, journal.delivery)
        request = LoadRequest(
            rows,
            table,
            export.mode,
            export.keys,
            key=journal.delivery.key,
            bulk=work.process.bulk_behavior,
            use_transaction=work.process.in_transaction,
            allow_empty=export.allow_empty,
            unmatched=collect,
            progress=lambda done: work.attempt.progress(done, rows.count),
        )
        deliver_table(journal, database, request, keep)


def _to_file(work: Work, export: ExportDef, journal: Journal, rows: Rows) -> None:
    macros = work.macros()
    store = work.store(export.location)
    target = FileTarget(
        store, work.snapshot.address(export.location), clean_path(macros.in_path(export.path)), work.scratch
    )
    refuse_program(target.path)
    file_format = format_for(target.path, export.format)
    table = macros.in_text(export.table)
    label = f"{target.path} ({table})" if table else target.path
    is_bulk = _uses_ace_dao(work, export, file_format.name)
    resources = {target.identity: target.path} | ({ACE_DAO: "the ACE DAO writer"} if is_bulk else {})
    with work.attempt.holding(resources), _unmatched(work, export) as (collect, keep), contextlib.ExitStack() as stack:
        _aim(work, journal, target=target.identity, label=label, location=export.location, path=target.path)
        guard(work, export, journal.delivery, target_exists=export.if_exists is None and bool(target.stat()))
        template = clean_path(macros.in_path(export.template))
        if template and store.stat(template) is None:
            raise DataError(f"The template {template} is not in the location {export.location}.")
        request = WriteRequest(
            _reporting(work, rows),
            export,
            table or PurePosixPath(target.path).stem,
            export.mode,
            export.keys,
            template=stack.enter_context(store.fetch(template, work.scratch)) if template else None,
            allow_empty=export.allow_empty,
            bulk=is_bulk,
            unmatched=collect,
            table_given=bool(table) or file_format.name in ACE_FORMATS,
        )
        deliver_file(journal, target, file_format, request, keep)


def _aim(work: Work, journal: Journal, **where: str) -> None:
    if any(getattr(journal.delivery, name) != value for name, value in where.items()):
        work.attempt.defer(lambda: Delivery.objects.filter(pk=journal.delivery.pk).update(**where))
        vars(journal.delivery).update(where)


def _uses_ace_dao(work: Work, export: ExportDef, format_name: str) -> bool:
    behavior = work.process.export_behavior
    if format_name not in ACE_FORMATS or (settings.EXPORT_BEHAVIOR if behavior == "default" else behavior) != ACE_DAO:
        return False
    if export.mode in ("update", "upsert"):
        work.log(f"ACE DAO cannot {export.mode}, so {export.name} falls back to ACE OleDb.")
        return False
    return True


def _reporting(work: Work, rows: Rows) -> Rows:
    def batches() -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in rows.batches():
            yield batch
            done += len(batch)
            work.attempt.progress(done, rows.count)

    return Rows(rows.schema, rows.count, batches)


@contextlib.contextmanager
def _unmatched(work: Work, export: ExportDef) -> Iterator[tuple[Callable[[pa.RecordBatch], None], Callable[[], None]]]:
    """Two functions: one collects the rows that `update` found no match for, and one attaches them to the job."""
    if export.mode != "update":
        yield (lambda batch: None), (lambda: None)
        return
    path = work.scratch / f"{UNMATCHED}.csv"
    with path.open("wb") as file:

        def collect(batch: pa.RecordBatch) -> None:
            stream_csv(file, Rows.of(pa.Table.from_batches([batch])), FormatOptions(header=not file.tell()))

        def keep() -> None:
            file.flush()
            attach(work.attempt, f"{UNMATCHED}/{work.project.name}/{export.name}", path)

        yield collect, keep
