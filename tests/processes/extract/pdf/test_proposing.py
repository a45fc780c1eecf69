"""`suggest` tells a table from a report."""

import io

import pytest
from django.core.management import call_command

from exports.common.errors import DataError
from exports.common.shapes import dump
from exports.common.yaml_text import parse_yaml
from processes.extract.contract import Limits, Source
from processes.extract.suggest import suggest_with_notes
from tests.processes.extract.pdf.tables import sheet_of
from tests.processes.extract.pdf.test_reader import FEBRUARY, HEADER, JANUARY
from tests.support import reports
from tests.support.pdfs import pdf_of, printed, typeset, write_pdf
from tests.support.reading import read

FIELDS = {"Date": "date", "Text": "text", "Qty": "integer", "Amount": "decimal"}


def test_a_locked_table_is_proposed_and_converted_with_a_password_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("BANK", "sesame")
    path, printout = write_pdf(tmp_path / "a.pdf", [sheet_of(HEADER + JANUARY + FEBRUARY)], "sesame"), io.StringIO()

    call_command("suggest", path, "--password-env", "BANK", stdout=printout)
    call_command("convert", path, tmp_path / "a.csv", "--password-env", "BANK")

    layout = parse_yaml(printout.getvalue())
    types = {name: each if isinstance(each, str) else each["type"] for name, each in layout.pop("fields").items()}
    assert (layout, types) == ({"record_type": "pdf_table"}, FIELDS)
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == "2027-01-04,Bolts,2,10.50"


@pytest.mark.parametrize(
    ("seed", "sheets_of"), [(2, typeset), (8, printed), (11, printed)], ids=["headings", "subtotals", "two lines"]
)
def test_what_is_more_than_a_table_is_proposed_as_a_report_that_reads_the_next_file(
    in_process, tmp_path, seed, sheets_of
):
    path, later = write_pdf(tmp_path / "a.pdf", sheets_of(reports.printed(seed).text)), reports.printed(seed, 1)

    layout, _ = suggest_with_notes(Source(path, path.name), Limits(), None, {})

    found = read(pdf_of(sheets_of(later.text)), "b.pdf", **dump(layout))
    assert (layout.record_type, len(found.rows), found.faults) == ("report", len(later.rows), [])
    assert len(found.columns) == len(later.rows[0])


def test_records_of_two_lines_are_not_read_as_twice_as_many_rows(in_process):
    with pytest.raises(DataError, match="has two lines"):
        read(pdf_of(printed(reports.printed(11).text)), "a.pdf")
