"""One batch of a project: its range of the query, through the project's steps, into the table."""

import contextlib

import pyarrow as pa
from django.db.models import F, Sum

from exports import databases
from exports.common.counting import counted
from exports.common.errors import DataError, MisfitError
from exports.common.rows import Rows
from exports.databases.columns import find_name
from exports.delivery.recorder import Recorder
from exports.models import Delivery, DeliveryState
from processes.extract.contract import Summary
from processes.extract.headers import fold
from processes.extract.tolerance import allowed_rejects
from processes.handlers import batches as records
from processes.models import Job, Load, Output
from processes.models.checkpoint import Copy
from processes.models.handler_keys import BATCH
from processes.pipeline.batches.parent import scope_of
from processes.pipeline.checks.acceptance import accept
from processes.pipeline.context import ProjectContext
from processes.pipeline.delivery.destinations import Change, TableDestination
from processes.pipeline.delivery.pieces import new_output
from processes.pipeline.delivery.writing import Record, Writer
from processes.pipeline.loads.replay import shaped
from processes.pipeline.prepare import Streams
from processes.pipeline.sources.contract import WHOLE, RowSource
from processes.pipeline.sources.query_rows import Query, as_input, unfiltered
from processes.pipeline.stage_folders import clear_folder
from processes.pipeline.stages import Stages
from processes.queue.attempt import Attempt


class RangeSource(RowSource):
    def __init__(self, context: ProjectContext, copy: Copy) -> None:
        super().__init__(context)
        assert context.project.batches is not None
        self.settings = context.project.batches
        self.schema = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(copy.schema)))

    def rows(self, part: str) -> Streams:
        query, within = Query.of(self.context), databases.Range(**self.context.job.data)
        column = self.settings.partition_by
        batches = databases.query_range(query.database, query.sql, column, within, query.parameters, self.schema)
        name, summary = f"Batch {records.batch_of(self.context.job).order}", Summary()
        return as_input(name, unfiltered(batches, self.input.filters, summary), summary)

    def loads_in(self, part: str) -> list[Load]:
        """All the batches are one load, which is their job's. Rows for a staging table are in no output."""
        own = self.context.subject.checkpoint.of(self.context.project.name)
        is_staged = own.batches.copy is None or own.batches.copy.mode == "overwrite"
        return [] if is_staged else list(Load.objects.filter(pk__in=own.loads))

    def allowed_rejects(self, read: int) -> int:
        """Gives what the other batches have left of `max_rejects`, which is for the whole job."""
        job = self.context.job
        batches = Job.objects.filter(parent=job.parent_id, project=job.project, handler=BATCH)
        total = sum(each.batch.total for each in batches.values_list("checkpoint", flat=True))
        used = batches.exclude(pk=job.pk).filter(error="").aggregate(sum=Sum("rows_rejected", default=0))["sum"]
        return allowed_rejects(self.context.project.max_rejects, total) - used


def run_batch(attempt: Attempt) -> object:
    parent = Job.objects.get(children=attempt.job)
    with contextlib.ExitStack() as stack:
        result = _Batch(ProjectContext(attempt, stack, subject=parent)).run()
    clear_folder(attempt.job)
    return result


