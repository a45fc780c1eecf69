"""Every edit, and the way to take one back."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from exports.common.errors import SettingError
from processes.admin.definitions.changes import changes_page
from processes.admin.definitions.labels import error_text
from processes.admin.definitions.pages import WRITE, Pages, number_in, permit, url_of
from processes.definitions.records import SECTIONS
from processes.definitions.undo import undo
from processes.models import Change, Revision
from processes.templatetags.display import when


class SectionFilter(admin.SimpleListFilter):
    title = "kind"
    parameter_name = "kind"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(section, section.capitalize()) for section in reversed(SECTIONS)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        wanted = Change.objects.filter(section=self.value() or "").values("revision")
        return queryset.filter(pk__in=wanted) if self.value() else queryset


@admin.register(Revision)
class RevisionAdmin(Pages):
    pages = {"undo": ("<int:pk>/undo/", WRITE)}
    list_display = ("what", "made_at", "who", "how")
    list_filter = (SectionFilter,)
    search_fields = ("changes__name", "author", "source")
    search_help_text = "By the name of a definition or a user."
    change_list_template = "admin/definitions/revisions.html"
    show_facets = admin.ShowFacets.NEVER
    actions = None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Revision]:
        changes = Change.objects.filter(revision=OuterRef("pk"))
        size = changes.order_by().values("revision").annotate(size=Count("pk")).values("size")
        first = changes.order_by("-id").values("name")[:1]
        return super().get_queryset(request).annotate(size=Subquery(size), first_name=Subquery(first))

    @admin.display(description="Changed")
    def what(self, revision: Any) -> str:
        return f"{revision.first_name} and {revision.size - 1:,} more" if revision.size > 1 else revision.first_name

    @admin.display(description="When", ordering="id")
    def made_at(self, revision: Revision) -> str:
        return when(revision.at)

    @admin.display(description="Who", ordering="author")
    def who(self, revision: Revision) -> str:
        return revision.author or "A command on the server"

    @admin.display(description="How", ordering="source")
    def how(self, revision: Revision) -> str:
        return revision.source

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        permit(bool(object_id) and request.method != "POST" and self.has_view_permission(request))
        revision = get_object_or_404(Revision, pk=number_in(object_id))
        return self.render(
            request,
            "revision",
            title=str(revision),
            crumbs=[("History", url_of(Revision, "changelist"))],
            revision=revision,
            may_undo=_may_undo(request.user, revision),
            **changes_page(request, revision.changes.all(), per_page=100),
        )

    def undo_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        revision = get_object_or_404(Revision, pk=number_in(pk))
        permit(_may_undo(request.user, revision))
        try:
            reversal = undo(revision, request.user)
        except SettingError as error:
            messages.error(request, f"Nothing was undone. {error_text(error)}")
            return redirect(url_of(revision))
        if reversal:
            messages.success(request, f"{revision} is undone.")
        else:
            messages.info(request, "Everything is already as it was before this revision.")
        return redirect(url_of(reversal or revision))


def _may_undo(user: Any, revision: Revision) -> bool:
    models = [SECTIONS[section]._meta for section in set(revision.changes.values_list("section", flat=True))]
    return all(user.has_perm(f"{model.app_label}.change_{model.model_name}") for model in models)
