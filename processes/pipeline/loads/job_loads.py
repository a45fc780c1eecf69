"""The loads of one job, from reading until they are delivered."""

import contextlib
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from django.db.models import Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from exports.common.groups import in_groups
from processes.loads import multisets, states
from processes.loads.answers import finding_for
from processes.loads.judging import Candidate, Judge, Overlap, Same
from processes.loads.outputs import Reach, destination_key, reach_of
from processes.loads.row_hashes import NONE, Hashes
from processes.loads.stored_hashes import Fenced, hashes_of, store_hashes, store_left_out
from processes.macros.naming import has_date_macros
from processes.models import HeldFor, JobState, Keeping, Load, LoadState
from processes.models.findings import Answer, Finding
from processes.models.loads import COUNTING
from processes.pipeline.context import ProjectContext
from processes.pipeline.loads.reading_again import Rereader
from processes.pipeline.loads.staged_loads import Owners, hashes_by_load
from processes.queue.outcomes import HeldError, Wait
from processes.staging import Stage
from processes.support.locks import job_lock

MOST_QUOTED = 5
SMALL_ROWS = 10_000
LOOK_AGAIN = timedelta(seconds=1)
BUTTONS = "Choose on the job's page what is to become of it."


class ReadAgain(BaseException):
    """What the job takes has changed in being judged."""


@dataclass
class Newcomer:
    """An input that no load has been yet, and what is decided about it."""

    load: Load
    # For a file: where its bytes are, and the hashes of its starts.
    path: Path | None = None
    heads: Collection[str] = ()
    hashes: Hashes | None = None
    # It is not delivered, but counts as this load: as its copy, or because it is to be skipped.
    # That is its own, if it is skipped in favour of none that was delivered.
    counts_as: Load | None = None
    is_skipped: bool = False
    replaces: list[Load] = field(default_factory=list)
    finding: Finding | None = None


