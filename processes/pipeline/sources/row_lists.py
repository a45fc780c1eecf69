"""The list of the rows that a job takes. It is in our database, so that any node can note them as delivered."""

import pyarrow as pa

from processes.inputs.item_lookups import ItemLookups
from processes.models import Job
from processes.pipeline.context import ProjectContext
from processes.queue.attachments import HIDDEN, attach, read_attached


def store_list(context: ProjectContext, taken: pa.Table) -> None:
    """Stores it under a new name, so that a crash leaves the old list whole. It counts from the next write."""
    folder = context.new_folder()
    with pa.OSFile(str(folder / "list"), "wb") as file, pa.ipc.new_stream(file, taken.schema) as writer:
        writer.write_table(taken)
    name = f"{_prefix(context)}{folder.name}"
    attach(context.attempt, name, folder / "list")
    (folder / "list").unlink()
    context.checkpoint.query.row_list = name


def load_list(job: Job, item_lookups: ItemLookups) -> pa.Table:
    return pa.ipc.open_stream(
        b"".join(read_attached(job, job.checkpoint.of(item_lookups.project.name).query.row_list))
    ).read_all()


def delete_lists(context: ProjectContext) -> None:
    for pk in list(context.job.attachments.filter(name__startswith=_prefix(context)).values_list("pk", flat=True)):
        with context.attempt.fenced():
            context.job.attachments.filter(pk=pk).only("pk").delete()


def _prefix(context: ProjectContext) -> str:
    return f"{HIDDEN}rows/{context.project.name}/"
