"""Which definitions, and which unfinished work, use a secret."""

from collections.abc import Iterator

from django.db.models import Q

from exports.models import Secret
from processes.definitions.records import SECTIONS, DefinitionRow, data_of, preload
from processes.macros.secrets import secrets_in
from processes.models import Job, JobState, Notice, Process, Run, Snapshot
from processes.models.states import ACTIVE_RUNS


def definitions_with(secret_id: int, name: str) -> Iterator[tuple[DefinitionRow, int]]:
    """Each definition that itself refers to the secret by that name, with how often it does."""
    published = Process.objects.exclude(snapshot=None).values_list("pk", "snapshot__identities")
    processes = [pk for pk, identities in published if secret_id in identities.get("secrets", {}).values()]
    for model in SECTIONS.values():
        rows = model.objects.filter(pk__in=processes) if model is Process else model.objects.exclude(name=None)
        for row in preload(rows) if model is not Secret else ():
            if count := secrets_in(data_of(row)).count(name):
                yield row, count


def unsent_notices_with(name: str) -> list[Notice]:
    unsent = Notice.objects.exclude(next_try_at=None).exclude(webhook="")
    return [notice for notice in unsent if name in secrets_in([notice.webhook, notice.headers])]


def has_unfinished_work(secret: Secret) -> bool:
    """Whether a run under way, a job that may be restarted, or an alert that is not yet sent needs it."""
    jobs = Job.objects.filter(state__in=set(JobState) - {JobState.SUCCEEDED, JobState.CANCELLED})
    runs = Run.objects.filter(state__in=ACTIVE_RUNS)
    snapshots = Snapshot.objects.filter(Q(pk__in=jobs.values("snapshot")) | Q(pk__in=runs.values("snapshot")))
    return bool(unsent_notices_with(secret.name)) or any(
        secret.pk in identities.get("secrets", {}).values()
        for identities in snapshots.values_list("identities", flat=True)
    )
