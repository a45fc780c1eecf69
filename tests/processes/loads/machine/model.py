"""What the manual says of appended loads, on plain lists of rows. It imports nothing of the product."""

import itertools
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta

from tests.processes.loads.machine.files import BAD, File

MAX_REJECTS = 2
RECENT = timedelta(days=35)


@dataclass(eq=False)
class Load:
    file: File
    # "new" until some destination has its rows; then as the Loads page has it.
    state: str = "new"
    date: "date | None" = None
    run: int = 0
    job: "Job | None" = None
    left_out: Counter = field(default_factory=Counter)
    built_on: list = field(default_factory=list)
    replaces: list = field(default_factory=list)
    # Its number on the Loads page.
    number: int = 0
    # By the index of a bad line, the row that a person has made of it, or None if they have dismissed it.
    mends: dict = field(default_factory=dict)
    # Higher for a load that was first read later.
    rank: int = field(default_factory=itertools.count().__next__)

    @property
    def repaired(self):
        return Counter(filter(None, self.mends.values()))

    @property
    def rows(self):
        return Counter(self.file.rows) + self.repaired

    @property
    def rejected(self):
        return self.file.rejected - len(self.mends)

    @property
    def bad_lines(self):
        """Those that are rejected or dismissed."""
        return [line for index, line in enumerate(self.file.lines) if BAD in line and not self.mends.get(index)]

    @property
    def given(self):
        return self.rows - self.left_out

    def __repr__(self):
        return f"<{self.number} {self.file} {self.date} {self.state}>"


@dataclass(eq=False)
class Job:
    date: date
    run: int
    is_forced: bool
    # The files that it has read and kept, and the loads that it has begun to deliver.
    files: list = field(default_factory=list)
    loads: list = field(default_factory=list)
    is_delivered: bool = False
    holds: list = field(default_factory=list)
    # By load, the answer and the earlier loads for which it was given.
    answers: dict = field(default_factory=dict)


@dataclass
class Hold:
    kind: str
    load: Load
    earlier: list
    answers: set


@dataclass
class Plan:
    """What a job is to do: begin these loads and complete those, unless it is held or has too many bad rows."""

    new: list = field(default_factory=list)
    resumed: list = field(default_factory=list)
    holds: list = field(default_factory=list)
    files: list = field(default_factory=list)
    mended: int = 0

    @property
    def is_refused(self):
        return sum(file.rejected for file in self.files) - self.mended > MAX_REJECTS


def together(counters):
    return sum(counters, Counter())


