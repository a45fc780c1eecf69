"""A PDF is laid out as lines, for `report`."""

import pytest

from processes.extract.contract import Limits, Source
from processes.extract.layout import Layout
from processes.extract.text_lines import numbered_lines
from tests.support.corpus import corpus
from tests.support.pdfs import Sheet, printed, typeset, write_pdf
from tests.support.reading import read

LEDGER = """\
ACME SUPPLY            OPEN ITEMS                       PAGE 1

CUSTOMER 1001  Hill & Little Ltd
  70011  2027-01-04  Fill in, it is little         1,204.50
  70012  2027-01-05  WWW MAMMOTH MOWER                 7.00
\fACME SUPPLY            OPEN ITEMS                       PAGE 2

  70013  2027-01-06  Oil                         -98,765.43"""


def lines_of(path):
    return [text for _, text in numbered_lines(Source(path, path.name), Layout(), Limits())]


def test_a_monospaced_report_comes_back_as_it_was_printed(tmp_path):
    lines = lines_of(write_pdf(tmp_path / "a.pdf", printed(LEDGER)))
    assert [line.replace(" " * 7, "", 1) for line in lines] == LEDGER.split("\n")


@pytest.mark.parametrize("font", ["Helvetica", "Times-Roman"])
def test_columns_keep_their_offsets_on_every_page_and_in_the_next_file(tmp_path, font):
    later = "  8      2027-02-01  I                               100.00\n  9      2027-02-02  J"
    files = [write_pdf(tmp_path / f"{at}.pdf", typeset(text, font)) for at, text in enumerate([LEDGER, later])]
    rows = [line for file in files for line in lines_of(file) if "2027" in line]
    assert [row.split()[2] for row in rows] == ["Fill", "WWW", "Oil", "I", "J"]
    assert len({(row.index("2027"), row.index(row.split()[2])) for row in rows}) == 1
    assert len({len(row) for row in rows[:4]}) == 1


def test_numbers_are_aligned_as_on_the_page_and_touch_no_text(tmp_path):
    sheet = Sheet()
    for y, (number, count) in enumerate([("7", "12345"), ("12345", "7"), ("123", "100")]):
        sheet.text(40, 50 + 12 * y, number).text(150, 50 + 12 * y, count, align="right").text(151.5, 50 + 12 * y, "kg")
    assert lines_of(write_pdf(tmp_path / "a.pdf", [sheet])) == [
        "            7                        12345  kg",
        "            12345                        7  kg",
        "            123                        100  kg",
    ]


def test_text_that_runs_under_the_next_column_is_neither_mixed_with_it_nor_moves_it(tmp_path):
    sheet = Sheet()
    for y, name in enumerate(["Ann", "Bo", "Consolidated Amalgamated Holdings International"]):
        sheet.text(0, 50 + 12 * y, "x").text(20, 50 + 12 * y, name).text(120, 50 + 12 * y, "Oslo")
    assert lines_of(write_pdf(tmp_path / "a.pdf", [sheet]))[1:] == [
        "x     Bo                           Oslo",
        "x     Consolidated Amalgamated     Oslo",
        "      Holdings International",
    ]


def test_text_that_is_printed_twice_to_look_bold_is_read_once(tmp_path):
    sheet = Sheet()
    for shift in (0, 0.3):
        for y in range(8):
            sheet.text(shift, 50 + 12 * y + shift, f"Total bill 1,100.0{y}")
    assert lines_of(write_pdf(tmp_path / "a.pdf", [sheet])) == [f"Total bill 1,100.0{y}" for y in range(8)]


def test_a_real_report_of_two_lines_to_a_record():
    columns = {"type": {"offset": 5, "width": 20}, "serial": {"offset": 5, "width": 20, "line": 2}}
    detail = {"pattern": " FOUND ", "lines": 2, "columns": columns}
    content = corpus("documents/san-jose-pd-firearm-sample.pdf").read_bytes()
    found = read(content, "in.pdf", record_type="report", detail=detail, unmatched_lines="skip")
    assert (len(found.rows), found.rows[0], found.rows[-1]) == (12, ("PISTOL", "1721"), ("PISTOL", "832229"))
