from processes.handlers.batches import batch_of, own_batches
from processes.models import Job
from processes.models.checkpoint import ProjectCheckpoint


def without_batches(job: Job) -> dict[str, object]:
    """Gives the columns with which a project's job next takes back what its batches did, and makes new ones."""
    batches = job.checkpoint.of(job.project).batches
    if batches.copy:
        columns = (batch_of(batch).column for batch in own_batches(job))
        batches.obsolete, batches.old_column = batches.copy, next(filter(None, columns), "")
    batches.copy, batches.releases = None, {}
    job.checkpoint.projects[job.project] = ProjectCheckpoint(batches=batches)
    job.checkpoint.has_batches = True
    checks = [check for check in job.checks if check["project"] != job.project]
    return {"checkpoint": job.checkpoint, "checks": checks, **job.checkpoint.row_columns()}