class JobLoads:
    def __init__(self, context: ProjectContext) -> None:
        self.context = context
        self.rereader = Rereader(context)
        self.newcomers: list[Newcomer] = []
        # Earlier loads that some export lacks, and that this job completes.
        self.taken_over: list[Load] = []
        # The numbers of earlier loads whose files lie there, and that a newcomer is to replace.
        self.giving_way: set[int] = set()
        self._as_read: tuple[Stage, Owners] | None = None
        # The last load that the project had accepted when the newcomers were judged, if they were.
        self._judged_at: tuple[int, int] | None = None

    @property
    def owned(self) -> list[Load]:
        """The loads that the job has accepted."""
        groups = in_groups(self.context.checkpoint.loads)
        return [load for group in groups for load in Load.objects.filter(pk__in=group).order_by("pk")]

    @cached_property
    def reaches(self) -> dict[int, Reach]:
        """How far earlier jobs had got with the loads that this one has taken over."""
        return reach_of(self.owned, self.context.snapshot) if self.context.checkpoint.has_taken_over else {}

    @property
    def is_judging(self) -> bool:
        """Whether inputs are compared with earlier loads."""
        project = self.context.project
        return (
            (project.appends or project.is_keyed) and self.context.input.check_processed and not self.context.run.force
        )

    def begin(self) -> None:
        """Lets go of what an earlier attempt had chosen. The caller holds the job's lock."""
        job = self.context.job
        if job.claim > 1 or self.newcomers:
            states.let_go(job.loads.filter(project_key=self.context.project_key), LoadState.DROPPED)
        self.newcomers, self.taken_over, self._as_read, self._judged_at = [], [], None, None

    def new_load(self, origin: str, earlier: Load | None = None, **fields: object) -> Load:
        """Gives an unsaved load. With `earlier`, which delivered nothing of the same input, it is that one again."""
        context = self.context
        self._relieve(earlier)
        return Load(
            pk=earlier.pk if earlier else None,
            created_at=earlier.created_at if earlier else timezone.now(),
            process_id=context.run.process_id,
            project_key=context.project_key,
            project=context.project.name,
            origin=origin,
            date=context.date,
            run_number=context.run.pk,
            job=context.job,
            **fields,
        )

    def add(self, newcomers: Sequence[Newcomer]) -> None:
        """Saves new loads, in the caller's transaction."""
        for again in [each.load for each in newcomers if each.load.pk]:
            again.save()
        Load.objects.bulk_create([each.load for each in newcomers if not each.load.pk], 30)
        self.newcomers += newcomers

    def add_take(self, origin: str) -> Newcomer:
        """Saves the one load of a query or a topic."""
        context = self.context
        with job_lock(context.job), context.attempt.fenced():
            self.begin()
            own = context.job.loads.filter(project_key=context.project_key, state=LoadState.DROPPED)
            self.add([Newcomer(self.new_load(origin, own.first() if context.job.claim > 1 else None))])
        return self.newcomers[0]

    def lacking(self, reach: Reach, *, fills_new: bool) -> tuple[set[str], set[str]]:
        """Gives the appending exports that an earlier load is yet to go to, and those that go on lacking it."""
        context = self.context
        keys = {
            each.name: destination_key(context.snapshot, each)
            for each in context.project.exports
            if each.mode == "append"
        }
        missing = {name for name, key in keys.items() if not reach.has(key) and key not in reach.cut_short}
        return (missing, set()) if fills_new or reach.load.state == LoadState.PARTIAL else (set(), missing)

    def is_busy(self, reach: Reach) -> bool:
        """Whether another job is still seeing to a load, or a person has to say first what became of it."""
        job = reach.load.job if reach.load.state == LoadState.PARTIAL else None
        # Only its own job can go on with a delivery whose input was never kept.
        is_unkept = bool(reach.cut_short) and reach.load.rows is None
        return reach.is_in_doubt or is_unkept or bool(job and job.is_active and job != self.context.job)

    def take_over(self, load: Load) -> None:
        """Makes an earlier load this job's to complete. The caller holds the job's lock."""
        self._relieve(load)
        Load.objects.filter(pk=load.pk).update(job=self.context.job)
        self.taken_over.append(load)

    def note_read(self, as_read: Stage, owners: Owners) -> None:
        """Takes note of the newcomers' rows, and does not judge them."""
        self._as_read = as_read, owners

    def examine(self, as_read: Stage, owners: Owners) -> None:
        """Judges the newcomers, now that they are read."""
        self.note_read(as_read, owners)
        rejected = _totals(as_read, owners, "rejected")
        for each in self.newcomers:
            each.load.rejected = rejected[each.load.pk]
        project = self.context.project
        is_dated = any(not each.if_exists and has_date_macros(each.destination) for each in project.exports)
        if project.appends or project.is_keyed or is_dated:
            self.hash_rows()
        self._judge()

    def hash_rows(self) -> None:
        """Stores the hashes of the newcomers' rows, unless that is done or they have not been read."""
        unhashed = {each.load.pk: each for each in self.newcomers if each.hashes is None}
        if self._as_read is None or not unhashed:
            return
        hashes = hashes_by_load(*self._as_read, unhashed)
        # Small loads share a transaction, and a large one has several.
        are_small = max(map(len, hashes.values())) < SMALL_ROWS
        for_group: Fenced = self.context.attempt.fenced if are_small else contextlib.nullcontext
        for_write: Fenced = contextlib.nullcontext if are_small else self.context.attempt.fenced
        for group in in_groups(unhashed.values(), 50):
            with for_group():
                for each in group:
                    each.hashes = hashes[each.load.pk]
                    each.hashes.sort()
                    each.load.rows_digest = multisets.digest(each.hashes, each.load.rejected)
                    store_hashes(each.load, each.hashes, for_write)

    def drop(self, newcomers: Sequence[Newcomer]) -> None:
        """Forgets inputs that turned out to be no loads, in the caller's transaction."""
        for group in in_groups(each.load.pk for each in newcomers):
            loads = Load.objects.filter(pk__in=group)
            states.forget_hashes(loads)
            Keeping.objects.filter(load__in=group).delete()
            loads.update(state=LoadState.DROPPED)
        self.newcomers = [each for each in self.newcomers if each.counts_as is None]

    def accept(self, staged: Stage | None, on_accepted: Callable[[], object] = lambda: None) -> None:
        """Makes the job's loads count, unless one is held. Of two jobs with the same rows, only one gets through."""
        context = self.context
        while True:
            self._refuse_findings()
            with job_lock(context.job), context.attempt.fenced():
                last = self._last_accepted()
                if self._judged_at in (None, last) and self._bases_still_count():
                    self._save_accepted(staged, last[0])
                    on_accepted()
                    context.attempt.save()
                    return
            before = self._decisions()
            self._judge()
            if self._decisions() != before:
                raise ReadAgain

    def are_still_own(self) -> bool:
        """Whether an accepted job may go on: no other has taken over, replaced or undone a load of its."""
        job = self.context.job
        return all(
            load.job_id == job.pk
            and load.state in (LoadState.PARTIAL, LoadState.DELIVERED)
            and not (load.replaced_by_id or load.undone_at)
            for load in self.owned
        )

    def finish(self) -> None:
        """Records, with the next write, that the loads are delivered, and that those they stand in for are replaced."""
        context, owned = self.context, self.owned
        if not owned:
            return
        mended = self._mended_by(owned)
        replaced = [load.pk for load in states.replaced_by(owned)]

        def write() -> None:
            now = Value(timezone.now())
            for group in in_groups(load.pk for load in owned):
                delivered = Load.objects.filter(pk__in=group, state=LoadState.PARTIAL, replaced_by=None, undone_at=None)
                delivered.update(state=LoadState.DELIVERED, delivered_at=Coalesce("delivered_at", now))
            if context.input.topic or (context.input.query and context.item_lookups.remembers):
                # The lookups have given this job what those had left undelivered.
                cut_short = Load.objects.filter(
                    state=LoadState.PARTIAL, project_key=context.project_key, undone_at=None
                )
                cut_short.filter(job__state=JobState.CANCELLED).update(state=LoadState.DELIVERED, delivered_at=now)
            for group in in_groups(replaced):
                Load.objects.filter(pk__in=group).update(state=LoadState.REPLACED)
            for held, successor in mended.items():
                Load.objects.filter(pk=held, state=LoadState.HELD).update(
                    state=LoadState.REPLACED, replaced_by=successor
                )

        context.attempt.defer(write)

    def _judge(self) -> None:
        if not self.is_judging:
            return
        context = self.context
        self._judged_at = self._last_accepted()
        self.rereader.add_hashes_from_keep(self._judged_at[1])
        judge = Judge(context.project, context.run.is_dated, self.rereader.hashes_today)
        by_number = {each.load.pk: each for each in self.newcomers}
        answered = (given for given in context.job.checkpoint.findings if given.kind != HeldFor.RESTORE)
        skipped = {given.load for given in answered if given.answer == Answer.SKIP}
        for each in self.newcomers:
            if each.hashes is None:
                continue
            each.counts_as, each.finding, each.replaces = None, None, []
            verdict = judge.verdict(Candidate(each.load, each.hashes, each.path, each.heads))
            answer = self._answer(each, verdict, judge.own) if isinstance(verdict, Overlap) else None
            if isinstance(verdict, Same):
                each.counts_as = verdict.earlier
            elif answer == Answer.SKIP or each.load.pk in skipped:
                delivered = [load for load in verdict.earlier if load.delivered_at] if verdict else []
                each.counts_as, each.is_skipped, each.finding = (delivered or [each.load])[-1], True, None
            elif verdict and answer == Answer.REPLACE:
                each.replaces = [load for load in verdict.earlier if load.pk not in judge.own]
                judge.successors |= {load.pk: each.load for load in each.replaces}
                for load in (judge.own.pop(load.pk) for load in verdict.earlier if load.pk in judge.own):
                    by_number[load.pk].counts_as, by_number[load.pk].is_skipped = each.load, True
            self._leave_out(each.load, verdict if isinstance(verdict, Overlap) and answer == Answer.ADD_NEW else None)
            if each.counts_as is None and len(each.hashes):
                judge.own[each.load.pk] = each.load
            context.attempt.progress(0)

    def _answer(self, newcomer: Newcomer, overlap: Overlap, own: Mapping[int, Load]) -> Answer | None:
        """Gives a person's answer, or else the input's setting. With neither, the newcomer gets its finding."""
        context, load = self.context, newcomer.load
        setting = context.input.on_repeat if overlap.kind == HeldFor.REPEAT else context.input.on_correction
        # Only a person may let a run for an old date take a later date's rows back.
        is_backward = setting == Answer.REPLACE and any(each.date > load.date for each in overlap.earlier)
        wanted = None if setting == "hold" or is_backward else Answer(setting)
        for given in context.job.checkpoint.findings:
            if given.answer and given.load == load.pk and {each.pk for each in overlap.earlier} <= set(given.earlier):
                wanted = given.answer
        # A hold that an earlier version made had no answers but this one.
        if wanted in (Answer.DELIVER, Answer.SKIP) or HeldFor.REPEAT in context.job.released:
            return wanted or Answer.DELIVER
        for other in (each for each in overlap.earlier if each.state == LoadState.PARTIAL and each.job):
            if other.job and other.job.is_active and other.job != context.job and other.job.run_id == context.run.pk:
                raise Wait(
                    f"Waiting for job {other.job_id}, whose rows overlap these.", until=timezone.now() + LOOK_AGAIN
                )
        finding = finding_for(load, overlap, context.project, own)
        if wanted not in finding.answers:
            newcomer.finding, wanted = finding, None
        return wanted

    def _leave_out(self, load: Load, overlap: Overlap | None) -> None:
        hashes = overlap.same if overlap and overlap.same is not None else NONE
        if len(hashes) or load.left_out:
            load.left_out, load.built_on = len(hashes), list(overlap.bases) if overlap else []
            with self.context.attempt.fenced():
                store_left_out(load, hashes)
                load.save(update_fields=["left_out", "built_on"])

    def _refuse_findings(self) -> None:
        findings = [each.finding for each in self.newcomers if each.finding]
        if not findings:
            return
        checkpoint = self.context.job.checkpoint
        alike = [each for each in findings if each.kind == findings[0].kind]
        held = {each.load for each in alike}
        still_true = (each for each in checkpoint.findings if each.load not in held or each.kind == HeldFor.RESTORE)
        checkpoint.findings = [each for each in still_true if each.answer] + alike
        self.context.attempt.set(item_at_fault=alike[0].file if len(alike) == 1 else "")
        more = f" So it is with {len(alike) - MOST_QUOTED:,} more files." if len(alike) > MOST_QUOTED else ""
        messages = " ".join(each.message for each in alike[:MOST_QUOTED])
        raise HeldError(HeldFor(alike[0].kind), f"{messages}{more} Nothing was delivered. {BUTTONS}")

    def _decisions(self) -> list[object]:
        return [(each.counts_as, each.replaces, each.load.left_out, each.load.built_on) for each in self.newcomers]

    def _last_accepted(self) -> tuple[int, int]:
        """Gives the last load's place and its number. A load that is let go leaves its place to the next."""
        loads = Load.objects.filter(project_key=self.context.project_key, sequence__gt=0).order_by("-sequence")
        sequence, number = loads.values_list("sequence", "pk").first() or (0, 0)
        return sequence or 0, number

    def _bases_still_count(self) -> bool:
        """Whether no undo has begun on a load that the newcomers replace, or leave rows to."""
        bases = {base for each in self.newcomers for base in (*each.load.built_on, *(old.pk for old in each.replaces))}
        groups = in_groups(bases - {each.load.pk for each in self.newcomers})
        return all(Load.objects.filter(COUNTING, pk__in=group).count() == len(group) for group in groups)

    def _save_accepted(self, staged: Stage | None, sequence: int) -> None:
        context = self.context
        rows, rejected = (
            _totals(staged, self._as_read[1], name) if staged and self._as_read else Counter()
            for name in ("staged", "rejected")
        )
        for number, each in enumerate(self.newcomers, sequence + 1):
            load = each.load
            load.state, load.sequence = LoadState.PARTIAL, number
            load.rows, load.rejected = rows[load.pk], rejected[load.pk]
            load.has_rows = bool(load.rows or load.left_out) or staged is None
            load.save(update_fields=["state", "sequence", "rows", "rejected", "has_rows"])
            for earlier in each.replaces:
                self._relieve(earlier)
                Load.objects.filter(pk=earlier.pk).update(replaced_by=load, state=LoadState.PARTIAL)
                context.log(f"{load.file or 'The query'} replaces load {earlier.pk}.")
            if load.left_out:
                context.log(
                    f"{load.file or 'The query'}: {load.left_out:,} rows are left out, since earlier loads have them."
                )
        for group in in_groups(load.pk for load in self.taken_over):
            Load.objects.filter(pk__in=group).update(state=LoadState.PARTIAL)
        context.checkpoint.loads = [load.pk for load in (*self.taken_over, *(each.load for each in self.newcomers))]
        context.checkpoint.has_taken_over = bool(self.taken_over)

    def _mended_by(self, delivered: Sequence[Load]) -> dict[int, Load]:
        """Finds the held loads that these are mended versions of: they have the same name, and rows in common."""
        by_origin = {load.origin: load for load in delivered}
        held = Load.objects.filter(state=LoadState.HELD, project_key=self.context.project_key).order_by()
        mended = {}
        for other in held:
            successor = by_origin.get(other.origin)
            if not (other.hashed and successor and other.pk < successor.pk):
                continue
            self.hash_rows()
            common = len(multisets.shared(hashes_of(other), hashes_of(successor)))
            if common == other.hashed or (common * 2 >= other.hashed and other.date == successor.date):
                mended[other.pk] = successor
                self._relieve(other)
        return mended

    def _relieve(self, load: Load | None) -> None:
        relieves = self.context.job.checkpoint.relieves
        if load and load.job_id and load.job_id != self.context.job.pk and load.job_id not in relieves:
            relieves.append(load.job_id)


def _totals(stage: Stage, owners: Owners, count: str) -> Counter[int]:
    totals: Counter[int] = Counter()
    for file, owner in zip(stage.files, owners, strict=True):
        totals[owner] += getattr(file, count)
    return totals
