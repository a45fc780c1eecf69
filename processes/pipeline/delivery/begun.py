"""Whether a job has begun to deliver, after which it can only go on, and no longer start afresh."""

from collections.abc import Sequence

from django.db.models import QuerySet

from exports.common.groups import in_groups
from exports.models import Delivery, DeliveryState
from processes.models import Job


def deliveries_of(job: Job) -> QuerySet[Delivery]:
    return Delivery.objects.filter(job_number=job.pk, is_current=True)


def has_begun(job: Job) -> bool:
    """Whether any row of the job's current project may have reached a destination, or been acted on."""
    return bool(those_begun([job]))


def those_begun(jobs: Sequence[Job]) -> set[int]:
    begun = Delivery.objects.filter(moment__in=("export", "after"), is_current=True).exclude(
        state=DeliveryState.PENDING
    )
    found: set[tuple[int, str]] = set()
    for group in in_groups(job.pk for job in jobs):
        found.update(begun.filter(job_number__in=group).values_list("job_number", "project"))
    return {
        job.pk
        for job in jobs
        if (job.pk, job.project) in found or job.checkpoint.has_batches or job.checkpoint.of(job.project).is_remembering
    }
