import openpyxl
import pytest

from exports.common.shapes import dump
from processes.extract.contract import Limits, Source
from processes.extract.layout import Field, Layout
from processes.extract.suggest import suggest, suggest_with_notes
from processes.pipeline.preview import preview


@pytest.fixture
def sample(tmp_path):
    def write(text, name="in.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return Source(tmp_path / name, name)

    return write


def test_a_german_export_gets_its_delimiter_marks_and_types(sample):
    text = "Umsatz\n\nPLZ;Betrag;Menge;Tag\n01067;1.234,50;1.000;04.03.2026\n80331;7,25;12;05.03.2026\n"
    assert dump(suggest(sample(text), Limits())) == {
        "record_type": "delimited",
        "field_delimiter": ";",
        "num_header_lines": "auto",
        "fields": {
            "PLZ": "text",
            "Betrag": {"type": "decimal", "scale": 2, "decimal_separator": ","},
            "Menge": {"type": "integer", "decimal_separator": ","},
            "Tag": "date",
        },
    }


@pytest.mark.parametrize(
    ("values", "field"),
    [
        (["12", "-3", ""], {"type": "integer"}),
        (["12", "0012"], {}),
        (["4111111111111111"], {}),
        (["+4930123456"], {}),
        (["1.5", "(2.125)"], {"type": "decimal", "scale": 3}),
        (["1,234", "1,234,567"], {"type": "integer", "decimal_separator": "."}),
        (["1.5e-9"], {"type": "float"}),
        (["Yes", "no"], {"type": "boolean"}),
        (["03/04/2026", "25/04/2026"], {"type": "date", "format": "%d/%m/%Y"}),
        (["3/4/2026 1:05 PM", "4/25/2026 9:00 AM"], {"type": "datetime", "format": "%m/%d/%Y %I:%M %p"}),
        (["4-Mar-26"], {"type": "date", "format": "%d-%b-%y"}),
        (["2026-03-04T10:00:00"], {"type": "datetime"}),
        (["10:00", "11:30"], {"type": "time"}),
        (["1.2.10", "1.3.11"], {}),
        (["1", "two"], {}),
        (["5"] * 60 + ["Total"], {"type": "integer"}),
    ],
)
def test_a_type_is_proposed_where_the_sample_settles_it(sample, values, field):
    text = "key,value\n" + "".join(f'k,"{value}"\n' for value in values)
    assert suggest(sample(text), Limits()).fields["value"] == Field(**field)


def test_what_the_sample_leaves_open_stays_text_with_a_note(sample):
    layout, notes = suggest_with_notes(sample('day,sum\n03/04/2026,"1,234"\n'), Limits())
    assert layout.fields == {"day": Field(), "sum": Field()}
    assert "`format` '%d/%m/%Y'" in notes[0] and "`decimal_separator`" in notes[1]


def test_one_date_column_settles_the_order_of_another(sample):
    layout = suggest(sample("a,b\n03/04/2026,04/25/2026\n"), Limits())
    assert layout.fields["a"] == Field(type="date", format="%m/%d/%Y")


def test_a_wrapper_gets_a_records_path_and_json_lines_do_not(sample):
    wrapper = '{"links":[{"u":"x"}],"data":{"items":[{"n":1,"day":"2026-03-04"},{"n":2}]}}\n'
    assert dump(suggest(sample(wrapper, "in.json"), Limits())) == {
        "record_type": "json",
        "records_path": "data.items",
        "fields": {"n": "integer", "day": "date"},
    }
    assert suggest(sample(wrapper * 2, "in.json"), Limits()).records_path is None


def test_a_preview_shows_first_rows_rejects_and_counts(sample):
    layout = Layout(num_header_lines=1, fields={"n": Field(type="integer")})
    shown = preview(sample("n\n1\nx\n2\n3\n"), layout, Limits(), rows=2)
    assert (shown.rows.to_pylist(), shown.positions) == ([{"n": 1}, {"n": 2}], [2, 4])
    assert [reject.raw for reject in shown.rejects] == ["x"]
    assert (shown.read, shown.staged, shown.rejected, shown.skipped, shown.is_complete) == (4, 3, 1, 1, True)


def test_a_preview_of_a_large_file_stops_early(sample):
    shown = preview(sample("some text,and more\n" * 500_000), Layout(), Limits())
    assert (len(shown.rows), shown.is_complete) == (50, False)
    assert shown.read < 250_000


def test_a_row_of_units_leaves_the_types_and_is_named_as_a_reject(sample):
    layout, notes = suggest_with_notes(sample("id,weight\n,kg\n1,2.5\n2,3.5\n"), Limits())
    assert layout.fields["weight"] == Field(type="decimal", scale=1)
    assert "rejects 1 of 3 rows" in notes[0] and "'kg'" in notes[0]


def test_semicolons_alone_do_not_make_thousands_of_three_places(sample):
    layout, notes = suggest_with_notes(sample("a;b\n1.234;1.234\n12.500;800\n"), Limits())
    assert layout.fields == {"a": Field(), "b": Field(type="integer", decimal_separator=",")}
    assert "`decimal_separator`" in notes[0]


def test_a_nul_in_text_does_not_make_a_file_binary(sample):
    assert list(suggest(sample("name,n\nZoë\0,1\n"), Limits()).fields) == ["name", "n"]


def test_one_line_of_json_lines_is_a_record_and_no_wrapper(sample):
    assert suggest(sample('{"id":1,"lines":[{"n":1}]}\n', "in.jsonl"), Limits()).records_path is None


def test_what_a_copybook_leaves_open_is_named(sample):
    copybook = "01 R.\n 05 N PIC 9.\n 05 T PIC X OCCURS 1 TO 2 DEPENDING ON N.\n 05 TAIL PIC X."
    layout, notes = suggest_with_notes(sample("2abc", "in.dat"), Limits(), copybook)
    assert list(layout.columns) == ["N", "T_1", "T_2"]
    assert "TAIL is left out" in notes[0] and "`encoding`" in notes[1]


def test_money_in_a_workbook_is_proposed_as_a_decimal(tmp_path):
    book = openpyxl.Workbook()
    for row in [["due", "rate"], [0.1 + 0.2, 0.125], [19.99, 2]]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    fields = suggest(Source(tmp_path / "in.xlsx", "in.xlsx"), Limits()).fields
    assert fields == {"due": Field(type="decimal", scale=2), "rate": Field(type="float")}


def test_a_reports_proposal_takes_each_kind_of_line_that_fits_its_columns_and_no_total(sample):
    text = "Port   State  Speed\n1/1    Up       100\n1/2    Down      10\n1/3    Up       100\n"
    source = sample(f"{text}A-1    Up      1000\nA-2    Ghost\nTotal  Up      1210\n", "ports.txt")

    rows = preview(source, suggest(source, Limits()), Limits()).rows

    assert rows.to_pydict() == {
        "Port": ["1/1", "1/2", "1/3", "A-1", "A-2"],
        "State": ["Up", "Down", "Up", "Up", "Ghost"],
        "Speed": [100, 10, 100, 1000, None],
    }
