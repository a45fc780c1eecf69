"""The job that sends repaired rows after a delivered load.

Each export's part is a delivery like any other, with an output of the same load. What an export lacks follows from the
recipe of its newest output, so a job that is killed, restarted or asked for twice delivers each row once.
"""

import contextlib
from collections.abc import Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from msgspec.structs import replace

from exports.common.errors import DataError, MisfitError
from exports.delivery.recorder import Recorder
from exports.models import Delivery, DeliveryState
from processes.loads import multisets
from processes.loads.gaps import hold_unless_released, unknown_until
from processes.loads.later_loads import later_loads
from processes.loads.mends import last_mends
from processes.loads.outputs import export_of
from processes.loads.states import end_repair
from processes.loads.usual import note_totals
from processes.models import HeldFor, Job, JobState, Load, LoadState, Output
from processes.pipeline.checks.acceptance import MOST_QUOTED, record_balance, result_report
from processes.pipeline.delivery.writing import Writer, account_of
from processes.pipeline.loads.keeper import Keeper
from processes.pipeline.loads.repaired_rows import hashes_of_repaired
from processes.pipeline.loads.replay import Replay
from processes.pipeline.loads.staged_loads import owners_of
from processes.pipeline.loads.taking_back import TakingBack, naming
from processes.pipeline.prepare import Prepared
from processes.pipeline.repairs.accounts import Account
from processes.pipeline.repairs.basis import Basis, UnrepairableError, basis_of
from processes.pipeline.repairs.doubles import refuse_doubles
from processes.pipeline.repairs.follow_ups import FollowUp, Planner, later_than
from processes.pipeline.repairs.stamps import mends_to_try
from processes.pipeline.stage_folders import clear_folder, folder_maker
from processes.queue.attempt import Attempt
from processes.queue.outcomes import HeldError, Wait
from processes.support.locks import lock_process

LOOK_AGAIN = timedelta(seconds=1)


def run_repair(attempt: Attempt) -> dict[str, int]:
    with contextlib.ExitStack() as stack:
        stack.callback(clear_folder, attempt.job)
        return _Following(attempt, stack).run()


