"""Delivers a job's staged rows to its exports, and takes back the loads that they replace."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cached_property

import pyarrow as pa
from django.utils import timezone

from exports.common.errors import AutomatorError, DataError, MisfitError
from exports.common.rows import Rows
from exports.common.taking_back import TakeBack
from exports.delivery.journal import Journal
from exports.models import Delivery, DeliveryState
from exports.writers import FormatOptions, stream_csv
from processes.definitions.shapes import ExportDef
from processes.loads import outputs
from processes.loads.removals import Removal, removals_for
from processes.loads.states import replaced_by
from processes.models import Load, Output
from processes.pipeline.context import ProjectContext
from processes.pipeline.delivery.begun import deliveries_of
from processes.pipeline.delivery.destinations import Change, Destination, Observers, destination_of
from processes.pipeline.delivery.guards import guard
from processes.pipeline.delivery.writing import Record, Writer, account_of
from processes.pipeline.loads.indexing import index_meanwhile
from processes.pipeline.loads.replay import Replay, shaped
from processes.pipeline.loads.taking_back import TakingBack, naming
from processes.pipeline.sources.contract import RowSource
from processes.pipeline.stages import Stages
from processes.queue.attachments import attach
from processes.queue.outcomes import HeldError, Wait

UNMATCHED = "unmatched"
TAKE_BACK = "take_back"
LOOK_AGAIN = timedelta(seconds=1)


def new_output(context: ProjectContext, export: ExportDef) -> Output:
    """Gives the unsaved record of what the job gives an export."""
    assert context.job.snapshot_id is not None
    return Output(
        process_id=context.run.process_id,
        snapshot_id=context.job.snapshot_id,
        project=context.project.name,
        export=export.name,
        destination=outputs.destination_key(context.snapshot, export),
        mode=export.mode,
        date=context.date,
        run_number=context.run.pk,
    )


class Exports:
    def __init__(self, context: ProjectContext, source: RowSource, stages: Stages) -> None:
        self.context, self.source, self.stages = context, source, stages
        self.writer = Writer(context.attempt, context.keeper, context.new_folder)
        self.taking_back = TakingBack(Replay(context.new_folder, context.attempt.progress), context.stack)
        self._destinations: dict[str, Destination] = {}

    def check(self) -> None:
        """Raises, before anything is delivered, what a later export or a taking back is known to raise."""
        context, seen = self.context, set[str]()
        self._follow_tables()
        due = [
            (export, part)
            for export in context.project.exports
            if (part := self.source.part_for(export.name)) is not None
        ]
        # Where an earlier job has set out to take rows back, they may be gone already.
        removals = {
            target: removal
            for target, removal in self._removals().items()
            if not any(share.taken_back_by_id in self._going_on for share in removal.shares)
        }
        if context.checkpoint.is_checked or (len(due) < 2 and not removals):
            return
        context.enter("Checking that the rows fit")
        for export, part in due:
            # A destination that is away, or whose driver is on another node, cannot be asked.
            with _unless_unknown(), self._blaming(export, part):
                destination = self._destination(export)
                change = self._change(export, part, removals.pop(destination.target, None))
                guard(context, export, destination, self.source.loads_in(part), change.rows)
                # The first finds out for itself, and a second export to one target depends on the first.
                if (seen or removals) and destination.identity not in seen:
                    destination.check(change)
                seen.add(destination.identity)
        for removal in removals.values():
            with _unless_unknown():
                self.taking_back.check(removal)
        context.checkpoint.is_checked = True

    def deliver(self, export: ExportDef) -> None:
        """Gives an export the rows that it lacks, in its own queue, unless that is done."""
        context, part = self.context, self.source.part_for(export.name)
        cut_short = self._cut_short(export)
        if (part is None and not cut_short) or export.name in context.checkpoint.exported:
            return
        context.enter(f"Delivering {export.name}", export)
        journal = None if part is None else context.journal(export.name)
        if cut_short or (journal and not journal.is_done):
            queue_id = context.snapshot.queue_id(export.queue, context.project.queue)
            if queue_id != context.job.queue_id:
                raise Wait(f"Moved to the queue of {export.name}.", queue_id=queue_id)
        for output in cut_short:
            self._finish(output)
        if journal and part is not None and not journal.is_done:
            with self._blaming(export, part):
                self._deliver(export, part, journal)
        self.source.delivered(export.name)
        context.checkpoint.exported.append(export.name)

    def take_back_elsewhere(self) -> None:
        """Takes the replaced loads back from the targets that this job has not written to."""
        context = self.context
        for target, removal in self._removals().items():
            context.enter(f"Taking rows back from {removal.output}", outputs.export_of(removal.output)[1])
            journal = context.journal(target, TAKE_BACK)
            if not journal.is_done:
                self.taking_back.carry_out(removal, self.writer, journal)
                context.log(f"Took {journal.delivery.result.get('taken_back', 0):,} rows back from {removal.output}.")

    def _follow_tables(self) -> None:
        context = self.context
        for export in (each for each in context.project.exports if each.connection):
            with _unless_unknown():
                key, table = outputs.destination_key(context.snapshot, export), self._destination(export)
                outputs.follow_table(context.run.process_id, key, table.label, table.target)

    def _deliver(self, export: ExportDef, part: str, journal: Journal) -> None:
        context, destination, loads = self.context, self._destination(export), self.source.loads_in(part)
        removal = self._removals().get(destination.target)
        change = self._change(export, part, removal)
        output = new_output(context, export)
        output.recipe = self.stages.recipe(part)
        index_meanwhile(context, output, self.stages.get(part))
        with context.attempt.holding(destination.resources(change)), _unmatched(context, export) as observers:
            # A prepared file has been settled by whoever came later. A prepared load may never have been committed.
            if journal.delivery.state == DeliveryState.PENDING or export.connection:
                guard(context, export, destination, loads, change.rows)
            self._write(
                destination, journal, change, Record(output, loads, removal.shares if removal else ()), observers
            )

    def _finish(self, output: Output) -> None:
        """Goes on with an earlier job's append that was cut short, under its key, so that only the rest is added."""
        context, destination = self.context, self.taking_back.destination(output)
        if undone := Load.objects.filter(pk__in=outputs.loads_in(output), undone_at__isnull=False).first():
            reason = f"Job {undone.undo_job_id} is taking the rows of load {undone.pk} back from {output}."
            if undone.undo_job and undone.undo_job.is_active:
                raise Wait(reason, until=timezone.now() + LOOK_AGAIN)
            raise AutomatorError(f"{reason} It has stopped: restart it, and then this job.")
        # Only what that job set out to take back, since its commit may have been made.
        replaced = Load.objects.filter(shares__taken_back_by=output.pk, replaced_by__isnull=False)
        removal = removals_for(set(replaced), [output.pk]).get(output.target)
        rows = self.taking_back.replay.rows(output, outputs.loads_in(output))
        change = Change(rows, "append", take_back=self._take_backs(removal))
        context.log(f"Run {output.run_number} was cut short in delivering to {output}. This job delivers the rest.")
        with context.attempt.holding(destination.resources(change)):
            journal = Journal(Delivery.objects.get(pk=output.pk), context.attempt.fenced)
            self._write(destination, journal, change, Record(), Observers())

    def _write(
        self, destination: Destination, journal: Journal, change: Change, record: Record, observers: Observers
    ) -> None:
        with naming(destination.label):
            self.writer.write(destination, journal, change, record, observers)
        for line in account_of(journal.delivery):
            self.context.log(line)

    def _destination(self, export: ExportDef) -> Destination:
        context = self.context
        if export.name not in self._destinations:
            self._destinations[export.name] = destination_of(
                context.snapshot, export, context.macros(), context.store, lambda: context.scratch
            )
        return self._destinations[export.name]

    def _change(self, export: ExportDef, part: str, removal: Removal | None) -> Change:
        rows = shaped(self.stages.get(part).rows(), export, lambda: self.context.expressions)
        change = Change(rows, export.mode, export.keys, export.allow_empty)
        return (
            change if export.mode == "overwrite" else dataclasses.replace(change, take_back=self._take_backs(removal))
        )

    def _take_backs(self, removal: Removal | None) -> Sequence[TakeBack]:
        # What was written over the whole target is, for an export that adds to it, only rows to take out.
        return self.taking_back.take_backs(dataclasses.replace(removal, is_whole=False)) if removal else ()

    @cached_property
    def _replaced(self) -> list[Load]:
        return replaced_by(self.source.loads.owned)

    def _removals(self) -> dict[str, Removal]:
        if not self._replaced:
            return {}
        own = deliveries_of(self.context.job).values_list("pk", flat=True)
        return removals_for(self._replaced, [*own, *self._going_on])

    @cached_property
    def _going_on(self) -> set[int]:
        """The numbers of the deliveries that earlier jobs left unfinished, of loads that this one took over."""
        return {output for reach in self.source.loads.reaches.values() for output in reach.cut_short.values()}

    def _cut_short(self, export: ExportDef) -> Sequence[Output]:
        """Finds the appends to this export that earlier jobs left unfinished, of loads that this one took over."""
        destination = outputs.destination_key(self.context.snapshot, export)
        numbers = {reach.cut_short.get(destination) for reach in self.source.loads.reaches.values()} - {None}
        if not numbers or export.mode != "append":
            return ()
        earlier = Output.objects.filter(pk__in=numbers, mode="append").select_related("delivery")
        return list(earlier.exclude(delivery__job_number=self.context.job.pk, delivery__is_current=True))

    @contextlib.contextmanager
    def _blaming(self, export: ExportDef, part: str) -> Iterator[None]:
        """Says where a value that does not fit came from."""
        context = self.context
        try:
            yield
        except MisfitError as error:
            context.checkpoint.was_refused, came_from = True, ""
            if not (export.where or export.summary):
                place = self.stages.get(part).place_of(error.row)
                context.attempt.set(item_at_fault=self.source.item_at(place[0].name, place[1]) if place else "")
                came_from = f" It came from {place[0].name}, {place[0].unit} {place[1]}." if place else ""
            raise DataError(f"{self._destination(export).label} cannot take a value. {error}{came_from}") from error
        except DataError:
            context.checkpoint.was_refused = True
            raise


@contextlib.contextmanager
def _unless_unknown() -> Iterator[None]:
    try:
        yield
    except (DataError, HeldError):
        raise
    except (AutomatorError, OSError):
        pass


@contextlib.contextmanager
def _unmatched(context: ProjectContext, export: ExportDef) -> Iterator[Observers]:
    """Collects the rows that `update` finds no match for, and attaches them to the job."""
    if export.mode != "update":
        yield Observers()
        return
    path = context.scratch / f"{UNMATCHED}.csv"
    with path.open("wb") as file:

        def collect(batch: pa.RecordBatch) -> None:
            stream_csv(file, Rows.of(pa.Table.from_batches([batch])), FormatOptions(header=not file.tell()))

        def keep() -> None:
            file.flush()
            attach(context.attempt, f"{UNMATCHED}/{context.project.name}/{export.name}", path)

        yield Observers(unmatched=collect, written=keep)
