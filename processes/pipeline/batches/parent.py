"""The job of a project with batches: it makes them, waits for them, and closes the books."""

import dataclasses
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from exports import databases
from exports.common.errors import DataError
from exports.delivery.tables import commit_once
from exports.delivery.targets import table_identity
from exports.models import Delivery, DeliveryState
from processes.handlers import batches as records
from processes.handlers.chains import await_children
from processes.models import HeldFor, Job
from processes.models.handler_keys import BATCH
from processes.models.runs import ROW_COUNTS
from processes.pipeline.actions.performing import run_actions
from processes.pipeline.context import Work
from processes.pipeline.delivery.exporting import account_of
from processes.pipeline.delivery.guards import guard
from processes.pipeline.sources.query_rows import Query
from processes.queue.outcomes import HeldError

COUNTS = "Source and delivered counts"


@dataclass(frozen=True)
class Copy:
    """What is settled once for all the batches."""

    # New for each generation, so that the ledger does not take new batches for old ones.
    id: str
    table: str
    # How each batch loads: append, update, upsert or replace. With overwrite, it appends to a staging table.
    mode: str
    schema: str
    count: int = 0

    def scope(self, order: int, column: str) -> databases.Scope:
        return databases.Scope(f"{self.id} {order}", column)


def run_batches(work: Work) -> bool:
    if not work.saved.get("is_delivered"):
        if "copy" not in work.saved:
            _take_back(work)
            run_actions(work, "before")
            if not _generate(work):
                return False
        await_children(work.attempt)
        _close(work, Copy(**work.saved["copy"]))
        work.remember(is_delivered=True)
        work.attempt.save(saved=work.job.saved | {"has_batches": False})
    run_actions(work, "after")
    return True


def _destination(work: Work) -> databases.Database:
    return work.snapshot.database(work.project.exports[0].connection or "")


def _take_back(work: Work) -> None:
    """Removes what the batches of an earlier go at this job added."""
    if not work.saved.get("obsolete"):
        return
    work.enter("Removing the rows of the old batches")
    old, database = Copy(**work.saved["obsolete"]), _destination(work)
    if old.mode == "overwrite":
        databases.drop_staging(database, databases.staging_name(database, old.table, old.id))
    elif old.mode == "append" and (column := work.saved.get("old_column")):
        for order in range(1, old.count + 1):
            databases.delete_scope(database, old.table, old.scope(order, column), _fence(work))
            work.attempt.progress(order, old.count)
    work.remember(obsolete=None, own_table=old.table)


def _fence(work: Work) -> Any:
    return lambda has_ledger: work.attempt.save()


def _generate(work: Work) -> bool:
    settings, export, query = work.project.batches, work.project.exports[0], Query.of(work)
    assert settings is not None
    work.enter("Generating batches")
    table, mode = work.macros().in_text(export.table), export.mode
    if mode in ("skip", "fail"):
        if work.saved.get("own_table") != table and databases.table_exists(_destination(work), table):
            if mode == "fail":
                raise DataError(f"The table {table!r} exists already, and `if_exists` is `fail`.")
            work.log(f"The table {table} is already there, so it is skipped.")
            return False
        mode = "append"
    schema = databases.query_schema(query.database, query.sql, query.parameters).serialize().to_pybytes().hex()
    pieces = _pieces(query, settings.partition_by, settings.size)
    queue_id = work.snapshot.queue_id(export.queue, work.project.queue)
    count = records.generate(
        work.attempt, pieces, settings.concurrency, records.SAVED_AT_ONCE, handler=BATCH, queue_id=queue_id
    )
    work.remember(copy=dataclasses.asdict(Copy(uuid.uuid4().hex, table, mode, schema, count)))
    work.attempt.save(saved=work.job.saved | {"has_batches": True})
    return True


def _pieces(query: Query, column: str, size: int) -> Iterator[records.Piece]:
    """At least one, so that a query with no rows still creates or empties its table."""
    ranges = databases.ranges(query.database, query.sql, column, size, query.parameters)
    each: databases.Range | None = next(ranges, databases.Range(None, None, True, 0))
    while each:
        yield records.Piece(each.low, each.high, each.count, dataclasses.asdict(each))
        each = next(ranges, None)


def _close(work: Work, copy: Copy) -> None:
    export, batches = work.project.exports[0], records.own_batches(work.job)
    work.enter("Comparing the counts")
    records.note_failed_tests(work.attempt, batches)
    work.remember(counts={name: sum(batch.rows[name] for batch in batches) for name in ROW_COUNTS})
    _compare_counts(work, batches)
    work.enter(f"Delivering {export.name}", export_retry=work.process.export_retry, export=export.name)
    journal, database = work.journal(export.name), _destination(work)
    where = {"target": table_identity(database, copy.table), "label": f"table {copy.table} in {export.connection}"}
    with work.attempt.fenced():
        Delivery.objects.filter(pk=journal.delivery.pk).update(**where)
    journal.delivery.refresh_from_db()
    if copy.mode != "overwrite":
        names = ("rows", "updated", "unmatched")
        journal.record(DeliveryState.DONE, result={name: sum(each.result[name] for each in batches) for name in names})
    else:
        staging = databases.staging_name(database, copy.table, copy.id)

        def publish(**protocol: Any) -> dict[str, Any]:
            loaded = databases.publish_staging(
                database, staging, copy.table, allow_empty=export.allow_empty, **protocol
            )
            return dataclasses.asdict(loaded)

        with work.attempt.holding({where["target"]: where["label"]}):
            guard(work, export, journal.delivery)
            commit_once(journal, publish)
        databases.drop_staging(database, staging)
    work.log(account_of(journal.delivery))


def _compare_counts(work: Work, batches: list[Job]) -> None:
    query = Query.of(work)
    source = databases.count(query.database, query.sql, query.parameters)
    delivered = sum(batch.result["rows"] for batch in batches)
    left_out = sum(batch.result["left_out"] + batch.result["unmatched"] for batch in batches)
    passed = source == delivered + left_out
    message = f"The source has {source:,} rows, and {delivered:,} were delivered."
    if left_out:
        message += f" {left_out:,} were filtered, rejected or had no match."
    others = [check for check in work.job.checks if check["project"] != work.project.name]
    check = {"label": COUNTS, "passed": passed, "message": message, "project": work.project.name}
    work.attempt.set(checks=[*others, check])
    # A release that was given for a batch's test, or for other figures, does not cover these.
    is_released = work.job.released.count(HeldFor.CHECK) > work.saved.get("releases", {}).get(message, 2**31)
    if not (passed or is_released):
        work.remember(releases={message: work.job.released.count(HeldFor.CHECK)})
        raise HeldError(
            HeldFor.CHECK,
            f"The counts differ. {message} The source may have changed meanwhile. Run the job again, or release it.",
        )
    work.log(message)
