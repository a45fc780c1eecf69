"""The Try button: a rehearsal of what is on a page, saved or not."""

import contextlib
from collections.abc import Sequence

from django.db.models import Model
from django.http import HttpRequest, HttpResponse

from exports.common.errors import AutomatorError, SettingError
from processes.admin.access import user_of
from processes.admin.definitions import samples
from processes.admin.definitions.base import DefinitionAdmin
from processes.admin.definitions.forms import Group
from processes.admin.definitions.pages import fragment, number_in
from processes.admin.definitions.rehearsal_display import shown
from processes.admin.inquiries import inquiry_or_404, state_of
from processes.definitions.editing import Edit
from processes.definitions.unsaved import Unsaved, unsaved_edit
from processes.models import Job
from processes.models.handler_keys import REHEARSAL
from processes.operations.controls import cancel_job
from processes.operations.inquiries import find_inquiry, start_rehearsal
from processes.permissions import Permission
from processes.pipeline.rehearsal.report import LAST, MOST_LOADS, Rehearsal


def unsaved_form(pages: DefinitionAdmin, request: HttpRequest, row: Model, form: Group) -> list[Unsaved] | None:
    """Gives the processes as saving the form would leave them. If it would be refused, the form gets the errors."""
    form.check()
    if any(form.faulty()):
        return None
    place: list[str | int] = []

    def write(edit: Edit) -> None:
        place.extend(pages.write(edit, row, pages.definition_in(form)))

    try:
        return unsaved_edit(user_of(request), write)
    except SettingError as error:
        pages.report(form, error, tuple(place))
        return None


def answer(request: HttpRequest, form: Group, changes: Sequence[Unsaved] | None) -> HttpResponse:
    """Starts a rehearsal, or with no changes shows the form's errors."""
    return fragment("try_faults", faults=list(form.faulty())) if changes is None else start(request, changes)


def start(request: HttpRequest, changes: Sequence[Unsaved]) -> HttpResponse:
    """Starts a rehearsal in place of the page's last."""
    user = user_of(request)
    if earlier := find_inquiry(user, REHEARSAL, number_in(request.POST.get("_rehearsal"))):
        _cancel(request, earlier)
    last = min(number_in(request.POST.get("_last")) or LAST, MOST_LOADS)
    job = start_rehearsal(changes, last, user, samples.uploaded(request.POST.get("_sample", ""), user))
    return fragment("rehearsal", **context_of(job))


def rehearsal_page(pages: DefinitionAdmin, request: HttpRequest, pk: int) -> HttpResponse:
    """Shows a rehearsal, alone or as the part that a form asks for. A POST cancels it."""
    job = inquiry_or_404(request, REHEARSAL, pk, Permission.REHEARSE)
    if request.method == "POST":
        _cancel(request, job)
    if "part" in request.GET:
        return fragment("rehearsal", **context_of(job))
    return pages.render(request, "rehearsal", title=job.name, **context_of(job))


def context_of(job: Job) -> dict[str, object]:
    context, report = state_of(job, Rehearsal)
    return context | (shown(report) if report else {})


def _cancel(request: HttpRequest, job: Job) -> None:
    # It may have ended just now.
    with contextlib.suppress(AutomatorError):
        if job.is_active:
            cancel_job(job, user_of(request))
