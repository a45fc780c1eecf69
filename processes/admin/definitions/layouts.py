"""A layout's page, with its proposal and its preview."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse

from exports.common.errors import AutomatorError
from processes.admin.definitions import samples
from processes.admin.definitions.base import DefinitionAdmin, Place
from processes.admin.definitions.forms import form_for
from processes.admin.definitions.forms.layout_specs import LAYOUT_PAGE
from processes.admin.definitions.pages import WRITE, fragment, permit, url_of
from processes.admin.definitions.previews import preview_of
from processes.admin.definitions.projects import crumbs_to, place_of_project
from processes.definitions.shapes import NamedLayout
from processes.extract import layout as shapes
from processes.models import Layout


@admin.register(Layout)
class LayoutAdmin(DefinitionAdmin):
    pages = {"sample": ("sample/", WRITE), "preview": ("preview/", WRITE)}
    spec = LAYOUT_PAGE
    form_template = "layout"
    list_display = ("name", "kind", "field_count", "project_count")
    list_filter = ("record_type",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Layout]:
        counts = {"field_total": Count("fields", distinct=True), "project_total": Count("projects", distinct=True)}
        return super().get_queryset(request).exclude(name=None).annotate(**counts)

    @admin.display(description="Record type", ordering="record_type")
    def kind(self, row: Layout) -> str:
        return row.get_record_type_display() or "By the file's extension"

    @admin.display(description="Fields", ordering="field_total")
    def field_count(self, row: Any) -> int:
        return row.field_total

    @admin.display(description="Projects", ordering="project_total")
    def project_count(self, row: Any) -> int:
        return row.project_total

    def shape_of(self, row: Layout) -> type:
        return shapes.Layout if _is_own(row) else NamedLayout

    def place_of(self, row: Layout) -> Place:
        return (*place_of_project(row.projects.get()), "layout") if _is_own(row) else super().place_of(row)

    def page_after(self, request: HttpRequest, row: Layout) -> str:
        return url_of(row.projects.get()) if _is_own(row) else super().page_after(request, row)

    def page_context(self, request: HttpRequest, row: Layout) -> dict[str, Any]:
        readers = row.projects.exclude(input_path="").select_related("process")[:50] if row.pk else ()
        choices = {f"{samples.PROJECT}{each.pk}": f"{each.input_path} ({each.process})" for each in readers}
        token = request.POST.get("_sample", "")
        if sample := samples.uploaded(token, request.user):
            choices[token] = sample.name
        context: dict[str, Any] = {"samples": choices, "sample": token}
        if _is_own(row):
            project = row.projects.get()
            context |= {
                "title": f"Layout of {project}",
                "crumbs": crumbs_to(project.process, project),
                "may_delete": False,
            }
        return context

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        if "_propose" not in request.POST:
            return super().changeform_view(request, object_id)
        permit(self.has_change_permission(request))
        row = self.stored_row(object_id) if object_id else Layout()
        token, version = request.POST.get("_sample", ""), request.POST.get("_version", "")
        try:
            data, notes = samples.propose(token, request.FILES.get("_copybook"), request.user)
        except AutomatorError as error:
            form = self.form_of(request, row, self.data_of(row), is_posted=True)
            return self.form_page(request, row, form, version, proposal_error=str(error))
        name = {} if _is_own(row) else {"name": request.POST.get("name", "")}
        form = self.form_of(request, row, name | data, is_posted=False)
        return self.form_page(request, row, form, version, is_proposal=True, notes=notes)

    def sample_view(self, request: HttpRequest) -> HttpResponse:
        permit(self.has_change_permission(request))
        upload: Any = request.FILES.get("sample")
        try:
            if upload is None:
                raise AutomatorError("Choose a file.")
            return JsonResponse({"token": samples.keep(upload, request.user), "name": upload.name})
        except AutomatorError as error:
            return JsonResponse({"error": str(error)})

    def preview_view(self, request: HttpRequest) -> HttpResponse:
        permit(self.has_change_permission(request))
        stored = self.data_of(self.stored_row(request.POST["_row"])) if request.POST.get("_row") else {}
        stored.pop("name", None)
        form = form_for(shapes.Layout, stored, request.POST, request.user, name=request.POST.get("_prefix", ""))
        try:
            with samples.opened(request.POST.get("_sample", ""), request.user) as source:
                return fragment("preview", **preview_of(form, source))
        except AutomatorError as error:
            return fragment("preview", error=str(error))


def _is_own(row: Layout) -> bool:
    return bool(row.pk and not row.name)
