"""The same person, who also repairs rejects: of a load that was delivered without them, or of a job that stopped."""

import contextlib
from collections import Counter, defaultdict

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from processes import models
from processes.extract.mends import Place
from processes.operations import controls, repairing
from processes.operations.rejects import rejects_of
from tests.processes.loads.machine.appending import ANSWERS, NOW, Appending, held_jobs, stopped_jobs
from tests.processes.loads.machine.files import BAD, saved_as, written
from tests.processes.loads.machine.person import MISHAPS, PICKS, STEMS, pick

# What the person makes of each bad line in turn: what the supplier would, another value, nothing, or they leave it.
FATES = st.lists(st.sampled_from(["right", "right", "other", "dismiss", "leave"]), min_size=3, max_size=3)
REMEDIES = st.sampled_from(["restart", "deliver again", "undo"])


def refused_jobs():
    return stopped_jobs("suspended", error__contains="max_rejects")


class Repairing(Appending):
    def set_up(self, *arguments, **keys):
        super().set_up(*arguments, **keys)
        # By a load's number: the mends that are made, and the bytes and the mends that have been handed in.
        self.drafts, self.handed_in = defaultdict(dict), {}

    def mends_of(self, number, file):
        content, mends = self.handed_in.get(number, (None, {}))
        return mends if content == file.content else {}

    @rule(stem=STEMS, bad=st.sampled_from([1, 2, 3]), fates=FATES, mishap=MISHAPS, remedy=REMEDIES)
    def drop_and_repair(self, stem, bad, fates, mishap, remedy):
        self.send(saved_as(stem, self.rows.new(3) + [(key, BAD) for key, _ in self.rows.new(bad)]), NOW, None)
        if refused_jobs():
            self.repair_job(0, fates, mishap)
        elif self.with_rejects():
            self.repair_load(0, fates, mishap, remedy)

    @precondition(lambda self: any(load.mends for load in self.model.loads))
    @rule(which=PICKS, edits=st.lists(st.sampled_from(["rejects", "grow"]), max_size=2), ways=ANSWERS, mishap=MISHAPS)
    def get_the_suppliers_version(self, which, edits, ways, mishap):
        file = pick([load for load in self.model.loads if load.mends], which).file
        lines = file.lines
        for edit in edits:
            lines = self.rows.edited(lines, edit)
        self.send(saved_as(file.name[0], lines), NOW, None)
        if held_jobs():
            self.release(0, ways, mishap)

    @precondition(lambda self: refused_jobs())
    @rule(which=PICKS, fates=FATES, mishap=MISHAPS)
    def repair_job(self, which, fates, mishap):
        job = pick(refused_jobs(), which)
        files = {item.load: file for file, item in self.office.listed(job).items() if file.rows and file.rejected}
        files = {row: file for row, file in files.items() if row and (row.state, row.job) == ("held", job)}
        for row, file in files.items():
            self.handed_in.pop(row.pk, None)
            self.type_in(row, file, ["dismiss" if fate == "dismiss" else "other" for fate in fates], {})
        for row in list(files)[:1]:
            self.tell(f"delivers job {job.pk}", mishap)
            # Its other files may have too many rejects still.
            with contextlib.suppress(controls.NotNowError):
                repairing.deliver(rejects_of(row), "The supplier rang.")
                self.handed_in |= {row.pk: (file.content, dict(self.drafts[row.pk])) for row, file in files.items()}
            self.work(mishap)

    @precondition(lambda self: self.with_rejects())
    @rule(which=PICKS, fates=FATES, mishap=MISHAPS, remedy=REMEDIES)
    def repair_load(self, which, fates, mishap, remedy):
        load = pick(self.with_rejects(), which)
        row = models.Load.objects.get(pk=load.number)
        if rejects_of(row).obstacle:
            assert self.model.is_built_on(load)
            return
        self.type_in(row, load.file, fates, load.mends)
        mends = load.mends | self.drafts[row.pk]
        self.tell(f"delivers the repairs of {load}, twice", mishap)
        job, again = (repairing.deliver(rejects_of(row), "The supplier rang.") for _ in range(2))
        assert job == again and (job is None) == (mends == load.mends)
        if job and self.see_through(load, job, Counter(filter(None, mends.values())) - load.repaired, mishap, remedy):
            load.mends, self.handed_in[row.pk] = mends, (load.file.content, mends)
            row.refresh_from_db()
            assert (row.rejected, row.repaired) == (load.rejected, load.repaired.total())
            assert row.rows + row.left_out + row.rejected + row.dismissed == len(load.file.lines)

    def see_through(self, load, job, rows, mishap, remedy):
        """Tells whether the rows have followed."""
        for ended, _ in self.office.work(mishap):
            self.tell_of(ended)
        job.refresh_from_db()
        if job.state != "succeeded" and not job.held_for:
            for holding in self.office.holdings().values():
                assert not (self.model.least - holding or holding - self.model.most - rows)
            self.tell(f"presses {remedy}")
            if remedy == "undo":
                self.undo_load(load, None)
                return False
            if remedy == "restart":
                controls.restart_job(job)
            else:
                repairing.deliver(rejects_of(models.Load.objects.get(pk=load.number)), "Once more.")
            list(self.office.work(None))
            job.refresh_from_db()
        if job.held_for == "repeat":
            others = [other for other in self.model.loads if other is not load]
            assert any(rows & other.given or (load.left_out and other.repaired) for other in others)
            controls.cancel_job(job)
            return False
        assert (job.state, job.error) == ("succeeded", "")
        return True

    def type_in(self, row, file, fates, settled):
        alterations, drafts = [], self.drafts[row.pk]
        bad = [index for index, line in enumerate(file.lines) if BAD in line and index not in settled]
        for index, fate in zip(bad, fates * len(bad), strict=False):
            key, place = file.lines[index][0], Place("", index + 2)
            if fate == "dismiss":
                drafts[index] = None
                alterations.append(repairing.Alteration(place, dismissal="It is no order."))
            elif fate != "leave":
                drafts[index] = (key, key if fate == "right" else next(self.rows.numbers))
                alterations.append(repairing.Alteration(place, "{},{}".format(*drafts[index])))
        self.tell(f"mends load {row.pk} to [{written(filter(None, drafts.values()))}], of {len(drafts)} lines")
        repairing.mend(rejects_of(row), alterations)

    def with_rejects(self):
        return [load for load in self.model.loads if load.state == "delivered" and load.rejected]
