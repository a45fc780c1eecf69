"""Runs checks against total lines on a sample, just as a job runs them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from exports.common.shapes import dump
from processes.extract.contract import Limits, Source
from processes.pipeline.design import totals
from processes.pipeline.design.answers import editor_on
from processes.pipeline.design.draft import Data, Design
from processes.pipeline.design.rows import staged
from processes.pipeline.prepare import MOST_FOOTERS, Workspace, temporary_workspace
from processes.staging import Stage
from processes.transform.checks import CheckResult, run_checks
from processes.transform.settings import Check

# Calls a function in the process that keeps the sample's lines.
Call = Callable[..., Any]


def verdicts(source: Source, limits: Limits, layout: Data, made: Sequence[Check], call: Call) -> list[Data]:
    """Describe the checks that are made, and further ones that the sample passes."""
    return [
        {"check": dump(check), "words": totals.in_words(check), "is_made": check in made}
        | {"passed": result.passed, "message": result.message.removeprefix(f"{source.name}: ")}
        for check, result in _results(source, limits, layout, made, call).items()
    ]


def balancing_checks(source: Source, limits: Limits, layout: Data, call: Call) -> list[Check]:
    return list(_results(source, limits, layout, (), call))


def _results(
    source: Source, limits: Limits, layout: Data, made: Sequence[Check], call: Call
) -> dict[Check, CheckResult]:
    """Checks run in a process of their own, so they do not hold up the one that answers the next click."""
    with temporary_workspace(limits) as workspace:
        stage, offers = call(_staged_with_offers, source, limits, layout, workspace.new_folder(), bool(made))
        if stage is None:
            return {}
        checks = [*(each for each in offers if each in made or not any(totals.is_same(each, m) for m in made)), *made]
        checks = list(dict.fromkeys(checks))
        results = run_checks(stage, checks, workspace.expressions(), lambda *_: None)
    return {check: result for check, result in zip(checks, results, strict=True) if result.passed or check in made}


def _staged_with_offers(
    source: Source, limits: Limits, layout: Data, folder: Path, has_checks: bool
) -> tuple[Stage | None, list[Check]]:
    """Stage the sample's rows, if there is anything to check. A part of a sample would not add up."""
    editor = editor_on(source, limits, layout, Design())
    if not (editor.draft.is_complete and editor.printout.is_whole):
        return None, []
    offers = totals.offers(editor)
    if not (offers or has_checks):
        return None, []

    def no_expressions() -> Any:
        raise AssertionError("Reading needs no expressions.")

    workspace = Workspace(lambda: folder, replace(limits, footers=MOST_FOOTERS), no_expressions)
    return staged(editor, editor.printout.source, workspace), offers
