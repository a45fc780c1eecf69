"""Tells a person how an input overlaps earlier loads, and which answers would be exact."""

from collections.abc import Callable, Collection, Mapping

from exports.common.counting import counted
from processes.definitions.shapes import ProjectDef
from processes.loads import multisets
from processes.loads.judging import Overlap
from processes.loads.mends import newest_mends
from processes.loads.removals import removals_for
from processes.loads.states import built_on
from processes.loads.stored_hashes import hashes_of, left_out_of, repaired_in
from processes.models import HeldFor, Load, LoadState
from processes.models.findings import Answer, Finding

MOST_NAMED = 3


def finding_for(load: Load, overlap: Overlap, project: ProjectDef, own: Mapping[int, Load]) -> Finding:
    """Says how a load overlaps earlier ones, and which answers there are.

    `own` has the same job's other loads by their numbers, which have delivered nothing yet.
    """
    same = None if overlap.same is None else len(overlap.same)
    new = None if same is None or load.hashed is None else load.hashed - same
    gone = None if overlap.gone is None else len(overlap.gone)
    delivered = [each for each in overlap.earlier if each.pk not in own]
    is_whole = all(each.state == LoadState.DELIVERED for each in delivered)
    answers, message = [Answer.DELIVER, Answer.SKIP], _message(load, overlap, project, same, new, gone)
    if overlap.later:
        answers.insert(0, Answer.ADD_NEW)
    if project.appends and (overlap.kind == HeldFor.CORRECTION or not load.file or not is_whole):
        if same is not None and is_whole and not project.appends_totals:
            answers.insert(0, Answer.ADD_NEW)
        if obstacle := _why_not_replaced(delivered, load) or _why_rows_would_be_lost(overlap, own.values()):
            message += f" Replace is not offered. {obstacle}"
        else:
            answers.insert(0, Answer.REPLACE)
    earlier = [each.pk for each in overlap.earlier]
    return Finding(overlap.kind.value, load.pk, load.file, earlier, message, answers, same, new, gone)


def repaired_and_gone(load: Load, overlap: Overlap, bad_records: Callable[[], Collection[str]]) -> int:
    """Counts the repaired rows that the input may have with other values, so that its new rows would double them.

    One whose bad record is in the input still is not among them, nor one that an earlier input had already dropped.
    """
    if overlap.same is None or overlap.gone is None or len(overlap.same) == load.hashed:
        return 0
    count, last = 0, max(overlap.earlier, key=lambda each: (each.sequence is None, each.sequence or each.pk))
    for each in (each for each in overlap.earlier if each.repaired):
        gone = multisets.shared(repaired_in(each), overlap.gone)
        if each != last and not (last.rejected or last.dismissed):
            gone = multisets.shared(gone, hashes_of(last))
        if len(gone):
            mends, still_bad = newest_mends(each.pk, each.repaired_to).values(), bad_records()
            count += max(len(gone) - sum(mend.record in still_bad and not mend.is_dismissed for mend in mends), 0)
    return count


def named(load: Load) -> str:
    """Names a load as a sentence would."""
    return f"load {load.pk} ({load.file or 'the query'}, {load.date})"


def _why_not_replaced(earlier: list[Load], successor: Load) -> str:
    for each in earlier:
        if each.rows is None:
            return f"{each} was delivered before inputs were kept."
        if each.job and each.job.is_active and each.job != successor.job:
            return f"Job {each.job_id} is still at work on load {each.pk}."
    for removal in removals_for(earlier).values():
        if removal.obstacles:
            return removal.obstacles[0]
        if removal.refill and not removal.is_whole:
            # They would have to be written again in the same step as the new rows.
            return f"The totals in {removal.output} are also those of other files."
    return ""


def _why_rows_would_be_lost(overlap: Overlap, own: Collection[Load]) -> str:
    """Looks for a load that stays, and that left out rows which only the replaced loads have."""
    going = {each.pk for each in overlap.earlier}
    beside = [each for each in own if going.intersection(each.built_on) and each.pk not in going]
    for each in (*beside, *built_on(overlap.earlier)):
        if overlap.gone is None or each.hashed is None or len(multisets.shared(left_out_of(each), overlap.gone)):
            return f"It would delete rows that {named(each)} left out because they were there."
    return ""


def _message(
    load: Load, overlap: Overlap, project: ProjectDef, same: int | None, new: int | None, gone: int | None
) -> str:
    subject, earlier = load.file or "The query", ", ".join(map(named, overlap.earlier[:MOST_NAMED]))
    if more := len(overlap.earlier[MOST_NAMED:]):
        earlier += f" and {more:,} more"
    if project.passes_files:
        return f"{subject} has the same content as {earlier}, which has been passed on already."
    if overlap.uncounted:
        return overlap.uncounted.format(subject=subject, earlier=earlier)
    if overlap.later:
        return (
            f"{subject} may be a correction of {earlier}, or else the newest file. That matters, since "
            f"{named(overlap.later)} came between them and wrote some of the same keys. Adding only the new rows keeps "
            "those later values, and delivering all the rows writes over them."
        )
    adding = "appending" if project.appends else "sending"
    if same is None or new is None:
        relation = "begins with all the bytes of" if load.file else "asks for what was asked for by"
        return f"{subject} {relation} {earlier}, so {adding} it would double those rows."
    if not project.adds_rows:
        return f"{subject} has the same rows as {earlier}. Delivering them again would put those older values back."
    if overlap.kind == HeldFor.REPEAT and not (new or gone):
        return f"{subject} has the same {counted(same, 'row')} as {earlier}. {adding.title()} it would double them."
    relation = "overlaps" if overlap.kind == HeldFor.CORRECTION else "was already run for this date, as"
    return f"{subject} {relation} {earlier}. Rows that are the same: {same:,}; new: {new:,}; gone: {gone:,}."
