"""Holds the inputs that may have been delivered between a backup and its restore, where a second time would do harm."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Max, QuerySet
from django.utils import timezone

from processes.inputs.selection import size_and_time
from processes.loads.arrivals import record_arrivals
from processes.loads.gaps import hold_unless_released, restored_on, unknown_until
from processes.models import HeldFor, Load, LoadState, Trigger
from processes.models.findings import Answer, Finding
from processes.pipeline.context import ProjectContext
from processes.pipeline.loads.job_loads import ReadAgain
from processes.pipeline.sources.contract import NothingNewError, RowSource
from processes.pipeline.sources.query_rows import Query
from processes.pipeline.sources.remembering import RememberingSource
from processes.queue.outcomes import HeldError

# The actions that leave the same result when they are done again.
HARMLESS_ACTIONS = ("move", "copy", "delete")
MOST_NAMED = 5


def vouch_for_project(context: ProjectContext) -> None:
    """Holds a project that runs a handler or batches, whose input is not read beforehand."""
    project, until = context.project, unknown_until(context.job)
    if until and (project.handler or _can_harm(context)) and _may_have_run(context, until):
        hold_unless_released(context.job, until)


class Vouching:
    """For a project that reads rows. Each method raises if the job is held."""

    def __init__(self, context: ProjectContext, source: RowSource) -> None:
        self.context, self.source = context, source
        self.until = unknown_until(context.job)

    def may_go_on(self) -> bool:
        """Whether a job that had accepted its rows before the backup may go on.

        Even an overwrite might put older rows back.
        """
        until = self.until
        if until is None or self.context.job.created_at >= until:
            return True
        owned = [load for load in self.source.loads.owned if load.created_at < until]
        return not self._take_as_delivered(owned, whole=True)

    def before_actions(self) -> None:
        if self.until and self.context.project.before and not self._remembers_rows:
            self.before_accepting()

    def before_accepting(self) -> None:
        context = self.context
        if not (self.until and _can_harm(context)):
            return
        if context.run.force or not context.input.check_processed:
            # It delivers again what it knows, so only a run that would not have been started twice is in doubt.
            is_noticed_again = context.run.trigger == Trigger.MONITOR and self._old_files(self.until)
            if is_noticed_again or _is_from_before(context, self.until):
                hold_unless_released(context.job, self.until)
        elif self._take_as_delivered(self._doubted(self.until)):
            raise ReadAgain if context.project.reads_files else NothingNewError

    @property
    def _remembers_rows(self) -> bool:
        return isinstance(self.source, RememberingSource) and self.source.remembers

    def _old_files(self, until: datetime) -> set[int | None]:
        return {item.load_id for item in self.context.items if item.modified_ns < until.timestamp() * 1e9}

    def _doubted(self, until: datetime) -> list[Load]:
        context, loads = self.context, self.source.loads
        unfinished = [each for each in loads.taken_over if each.state == LoadState.PARTIAL and each.created_at < until]
        if context.project.reads_files:
            old = self._old_files(until)
            newcomers = [each for each in loads.newcomers if each.load.pk in old]
        elif context.input.topic:
            # The brokers keep the group's offsets.
            newcomers = []
        elif self._remembers_rows:
            since = _delivered_since(context, until)
            # A skip answers only for the rows of one run.
            is_answered = (since.exclude(rows=None) if context.input.items_per_run else since).exists()
            newcomers = [] if is_answered else loads.newcomers
        elif _may_have_run(context, until) and not loads.taken_over:
            newcomers = loads.newcomers or [loads.add_take(Query.of(context).origin)]
        else:
            newcomers = []
        return unfinished + [each.load for each in newcomers if each.hashes is None or len(each.hashes)]

    def _take_as_delivered(self, doubted: Sequence[Load], *, whole: bool = False) -> bool:
        """Holds the job until each load has an answer, and tells whether any is to be skipped.

        With `whole`, the job can only deliver all of them or none.
        """
        context, checkpoint = self.context, self.context.job.checkpoint
        answers = {each.load: each.answer for each in checkpoint.findings if each.kind == HeldFor.RESTORE}
        if unanswered := [load for load in doubted if not answers.get(load.pk)]:
            self._hold(unanswered)
        skipped = [load for load in doubted if answers[load.pk] == Answer.SKIP]
        if not skipped:
            return False
        context.keeper.wait()
        self._record(doubted if whole else skipped)
        return True

    def _hold(self, loads: Sequence[Load]) -> None:
        assert self.until is not None
        checkpoint, restored = self.context.job.checkpoint, restored_on(self.until)

        def message(subject: str) -> str:
            return f"{restored}, and does not know whether {subject} had been delivered after the backup."

        names = [load.file or "this input" for load in loads]
        answers = [Answer.DELIVER, Answer.SKIP]
        checkpoint.findings = [each for each in checkpoint.findings if each.answer] + [
            Finding(HeldFor.RESTORE.value, load.pk, load.file, [], message(name), answers)
            for load, name in zip(loads, names, strict=True)
        ]
        more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
        raise HeldError(
            HeldFor.RESTORE,
            f"{message(', '.join(names[:MOST_NAMED]) + more)} Look at the destination. Then answer skip if the rows "
            "are there, or deliver if they are not.",
        )

    def _record(self, loads: Sequence[Load]) -> None:
        """Makes them loads that have been wherever they should, though nobody recorded where."""
        context, source, item_lookups = self.context, self.source, self.context.item_lookups
        by_number = {load.pk: load for load in loads}
        files = {item: by_number[item.load_id] for item in context.items if item.load_id in by_number}
        if isinstance(source, RememberingSource):
            for export in item_lookups.export_names:
                source.note(context, context.job, item_lookups, export)
        with context.attempt.locked():
            last = Load.objects.filter(project_key=context.project_key).aggregate(last=Max("sequence", default=0))
            for sequence, load in enumerate(loads, last["last"] + 1):
                Load.objects.filter(pk=load.pk).update(
                    state=LoadState.DELIVERED, delivered_at=timezone.now(), sequence=sequence, rows=None, has_rows=True
                )
                context.log(f"{load.file or 'The input'} counts as delivered before the restore.")
            record_arrivals(files, context.parameters)
            for export in item_lookups.export_names if files and item_lookups.remembers else ():
                item_lookups.remember(export, {item.path: size_and_time(item.file) for item in files})


def _can_harm(context: ProjectContext) -> bool:
    """Whether a second delivery shows. A query gives what is true now, so it may update keys again."""
    project = context.project
    acts = any(action.kind not in HARMLESS_ACTIONS for action in (*project.before, *project.after))
    return acts or project.adds_rows or (project.is_keyed and project.reads_files)


def _is_from_before(context: ProjectContext, until: datetime) -> bool:
    """Whether the run was started before the restore, or is for a slot that came before it."""
    return (context.run.slot or context.run.created_at) < until


def _may_have_run(context: ProjectContext, until: datetime) -> bool:
    """Whether this run, or another that appended for the same date, may have been done already."""
    if _is_from_before(context, until):
        return True
    is_asked_for = context.run.trigger in (Trigger.MANUAL, Trigger.API, Trigger.BACKFILL) and not context.run.force
    if not (is_asked_for and context.project.appends and context.input.check_processed):
        return False
    if context.date > max(timezone.localdate(until), context.snapshot.business_days.date_on(timezone.localdate(until))):
        return False
    return not any(
        load.is_for(context.parameters) for load in _delivered_since(context, until).filter(date=context.date)
    )


def _delivered_since(context: ProjectContext, until: datetime) -> QuerySet[Load]:
    return Load.objects.filter(project_key=context.project_key, delivered_at__gte=until)
