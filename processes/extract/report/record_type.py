"""Declares the record type `report`."""

from collections.abc import Iterator

from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.record_type import RecordType
from processes.extract.report.settings import ReportSettings
from processes.extract.settings import CommonSettings, TextSettings


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.pdf.reports import with_pages
    from processes.extract.pdf.signature import is_pdf
    from processes.extract.report.reader import read
    from processes.extract.text_lines import KeptLines

    settings = layout.narrowed_to(ReportSettings)
    if isinstance(source, KeptLines) or not is_pdf(source):
        return read(source, settings, limits, summary)
    return with_pages(source, lambda paginated: read(paginated, settings, limits, summary))


def _propose(source: Source, limits: Limits, text: TextSettings) -> ReportSettings | None:
    from processes.extract.report.proposing import propose_report
    from processes.extract.report.ruled_lists import propose_ruled_list

    return propose_ruled_list(source, limits, text) or propose_report(source, limits, text)


def _recognize(source: Source, limits: Limits, text: TextSettings) -> ReportSettings | None:
    from processes.extract.report.proposing import looks_printed, propose_report
    from processes.extract.report.ruled_lists import first_lines, propose_ruled_list

    if ruled := propose_ruled_list(source, limits, text):
        return ruled
    return (
        propose_report(source, limits, text) if looks_printed(source.name, first_lines(source, limits, text)) else None
    )


def _propose_checks(source: Source, layout: CommonSettings, limits: Limits) -> list[dict[str, object]]:
    from processes.extract.report.proposing import propose_checks

    return [each.check for each in propose_checks(source, layout.narrowed_to(ReportSettings), limits)]


REPORT = RecordType(
    name="report",
    label="Printed report",
    settings=ReportSettings,
    read=_read,
    propose=_propose,
    recognize=_recognize,
    propose_checks=_propose_checks,
    proposal_note=(
        "It looks like a printed report. Lines that fit `detail` become rows, those that fit `ignore` are left out, "
        "and any other line is rejected. Compare the rows with the report."
    ),
    has_ruler=True,
)
