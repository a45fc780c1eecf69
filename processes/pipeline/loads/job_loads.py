"""The loads of one job, from reading until they are delivered."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property

from django.utils import timezone

from exports.common.counting import counted
from exports.common.groups import in_groups
from exports.models.statements import Statement, insert
from processes.loads import multisets, states
from processes.loads.mends import newest_mends
from processes.loads.outputs import Reach, destination_key, reach_of
from processes.loads.states import LOADS, save_fields
from processes.loads.stored_hashes import Fenced, hashes_of, store_hashes, store_undelivered
from processes.macros.naming import has_date_macros
from processes.models import HashPart, JobState, Keeping, Load, LoadState
from processes.models.loads import COUNTING
from processes.pipeline.context import ProjectContext
from processes.pipeline.loads.newcomers import Newcomer, decide, refuse_findings
from processes.pipeline.loads.reading_again import Rereader
from processes.pipeline.loads.repaired_rows import count_repaired, hashes_of_repaired
from processes.pipeline.loads.staged_loads import Owners, hashes_by_load, hashes_of_rejected, totals
from processes.staging import Stage, read_rejects

SMALL_ROWS = 10_000
_IN_ORDER = Statement(Load.objects.order_by("pk"))
_LAST = Statement(Load.objects.filter(sequence__gt=0).order_by("-sequence").values_list("sequence", "pk"))


class ReadAgain(BaseException):
    """What the job takes has changed in being judged."""


class JobLoads:
    def __init__(self, context: ProjectContext) -> None:
        self.context = context
        self.rereader = Rereader(context)
        self.newcomers: list[Newcomer] = []
        # Earlier loads that some export lacks, and that this job completes.
        self.taken_over: list[Load] = []
        # The numbers of earlier loads whose files lie there, and that a newcomer is to replace.
        self.giving_way: set[int] = set()
        # Its run is forced, and has had the input once already.
        self.has_spent_force = False
        self._as_read: tuple[Stage, Owners] | None = None
        # The last load that the project had accepted when the newcomers were judged, if they were.
        self._judged_at: tuple[int, int] | None = None

    @property
    def owned(self) -> list[Load]:
        """The loads that the job has accepted."""
        groups = in_groups(self.context.checkpoint.loads)
        return [load for group in groups for load in _IN_ORDER.all(pk__in=group)]

    @cached_property
    def reaches(self) -> dict[int, Reach]:
        """How far earlier jobs had got with the loads that this one has taken over."""
        return reach_of(self.owned, self.context.snapshot) if self.context.checkpoint.has_taken_over else {}

    @property
    def is_judging(self) -> bool:
        """Whether inputs are compared with earlier loads."""
        project, is_forced = self.context.project, self.context.run.force and not self.has_spent_force
        is_compared = project.adds_rows or project.is_keyed or project.passes_files
        return is_compared and self.context.input.check_processed and not is_forced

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
            parameters=context.parameters,
            run_number=context.run.pk,
            job=context.job,
            repaired_to=earlier.repaired_to if earlier else 0,
            **{"date": context.date} | fields,
        )

    def add(self, newcomers: Sequence[Newcomer]) -> None:
        """Saves new loads, in the caller's transaction."""
        for again in [each.load for each in newcomers if each.load.pk]:
            again.save()
            states.forget_hashes(Load.objects.filter(pk=again.pk))
        insert([each.load for each in newcomers if not each.load.pk])
        self.newcomers += newcomers

    def add_take(self, origin: str) -> Newcomer:
        """Saves the one load of a query or a topic."""
        context = self.context
        with context.attempt.locked():
            self.begin()
            if context.run.force and context.job.claim > 1:
                taken = Load.objects.filter(origin=origin, project_key=context.project_key, run_number=context.run.pk)
                self.has_spent_force = taken.exclude(sequence=None).exists()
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
        if reach.load.state == LoadState.PARTIAL:
            # Each group gets only what it lacks. The job needs them all, for the mail that is still to be sent.
            missing |= {each.name for each in context.project.exports if each.split_by and each.name in keys}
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
        rejected = totals(as_read, owners, "rejected")
        for each in self.newcomers:
            each.load.rejected = rejected[each.load.pk]
            each.bad_records = functools.partial(_bad_records, as_read, each.load)
        project = self.context.project
        is_dated = any(not each.if_exists and has_date_macros(each.destination) for each in project.exports)
        if project.adds_rows or project.is_keyed or project.passes_files or is_dated:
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

    def note_rejects(self, staged: Stage) -> None:
        """Has the newcomers' rejects counted with those of the transform, for a job that stops."""
        rejected = totals(staged, self._as_read[1], "rejected") if self._as_read else Counter()
        for load in (each.load for each in self.newcomers if rejected[each.load.pk] > each.load.rejected):
            load.rejected = rejected[load.pk]
            self.context.attempt.defer(functools.partial(save_fields, load, "rejected"))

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
        refuse_findings(context, self.newcomers)
        self._store_rejected(staged)
        self._store_repaired(staged)
        while True:
            with context.attempt.locked():
                last = self._last_accepted()
                if self._judged_at in (None, last) and self._bases_still_count():
                    self._save_accepted(staged, last[0])
                    on_accepted()
                    context.attempt.save()
                    return
            before = [each.decision for each in self.newcomers]
            self._judge()
            if [each.decision for each in self.newcomers] != before:
                raise ReadAgain
            refuse_findings(context, self.newcomers)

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
            now = timezone.now()
            for group in in_groups(load.pk for load in owned):
                own = {"pk__in": group, "state": LoadState.PARTIAL, "replaced_by": None, "undone_at": None}
                LOADS.update({"delivered_at": now}, **own, delivered_at=None)
                LOADS.update({"state": LoadState.DELIVERED}, **own)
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
        if self.is_judging:
            self._judged_at = self._last_accepted()
            self.rereader.add_hashes_from_keep(self._judged_at[1])
            decide(self.context, self.newcomers, self.rereader)

    def _store_rejected(self, staged: Stage | None) -> None:
        """Notes the rows that the transform has rejected, so that a later input's copies of them count as new."""
        if staged and self._as_read and staged.rejected > self._as_read[0].rejected:
            rejected = hashes_of_rejected(*self._as_read, staged)
            for load in (each.load for each in self.newcomers if each.load.hashed and each.load.pk in rejected):
                with self.context.attempt.fenced():
                    store_undelivered(load, rejected[load.pk], HashPart.Kind.REJECTED)

    def _store_repaired(self, staged: Stage | None) -> None:
        if not (staged and self._as_read):
            return
        as_read, owners = self._as_read
        for load in (each.load for each in self.newcomers if each.load.repaired_to):
            load.repaired = count_repaired(as_read, staged, owners, load.pk)
            load.dismissed = totals(as_read, owners, "dismissed")[load.pk]
            hashes = multisets.total(hashes_of_repaired(as_read, owners, load.pk).values())
            with self.context.attempt.fenced():
                save_fields(load, "repaired", "dismissed")
                store_undelivered(load, hashes, HashPart.Kind.REPAIRED)

    def _last_accepted(self) -> tuple[int, int]:
        """Gives the last load's place and its number. A load that is let go leaves its place to the next."""
        sequence, number = _LAST.first(project_key=self.context.project_key) or (0, 0)
        return sequence or 0, number

    def _bases_still_count(self) -> bool:
        """Whether no undo has begun on a load that the newcomers replace, or leave rows to."""
        bases = {base for each in self.newcomers for base in (*each.load.built_on, *(old.pk for old in each.replaces))}
        groups = in_groups(bases - {each.load.pk for each in self.newcomers})
        return all(Load.objects.filter(COUNTING, pk__in=group).count() == len(group) for group in groups)

    def _save_accepted(self, staged: Stage | None, sequence: int) -> None:
        context = self.context
        rows, rejected = (
            totals(staged, self._as_read[1], name) if staged and self._as_read else Counter()
            for name in ("staged", "rejected")
        )
        # An empty input that is reconciled still delivers the other side's rows, which must not be delivered twice.
        transform = context.project.transform
        has_others = bool(transform and transform.reconcile and staged and staged.count and not rows.total())
        for number, each in enumerate(self.newcomers, sequence + 1):
            load = each.load
            load.state, load.sequence = LoadState.PARTIAL, number
            load.rows, load.rejected = rows[load.pk], rejected[load.pk]
            load.has_rows = bool(load.rows or load.left_out) or staged is None or has_others
            save_fields(load, "state", "sequence", "rows", "rejected", "has_rows")
            for earlier in each.replaces:
                self._relieve(earlier)
                Load.objects.filter(pk=earlier.pk).update(replaced_by=load, state=LoadState.PARTIAL)
                context.log(f"{load.file or 'The query'} replaces load {earlier.pk}.")
            if load.left_out:
                context.log(
                    f"{load.file or 'The query'}: {counted(load.left_out, 'row is', 'rows are')} left out, since "
                    f"earlier loads have {'it' if load.left_out == 1 else 'them'}."
                )
        for group in in_groups(load.pk for load in self.taken_over):
            Load.objects.filter(pk__in=group).update(state=LoadState.PARTIAL)
        context.checkpoint.loads = [load.pk for load in (*self.taken_over, *(each.load for each in self.newcomers))]
        context.checkpoint.has_taken_over = bool(self.taken_over)

    def _mended_by(self, delivered: Sequence[Load]) -> dict[int, Load]:
        """Finds the held loads that these are mended versions of: they have the same name, and rows in common."""
        by_origin = {load.origin: load for load in delivered}
        mended = {}
        for other in LOADS.all(state=LoadState.HELD, project_key=self.context.project_key):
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


def _bad_records(as_read: Stage, load: Load) -> set[str]:
    dismissed = (mend.record for mend in newest_mends(load.pk, load.repaired_to).values() if mend.is_dismissed)
    return {*(each.raw for each in read_rejects(as_read.rejects_path)), *dismissed}
