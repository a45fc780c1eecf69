"""Does what a restore calls for: recalls the journal, skips numbers, and records what stays unknown."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import Max
from django.utils import timezone

from processes.journal.files import HomeJournal
from processes.journal.notes import note_doubts
from processes.models import Event, Gap, HeldFor, Home, Installation, Job, JobState, Node, Process, Run
from processes.operations.controls import controls_for_job, restart_job
from processes.restoring.numbers import MARGIN, leap_targets, skip_numbers
from processes.restoring.recalling import Recall


def recover(
    installation: Installation | None, journal: HomeJournal | None, *, is_original: bool, is_first: bool
) -> tuple[int, bool]:
    """Gives the number of jobs recalled, and whether the journal has told all. The caller holds a transaction.

    The first home to start opens a gap for every home. Each closes its own, if it still has its whole journal.
    """
    now, recall = timezone.now(), Recall()
    # Numbers that a journal shows are skipped anyway.
    age = now - _last_sign_of_life(installation, now)
    targets = leap_targets(age) if is_first or not is_original else {}
    awaited = set(Gap.objects.values_list("home", flat=True))
    opened = set(Home.objects.values_list("pk", flat=True)) - awaited if is_first else set()
    is_whole = False
    if journal:
        home, _ = Home.objects.get_or_create(key=journal.key)
        is_whole = recall.read(journal, home.serial) and is_original
        Home.objects.filter(pk=home.pk).update(serial=max(home.serial, journal.serial))
        if is_whole:
            opened.discard(home.pk)
            Gap.objects.filter(home=home.pk).delete()
        elif home.pk not in awaited:
            opened.add(home.pk)
    if not (Process.objects.exists() or Job.objects.exists() or recall.entries):
        # It is as good as a new installation.
        Home.objects.filter(pk__in=opened).delete()
        return 0, is_whole
    Gap.objects.bulk_create([Gap(until=now, home=key) for key in opened])
    doubted = recall.doubted | set(recall.unended.values())
    if is_first:
        Node.objects.all().delete()
        _vouch_for_later_jobs(now)
        if not opened:
            doubted |= set(Job.objects.filter(state=JobState.RUNNING).values_list("run__process", flat=True))
    _open_gaps(processes := set(filter(None, doubted)), now)
    note_doubts(processes)
    if opened or recall.entries or (installation and not installation.database):
        skip_numbers(targets, {Run: recall.last_run + MARGIN, Job: recall.last_job + MARGIN})
    recall.close_work()
    if not Gap.objects.exists():
        _restart_held()
    return len(recall.jobs), is_whole


def _last_sign_of_life(installation: Installation | None, now: datetime) -> datetime:
    """Gives a time at or before the backup."""
    moments = [Event.objects.values_list("at", flat=True).last(), installation.since if installation else None]
    return max(filter(None, moments), default=now)


def _vouch_for_later_jobs(now: datetime) -> None:
    """Exempts from the hold the submitted jobs whose time has yet to come, since they cannot have run."""
    later = Job.objects.filter(run=None, state=JobState.WAITING, started_at=None, next_check_at__gt=now)
    later.update(released=[HeldFor.RESTORE])


def _open_gaps(processes: Iterable[int], now: datetime) -> None:
    """Records a gap for each of these processes.

    A process that the database lacks may be defined again, under any later number.
    """
    last = Process.objects.aggregate(last=Max("pk", default=0))["last"]
    ranges = {(number, number) if number <= last else (last + 1, None) for number in processes}
    Gap.objects.bulk_create([Gap(until=now, first_process=first, last_process=last) for first, last in ranges])


def _restart_held() -> None:
    """Takes up the jobs that were held only because this home had yet to start."""
    for job in Job.objects.filter(state=JobState.SUSPENDED, held_for=HeldFor.RESTORE).order_by("pk"):
        job.refresh_from_db()
        if "restart" in controls_for_job(job):
            restart_job(job)
