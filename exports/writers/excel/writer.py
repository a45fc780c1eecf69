"""xlsx and xlsm. Plain workbooks take the fast writer; templates and workbooks saved by others go through openpyxl."""

import zipfile
from pathlib import Path

from exports.writers.contract import WriteRequest, Written
from exports.writers.excel import archive, names, plain


def write(destination: Path, request: WriteRequest, name: str) -> Written:
    try:
        return _write(destination, request, name, zip64=False)
    except zipfile.LargeZipFile:
        # Some readers cannot open Zip64, so it is kept for sheets that turn out to pass 2 GB of XML.
        return _write(destination, request, name, zip64=True)


def _write(destination: Path, request: WriteRequest, name: str, zip64: bool) -> Written:
    if request.template is None:
        if request.existing is None:
            return plain.write(destination, request, name, plain.Workbook(), zip64)
        with archive.opened(request.existing) as source:
            if book := plain.recognise(source, name):
                return plain.write(destination, request, name, book, zip64)
    from exports.writers.excel import edited

    return edited.write(destination, request, name, zip64)


def holds(existing: Path, table: str) -> bool:
    with archive.opened(existing) as source:
        sheets = archive.sheet_names(source)
    return bool(names.find_sheet(table, sheets) or names.find_sheet(names.legal_name(table), sheets))
