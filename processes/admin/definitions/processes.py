"""The list of processes, and a process's page with its buttons."""

import itertools
from collections.abc import Mapping
from typing import Any

from django.contrib import admin, messages
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html, format_html_join
from django.utils.http import content_disposition_header

from exports.common.counting import counted
from exports.common.errors import SettingError
from exports.common.shapes import load
from exports.common.yaml_text import format_yaml
from processes import audit
from processes.admin.access import require, user_of
from processes.admin.definitions import bulk, starting, wizard
from processes.admin.definitions.base import DefinitionAdmin
from processes.admin.definitions.date_calendar import calendar_of
from processes.admin.definitions.filters import LastRunFilter, QueueFilter, TitledFilter, TriggerFilter
from processes.admin.definitions.forms import Group
from processes.admin.definitions.labels import error_text
from processes.admin.definitions.pages import BOTH, READ, WRITE, fragment, url_of
from processes.definitions.editing import editing
from processes.definitions.files import dump_data
from processes.definitions.records import stored_data
from processes.definitions.secrets.hiding import without_private_keys
from processes.definitions.shapes import ProcessDef
from processes.definitions.shapes.rules import NAME_LENGTH
from processes.definitions.snapshots import load_snapshot
from processes.macros.naming import file_name_text
from processes.models import Notice, Process, Project, Run, Schedule, Status
from processes.operations.backfills import cancel_backfill
from processes.operations.process_states import overview
from processes.operations.reports import Explainer
from processes.operations.shown_states import run_states
from processes.operations.trying_prerequisites import try_prerequisites
from processes.permissions import Permission, may, visible
from processes.templatetags.display import NOTHING, badge, when
from processes.templatetags.timing import next_times
from processes.timing.cron import zone_of
from processes.timing.timetable import describe_slots


