"""A trace from top to bottom: search each making, newest first, and explain what is found."""

import functools
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
from django.conf import settings

from exports.common.errors import AutomatorError, SettingError
from exports.common.shapes import nearest
from processes.loads import indexes
from processes.models import Load, LoadState
from processes.pipeline.inquiries import QUESTION, Progress, answer, stored
from processes.pipeline.loads.replay import Replay
from processes.pipeline.prepare import temporary_workspace
from processes.pipeline.trace.explaining import explain
from processes.pipeline.trace.history import version_of
from processes.pipeline.trace.makings import Making, makings_of
from processes.pipeline.trace.report import Question, Trace, TracedRow
from processes.pipeline.trace.searching import Hit, Search
from processes.queue.attempt import Attempt
from processes.transform.columns import find_column

# However many summary rows share a trace's limit, each leads to so many rows.
FEWEST_MEMBERS = 3
MOST_NOTES = 10


def trace(question: Question, scratch: Path, progress: Progress) -> Trace:
    """Raises SettingError for a column that none of the searched rows has."""
    makings, report = makings_of(question.process, question.load), Trace()
    rows: dict[str, TracedRow] = {}
    columns: dict[str, None] = {}
    failed: set[int] = set()
    for number, making in enumerate(makings):
        # With enough rows, only their further destinations are still wanted.
        if report.has_more and not any(row.load in making.loads for row in rows.values()):
            continue
        newest = making.load(max(making.loads))
        tell = functools.partial(progress, f"Searching {newest.input_name}", number, len(makings))
        tell()
        with temporary_workspace(settings.LIMITS, scratch) as workspace:
            replay = Replay(workspace.new_folder, lambda done, tell=tell: tell())  # type: ignore[misc]
            try:
                search = Search(making, replay)
                columns |= dict.fromkeys(search.columns)
                new = _merged(search.hits(question.conditions, question.limit + 1), rows, question.limit, report)
                _complete(making, new, replay, question.limit)
            except (AutomatorError, OSError, pa.ArrowInvalid) as error:
                # In case it is the index that is damaged.
                indexes.remove([making.index_path()])
                failed |= making.loads.keys()
                report.notes += [f"{newest} could not be traced in full. {error}"] * (len(report.notes) < MOST_NOTES)
    for name, _ in question.conditions if columns and not rows else ():
        if name and not find_column(name, list(columns)):
            raise SettingError(f"No delivered row has a column {name!r}. {nearest(name, columns)}")
    searched = {load for making in makings for load in making.loads} - failed
    delivered = Load.objects.filter(process=question.process, state=LoadState.DELIVERED).exclude(rows=0)
    delivered = delivered.filter(pk=question.load) if question.load else delivered
    report.rows, report.searched = list(rows.values()), len(searched)
    report.unsearched = sum(pk not in searched for pk in delivered.values_list("pk", flat=True).iterator())
    return report


def trace_here(question: Question, progress: Progress) -> Trace:
    """Traces outside any job."""
    with tempfile.TemporaryDirectory(prefix="trace-", dir=settings.HOME / "staging") as scratch:
        return trace(question, Path(scratch), progress)


def run_trace(attempt: Attempt) -> None:
    """Traces as a job. A question that makes no sense is told in the report, and needs nobody's attention."""
    question = stored(attempt.job, QUESTION, Question)
    if question is None:
        raise AutomatorError("What was to be traced is gone. Cancel this job, and search again.")

    def work(folder: Path, progress: Progress) -> Trace:
        try:
            return trace(question, folder, progress)
        except SettingError as error:
            return Trace(notes=[str(error)])

    answer(attempt, work)


def _merged(hits: Sequence[Hit], rows: dict[str, TracedRow], limit: int, report: Trace) -> list[Hit]:
    """Adds hits to the rows, and gives those that are new. One that another run delivered too gains destinations."""
    new, copies = [], Counter[str]()
    for hit in hits:
        row = hit.row
        key = repr((row.load, row.loads, row.file, row.line, row.values, row.formulas))
        copies[key] += hit.staged is not None
        key += str(copies[key])
        if key in rows:
            rows[key].destinations += row.destinations
        elif len(rows) < limit:
            rows[key] = row
            new.append(hit)
        else:
            report.has_more = True
    return new


def _complete(making: Making, hits: Sequence[Hit], replay: Replay, limit: int) -> None:
    if hits:
        version, every = version_of(making), list(_with_members(hits, limit))
        for hit in every:
            hit.row.definition = version
        explain(making, [hit for hit in every if hit.staged is not None], replay)


def _with_members(hits: Sequence[Hit], limit: int) -> Iterator[Hit]:
    """Yields the hits, and the rows that each summary leads to. The summaries share the limit."""
    most = max(limit // (sum(bool(hit.members) for hit in hits) or 1), FEWEST_MEMBERS)
    for hit in hits:
        yield hit
        if hit.members:
            hit.row.row_count, members = hit.members(most)
            hit.row.rows = [each.row for each in members]
            yield from _with_members(members, most)
