"""The list of the rows that a job takes. It is in our database, so that any node can note them as delivered."""

import pyarrow as pa

from processes.inputs.item_lookups import ItemLookups
from processes.models import Job
from processes.pipeline.context import Work
from processes.pipeline.sources.remembering import saved_by
from processes.queue.attachments import HIDDEN, attach, read_attached


def store_list(work: Work, taken: pa.Table) -> None:
    """Under a new name, so that a crash leaves the old list whole. It counts from the attempt's next write."""
    folder = work.new_folder()
    with pa.ipc.new_stream(str(folder / "list"), taken.schema) as writer:
        writer.write_table(taken)
    name = f"{_prefix(work)}{folder.name}"
    attach(work.attempt, name, folder / "list")
    (folder / "list").unlink()
    work.remember(list=name)


def load_list(job: Job, memory: ItemLookups) -> pa.Table:
    return pa.ipc.open_stream(b"".join(read_attached(job, saved_by(job, memory)["list"]))).read_all()


def delete_lists(work: Work) -> None:
    for pk in list(work.job.attachments.filter(name__startswith=_prefix(work)).values_list("pk", flat=True)):
        with work.attempt.fenced():
            work.job.attachments.filter(pk=pk).only("pk").delete()


def _prefix(work: Work) -> str:
    return f"{HIDDEN}rows/{work.project.name}/"
