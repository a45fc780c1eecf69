"""Where a job's staged rows lie on its node."""

import contextlib
import shutil
from pathlib import Path

from django.conf import settings

from processes.models import Job


def folder_of(job_id: int) -> Path:
    return settings.HOME / "staging" / str(job_id)


def clear_folder(job: Job) -> None:
    """Removes the job's folders, but for those of a later claim: this worker may be fenced out and not know it."""
    folder = folder_of(job.pk)
    with contextlib.suppress(OSError):
        for part in list(folder.iterdir()):
            claim = part.name.partition("-")[0]
            if not claim.isdecimal() or int(claim) <= job.claim:
                shutil.rmtree(part, ignore_errors=True)
        folder.rmdir()
