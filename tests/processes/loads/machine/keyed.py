"""A person at a project that upserts or overwrites, where what counts is which load wrote last."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta

import pytest
from django.utils import timezone
from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule

from processes import models
from processes.operations import controls
from processes.operations.undoing import start_undo
from tests.processes.loads.machine.files import saved_as
from tests.processes.loads.machine.person import MISHAPS, ORDERS, PICKS, STEMS, Person, pick

BALANCES = st.dictionaries(st.sampled_from(range(1, 7)), st.sampled_from(range(3)), min_size=1, max_size=5)
# How many days pass first, and for how many days back it is then run.
DAYS = st.tuples(st.sampled_from([0, 0, 1]), st.sampled_from([0, 0, 0, 1, 2]))


@dataclass(eq=False)
class Load:
    balances: dict
    date: date
    stem: str
    # Its number on the Loads page.
    number: int = 0
    # For a correction: the earlier versions, and the rows that it leaves to them.
    versions: list = field(default_factory=list)
    left_out: set = field(default_factory=set)

    @property
    def written(self):
        return dict(self.balances.items() - self.left_out)


class Model:
    def __init__(self, mode):
        self.is_keyed = mode == "upsert"
        # Those that have not been undone, as they were delivered.
        self.loads = []

    @property
    def rows(self):
        written = self.loads if self.is_keyed else self.loads[-1:]
        return Counter({key: amount for load in written for key, amount in load.written.items()}.items())

    def holds(self, load):
        """Gives what a new load is held for, one after the other. To release it is to deliver all its rows."""
        twins = [other for other in self.loads if other.balances == load.balances]
        is_repeat = self.is_keyed and twins and self.loads[-1] not in twins
        is_unclear = self.is_keyed and not is_repeat and self._correct(load)
        later = [other for other in self.loads if other.date > load.date]
        later += self._since(load.versions[0], load.versions) if load.versions else []
        is_superseded = any(self._meet(load, other) for other in later)
        return ["repeat"] * bool(is_repeat) + ["correction"] * is_unclear + ["superseded"] * is_superseded

    def is_built_on(self, load):
        return any(other.left_out and load in other.versions for other in self.loads)

    def can_undo(self, load):
        later = self.loads[self.loads.index(load) + 1 :]
        return not (self.is_keyed and any(self._meet(load, other) for other in later))

    def _meet(self, load, other):
        return not self.is_keyed or bool(load.written.keys() & other.written.keys())

    def _since(self, load, but):
        return [other for other in self.loads[self.loads.index(load) + 1 :] if other not in but]

    def _correct(self, load):
        """Makes the load a correction if it is one, and says whether a person must be asked instead."""
        namesakes = [other for other in self.loads if other.stem == load.stem]
        if not namesakes or (last := namesakes[-1]).date > load.date:
            return False
        days = [other.date for other in namesakes if other.date < load.date]
        is_regular = len(set(days)) > 1 if last.date < load.date else len(days) > 1 and days[-1] == days[-2]
        if is_regular and not last.left_out:
            return False
        versions = [*(last.versions if last.left_out else ()), last]
        first, same = versions[0], load.balances.items() & last.balances.items()
        before = self.loads[: self.loads.index(first)]
        in_turn = {other.stem for other in before if first.date != load.date or other.date == load.date}
        later = [other for other in self._since(first, versions) if other.date >= first.date]
        later = [other for other in later if other.stem not in in_turn]
        is_alike = len(same) * 2 >= min(len(load.balances), len(last.balances))
        if not (later and is_alike and same - later[-1].balances.items()):
            return False
        if any(self._meet(each, other) for each in versions for other in self._since(each, versions)):
            if any(other.date != load.date for other in namesakes):
                return True
            load.left_out = same
        load.versions = versions
        return False


class Keyed(Person):
    """Each file is seen to before the next comes: a job that was cut short is completed or undone at once."""

    @initialize(order=ORDERS, mode=st.sampled_from(["upsert", "upsert", "overwrite"]), is_chunked=st.booleans())
    def define(self, order, mode, is_chunked):
        self.model, self.sent = Model(mode), []
        if mode == "upsert":
            # Neither of the other two files takes keys.
            order = ["table" if name == "table" else "dbf" for name in order if name != "workbook"]
        self.set_up(order, mode, is_monitored=False, is_moved=False, is_chunked=is_chunked)

    @rule(
        stem=STEMS,
        balances=BALANCES,
        days=DAYS,
        is_released=st.booleans(),
        mishap=MISHAPS,
        remedy=st.sampled_from(["restart", "run now", "undo"]),
    )
    def drop(self, stem, balances, days, is_released, mishap, remedy):
        self.pass_days(days[0])
        file, load = (
            saved_as(stem, list(balances.items())),
            Load(balances, timezone.localdate() - timedelta(days[1]), stem),
        )
        self.tell(f"saves {file} and runs it for {load.date}")
        self.sent.append(balances)
        self.office.save(file)
        holds = self.model.holds(load)
        self.office.site.start(as_of=load.date)
        for held_for in holds:
            job, _ = self.work(None)
            assert (job.state, job.held_for) == ("suspended", held_for)
            self.check_destinations()
            self.tell("releases it" if is_released else "cancels it")
            if not is_released:
                controls.cancel_job(job)
                break
            controls.release_job(job)
        else:
            self.deliver(load, mishap, "restart" if holds and remedy == "run now" else remedy, holds)
        self.office.take_away(file)

    @precondition(lambda self: self.sent)
    @rule(which=PICKS, days=DAYS, is_released=st.booleans(), mishap=MISHAPS)
    def resend(self, which, days, is_released, mishap):
        self.drop("a", pick(self.sent, which), days, is_released, mishap, "restart")

    @precondition(lambda self: self.model.loads)
    @rule(which=PICKS, key=st.sampled_from(range(1, 7)), days=DAYS, is_released=st.booleans(), mishap=MISHAPS)
    def correct(self, which, key, days, is_released, mishap):
        load = pick(self.model.loads, which)
        balances = load.balances | {key: load.balances.get(key, 0) + 1}
        self.drop(load.stem, balances, days, is_released, mishap, "restart")

    @precondition(lambda self: self.model.loads)
    @rule(which=PICKS, mishap=MISHAPS)
    def undo(self, which, mishap):
        load = pick(self.model.loads, which)
        self.tell(f"undoes load {load.number}")
        if self.model.is_built_on(load):
            with pytest.raises(controls.NotNowError, match="left out rows"):
                start_undo(models.Load.objects.get(pk=load.number), "It was wrong.")
            return
        start_undo(models.Load.objects.get(pk=load.number), "It was wrong.")
        job, is_stopped = self.work(mishap)
        if is_stopped:
            controls.restart_job(job)
            job, _ = self.work(None)
        if self.model.can_undo(load):
            assert (job.state, job.error) == ("succeeded", "")
            self.model.loads.remove(load)
        else:
            assert (job.state, "Undo its load first" in job.error) == ("suspended", True)

    def deliver(self, load, mishap, remedy, holds):
        job, is_stopped = self.work(mishap)
        load.number = job.items.get().load_id
        if is_stopped and job.pk not in self.office.trap.begun and (holds or remedy == "undo"):
            # Nothing was delivered, and the person thinks better of it.
            if job.state == "suspended":
                controls.cancel_job(job)
            return
        self.model.loads.append(load)
        if is_stopped and remedy == "undo":
            self.undo(0, None)
            return
        if is_stopped:
            self.tell(f"presses {remedy}")
            controls.restart_job(job) if remedy == "restart" else self.office.site.start(as_of=load.date)
            job, _ = self.work(None)
            load.number = job.items.get().load_id
        assert (job.state, job.error) == ("succeeded", "")

    def work(self, mishap):
        self.tell("waits", mishap)
        [(job, is_stopped)] = self.office.work(mishap)
        self.tell_of(job)
        return job, is_stopped

    def check_destinations(self):
        holdings = self.office.holdings()
        assert holdings == dict.fromkeys(holdings, self.model.rows)
