"""A project's input files, and which of them each export still lacks."""

from collections.abc import Iterator
from pathlib import Path

from django.conf import settings

from exports.common.errors import DataError
from exports.common.groups import in_groups
from exports.locations import Store
from processes.extract.contract import Source
from processes.inputs import ledger
from processes.inputs.lookups import digest_of
from processes.inputs.selection import size_and_time
from processes.models import Item, Receipt, Trigger
from processes.pipeline.context import Work
from processes.pipeline.sources.contract import WHOLE, Feed
from processes.pipeline.sources.file_changes import Versions
from processes.pipeline.sources.repeats import Repeats
from processes.staging import FileError, Stage, stage_files

MOST_LOGGED = 50


class FileFeed(Feed):
    def __init__(self, work: Work) -> None:
        super().__init__(work)
        self.versions = Versions(work)
        self._fetched: dict[str, Path] = {}

    @property
    def store(self) -> Store:
        return self.work.store(self.source.location)

    def choose(self) -> bool:
        work = self.work
        for item in work.all_items:
            item.passed_over, item.repeat_of = "", None
        self.versions.await_stability()
        repeats = Repeats(work)
        for item in work.items:
            repeats.hash(item, self._fetch(item))
            if work.run.trigger == Trigger.MONITOR and ledger.was_only_touched(work.project_key, item):
                item.passed_over = "This version was delivered before."
            work.attempt.progress(0)
        self._share_out(repeats.reserve(work.items))
        work.save_items()
        passed_over = [item for item in work.all_items if item.passed_over]
        for item in passed_over[:MOST_LOGGED]:
            work.log(f"{item.path} is passed over. {item.passed_over}")
        if more := passed_over[MOST_LOGGED:]:
            work.log(f"So are {len(more):,} more, which the run lists.")
        return bool(work.items)

    def stage(self, part: str, folder: Path) -> Stage:
        items = self._items_in(part)

        def sources() -> Iterator[Source]:
            return (Source(self._fetch(item), item.path) for item in items)

        layout = self.work.snapshot.layout(self.work.project.layout)
        try:
            stage = stage_files(sources(), layout, settings.LIMITS, folder, self.work.attempt.progress)
        except (DataError, OSError) as error:
            # Half a file is no fault of the file.
            self.versions.notice_changes()
            self.work.attempt.set(item_at_fault=error.file if isinstance(error, FileError) else "")
            raise
        self.versions.notice_changes()
        if part == WHOLE:
            self._exempt_empty_files(stage)
        return stage

    def item_of(self, staged_name: str) -> str:
        paths = (item.path for item in self.work.items)
        return next((path for path in paths if staged_name == path or staged_name.startswith(f"{path}/")), "")

    def part_for(self, export: str) -> str | None:
        return self.work.saved.get("parts", {}).get(export, WHOLE)

    def delivered(self, export: str) -> None:
        part = self.part_for(export)
        if self.work.memory.hash_name and self.source.check_processed and part is not None:
            # From here on no other run takes these files, so a restart must go on with them.
            self.work.remember(is_remembering=True)
            with self.work.attempt.fenced():
                self.work.memory.remember(
                    export, {item.path: size_and_time(item.file) for item in self._items_in(part)}
                )

    def finished(self) -> None:
        work = self.work
        read = [item for item in work.all_items if item.sha256]
        work.attempt.defer(lambda: ledger.record_delivered(work.run.process_id, work.project_key, read))

    def _items_in(self, part: str) -> list[Item]:
        members = None if part == WHOLE else set(self.work.saved["members"][part])
        return [item for item in self.work.items if members is None or item.pk in members]

    def _fetch(self, item: Item) -> Path:
        if item.path not in self._fetched:
            if self.work.saved.get("is_accepted") and self.store.stat(item.path) is None:
                raise DataError(f"The staged rows are not on this node, and {item.path} is no longer there to read.")
            self._fetched[item.path] = self.work.stack.enter_context(self.store.fetch(item.path, self.work.scratch))
        return self._fetched[item.path]

    def _share_out(self, repeats: dict[int, Receipt]) -> None:
        """Gives each export the items that it lacks, and passes over those that none does."""
        work, memory = self.work, self.work.memory
        items = work.items
        everything = {item.path for item in items}
        lacking = dict.fromkeys(memory.export_names, everything)
        if memory.skips and not work.run.force:
            lacking = memory.lacking({item.path: size_and_time(item.file) for item in items})
        # An item that some export has by its lookup is no repeat: it is here for an export that was added later.
        unknown = set.intersection(*lacking.values())
        withheld = {item.path for item in items if item.pk in repeats} & unknown
        lacking = {export: paths - withheld for export, paths in lacking.items()}
        for export in work.project.exports:
            if lacking[export.name] and memory.needs_all_items(export) and (memory.skips or not work.project.appends):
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
        work.remember(parts=parts, members=members)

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
        """Every day's "nothing today" has the same bytes, and every later file begins with them."""
        with_rows = {file.name for file in stage.files if file.read}
        with_rows |= {name[:cut] for name in with_rows for cut, character in enumerate(name) if character == "/"}
        empty = {item.sha256 for item in self.work.items if item.path not in with_rows}
        for group in in_groups(empty):
            with self.work.attempt.fenced():
                Receipt.objects.filter(job=self.work.job, sha256__in=group).delete()
