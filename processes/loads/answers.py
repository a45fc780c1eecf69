"""Tells a person how an input overlaps earlier loads, and which answers would be exact."""

from collections.abc import Collection

from processes.definitions.shapes import ProjectDef
from processes.loads.judging import Overlap
from processes.loads.removals import removals_for
from processes.models import HeldFor, Load, LoadState
from processes.models.findings import Answer, Finding

MOST_NAMED = 3


def finding_for(load: Load, overlap: Overlap, project: ProjectDef, own: Collection[int]) -> Finding:
    """`own` has the numbers of the same job's other loads, which have delivered nothing yet."""
    same = None if overlap.same is None else len(overlap.same)
    new = None if same is None or load.hashed is None else load.hashed - same
    delivered = [each for each in overlap.earlier if each.pk not in own]
    answers = [Answer.DELIVER, Answer.SKIP]
    if project.appends and (overlap.kind == HeldFor.CORRECTION or not load.file):
        is_whole = all(each.state == LoadState.DELIVERED for each in delivered)
        if same is not None and is_whole and not project.appends_totals:
            answers.insert(0, Answer.ADD_NEW)
        if _can_be_replaced(delivered, load):
            answers.insert(0, Answer.REPLACE)
    earlier = [each.pk for each in overlap.earlier]
    message = _message(load, overlap, project, same, new)
    return Finding(overlap.kind.value, load.pk, load.file, earlier, message, answers, same, new, overlap.gone)


def named(load: Load) -> str:
    """Names a load as a sentence would."""
    return f"load {load.pk} ({load.file or 'the query'}, {load.date})"


def _can_be_replaced(earlier: list[Load], successor: Load) -> bool:
    if any(each.rows is None or (each.job and each.job.is_active and each.job != successor.job) for each in earlier):
        return False
    # Totals that it shares with other files would have to be written again in the same step as the new rows.
    return not any(each.obstacles or (each.refill and not each.is_whole) for each in removals_for(earlier).values())


def _message(load: Load, overlap: Overlap, project: ProjectDef, same: int | None, new: int | None) -> str:
    subject, earlier = load.file or "The query", ", ".join(map(named, overlap.earlier[:MOST_NAMED]))
    if more := len(overlap.earlier[MOST_NAMED:]):
        earlier += f" and {more:,} more"
    if same is None or new is None:
        relation = "begins with all the bytes of" if load.file else "asks for what was asked for by"
        return f"{subject} {relation} {earlier}, so appending it would double those rows."
    if not project.appends:
        return f"{subject} has the same rows as {earlier}. Delivering them again would put those older values back."
    if overlap.kind == HeldFor.REPEAT and not (new or overlap.gone):
        return f"{subject} has the same {same:,} rows as {earlier}. Appending it would double them."
    relation = "overlaps" if overlap.kind == HeldFor.CORRECTION else "was already run for this date, as"
    return f"{subject} {relation} {earlier}. Rows that are the same: {same:,}; new: {new:,}; gone: {overlap.gone:,}."
