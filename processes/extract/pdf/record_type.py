"""Declares the record type `pdf_table`."""

from collections.abc import Iterator

from processes.extract.contract import Chunk, Limits, Source, Summary
from processes.extract.pdf.settings import PdfTableSettings
from processes.extract.record_type import RecordType
from processes.extract.settings import CommonSettings


def _read(source: Source, layout: CommonSettings, limits: Limits, summary: Summary) -> Iterator[Chunk]:
    from processes.extract.pdf.reader import read

    return read(source, layout.narrowed_to(PdfTableSettings), limits, summary)


PDF_TABLE = RecordType(
    name="pdf_table",
    label="Table in a PDF",
    settings=PdfTableSettings,
    extensions=(".pdf",),
    read=_read,
    may_have_decimal_commas=True,
    is_binary=True,
)
