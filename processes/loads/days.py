"""Tells another day's snapshot, whose rows may well be the same again, from a correction that came a day late."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import date, datetime, time

from processes.definitions.shapes import ExportDef, ProjectDef
from processes.macros.naming import INPUT_MACROS, example_macros, macros_in
from processes.models import Load
from processes.transform.settings import Formula, Summary

RUN_DATE, BUSINESS_DATE, FILE = "_run_date", "_business_date", "_file"
# How a formula makes a date of text.
MAKES_DATE = re.compile(r"strptime|make_date|(::|\bas)\s*(date|timestamp)\b")
YEAR, MONTH, DAY = r"20\d\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
WRITTEN_DATE = re.compile(
    "|".join(
        r"(?<!\d)" + "[-_./ ]?".join(parts) for parts in ((YEAR, MONTH, DAY), (DAY, MONTH, YEAR), (MONTH, DAY, YEAR))
    )
)


def are_snapshots(project: ProjectDef, one: Load, other: Load, *, by_name: bool = False) -> bool:
    """Whether two loads are of different days, and every destination shows that.

    A name with a date in it is one day's, and `add_new` says that the input repeats rows which are wanted only once.
    """
    is_cumulative = project.input and project.input.on_correction == "add_new"
    ours, theirs = dates_in(one.file), dates_in(other.file)
    if is_cumulative or (ours and one.file == other.file):
        return False
    is_named_apart = bool(ours and theirs) and ours.isdisjoint(theirs)
    return tells_apart(project, one.date, other.date, by_name=by_name) or (is_named_apart and _shows_names(project))


def dates_in(path: str) -> set[str]:
    return {match.group() for match in WRITTEN_DATE.finditer(path)}


def tells_apart(project: ProjectDef, one: date, other: date, *, by_name: bool = False) -> bool:
    """Whether each appending export has the date in its rows, or has another target on the other day.

    Files that have their dates `by_name` may come in one run, so there the run's own date shows nothing.
    """
    names = [BUSINESS_DATE] if by_name else [BUSINESS_DATE, RUN_DATE]
    return one != other and all(
        _target_on(one, export, by_name) != _target_on(other, export, by_name)
        or _has_dated_column(project, export, lambda formula: _uses(formula.expression, names))
        for export in project.exports
        if export.mode == "append"
    )


def _shows_names(project: ProjectDef) -> bool:
    """Whether each appending export has a date from the file's name in its rows, or a target for each file."""
    return all(
        macros_in(export.destination) & INPUT_MACROS or _has_dated_column(project, export, _dates_by_name)
        for export in project.exports
        if export.mode == "append"
    )


def _dates_by_name(formula: Formula) -> bool:
    """The name alone does not count: a rolling export may have it in each row, only to say where that came from."""
    is_date = formula.type in ("date", "datetime") or bool(MAKES_DATE.search(formula.expression.casefold()))
    return is_date and _uses(formula.expression, [FILE])


def _target_on(day: date, export: ExportDef, by_name: bool) -> str:
    macros = replace(example_macros(), business_date=day)
    return (macros if by_name else replace(macros, time=datetime.combine(day, time()))).in_text(export.destination)


def _has_dated_column(project: ProjectDef, export: ExportDef, gives_date: Callable[[Formula], bool]) -> bool:
    """Follows a date through the formulas and the summaries to the columns that the export takes."""
    dated: set[str] = set()
    if transform := project.transform:
        for name, formula in transform.formulas.items():
            is_dated = gives_date(formula) or _uses(formula.expression, dated)
            dated = dated | {name.casefold()} if is_dated else dated - {name.casefold()}
        dated = _after_summary(transform.summary, dated, gives_date)
    dated = _after_summary(export.summary, dated, gives_date)
    return bool(dated.intersection(map(str.casefold, export.renames.values())) if export.columns else dated)


def _after_summary(summary: Summary | None, dated: set[str], gives_date: Callable[[Formula], bool]) -> set[str]:
    if summary is None:
        return dated
    totals = {
        name.casefold()
        for name, expression in summary.totals.items()
        if gives_date(Formula(expression=expression)) or _uses(expression, dated)
    }
    return totals | dated.intersection(map(str.casefold, summary.by))


def _uses(expression: str, names: Collection[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", expression.casefold()) for name in names)
