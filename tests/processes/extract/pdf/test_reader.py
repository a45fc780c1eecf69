"""`pdf_table` gives a table's rows, and rejects what might be one."""

import csv

import pytest

from exports.common.errors import DataError
from tests.processes.extract.pdf.tables import made_up, sheet_of, typeset_table
from tests.support.corpus import corpus
from tests.support.pdfs import pdf_of
from tests.support.reading import read

pytestmark = pytest.mark.usefixtures("in_process")
HEADER = "Date|Text|Qty|Amount\n"
JANUARY = "2027-01-04|Bolts|2|10.50\n2027-01-05|Oil|1|7.00\n2027-01-06|Toner|12|1,204.00\n"
FEBRUARY = "2027-02-01|Paper|5|20.00\n2027-02-02|Chair|1|-99.90\n"


def read_pages(*texts, **layout):
    return read(pdf_of([sheet_of(text) for text in texts]), "in.pdf", num_header_lines="auto", **layout)


def rows_in(text):
    return [tuple(line.split("|")) for line in text.splitlines()]


def published(name):
    with corpus(f"documents/{name}").open(encoding="utf-8", newline="") as file:
        return list(map(tuple, csv.reader(file)))


@pytest.mark.parametrize(
    "seeds", [[*range(30), 67, 75, 106, 248, 277, 381, 492], pytest.param(range(1000), marks=pytest.mark.slow)]
)
def test_tables_in_many_styles_come_back_as_they_were_made(seeds):
    for seed in seeds:
        names, rows, style = made_up(seed)
        found = read(pdf_of(typeset_table(names, rows, style)), "in.pdf", empty_as_null=False)
        assert (seed, found.columns, found.rows, found.faults) == (seed, names, rows, [])


def test_a_row_and_a_reject_have_their_page():
    found = read_pages(HEADER + JANUARY, HEADER + FEBRUARY.replace("|5|", "|five|"), fields={"Qty": "integer"})
    assert found.lines == [1, 1, 1, 2]
    assert [(each.unit, each.position, each.raw) for each in found.rejects] == [
        ("page", 2, "2027-02-01,Paper,five,20.00")
    ]


def test_a_real_ruled_table_with_one_header_for_15_pages():
    found = read(corpus("documents/ca-warn-report.pdf").read_bytes(), "in.pdf")
    assert ([tuple(found.columns), *found.rows], found.faults) == (published("ca-warn-report.expected.csv"), [])
    assert (found.lines[0], found.lines[-1]) == (1, 15)
    assert "Other tables were not read: 'Summary by Month" in found.files[0].notes[0]


def test_a_real_table_without_rules_among_prose_and_other_tables():
    found, expected = read(corpus("documents/us-020.pdf").read_bytes(), "in.pdf"), published("us-020.publisher.csv")
    assert found.columns == [" ".join(filter(None, parts)) for parts in zip(*expected[:5], strict=True)]
    assert (found.rows[: len(expected) - 5], found.faults) == (expected[5:], [])


def test_a_file_without_a_table_fails():
    with pytest.raises(DataError, match="No table was found"):
        read_pages("Dear customer,\nno statement could be made this month.")
