"""A handler that a project or an action runs is a child of the project's job."""

from typing import Any

from exports.common.shapes import dump
from processes.definitions.records import named_row
from processes.definitions.shapes import Retry
from processes.handlers.chains import await_children
from processes.handlers.submission import job_fields, prepared
from processes.models import Job, Queue
from processes.pipeline.context import Work
from processes.queue.job_tree import child_of


def run_handler(work: Work, step: str, key: str, data: Any, retry: Retry | None = None) -> Any:
    """Gives its result. Until there is one the job waits, holding no worker, and then comes here again."""
    children = work.saved.get("children", {})
    if step not in children:
        handler = prepared(key, data, work.job.user)
        child = child_of(work.job, **job_fields(handler))
        child.time_limit = min(child.time_limit, work.job.time_limit)
        if retry:
            child.saved = {"retry": dump(retry)}
        if handler.queue:
            child.queue = named_row(Queue, handler.queue)
        with work.attempt.fenced():
            child.save()
            work.remember(children=children | {step: child.pk})
            work.attempt.save()
    await_children(work.attempt)
    return Job.objects.values_list("result", flat=True).get(pk=work.saved["children"][step])