class _Following:
    def __init__(self, attempt: Attempt, stack: contextlib.ExitStack) -> None:
        self.attempt, self.job = attempt, attempt.job
        self.load, self.cut = Load.objects.get(pk=self.job.data["load"]), self.job.data["last_mend"]
        self.replay = Replay(folder_maker(self.job), attempt.progress)
        self.taking_back = TakingBack(self.replay, stack)
        self.planner = Planner(self.load, self.cut, self.taking_back)

    def run(self) -> dict[str, int]:
        load, attempt = self.load, self.attempt
        if load.repaired_to >= self.cut:
            return {"load": load.pk, "repaired": 0, "dismissed": 0}
        basis = self._basis()
        attempt.save(phase=f"Reading {load.file} with its mends"[:200])
        cuts = mends_to_try(load, basis)
        before, now = (self._read(basis, cuts | {load.pk: cut}) for cut in (load.repaired_to, self.cut))
        if not load.repairing_to:
            self._begin()
        if not Delivery.objects.filter(job_number=self.job.pk).exclude(state=DeliveryState.PENDING).exists():
            self._check(basis, now)
        overwritten = [each for base in self.planner.bases() if (each := self._deliver(base)) and each.change is None]
        return self._finish(basis, before, now, overwritten)

    def _basis(self) -> Basis:
        try:
            return basis_of(self.load)
        except UnrepairableError as error:
            raise DataError(str(error)) from None

    def _read(self, basis: Basis, cuts: dict[int, int]) -> Prepared:
        recipe = replace(basis.recipe, repairs={load: cut for load, cut in cuts.items() if cut}, follows=[])
        is_checked = cuts[self.load.pk] == self.cut
        return self.replay.prepared(basis.snapshot_id, basis.project_name, recipe, with_checks=is_checked)

    def _begin(self) -> None:
        """From here on the load is partial, and no other job judges by it, undoes it or replaces it unawares."""
        load = self.load
        with transaction.atomic():
            lock_process(load.process_id)
            load.refresh_from_db()
            self._basis()
            if last_mends([load.pk]).get(load.pk) != self.cut:
                raise DataError(f"The mends of load {load.pk} have changed since. Deliver them again from its page.")
            is_reading = Q(loads__project_key=load.project_key, loads__state=LoadState.READING)
            is_reading |= Q(items__load=load, items__passed_over="") | Q(undoes=load)
            if other := Job.objects.filter(is_reading, state=JobState.RUNNING).first():
                raise Wait(f"Waiting for job {other.pk}, which may read this load.", until=timezone.now() + LOOK_AGAIN)
            with self.attempt.fenced(data=self.job.data | {"job": load.job_id}):
                changed = {"state": LoadState.PARTIAL, "repairing_to": self.cut, "job": self.job}
                Load.objects.filter(pk=load.pk).update(**changed)

    def _check(self, basis: Basis, now: Prepared) -> None:
        """Raises, before anything is delivered, whatever is known to stand in the way."""
        attempt, load, released = self.attempt, self.load, self.job.released
        attempt.save(phase="Checking the repaired rows")
        follow_ups = [each for base in self.planner.bases() if (each := self.planner.follow_up(base)) and each.change]
        if not follow_ups:
            return
        if (until := unknown_until(self.job, load.process_id)) and load.created_at < until:
            hold_unless_released(self.job, until)
        attempt.set(checks=[result_report(each, basis.project_name) for each in now.checks])
        if (failed := [each.message for each in now.checks if not each.passed]) and HeldFor.CHECK not in released:
            raise HeldError(HeldFor.CHECK, f"A check failed, so no row has followed. {' '.join(failed[:MOST_QUOTED])}")
        new = {
            mend: row
            for mend, row in hashes_of_repaired(now.as_read, self._owners(basis, now), load.pk).items()
            if mend > load.repaired_to
        }
        if new and basis.project.appends and HeldFor.REPEAT not in released:
            refuse_doubles(load, basis, multisets.total(new.values()), new.keys())
        for each in follow_ups:
            assert each.change is not None
            self._refuse_superseded(each)
            with self._blaming(each):
                self.taking_back.destination(each.base).check(each.change)

    def _refuse_superseded(self, follow_up: FollowUp) -> None:
        change = follow_up.change
        if not (change and change.keys) or HeldFor.SUPERSEDED in self.job.released:
            return
        later = self.taking_back.has_keys(later_than(follow_up.base), change.rows, change.keys, [self.load.pk])
        if not later and self.load.built_on:
            # A correction is as old as the file that it corrects.
            between = later_loads(self.load, follow_up.base.target)
            later = self.taking_back.has_keys(between.outputs, change.rows, change.keys, between.others)
        if later:
            raise HeldError(
                HeldFor.SUPERSEDED,
                f"Superseded: run {later.run_number} has since written some of the same keys to {later}, and the "
                "repaired rows would replace its rows. Dismiss them, or release this job if that is meant.",
            )

    def _deliver(self, base: Output) -> FollowUp | None:
        attempt = self.attempt
        attempt.set(phase=f"Delivering {base.export}"[:200])
        follow_up = self.planner.follow_up(base)
        if follow_up is None or follow_up.change is None:
            return follow_up
        destination = self.taking_back.destination(base)
        resources = destination.resources(follow_up.change)
        with attempt.holding(resources), self._blaming(follow_up):
            if resources and [each.pk for each in later_than(base)] != follow_up.later:
                raise Wait(f"{base} has just been written to, so it is looked at again.", until=timezone.now())
            self._refuse_superseded(follow_up)
            recorder, keeper = self._recorder(follow_up), Keeper(attempt, export_of(base)[0], self.replay.new_folder)
            Writer(attempt, keeper, self.replay.new_folder).write(
                destination, recorder, follow_up.change, follow_up.record
            )
        for line in account_of(recorder.delivery):
            attempt.log(line)
        return follow_up

    def _recorder(self, follow_up: FollowUp) -> Recorder:
        """Goes on with the export's delivery, unless that was of other rows, since another job came between."""
        step = {"job_number": self.job.pk, "project": self.load.project, "name": follow_up.base.export}
        step["group"] = follow_up.base.group.digest if follow_up.base.group else ""
        with self.attempt.fenced():
            for tried in Output.objects.filter(delivery__in=Delivery.objects.filter(**step, is_current=True)):
                if tried.recipe != follow_up.output.recipe or tried.delivery.state == DeliveryState.DONE:
                    Delivery.objects.filter(pk=tried.pk).update(is_current=False)
            defaults = {"process_number": self.load.process_id}
            delivery, _ = Delivery.objects.get_or_create(**step, is_current=True, defaults=defaults)
        return Recorder(delivery, self.attempt.fenced)

    @contextlib.contextmanager
    def _blaming(self, follow_up: FollowUp) -> Iterator[None]:
        try:
            with naming(str(follow_up.base)):
                yield
        except MisfitError as error:
            raise DataError(f"{follow_up.base} cannot take a repaired value. {error}") from error

    def _finish(self, basis: Basis, before: Prepared, now: Prepared, overwritten: list[FollowUp]) -> dict[str, int]:
        """Has the load's record brought up to date, in the transaction in which the job succeeds."""
        load, attempt = self.load, self.attempt
        account = Account.of(load, before, now, self._owners(basis, now))
        done = {"repaired": account.repaired - load.repaired, "dismissed": account.dismissed - load.dismissed}
        record_balance(attempt, basis.project_name, now)
        for each in overwritten:
            attempt.log(f"{each.base} has been overwritten since, so no row follows there.")
        attempt.log(f"Repaired: {done['repaired']:,}; dismissed: {done['dismissed']:,}; left: {account.rejected:,}.")

        def write() -> None:
            account.store(load, self.cut)
            note_totals({key: total for each in now.checks for key, total in each.totals.items() if key[0] == load.pk})
            for each in overwritten:
                # An undo of what overwrote it puts these rows back.
                Output.objects.filter(pk=each.base.pk).update(recipe=each.output.recipe)
            end_repair(self.job)

        attempt.defer(write)
        return {"load": load.pk} | done

    def _owners(self, basis: Basis, prepared: Prepared) -> list[int]:
        return owners_of(prepared.as_read, basis.recipe.loads, [file.name for file in basis.recipe.files])
