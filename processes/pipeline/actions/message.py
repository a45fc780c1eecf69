"""The job's message: what ${a.b.c} walks into, and what a webhook is sent."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath
from typing import cast

from django.db.models import QuerySet

from exports.locations import is_remote
from exports.models import Delivery, DeliveryState
from processes.extract.counts import RowCounts
from processes.macros.values import Absent
from processes.models import Item
from processes.models.runs import ROW_COUNTS
from processes.outgoing.links import link_to
from processes.pipeline.context import ProjectContext

USUAL_SUBJECT = "&[process]: run &[run]"
USUAL_BODY = "${job.error}\n\nRows read: ${rows.read}\n${run.url}"


def done_deliveries(context: ProjectContext) -> QuerySet[Delivery]:
    """Lists the project's deliveries that are done, in order. After a failure, those of the failed job come first."""
    jobs = {context.subject.pk, context.job.pk}
    return Delivery.objects.filter(
        job_number__in=jobs, project=context.project.name, state=DeliveryState.DONE, is_current=True
    )


def message_of(context: ProjectContext) -> dict[str, object]:
    run, job, macros = context.run, context.subject, context.macros()
    counts = job.checkpoint.of(context.project.name).counts or RowCounts()
    deliveries = list(done_deliveries(context))
    items = [_item(context, item) for item in context.items]
    # It may have been restarted since it failed, which clears its error.
    error = job.error if job is context.job else context.job.data["error"]
    return {
        "run": {
            "id": run.pk,
            "process": context.process.name,
            "trigger": run.trigger,
            "user": run.user.get_username() if run.user else None,
            "as_of": macros.time,
            "date": macros.time.date(),
            "business_date": macros.day,
            "parameters": {name: parameter.value for name, parameter in macros.parameters.items()},
            "started_at": run.started_at,
            "url": link_to("run", run.pk),
        },
        "job": {
            "id": job.pk,
            "name": job.name,
            "project": context.project.name,
            "attempts": job.attempts,
            "started_at": job.started_at,
            "error": error or None,
            "result": context.checkpoint.result,
            "url": link_to("job", job.pk),
        },
        "item": _the_item(items, "" if job is context.job else job.item_at_fault),
        "items": items,
        "rows": {name: getattr(counts, name) for name in ROW_COUNTS},
        "outputs": _outputs(context, [each for each in deliveries if each.moment == "export"]),
        "results": {
            each.name: each.result.get("returned", each.result)
            for each in deliveries
            if each.moment != "export" and not each.group
        },
    }


def for_group(context: ProjectContext, message: Mapping[str, object], delivery: Delivery) -> dict[str, object]:
    """Gives the message of one group's mail. It has that group's output, and names no other group."""
    own = _output(context, delivery)
    outputs = cast(list[dict[str, object]], message["outputs"])
    others = (own if each["name"] == own["name"] else each for each in outputs)
    return {**message, "output": own, "outputs": [each for each in others if "groups" not in each]}


def _the_item(items: list[dict[str, object]], at_fault: str) -> dict[str, object] | Absent:
    meant = [item for item in items if item["path"] == at_fault] or items
    if len(meant) > 1:
        return Absent(f"The job has {len(meant):,} files. Use ${{items}}, or set the input's each_file.")
    return meant[0] if meant else Absent("The job has no input file. For a statement on each row, set per_row.")


def _item(context: ProjectContext, item: Item) -> dict[str, object]:
    path = PurePosixPath(item.path)
    return {
        "name": path.name,
        "stem": path.stem,
        "folder": item.path.rpartition("/")[0],
        "size": item.size,
        "modified_at": datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=item.modified_ns // 10**9),
        "sha256": item.sha256 or None,
    } | _place(context, context.input.location, item.path)


def _outputs(context: ProjectContext, deliveries: Sequence[Delivery]) -> list[dict[str, object]]:
    """Gives an entry for each export. That of a split export lists its groups."""
    outputs = {each.name: _output(context, each) for each in deliveries if not each.group}
    for export in (each for each in context.project.exports if each.split_by and each.name in outputs):
        groups = (each for each in deliveries if each.group and each.name == export.name)
        outputs[export.name]["groups"] = [_output(context, each) for each in groups]
    return list(outputs.values())


def _output(context: ProjectContext, delivery: Delivery) -> dict[str, object]:
    facts = {"name": delivery.name, "label": delivery.label, "rows": delivery.result.get("rows", 0)}
    if delivery.path:
        facts |= {"file": PurePosixPath(delivery.path).name} | _place(context, delivery.location, delivery.path)
    return facts


def _place(context: ProjectContext, location: str, path: str) -> dict[str, str]:
    root = context.snapshot.named("locations", location).root
    local = None if is_remote(root) else context.store(location).local_path(path)
    return {"location": location, "path": path, "full_path": str(local or f"{root.rstrip('/')}/{path}")}
