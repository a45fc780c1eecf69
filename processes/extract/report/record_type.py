"""Declares the record type `report`."""

from collections.abc import Iterator

from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.record_type import RecordType
from processes.extract.report.settings import ReportSettings
from processes.extract.settings import CommonSettings, TextSettings


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.report.reader import read

    return read(source, layout.narrowed_to(ReportSettings), limits, summary)


def _propose(source: Source, limits: Limits, text: TextSettings) -> ReportSettings | None:
    from processes.extract.report.proposing import propose_report

    return _recognize(source, limits, text) or propose_report(source, limits, text)


def _recognize(source: Source, limits: Limits, text: TextSettings) -> ReportSettings | None:
    from processes.extract.report.ruled_lists import propose_ruled_list

    return propose_ruled_list(source, limits, text)


REPORT = RecordType(
    name="report",
    label="Printed report",
    settings=ReportSettings,
    read=_read,
    propose=_propose,
    recognize=_recognize,
    proposal_note=(
        "It looks like a printed report. Only lines that match the pattern of `detail` become rows, "
        "and those that match `ignore` are left out. Check these patterns, and where the columns are cut."
    ),
    has_ruler=True,
)
