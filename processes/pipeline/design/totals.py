"""The checks that a report's total lines allow."""

import re
from dataclasses import replace

from exports.common.shapes import load
from processes.extract.field import NUMBERS
from processes.extract.headers import fold
from processes.extract.report.settings import ReportSettings
from processes.extract.report.sums import find_sums
from processes.pipeline.design.editor import Editor
from processes.transform.renaming import written
from processes.transform.settings import Check

SUM = re.compile(r'sum\(("?)(.+)\1\)', re.IGNORECASE)


def add_check(editor: Editor, check: Check) -> None:
    design = editor.draft.design
    editor.draft.design = replace(design, checks=tuple(dict.fromkeys([*design.checks, check])))


def remove_check(editor: Editor, check: Check) -> None:
    design = editor.draft.design
    editor.draft.design = replace(design, checks=tuple(each for each in design.checks if each != check))


def offers(editor: Editor) -> list[Check]:
    """Find the figures of total lines that add up the rows above them. A part of a sample would not add up."""
    draft, printout = editor.draft, editor.printout
    if not (draft.is_report and draft.is_complete and printout.is_whole):
        return []
    numbers = {name for name, field in draft.fields.items() if field["type"] in NUMBERS}
    return [
        replace(load(Check, each.check), total=f"sum({written(each.column)})" if each.column else "count(*)")
        for each in find_sums(printout.printed, draft.layout().narrowed_to(ReportSettings), editor.limits)
        if each.column is None or each.column in numbers
    ]


def in_words(check: Check) -> list[str]:
    """Say what a check asks for. Every second part is a name."""
    summed = SUM.fullmatch(check.total or "")
    subject = ["The sum of ", summed[2].replace('""', '"')] if summed else ["", check.total or ""]
    subject = ["The number of rows", ""] if check.total == "count(*)" else subject
    groups = [" for each ", ", ".join(check.by)] if check.by else []
    return [*subject, *groups, " equals ", (check.equals.trailer_column or "") if check.equals else "", "."]


def is_same(one: Check, other: Check) -> bool:
    """Whether two checks are against the same figure, however their totals are spelled."""
    first, second = (fold(each.equals.trailer_column or "") if each.equals else "" for each in (one, other))
    return first == second