@admin.register(Process)
class ProcessAdmin(DefinitionAdmin[Process]):
    pages = {
        "from_sample": ("from-sample/", BOTH),
        "bulk_edit": ("bulk-edit/", WRITE),
        "times": ("times/", READ),
        "run": ("<int:pk>/run/", BOTH),
        "backfill": ("<int:pk>/backfill/", BOTH),
        "cancel_backfill": ("<int:pk>/backfill/cancel/", WRITE),
        "test_prerequisites": ("<int:pk>/test-prerequisites/", WRITE),
        "duplicate": ("<int:pk>/duplicate/", WRITE),
        "download": ("<int:pk>/download/", READ),
    }
    form_template = "process"
    list_display = ("name", "state", "starts", "last_run", "next_run", "behaviour")
    list_filter = (
        LastRunFilter,
        TriggerFilter,
        ("export_behavior", TitledFilter),
        "job_priority",
        ("queue", QueueFilter),
    )
    search_fields = (
        "name",
        "description",
        "projects__input_path",
        "projects__exports__path",
        "projects__exports__table",
    )
    search_help_text = "By name, description, input or destination."
    actions = ["bulk_edit", "delete_selected"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Process]:
        last = Run.objects.filter(process=OuterRef("pk")).order_by("-id")
        slots = Schedule.objects.filter(process=OuterRef("pk")).exclude(next_slot=None).order_by("next_slot")
        latest = {"last_id": "pk", "last_state": "state", "last_at": "created_at"}
        found = super().get_queryset(request).prefetch_related("schedules__calendar")
        found = found.annotate(**{name: Subquery(last.values(column)[:1]) for name, column in latest.items()})
        return found.annotate(next_slot=Subquery(slots.values("next_slot")[:1]))

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        """Gives the processes on the page, and their last runs, the states that the board shows."""
        listed = super().get_changelist_instance(request)
        last_runs = Run.objects.filter(pk__in=[row.last_id for row in listed.result_list])
        shown = run_states(list(last_runs.defer("progress")))
        states = overview(request.user, Explainer()).badges
        for row in listed.result_list:
            row.shown_state = states.get(row.pk, "idle")
            row.last_state = shown.get(row.last_id, row.last_state)
        return listed

    @admin.display(description="State")
    def state(self, row: Any) -> str:
        return badge(row.shown_state)

    @admin.display(description="Starts")
    def starts(self, row: Process) -> str:
        if not row.enabled:
            return badge("disabled")
        ways = [_in_words(schedule) for schedule in row.schedules.all() if schedule.enabled]
        ways += ["When a file arrives"] * row.monitoring
        return format_html_join("", "<div>{}</div>", [(way,) for way in ways or ["By hand"]])

    @admin.display(description="Last run", ordering="last_id")
    def last_run(self, row: Any) -> str:
        if row.last_id is None:
            return NOTHING
        link = '<a class="nowrap" href="{}">{} {}</a>'
        return format_html(link, url_of(Run(pk=row.last_id)), badge(row.last_state), when(row.last_at))

    @admin.display(description="Next run", ordering="next_slot")
    def next_run(self, row: Any) -> str:
        return when(row.next_slot)

    @admin.display(description="Export behaviour", ordering="export_behavior")
    def behaviour(self, row: Process) -> str:
        return row.get_export_behavior_display()

    def version_of(self, data: Mapping[str, Any] | None) -> str:
        """A digest that takes in only the projects' names, since one may be saved in another window meanwhile."""
        return super().version_of(
            data and dict(data) | {"projects": [each["name"] for each in data.get("projects", ())]}
        )

    def definition_in(self, form: Group) -> ProcessDef:
        """Loads the form's process. A schedule that was named after its cron expression goes on being so."""
        made_up = {each["name"] for each in form.initial.get("schedules", ()) if each["name"] == each["cron"]}
        schedules = [
            each | {"name": ""} if each.get("name") in made_up else each for each in form.value.get("schedules", ())
        ]
        return load(ProcessDef, form.value | {"schedules": schedules})

    def page_after(self, request: HttpRequest, row: Process) -> str:
        if "_add_project" in request.POST or not (request.POST.get("_row") or row.projects.exists()):
            return f"{url_of(Project, 'add')}?process={row.pk}"
        return super().page_after(request, row)

    def page_context(self, request: HttpRequest, row: Process) -> dict[str, object]:
        if not row.pk:
            return {}
        unsent = Notice.objects.filter(process=row, next_try_at__isnull=False).exclude(error="")
        return {
            "status": Status.objects.filter(process=row).first(),
            "last_run": row.runs.first(),
            "state": overview(request.user, Explainer()).badges.get(row.pk),
            "calendar": calendar_of(row, request.GET.get("month", "")),
            "unsent": visible(request.user, unsent).only("error").first(),
        }

    @admin.action(description="Bulk edit", permissions=["change"])
    def bulk_edit(self, request: HttpRequest, queryset: QuerySet[Process]) -> HttpResponse:
        return bulk.page(self, request, queryset)

    def bulk_edit_view(self, request: HttpRequest) -> HttpResponse:
        return bulk.page(self, request)

    def from_sample_view(self, request: HttpRequest) -> HttpResponse:
        require(request, Permission.ADD, Process)
        return wizard.page(self, request)

    def times_view(self, request: HttpRequest) -> HttpResponse:
        return fragment("times", **next_times(request.GET.dict(), request.user))

    def run_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        return starting.run_page(self, request, self.row_or_404(request, pk, Permission.START_RUN))

    def backfill_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        return starting.backfill_page(self, request, self.row_or_404(request, pk, Permission.START_RUN))

    def cancel_backfill_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        row = self.row_or_404(request, pk, Permission.START_RUN)
        messages.success(request, f"Cancelled {counted(cancel_backfill(row, user_of(request)), 'run')}.")
        return redirect(url_of(row))

    def test_prerequisites_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        row = self.row_or_404(request, pk, Permission.TEST_PREREQUISITES)
        snapshot = load_snapshot(row.snapshot_id)
        results = [(each.name, try_prerequisites(snapshot, row.pk, each)) for each in snapshot.process.projects]
        audit.record_action("Tested the prerequisites of", row)
        return fragment("findings", results=results)

    def duplicate_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        require(request, Permission.ADD, Process)
        original, copy = self.stored_row(request, pk), Process()
        try:
            with editing(user_of(request), f"Duplicate of {original}") as edit:
                stem = f"{original.name[: NAME_LENGTH - 12].strip()}-copy"
                names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
                name = next(name for name in names if not Process.objects.filter(name=name).exists())
                # Left on, it would take the same files and write to the same destinations.
                edit.save(copy, load(ProcessDef, stored_data(original) | {"name": name, "enabled": False}))
                edit.add(copy)
        except SettingError as error:
            messages.error(request, f"No copy was made. {error_text(error)}")
            return redirect(url_of(original))
        messages.success(request, "This is the copy. It is disabled until you tick Enabled.")
        return redirect(url_of(copy))

    def download_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        row = self.row_or_404(request, pk)
        data = dump_data([row.name])
        if not may(request.user, Permission.SEE_PRIVATE_KEYS, row):
            data["processes"] = [without_private_keys(process) for process in data["processes"]]
        audit.record_download("the definition", row)
        response = HttpResponse(format_yaml(data), content_type="application/yaml; charset=utf-8")
        response["Content-Disposition"] = str(content_disposition_header(True, f"{file_name_text(row.name)}.yaml"))
        return response


def _in_words(schedule: Schedule) -> str:
    business_day = schedule.business_day or (schedule.calendar.business_day if schedule.calendar else None)
    return f"{describe_slots(schedule.cron, business_day)} ({zone_of(schedule.timezone).key})"
