"""A project's input files, as loads."""

from pathlib import Path

from exports.common.errors import DataError
from exports.locations import Store
from exports.models import DeliveryState
from processes.definitions.envelopes import envelope_of
from processes.extract.contract import Source
from processes.extract.mends import Mending
from processes.inputs import file_ledger
from processes.inputs.selection import size_and_time
from processes.loads import keeping
from processes.loads.arrivals import origin_of, record_arrivals
from processes.loads.file_starts import hashes_at, head_lengths
from processes.loads.mends import mending_of
from processes.loads.outputs import reach_of
from processes.models import Event, Item, Load
from processes.models.recipes import KeptFile
from processes.pipeline.checks.columns import refuse_missing_columns
from processes.pipeline.context import ProjectContext
from processes.pipeline.loads.job_loads import ReadAgain
from processes.pipeline.loads.newcomers import Newcomer
from processes.pipeline.loads.staged_loads import owners_of, path_behind
from processes.pipeline.prepare import Files, Prepared
from processes.pipeline.sources.contract import WHOLE, NothingNewError, RowSource
from processes.pipeline.sources.file_changes import FileChanges
from processes.pipeline.sources.file_sorting import FileSorting, never_had
from processes.pipeline.sources.moved_outputs import follow_moved_outputs
from processes.staging import FileError, Stage

MOST_LOGGED = 50


