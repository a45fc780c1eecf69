from typing import Any

from processes.handlers.batches import own_batches
from processes.models import Job
from processes.models.runs import ROW_COUNTS


def without_batches(job: Job) -> dict[str, Any]:
    """The fields with which a project's job next takes back what its batches did, and makes new ones."""
    old = job.saved.get("projects", {}).get(job.project, {})
    own = {key: old[key] for key in ("obsolete", "old_column", "own_table") if key in old}
    if "copy" in old:
        columns = (batch.saved["column"] for batch in own_batches(job) if "column" in batch.saved)
        own |= {"obsolete": old["copy"], "old_column": next(columns, "")}
    saved = _with_project(job, own)
    counts = [each.get("counts", {}) for each in saved["projects"].values()]
    return {
        "saved": saved,
        "checks": [check for check in job.checks if check["project"] != job.project],
    } | {f"rows_{name}": sum(each.get(name, 0) for each in counts) for name in ROW_COUNTS}


def _with_project(job: Job, own: dict[str, Any]) -> dict[str, Any]:
    return job.saved | {"projects": job.saved.get("projects", {}) | {job.project: own}, "has_batches": True}
