"""A person with a file for each business date, who backfills ranges of them. Each date's rows must arrive once."""

from collections import Counter
from datetime import date, timedelta

from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule

from processes import models
from processes.operations import controls
from processes.operations.backfills import Backfill, cancel_backfill, start_backfill
from processes.operations.business_dates import date_states
from processes.operations.undoing import start_undo
from tests.processes.loads.machine.files import Rows, saved_as, written
from tests.processes.loads.machine.person import MISHAPS, ORDERS, PICKS, Person, pick

# The business dates before today's, 31 December. The 25th is a holiday.
DATES = [date(2026, 12, day) for day in (22, 23, 24, 28, 29, 30)]
DAYS = st.sampled_from([date(2026, 12, 22) + timedelta(days) for days in range(9)])


class Backfilling(Person):
    @initialize(order=ORDERS, by_name=st.booleans(), is_moved=st.booleans(), is_chunked=st.booleans())
    def define(self, order, by_name, is_moved, is_chunked):
        # By date: the last file saved, and whether it is "new", "loaded", "undone" or was "cut short".
        self.files, self.states, self.rows, self.by_name = {}, {}, Rows(), by_name
        self.office.site.apply("calendars: [{name: us, country: US}]")
        dating = {"calendar": "us", "offset": -1, "from_name": "%Y%m%d" if by_name else ""}
        path = "inbox/*" if by_name else "inbox/&[business_date.yyyyMMdd].csv"
        self.set_up(
            order,
            "append",
            is_monitored=False,
            is_moved=is_moved,
            is_chunked=is_chunked,
            business_date=dating,
            path=path,
        )
        for day in DATES[::2]:
            self.save(day, self.rows.new(3))

    @precondition(lambda self: self.dates(None, "new", "undone"))
    @rule(which=PICKS, count=st.sampled_from([3, 5]))
    def drop(self, which, count):
        """It has a row that other days have too, as a snapshot does."""
        self.save(pick(self.dates(None, "new", "undone"), which), [(1, 1), *self.rows.new(count)])

    @precondition(lambda self: self.dates("loaded"))
    @rule(which=PICKS)
    def resend(self, which):
        day = pick(self.dates("loaded"), which)
        self.tell(f"sends the file of {day} again, and runs its date")
        self.office.save(saved_as(f"{day:%Y%m%d}", self.files[day].lines, "crlf"))
        if not self.by_name:
            self.run_for(day)

    @precondition(lambda self: self.dates("loaded") and not self.by_name)
    @rule(which=PICKS)
    def mend_and_replace(self, which):
        day = pick(self.dates("loaded"), which)
        self.save(day, self.rows.edited(self.files[day].lines, "cell"))
        job = self.run_for(day)
        assert job.held_for == "correction"
        controls.release_job(job, answer="replace")
        self.work(None)
        assert self.states[day] == "loaded"

    @rule(one=DAYS, other=DAYS, mishap=MISHAPS, then=st.sampled_from(["waits", "waits", "asks again", "cancels it"]))
    def backfill(self, one, other, mishap, then):
        wanted, process = Backfill(*sorted([one, other]), {}), models.Process.objects.get()
        dates = [day for day in DATES if wanted.first <= day <= wanted.last]
        if not dates:
            return
        self.tell(f"backfills {wanted.first} to {wanted.last}, and {then}", mishap)
        started = [each.date for each in start_backfill(process, wanted) if each.is_run]
        unsure = set(self.dates("cut short"))
        assert set(started) - unsure == set(dates) - set(self.dates("loaded")) - unsure
        if then == "asks again":
            assert not any(each.is_run for each in start_backfill(process, wanted))
        # With nothing under way, the same button dismisses the dates that failed.
        if then == "cancels it" and started:
            assert cancel_backfill(process) == len(started)
        done = self.work(mishap)
        assert done == sorted(done)
        self.states |= dict.fromkeys(set(dates) - set(started), "loaded")
        if not (mishap or then == "cancels it"):
            assert not set(dates) & set(self.dates("new", "cut short"))

    @precondition(lambda self: self.dates("loaded"))
    @rule(which=PICKS)
    def undo(self, which):
        day = pick(self.dates("loaded"), which)
        self.tell(f"undoes {day}")
        start_undo(models.Load.objects.get(date=day, state="delivered"), "It was wrong.")
        [(job, _)] = self.office.work(None)
        assert (job.state, job.error) == ("succeeded", "")
        is_resent = any(file.name == self.files[day].name and file is not self.files[day] for file in self.office.lying)
        self.states[day] = "undone"
        if is_resent:
            self.office.take_away(self.files[day])

    def wind_up(self):
        self.backfill(DATES[0], DATES[-1], None, "waits")

    def check_destinations(self):
        least, most = self.rows_of("loaded"), self.rows_of("loaded", "cut short")
        for name, rows in self.office.holdings().items():
            assert not least - rows, f"The {name} has lost {written((least - rows).elements())}."
            assert not rows - most, f"The {name} has too many of {written((rows - most).elements())}."
        calendar = date_states(models.Process.objects.get(), DATES[0], DATES[-1], {})
        loaded = {each.date for each in calendar if each.state == "loaded"}
        assert loaded - set(self.dates("cut short")) == set(self.dates("loaded"))

    def dates(self, *states):
        return [day for day in DATES if self.states.get(day) in states]

    def rows_of(self, *states):
        days = ((day.timetuple().tm_yday, self.files[day]) for day in self.dates(*states))
        return Counter((key, amount * 1000 + number) for number, file in days for key, amount in file.rows)

    def save(self, day, lines):
        self.files[day], self.states[day] = saved_as(f"{day:%Y%m%d}", lines), "new"
        self.tell(f"saves {self.files[day]}")
        self.office.save(self.files[day])

    def run_for(self, day):
        """Runs it as of the next day."""
        self.office.site.start(as_of=day + timedelta(1))
        [(job, _)] = self.office.work(None)
        self.tell_of(job)
        return job

    def work(self, mishap):
        """Gives the dates in the order in which their jobs ended."""
        done = []
        for job, is_stopped in self.office.work(mishap):
            self.tell_of(job)
            done.append(day := job.run.date)
            assert is_stopped or (job.state, job.error) == ("succeeded", "")
            if self.states[day] in ("new", "cut short"):
                self.states[day] = "cut short" if is_stopped else "loaded"
        return done
