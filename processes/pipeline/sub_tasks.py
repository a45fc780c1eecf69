"""Runs the handler of a project or an action, as a child of the project's job."""

from exports.common.shapes import dump
from processes.definitions.records import named_row
from processes.definitions.shapes import Retry
from processes.handlers.chains import await_children
from processes.handlers.data import without_secrets
from processes.handlers.submission import job_fields, new_handler
from processes.models import Job, Queue
from processes.pipeline.context import ProjectContext
from processes.queue.job_tree import child_of


def run_handler(context: ProjectContext, step: str, key: str, data: object, retry: Retry | None = None) -> object:
    """Gives the handler's result. Until there is one the job waits, holding no worker, and then comes here again.

    The secrets in `data` are marked, and not filled in.
    """
    children = context.checkpoint.children
    if step not in children:
        handler = new_handler(key, data, context.job.user)
        child = without_secrets(child_of(context.job, **job_fields(handler)), None)
        child.time_limit = min(child.time_limit, context.job.time_limit)
        if retry:
            child.checkpoint.retry = dump(retry)
        if handler.queue:
            child.queue = named_row(Queue, handler.queue)
        with context.attempt.fenced():
            child.save()
            children[step] = child.pk
            context.attempt.save()
    await_children(context.attempt)
    return Job.objects.values_list("result", flat=True).get(pk=children[step])
