"""A load's rejects as they stand with its mends, for pages, commands and the API."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from django.conf import settings
from django.db import transaction
from django.db.models import Q, Sum

from exports.common.errors import AutomatorError, SettingError
from exports.common.groups import in_groups
from processes.definitions.snapshots import load_snapshot
from processes.extract.mends import Place
from processes.extract.tolerance import allowed_rejects
from processes.loads.mends import newest_mends
from processes.models import Job, JobState, Keeping, Load, LoadState, Mend, Review
from processes.models.findings import Survey, SurveyedRecord
from processes.models.handler_keys import REVIEW
from processes.pipeline.repairs.basis import Basis, UnrepairableError, basis_of
from processes.pipeline.repairs.stamps import mends_to_try, stamp_of
from processes.support import wakeups
from processes.support.locks import lock_process

# Up to so many kept bytes and rows, an input is read while the person waits. A larger one is read by a job.
AT_ONCE_BYTES, AT_ONCE_ROWS = 512 * 1024, 50_000
REVIEW_PRIORITY = 75
# The loads that have records which are rejected, or could be mended after all.
WITH_REJECTS = Q(rejected__gt=0) | Q(dismissed__gt=0) | Q(state=LoadState.HELD, repaired_to__gt=0)
State = Literal["rejected", "checking", "valid", "dismissed", "repaired"]


@dataclass(frozen=True)
class RejectedRow:
    load: Load
    record: SurveyedRecord
    # Its newest mend, unless that has put it back as it arrived.
    mend: Mend | None

    @property
    def place(self) -> Place:
        return Place(self.record.member, self.record.position, self.record.nth)

    @property
    def file(self) -> str:
        return self.load.file + self.record.member

    @property
    def where(self) -> str:
        nth = f", record {self.record.nth + 1}" if self.record.nth else ""
        return f"{self.record.unit} {self.record.position:,}{nth}"

    @property
    def is_settled(self) -> bool:
        """Whether its mend has been delivered."""
        return bool(self.mend and self.mend.pk <= self.load.repaired_to and self.load.state != LoadState.HELD)

    @property
    def state(self) -> State:
        if self.mend and self.mend.is_dismissed:
            return "dismissed"
        if self.record.mend != (self.mend.pk if self.mend else 0):
            return "checking"
        return "rejected" if self.record.faults else "repaired" if self.is_settled else "valid"

    @property
    def fault(self) -> tuple[str, str]:
        """The column and the reason for which it was rejected as it arrived."""
        return (self.mend.fault[0], self.mend.fault[1]) if self.mend else (self.record.column, self.record.reason)

    @property
    def faults(self) -> dict[str, str]:
        return self.record.faults if self.state == "rejected" else {}

    @property
    def raw(self) -> str:
        return self.mend.raw if self.mend and self.mend.raw is not None else self.record.record

    @property
    def values(self) -> dict[str, str]:
        return self.record.values | (self.mend.values if self.mend else {})


@dataclass
class Rejects:
    load: Load
    # Why they cannot be mended now.
    obstacle: str = ""
    basis: Basis | None = None
    # It may be from before the last mends. Then `job` is making the next.
    survey: Survey | None = None
    job: Job | None = None
    rows: list[RejectedRow] = field(default_factory=list)
    # The number of the load's last mend.
    last_mend: int = 0

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(row.state for row in self.rows)

    @property
    def undelivered(self) -> list[RejectedRow]:
        """Those that the load has gone without so far, and that nobody has dismissed for good."""
        return [row for row in self.rows if not row.is_settled or row.state == "rejected"]

    @property
    def unlisted(self) -> int:
        """How many rejects are past those that a review takes apart."""
        return (
            self.survey.rejected - sum(bool(each.faults) and not each.is_dismissed for each in self.survey.records)
            if self.survey
            else 0
        )

    @property
    def has_news(self) -> bool:
        """Whether delivering would change anything."""
        return any(row.mend and row.state != "rejected" for row in self.undelivered)

    @property
    def excess(self) -> int:
        """For a held load: how many more rejects its job would have than it allows."""
        if self.load.state != LoadState.HELD or not (self.basis and self.survey) or self.job:
            return 0
        return max(
            self.survey.rejected_in_all - allowed_rejects(self.basis.project.max_rejects, self.survey.read_in_all), 0
        )

    def row_at(self, file: str, line: int | None, offset: int | None) -> RejectedRow:
        """Finds a row as the CSV and the API name it. With a line, `offset` counts the records before it there."""
        position, nth = (offset, None) if line is None else (line, offset)
        there = [row for row in self._by_position.get(position, ()) if not file or row.file == file]
        if len(there) > 1 or nth is not None:
            there = [row for row in there if row.record.nth == (nth or 0)]
        if len(there) != 1:
            where = f"offset {offset}" if line is None else f"line {line}"
            raise SettingError(
                f"{self.load} has {'several rejects' if there else 'no reject'} at {where} of {file or 'its file'}."
            )
        return there[0]

    @cached_property
    def _by_position(self) -> dict[int | None, list[RejectedRow]]:
        found: dict[int | None, list[RejectedRow]] = {}
        for row in self.rows:
            found.setdefault(row.record.position, []).append(row)
        return found


def rejects_of(load: Load) -> Rejects:
    """Gives them as they are now. Where that needs a large input to be read, it starts the job that does so."""
    try:
        basis = basis_of(load)
        review = Review.objects.filter(load=load).select_related("job").first() or Review(load=load)
        survey, job = review.survey, None
        is_stale = survey is None or survey.stamp != stamp_of(basis, mends_to_try(load, basis))
        if (is_stale or (survey and survey.error)) and _is_small(basis):
            survey = _survey_now(load, basis)
        elif is_stale:
            job = _review_job(load, basis)
    except (UnrepairableError, AutomatorError) as error:
        return Rejects(load, str(error))
    if survey and survey.error and not job:
        return Rejects(load, f"{load.file} cannot be read again. {survey.error}")
    return with_mends(Rejects(load, basis=basis, survey=survey, job=job))


def with_mends(rejects: Rejects) -> Rejects:
    """Gives the same survey with the load's mends as they are now."""
    load, survey, mends = rejects.load, rejects.survey, newest_mends(rejects.load.pk)
    if survey and load.state != LoadState.HELD and survey.last_mend < load.repaired_to:
        # It cannot tell which of the rows have been delivered.
        survey = None
    rows = []
    for record in survey.records if survey else ():
        mend = mends.get(Place(record.member, record.position, record.nth))
        rows.append(RejectedRow(load, record, mend if mend and mend.edit and mend.record == record.record else None))
    last = max((mend.pk for mend in mends.values()), default=0)
    return Rejects(load, rejects.obstacle, rejects.basis, survey, rejects.job, rows, last)


