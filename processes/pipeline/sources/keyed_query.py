"""A query's rows as items. The result waits on disk while its keys and hashes are compared with the lookups."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils import timezone

from exports import databases
from exports.common.errors import AutomatorError, DataError
from exports.common.groups import in_groups
from processes.extract.contract import Summary
from processes.inputs import lookups, row_selection
from processes.inputs.item_lookups import ItemLookups
from processes.inputs.row_keys import ALL_ROWS, hashes_of, keys_of
from processes.inputs.row_selection import ITEMS, TEXT, RowSelection
from processes.models import Job, Lookup, Run
from processes.pipeline.context import Work, folder_of
from processes.pipeline.sources.contract import WHOLE
from processes.pipeline.sources.query import QUERY
from processes.pipeline.sources.query_rows import Numbered, Query, stage_rows, unfiltered
from processes.pipeline.sources.remembering import RememberingFeed, saved_by
from processes.pipeline.sources.row_lists import delete_lists, load_list, store_list
from processes.runs import transitions as run_transitions
from processes.runs.project_progress import ProjectProgress
from processes.staging import POSITION, Stage, StageWriter
from processes.support.locks import job_lock


class RowFeed(RememberingFeed):
    @property
    def remembers(self) -> bool:
        return self.work.memory.remembers

    def stage(self, part: str, folder: Path) -> Stage:
        summary = Summary()
        if self.work.saved.get("is_accepted"):
            result, wanted = self._find_again(part)
        else:
            result, items = self._read(summary)
            wanted = self._select(items)
        return stage_rows(self.work, QUERY, _rows_at(result, wanted["position"]), summary, folder)

    def is_empty(self, stage: Stage) -> bool:
        return all(part is None for part in self.work.saved["parts"].values())

    def item_at(self, staged_name: str, position: int) -> str:
        result = self._kept_result()
        if not (result and self.source.key):
            return ""
        for row, _ in _rows_at(result, pa.array([position])):
            if len(row):
                self.work.attempt.set(saved=self.work.job.saved | {"hash_at_fault": hashes_of(row)[0].as_py()})
                return keys_of(row, self.source.key)[0].as_py()
        return ""

    @classmethod
    def note(cls, work: Work, job: Job, memory: ItemLookups, export: str) -> None:
        if not memory.remembers:
            return
        for hashes in row_selection.hashes_to_remember(load_list(job, memory), memory, export):
            with work.attempt.fenced():
                memory.remember(export, hashes)
            lookups.give_way()
        if any(each.name == export and memory.needs_all_items(each) for each in memory.project.exports):
            with work.attempt.fenced():
                memory.remember(export, {ALL_ROWS: saved_by(job, memory)["whole_hash"]})

    def narrow(self, exports: list[str], *, others_have_run: bool) -> None:
        work = self.work
        if not exports or not (others_have_run or lookups.exist(work.memory.quarantine_name)):
            return
        taken, parts = load_list(work.job, work.memory), dict(work.saved["parts"])
        for export in exports:
            before = len(row_selection.rows_for(taken, export))
            taken = row_selection.narrowed(taken, work.memory, export)
            if (count := len(row_selection.rows_for(taken, export))) < before:
                work.log(f"{before - count:,} rows for {export} have since been delivered or quarantined.")
                parts[export] = _part(export, count) if count else None
        if parts != work.saved["parts"]:
            store_list(work, taken)
            work.remember(parts=parts)

    def finished(self) -> None:
        work = self.work
        if work.saved.get("forced_at"):
            self._forget_before(datetime.fromisoformat(work.saved["forced_at"]))
        # An action may need the rows once more.
        if not work.project.after:
            work.remember(is_delivered=bool(work.saved.get("is_accepted")))
            delete_lists(work)

    def _read(self, summary: Summary) -> tuple[Stage, pa.Table]:
        """The rows that the filters leave, and the list of them."""
        work, query, listed = self.work, Query.of(self.work), []
        batches: Any = databases.query(query.database, query.sql, query.parameters)
        with closing(batches), StageWriter(work.new_folder()) as writer:
            for rows, positions in unfiltered(batches, self.source.filters, summary):
                writer.write(rows.append_column(POSITION, positions))
                columns = [positions, keys_of(rows, self.source.key).cast(TEXT), hashes_of(rows).cast(TEXT)]
                listed.append(pa.record_batch(columns, schema=ITEMS))
                work.attempt.progress(writer.count + summary.filtered)
            result = writer.finish(())
        work.remember(result_folder=result.folder.name)
        return result, pa.Table.from_batches(listed, ITEMS)

    def _select(self, items: pa.Table) -> pa.Table:
        work = self.work
        selection = row_selection.select_rows(items, work.memory, force=work.run.force)
        taken = selection.taken
        passed = {
            "quarantined": selection.quarantined,
            "unchanged": selection.unchanged,
            "left for later runs": selection.remaining,
        }
        others = ", ".join(f"{count:,} {why}" for why, count in passed.items() if count)
        work.log(f"{work.project.name} takes {len(taken):,} of {len(items):,} rows{others and f' ({others})'}.")
        if self.source.items_per_run and len(taken):
            self._note_split(selection)
        parts: dict[str, str | None] = dict.fromkeys(work.memory.export_names)
        for export in selection.exports:
            count = len(row_selection.rows_for(taken, export))
            parts[export] = WHOLE if count == len(taken) else _part(export, count)
        delete_lists(work)
        if selection.exports:
            store_list(work, taken)
        work.remember(parts=parts, whole_hash=selection.whole_hash)
        return taken

    def _note_split(self, selection: RowSelection) -> None:
        work, split = self.work, self.source.items_per_run
        assert split is not None
        digest = row_selection.digest_of_rows(selection.taken, "key" if self.source.key else "hash")
        with job_lock(work.job), work.attempt.fenced():
            run = Run.objects.get(pk=work.run.pk)
            turn = ProjectProgress.of(run, work.project.name)
            # A query that yields only what is left may well limit itself to the size.
            turn.has_more = bool(selection.remaining) or (split.disable_skip and len(selection.taken) == split.size)
            turn.items_digest = digest
            run_transitions.update(run, turns=run.turns | {work.project.name: turn.as_data()})
        if digest == turn.previous_digest:
            raise AutomatorError("This run would take the same items as the one before it, so the chain stops.")
        if work.run.force and selection.remaining and work.memory.skips:
            work.remember(forced_at=timezone.now().isoformat())

    def _forget_before(self, moment: datetime) -> None:
        """A forced run starts afresh, so the runs that take the rest must find it undelivered."""
        memory = self.work.memory
        for export in memory.export_names:
            old = Lookup.objects.filter(name=memory.hash_name, key__endswith=memory.key_for("", export))
            keys = list(old.filter(updated_at__lt=moment).values_list("key", flat=True))
            for group in in_groups(keys):
                with self.work.attempt.fenced():
                    lookups.delete_many(memory.hash_name, group)

    def _kept_result(self) -> Stage | None:
        return Stage.open(folder_of(self.work.job.pk) / self.work.saved["result_folder"])

    def _find_again(self, part: str) -> tuple[Stage, pa.Table]:
        work = self.work
        wanted = load_list(work.job, work.memory)
        if part != WHOLE:
            wanted = row_selection.rows_for(wanted, part.partition(" ")[2])
        result = self._kept_result()
        if result and not work.saved.get("is_read_again"):
            return result, wanted
        work.remember(is_read_again=True)
        result, items = self._read(Summary())
        places = pc.index_in(_identities(wanted), value_set=_identities(items))
        if places.null_count or pc.count_distinct(places).as_py() < len(wanted):
            raise DataError(
                "The staged rows are not on this node, and the query no longer gives all the rows being delivered. "
                "Cancel this job: the next run takes what each export still lacks."
            )
        return result, items.take(places)


def _part(export: str, count: int) -> str:
    """An export's part can only shrink, so its size tells it from the earlier ones."""
    return f"{count} {export}"


def _identities(items: pa.Table) -> pa.Array:
    return pc.binary_join_element_wise(items["hash"], items["key"], pa.scalar("", TEXT)).combine_chunks()


def _rows_at(result: Stage, positions: pa.Array) -> Iterator[Numbered]:
    """The first has no rows, and makes the columns known."""
    yield pa.RecordBatch.from_pylist([], result.schema), pa.array([], pa.int64())
    wanted = np.sort(positions.to_numpy())
    for batch in result.traced() if len(wanted) else ():
        numbers = batch[POSITION].to_numpy()
        nearest = wanted[np.searchsorted(wanted, numbers).clip(max=len(wanted) - 1)]
        rows = batch.filter(pa.array(nearest == numbers))
        if len(rows):
            yield rows.select(result.schema.names), rows[POSITION]
