"""Decides what becomes of a job's new inputs, by the judge's verdicts, people's answers and the input's settings."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from exports.common.counting import counted
from exports.common.errors import DataError
from processes.loads.answers import finding_for, repaired_and_gone
from processes.loads.judging import Candidate, Judge, Overlap, Same
from processes.loads.outputs import loads_in
from processes.loads.row_hashes import NONE, Hashes
from processes.loads.states import save_fields
from processes.loads.stored_hashes import store_undelivered
from processes.loads.versions import Versions
from processes.models import HashPart, HeldFor, Load, LoadState
from processes.models.findings import Answer, Finding
from processes.pipeline.context import ProjectContext
from processes.pipeline.loads.later_keys import overlap_with
from processes.pipeline.loads.reading_again import Rereader
from processes.pipeline.loads.replay import Replay
from processes.pipeline.loads.taking_back import TakingBack
from processes.queue.outcomes import HeldError, Wait

MOST_QUOTED = 5
LOOK_AGAIN = timedelta(seconds=1)
BUTTONS = "Choose on the job's page what is to become of it."


@dataclass
class Newcomer:
    """An input that no load has been yet, and what is decided about it."""

    load: Load
    # For a file: where its bytes are, and the hashes of its starts.
    path: Path | None = None
    heads: Collection[str] = ()
    hashes: Hashes | None = None
    # Gives the text of its records that are rejected or dismissed.
    bad_records: Callable[[], Collection[str]] = tuple
    # It is not delivered, but counts as this load: as its copy, or because it is to be skipped.
    # That is its own, if it is skipped in favour of none that was delivered.
    counts_as: Load | None = None
    is_skipped: bool = False
    replaces: list[Load] = field(default_factory=list)
    finding: Finding | None = None
    # What a person would be asked, even if an answer has been given.
    question: Finding | None = None

    @property
    def decision(self) -> object:
        """What must stay the same if the job is to go on with the rows that it has prepared."""
        return self.counts_as, self.replaces, self.load.left_out, self.load.built_on


def decide(context: ProjectContext, newcomers: Sequence[Newcomer], rereader: Rereader) -> None:
    """Judges each newcomer in turn, against the earlier loads and the newcomers before it."""
    judge = Judge(
        context.project, context.run.is_dated, rereader.hashes_today, context.dates_by_name, context.parameters
    )
    by_number = {each.load.pk: each for each in newcomers}
    answered = (given for given in context.job.checkpoint.findings if given.kind != HeldFor.RESTORE)
    skipped = {given.load for given in answered if given.answer == Answer.SKIP}
    for each in newcomers:
        if each.hashes is None:
            continue
        each.counts_as, each.finding, each.question, each.replaces = None, None, None, []
        verdict = judge.verdict(Candidate(each.load, each.hashes, each.path, each.heads))
        if isinstance(verdict, Versions):
            verdict = overlap_with(context, verdict)
        answer = _answer(context, each, verdict, judge.own) if isinstance(verdict, Overlap) else None
        if isinstance(verdict, Same):
            each.counts_as = verdict.earlier
        elif answer == Answer.SKIP or each.load.pk in skipped:
            delivered = [load for load in verdict.earlier if load.delivered_at] if verdict else []
            each.counts_as, each.is_skipped, each.finding = (delivered or [each.load])[-1], True, None
        elif verdict and answer == Answer.REPLACE:
            each.replaces = [load for load in verdict.earlier if load.pk not in judge.own]
            judge.successors |= {load.pk: each.load for load in each.replaces}
            for load in (judge.own.pop(load.pk) for load in verdict.earlier if load.pk in judge.own):
                by_number[load.pk].counts_as, by_number[load.pk].is_skipped = each.load, True
        _leave_out(context, each.load, verdict if isinstance(verdict, Overlap) and answer == Answer.ADD_NEW else None)
        if each.counts_as is None and len(each.hashes):
            judge.own[each.load.pk] = each.load
        context.attempt.progress(0)
    _withdraw_replace(context, newcomers)


def _withdraw_replace(context: ProjectContext, newcomers: Sequence[Newcomer]) -> None:
    """Holds, without that answer, a replace that would be refused since a load that stays has written the same keys."""
    asked = ((each, each.question) for each in newcomers if each.finding or each.replaces)
    offers = [(each, finding) for each, finding in asked if finding and Answer.REPLACE in finding.answers]
    going = {pk for _, finding in offers for pk in finding.earlier}
    for newcomer, finding in offers:
        taking_back = TakingBack(Replay(context.new_folder, context.attempt.progress), context.stack)
        other = None
        # Where the rows cannot be made again, the page of the replace says why.
        with contextlib.suppress(DataError):
            other = taking_back.later_writer(list(Load.objects.filter(pk__in=finding.earlier)), going)
        if other and (later := Load.objects.filter(pk__in=loads_in(other) - going).first()):
            newcomer.finding, newcomer.replaces = finding, []
            finding.answers.remove(Answer.REPLACE)
            finding.message += (
                f" Replace is not offered, since a later load wrote some of the same keys to {other}. Undo load "
                f"{later.pk} ({later.input_name}) and restart this job to get it. Adding only the new rows keeps "
                "those later values, and delivering all the rows writes over them."
            )


def refuse_findings(context: ProjectContext, newcomers: Sequence[Newcomer]) -> None:
    """Holds the job if a newcomer has a finding that nobody has answered."""
    findings = [each.finding for each in newcomers if each.finding]
    if not findings:
        return
    checkpoint = context.job.checkpoint
    alike = [each for each in findings if each.kind == findings[0].kind]
    held = {each.load for each in alike}
    still_true = (each for each in checkpoint.findings if each.load not in held or each.kind == HeldFor.RESTORE)
    checkpoint.findings = [each for each in still_true if each.answer] + alike
    context.attempt.set(item_at_fault=alike[0].file if len(alike) == 1 else "")
    more = f" So it is with {counted(len(alike) - MOST_QUOTED, 'more file')}." if len(alike) > MOST_QUOTED else ""
    messages = " ".join(each.message for each in alike[:MOST_QUOTED])
    raise HeldError(HeldFor(alike[0].kind), f"{messages}{more} Nothing was delivered. {BUTTONS}")


def _answer(context: ProjectContext, newcomer: Newcomer, overlap: Overlap, own: Mapping[int, Load]) -> Answer | None:
    """Gives a person's answer, or else the input's setting. With neither, the newcomer gets its finding."""
    load = newcomer.load
    setting = context.input.on_repeat if overlap.kind == HeldFor.REPEAT else context.input.on_correction
    # Only a person may let a run for an old date take a later date's rows back.
    is_backward = setting == Answer.REPLACE and any(each.date > load.date for each in overlap.earlier)
    at_risk = repaired_and_gone(load, overlap, newcomer.bad_records)
    is_risky = is_backward or (setting == Answer.ADD_NEW and at_risk)
    wanted = None if setting == "hold" or is_risky else Answer(setting)
    for given in context.job.checkpoint.findings:
        if given.answer and given.load == load.pk and {each.pk for each in overlap.earlier} <= set(given.earlier):
            wanted = given.answer
    # A hold that an earlier version made had no answers but this one.
    if wanted in (Answer.DELIVER, Answer.SKIP) or HeldFor.REPEAT in context.job.released:
        return wanted or Answer.DELIVER
    if overlap.is_certain:
        return Answer.ADD_NEW
    for other in (each for each in overlap.earlier if each.state == LoadState.PARTIAL and each.job):
        is_soon_done = other.job and (other.job.run_id == context.run.pk or other.repairing_to)
        if other.job and other.job.is_active and other.job != context.job and is_soon_done:
            raise Wait(f"Waiting for job {other.job_id}, whose rows overlap these.", until=timezone.now() + LOOK_AGAIN)
    finding = newcomer.question = finding_for(load, overlap, context.project, own)
    if at_risk and Answer.ADD_NEW in finding.answers:
        finding.message += (
            f" Rows that were repaired by hand and are gone: {at_risk:,}. If it has them with other values, adding the "
            "new rows doubles them."
        )
    if wanted not in finding.answers:
        newcomer.finding, wanted = finding, None
    return wanted


def _leave_out(context: ProjectContext, load: Load, overlap: Overlap | None) -> None:
    hashes = overlap.same if overlap and overlap.same is not None else NONE
    bases = list(overlap.bases) if overlap else []
    if bases or load.built_on or len(hashes) or load.left_out:
        load.left_out, load.built_on = len(hashes), bases
        with context.attempt.fenced():
            store_undelivered(load, hashes, HashPart.Kind.LEFT_OUT)
            save_fields(load, "left_out", "built_on")
