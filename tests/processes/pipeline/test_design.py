"""Edits of the designer, each judged by what the real reader then makes of the sample."""

import pytest

from exports.common.errors import DataError
from processes.pipeline.design import printout
from tests.support import pdfs
from tests.support.designer import Page
from tests.support.open_invoices import ROWS, TEXT

SALES = """\
Region: North
Rep: Ann
  1017  Bolt            1,205.00
  1018  Hex nut, zinc      75.50
Region: South
  1019  Washer         12,003.10
"""
BY_PATTERNS = {
    "detail": {"pattern": r"^  (?P<id>\d{4}) ", "columns": {"amount": {"offset": 22}}},
    "carry": [
        {"pattern": "^Region: (?P<region>.+)", "clears": ["rep"]},
        {"pattern": "^Rep: ", "columns": {"rep": {"offset": 5}}},
    ],
    "fields": {"amount": "decimal"},
}


@pytest.fixture
def open_page(tmp_path):
    return lambda text, **layout: Page(tmp_path / "sample.txt", text, layout)


def test_a_missed_line_widens_a_rule_and_a_wrong_one_narrows_it(open_page):
    page = open_page("""\
  1017  2027-01-02  Bolt        12.00
  1018  2027-01-03  Nut          5.50
  0000  2027-01-03  Carried     17.50
  1019  2027-01-04  Washer       3.10
 ADJ                Rounding     0.01-
 ADJ                Rounding     1.20-
""")
    page.mark("1017", "row")
    page.mark("Rounding", "row")
    assert page.kinds == "RRRRRR"
    page.mark("Carried", "none")
    assert page.kinds == "RR?RRR"
    page.mark("Carried", "ignored")
    assert page.kinds == "RRiRRR"
    page.mark("Carried", "row")
    assert page.kinds == "RRRRRR"
    page.mark("1.20-", "total")
    assert page.kinds == "RRRRTT"


def test_ignored_lines_become_headings_and_a_missed_heading_joins_the_others(open_page):
    page = open_page(TEXT.replace("Customer: 2210 ", " Customer: 2210"))
    page.mark("70112", "row")
    page.mark("Alder", "ignored")
    page.mark("Alder", "heading")
    page.mark("Cedar", "heading", rule="carry.0")

    assert [(rule["kind"], rule["count"]) for rule in page.outline["rules"]] == [("heading", 3), ("row", 8)]


def test_a_heading_that_has_taken_the_column_names_lets_go_of_those_alone(open_page):
    text = "POLICY NO   INSURED\nAGENT 0417  HOLT AGENCY\n  1017   812.00\nAGENT 0522  IVERSON\n  1018   655.00\n"
    carry = [{"sample": "AGENT 0417  HOLT AGENCY", "mask": ["@@@@@"], "columns": {"agent": {"offset": 12}}}]
    page = open_page(text, detail={"mask": ["  ####"], "columns": {"id": {"offset": 2, "width": 4}}}, carry=carry)
    page.mark("POLICY", "ignored")

    assert page.kinds == "iHRHR"


def test_a_value_at_the_top_of_each_page_goes_into_the_rows(open_page):
    page = open_page(TEXT)
    page.mark("70112", "row")
    page.mark("Run 2027", "heading")

    assert [row[:2] for row in page.table[:2]] == [["Run", "Invoice"], ["2027-03-31", "70112"]]


def test_the_only_row_cannot_become_a_wrapped_line(open_page):
    page = open_page(TEXT)
    page.mark("70112", "row")
    with pytest.raises(DataError, match="which other lines are rows"):
        page.mark("70112", "wrapped")


@pytest.mark.parametrize("starts_with_one_line", [False, True])
def test_several_lines_make_one_row(open_page, starts_with_one_line):
    page = open_page("".join(f"10{n}  Name {name}    {n}.50\n       Tel 555-010{n}\n" for n, name in enumerate("ABC")))
    if starts_with_one_line:
        page.mark("100", "row")
    page.mark("100", "row", count=2)

    assert page.kinds == "RRRRRR"
    assert [(row[0], row[-1][-8:]) for row in page.table[1:]] == [(f"10{n}", f"555-010{n}") for n in range(3)]


def test_a_dragged_column_has_room_for_the_other_lines_values_and_their_type(open_page):
    page = open_page(SALES, detail={"mask": ["  ####"], "columns": {"id": {"offset": 2, "width": 4}}})
    page.drag("75.50")
    page.drag("Bolt")

    assert [row[1:] for row in page.table[1:]] == [
        ["Bolt", "1205.00"],
        ["Hex nut, zinc", "75.50"],
        ["Washer", "12003.10"],
    ]
    assert [field["type"] for field in page.outline["fields"].values()] == ["text", "text", "decimal"]


def test_a_drag_within_a_column_splits_it_and_an_edge_pushes_its_neighbour(open_page):
    page = open_page(SALES, detail={"mask": ["  ####"], "columns": {"all": {"offset": 0}}})
    new = page.drag("1,205.00")
    page.do("move", rule="detail", name=new, start=20)

    assert page.layout["detail"]["columns"] == {"all": {"offset": 0, "width": 20}, new: {"offset": 20}}
    assert page.outline["cuts"] == {3: {"name": new, "word": "zinc", "start": 17, "end": 21}}
    with pytest.raises(DataError, match="That would cover all"):
        page.do("move", rule="detail", name=new, start=0)


def test_a_cut_in_a_heading_is_shown_on_the_heading(open_page):
    carry = [{"mask": ["Region:"], "columns": {"region": {"offset": 8, "width": 3}}}]
    page = open_page(SALES, detail=BY_PATTERNS["detail"], carry=carry)

    assert {line: cut["word"] for line, cut in page.outline["cuts"].items()} == {0: "North", 4: "South"}


