"""A handler's data between its job's row, which holds no secret, and the handler, which gets them."""

from typing import Any

from msgspec.structs import replace

from processes.definitions.secrets.job_data import from_parts, to_store, with_marks
from processes.definitions.snapshots import load_snapshot
from processes.models import Job
from processes.queue.attempt import Attempt


def data_for(attempt: Attempt, job: Job) -> Any:
    """The job's data with today's secrets, which the attempt hides from then on."""
    if not job.checkpoint.data_parts:
        return job.data
    if job.snapshot_id:
        attempt.secrets = load_snapshot(job.snapshot_id).secrets()
    return from_parts(job.checkpoint.data_parts, attempt.secrets.value)


def without_secrets(job: Job, maker: Attempt | None) -> Job:
    """Takes out of a new job's data the secrets that are marked in it, and those that its maker passes on."""
    job.data, parts = to_store(with_marks(job.data, maker.secrets.given if maker else {}))
    if parts:
        job.checkpoint = replace(job.checkpoint, data_parts=parts)
    return job
