"""The one load of a project's batches. Its rows are not read beforehand, so it is known by its query and its ranges."""

from collections.abc import Sequence

from django.db.models import Q, QuerySet

from exports.common.counting import counted
from exports.common.errors import AutomatorError
from exports.models import Delivery
from processes.handlers.batches import Piece
from processes.inputs.lookups import digest_of
from processes.loads.answers import named
from processes.loads.days import tells_apart
from processes.models import Event, HeldFor, JobState, Load, LoadState
from processes.models.findings import Answer, Finding
from processes.models.loads import COUNTING
from processes.pipeline.context import ProjectContext
from processes.pipeline.loads.job_loads import JobLoads
from processes.pipeline.sources.query_rows import Query
from processes.queue import job_tree
from processes.queue.outcomes import HeldError


def take_over_batches(context: ProjectContext, loads: JobLoads) -> bool:
    """Goes on with the batches of a stopped job that was appending the same query, and tells whether there was one."""
    job, project = context.job, context.project
    if not (project.appends and loads.is_judging):
        return False
    with context.attempt.locked():
        load = _earlier(context).filter(state=LoadState.PARTIAL).exclude(job=job).select_related("job").first()
        if load is None or load.job is None or load.job.is_active or load.job.held_for == HeldFor.DOUBT:
            return False
        old, batches = load.job, load.job.children.filter(project=load.project)
        copy = old.checkpoint.of(load.project).batches.copy
        is_alike = load.project == project.name and not tells_apart(project, load.date, context.date)
        if not (is_alike and copy and copy.table == context.macros().in_text(project.exports[0].table)):
            return False
        if batches.filter(Q(state=JobState.RUNNING) | Q(held_for=HeldFor.DOUBT)).exists():
            raise AutomatorError(f"A batch of job {old.pk} is still running, or in doubt. Restart this job later.")
        numbers = batches.values("pk")
        Delivery.objects.filter(job_number__in=numbers).update(run_number=job.run_id)
        Event.objects.filter(job__in=numbers).update(run=job.run_id)
        batches.update(parent=job, root=job, run=job.run_id)
        job_tree.reopen_children(job, f"Taken over by run {job.run_id}.")
        context.attempt.set(
            concurrency=old.concurrency, **{f"rows_{name}": job.rows[name] + count for name, count in old.rows.items()}
        )
        old.checkpoint.projects.pop(load.project)
        old.checkpoint.has_batches = False
        old.save(update_fields=["checkpoint"])
        loads.take_over(load)
        context.checkpoint.loads, context.checkpoint.batches.copy, job.checkpoint.has_batches = [load.pk], copy, True
        context.log(f"Run {load.run_number} was cut short. This job takes over its batches, and delivers the rest.")
        context.attempt.save()
    return True


def accept_batches(context: ProjectContext, loads: JobLoads, pieces: Sequence[Piece]) -> bool:
    """Makes the ranges a load, and tells whether it is to be delivered. A repeat on the same date is held."""
    job = context.job
    # When the job is run again from the start, it is the same load.
    if own := job.loads.filter(project_key=context.project_key, sequence__isnull=False, undone_at=None).first():
        loads.take_over(own)
        loads.accept(None)
        return True
    load = loads.add_take(Query.of(context).origin).load
    load.rows_digest = digest_of(repr([(each.low, each.high, each.total) for each in pieces]))
    rows = sum(each.total for each in pieces)
    earlier = (
        _earlier(context).filter(date=context.date) if rows and context.project.appends and loads.is_judging else []
    )
    twin = next((each for each in earlier if context.run.is_dated or each.rows_digest == load.rows_digest), None)
    given = next((each.answer for each in job.checkpoint.findings if twin and twin.pk in each.earlier), None)
    answer = given or context.input.on_repeat
    if twin and answer == "hold":
        message = (
            f"The query was appended for this date as {named(twin)}. Appending {counted(rows, 'row')} may double them."
        )
        answers = [Answer.DELIVER, Answer.SKIP]
        job.checkpoint.findings = [Finding(HeldFor.REPEAT.value, load.pk, "", [twin.pk], message, answers)]
        raise HeldError(HeldFor.REPEAT, f"{message} Nothing was delivered.")
    if twin and answer == Answer.SKIP:
        with context.attempt.fenced():
            loads.drop(loads.newcomers)
        context.log(f"The query is skipped, in favour of {named(twin)}.")
        return False
    loads.accept(
        None,
        lambda: Load.objects.filter(pk=load.pk).update(rows_digest=load.rows_digest, rows=rows, has_rows=bool(rows)),
    )
    return True


def _earlier(context: ProjectContext) -> QuerySet[Load]:
    return Load.objects.filter(COUNTING, origin=Query.of(context).origin, project_key=context.project_key)
