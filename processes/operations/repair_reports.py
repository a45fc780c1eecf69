"""Rejects and repairs as commands, the API and pages tell of them."""

from typing import TypedDict

from processes.loads.mends import histories
from processes.models import Load, Mend
from processes.operations.rejects import RejectedRow, Rejects
from processes.operations.reports import iso


class ChangeReport(TypedDict):
    # None for the record's whole text.
    column: str | None
    before: str
    after: str
    by: str | None
    at: str | None


class RepairReport(TypedDict):
    """What became of one rejected record."""

    file: str
    line: int | None
    offset: int | None
    state: str
    raw: str
    rejected_for: str
    changes: list[ChangeReport]
    # Who last mended or dismissed it, and why it is dismissed.
    by: str | None
    dismissed_for: str | None
    delivered_by: str | None
    delivered_at: str | None
    reason: str


def repair_reports(load: Load, position: int | None = None) -> list[RepairReport]:
    """Tells what was repaired and dismissed in a load, or at one line, row or offset of it."""
    reports: list[RepairReport] = []
    for history in histories(load, position).values():
        last, repair = history.mends[-1], history.repair
        line, offset = _place(last.unit, last.position, last.nth)
        reports.append(
            {
                "file": load.file + last.member,
                "line": line,
                "offset": offset,
                "state": "dismissed" if last.is_dismissed else "repaired",
                "raw": last.record,
                "rejected_for": last.fault[1],
                "changes": [change for mend in history.mends for change in _changes(mend)],
                "by": last.by or None,
                "dismissed_for": last.reason if last.is_dismissed else None,
                "delivered_by": (repair.by or None) if repair else None,
                "delivered_at": iso(repair.at) if repair else None,
                "reason": repair.reason if repair else "",
            }
        )
    return reports


def rejects_report(rejects: Rejects) -> dict[str, object]:
    survey = rejects.survey
    return {
        "obstacle": rejects.obstacle or None,
        "rejected": survey.rejected if survey else rejects.load.rejected,
        "rows": [_row_report(row) for row in rejects.rows if row.state != "repaired"],
        "checks": [dict(zip(("label", "passed", "message"), each, strict=True)) for each in survey.checks]
        if survey
        else [],
    }


def _row_report(row: RejectedRow) -> dict[str, object]:
    line, offset = _place(row.record.unit, row.record.position, row.record.nth)
    column, reason = next(iter(row.faults.items()), row.fault)
    place = {"file": row.file, "line": line, "offset": offset, "state": row.state}
    by = (row.mend.by or None) if row.mend else None
    return place | {"column": column or None, "reason": reason, "raw": row.raw, "values": row.values, "by": by}


def _place(unit: str, position: int, nth: int) -> tuple[int | None, int | None]:
    return (None, position) if unit == "offset" else (position, nth or None)


def _changes(mend: Mend) -> list[ChangeReport]:
    return [
        {"column": column or None, "before": before, "after": after, "by": mend.by or None, "at": iso(mend.at)}
        for column, before, after in mend.changes
    ]
