"""From a sample file to a process: upload, confirm the columns, choose where the rows go and when."""

import dataclasses
import functools
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import slugify

from exports.common.errors import AutomatorError, SettingError
from exports.common.shapes import load, setting
from exports.models import Location
from processes.admin.access import user_of
from processes.admin.definitions import samples, try_settings
from processes.admin.definitions.forms import Group, form_for
from processes.admin.definitions.forms.layout_specs import PROPOSED_LAYOUT
from processes.admin.definitions.forms.spec import FormSpec, Part, When
from processes.admin.definitions.pages import Pages, url_of
from processes.admin.definitions.previews import preview_of
from processes.admin.zones import zone_of_reader
from processes.definitions import records
from processes.definitions.editing import editing, load_row
from processes.definitions.places import root_of
from processes.definitions.reserved import refuse_program
from processes.definitions.shapes import ExportDef, ProcessDef, ScheduleDef
from processes.definitions.shapes.rules import DEFAULT
from processes.extract.contract import Source
from processes.extract.layout import Layout
from processes.lifecycle.starting import start_run
from processes.matching.patterns import pattern_for
from processes.models import Process

TITLE = "New process from a sample file"


@dataclass(frozen=True, kw_only=True)
class Start:
    """The settings that the wizard asks for."""

    layout: Layout = setting(help="How the file becomes rows.")
    export: ExportDef = setting(help="Where the rows go.")
    name: str = setting(label="Name of the process", help="What pages, commands and the API call it.")
    path: str = setting(label="Files", help="Where such files will arrive; * stands for the part that changes.")
    location: str = setting(DEFAULT, help="The location that holds them.")
    archive: str = setting("", label="Then move them to", help="If empty, they stay, and each run reads them again.")
    starts: Literal["schedule", "monitor", "hand"] = setting("schedule", label="Run", help="What starts the process.")
    schedule: ScheduleDef | None = setting(None, help="When it runs.")


SPEC = FormSpec(
    style="steps",
    parts=(
        Part("Columns", ("layout",)),
        Part("Destination", ("export",)),
        Part("Files and schedule", ("name", "path", "location", "archive", "starts", "schedule")),
    ),
    when={"schedule": When("starts", ("schedule",))},
    required=("schedule",),
    controls={"layout": functools.partial(Group, shape=Layout, spec=PROPOSED_LAYOUT)},
)
# Where each part of the process is on this form.
PLACES: dict[tuple[str | int, ...], str] = {
    ("name",): "name",
    ("schedules", 0): "schedule",
    ("projects", 0, "layout"): "layout",
    ("projects", 0, "exports", 0): "export",
    ("projects", 0, "input", "location"): "location",
    ("projects", 0, "input"): "path",
    ("projects", 0, "after", 0): "archive",
}


def page(pages: Pages, request: HttpRequest) -> HttpResponse:
    """Asks for a sample, then shows the proposed settings, then creates the process."""
    token = request.POST.get("_sample", "")
    try:
        if (upload := request.FILES.get("sample")) is not None:
            token = samples.keep(upload, user_of(request))
        sample = samples.uploaded(token, user_of(request))
        if sample is None and request.method == "POST":
            raise AutomatorError("Choose a sample file.")
    except AutomatorError as error:
        return pages.render(request, "wizard_upload", title=TITLE, error=str(error))
    if sample is None:
        return pages.render(request, "wizard_upload", title=TITLE)
    notes: list[str] = []
    if "sample" in request.FILES:
        try:
            layout, notes = samples.propose(token, request.FILES.get("copybook"), user_of(request))
        except AutomatorError as error:
            layout, notes = {"num_header_lines": "auto"}, [f"No columns could be proposed. {error}"]
        proposal = _proposal(sample.name, layout)
        if zone := zone_of_reader(request):
            proposal["schedule"] = {"cron": "0 6 * * 1-5", "timezone": zone.key}
        form = form_for(Start, proposal, None, user_of(request), spec=SPEC)
    else:
        form = form_for(Start, {}, request.POST, user_of(request), spec=SPEC)
        form.check()
        if "_run" in request.POST and not any(form.faulty()):
            _check_readable(form, sample)
        if not any(form.faulty()) and (row := _create(request, form)):
            return _first_run(request, row, load(Start, form.value), sample)
    context = {"form": form, "faults": list(form.faulty()), "sample": token, "notes": notes, "is_editable": True}
    return pages.render(request, "wizard", title=TITLE, **context)


