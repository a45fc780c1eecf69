"""A layout's page, with its proposal and its preview."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse, JsonResponse

from exports.common.errors import AutomatorError
from processes.admin.access import require, user_of
from processes.admin.definitions import samples
from processes.admin.definitions.base import DefinitionAdmin, Place
from processes.admin.definitions.forms import form_for
from processes.admin.definitions.forms.layout_specs import LAYOUT_PAGE
from processes.admin.definitions.pages import WRITE, fragment, url_of
from processes.admin.definitions.previews import preview_of
from processes.admin.definitions.projects import crumbs_to, place_of_project
from processes.definitions.shapes import NamedLayout
from processes.extract import layout as shapes
from processes.models import Layout, Project
from processes.permissions import Permission, visible


@admin.register(Layout)
class LayoutAdmin(DefinitionAdmin[Layout]):
    pages = {"sample": ("sample/", WRITE), "preview": ("preview/", WRITE)}
    spec = LAYOUT_PAGE
    form_template = "layout"
    list_display = ("name", "kind", "field_count", "project_count")
    list_filter = ("record_type",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Layout]:
        readers = visible(request.user, Project.objects.filter(layout=OuterRef("pk"))).order_by()
        size = readers.values("layout").annotate(size=Count("pk")).values("size")
        counts = {"field_total": Count("fields"), "project_total": Coalesce(Subquery(size), 0)}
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

    def page_context(self, request: HttpRequest, row: Layout) -> dict[str, object]:
        projects = visible(request.user, Project.objects.exclude(input_path=""))
        readers = projects.filter(layout=row).select_related("process")[:50] if row.pk else ()
        choices = {f"{samples.PROJECT}{each.pk}": f"{each.input_path} ({each.process})" for each in readers}
        token = request.POST.get("_sample", "")
        if sample := samples.uploaded(token, user_of(request)):
            choices[token] = sample.name
        context: dict[str, object] = {"samples": choices, "sample": token}
        if _is_own(row):
            project = row.projects.get()
            context |= {
                "title": f"Layout of {project}",
                "crumbs": crumbs_to(project.process, project),
                "may_delete": False,
            }
        return context

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: object = None
    ) -> HttpResponse:
        """The usual form or, after Propose, one that is filled in from the sample and not yet saved."""
        if "_propose" not in request.POST:
            return super().changeform_view(request, object_id)
        require(request, Permission.CHANGE, Layout)
        row = self.stored_row(request, object_id) if object_id else Layout()
        token, version = request.POST.get("_sample", ""), request.POST.get("_version", "")
        try:
            data, notes = samples.propose(token, request.FILES.get("_copybook"), user_of(request))
        except AutomatorError as error:
            form = self.form_of(request, row, self.data_of(row), is_posted=True)
            return self.form_page(request, row, form, version, proposal_error=str(error))
        name = {} if _is_own(row) else {"name": request.POST.get("name", "")}
        form = self.form_of(request, row, name | data, is_posted=False)
        return self.form_page(request, row, form, version, is_proposal=True, notes=notes)

    def sample_view(self, request: HttpRequest) -> HttpResponse:
        """Keeps an uploaded sample, and answers with its token."""
        require(request, Permission.CHANGE, Layout)
        upload = request.FILES.get("sample")
        try:
            if upload is None:
                raise AutomatorError("Choose a file.")
            return JsonResponse({"token": samples.keep(upload, user_of(request)), "name": upload.name})
        except AutomatorError as error:
            return JsonResponse({"error": str(error)})

    def preview_view(self, request: HttpRequest) -> HttpResponse:
        """Reads the sample with the layout as it is on the page."""
        require(request, Permission.CHANGE, Layout)
        row = self.stored_row(request, request.POST["_row"]) if request.POST.get("_row") else Layout()
        stored = self.data_of(row) or {}
        stored.pop("name", None)
        form = form_for(shapes.Layout, stored, request.POST, user_of(request), name=request.POST.get("_prefix", ""))
        try:
            with samples.opened(request.POST.get("_sample", ""), user_of(request)) as source:
                return fragment("preview", **preview_of(form, source))
        except AutomatorError as error:
            return fragment("preview", error=str(error))


def _is_own(row: Layout) -> bool:
    """Whether the layout is written in one project, and so has no name."""
    return bool(row.pk and not row.name)
