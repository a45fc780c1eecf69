"""Why a job is held, and what a person may answer."""

from collections.abc import Iterable
from typing import TypedDict

from processes.models import HeldFor, Job, JobState
from processes.operations.controls import answers_for, open_findings

TOLD_IN_CHECKPOINT = (HeldFor.REPEAT, HeldFor.CORRECTION, HeldFor.COLUMNS)


class HoldReport(TypedDict):
    kind: str
    message: str
    # Added up over the held inputs. None where they are not known, or the hold is not about earlier loads.
    same: int | None
    new: int | None
    gone: int | None
    loads: list[int]
    earlier_loads: list[int]
    answers: list[str]
    missing_columns: list[str]
    new_columns: list[str]


def hold_report(job: Job) -> HoldReport | None:
    """None unless the job waits for a person's decision."""
    if job.state != JobState.SUSPENDED or not job.held_for:
        return None
    findings = open_findings(job)
    columns = job.checkpoint.column_change if job.held_for == HeldFor.COLUMNS else None
    return {
        "kind": job.held_for,
        "message": job.error,
        "same": _total(each.same for each in findings),
        "new": _total(each.new for each in findings),
        "gone": _total(each.gone for each in findings),
        "loads": [each.load for each in findings],
        "earlier_loads": sorted({number for each in findings for number in each.earlier}),
        "answers": [] if job.held_for == HeldFor.DOUBT else [answer.value for answer in answers_for(job)],
        "missing_columns": columns.missing if columns else [],
        "new_columns": columns.new if columns else [],
    }


def _total(counts: Iterable[int | None]) -> int | None:
    given = list(counts)
    return None if not given or None in given else sum(filter(None, given))
