"""Files that belong to a job, such as its rejects."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path

from processes.models import Attachment, Job
from processes.queue.attempt import Attempt

PART_BYTES = 4 * 1024**2
# A name that starts like this is for the job itself, and not for people.
HIDDEN = "."
# With a slash and a project's name, it names that project's rejects.
REJECTS = "rejects"


def attach(attempt: Attempt, name: str, path: Path) -> None:
    """Stores a file with the job, in place of any of that name. Each stored part ends at a line end."""
    with attempt.fenced():
        Attachment.objects.filter(job=attempt.job, name=name).delete()
    with path.open("rb") as file:
        while part := file.read(PART_BYTES) + file.readline():
            content = zlib.compress(part, 1)
            with attempt.fenced():
                Attachment.objects.create(job=attempt.job, name=name, content=content)


def attached_names(job: Job) -> list[str]:
    return sorted(set(job.attachments.exclude(name__startswith=HIDDEN).values_list("name", flat=True)))


def read_attached(job: Job, name: str) -> Iterator[bytes]:
    for pk in list(job.attachments.filter(name=name).values_list("pk", flat=True)):
        for content in Attachment.objects.filter(pk=pk).values_list("content", flat=True):
            yield zlib.decompress(content)


def read_rejects(job: Job, name: str, start: int = 0) -> Iterator[dict[str, object]]:
    """The rejects in one of a job's attachments, from the one at `start` on."""
    for part in read_attached(job, name):
        lines = part.splitlines()
        yield from map(json.loads, lines[start:])
        start = max(start - len(lines), 0)