class Model:
    def __init__(self, on_correction):
        self.on_correction = on_correction
        # The loads that count, oldest first, and those that are half taken back.
        self.loads, self.leaving = [], []
        # By file: the load that it is or is a copy of, and the load that was taken in its place.
        self.load_of, self.gave_way = {}, {}
        self.skipped = set()
        # A file is one load however often it is held, until a mended version of it is delivered.
        self.undelivered = {}
        # By file, the mends with which it is about to be read.
        self.mends = {}

    @property
    def least(self):
        """The rows that every destination must have."""
        return together(load.given for load in self.loads if load.state == "delivered")

    @property
    def most(self):
        """The rows that a destination may have. They are the same as `least` unless something was cut short."""
        return together(load.given for load in self.loads + self.leaving)

    def is_seen_to(self, file):
        load = self.load_of.get(file) or self.gave_way.get(file)
        return file in self.skipped or not file.rows or bool(load and load.state != "new")

    def goes_on(self, job):
        """Whether a restarted job still has what it had begun."""
        return bool(job.loads) and all(load.job is job and load in self.loads for load in job.loads)

    def plan(self, job, files):
        if job.is_delivered or self.goes_on(job):
            return Plan(resumed=[] if job.is_delivered else job.loads)
        job.loads, fresh, resumed = [], [], {}
        for file in files:
            load = self.load_of.get(file) or self.gave_way.get(file)
            if load and load.state == "new" and load.file.key in {other.key for other in files if other is not file}:
                continue
            is_forced = job.is_forced and not (file in self.load_of and load.run >= job.run)
            if is_forced or not file.rows or not self.is_seen_to(file):
                fresh.append(file)
            elif load in self.loads and load.state == "partial" and file in self.load_of:
                load.job = job
                resumed.setdefault(load, file)
        plan = Plan()
        for file in fresh:
            load = self.undelivered.setdefault(file.key, Load(file))
            load.file, load.date, load.left_out, load.built_on, load.replaces = file, job.date, Counter(), [], []
            load.mends = dict(self.mends.get(file, {}))
            if file.rows and not job.is_forced and self._is_left_aside(job, load, plan):
                return self.plan(job, files)
            plan.new += [load] if file.rows else []
        replaced = [earlier for load in plan.new for earlier in load.replaces]
        plan.resumed = [load for load in resumed if load not in replaced]
        plan.files = fresh + [resumed[load] for load in plan.resumed]
        plan.mended = sum(len(self.mends.get(file, ())) for file in plan.files)
        plan.holds = [hold for hold in plan.holds if hold.kind == plan.holds[0].kind]
        return plan

    def begin(self, job, plan):
        """Some destination has rows of the plan."""
        for load in plan.new:
            del self.undelivered[load.file.key]
            if load.file in self.skipped or self.load_of.get(load.file, load) is not load:
                # It had been set aside, as skipped or as a copy. Its own copies from then are not delivered with it.
                copies = [file for file, original in self.load_of.items() if original is load]
                self.load_of |= dict.fromkeys(copies, Load(load.file))
            self.skipped.discard(load.file)
            self.gave_way.pop(load.file, None)
            load.state, load.job, load.run, self.load_of[load.file] = "partial", job, job.run, load
            # The same bytes under the same name are this load too, whenever they were saved.
            alike = (file for file, old in self.load_of.items() if file.key == load.file.key and old.state != "new")
            self.load_of |= dict.fromkeys(alike, load)
            for earlier in load.replaces:
                self._let_leave(earlier)
                for other in self.loads + plan.new:
                    other.built_on = [load if base is earlier else base for base in other.built_on]
            self.loads.append(load)
        job.loads = plan.resumed + plan.new

    def finish(self, job):
        """Every destination has them."""
        job.is_delivered = True
        for load in job.loads:
            load.state = "delivered"
            self._see_off(load.replaces, "replaced")
            self.undelivered = {key: held for key, held in self.undelivered.items() if not _is_mended_by(held, load)}

    def begin_undo(self, load):
        if load in self.loads:
            self._let_leave(load)

    def finish_undo(self, load):
        self.begin_undo(load)
        self._see_off([load], "undone")

    def is_built_on(self, load):
        return any(load in other.built_on for other in self.loads)

    def is_amid_a_replace(self):
        """While a replace is cut short, taking rows back may have to wait until that is completed."""
        return any(load.replaces and load.state == "partial" for load in self.loads + self.leaving)

    def _let_leave(self, load):
        self.loads.remove(load)
        self.leaving.append(load)
        load.state = "partial"

    def _see_off(self, loads, state):
        for load in (load for load in loads if load in self.leaving):
            self.leaving.remove(load)
            load.state = state
            self._see_off(load.replaces, "replaced")

    def _is_left_aside(self, job, load, plan):
        """Judges a new file. True if it, or another of the job's, turns out not to be a load."""
        successors = {earlier: own for own in plan.new for earlier in own.replaces}
        others = [other for other in self.loads if other not in successors] + plan.new
        answer, answered_for = job.answers.get(load, (None, []))
        twins = [other for other in others if _are_twins(load, other)]
        twins.sort(key=lambda twin: (twin.date, twin.number or float("inf")))
        if same_day := [twin for twin in twins if twin.date == load.date]:
            self.load_of[load.file] = same_day[-1]
            self.gave_way.pop(load.file, None)
            return True
        hold = self._hold(load, others, twins, successors)
        if answer != "skip" and not (hold and set(hold.earlier) <= set(answered_for)):
            is_settable = hold and hold.kind == "correction" and not _may_double_a_repair(load, hold.earlier, others)
            answer = self.on_correction if is_settable else None
        if answer == "skip":
            self.skipped.add(load.file)
            self.load_of.pop(load.file, None)
            self.gave_way.pop(load.file, None)
            return True
        if hold and answer not in hold.answers:
            plan.holds.append(hold)
        elif answer == "add_new":
            load.left_out = load.rows & together(earlier.given for earlier in hold.earlier)
            load.built_on = [earlier for earlier in hold.earlier if earlier.given & load.rows]
        elif answer == "replace":
            load.replaces = hold.earlier
            for own in (own for own in hold.earlier if own in plan.new):
                self.gave_way[own.file] = load
                self.load_of.pop(own.file, None)
            return any(own in plan.new for own in hold.earlier)
        return False

    def _hold(self, load, others, twins, successors):
        earlier = twins[-1:] or [other for other in others if _overlaps(load, other, is_last=other is others[-1])]
        if not earlier:
            return None
        if not twins:
            bases = [successors.get(base, base) for other in earlier for base in other.built_on]
            earlier = list(dict.fromkeys(earlier + [base for base in bases if base.given & load.rows]))
        is_whole = all(other.state != "partial" for other in earlier)
        gone = together(other.given for other in earlier) - load.rows
        staying = [other for other in others if other not in earlier and set(other.built_on) & set(earlier)]
        is_exact = {
            "replace": not (twins and is_whole) and not any(other.left_out & gone for other in staying),
            "add_new": not twins and is_whole,
            "deliver": True,
            "skip": True,
        }
        return Hold("repeat" if twins else "correction", load, earlier, {way for way in is_exact if is_exact[way]})


def _are_twins(load, other):
    return (other.rows, other.rejected) == (load.rows, load.rejected) or other.file.content == load.file.content


def _is_mended_by(held, load):
    common, own = (held.rows & load.rows).total(), held.rows.total()
    is_alike = common == own or (common * 2 >= own and held.date == load.date)
    return held.file.name == load.file.name and held.rank < load.rank and own and is_alike


def _may_double_a_repair(load, earlier, in_order):
    """Whether it has new rows, and lacks both a row that was repaired and the bad line that this was made of."""
    given, last = together(other.given for other in earlier), max(earlier, key=in_order.index)
    for other in (other for other in earlier if load.rows - given and other.state != "new"):
        gone = other.repaired & (given - load.rows)
        gone = gone if other is last or last.bad_lines else gone & last.rows
        if gone.total() > sum(other.file.lines[index] in load.bad_lines for index, row in other.mends.items() if row):
            return True
    return False


def _overlaps(load, other, is_last):
    common = load.rows & other.rows
    is_flawed = other.file.rejected or other.state == "partial"
    return (
        (common.total() * 2 > min(load.rows.total(), other.rows.total()) and other.date >= load.date - RECENT)
        or (is_last and len(common) >= 10)
        or (common and is_flawed and other.file.name == load.file.name)
        or (load.file.content.startswith(other.file.content))
    )
