"""Tells another day's snapshot, whose rows may well be the same again, from a correction that came a day late."""

import re
from collections.abc import Collection
from datetime import date, datetime, time

from processes.definitions.shapes import ExportDef, ProjectDef
from processes.macros.naming import MacroValues
from processes.models import Load
from processes.transform.settings import Summary

RUN_DATE = "_run_date"
YEAR, MONTH, DAY = r"20\d\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
WRITTEN_DATE = re.compile(
    "|".join(
        r"(?<!\d)" + "[-_./ ]?".join(parts) for parts in ((YEAR, MONTH, DAY), (DAY, MONTH, YEAR), (MONTH, DAY, YEAR))
    )
)


def are_snapshots(project: ProjectDef, one: Load, other: Load) -> bool:
    """Whether two loads are of different days, and every destination shows that.

    A name with a date in it is one day's, and `add_new` says that the input repeats rows which are wanted only once.
    """
    is_cumulative = project.input and project.input.on_correction == "add_new"
    if is_cumulative or (one.file == other.file and WRITTEN_DATE.search(one.file)):
        return False
    return tells_apart(project, one.date, other.date)


def tells_apart(project: ProjectDef, one: date, other: date) -> bool:
    """Whether each appending export has the date in its rows, or has another target on the other day."""
    return one != other and all(
        _target_on(one, export) != _target_on(other, export) or _has_dated_column(project, export)
        for export in project.exports
        if export.mode == "append"
    )


def _target_on(day: date, export: ExportDef) -> str:
    return MacroValues(datetime.combine(day, time())).in_text(export.destination)


def _has_dated_column(project: ProjectDef, export: ExportDef) -> bool:
    """Follows the run's date through the formulas and the summaries to the columns that the export takes."""
    dated: set[str] = set()
    if transform := project.transform:
        for name, formula in transform.formulas.items():
            dated = dated | {name.casefold()} if _uses(formula.expression, dated) else dated - {name.casefold()}
        dated = _after_summary(transform.summary, dated)
    dated = _after_summary(export.summary, dated)
    return bool(dated.intersection(map(str.casefold, export.renames.values())) if export.columns else dated)


def _after_summary(summary: Summary | None, dated: set[str]) -> set[str]:
    if summary is None:
        return dated
    totals = {name.casefold() for name, expression in summary.totals.items() if _uses(expression, dated)}
    return totals | dated.intersection(map(str.casefold, summary.by))


def _uses(expression: str, dated: Collection[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", expression.casefold()) for name in (RUN_DATE, *dated))
