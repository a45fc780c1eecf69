"""Finishes or removes what a killed or cancelled job had half made.

The job can be restarted at any moment. So it is first made to forget the thing, under its lock, and only then is
the thing removed. A restart makes a new one, under a new name.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from exports import databases
from exports.delivery.journal import Journal
from exports.delivery.settling import settle
from exports.delivery.targets import FileTarget
from exports.models import Delivery, DeliveryState
from processes.definitions.shapes import ExportRetry
from processes.definitions.snapshots import load_snapshot
from processes.models import Job, JobState
from processes.pipeline.actions.file_moves import PLANNED, recorded_passages, records_of
from processes.pipeline.batches.discarding import without_batches
from processes.pipeline.context import deliveries_of
from processes.pipeline.on_job_end import fills_staging
from processes.queue.attempt import Attempt
from processes.queue.outcomes import Wait
from processes.queue.retries import Policy
from processes.support.locks import job_lock

PATIENTLY = Policy(export_retry=ExportRetry(every=timedelta(minutes=1), at_most=60))
LOOK_AGAIN = timedelta(seconds=2)


def tidy_up(attempt: Attempt) -> None:
    attempt.policy = PATIENTLY
    number = attempt.job.data["job"]
    _settle_files(attempt, number)
    if job := Job.objects.filter(pk=number).first():
        _remove_drafts_of_moves(attempt, job)
        _drop_staging_table(attempt, job)


def _settle_files(attempt: Attempt, job_number: int) -> None:
    snapshot = load_snapshot(attempt.job.snapshot_id)
    for delivery in Delivery.objects.filter(job_number=job_number):
        if "draft" in delivery.intent:
            with (
                attempt.holding({delivery.target: delivery.path}),
                snapshot.open(delivery.location) as store,
                tempfile.TemporaryDirectory() as scratch,
            ):
                delivery.refresh_from_db()
                target = FileTarget(store, snapshot.address(delivery.location), delivery.path, Path(scratch))
                settle(Journal(delivery, attempt.fenced), target)


def _remove_drafts_of_moves(attempt: Attempt, job: Job) -> None:
    snapshot, own = load_snapshot(job.snapshot_id), attempt.job
    with contextlib.ExitStack() as stack:
        for delivery in deliveries_of(job).filter(state=DeliveryState.PREPARED):
            passages, drafts = recorded_passages(delivery), []
            stores = {name: stack.enter_context(snapshot.open(name)) for name in {each.location for each in passages}}
            for passage in passages:
                if stores[passage.location].stat(passage.draft):
                    drafts.append([passage.location, passage.draft])
                    passage.state, passage.draft = PLANNED, f"{passage.draft.removesuffix('.tmp')}-{own.pk}.tmp"
            with _looking_at(job) as is_cancelled:
                if drafts and is_cancelled:
                    with attempt.fenced(saved=own.saved | {"drafts": own.saved.get("drafts", []) + drafts}):
                        Delivery.objects.filter(pk=delivery.pk).update(intent={"passages": records_of(passages)})
    drafts = own.saved.get("drafts", [])
    for name in {location for location, _ in drafts}:
        with snapshot.open(name) as store:
            for path in (path for location, path in drafts if location == name):
                store.delete(path)


def _drop_staging_table(attempt: Attempt, job: Job) -> None:
    """Not once it has begun to replace the table's rows: only the job itself can tell how that went."""
    published = deliveries_of(job).filter(project=job.project, moment="export").exclude(state=DeliveryState.PENDING)
    with _looking_at(job) as is_cancelled:
        if is_cancelled and fills_staging(job) and not published.exists():
            if job.children.filter(state=JobState.RUNNING).exists():
                raise Wait("Waiting for the cancelled batches to end.", until=timezone.now() + LOOK_AGAIN)
            with attempt.fenced(saved=attempt.job.saved | {"copy": job.saved["projects"][job.project]["copy"]}):
                Job.objects.filter(pk=job.pk).update(**without_batches(job))
    if copy := attempt.job.saved.get("copy"):
        snapshot = load_snapshot(attempt.job.snapshot_id)
        database = snapshot.database(snapshot.process.project(attempt.job.project).exports[0].connection or "")
        databases.drop_staging(database, databases.staging_name(database, copy["table"], copy["id"]))


@contextlib.contextmanager
def _looking_at(job: Job) -> Iterator[bool]:
    """Holds its lock, and gives whether it is cancelled and has not run since it was loaded."""
    with job_lock(job):
        yield Job.objects.filter(pk=job.pk, state=JobState.CANCELLED, claim=job.claim).exists()
