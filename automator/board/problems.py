"""What needs a person, each with the buttons that resolve it."""

from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import urlencode

from django.db.models import OuterRef, QuerySet, Subquery
from django.urls import reverse

from automator.board.process_states import Overview
from processes.admin.operations.buttons import RUN_BUTTONS, Button, resolving_buttons
from processes.admin.operations.panels import shown_state
from processes.handlers.registry import handlers
from processes.models import Job, JobState, Notice, Process, Run, Status, WatchedInput
from processes.operations.activity import LARGE_COLUMNS
from processes.permissions import AnyUser, visible

# Of each kind. The rest are counted, and the list of processes has them all.
MOST_SHOWN = 4


@dataclass(frozen=True)
class Problem:
    """One entry under "Needs a person"."""

    key: str
    state: str
    subject: str
    url: str
    text: str
    since: datetime | None = None
    label: str = ""
    # A second line, and where it leads.
    note: str = ""
    note_url: str = ""
    # The run or job that the buttons act on, or the process that could be run.
    work: Run | Job | None = None
    buttons: dict[str, Button] = field(default_factory=dict)
    process_to_run: Process | None = None


def problems(user: AnyUser, found: Overview) -> tuple[list[Problem], int]:
    """The problems to show to the user, and how many there are in all."""
    names = {each.pk: each.name for each in found.states}
    busy_or_off = {*found.suspended, *found.current, *(each.pk for each in found.states if each.state == "disabled")}
    failures = sorted((run for pk, run in found.failures.items() if pk not in busy_or_off), reverse=True)
    statuses = visible(user, Status.objects.all())
    unreadable = list(statuses.exclude(monitor_error="").order_by("pk").values_list("pk", "monitor_error"))
    broken = list(handlers().errors.items())
    shown = [*_late(statuses, found, names), *_suspended(found), *_failed(failures[:MOST_SHOWN])]
    for pk, error in unreadable[:MOST_SHOWN]:
        shown.append(
            Problem(f"monitor-{pk}", "failed", names.get(pk, ""), _process_url(pk), error, label="Cannot monitor")
        )
    for source, error in broken[:MOST_SHOWN]:
        shown.append(
            Problem(f"handler-{source}", "failed", source, reverse("admin:handlers"), error, label="Broken handler")
        )
    grown = list(visible(user, WatchedInput.objects.exclude(reason="").exclude(process=None)).order_by("pk"))
    for each in grown[:MOST_SHOWN]:
        details = names.get(each.process_id or 0, ""), _run_url(each.run_number), each.reason
        shown.append(Problem(f"grown-{each.pk}", "suspended", *details, label="Input has grown"))
    unsent = _unsent_alerts(user, names)
    kinds = (found.late, found.suspended, failures, unreadable, broken, grown, unsent)
    return shown + unsent, sum(map(len, kinds))


def _late(statuses: QuerySet[Status], found: Overview, names: dict[int, str]) -> list[Problem]:
    """The processes that became late last, each with what its run is doing."""
    shown = []
    for status in (
        statuses.exclude(late_since=None).select_related("process").order_by("-late_since", "pk")[:MOST_SHOWN]
    ):
        pk = status.pk
        url, note = _process_url(pk), ""
        if pk in found.current:
            run, activity = found.current[pk]
            url, note = _run_url(run.pk), f"{run}: {activity.text}"
        elif pk in found.failures:
            url, note = _run_url(found.failures[pk]), f"Its last run, {found.failures[pk]}, failed."
        startable = None if pk in found.current else status.process
        details = (names.get(pk, ""), url, status.late_reason, status.late_since)
        shown.append(Problem(f"late-{pk}", "late", *details, note=note, note_url=url, process_to_run=startable))
    return shown


def _suspended(found: Overview) -> list[Problem]:
    """The newest suspended job of each process, for the few that are newest of all."""
    counts = {suspended.newest: suspended.count for suspended in found.suspended.values()}
    newest = sorted(counts, reverse=True)[:MOST_SHOWN]
    jobs = Job.objects.filter(pk__in=newest).select_related("run__process").defer(*LARGE_COLUMNS)
    return [_job_problem(job, counts[job.pk] - 1) for job in jobs if job.state == JobState.SUSPENDED]


def _failed(run_ids: list[int]) -> list[Problem]:
    """Runs that failed with no suspended job: on a prerequisite, or with their job in quarantine."""
    quarantined = Job.objects.filter(run=OuterRef("pk"), state=JobState.QUARANTINED, root=None).order_by("id")
    runs = Run.objects.filter(pk__in=run_ids).annotate(job=Subquery(quarantined.values("pk")[:1]))
    jobs = {job.run_id: job for job in Job.objects.filter(pk__in=runs.values("job")).select_related("run__process")}
    restart = {"restart": RUN_BUTTONS["restart"]}
    return [
        _job_problem(jobs[run.pk], 0)
        if run.pk in jobs
        else Problem(
            f"run-{run.pk}",
            "failed",
            run.process.name,
            _run_url(run.pk),
            run.error,
            run.finished_at,
            work=run,
            buttons=restart,
        )
        for run in runs.select_related("process")
    ]


def _unsent_alerts(user: AnyUser, names: dict[int, str]) -> list[Problem]:
    """One problem for all the alerts that could not be sent, since they mostly have one cause."""
    stuck = visible(user, Notice.objects.filter(next_try_at__isnull=False)).exclude(error="")
    notice = stuck.order_by("next_try_at").defer("content").first()
    if notice is None:
        return []
    url = _run_url(notice.run_id) if notice.run_id else _process_url(notice.process_id)
    text = f"{notice.error} It will be tried again."
    return [Problem("alerts", "late", names.get(notice.process_id, ""), url, text, notice.created_at, "Alert not sent")]


def _job_problem(job: Job, others: int) -> Problem:
    """A suspended or quarantined job. `others` counts its process's other suspended jobs."""
    state = shown_state(job)
    query = {"state": JobState.SUSPENDED} | ({"process": job.run.process.name} if job.run else {})
    return Problem(
        f"job-{job.pk}",
        "failed" if state == JobState.SUSPENDED else state,
        job.run.process.name if job.run else job.name,
        reverse("admin:processes_job_change", args=[job.pk]),
        job.error or "Quarantined.",
        job.finished_at,
        note=f"{others:,} more {'job is' if others == 1 else 'jobs are'} suspended." if others else "",
        note_url=f"{reverse('admin:processes_job_changelist')}?{urlencode(query)}",
        work=job,
        buttons=resolving_buttons(job),
    )


def _run_url(pk: int) -> str:
    return reverse("admin:processes_run_change", args=[pk])


def _process_url(pk: int) -> str:
    return reverse("admin:processes_process_change", args=[pk])
