"""Declares the record type `excel`."""

from collections.abc import Iterator

from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.excel.settings import ExcelSettings
from processes.extract.record_type import RecordType
from processes.extract.settings import CommonSettings


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.excel.reader import read

    return read(source, layout.narrowed_to(ExcelSettings), limits, summary)


EXCEL = RecordType(
    name="excel",
    label="Excel",
    settings=ExcelSettings,
    extensions=(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    read=_read,
    propose=lambda source, limits: ExcelSettings(num_header_lines="auto"),
    may_have_total_rows=True,
    is_binary=True,
)
