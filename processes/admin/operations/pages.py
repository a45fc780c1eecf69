"""What these pages share: their frame, their guard, and their paging."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import URLPattern, path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from processes.operations.paging import Cursor, page_of
from processes.permissions import Permission, may, refusal

T = TypeVar("T")
M = TypeVar("M", bound=Model)
View = Callable[..., HttpResponseBase]
LIST_SIZE = 50


class PagesAdmin(admin.ModelAdmin):
    """A model's admin that has its own pages in place of Django's forms, under Django's usual names."""

    pages: Sequence[tuple[str, View, str]] = ()

    def get_urls(self) -> list[URLPattern]:
        prefix = f"{self.opts.app_label}_{self.opts.model_name}"
        guarded = self.admin_site.admin_view
        return [path(route, guarded(view), name=f"{prefix}_{name}") for route, view, name in self.pages]


def render_page(request: HttpRequest, template: str, title: str, **context: object) -> HttpResponse:
    """Renders a template inside the site's frame."""
    return render(request, f"admin/{template}.html", admin.site.each_context(request) | {"title": title} | context)


def action_for(permission: Permission, model: type[Model] | None = None) -> Callable[[View], View]:
    """Guards a view that changes something: it takes only POST, from a user with the permission."""

    def guard(view: View) -> View:
        @functools.wraps(view)
        def guarded(request: HttpRequest, **arguments: object) -> HttpResponseBase:
            if not may(request.user, permission, model):
                raise PermissionDenied(refusal(permission, model))
            return require_POST(view)(request, **arguments)

        return guarded

    return guard


def redirect_back(request: HttpRequest) -> HttpResponse:
    """Redirects to the page whose button was pressed."""
    target = request.POST.get("next", "")
    is_own = target.startswith("/") and url_has_allowed_host_and_scheme(target, None)
    return HttpResponseRedirect(target if is_own else reverse("admin:index"))


def whole_number(text: str | None) -> int | None:
    """The number that a request's text spells, if it fits a database's integer."""
    return int(text) if text and text.isdecimal() and len(text) < 19 else None


def chosen_ids(request: HttpRequest) -> list[int]:
    return [number for text in request.POST.getlist("id") if (number := whole_number(text))]


@dataclass(frozen=True)
class Pager(Generic[T]):
    """One page of a list, with the links to its neighbours."""

    rows: list[T]
    previous_url: str = ""
    next_url: str = ""
    place: str = ""


def keyset_pager(
    request: HttpRequest,
    matching: QuerySet[M],
    size: int,
    *,
    name: str = "",
    order: str = "-id",
    rows: QuerySet[M] | None = None,
) -> Pager[M]:
    """The page of a long list that the request asks for. `name` tells apart the lists of one page."""
    before, after = f"{name}before", f"{name}after"
    read: Callable[[str | None], Cursor] = whole_number if order.endswith("id") else lambda text: text or None
    cursors = {"before": read(request.GET.get(before)), "after": read(request.GET.get(after))}
    page = page_of(matching, size, order=order, **cursors, rows=rows)
    return Pager(
        page.rows,
        query_with(request, **{before: page.before, after: None}) if page.before is not None else "",
        query_with(request, **{after: page.after, before: None}) if page.after is not None else "",
    )


def numbered_pager(request: HttpRequest, items: Sequence[T], size: int, name: str = "page") -> Pager[T]:
    """The page of a list in memory that the request asks for, by its number."""
    page = Paginator(items, size).get_page(request.GET.get(name))
    return Pager(
        list(page),
        query_with(request, **{name: page.number - 1}) if page.has_previous() else "",
        query_with(request, **{name: page.number + 1}) if page.has_next() else "",
        f"{page.start_index():,} to {page.end_index():,} of {len(items):,}",
    )


def query_with(request: HttpRequest, **changes: object) -> str:
    """The request's query string with these changes. None removes a key."""
    query = request.GET.copy()
    for key, value in changes.items():
        query.setlist(key, [] if value is None else [str(value)])
    return f"?{query.urlencode()}"