class FileSource(RowSource):
    def __init__(self, context: ProjectContext) -> None:
        super().__init__(context)
        self.changes = FileChanges(context)
        self._fetched: dict[str, Path] = {}
        self._heads: dict[int, list[str]] = {}
        self._logged: set[int] = set()
        self._retaken: set[int] = set()

    @property
    def store(self) -> Store:
        return self.context.store(self.input.location)

    def can_go_on(self) -> bool:
        is_mended = self.context.checkpoint.was_refused and self.changes.has_new_versions()
        return super().can_go_on() and not is_mended and not self._has_lost_rows() and not self._lacks_repairs()

    def choose(self) -> None:
        context = self.context
        for item in context.all_items:
            item.passed_over, item.repeat_of, item.never_had = "", None, ""
        self.changes.await_stability()
        for item in context.items:
            self._hash(item)
        follow_moved_outputs(context)
        with context.attempt.locked():
            self.loads.begin()
            sorting = FileSorting(context, self.loads)
            new = sorting.sort(filter(self.changes.is_read_from_keep, context.items))
            self._retaken = sorting.retaken
            self.loads.add([self._newcomer(item, earlier) for item, earlier in new.items()])
            for item, newcomer in zip(new, self.loads.newcomers, strict=True):
                item.load = newcomer.load
            context.save_items()
            context.keeper.keep_each(
                [(load, self._fetch(item), item.sha256) for item in context.items if (load := item.load)]
            )
        self._log_passed_over()
        self._hash_unhashed_loads()
        if not context.items:
            raise NothingNewError

    def rows(self, part: str) -> Files:
        envelope = envelope_of(self.context.snapshot, self.input)
        return Files(
            Source(self._fetch(item), item.path, envelope=envelope, mending=_mending(item.load))
            for item in self._items_in(part)
        )

    def after_read(self, part: str, as_read: Stage) -> None:
        context = self.context
        self.changes.refuse_changed()
        if context.checkpoint.is_accepted:
            return
        owners = owners_of(as_read, [load.pk for load in self.loads_in(WHOLE)], [item.path for item in context.items])
        self.loads.examine(as_read, owners)
        if copies := [each for each in self.loads.newcomers if each.counts_as]:
            items = {item.load_id: item for item in context.items}
            context.keeper.wait()
            with context.attempt.fenced():
                for each in copies:
                    assert each.counts_as is not None
                    record_arrivals(
                        {items[each.load.pk]: each.counts_as}, context.parameters, is_skipped=each.is_skipped
                    )
                self.loads.drop(copies)
            raise ReadAgain
        replaced = {load.pk for each in self.loads.newcomers for load in each.replaces}
        if lying := replaced.intersection(owners):
            self.loads.giving_way |= lying
            raise ReadAgain
        new = {each.load.pk for each in self.loads.newcomers}
        refuse_missing_columns(
            context, [file for file, owner in zip(as_read.files, owners, strict=True) if owner in new]
        )

    def after_error(self, error: Exception) -> None:
        # Half a file is no fault of the file.
        self.changes.refuse_changed()
        self.context.attempt.set(item_at_fault=error.file if isinstance(error, FileError) else "")

    def accept(self, prepared: Prepared) -> None:
        new = {each.load.pk for each in self.loads.newcomers}
        arrived = (item for item in self.context.items if item.pk not in self._retaken)
        arrivals = {item: item.load for item in arrived if item.load and item.load_id in new}
        self.loads.accept(prepared.stage, lambda: record_arrivals(arrivals, self.context.parameters))

    def loads_in(self, part: str) -> list[Load]:
        return [item.load for item in self._items_in(part) if item.load]

    def files_in(self, part: str) -> list[KeptFile]:
        return [KeptFile(item.path, item.sha256) for item in self._items_in(part)]

    def item_of(self, staged_name: str) -> str:
        return path_behind(staged_name, {item.path for item in self.context.items})

    def delivered(self, export: str) -> None:
        part = self.part_for(export)
        if self.context.item_lookups.hash_name and self.input.check_processed and part is not None:
            # From here on no other run takes these files, so a restart must go on with them.
            self.context.checkpoint.is_remembering = True
            versions = {item.path: size_and_time(item.file) for item in self._items_in(part)}
            with self.context.attempt.fenced():
                self.context.item_lookups.remember(export, versions)

    def finished(self) -> None:
        context = self.context
        read = [item for item in context.all_items if item.sha256]
        context.attempt.defer(lambda: file_ledger.record_delivered(context.run.process_id, context.project_key, read))

    def _lacks_repairs(self) -> bool:
        """Whether a file that it has staged has been repaired since, or is being."""
        whole = self.context.checkpoint.stages.get(WHOLE)
        had = whole.repairs if whole else {}
        return any(load.repairing_to or load.repaired_to != had.get(load.pk, 0) for load in self.loads_in(WHOLE))

    def _has_lost_rows(self) -> bool:
        """Whether an append that it meant to complete has been taken back, with another load that shared it."""
        context = self.context
        for reach in reach_of(self.loads.owned, context.snapshot).values() if context.checkpoint.has_taken_over else ():
            lacking, _ = self.loads.lacking(reach, fills_new=False)
            if lacking and reach.load.shares.filter(taken_back_by__state=DeliveryState.DONE).exists():
                parts = map(self.part_for, lacking)
                if any(part is None or reach.load not in self.loads_in(part) for part in parts):
                    return True
        return False

    def _hash_unhashed_loads(self) -> None:
        """Hashes the rows of loads that have no hashes.

        A file that was delivered without being hashed may not be kept, so it is read while it still lies there.
        """
        rereader = self.loads.rereader
        lying = {item.load: item for item in self.context.all_items if item.passed_over and item.pk in self._heads}
        for load, item in lying.items():
            if load and load.sha256 == item.sha256 and rereader.lacks_hashes(load):
                rereader.add_hashes(load, self._fetch(item))

    def _items_in(self, part: str) -> list[Item]:
        members = self.context.checkpoint.files.members.get(part)
        numbers = None if members is None else set(members)
        return [item for item in self.context.items if numbers is None or item.pk in numbers]

    def _hash(self, item: Item) -> None:
        if item.pk not in self._heads:
            lengths = head_lengths(item.size)
            hashes = hashes_at(self._fetch(item), [*lengths, item.size])
            item.sha256, self._heads[item.pk] = hashes[item.size], [hashes[length] for length in lengths]
            self.context.attempt.progress(0)

    def _newcomer(self, item: Item, earlier: Load | None) -> Newcomer:
        context, heads = self.context, self._heads[item.pk]
        rule = context.process.business_date
        day = rule.in_name(item.path) if context.dates_by_name else context.date
        if day is None:
            context.attempt.set(item_at_fault=item.path)
            raise DataError(
                f"{item.path} has no date like {rule.from_name} in its name. Rename the file, narrow the input's path, "
                "or change `from_name`."
            )
        facts = {
            "date": day,
            "file": item.path,
            "sha256": item.sha256,
            "size": item.size,
            "head": heads[-1] if heads else item.sha256,
        }
        return Newcomer(
            self.loads.new_load(origin_of(item.path, context.parameters), earlier, **facts), self._fetch(item), heads
        )

    def _fetch(self, item: Item) -> Path:
        context = self.context
        if item.path not in self._fetched:
            if self.changes.is_read_from_keep(item):
                self._fetched[item.path] = keeping.restore(item.sha256, item.path, context.scratch)
            elif context.checkpoint.is_accepted and self.store.stat(item.path) is None:
                raise DataError(f"The staged rows are not on this node, and {item.path} is no longer there to read.")
            else:
                self._fetched[item.path] = context.stack.enter_context(self.store.fetch(item.path, context.scratch))
        return self._fetched[item.path]

    def _log_passed_over(self) -> None:
        context = self.context
        unlogged = [
            item for item in context.all_items if (item.passed_over or item.never_had) and item.pk not in self._logged
        ]
        self._logged |= {item.pk for item in unlogged}
        for item in unlogged[:MOST_LOGGED]:
            level = Event.Level.WARNING if item.never_had else Event.Level.INFO
            context.log(
                f"{item.path} is passed over. {item.passed_over}"
                if item.passed_over
                else f"{item.path}: {never_had(item)}",
                level,
            )
        if more := unlogged[MOST_LOGGED:]:
            context.log(f"So are {len(more):,} more, which the run lists.")


def _mending(load: Load | None) -> Mending | None:
    return mending_of(load.pk, load.repaired_to) if load else None
