"""A query's rows as items. The result waits on disk while its keys and hashes are compared with the lookups."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils import timezone

from exports import databases
from exports.common.counting import counted
from exports.common.errors import AutomatorError, DataError
from exports.common.groups import in_groups
from processes.extract.contract import Summary
from processes.inputs import lookups, row_selection
from processes.inputs.item_lookups import ItemLookups
from processes.inputs.row_keys import ALL_ROWS, hashes_of, keys_of
from processes.inputs.row_selection import ITEMS, TEXT, RowSelection
from processes.models import Job, Lookup, Run
from processes.pipeline.context import ProjectContext
from processes.pipeline.prepare import Streams
from processes.pipeline.sources.contract import WHOLE, NothingNewError
from processes.pipeline.sources.query_rows import QUERY, Numbered, Query, as_input, unfiltered
from processes.pipeline.sources.remembering import RememberingSource
from processes.pipeline.sources.row_lists import delete_lists, load_list, store_list
from processes.pipeline.stage_folders import folder_of
from processes.runs import transitions as run_transitions
from processes.staging import POSITION, Stage, StageWriter


class KeyedQuerySource(RememberingSource):
    @property
    def remembers(self) -> bool:
        return self.context.item_lookups.remembers

    def rows(self, part: str) -> Streams:
        summary = Summary()
        if self.context.checkpoint.is_accepted:
            result, wanted = self._find_again(part)
        else:
            result, items = self._read(summary)
            wanted = self._select(items)
        return as_input(QUERY, _rows_at(result, wanted["position"]), summary)

    def after_read(self, part: str, as_read: Stage) -> None:
        checkpoint = self.context.checkpoint
        if not checkpoint.is_accepted and all(each is None for each in checkpoint.parts.values()):
            raise NothingNewError
        self.take(Query.of(self.context).origin, as_read)

    def item_at(self, staged_name: str, position: int) -> str:
        result = self._kept_result()
        if not (result and self.input.key):
            return ""
        for row, _ in _rows_at(result, pa.array([position])):
            if len(row):
                self.context.job.checkpoint.hash_at_fault = hashes_of(row)[0].as_py()
                return keys_of(row, self.input.key)[0].as_py()
        return ""

    @classmethod
    def note(cls, context: ProjectContext, job: Job, item_lookups: ItemLookups, export: str) -> None:
        if not item_lookups.remembers:
            return
        for hashes in row_selection.hashes_to_remember(load_list(job, item_lookups), item_lookups, export):
            with context.attempt.fenced():
                item_lookups.remember(export, hashes)
            lookups.give_way()
        if any(each.name == export and item_lookups.needs_all_items(each) for each in item_lookups.project.exports):
            with context.attempt.fenced():
                item_lookups.remember(export, {ALL_ROWS: job.checkpoint.of(item_lookups.project.name).query.whole_hash})

    def narrow(self, exports: list[str], *, others_have_run: bool) -> None:
        context = self.context
        if not exports or not (others_have_run or lookups.exist(context.item_lookups.quarantine_name)):
            return
        taken, parts = load_list(context.job, context.item_lookups), dict(context.checkpoint.parts)
        for export in exports:
            before = len(row_selection.rows_for(taken, export))
            taken = row_selection.narrowed(taken, context.item_lookups, export)
            if (count := len(row_selection.rows_for(taken, export))) < before:
                rows = counted(before - count, f"row for {export} has", f"rows for {export} have")
                context.log(f"{rows} since been delivered or quarantined.")
                parts[export] = _part(export, count) if count else None
        if parts != context.checkpoint.parts:
            store_list(context, taken)
            context.checkpoint.parts = parts

    def finished(self) -> None:
        context = self.context
        if forced_at := context.checkpoint.query.forced_at:
            self._forget_before(forced_at)
        # An action may need the rows once more.
        if not context.project.after:
            context.checkpoint.is_delivered = context.checkpoint.is_accepted
            delete_lists(context)

    def _read(self, summary: Summary) -> tuple[Stage, pa.Table]:
        """Runs the query, and gives the rows that the filters leave and the list of them."""
        context, query, listed = self.context, Query.of(self.context), []
        batches = databases.query(query.database, query.sql, query.parameters)
        with closing(batches), StageWriter(context.new_folder()) as writer:
            for rows, positions in unfiltered(batches, self.input.filters, summary):
                writer.write(rows.append_column(POSITION, positions))
                columns = [positions, keys_of(rows, self.input.key).cast(TEXT), hashes_of(rows).cast(TEXT)]
                listed.append(pa.record_batch(columns, schema=ITEMS))
                context.attempt.progress(writer.count + summary.filtered)
            result = writer.finish(())
        context.checkpoint.query.result_folder = result.folder.name
        return result, pa.Table.from_batches(listed, ITEMS)

    def _select(self, items: pa.Table) -> pa.Table:
        context = self.context
        selection = row_selection.select_rows(items, context.item_lookups, force=context.run.force)
        taken = selection.taken
        passed = {
            "quarantined": selection.quarantined,
            "unchanged": selection.unchanged,
            "left for later runs": selection.remaining,
        }
        others = ", ".join(f"{count:,} {why}" for why, count in passed.items() if count)
        context.log(
            f"{context.project.name} takes {len(taken):,} of {counted(len(items), 'row')}{others and f' ({others})'}."
        )
        if self.input.items_per_run and len(taken):
            self._note_split(selection)
        parts: dict[str, str | None] = dict.fromkeys(context.item_lookups.export_names)
        for export in selection.exports:
            count = len(row_selection.rows_for(taken, export))
            parts[export] = WHOLE if count == len(taken) else _part(export, count)
        delete_lists(context)
        if selection.exports:
            store_list(context, taken)
        context.checkpoint.parts, context.checkpoint.query.whole_hash = parts, selection.whole_hash
        return taken

    def _note_split(self, selection: RowSelection) -> None:
        context, split = self.context, self.input.items_per_run
        assert split is not None
        digest = row_selection.digest_of_rows(selection.taken, "key" if self.input.key else "hash")
        with context.attempt.locked():
            run = Run.objects.get(pk=context.run.pk)
            progress = run.progress_of(context.project.name)
            # A query that yields only what is left may well limit itself to the size.
            progress.has_more = bool(selection.remaining) or (split.disable_skip and len(selection.taken) == split.size)
            progress.items_digest = digest
            run_transitions.update(run, progress=run.progress | {context.project.name: progress})
        if digest == progress.previous_digest:
            raise AutomatorError("This run would take the same items as the one before it, so the chain stops.")
        if context.run.force and selection.remaining and context.item_lookups.skips:
            context.checkpoint.query.forced_at = timezone.now()

    def _forget_before(self, moment: datetime) -> None:
        """Deletes the older lookups. A forced run starts afresh, so later runs must find the rest undelivered."""
        item_lookups = self.context.item_lookups
        for ending in (each for export in item_lookups.export_names for each in item_lookups.endings(export)):
            old = Lookup.objects.filter(name=item_lookups.hash_name, key__endswith=ending)
            keys = list(old.filter(updated_at__lt=moment).values_list("key", flat=True))
            for group in in_groups(keys):
                with self.context.attempt.fenced():
                    lookups.delete_many(item_lookups.hash_name, group)

    def _kept_result(self) -> Stage | None:
        return Stage.open(folder_of(self.context.job.pk) / self.context.checkpoint.query.result_folder)

    def _find_again(self, part: str) -> tuple[Stage, pa.Table]:
        context = self.context
        wanted = load_list(context.job, context.item_lookups)
        if part != WHOLE:
            wanted = row_selection.rows_for(wanted, part.partition(" ")[2])
        result = self._kept_result()
        if result and not context.checkpoint.query.is_read_again:
            return result, wanted
        context.checkpoint.query.is_read_again = True
        result, items = self._read(Summary())
        places = pc.index_in(_identities(wanted), value_set=_identities(items))
        if places.null_count or pc.count_distinct(places).as_py() < len(wanted):
            raise DataError(
                "The staged rows are not on this node, and the query no longer gives all the rows being delivered. "
                "Cancel this job: the next run takes what each export still lacks."
            )
        return result, items.take(places)


def _part(export: str, count: int) -> str:
    """Names an export's part by its size. It can only shrink, so that tells it from the earlier ones."""
    return f"{count} {export}"


def _identities(items: pa.Table) -> pa.Array:
    return pc.binary_join_element_wise(items["hash"], items["key"], pa.scalar("", TEXT)).combine_chunks()


def _rows_at(result: Stage, positions: pa.Array) -> Iterator[Numbered]:
    """Gives the rows at these positions. The first batch is empty, and makes the columns known."""
    yield pa.RecordBatch.from_pylist([], result.schema), pa.array([], pa.int64())
    wanted = np.sort(positions.to_numpy())
    for batch in result.traced() if len(wanted) else ():
        numbers = batch[POSITION].to_numpy()
        nearest = wanted[np.searchsorted(wanted, numbers).clip(max=len(wanted) - 1)]
        rows = batch.filter(pa.array(nearest == numbers))
        if len(rows):
            yield rows.select(result.schema.names), rows[POSITION]