def _proposal(file_name: str, layout: dict[str, object]) -> dict[str, object]:
    """The form's first values, made from the sample's name."""
    stem, ending = re.fullmatch(r"(.*?)((?:\.\w{1,8})?(?:\.gz)?)", file_name, re.DOTALL).groups()  # type: ignore[union-attr]
    # Digits are what changes from one day's file to the next.
    pattern = re.sub(r"(?:[0-9][-_. 0-9]*[0-9]|[0-9]|[*?\[\]&])+", "*", stem)
    name = base = slugify(pattern.replace("*", " ").replace("_", " "))[:60].strip("-") or "process"
    number = 1
    while Process.objects.filter(name=name).exists():
        number += 1
        name = f"{base}-{number}"
    return {
        "layout": layout,
        "export": {"path": f"out/{name}_&[yyyy]&[mm]&[dd]_&[job].xlsx"},
        "name": name,
        "path": f"inbox/{name}/{pattern}{ending}",
        "archive": f"archive/{name}/&[yyyy]/",
    }


def _check_readable(form: Group, sample: Source) -> None:
    if "error" in preview_of(form.group("layout"), sample):
        form.report(SettingError("The sample cannot be run yet. The preview says why.", "layout"))


def _create(request: HttpRequest, form: Group) -> Process | None:
    """Saves the form as a process. If that is refused, it puts the error on the form and gives None."""
    given, starts = form.value, form.children["starts"].typed
    project = {
        "input": {"path": given["path"], "location": given.get("location")},
        "layout": given["layout"],
        "exports": [given["export"]],
        "after": [{"move": "input", "to": given["archive"]}] if given.get("archive") else [],
    }
    data = {"name": given["name"], "monitoring": starts == "monitor", "projects": [project]}
    if starts == "schedule":
        data |= {"schedules": [given["schedule"]], "prerequisite_retry": {"every": "5m", "for": "2h"}}
    row = Process()
    try:
        with editing(user_of(request), "From a sample file") as edit:
            if Process.objects.filter(name=given["name"]).exists():
                raise SettingError("Another process has this name.", "name")
            records.save(row, load(ProcessDef, data))
            edit.add(row)
    except SettingError as error:
        place = error.place[2:] if error.place[:1] == ("processes",) else error.place
        start = next((start for start in PLACES if place[: len(start)] == start), None)
        form.report(SettingError(error.reason, *((PLACES[start], *place[len(start) :]) if start else ())))
        return None
    row.refresh_from_db()
    return row


def _first_run(request: HttpRequest, row: Process, start: Start, sample: Source) -> HttpResponse:
    """Leads to the new process or, if that was asked for, runs it on the sample."""
    root = root_of(load_row(records.named_row(Location, start.location)))
    messages.success(request, f"{row} is ready. It reads {start.path} in {root}.")
    if "_run" not in request.POST:
        return redirect(url_of(row))
    try:
        _copy_to_input(row, start, sample, user_of(request))
    except (AutomatorError, OSError) as error:
        messages.warning(request, f"The sample was not run. {error}")
        return redirect(url_of(row))
    if row.monitoring:
        messages.info(request, "The sample is in its folder, and a run starts in a few seconds.")
        return redirect("admin:index")
    return redirect(url_of(start_run(row, user=user_of(request))))


def _copy_to_input(row: Process, start: Start, sample: Source, user: User) -> None:
    """Copies the sample to where the process looks for its files."""
    macros = dataclasses.replace(try_settings.macros_for(None), process=row.name, project=row.name)
    path = f"{macros.in_path(start.path).rpartition('/')[0]}/{sample.name}".lstrip("/")
    if re.search(r"[*?]", path) or not pattern_for(start.path, "glob", macros).matches(path):
        raise AutomatorError(f"Its name does not match {start.path}.")
    refuse_program(path)
    with try_settings.open_location(start.location, user) as store, tempfile.TemporaryDirectory() as scratch:
        # A file of that name is the real thing, and is run instead.
        if store.stat(path) is None:
            draft = f"{path.removesuffix(sample.name)}.{row.pk}.part"
            with store.create(draft, Path(scratch)) as local:
                shutil.copyfile(sample.path, local)
            store.rename(draft, path)
