"""The answers to a held input, in an analyst's words, and the page that shows what a replace deletes."""

from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from exports.common.counting import counted
from processes.admin.access import visible_or_404
from processes.admin.operations.pages import render_page
from processes.definitions.snapshots import load_snapshot
from processes.models import HeldFor, Job, Project
from processes.models.findings import Answer
from processes.operations.controls import answers_for, open_findings
from processes.operations.holds import HoldReport, hold_report, project_of, setting_for
from processes.operations.undoing import preview_replace
from processes.permissions import Permission

MOST_NAMED = 5


@dataclass(frozen=True)
class Choice:
    answer: Answer
    label: str
    effect: str
    # The key of the input that can give this answer every time.
    setting: str
    # The page that comes first, or the question that does.
    url: str = ""
    question: str = ""


@dataclass(frozen=True)
class HeldInput:
    """What the card of a job that is held for a repeat, a correction or a restore shows."""

    job: Job
    report: HoldReport
    messages: list[str]
    more: int
    choices: list[Choice]
    project: Project | None


def held_input(job: Job) -> HeldInput | None:
    findings, report = open_findings(job), hold_report(job)
    if not (findings and report):
        return None
    shown = [each.message for each in findings[:MOST_NAMED]]
    return HeldInput(job, report, shown, len(findings) - len(shown), choices_for(job), project_of(job))


def choices_for(job: Job) -> list[Choice]:
    """One for each answer that the job offers. Empty unless it is held for a repeat or a correction."""
    report = hold_report(job)
    return [_choice(job, report, answer) for answer in answers_for(job)] if report and report["loads"] else []


def replace_page(request: HttpRequest, pk: int) -> HttpResponse:
    job = visible_or_404(request, Job.objects.select_related("run__process"), pk, Permission.CONTROL)
    held = held_input(job)
    choice = next((each for each in held.choices if each.answer == Answer.REPLACE), None) if held else None
    if choice is None:
        messages.warning(request, f"{job} has no rows to replace now.")
        return redirect("admin:processes_job_change", pk)
    context = {"job": job, "held": held, "choice": choice, "preview": preview_replace(job)}
    return render_page(request, "operations/replace", "Replace the earlier rows", **context)


def _choice(job: Job, report: HoldReport, answer: Answer) -> Choice:
    same, new, gone, setting = report["same"], report["new"], report["gone"], setting_for(job, answer)
    these = "these rows" if same is None or new is None else counted(same + new, "row")
    project = load_snapshot(job.snapshot_id).process.project(job.project)
    if job.held_for == HeldFor.RESTORE:
        if answer == Answer.SKIP:
            return Choice(answer, "Skip it", "For rows that the destination has. They count as delivered.", setting)
        harm = "If they were delivered before the restore, they will be delivered twice."
        effect = f"For rows that the destination lacks. {harm}"
        return Choice(answer, "Deliver the rows", effect, setting, question=f"{harm} Deliver?")
    if answer == Answer.REPLACE:
        earlier = "the rows" if same is None or gone is None else f"the {counted(same + gone, 'row')}"
        effect = f"For a mended input. Takes back {earlier} delivered earlier, and delivers {these} in their place."
        url = reverse("admin:processes_job_replace", args=[job.pk])
        return Choice(answer, "Replace the earlier rows…", effect, setting, url)
    if job.held_for == HeldFor.CORRECTION and not project.adds_rows and answer != Answer.SKIP:
        if answer == Answer.ADD_NEW:
            effect = "For a correction of the older file. The values that later loads gave the same keys stay."
            return Choice(answer, f"Add only the {counted(new or 0, 'new row')}", effect, setting)
        harm = "Its values will take the place of those that the loads in between gave the same keys."
        return Choice(
            answer, "Deliver all the rows", f"For the newest file. {harm}", setting, question=f"{harm} Deliver?"
        )
    if answer == Answer.ADD_NEW:
        effect = "For an input that grows, such as the month to date. The earlier rows all stay"
        effect += f", also the {gone:,} that it no longer has." if gone else "."
        if any(export.keys for export in project.exports):
            effect += " So do the values that a later load gave the same keys."
        return Choice(answer, f"Add only the {counted(new or 0, 'new row')}", effect, setting)
    if answer == Answer.SKIP:
        return Choice(answer, "Skip it", "For an input that was sent by mistake. Nothing is delivered.", setting)
    if not project.adds_rows:
        harm = "Its older values will take the place of newer ones."
        return Choice(answer, "Deliver the older values", harm, setting, question=f"{harm} Deliver them?")
    harm = "Rows that were delivered before" if same is None else counted(same, "row")
    harm += " will then be there twice."
    label = "Deliver all the rows" if same is None else f"Deliver all, doubling {same:,}"
    return Choice(answer, label, f"For rows that really happened again. {harm}", setting, question=f"{harm} Deliver?")
