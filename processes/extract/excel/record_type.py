"""Declares the record type `excel`."""

from collections.abc import Generator, Iterator

from processes.extract.contract import Chunk, Limits, Part, Source, Summary
from processes.extract.excel.settings import ExcelSettings
from processes.extract.record_type import RecordType
from processes.extract.settings import CommonSettings


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.excel.reader import read

    return read(source, layout, limits, summary)


def _split(source: Source, layout: CommonSettings, limits: Limits) -> Generator[Part, None, None]:
    from processes.extract.excel.workbook import parts

    return parts(source, layout.narrowed_to(ExcelSettings), limits)


EXCEL = RecordType(
    name="excel",
    label="Excel",
    settings=ExcelSettings,
    extensions=(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    read=_read,
    split=_split,
    propose=lambda source, limits, text: ExcelSettings(num_header_lines="auto"),
    may_have_decimal_commas=True,
    is_binary=True,
)
