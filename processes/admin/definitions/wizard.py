"""From a sample file to a process: upload, confirm the columns, choose where the rows go and when."""

import dataclasses
import functools
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import slugify

from exports.common.errors import AutomatorError, SettingError
from exports.common.rows import KEYED_MODES
from exports.common.shapes import dump, load, setting
from exports.models import Location
from processes.admin.access import user_of
from processes.admin.definitions import designing, proposals, samples, try_settings
from processes.admin.definitions.forms import Group, form_for
from processes.admin.definitions.forms.layout_specs import PROPOSED_LAYOUT
from processes.admin.definitions.forms.spec import FormSpec, Part, When
from processes.admin.definitions.forms.values import first_team_of
from processes.admin.definitions.pages import Pages, url_of
from processes.admin.definitions.previews import NEEDS_COPYBOOK, asks_for_encoding, needs_copybook, preview_of
from processes.admin.definitions.proposals import Proposal
from processes.admin.definitions.sample_names import is_monthly, lasting_words, pattern_for_next
from processes.admin.zones import zone_of_reader
from processes.definitions import records
from processes.definitions.editing import editing
from processes.definitions.places import root_of
from processes.definitions.records import load_row
from processes.definitions.reserved import refuse_program
from processes.definitions.shapes import ExportDef, ProcessDef, ScheduleDef
from processes.definitions.shapes.rules import DEFAULT
from processes.extract.access.record_type import ACCESS
from processes.extract.contract import Source
from processes.extract.layout import Layout, found_layout
from processes.lifecycle.starting import start_run
from processes.macros.naming import macros_in
from processes.matching.patterns import pattern_for
from processes.models import Process

if TYPE_CHECKING:
    from processes.pipeline.preview import Preview

TITLE = "New process from a sample file"
# Gives each job a file of its own. The page's script takes it out where rows are to go into one file.
OWN_FILE = "_&[yyyy]&[mm]&[dd]_&[job]"
BY_HAND = "Set `record_width` so that the records line up, then add each column as the sender describes it."


