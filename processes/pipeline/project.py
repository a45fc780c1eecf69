import contextlib

from exports.common.errors import DataError, MisfitError, UnavailableError
from processes.definitions.shapes import ExportDef
from processes.models import Event, Run, WaitsFor
from processes.pipeline.actions.performing import run_actions
from processes.pipeline.batches.parent import run_batches
from processes.pipeline.context import Work, clear_folder
from processes.pipeline.delivery.exporting import deliver
from processes.pipeline.sources.contract import Feed
from processes.pipeline.sources.kinds import source_for
from processes.pipeline.stages import Stages
from processes.pipeline.sub_tasks import run_handler
from processes.queue.attempt import Attempt
from processes.queue.outcomes import Wait
from processes.runs.project_progress import ProjectProgress, ProjectState


def run_project(attempt: Attempt) -> object:
    job = attempt.job
    with contextlib.ExitStack() as stack:
        work = Work(attempt, stack)
        if not work.saved.get("is_done"):
            has_worked = _run_handler(work) if work.project.handler else _run_rows(work)
            attempt.set(saved=job.saved | {"has_worked": has_worked or job.saved.get("has_worked")})
            work.remember(is_done=True)
    clear_folder(job)
    if work.process.has_one_job and _has_projects_left(work):
        raise Wait("Waiting for the next project's prerequisites.", waits_for=WaitsFor.PREREQUISITES)
    attempt.set(found_nothing=not job.saved["has_worked"])
    return work.saved.get("result")


def _has_projects_left(work: Work) -> bool:
    run = Run.objects.get(pk=work.run.pk)
    return any(ProjectProgress.of(run, project.name).state == ProjectState.WAITING for project in work.process.projects)


def _run_handler(work: Work) -> bool:
    run_actions(work, "before")
    work.enter(f"Running {work.project.handler}")
    work.remember(result=run_handler(work, "project", work.project.handler, work.project.data))
    run_actions(work, "after")
    return True


def _run_rows(work: Work) -> bool:
    """Whether there was anything new. Each step leaves what the next attempt needs to pass over it."""
    if work.project.batches:
        return run_batches(work)
    feed = source_for(work)
    stages = Stages(work, feed)
    if not work.saved.get("is_accepted") and not _read(work, feed, stages):
        feed.finished()
        return False
    _deliver_all(work, feed, stages)
    if not work.saved.get("is_delivered"):
        work.enter("Finishing")
        feed.finished()
        work.remember(is_delivered=True)
    run_actions(work, "after", stages.get)
    return True


def _read(work: Work, feed: Feed, stages: Stages) -> bool:
    work.enter("Reading")
    work.attempt.set(item_at_fault="")
    clear_folder(work.job)
    if not feed.choose():
        return False
    run_actions(work, "before")
    work.enter("Reading")
    return stages.accept()


def _deliver_all(work: Work, feed: Feed, stages: Stages) -> None:
    """A destination that is away holds up no other. Any other error stops at once, as the rest may share its cause."""
    failures = []
    for export in work.project.exports:
        try:
            _deliver_one(work, feed, stages, export)
        except UnavailableError as error:
            failures.append((error, work.attempt.policy))
            if len(failures) > 1:
                work.log(str(error), Event.Level.WARNING)
    if failures:
        first, work.attempt.policy = failures[0]
        raise first
    if not work.project.exports:
        feed.delivered(work.memory.export_names[0])


def _deliver_one(work: Work, feed: Feed, stages: Stages, export: ExportDef) -> None:
    part = feed.part_for(export.name)
    if part is None or export.name in work.saved.get("exported", ()):
        return
    work.enter(f"Delivering {export.name}", export_retry=work.process.export_retry, export=export.name)
    journal = work.journal(export.name)
    if not journal.is_done:
        queue_id = work.snapshot.queue_id(export.queue, work.project.queue)
        if queue_id != work.job.queue_id:
            raise Wait(f"Moved to the queue of {export.name}.", queue_id=queue_id)
        try:
            deliver(work, export, journal, stages.get(part))
        except DataError as error:
            if isinstance(error.__cause__, MisfitError) and not (export.where or export.summary):
                place = stages.get(part).place_of(error.__cause__.row)
                work.attempt.set(item_at_fault=feed.item_at(place[0].name, place[1]) if place else "")
            raise
    feed.delivered(export.name)
    work.remember(exported=[*work.saved.get("exported", ()), export.name])
