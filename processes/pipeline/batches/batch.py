"""One batch of a project: its range of the query, through the project's steps, into the table."""

import contextlib
from pathlib import Path
from typing import Any

import pyarrow as pa
from django.db.models import F, Sum

from exports import databases
from exports.common.errors import DataError, MisfitError
from exports.common.rows import Rows
from exports.databases.columns import find_name
from exports.delivery.journal import Journal
from exports.delivery.tables import deliver_table
from exports.models import Delivery, DeliveryState
from processes.extract.contract import Summary
from processes.extract.headers import fold
from processes.extract.tolerance import allowed_rejects
from processes.handlers import batches as records
from processes.models import Job
from processes.models.handler_keys import BATCH
from processes.pipeline.batches.parent import Copy
from processes.pipeline.context import Work, clear_folder
from processes.pipeline.delivery.exporting import rows_for
from processes.pipeline.sources.contract import Feed
from processes.pipeline.sources.query_rows import Query, stage_rows, unfiltered
from processes.pipeline.stages import Stages
from processes.queue.attempt import Attempt
from processes.staging import Stage
from processes.support.locks import job_lock


class RangeFeed(Feed):
    def __init__(self, work: Work, copy: Copy) -> None:
        super().__init__(work)
        assert work.project.batches is not None
        self.settings = work.project.batches
        self.schema = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(copy.schema)))

    def choose(self) -> bool:
        return True

    def stage(self, part: str, folder: Path) -> Stage:
        query, within = Query.of(self.work), databases.Range(**self.work.job.data)
        column = self.settings.partition_by
        batches = databases.query_range(query.database, query.sql, column, within, query.parameters, self.schema)
        name, summary = f"Batch {self.work.job.saved['batch']['order']}", Summary()
        return stage_rows(self.work, name, unfiltered(batches, self.source.filters, summary), summary, folder)

    def allowed_rejects(self, read: int) -> int:
        """`max_rejects` is for the whole job."""
        job = self.work.job
        batches = Job.objects.filter(parent=job.parent_id, project=job.project, handler=BATCH)
        total = sum(saved["batch"]["total"] for saved in batches.values_list("saved", flat=True))
        used = batches.exclude(pk=job.pk).filter(error="").aggregate(sum=Sum("rows_rejected", default=0))["sum"]
        return allowed_rejects(self.work.project.max_rejects, total) - used

    def delivered(self, export: str) -> None:
        pass

    def finished(self) -> None:
        pass


def run_batch(attempt: Attempt) -> object:
    parent = Job.objects.get(children=attempt.job)
    with contextlib.ExitStack() as stack:
        result = _Batch(Work(attempt, stack, subject=parent)).run()
    clear_folder(attempt.job)
    return result


class _Batch:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.export = work.project.exports[0]
        self.copy = Copy(**work.subject.saved["projects"][work.project.name]["copy"])
        self.feed = RangeFeed(work, self.copy)
        self.database = work.snapshot.database(self.export.connection or "")
        self.order = work.job.saved["batch"]["order"]

    def run(self) -> dict[str, Any]:
        work, stages = self.work, Stages(self.work, self.feed)
        work.enter("Reading")
        journal = work.journal(self.export.name)
        if journal.delivery.state == DeliveryState.PENDING:
            clear_folder(work.job)
            stages.accept()
        rows = rows_for(work, self.export, stages.get())
        scope = self.copy.scope(self.order, self._partition_column(rows))
        work.enter(f"Delivering {self.export.name}", export_retry=work.process.export_retry, export=self.export.name)
        table = self._table(rows, scope)
        self._load(journal, rows, table, scope)
        read = work.saved["counts"]["read"]
        work.attempt.set(progress_done=read, progress_total=read)
        self._roll_up()
        if test := self.feed.settings.test:
            fault = self._fault_of(test.every_row, databases.read_scope(self.database, table, scope, rows))
            records.record_test(work.attempt, test.every_row, fault, stops=self.feed.settings.stop_if_test_failed)
        loaded = journal.delivery.result
        return {name: loaded[name] for name in ("rows", "updated", "unmatched")} | {"left_out": read - rows.count}

    def _partition_column(self, rows: Rows) -> str:
        """Under the name that the layout and the export give it."""
        name = self.feed.settings.partition_by
        fields = self.work.snapshot.layout(self.work.project.layout).fields
        name = next((new for new, field in fields.items() if fold(field.source or new) == fold(name)), name)
        name = next((new for new, old in self.export.renames.items() if old.lower() == name.lower()), name)
        column = find_name(name, rows.schema.names)
        if column is None:
            raise DataError(f"The partition column {name!r} must be among the exported columns.")
        return column

    def _table(self, rows: Rows, scope: databases.Scope) -> str:
        """An overwrite fills a staging table. A batch that is run again after that was published goes straight in."""
        if self.copy.mode != "overwrite":
            return self.copy.table
        own = Delivery.objects.filter(job_number=self.work.subject.pk, project=self.work.project.name, moment="export")
        publication = own.exclude(state=DeliveryState.PENDING).first()
        if publication is None:
            return databases.create_staging(self.database, self.copy.table, rows.schema, self.copy.id, scope.column)
        if publication.state != DeliveryState.DONE:
            raise DataError(f"Job {self.work.subject.pk} was replacing the table's rows. Restart that job first.")
        others = Delivery.objects.filter(target=publication.target, state=DeliveryState.DONE)
        if later := others.filter(finished_at__gte=publication.finished_at, pk__gt=publication.pk).last():
            raise DataError(
                f"Run {later.run_number} has since delivered to {later.label}, so this batch's rows are no longer its "
                "own to replace. Run the process again."
            )
        return self.copy.table

    def _load(self, journal: Journal, rows: Rows, table: str, scope: databases.Scope) -> None:
        work = self.work
        with work.attempt.fenced(saved=work.job.saved | {"column": scope.column}):
            label = f"batch {self.order} of table {self.copy.table} in {self.export.connection}"
            Delivery.objects.filter(pk=journal.delivery.pk).update(label=label)
        request = databases.LoadRequest(
            rows,
            table,
            self.export.mode if self.export.keys else "append",
            self.export.keys,
            key=journal.delivery.key,
            bulk=work.process.bulk_behavior,
            scope=scope,
            progress=lambda done: work.attempt.progress(done, rows.count),
        )
        try:
            deliver_table(journal, self.database, request)
        except MisfitError as error:
            raise DataError(
                f"The table {self.copy.table} cannot take a value of batch {self.order}. {error}"
            ) from error

    def _roll_up(self) -> None:
        """The job shows its batches' rows as they come."""
        job = self.work.job
        before = job.saved.get("rolled_up", {})
        more = {f"rows_{name}": F(f"rows_{name}") + count - before.get(name, 0) for name, count in job.rows.items()}
        with job_lock(job), self.work.attempt.fenced(saved=job.saved | {"rolled_up": job.rows}):
            Job.objects.filter(children=job).update(**more)

    def _fault_of(self, every_row: str, delivered: pa.Table) -> str:
        from processes.transform.checks import failing_rows

        count, first = failing_rows(delivered.to_batches(), every_row, self.work.expressions)
        return f"{every_row} fails for {count:,} of {len(delivered):,} rows. The first is {first}." if count else ""
