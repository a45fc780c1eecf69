"""Declares the record type `report`."""

from collections.abc import Iterator

from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.record_type import RecordType
from processes.extract.report.settings import ReportSettings
from processes.extract.settings import CommonSettings


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.report.reader import read

    return read(source, layout.narrowed_to(ReportSettings), limits, summary)


def _propose(source: Source, limits: Limits) -> ReportSettings | None:
    from processes.extract.report.proposing import propose_report

    return propose_report(source, limits)


REPORT = RecordType(
    name="report",
    label="Printed report",
    settings=ReportSettings,
    read=_read,
    propose=_propose,
    proposal_note=(
        "It looks like a printed report. Only lines that match the pattern of `detail` become rows, "
        "so check the pattern, and where the columns are cut."
    ),
    has_ruler=True,
)
