"""`suggest` tells a table from a report."""

import io

import pytest
from django.core.management import call_command

from exports.common.errors import DataError
from exports.common.shapes import dump
from exports.common.yaml_text import parse_yaml
from processes.extract.contract import Limits, Source
from processes.extract.pdf import opening, proposing
from processes.extract.suggest import suggest, suggest_checks, suggest_with_notes
from tests.processes.extract.pdf.tables import sheet_of
from tests.processes.extract.pdf.test_reader import FEBRUARY, HEADER, JANUARY
from tests.processes.extract.report.judging import read_exactly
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


def proposed_for(tmp_path, sheets):
    return suggest(Source(write_pdf(tmp_path / "a.pdf", sheets), "a.pdf"), Limits())


@pytest.mark.parametrize(("font", "record_type"), [("Helvetica", "pdf_table"), ("Courier", "report")])
def test_one_total_is_neither_a_row_nor_a_reject(in_process, tmp_path, font, record_type):
    sheets = [sheet_of(HEADER + JANUARY + FEBRUARY + "Grand total|||1,141.60", font)]
    layout = proposed_for(tmp_path, sheets)
    found = read(pdf_of(sheets), "b.pdf", **dump(layout))
    assert (layout.record_type, len(found.rows), found.faults) == (record_type, 5, [])


def test_the_balances_of_a_statement_are_no_rows(in_process, tmp_path):
    sheets = [sheet_of(f"{HEADER}|Opening balance||100.00\n{JANUARY}{FEBRUARY}|Closing balance||1,241.60")]
    found = read(pdf_of(sheets), "b.pdf", **dump(proposed_for(tmp_path, sheets)))
    assert ([row[1] for row in found.rows], found.faults) == (["Bolts", "Oil", "Toner", "Paper", "Chair"], [])


def test_a_short_table_beside_a_summary_is_not_guessed_but_proposed(in_process, tmp_path):
    summary = "Summary||Month|Year\n" + "".join(f"{name}||1.00|2.00\n" for name in ("Sales", "Fees", "Tax", "Net") * 3)
    sheets = [sheet_of(summary), sheet_of(HEADER + JANUARY)]
    with pytest.raises(DataError, match="several tables: 'Summary, Month, Year' on page 1; 'Date, Text"):
        read(pdf_of(sheets), "a.pdf")
    layout = suggest_with_notes(Source(write_pdf(tmp_path / "a.pdf", sheets), "a.pdf"), Limits(), None, {})[0]
    assert (list(layout.fields), len(read(pdf_of(sheets), "a.pdf", **dump(layout)).rows)) == (list(FIELDS), 3)


def test_a_long_report_is_proposed_from_its_ends_and_keeps_its_checks(in_process, tmp_path, monkeypatch):
    group = "Customer: {}\n" + "".join(f"  2027-01-0{day}  Bolts        {day}.50\n" for day in (4, 5, 6))
    head = "Sales ledger      Page {}\n\n  Date        Text       Amount\n"
    pages = [(head + group + "  Customer total          16.50\n").format(n, 1000 + n) for n in range(1, 41)]
    sheets, seen, whole = printed("\f".join(pages) + "Grand total              660.00\n"), set(), opening._read
    monkeypatch.setattr(proposing, "FIRST_PAGES", 5)
    monkeypatch.setattr(proposing, "RECORDS_LOOKED_AT", 20)
    monkeypatch.setattr(opening, "_read", lambda *given: (seen.add(page.number) or page for page in whole(*given)))

    layout = proposed_for(tmp_path, sheets)

    assert seen.isdisjoint(range(30, 38))
    found = read(pdf_of(sheets), "a.pdf", **dump(layout))
    assert (len(found.rows), found.faults) == (120, [])
    assert len(suggest_checks(Source(tmp_path / "a.pdf", "a.pdf"), layout, Limits())) == 2


@pytest.mark.parametrize("seeds", [[6, 17, 25, 33, 44, 59], pytest.param(range(60), marks=pytest.mark.slow)])
def test_reports_in_a_proportional_font_are_right_or_have_rejects(in_process, tmp_path, seeds):
    exact = 0
    for seed in seeds:
        files = [reports.for_typesetting(seed, edition) for edition in (0, 1)]
        layout, rejected = proposed_for(tmp_path, typeset(files[0].text)), []
        for file in files:
            rows, rejects = read_exactly(Source(write_pdf(tmp_path / "b.pdf", typeset(file.text)), "b.pdf"), layout)
            assert rejects or rows == file.rows, seed
            rejected += rejects
        exact += not rejected
    assert exact >= 0.8 * len(seeds)


@pytest.mark.parametrize(("drop", "padding"), [(0, 3), (0.5, 3), (1, 3), (1, 0)])
def test_wrapped_text_stays_with_its_row_wherever_the_figures_stand(in_process, tmp_path, drop, padding):
    texts = [["Bolts"], ["Oil"], ["Paper for the", "north wing"], ["Toner"], ["Chairs", "of the", "hall"], ["Fee"]]
    sheet, y = sheet_of("Date|Text||Amount"), 80
    for customer in ("Acme", "Birch", "Cobalt"):
        sheet.text(40, y, f"Customer: {customer}")
        y += 14
        for day, lines in enumerate(texts, 1):
            if not padding:
                sheet.rule(40, y - 8.5, 430, y - 8.5)
            level = y + drop * 11 * (len(lines) - 1)
            sheet.text(40, level, f"2027-01-0{day}").text(430, level, f"{day * 7}.50", align="right")
            for place, text in enumerate(lines):
                sheet.text(110, y + 11 * place, text)
            y += 11 * len(lines) + padding

    found = read(pdf_of([sheet]), "b.pdf", **dump(proposed_for(tmp_path, [sheet])))

    assert ([row[2] for row in found.rows], found.faults) == ([" ".join(lines) for lines in texts] * 3, [])