def test_renaming_keeps_the_rows_and_leaves_regular_expressions_alone(open_page):
    page = open_page(SALES, **BY_PATTERNS)
    rows = page.table[1:]
    for rule, name, to in [("carry.1", "rep", "Sold by"), ("detail", "id", "Order no"), ("detail", "amount", "Net")]:
        page.do("rename", rule=rule, name=name, to=to)

    assert page.table == [["Net", "region", "Sold by", "Order no"], *rows]
    assert page.layout["carry"][0] == {"pattern": "^Region: (?P<region>.+)", "clears": ["Sold by"]}
    assert page.layout["detail"] == {"pattern": r"^  (?P<id>\d{4}) ", "columns": {"Net": {"offset": 22}}}
    for to in ("order_no", " ", "_line"):
        with pytest.raises(DataError, match=r"Another column|a name|are kept"):
            page.do("rename", rule="detail", name="Net", to=to)
    page.do("remove_column", rule="carry.1", name="Sold by")
    assert page.table[0] == ["Net", "region", "Order no"]
    assert page.layout["carry"][0] == "^Region: (?P<region>.+)"


def test_a_line_is_taken_off_a_regular_expression_by_an_exception(open_page):
    page = open_page(SALES, **BY_PATTERNS)
    page.mark("Washer", "none")

    assert page.kinds == "HHRRH?"
    assert page.layout["detail"]["pattern"] == BY_PATTERNS["detail"]["pattern"]


def test_a_fixed_width_column_that_the_header_names_keeps_that_name_as_its_source(open_page):
    columns = {
        "id": {"offset": 0, "width": 3},
        "net": {"offset": 3, "width": 4, "data_type": "zoned_decimal", "decimals": 2},
    }
    page = open_page("id net\n7  0125\n", record_type="fixed_width_text", num_header_lines="auto", columns=columns)
    page.do("rename", rule="columns", name="id", to="Item")
    page.do("rename", rule="columns", name="net", to="Price")

    assert (page.kinds, page.table) == ("iR", [["Item", "Price"], ["7", "1.25"]])


def test_each_cell_leads_to_its_characters(open_page):
    page = open_page(TEXT)
    for text, kind in [("70112", "row"), ("Alder", "heading"), ("liners", "wrapped"), ("Customer total", "total")]:
        page.mark(text, kind)
    page.do("set_option", rule="footers.0", key="carry_up", value=True)

    def behind(row, name):
        return [
            page.lines[line][start:end]
            for line, start, end in page.ask("places", line=page.line(row), name=name)["places"]
        ]

    assert behind("70140", "Description") == ["Proofing baskets with linen", "liners, oval"]
    assert behind("70163", "Customer") == ["1175"]
    assert behind("70119", "Customer total Amount") == ["12,432.85"]


def test_a_date_that_could_be_read_two_ways_is_left_to_the_person(open_page):
    page = open_page(
        "  1  03/04/2027\n  2  05/04/2027\n", detail={"mask": ["  #"], "columns": {"n": {"offset": 2, "width": 1}}}
    )
    name = page.drag("03/04/2027")
    choices = page.ask("rows")["columns"][1]["choices"]
    assert [each["words"] for each in choices] == ["A date, with the day first", "A date, with the month first"]

    page.do("set_field", rule="detail", name=name, settings=choices[0]["settings"])
    page.do("nudge", rule="detail", name=name, edge="start", by=-1)
    assert page.table[1:] == [["1", "2027-04-03"], ["2", "2027-04-05"]]


def test_rejects_of_types_are_given_with_their_lines_also_behind_a_form_feed(open_page):
    page = open_page(
        "  1\f  2x\n  3\n", detail={"mask": ["  #"], "columns": {"n": {"offset": 2}}}, fields={"n": "integer"}
    )
    read = page.ask("rows")

    assert page.lines == ["  1", "  2x", "  3"]
    assert ([line for line, _ in read["rows"]], read["reasons"]) == ([0, 2], {1: "n: '2x' is not an integer."})


def test_a_pdf_is_laid_out_once_however_often_its_rows_are_read(open_page, tmp_path, monkeypatch):
    pdfs.write_pdf(tmp_path / "invoices.pdf", pdfs.printed(TEXT))
    page = open_page((tmp_path / "invoices.pdf").read_bytes())
    monkeypatch.delattr("processes.extract.pdf.grid.printed_lines")
    page.mark("70112", "row")

    assert [row[0] for row in page.table[1:]] == [row[2] for row in ROWS]


def test_only_the_start_of_a_very_long_sample_is_taken_and_that_is_said(open_page, monkeypatch):
    monkeypatch.setattr(printout, "MOST_LINES", 3)
    text = open_page(SALES + "too long").do(None)["text"]

    assert (len(text["lines"]), text["is_whole"]) == (3, False)


@pytest.mark.parametrize(
    "edit",
    [
        {"what": "fly"},
        {"what": "add", "line": 99, "start": 0, "end": 1},
        {"what": "add", "line": "x"},
        {"what": "mark", "kind": "row", "lines": [1]},
        {"what": "move", "rule": "detail", "name": "id", "start": 1},
        {"what": "move", "rule": "detail", "name": "amount", "start": "left"},
        {"what": "remove_rule", "rule": "carry.7"},
        {"what": "reword", "rule": "detail", "part": 0, "key": "pattern", "index": 0, "text": "("},
    ],
)
def test_an_edit_that_makes_no_sense_is_refused_in_words(open_page, edit):
    with pytest.raises(DataError):
        open_page(SALES, **BY_PATTERNS).do(**edit)
