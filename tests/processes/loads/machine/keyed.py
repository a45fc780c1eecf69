"""A person at a project that upserts or overwrites, where what counts is which load wrote last."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta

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
    # Its number on the Loads page.
    number: int = 0


class Model:
    def __init__(self, mode):
        self.is_keyed = mode == "upsert"
        # Those that have not been undone, as they were delivered.
        self.loads = []

    @property
    def rows(self):
        written = self.loads if self.is_keyed else self.loads[-1:]
        return Counter({key: amount for load in written for key, amount in load.balances.items()}.items())

    def holds(self, load):
        """Gives what a new load is held for, one after the other."""
        twins = [other for other in self.loads if other.balances == load.balances]
        is_repeat = self.is_keyed and twins and self.loads[-1] not in twins
        is_superseded = any(other.date > load.date and self._meet(load, other) for other in self.loads)
        return ["repeat"] * bool(is_repeat) + ["superseded"] * is_superseded

    def can_undo(self, load):
        later = self.loads[self.loads.index(load) + 1 :]
        return not (self.is_keyed and any(self._meet(load, other) for other in later))

    def _meet(self, load, other):
        return not self.is_keyed or bool(load.balances.keys() & other.balances.keys())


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
        file, load = saved_as(stem, list(balances.items())), Load(balances, timezone.localdate() - timedelta(days[1]))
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
    @rule(which=PICKS, mishap=MISHAPS)
    def undo(self, which, mishap):
        load = pick(self.model.loads, which)
        self.tell(f"undoes load {load.number}")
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
