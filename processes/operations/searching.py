"""Finds runs, jobs and lookups for lists, in ways that stay quick among millions."""

from django.db import connection
from django.db.models import Q, QuerySet

from processes.models import Job, JobState, Lookup, Process, Run

MOST_NAMES = 1000


def find_runs(*, state: str = "", process: str = "", trigger: str = "", text: str = "") -> QuerySet[Run]:
    runs = Run.objects.filter(**_given(state=state, trigger=trigger, process__name=process))
    if text:
        runs = runs.filter(_numbered(text) | Q(process__in=Process.objects.filter(name__icontains=text)))
    return runs


def find_jobs(
    *,
    state: str = "",
    process: str = "",
    run: int | None = None,
    parent: int | None = None,
    handler: str = "",
    queue: str = "",
    text: str = "",
) -> QuerySet[Job]:
    jobs = Job.objects.filter(**_given(run=run, parent=parent, handler=handler, queue__name=queue))
    if process:
        jobs = jobs.filter(run__in=Run.objects.filter(process__name=process))
    if state == JobState.SUCCEEDED:
        # Nearly all have, so the newest are found at once. The index of states would have them all sorted.
        jobs = jobs.exclude(state__in=set(JobState) - {JobState.SUCCEEDED})
    elif state:
        jobs = jobs.filter(state=state)
    if not text:
        return jobs
    if number := _numbered(text):
        # A file's name may hold a number too, such as its date.
        return jobs.filter(number | Q(name__contains=text))
    return jobs.filter(Q(name__icontains=text) | Q(run__in=find_runs(text=text)))


def find_lookups(*, name: str = "", text: str = "") -> QuerySet[Lookup]:
    found = Lookup.objects.filter(**_given(name=name))
    return found.filter(Q(key__icontains=text) | Q(name__icontains=text) | Q(value=text)) if text else found


def lookup_names() -> list[str]:
    """Hops along the index from each name to the next. DISTINCT would read every row."""
    table = Lookup._meta.db_table
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH RECURSIVE names(name) AS (SELECT MIN(name) FROM {table} UNION ALL "
            f"SELECT (SELECT MIN(name) FROM {table} WHERE name > names.name) FROM names WHERE name IS NOT NULL) "
            f"SELECT name FROM names WHERE name IS NOT NULL LIMIT {MOST_NAMES}"
        )
        return [name for (name,) in cursor.fetchall()]


def _given(**conditions: object) -> dict[str, object]:
    return {name: value for name, value in conditions.items() if value not in (None, "")}


def _numbered(text: str) -> Q:
    digits = text.removeprefix("#")
    return Q(pk=int(digits)) if digits.isdecimal() and len(digits) < 19 else Q()
