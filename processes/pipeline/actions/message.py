"""The job's message: what ${a.b.c} walks into, and what a webhook is sent."""

from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

from django.db.models import QuerySet

from exports.locations import is_remote
from exports.models import Delivery, DeliveryState
from processes.macros.values import Absent
from processes.models import Item
from processes.models.runs import ROW_COUNTS
from processes.outgoing.links import link_to
from processes.pipeline.context import Work


def done_deliveries(work: Work) -> QuerySet[Delivery]:
    """In their order. After a failure, those of the job that failed come first."""
    jobs = {work.subject.pk, work.job.pk}
    return Delivery.objects.filter(job_number__in=jobs, project=work.project.name, state=DeliveryState.DONE)


def message_of(work: Work) -> dict[str, Any]:
    run, job, macros = work.run, work.subject, work.macros()
    counts = job.saved.get("projects", {}).get(work.project.name, {}).get("counts", {})
    deliveries = list(done_deliveries(work))
    items = [_item(work, item) for item in work.items]
    # It may have been restarted since it failed, which clears its error.
    error = job.error if job is work.job else work.job.data["error"]
    return {
        "run": {
            "id": run.pk,
            "process": work.process.name,
            "trigger": run.trigger,
            "user": run.user.get_username() if run.user else None,
            "as_of": macros.time,
            "date": macros.time.date(),
            "started_at": run.started_at,
            "url": link_to("run", run.pk),
        },
        "job": {
            "id": job.pk,
            "name": job.name,
            "project": work.project.name,
            "attempts": job.attempts,
            "started_at": job.started_at,
            "error": error or None,
            "result": work.saved.get("result"),
            "url": link_to("job", job.pk),
        },
        "item": _the_item(items, "" if job is work.job else job.item_at_fault),
        "items": items,
        "rows": {name: counts.get(name, 0) for name in ROW_COUNTS},
        "outputs": [_output(work, each) for each in deliveries if each.moment == "export"],
        "results": {
            each.name: each.result.get("returned", each.result) for each in deliveries if each.moment != "export"
        },
    }


def _the_item(items: list[dict[str, Any]], at_fault: str) -> dict[str, Any] | Absent:
    meant = [item for item in items if item["path"] == at_fault] or items
    if len(meant) > 1:
        return Absent(f"The job has {len(meant):,} files. Use ${{items}}, or set the input's each_file.")
    return meant[0] if meant else Absent("The job has no input file. For a statement on each row, set per_row.")


def _item(work: Work, item: Item) -> dict[str, Any]:
    path = PurePosixPath(item.path)
    return {
        "name": path.name,
        "stem": path.stem,
        "folder": item.path.rpartition("/")[0],
        "size": item.size,
        "modified_at": datetime.fromtimestamp(item.modified_ns // 10**9, UTC),
        "sha256": item.sha256 or None,
    } | _place(work, work.memory.source.location, item.path)


def _output(work: Work, delivery: Delivery) -> dict[str, Any]:
    facts = {"name": delivery.name, "label": delivery.label, "rows": delivery.result.get("rows", 0)}
    if delivery.path:
        facts |= {"file": PurePosixPath(delivery.path).name} | _place(work, delivery.location, delivery.path)
    return facts


def _place(work: Work, location: str, path: str) -> dict[str, str]:
    root = work.snapshot.named("locations", location).root
    local = None if is_remote(root) else work.store(location).local_path(path)
    return {"location": location, "path": path, "full_path": str(local or f"{root.rstrip('/')}/{path}")}