def _is_small(basis: Basis) -> bool:
    size = rows = 0
    for group in in_groups(basis.recipe.loads):
        size += Keeping.objects.filter(load__in=group).aggregate(all=Sum("content__stored_size", default=0))["all"]
        counts = Load.objects.filter(pk__in=group).values_list("rows", "hashed", "rejected")
        rows += sum(max(delivered or 0, hashed or 0) + rejected for delivered, hashed, rejected in counts)
    return size <= AT_ONCE_BYTES and rows <= AT_ONCE_ROWS


def _survey_now(load: Load, basis: Basis) -> Survey:
    # These load Arrow, which pages otherwise do without.
    from processes.pipeline.loads.replay import Replay
    from processes.pipeline.prepare import temporary_workspace
    from processes.pipeline.repairs.reviewing import review

    with temporary_workspace(settings.LIMITS) as workspace:
        return review(load, basis, Replay(workspace.new_folder))


def _review_job(load: Load, basis: Basis) -> Job:
    """Gives the job that is reviewing the load, and starts one if there is none."""
    with transaction.atomic():
        lock_process(load.process_id)
        job = Review.objects.get_or_create(load=load)[0].job
        if job and job.state == JobState.SUSPENDED:
            raise UnrepairableError(f"Job {job.pk} could not read {load.file} again. Restart it. {job.error}")
        if job is None or not job.is_active:
            job = Job.objects.create(
                handler=REVIEW,
                process_id=load.process_id,
                name=f"Review the rejects of load {load.pk}: {load.file}",
                data={"load": load.pk},
                snapshot_id=basis.snapshot_id,
                project=basis.project_name,
                queue_id=load_snapshot(load.process.snapshot_id).queue_id(),
                priority=REVIEW_PRIORITY,
            )
            Review.objects.filter(load=load).update(job=job)
            wakeups.wake(wakeups.JOBS)
    return job
