"""xlsx and xlsm. Plain workbooks take the fast writer; templates and workbooks saved by others go through openpyxl."""

import zipfile
from pathlib import Path

from exports.writers.contract import WriteRequest, Written
from exports.writers.excel import archive, fast_writer, names


def write(destination: Path, request: WriteRequest, name: str) -> Written:
    """Writes a workbook with the rows in their sheet, and with the other sheets of the existing one."""
    try:
        return _write(destination, request, name, zip64=False)
    except zipfile.LargeZipFile:
        # Some readers cannot open Zip64, so it is kept for sheets that turn out to pass 2 GB of XML.
        return _write(destination, request, name, zip64=True)


def _write(destination: Path, request: WriteRequest, name: str, zip64: bool) -> Written:
    if request.template is None:
        if request.existing is None:
            return fast_writer.write(destination, request, name, fast_writer.Workbook(), zip64)
        with archive.opened(request.existing) as source:
            if book := fast_writer.recognise(source, name):
                return fast_writer.write(destination, request, name, book, zip64)
    from exports.writers.excel import openpyxl_writer

    return openpyxl_writer.write(destination, request, name, zip64)


def holds(existing: Path, table: str) -> bool:
    """Whether the workbook has that sheet."""
    with archive.opened(existing) as source:
        sheets = archive.sheet_names(source)
    return bool(names.find_sheet(table, sheets) or names.find_sheet(names.legal_name(table), sheets))
