"""A person at a project that appends, and the checks of each job and destination against the model."""

import itertools
from datetime import timedelta

from django.utils import timezone
from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule

from processes import models
from processes.models.handler_keys import PROJECT, UNDO
from processes.operations import controls
from processes.operations.undoing import start_undo
from tests.processes.loads.machine.files import BAD, File, Rows, saved_as, written
from tests.processes.loads.machine.model import RECENT, Job, Model
from tests.processes.loads.machine.person import MISHAPS, ORDERS, PICKS, STEMS, Person, pick

# A few rows that turn up in many files, and several times in one.
COMMON = st.lists(st.sampled_from([(1, 1), (2, 2), (3, 3), (1, 2), (4, BAD)]), max_size=3)
# After how many days a file is saved, and whether the person then has the inbox taken at once.
WHEN = st.tuples(st.sampled_from([0, 0, 0, 0, 0, 1, 1, 34, 36]), st.sampled_from([True, True, True, False]))
NOW = (0, True)
ANSWERS = st.permutations(["replace", "add_new", "deliver", "skip"])


def stopped_jobs(*states, **fields):
    jobs = models.Job.objects.filter(handler__in=(PROJECT, UNDO), state__in=states or ("suspended", "cancelled"))
    return list(jobs.filter(**fields).order_by("id"))


def held_jobs():
    return stopped_jobs("suspended", held_for__in=("repeat", "correction"))


