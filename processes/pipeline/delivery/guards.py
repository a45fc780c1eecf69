"""Refuses a delivery that would undo another's. The caller holds the target."""

from exports.common.errors import DataError
from exports.models import Delivery, DeliveryState
from processes.definitions.shapes import ExportDef
from processes.macros.naming import INPUT_MACROS, macros_in
from processes.models import HeldFor, Trigger
from processes.pipeline.context import ProjectContext
from processes.queue.outcomes import HeldError

ADDING_MODES = ("append", "skip", "fail")


def guard(context: ProjectContext, export: ExportDef, delivery: Delivery, *, target_exists: bool = True) -> None:
    # A prepared file has been settled by whoever came later. A prepared load may never have been committed.
    may_write = delivery.state == DeliveryState.PENDING or bool(export.connection)
    if export.mode in ADDING_MODES or not may_write:
        return
    done = Delivery.objects.filter(target=delivery.target, state=DeliveryState.DONE)
    others = done.filter(label=delivery.label, process_number=context.run.process_id).exclude(job_number=context.job.pk)
    latest = others.order_by("-run_number", "-job_number").first()
    if latest is None:
        return
    # Projects that go in order may build on each other's output.
    is_unordered = latest.project == context.project.name or context.process.allow_parallel_jobs
    is_sibling = latest.run_number == context.run.pk and is_unordered
    is_monitored = context.run.trigger == Trigger.MONITOR
    if is_sibling and export.mode == "overwrite" and not (is_monitored and export.if_exists):
        raise DataError(
            f"Job {latest.job_number} of this run has already written {delivery.label}, and this one would overwrite "
            "it. Put &[job] in the name, or set if_exists."
        )
    is_later_sibling = is_sibling and latest.job_number > context.job.pk and not context.process.allow_parallel_jobs
    if (
        (latest.run_number or 0) > context.run.pk or is_later_sibling
    ) and HeldFor.SUPERSEDED not in context.job.released:
        raise HeldError(
            HeldFor.SUPERSEDED,
            f"Superseded: job {latest.job_number} of run {latest.run_number} has since delivered to {delivery.label}, "
            "and these older rows would replace its rows. Cancel this job, or release it if that is meant.",
        )
    if export.if_exists is None and target_exists and _has_only_news(context, export):
        raise DataError(
            f"This job has only what is new, and would replace what run {latest.run_number} wrote to {delivery.label}. "
            "Set the export's if_exists to append, or to overwrite if that is meant, or put &[job] in its name."
        )


def _has_only_news(context: ProjectContext, export: ExportDef) -> bool:
    """Whether the job has only a part of what its target should hold.

    Under a name such as the day's date, two arrivals can meet. One named after its input may replace its own.
    """
    source = context.input
    skips_unchanged = (
        context.item_lookups.skips and not context.run.force and not context.item_lookups.needs_all_items(export)
    )
    is_partial = context.run.trigger == Trigger.MONITOR or source.topic or source.items_per_run or skips_unchanged
    return bool(is_partial) and not macros_in(export.destination) & INPUT_MACROS
