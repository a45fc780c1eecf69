"""A PDF that cannot be read whole is refused, with the cause."""

import gzip

import pytest

from exports.common.errors import DataError, SettingError
from processes.extract.pdf import opening
from processes.extract.pdf.settings import page_ranges
from tests.processes.extract.pdf.tables import sheet_of
from tests.support.pdfs import UNMAPPED, Sheet, pdf_of
from tests.support.reading import read

TABLE = "Date|Text|Qty|Amount\n2027-01-04|Bolts|2|10.50\n2027-01-05|Oil|1|7.00"
ROWS = [("2027-01-04", "Bolts", "2", "10.50"), ("2027-01-05", "Oil", "1", "7.00")]
REPORT = {"record_type": "report", "detail": {"pattern": "2027", "columns": {"all": {"offset": 0, "width": 150}}}}


@pytest.mark.parametrize(
    ("page", "layout"),
    [
        (Sheet().picture(), {}),
        (Sheet().picture(), REPORT),
        (Sheet().picture().text(40, 600, "Scanned with CopyMate"), {}),
        (Sheet().picture().text(40, 60, "2027-01-06  Guessed by a program  3  8.00", is_visible=False), {}),
    ],
    ids=["table", "report", "stamped", "with recognised text"],
)
def test_a_scanned_page_among_others_fails_the_file(page, layout):
    with pytest.raises(DataError, match="Page 2 is scanned"):
        read(pdf_of([sheet_of(TABLE), page, sheet_of(TABLE)]), "in.pdf", **layout)


def test_a_scanned_page_can_be_left_out_and_a_logo_or_a_blank_page_is_none():
    content = pdf_of([Sheet().picture(), sheet_of(TABLE).picture(600, 10, 700, 40), Sheet()])
    assert read(content, "in.pdf", pages="2-last").rows == ROWS


def test_a_font_without_characters_is_refused():
    with pytest.raises(DataError, match="page 1 cannot be read, since its font has no character map"):
        read(pdf_of([Sheet().text(40, 60, "Date  Amount", UNMAPPED)]), "in.pdf")


def test_one_sign_without_a_character_rejects_its_row():
    found = read(pdf_of([sheet_of(TABLE).text(122, 84, "x", UNMAPPED)]), "in.pdf")
    assert (found.rows, [(each.position, each.column) for each in found.rejects]) == (ROWS[:1], [(1, "Text")])


def with_damaged_page(content):
    at = content.rindex(b"endstream", 0, content.rindex(b"/Type/Page")) - 30
    return content[:at] + bytes(8) + content[at + 8 :]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[:-300], "cut short"),
        (with_damaged_page, "damaged near byte"),
        (lambda content: b"<html>Please log in</html>", "not a PDF"),
        (lambda content: pdf_of([Sheet()]), "No table was found"),
    ],
)
def test_a_spoiled_file_is_not_read_in_part(spoil, message):
    with pytest.raises(DataError, match=message):
        read(spoil(pdf_of([sheet_of(TABLE), sheet_of(TABLE)])), "in.pdf")


def test_a_file_that_takes_too_much_memory_is_stopped(monkeypatch):
    monkeypatch.setattr(opening, "MOST_MEMORY", 1)
    with pytest.raises(DataError, match="far more memory or time"):
        read(pdf_of([sheet_of(TABLE)] * 500), "in.pdf")


def test_a_locked_file_that_is_damaged_is_not_read_in_part():
    content = with_damaged_page(pdf_of([sheet_of(TABLE), sheet_of(TABLE)], "sesame", is_aes=True))
    with pytest.raises(DataError, match="damaged"):
        read(content, "in.pdf", password="sesame")


@pytest.mark.parametrize("is_aes", [False, True], ids=["RC4", "AES"])
def test_a_password_opens_a_file_also_in_an_archive_and_is_in_no_message(is_aes):
    content = pdf_of([sheet_of(TABLE)], "sésame", is_aes)
    assert read(gzip.compress(content), "in.pdf.gz", password="sésame").rows == ROWS
    with pytest.raises(DataError, match="The PDF has a password"):
        read(content, "in.pdf")
    with pytest.raises(DataError, match="`password` does not open the PDF") as refusal:
        read(content, "in.pdf", password="barley")
    assert "barley" not in str(refusal.value)


def test_pages_are_counted_from_both_ends():
    assert page_ranges("2-5, 8, 9-last-1, last, 3-") == [(2, 5), (8, 8), (9, -2), (-1, -1), (3, -1)]
    for text in ("0", "5-2", "first"):
        with pytest.raises(SettingError):
            page_ranges(text)
