"""Projects and their exports."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import BadRequest
from django.db.models import Count, Max, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.html import format_html

from exports.common.errors import AutomatorError, Place
from processes.admin.access import require, user_of, visible_or_404
from processes.admin.definitions import bulk, offered_columns, samples, try_settings, trying
from processes.admin.definitions.base import DefinitionAdmin
from processes.admin.definitions.filters import LocationFilter, ModeFilter, NamedFilter, TitledFilter
from processes.admin.definitions.forms import Group, form_for
from processes.admin.definitions.forms.specs import EXPORT_PAGE
from processes.admin.definitions.pages import BOTH, WRITE, fragment, job_left_for, number_in, url_of
from processes.admin.definitions.revising import named_project
from processes.definitions.editing import Edit
from processes.definitions.records import stored_data
from processes.definitions.renamed_exports import following_exports
from processes.definitions.secrets.hiding import PRIVATE_KEYS
from processes.definitions.shapes import ProjectDef
from processes.models import Export, Process, Project
from processes.permissions import Permission, visible


def place_of_project(project: Project) -> Place:
    order = list(project.process.projects.values_list("pk", flat=True))
    return "processes", project.process.name, "projects", order.index(project.pk)


def crumbs_to(*rows: Process | Project) -> list[tuple[str, str]]:
    """The breadcrumbs from the list of processes down to these rows."""
    return [("Processes", url_of(Process, "changelist")), *((str(row), url_of(row)) for row in rows)]


@admin.register(Project)
class ProjectAdmin(DefinitionAdmin[Project]):
    pages = {
        "try_filter": ("try-filter/", WRITE),
        "try": ("try/", WRITE),
        "columns": ("columns/", WRITE),
        "rehearsal": ("rehearsals/<int:pk>/", BOTH),
    }
    form_template = "project"
    list_display = ("name", "process", "reads", "layout", "export_count")
    list_select_related = ("process", "layout", "input_connection")
    list_filter = (("input_location", LocationFilter), ("input_connection", NamedFilter))
    search_fields = ("name", "process__name", "input_path", "input_query", "input_topic", "layout__name", "handler")
    search_help_text = "By name, process, input or layout."
    ordering = ("process__name", "position")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Project]:
        return super().get_queryset(request).annotate(export_total=Count("exports"))

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Allows no filter by a handler's data, which could spell that out letter by letter."""
        return lookup.partition("__")[0] not in PRIVATE_KEYS and super().lookup_allowed(lookup, value, request)

    @admin.display(description="Input", ordering="input_path")
    def reads(self, row: Project) -> str:
        source = f"{'Topic ' + row.input_topic if row.input_topic else 'A query'} on {row.input_connection}"
        return f"Handler {row.handler}" if row.handler else row.input_path or source

    @admin.display(description="Exports", ordering="export_total")
    def export_count(self, row: Any) -> int:
        return row.export_total

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: object = None) -> HttpResponse:
        if "process" in request.GET:
            return super().add_view(request)
        require(request, Permission.ADD, Project)
        processes = visible(request.user, Process.objects.only("name"), Permission.CHANGE)
        return self.render(request, "pick_process", title="New project", processes=processes)

    def new_row(self, request: HttpRequest) -> Project:
        process = visible_or_404(
            request, Process.objects.all(), number_in(request.GET.get("process")), Permission.CHANGE
        )
        last = process.projects.aggregate(last=Max("position"))["last"]
        return Project(process=process, position=0 if last is None else last + 1)

    def row_of_page(self, request: HttpRequest, object_id: str | None) -> Project:
        project = named_project(request)
        return self.stored_row(request, project.pk) if project else super().row_of_page(request, object_id)

    def siblings_of(self, row: Project) -> QuerySet[Project]:
        return row.process.projects.all()

    def place_of(self, row: Project) -> Place:
        return place_of_project(row)

    def page_context(self, request: HttpRequest, row: Project) -> dict[str, object]:
        return {"crumbs": crumbs_to(row.process), "process": row.process}

    def slips_in(self, row: Project) -> list[str]:
        return offered_columns.slips_in(Project.objects.select_related("process").get(pk=row.pk))

    def page_after(self, request: HttpRequest, row: Project) -> str:
        if "_edit_layout" in request.POST and row.layout:
            return url_of(row.layout)
        return job_left_for(request) or f"{url_of(row.process)}#projects"

    def try_view(self, request: HttpRequest) -> HttpResponse:
        row, form = self._row_and_form(request)
        place = row.process.projects.filter(position__lt=row.position).count()
        changes = trying.unsaved_form(self, request, row, form)
        changes = changes and [each.only(each.snapshot.process.projects[place].name) for each in changes]
        return trying.answer(request, form, changes)

    def rehearsal_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        return trying.rehearsal_page(self, request, pk)

    def columns_view(self, request: HttpRequest) -> HttpResponse:
        """Answers with the columns that the page's expressions can name."""
        (row, form), user = self._row_and_form(request), user_of(request)
        sample = samples.uploaded(request.POST.get("_sample", ""), user)
        return JsonResponse(offered_columns.offered(form, row, user, sample))

    def _row_and_form(self, request: HttpRequest) -> tuple[Project, Group]:
        """The project that a page's script has sent. The address names the process of a new one."""
        require(request, Permission.REHEARSE, Project)
        if not (request.POST.get("_row") or request.GET.get("process")):
            raise BadRequest
        row = self.posted_row(request) if request.POST.get("_row") else self.new_row(request)
        return row, self.form_of(request, row, self.data_of(row), is_posted=True)

    def try_filter_view(self, request: HttpRequest) -> HttpResponse:
        require(request, Permission.CHANGE, Project)
        form = self.posted_form(request)
        try:
            return fragment("filter_result", **try_settings.try_filter(form))
        except AutomatorError as error:
            return fragment("outcome", error=str(error))


