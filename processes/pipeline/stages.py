"""A job's staged rows: made once, judged, and found again after a wait or a crash."""

import json

from django.conf import settings

from exports.common.errors import DataError
from processes.extract.contract import Source
from processes.inputs import lookups
from processes.matching.patterns import pattern_for
from processes.models import Event
from processes.models.runs import ROW_COUNTS
from processes.pipeline.checks.acceptance import balance
from processes.pipeline.context import Work, folder_of
from processes.pipeline.sources.contract import WHOLE, Feed
from processes.queue.attachments import attach
from processes.staging import Stage, read_rejects, stage_files
from processes.transform.settings import Join

REJECTS = "rejects"
COLUMNS_LOOKUP = "columns"
MOST_NOTES = 50


class Stages:
    def __init__(self, work: Work, feed: Feed) -> None:
        self.work = work
        self.feed = feed
        self._open: dict[str, Stage] = {}

    def accept(self) -> bool:
        """Stages all the rows, and raises unless they may be delivered. False if there is nothing new."""
        work = self.work
        work.remember(stages={})
        typed = self.feed.stage(WHOLE, work.new_folder())
        if self.feed.is_empty(typed):
            return False
        self._note(typed)
        stage = self._transformed(typed)
        self._count(stage)
        self._refuse_rejects(stage)
        balance(work, self.feed, typed)
        self._keep(WHOLE, stage)
        work.remember(is_accepted=True)
        return True

    def get(self, part: str = WHOLE) -> Stage:
        if part not in self._open:
            known = self.work.saved["stages"].get(part)
            stage = Stage.open(folder_of(self.work.job.pk) / known["folder"]) if known else None
            if stage is None:
                stage = self._transformed(self.feed.stage(part, self.work.new_folder()))
                if known and stage.digest != known["digest"]:
                    raise DataError(
                        "The staged rows were lost, and the input now gives other rows than those being delivered. "
                        "Put the input back as it was and restart the job, or cancel it."
                    )
            self._keep(part, stage, known["digest"] if known else None)
        return self._open[part]

    def _keep(self, part: str, stage: Stage, digest: str | None = None) -> None:
        self._open[part] = stage
        place = stage.folder.relative_to(folder_of(self.work.job.pk)).as_posix()
        self.work.remember(
            stages=self.work.saved["stages"] | {part: {"folder": place, "digest": digest or stage.digest}}
        )

    def _transformed(self, typed: Stage) -> Stage:
        transform, work = self.work.project.transform, self.work
        if transform is None or transform.is_empty:
            return typed
        from processes.transform.apply import apply_transform

        joined = [self._reference(join) for join in transform.joins]
        return apply_transform(typed, transform, joined, work.new_folder(), work.expressions, work.attempt.progress)

    def _reference(self, join: Join) -> Stage:
        work = self.work
        store = work.store(join.input.location)
        pattern = pattern_for(join.input.path, "glob", work.macros())
        files = sorted(pattern.find(store), key=lambda file: file.path)
        if not files:
            raise DataError(f"The reference file {pattern.text} is not in the location {join.input.location}.")
        sources = [Source(work.stack.enter_context(store.fetch(file.path, work.scratch)), file.path) for file in files]
        stage = stage_files(sources, work.snapshot.layout(join.layout), settings.LIMITS, work.new_folder())
        if any((now := store.stat(file.path)) is None or now.version != file.version for file in files):
            raise DataError(f"The reference file {pattern.text} changed while it was read.")
        if stage.rejected:
            raise DataError(f"A reference file must be whole. {next(read_rejects(stage.rejects_path))}")
        return stage

    def _note(self, stage: Stage) -> None:
        work = self.work
        notes = [f"{file.name}: {note}" for file in stage.files for note in file.notes]
        for note in notes[:MOST_NOTES]:
            work.log(note, Event.Level.WARNING)
        columns = stage.schema.names
        known = lookups.get(COLUMNS_LOOKUP, work.project_key)
        before = json.loads(known) if known else columns
        for verb, names, others in (("New", columns, before), ("Gone", before, columns)):
            if changed := [name for name in names if name not in others]:
                work.log(f"{verb} since the last run: the column {', '.join(changed)}.", Event.Level.WARNING)
        if known != json.dumps(columns):
            with work.attempt.fenced():
                lookups.put(COLUMNS_LOOKUP, work.project_key, json.dumps(columns))

    def _count(self, stage: Stage) -> None:
        work = self.work
        counts = {name: sum(getattr(file, name) for file in stage.files) for name in (*ROW_COUNTS, "skipped")}
        work.remember(counts=counts)
        every_project = [saved.get("counts", {}) for saved in work.job.saved["projects"].values()]
        work.attempt.set(**{f"rows_{name}": sum(each.get(name, 0) for each in every_project) for name in ROW_COUNTS})
        lines = f" {counts['skipped']:,} other lines were skipped." if counts["skipped"] > len(stage.files) else ""
        work.log(
            "Read {read:,} rows: {staged:,} staged, {filtered:,} filtered, {rejected:,} rejected.".format(**counts)
            + lines
        )

    def _refuse_rejects(self, stage: Stage) -> None:
        work = self.work
        if not stage.rejected:
            return
        attach(work.attempt, f"{REJECTS}/{work.project.name}", stage.rejects_path)
        first = next(read_rejects(stage.rejects_path))
        if stage.rejected <= self.feed.allowed_rejects(work.saved["counts"]["read"]):
            work.log(f"{stage.rejected:,} rejected, which max_rejects allows. The first: {first}", Event.Level.WARNING)
            return
        work.attempt.set(item_at_fault=self.feed.item_at(first.file, first.position))
        rows = "1 row was" if stage.rejected == 1 else f"{stage.rejected:,} rows were"
        raise DataError(
            f"{rows} rejected, and max_rejects is {work.project.max_rejects}, so nothing was delivered. "
            f"The first: {first}"
        )