@dataclass(frozen=True, kw_only=True)
class Start:
    """The settings that the wizard asks for."""

    layout: Layout = setting(help="How the file becomes rows.")
    export: ExportDef = setting(help="Where the rows go.")
    name: str = setting(label="Name of the process", help="What pages, commands and the API call it.")
    team: str | None = setting(None, help="The team that it belongs to. No other team sees it.")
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
        Part("Files and schedule", ("name", "team", "path", "location", "archive", "starts", "schedule")),
    ),
    when={"schedule": When("starts", ("schedule",))},
    required=("schedule",),
    controls={"layout": functools.partial(Group, shape=Layout, spec=PROPOSED_LAYOUT)},
)
# Where each part of the process is on this form.
PLACES: dict[tuple[str | int, ...], str] = {
    ("name",): "name",
    ("team",): "team",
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
    if "sample" in request.FILES or "_propose" in request.POST:
        try:
            proposal = _propose_layout(request, token, sample)
        except AutomatorError as error:
            return pages.render(request, "wizard_upload", title=TITLE, error=str(error), sample=token, file=sample.name)
        values = _first_values(sample.name, proposal.layout)
        # The default location is open to all teams.
        team = first_team_of(user_of(request))
        if team and (own := Location.objects.filter(team__name=team).first()):
            values |= {"location": own.name, "export": cast(dict[str, str], values["export"]) | {"location": own.name}}
        if zone := zone_of_reader(request):
            values["schedule"] = {"cron": "0 6 * * 1-5", "timezone": zone.key}
        form = form_for(Start, values, None, user_of(request), spec=SPEC)
        notes, carried = proposal.notes, proposal.carried
    else:
        form = form_for(Start, {}, request.POST, user_of(request), spec=SPEC)
        notes, carried = [], request.POST.get("_proposal", "")
        form.check()
        if not any(form.faulty()):
            _check_destination(form)
        if "_run" in request.POST and not any(form.faulty()):
            _check_readable(form, sample)
        if not any(form.faulty()) and (row := _create(request, form, sample)):
            if layout := row.projects.get().layout:
                samples.remember(request, layout, token)
            return _first_run(request, row, load(Start, form.value), sample)
    context = {"form": form, "faults": list(form.faulty()), "sample": token, "notes": notes, "carried": carried}
    context |= designing.page_context(designing.posted_design(request.POST))
    return pages.render(request, "wizard", title=TITLE, own_file=OWN_FILE, is_editable=True, **context)


def _propose_layout(request: HttpRequest, token: str, sample: Source) -> Proposal:
    """Proposes from the copybook or the sample. Raises only where a copybook, or another, is the way on."""
    if copybook := request.FILES.get("copybook"):
        return proposals.from_copybook(copybook, token, user_of(request))
    if request.POST.get("_propose") == "by_hand":
        mainframe = {"record_type": "fixed_width_binary", "encoding": "cp037"}
        return Proposal(mainframe, [BY_HAND], untouched={})
    found, is_mainframe, is_undecoded = dump(found_layout()), False, False
    try:
        is_mainframe, is_undecoded = needs_copybook(sample), asks_for_encoding(sample)
        return proposals.from_sample(sample, found, found)
    except AutomatorError as error:
        if is_mainframe:
            raise AutomatorError(NEEDS_COPYBOOK) from None
        if sample.name.lower().endswith(ACCESS.extensions):
            # The preview asks for the table, and the proposal follows.
            return Proposal({"record_type": ACCESS.name}, untouched={"record_type": ACCESS.name})
        # The preview asks for the encoding, and the proposal follows.
        return Proposal(found, [] if is_undecoded else [f"No columns could be proposed. {error}"], untouched=found)


def _first_values(file_name: str, layout: dict[str, object]) -> dict[str, object]:
    """The form's first values, made from the sample's name."""
    pattern = pattern_for_next(file_name)
    name = base = slugify(" ".join(lasting_words(pattern)))[:60].strip("-") or "process"
    number = 1
    while Process.objects.filter(name=name).exists():
        number += 1
        name = f"{base}-{number}"
    return {
        "layout": layout,
        "export": {"path": f"out/{name}{OWN_FILE}.xlsx"},
        "name": name,
        "path": f"inbox/{name}/{pattern}",
        "archive": f"archive/{name}/&[yyyy]/",
        # A daily schedule would fail on each day without a file.
        "starts": "monitor" if is_monthly(file_name) else "schedule",
    }


def _check_destination(form: Group) -> None:
    export = load(ExportDef, form.value["export"])
    if export.mode in ("append", *KEYED_MODES) and macros_in(export.destination) & {"job", "run"}:
        reason = "Take &[job] and &[run] out of the name. With them, each run starts anew and finds no earlier rows."
        form.report(SettingError(reason, "export", "path" if export.path else "table"))


def _check_readable(form: Group, sample: Source) -> None:
    shown = preview_of(form.group("layout"), samples.with_password(sample, form.value["layout"].get("password")))
    if "error" in shown or cast("Preview", shown["result"]).rejected:
        form.report(SettingError("The sample cannot be run yet. The preview says why.", "layout"))


def _create(request: HttpRequest, form: Group, sample: Source) -> Process | None:
    """Saves the form as a process. If that is refused, it puts the error on the form and gives None."""
    given, starts = form.value, form.children["starts"].typed
    project = {
        "input": {"path": given["path"], "location": given.get("location")},
        "layout": given["layout"],
        "checks": dump(designing.checks_for_new_project(request.POST, sample, given["layout"])),
        "exports": [given["export"]],
        "after": [{"move": "input", "to": given["archive"]}] if given.get("archive") else [],
    }
    data = {"name": given["name"], "team": given.get("team"), "monitoring": starts == "monitor", "projects": [project]}
    if starts == "schedule":
        data |= {"schedules": [given["schedule"]], "prerequisite_retry": {"every": "5m", "for": "2h"}}
    row = Process()
    try:
        with editing(user_of(request), "From a sample file") as edit:
            if Process.objects.filter(name=given["name"]).exists():
                raise SettingError("Another process has this name.", "name")
            edit.save(row, load(ProcessDef, data))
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