@admin.register(Export)
class ExportAdmin(DefinitionAdmin[Export]):
    pages = {"bulk_edit": ("bulk-edit/", WRITE), "columns": ("columns/", WRITE)}
    form_template = "export"
    spec = EXPORT_PAGE
    list_display = ("name", "process", "destination", "mode", "behaviour")
    list_select_related = ("project__process", "location", "connection")
    list_filter = (
        ModeFilter,
        ("connection", NamedFilter),
        ("location", LocationFilter),
        ("project__process__export_behavior", TitledFilter),
    )
    search_fields = ("name", "path", "table", "project__name", "project__process__name")
    search_help_text = "By name, path, table, project or process."
    ordering = ("project__process__name", "project__position", "position")
    actions = ["bulk_edit", "delete_selected"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        """Never, since exports are added on their project's page."""
        return False

    @admin.display(description="Process", ordering="project__process__name")
    def process(self, row: Export) -> str:
        return _with_remark(row.project.process.name, f"Project {row.project}")

    @admin.display(description="Destination", ordering="path")
    def destination(self, row: Export) -> str:
        where = " › ".join(filter(None, [row.path, row.table]))
        return _with_remark(where, f"in {row.connection or row.location}")

    @admin.display(description="If it exists", ordering="if_exists")
    def mode(self, row: Export) -> str:
        return row.get_if_exists_display() or "Overwrite"

    @admin.display(description="Export behaviour", ordering="project__process__export_behavior")
    def behaviour(self, row: Export) -> str:
        return row.project.process.get_export_behavior_display()

    def siblings_of(self, row: Export) -> QuerySet[Export]:
        return row.project.exports.all()

    def write(self, edit: Edit, row: Export, definition: object) -> Place:
        """The project's actions follow the export's new name."""
        names = {each.name: each.name for each in self.siblings_of(row)}
        name, place = row.name, super().write(edit, row, definition)
        if name and row.name and row.name != name:
            for action in row.project.actions.values():
                followed = {key: following_exports(key, each, names | {name: row.name}) for key, each in action.items()}
                row.project.actions.filter(pk=followed.pop("id")).update(**followed)
        return place

    def place_of(self, row: Export) -> Place:
        order = list(row.project.exports.values_list("pk", flat=True))
        return *place_of_project(row.project), "exports", order.index(row.pk)

    def page_context(self, request: HttpRequest, row: Export) -> dict[str, object]:
        return {"crumbs": crumbs_to(row.project.process, row.project)}

    @admin.action(description="Bulk edit", permissions=["change"])
    def bulk_edit(self, request: HttpRequest, queryset: QuerySet[Export]) -> HttpResponse:
        return bulk.page(self, request, queryset)

    def columns_view(self, request: HttpRequest) -> HttpResponse:
        """Answers with the columns that the export's stored project gives it."""
        require(request, Permission.REHEARSE, Export)
        if not request.POST.get("_row"):
            raise BadRequest
        project, user = self.posted_row(request).project, user_of(request)
        form = form_for(ProjectDef, stored_data(project), None, user, row=project)
        return JsonResponse(offered_columns.offered(form, project, user, None))

    def bulk_edit_view(self, request: HttpRequest) -> HttpResponse:
        return bulk.page(self, request)


def _with_remark(text: str, remark: str) -> str:
    return format_html('{}<br><small class="muted">{}</small>', text, remark)