class Appending(Person):
    @initialize(
        order=ORDERS,
        way=st.sampled_from(["one job", "monitored", "job per file"]),
        is_moved=st.booleans(),
        is_chunked=st.booleans(),
        on_correction=st.sampled_from(["hold", "hold", "hold", "add_new"]),
    )
    def define(self, order, way, is_moved, is_chunked, on_correction):
        self.model, self.jobs, self.begun = Model(on_correction), {}, []
        self.rows, self.names = Rows(), itertools.count()
        keys = {"is_moved": is_moved, "is_chunked": is_chunked, "on_correction": on_correction}
        self.set_up(order, "append", is_monitored=way == "monitored", each_file=way == "job per file", **keys)
        self.drop("a", 4, [], NOW, None)

    @rule(stem=STEMS, count=st.sampled_from([3, 5, 1, 11, 0]), common=COMMON, when=WHEN, mishap=MISHAPS)
    def drop(self, stem, count, common, when, mishap):
        self.send(saved_as(stem, self.rows.new(count) + common), when, mishap)

    @rule(which=PICKS, edit=st.sampled_from(Rows.EDITS), stem=st.none() | STEMS, when=WHEN, mishap=MISHAPS)
    def mend(self, which, edit, stem, when, mishap):
        file = pick(self.office.files.values(), which)
        self.send(saved_as(stem or file.name[0], self.rows.edited(file.lines, edit)), when, mishap)

    @rule(which=PICKS, edit=st.sampled_from(Rows.EDITS), stem=st.none() | STEMS, ways=ANSWERS, mishap=MISHAPS)
    def mend_and_release(self, which, edit, stem, ways, mishap):
        self.mend(which, edit, stem, NOW, None)
        if held_jobs():
            self.release(0, ways, mishap)

    @rule(
        which=PICKS,
        form=st.sampled_from([None, None, "crlf", "reversed", "workbook"]),
        stem=st.none() | STEMS,
        when=WHEN,
        mishap=MISHAPS,
    )
    def resend(self, which, form, stem, when, mishap):
        """With a form, the file is saved anew."""
        file = pick(self.office.files.values(), which)
        stem = stem or file.name[0]
        copy = saved_as(stem, file.lines, form) if form else File(stem + file.name[1:], file.lines, file.content)
        self.send(copy, when, mishap)

    @precondition(lambda self: self.office.lying)
    @rule(which=PICKS, stem=st.none() | STEMS)
    def rename_or_delete(self, which, stem):
        file = pick(self.office.lying, which)
        self.tell(f"takes {file.name} away")
        self.office.take_away(file)
        if stem:
            self.send(File(stem + file.name[1:], file.lines, file.content), NOW, None)

    @precondition(lambda self: self.office.lying and "renames" not in "".join(self.story[-9:]))
    @rule()
    def rename_the_project(self):
        self.rename_project(f"project{next(self.names)}")
        self.run_now(0, None)

    @precondition(lambda self: self.office.lying)
    @rule(days_back=st.sampled_from([0, 0, 1, 40]), mishap=MISHAPS)
    def run_now(self, days_back, mishap):
        as_of = timezone.localdate() - timedelta(days=days_back) if days_back else None
        self.tell(f"runs it for {as_of or 'today'}", mishap)
        run, lying = self.office.site.start(as_of=as_of), self.office.lying
        self.work(mishap)
        assert set(self.office.listed(run)) == set(lying)

    @precondition(lambda self: held_jobs())
    @rule(which=PICKS, ways=ANSWERS, mishap=MISHAPS)
    def release(self, which, ways, mishap):
        row = pick(held_jobs(), which)
        job, answer = self.jobs[row.pk], next(way for way in ways if way in controls.answers_for(row))
        self.tell(f"releases job {row.pk} as {answer}", mishap)
        job.answers |= {hold.load: (answer, hold.earlier) for hold in job.holds}
        controls.release_job(row, answer=answer)
        self.work(mishap)

    @precondition(lambda self: self.releasable_run())
    @rule(mishap=MISHAPS)
    def release_repeats(self, mishap):
        run = self.releasable_run()
        self.tell(f"releases the repeats of run {run.pk}", mishap)
        controls.release_run(run)
        self.work(mishap)

    @precondition(lambda self: stopped_jobs())
    @rule(which=PICKS, mishap=MISHAPS)
    def restart(self, which, mishap):
        self.restart_job(pick(stopped_jobs(), which), mishap)

    @precondition(lambda self: stopped_jobs("suspended"))
    @rule(which=PICKS)
    def cancel(self, which):
        row = pick(stopped_jobs("suspended"), which)
        self.tell(f"cancels job {row.pk}")
        controls.cancel_job(row)
        self.work(None)

    @precondition(lambda self: self.undoable())
    @rule(which=PICKS, mishap=MISHAPS)
    def undo(self, which, mishap):
        self.undo_load(pick(self.undoable(), which), mishap)

    def wind_up(self):
        """Whatever was cut short can still be completed or undone, after which the destinations are exact."""
        for _ in range(3):
            for load in [load for load in self.model.loads if load.state == "partial"]:
                number = next(number for number, job in self.jobs.items() if job is load.job)
                for row in stopped_jobs(pk=number) if load.state == "partial" else ():
                    self.restart_job(row, None)
            for load in reversed(self.undoable()):
                if load.state == "partial":
                    self.undo_load(load, None)
        assert self.model.least == self.model.most

    def check_destinations(self):
        least, most = self.model.least, self.model.most
        for name, rows in self.office.holdings().items():
            assert not least - rows, f"The {name} has lost {written((least - rows).elements())}."
            assert not rows - most, f"The {name} has too many of {written((rows - most).elements())}."
        shown = dict(models.Load.objects.values_list("pk", "state"))
        assert [(load, shown[load.number]) for load in self.begun] == [(load, load.state) for load in self.begun]

    def send(self, file, when, mishap):
        days, at_once = when
        self.pass_days(days)
        self.tell(f"saves {file}")
        self.office.save(file)
        if at_once and self.is_monitored:
            self.tell("waits for the monitor", mishap)
            self.office.monitor()
            self.work(mishap)
            assert file in self.office.listed(models.Run.objects.latest("id"))
        elif at_once:
            self.run_now(0, mishap)

    def restart_job(self, row, mishap):
        self.tell(f"restarts job {row.pk}", mishap)
        if row.handler == PROJECT and row.pk in self.jobs and not self.jobs[row.pk].loads:
            self.jobs[row.pk].answers = {}
        controls.restart_job(row)
        self.work(mishap)

    def undoable(self):
        replaced = [earlier for load in self.begun for earlier in load.replaces]
        return [load for load in self.begun if load.state != "undone" and load not in replaced]

    def undo_load(self, load, mishap):
        self.tell(f"undoes {load}", mishap)
        try:
            start_undo(models.Load.objects.get(pk=load.number), "It was wrong.")
        except controls.NotNowError:
            assert self.model.is_built_on(load)
        self.work(mishap)

    def releasable_run(self):
        run = models.Run.objects.order_by("id").last()
        return run if run and "release" in controls.controls_for_run(run) else None

    def work(self, mishap):
        waiting = stopped_jobs("suspended", handler=PROJECT)
        for row, is_stopped in self.office.work(mishap):
            self.tell_of(row)
            (self.check_undo if row.handler == UNDO else self.check_job)(row, is_stopped)
        for row in stopped_jobs("cancelled", pk__in=[each.pk for each in waiting]):
            self.check_closed(self.jobs[row.pk])

    def check_job(self, row, is_stopped):
        model, trap, listed = self.model, self.office.trap, self.office.listed(row)
        job = self.jobs.setdefault(row.pk, Job(row.run.as_of.date(), row.run_id, row.run.force))
        has_begun, has_delivered = row.pk in trap.begun, row.pk in trap.delivered
        trap.begun.clear(), trap.delivered.clear()
        if "is gone. Put it back" in row.error:
            assert set(listed) - set(self.office.lying)
            job.loads = []
            return
        # A job that was cancelled keeps its files no longer than any load does.
        if row.created_at > timezone.now() - RECENT or not row.events.filter(state="cancelled").exists():
            assert [file for file in job.files if file not in listed and self.is_overtaken(file, job)] == []
        model.mends = {file: self.mends_of(item.load_id, file) for file, item in listed.items()}
        plan = model.plan(job, list(listed))
        # A worker that is ended before it delivers may not have kept its files yet.
        has_kept = has_begun or not is_stopped or "is locked" in row.error
        job.files = plan.files if plan.files and has_kept else [file for file in job.files if file in listed]
        job.holds = plan.holds
        if is_stopped:
            assert not (has_begun and (plan.holds or plan.is_refused))
        elif plan.is_refused:
            assert (row.state, "max_rejects" in row.error) == ("suspended", True)
        elif plan.holds:
            self.check_holds(row, plan.holds)
        else:
            assert (row.state, row.error) == ("succeeded", "")
        if has_begun or has_delivered or row.state == "succeeded":
            model.begin(job, plan)
            self.begun += plan.new
            for load in plan.new:
                load.number = listed[load.file].load_id
        if has_delivered or row.state == "succeeded":
            model.finish(job)

    def mends_of(self, number, file):
        return {}

    def check_holds(self, row, holds):
        assert (row.state, row.held_for) == ("suspended", holds[0].kind)
        findings = controls.open_findings(row)
        assert [finding.file for finding in findings] == [f"inbox/{hold.load.file.name}" for hold in holds]
        unsure = {"replace"} if self.model.is_amid_a_replace() else set()
        for finding, hold in zip(findings, holds, strict=True):
            assert hold.answers - unsure <= set(finding.answers) <= hold.answers
            assert len(finding.earlier) == len(hold.earlier)

    def check_undo(self, row, is_stopped):
        model, load = self.model, next(load for load in self.begun if load.number == row.data["load"])
        may_be_undone = load in self.undoable() and not model.is_built_on(load)
        if row.state == "succeeded":
            assert may_be_undone
            model.finish_undo(load)
        elif row.pk in self.office.trap.begun:
            assert may_be_undone and (is_stopped or model.is_amid_a_replace())
            model.begin_undo(load)
        else:
            assert is_stopped or not may_be_undone or model.is_amid_a_replace()
        self.office.trap.begun.clear()

    def check_closed(self, job):
        """A job that needed a person is closed only if another has seen to its files, or is held for them."""
        held = {file.name for row in stopped_jobs("suspended", handler=PROJECT) for file in self.office.listed(row)}
        delivered = {load.file.name for load in self.begun if load.run > job.run or load.job is not job}
        # The same bytes may have been saved again under the same name.
        seen = {file.key for file in (*job.files, *self.model.load_of) if self.model.is_seen_to(file)}
        assert [file for file in job.files if file.key not in seen and file.name not in held | delivered] == []

    def is_overtaken(self, file, job):
        """Whether it is still to be delivered, and another job has delivered a later version."""
        saved = list(self.office.files.values())
        later = [other for other in saved[saved.index(file) :] if other.name == file.name and other.key != file.key]
        return not self.model.is_seen_to(file) and any(
            load.file in later and load.job is not job for load in self.begun
        )
