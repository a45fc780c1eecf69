"""The designer's part of a layout's page and of the wizard: its questions, and what it leaves for the projects."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.template.loader import render_to_string

from exports.common.errors import AutomatorError
from exports.common.shapes import dump, load, load_value
from processes.admin.access import user_of
from processes.admin.definitions import proposals, samples
from processes.admin.definitions.forms import Group
from processes.admin.definitions.offered_columns import slips_in
from processes.admin.definitions.proposals import Data
from processes.definitions.editing import Edit
from processes.definitions.records import load_row
from processes.definitions.renamed_columns import destinations_to_rename, with_rename
from processes.extract.contract import Source
from processes.extract.record_types import RECORD_TYPES
from processes.models import Layout, Project
from processes.permissions import Permission, may, visible
from processes.pipeline.design.draft import Design
from processes.support.isolated_calls import isolated
from processes.transform.renaming import Rename
from processes.transform.settings import Check

DESIGNED_TYPES = [name for name, record_type in RECORD_TYPES.items() if record_type.has_ruler]
PROJECTS_NAMED = 3
NO_PROJECT = "Checks belong to projects, and none reads with this layout yet. Choose it in a project, then come back."


def page_context(design: Design) -> dict[str, object]:
    return {"design": json.dumps(dump(design)), "designed_types": " ".join(DESIGNED_TYPES)}


def posted_design(post: Mapping[str, Any] | None) -> Design:
    """Gives the designer's state as the page posted it.

    `typed_renames` are those that were made in the form below the designer, since it last answered.
    """
    data = _json_in((post or {}).get("_design"))
    typed = load_value(tuple[Rename, ...], data.pop("typed_renames", []))
    return functools.reduce(Design.after, typed, load(Design, data))


def stored_design(row: Layout, user: User) -> Design:
    """Start with those checks against total lines that all of the layout's projects have."""
    lists = [load_row(project).checks for project in projects_of(row, user)] if row.record_type == "report" else []
    shared = tuple(check for check in (lists[0] if lists else ()) if all(check in each for each in lists))
    checks = tuple(check for check in shared if check.total and check.equals and check.equals.trailer_column)
    return Design(checks=checks, stored_checks=checks)


def projects_of(row: Layout, user: User | None) -> list[Project]:
    """The projects that read with the layout, and that the user may change."""
    if not (row.pk and user):
        return []
    found = visible(user, Project.objects.filter(layout=row)).select_related("process").order_by("pk")
    return [project for project in found if may(user, Permission.CHANGE, project)]


def write_to_projects(edit: Edit, row: Layout, design: Design) -> None:
    """Let the layout's projects follow its renamed columns, and gain and lose the checks that the page did."""
    stored = design.stored_checks
    for rename in design.renames:
        stored = tuple(map(rename.check, stored))
    for project in projects_of(row, edit.user) if design.renames or design.checks != stored else ():
        before = after = load_row(project)
        for rename in design.renames:
            after = with_rename(after, rename)
        kept = [check for check in after.checks if check in design.checks or check not in stored]
        after = replace(after, checks=(*kept, *(each for each in design.checks if each not in (*stored, *kept))))
        if after != before:
            edit.touch(project)
            edit.save(project, after)


def warnings_after_save(row: Layout, user: User, design: Design) -> Iterator[str]:
    """Tell what would stop the next run of each of the layout's projects."""
    names: list[str] = []
    for rename in (each for each in design.renames if each.in_rows):
        names = [*(name for name in names if name != rename.old), rename.new]
    for project in projects_of(row, user) if row.record_type in DESIGNED_TYPES else ():
        for slip in [*slips_in(project), *destinations_to_rename(load_row(project), names)]:
            yield f"Look at the project {project} again before it runs. {slip}"


def checks_for_new_project(post: Mapping[str, Any], sample: Source, layout: Data) -> Sequence[Check]:
    """The wizard's checks: those of the page or, while that shows the proposal as it came, all that balance."""
    if layout.get("record_type") != "report":
        return ()
    if not post.get("_proposal"):
        return posted_design(post).checks
    from processes.pipeline.design.verdicts import balancing_checks

    with contextlib.suppress(AutomatorError):
        sample = samples.with_password(sample, layout.get("password"))
        return balancing_checks(sample, settings.LIMITS, proposals.normalised(layout), isolated)
    return ()


def answer(request: HttpRequest, row: Layout, sent: Callable[[], Group], shown: Callable[[Data], Group]) -> Data:
    """Answer a question of the page's script. `sent` gives the form as it was posted, and `shown` makes a new one."""
    from processes.pipeline.design import answers

    question = _json_in(request.POST.get("_question"))
    try:
        with samples.posted(request, row, _mapping(question.get("layout"))) as source:
            if question.get("want") == "outline":
                return _outline(request, source, question, sent(), shown)
            layout = proposals.normalised(_mapping(question.pop("layout", None)))
            if question.get("want") == "totals":
                return _totals(request, row, source, layout)
            return isolated(answers.reading, source, settings.LIMITS, layout, question)
    except AutomatorError as error:
        return {"error": str(error)}


def _outline(request: HttpRequest, source: Source, question: Data, form: Group, shown: Callable[[Data], Group]) -> Data:
    from processes.pipeline.design import answers
    from processes.pipeline.design.printout import LINE_KEYS

    design, edit, fault = posted_design(request.POST), _mapping(question.get("edit")), ""
    try:
        layout = proposals.on_page(form)
    except AutomatorError as error:
        # The lines help most while a setting is wrong, and Undo mends it.
        layout = proposals.normalised(
            {key: form.children[key].value for key in LINE_KEYS if form.children[key].applies}
        )
        fault = "" if edit.get("do") == "restore" else str(error)
    if layout.get("record_type") not in DESIGNED_TYPES:
        raise AutomatorError("The designer is for printed reports and fixed-width text.")
    proposal = ("with checks" if request.POST.get("_prefix") else "alone") if request.POST.get("_proposal") else ""
    asked = question | {"edit": None if fault else edit}
    found = isolated(answers.outline, source, settings.LIMITS, layout, design, asked, proposal)
    if fault:
        return {"error": fault, "text": found.get("text")}
    if edit and "layout" in found:
        form = shown(found["layout"])
        found["settings"] = render_to_string(form.parts_template, {"c": form, "is_editable": True})
    return found


def _totals(request: HttpRequest, row: Layout, source: Source, layout: Data) -> Data:
    from processes.pipeline.design.verdicts import verdicts

    names = [f"{each.process.name} / {each.name}" for each in projects_of(row, user_of(request))]
    more = f" and {len(names) - PROJECTS_NAMED:,} more" * (len(names) > PROJECTS_NAMED)
    note = f"Saving gives these checks to {', '.join(names[:PROJECTS_NAMED])}{more}." if names else NO_PROJECT
    if is_wizard := bool(request.POST.get("_prefix")):
        note = "A file that fails a check is not delivered."
    found = verdicts(source, settings.LIMITS, layout, posted_design(request.POST).checks, isolated)
    return {"checks": found, "may_check": is_wizard or bool(names), "note": note}


def _json_in(text: str | None) -> Data:
    with contextlib.suppress(ValueError, RecursionError):
        return _mapping(json.loads(text or "{}"))
    return {}


def _mapping(value: object) -> Data:
    return value if isinstance(value, dict) else {}
