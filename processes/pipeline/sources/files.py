"""A project's input files, and which of them each export still lacks."""

from pathlib import Path

from exports.common.errors import DataError
from exports.common.groups import in_groups
from exports.locations import Store
from processes.extract.contract import Source
from processes.inputs import ledger
from processes.inputs.lookups import digest_of
from processes.inputs.selection import size_and_time
from processes.models import Item, Receipt, Trigger
from processes.pipeline.context import ProjectContext
from processes.pipeline.prepare import Files
from processes.pipeline.sources.contract import WHOLE, NothingNewError, RowSource
from processes.pipeline.sources.file_changes import FileChanges
from processes.pipeline.sources.repeats import Repeats
from processes.staging import FileError, Stage

MOST_LOGGED = 50


class FileSource(RowSource):
    def __init__(self, context: ProjectContext) -> None:
        super().__init__(context)
        self.changes = FileChanges(context)
        self._fetched: dict[str, Path] = {}

    @property
    def store(self) -> Store:
        return self.context.store(self.input.location)

    def choose(self) -> None:
        context = self.context
        for item in context.all_items:
            item.passed_over, item.repeat_of = "", None
        self.changes.await_stability()
        repeats = Repeats(context)
        for item in context.items:
            repeats.hash(item, self._fetch(item))
            if context.run.trigger == Trigger.MONITOR and ledger.was_only_touched(context.project_key, item):
                item.passed_over = "This version was delivered before."
            context.attempt.progress(0)
        self._share_out(repeats.reserve(context.items))
        context.save_items()
        passed_over = [item for item in context.all_items if item.passed_over]
        for item in passed_over[:MOST_LOGGED]:
            context.log(f"{item.path} is passed over. {item.passed_over}")
        if more := passed_over[MOST_LOGGED:]:
            context.log(f"So are {len(more):,} more, which the run lists.")
        if not context.items:
            raise NothingNewError

    def rows(self, part: str) -> Files:
        return Files(Source(self._fetch(item), item.path) for item in self._items_in(part))

    def after_read(self, part: str, as_read: Stage) -> None:
        self.changes.refuse_changed()
        if part == WHOLE:
            self._exempt_empty_files(as_read)

    def after_error(self, error: Exception) -> None:
        # Half a file is no fault of the file.
        self.changes.refuse_changed()
        self.context.attempt.set(item_at_fault=error.file if isinstance(error, FileError) else "")

    def item_of(self, staged_name: str) -> str:
        paths = (item.path for item in self.context.items)
        return next((path for path in paths if staged_name == path or staged_name.startswith(f"{path}/")), "")

    def part_for(self, export: str) -> str | None:
        return self.context.checkpoint.parts.get(export, WHOLE)

    def delivered(self, export: str) -> None:
        part = self.part_for(export)
        if self.context.item_lookups.hash_name and self.input.check_processed and part is not None:
            # From here on no other run takes these files, so a restart must go on with them.
            self.context.checkpoint.is_remembering = True
            with self.context.attempt.fenced():
                self.context.item_lookups.remember(
                    export, {item.path: size_and_time(item.file) for item in self._items_in(part)}
                )

    def finished(self) -> None:
        context = self.context
        read = [item for item in context.all_items if item.sha256]
        context.attempt.defer(lambda: ledger.record_delivered(context.run.process_id, context.project_key, read))

    def _items_in(self, part: str) -> list[Item]:
        members = None if part == WHOLE else set(self.context.checkpoint.files.members[part])
        return [item for item in self.context.items if members is None or item.pk in members]

    def _fetch(self, item: Item) -> Path:
        if item.path not in self._fetched:
            if self.context.checkpoint.is_accepted and self.store.stat(item.path) is None:
                raise DataError(f"The staged rows are not on this node, and {item.path} is no longer there to read.")
            self._fetched[item.path] = self.context.stack.enter_context(
                self.store.fetch(item.path, self.context.scratch)
            )
        return self._fetched[item.path]

    def _share_out(self, repeats: dict[int, Receipt]) -> None:
        """Gives each export the items that it lacks, and passes over those that none does."""
        context, item_lookups = self.context, self.context.item_lookups
        items = context.items
        everything = {item.path for item in items}
        lacking = dict.fromkeys(item_lookups.export_names, everything)
        if item_lookups.skips and not context.run.force:
            lacking = item_lookups.lacking({item.path: size_and_time(item.file) for item in items})
        # An item that some export has by its lookup is no repeat: it is here for an export that was added later.
        unknown = set.intersection(*lacking.values())
        withheld = {item.path for item in items if item.pk in repeats} & unknown
        lacking = {export: paths - withheld for export, paths in lacking.items()}
        for export in context.project.exports:
            if (
                lacking[export.name]
                and item_lookups.needs_all_items(export)
                and (item_lookups.skips or not context.project.appends)
            ):
                lacking[export.name] = everything
        taken = set().union(*lacking.values())
        for item in items:
            if item.path not in taken:
                self._pass_over(item, repeats.get(item.pk) if item.path in withheld else None)
        parts, members = {}, {}
        for name, paths in lacking.items():
            if paths != taken:
                parts[name] = digest_of(repr(sorted(paths))) if paths else None
                members[parts[name] or "none"] = [item.pk for item in items if item.path in paths]
        context.checkpoint.parts, context.checkpoint.files.members = parts, members

    def _pass_over(self, item: Item, receipt: Receipt | None) -> None:
        if receipt is None:
            item.passed_over = "It is unchanged."
            return
        name = "" if receipt.path == item.path else f", as {receipt.path}"
        item.passed_over, item.repeat_of = (
            f"Run {receipt.run_number} already took this content{name}.",
            receipt.run_number,
        )

    def _exempt_empty_files(self, stage: Stage) -> None:
        """Forgets files with no rows. Every day's "nothing today" has the same bytes, and later files begin so."""
        with_rows = {file.name for file in stage.files if file.read}
        with_rows |= {name[:cut] for name in with_rows for cut, character in enumerate(name) if character == "/"}
        empty = {item.sha256 for item in self.context.items if item.path not in with_rows}
        for group in in_groups(empty):
            with self.context.attempt.fenced():
                Receipt.objects.filter(job=self.context.job, sha256__in=group).delete()
