"""The files that layouts are tried on: an upload, or what a project's input matches now."""

import contextlib
import dataclasses
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest

from exports.common.errors import DataError
from exports.models import Delivery, Location
from processes import audit
from processes.admin.access import user_of
from processes.admin.definitions import try_settings
from processes.admin.definitions.forms import Group
from processes.admin.definitions.pages import number_in
from processes.definitions.envelopes import envelope_of
from processes.definitions.records import load_row
from processes.definitions.secrets.values import Secrets
from processes.definitions.snapshots import load_snapshot
from processes.extract.contract import Envelope, Source
from processes.inputs.selection import without_filtered
from processes.macros.naming import file_name_text
from processes.models import Job, Layout, Project, Run
from processes.models.states import FAILED_JOBS
from processes.permissions import Permission, may, visible

LARGEST_SAMPLE = 256 * 1024**2
KEPT_SECONDS = 24 * 3600
PROJECT = "project-"
REMEMBERED = "samples"
RUNS_LOOKED_AT = 20


def keep(upload: UploadedFile, user: User) -> str:
    """Stores an upload for a day, and gives the token by which this user, and no other, finds it."""
    if (upload.size or 0) > LARGEST_SAMPLE:
        raise DataError(f"A sample can be {LARGEST_SAMPLE // 1024**2} MB at most. Its first lines are enough.")
    samples = settings.HOME / "samples"
    samples.mkdir(mode=0o700, exist_ok=True)
    for folder in samples.iterdir():
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < time.time() - KEPT_SECONDS:
                shutil.rmtree(folder)
    token = secrets.token_hex(16)
    folder = samples / f"{user.pk}-{token}"
    folder.mkdir()
    with (folder / file_name_text(upload.name or "").encode()[-200:].decode(errors="ignore")).open("wb") as file:
        file.writelines(upload.chunks())
    return token


def uploaded(token: str, user: User) -> Source | None:
    """The user's upload with that token, if it is still kept."""
    if not re.fullmatch(r"[0-9a-f]{32}", token):
        return None
    return next((Source(path, path.name) for path in (settings.HOME / "samples").glob(f"{user.pk}-{token}/*")), None)


@contextlib.contextmanager
def opened(token: str, user: User) -> Iterator[Source]:
    """The sample that a token stands for, as a local file: an upload, or a file of a project's input."""
    projects = visible(user, Project.objects.exclude(input_path=""), Permission.USE)
    project = projects.filter(pk=number_in(token.removeprefix(PROJECT))).first()
    if project and token.startswith(PROJECT):
        source = load_row(project).input
        with try_settings.open_location(source.location, user) as store:
            files = without_filtered(
                try_settings.matching_files(store, source, try_settings.macros_for(project)), source.filters
            )
        if files:
            location, path = source.location, _at_fault(project, [file.path for file in files]) or files[-1].path
        else:
            location, path = _last_moved(project) or (source.location, "")
        with try_settings.open_location(location, user) as store, tempfile.TemporaryDirectory() as scratch:
            if not (path and store.stat(path)):
                raise DataError(f"No file matches {source.path} now. Upload a sample instead.")
            with store.fetch(path, Path(scratch)) as local:
                audit.record_look(f"the file {path}, as a sample", project)
                yield Source(local, path, envelope=envelope_for(project))
    elif sample := uploaded(token, user):
        yield sample
    else:
        raise DataError("Upload a sample file. One is kept for a day.")


@contextlib.contextmanager
def posted(request: HttpRequest, row: Layout, layout: Mapping[str, object] | None = None) -> Iterator[Source]:
    """The sample of a layout's page, with the password on that page. Who may not set one gets the stored one.

    `layout` has the page's settings, where it has sent those and not its form.
    """
    user, prefix = user_of(request), request.POST.get("_prefix", "")
    password = row.options.get("password", "")
    if may(user, Permission.SET_PRIVILEGED_KEYS, row):
        password = request.POST.get(Group.name_within(prefix, "password")) or str((layout or {}).get("password") or "")
    with opened(request.POST.get("_sample", ""), user) as source:
        yield with_password(source, password)


def with_password(source: Source, password: str | None) -> Source:
    return dataclasses.replace(source, password=Secrets().fill(password)) if password else source


def envelope_for(project: Project) -> Envelope | None:
    """What opens the files of a project, as it is stored."""
    if not project.pk:
        return None
    snapshot = load_snapshot(project.process.snapshot_id)
    return envelope_of(snapshot, snapshot.process.project(project.name).input)


def remember(request: HttpRequest, layout: Layout, token: str) -> None:
    """Has the layout's page offer an upload again, for as long as that is kept."""
    user = user_of(request)
    if uploaded(token, user):
        kept = {pk: each for pk, each in request.session.get(REMEMBERED, {}).items() if uploaded(each, user)}
        request.session[REMEMBERED] = kept | {str(layout.pk): token}


def remembered(request: HttpRequest, layout: Layout) -> str:
    """The token of the upload on which this user last tried the layout, or an empty text."""
    return str(request.session.get(REMEMBERED, {}).get(str(layout.pk), ""))


def is_newer_than_runs(sample: Source, layout: Layout) -> bool:
    """Whether no process has run with the layout since the upload. After a run, its files matter more."""
    uploaded_at = datetime.fromtimestamp(sample.path.stat().st_mtime, UTC)
    return not Run.objects.filter(process__projects__layout=layout, created_at__gt=uploaded_at).exists()


def _at_fault(project: Project, paths: list[str]) -> str | None:
    """The one of these paths on which the last run failed, if it did."""
    last_run = project.process.runs.first()
    stopped = Job.objects.filter(run=last_run, project=project.name, state__in=FAILED_JOBS) if last_run else ()
    return next((job.item_at_fault for job in stopped[:20] if job.item_at_fault in paths), None)


def _last_moved(project: Project) -> tuple[str, str] | None:
    """The location and path to which the project last moved an input.

    An inbox is mostly empty, since each file is moved on when it has been read.
    """
    names = [action.name for action in load_row(project).after if action.move == "input"]
    runs = list(project.process.runs.values_list("pk", flat=True)[:RUNS_LOOKED_AT])
    moves = Delivery.objects.filter(run_number__in=runs, project=project.name, moment="after", name__in=names)
    for result in moves.order_by("-pk").values_list("result", flat=True)[:RUNS_LOOKED_AT]:
        for file in result.get("files", [])[-1:]:
            if Location.objects.filter(name=file["location"]).exists():
                return file["location"], file["path"]
    return None