class _Batch:
    def __init__(self, context: ProjectContext) -> None:
        self.context = context
        self.export = context.project.exports[0]
        copy = context.subject.checkpoint.of(context.project.name).batches.copy
        assert copy is not None
        self.copy = copy
        self.source = RangeSource(context, self.copy)
        self.database = context.snapshot.database(self.export.connection or "")
        self.batch = records.batch_of(context.job)
        self.order = self.batch.order

    def run(self) -> dict[str, int]:
        context, stages = self.context, Stages(self.context, self.source)
        context.enter("Reading")
        recorder = context.recorder(self.export.name)
        if recorder.delivery.state == DeliveryState.PENDING:
            clear_folder(context.job)
            prepared = stages.prepare()
            accept(context, self.source, prepared)
            stages.keep(prepared)
        rows = shaped(stages.get().rows(), self.export, lambda: context.expressions)
        scope = scope_of(self.copy, self.order, self._partition_column(rows))
        context.enter(f"Delivering {self.export.name}", self.export)
        table = self._table(rows, scope)
        self._load(
            recorder,
            Change(rows, self.export.mode if self.export.keys else "append", self.export.keys, scope=scope),
            table,
            stages,
        )
        read = context.job.rows_read
        context.attempt.set(progress_done=read, progress_total=read)
        self._roll_up()
        if test := self.source.settings.test:
            fault = self._fault_of(test.every_row, databases.read_scope(self.database, table, scope, rows))
            records.record_test(context.attempt, test.every_row, fault, stops=self.source.settings.stop_if_test_failed)
        loaded = recorder.delivery.result
        return {name: loaded[name] for name in ("rows", "updated", "unmatched")} | {"left_out": read - rows.count}

    def _partition_column(self, rows: Rows) -> str:
        """Names the partition column as the layout and the export have renamed it."""
        name = self.source.settings.partition_by
        fields = self.context.layout.fields
        name = next((new for new, field in fields.items() if fold(field.source or new) == fold(name)), name)
        name = next((new for new, old in self.export.renames.items() if old.lower() == name.lower()), name)
        column = find_name(name, rows.schema.names)
        if column is None:
            raise DataError(f"The partition column {name!r} must be among the exported columns.")
        return column

    def _table(self, rows: Rows, scope: databases.Scope) -> str:
        """Names the table to load. An overwrite fills a staging table, until that has been published."""
        if self.copy.mode != "overwrite":
            return self.copy.table
        own = Delivery.objects.filter(
            job_number=self.context.subject.pk, project=self.context.project.name, moment="export"
        )
        publication = own.exclude(state=DeliveryState.PENDING).first()
        if publication is None:
            return databases.create_staging(self.database, self.copy.table, rows.schema, self.copy.id, scope.column)
        if publication.state != DeliveryState.DONE:
            raise DataError(f"Job {self.context.subject.pk} was replacing the table's rows. Restart that job first.")
        others = Delivery.objects.filter(target=publication.target, state=DeliveryState.DONE)
        others = others.exclude(job_number__in=self.context.subject.children.values("pk"))
        if later := others.filter(finished_at__gte=publication.finished_at, pk__gt=publication.pk).last():
            raise DataError(
                f"Run {later.run_number} has since delivered to {later.label}, so this batch's rows are no longer its "
                "own to replace. Run the process again."
            )
        return self.copy.table

    def _load(self, recorder: Recorder, change: Change, table: str, stages: Stages) -> None:
        context = self.context
        assert change.scope is not None
        self.batch.column = change.scope.column
        destination = TableDestination(context.snapshot, self.export.connection or "", table)
        destination.label = f"batch {self.order} of table {self.copy.table} in {self.export.connection}"
        record = Record()
        if loads := self.source.loads_in(WHOLE):
            output = new_output(context, self.export)
            output.mode, output.recipe = change.if_exists, stages.recipe(WHOLE)
            record = Record(output, loads)
        try:
            Writer(context.attempt, context.keeper, context.new_folder).write(destination, recorder, change, record)
        except MisfitError as error:
            raise DataError(
                f"The table {self.copy.table} cannot take a value of batch {self.order}. {error}"
            ) from error
        if change.if_exists == "append":
            # What it appended before it was run again has just been deleted.
            earlier = Output.objects.filter(delivery__job_number=context.job.pk, delivery__is_current=False)
            context.attempt.defer(earlier.delete)

    def _roll_up(self) -> None:
        """Adds this batch's counts to its job's, which so shows the rows as they come."""
        job = self.context.job
        before, self.batch.rolled_up = self.batch.rolled_up, job.rows
        more = {f"rows_{name}": F(f"rows_{name}") + count - before.get(name, 0) for name, count in job.rows.items()}
        with self.context.attempt.locked():
            Job.objects.filter(children=job).update(**more)

    def _fault_of(self, every_row: str, delivered: pa.Table) -> str:
        from processes.transform.checks import failing_rows

        count, first = failing_rows(delivered.to_batches(), every_row, self.context.expressions)
        return (
            f"{every_row} fails for {count:,} of {counted(len(delivered), 'row')}. The first is {first}."
            if count
            else ""
        )
