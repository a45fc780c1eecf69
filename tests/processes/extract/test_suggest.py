import openpyxl
import pytest

from exports.common.errors import DataError
from exports.common.shapes import dump
from processes.extract.contract import Limits, Source
from processes.extract.encodings import lines_by_encoding
from processes.extract.layout import Field, Layout
from processes.extract.suggest import suggest, suggest_with_notes
from processes.pipeline.preview import preview


@pytest.fixture
def sample(tmp_path):
    def write(text, name="in.csv", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding)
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
        (["12,5"], {"type": "decimal", "scale": 2, "decimal_separator": ","}),
        (["5.00 EUR", "€7"], {"type": "decimal", "scale": 2}),
        (["5.00 EUR", "7.00 USD"], {}),
        (["5.00 DR", "7.00 CR"], {}),
        (["TOP10"], {}),
        (["4.00638E+12"], {}),
        (["14.02.68"], {"type": "date", "format": "%d.%m.%y"}),
        (["3. März 2026", "9. Okt. 2026"], {"type": "date", "language": "de"}),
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


def test_a_preview_does_not_miss_a_key_that_first_appears_after_its_sample(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_bytes(b'{"a":1}\n' * 100_000 + b'{"a":1,"b":2}\n')
    layout = Layout(fields={"a": Field(type="integer"), "b": Field(type="integer")})
    assert preview(Source(path, path.name), layout, Limits(), rows=1).rows.to_pylist() == [{"a": 1, "b": None}]


def test_a_preview_of_a_large_file_stops_early(sample):
    shown = preview(sample("some text,and more\n" * 500_000), Layout(), Limits())
    assert (len(shown.rows), shown.is_complete) == (50, False)
    assert shown.read < 250_000


def test_a_row_of_units_leaves_the_types_and_is_named_as_a_reject_if_they_are_unknown(sample):
    layout, notes = suggest_with_notes(sample("id,weight\n,kg\n1,2.5\n2,3.5\n"), Limits())
    assert (layout.fields["weight"], notes) == (Field(type="decimal", scale=2), [])
    layout, notes = suggest_with_notes(sample("id,weight\n,stone\n1,2.5\n2,3.5\n"), Limits())
    assert layout.fields["weight"] == Field(type="decimal", scale=2)
    assert "rejects 1 of 3 rows" in notes[0] and "'stone'" in notes[0]


def test_semicolons_alone_do_not_make_thousands_of_three_places(sample):
    layout, notes = suggest_with_notes(sample("a;b\n1.234;1.234\n12.500;800\n"), Limits())
    assert layout.fields == {"a": Field(), "b": Field(type="integer", decimal_separator=",")}
    assert "`decimal_separator`" in notes[0]


def test_a_nul_in_text_does_not_make_a_file_binary(sample):
    assert list(suggest(sample("name,n\nZoë\0,1\n"), Limits()).fields) == ["name", "n"]


def test_one_line_of_json_lines_is_a_record_and_no_wrapper(sample):
    assert suggest(sample('{"id":1,"lines":[{"n":1}]}\n', "in.jsonl"), Limits()).records_path is None


def test_what_a_copybook_leaves_open_is_named(sample):
    copybook = "01 R.\n 05 N PIC X.\n 05 T PIC X OCCURS 1 TO 2 DEPENDING ON N.\n 05 TAIL PIC X."
    layout, notes = suggest_with_notes(sample("2abc", "in.dat"), Limits(), copybook)
    assert list(layout.columns) == ["N", "T_1", "T_2"]
    assert "TAIL is left out" in notes[1] and "`encoding`" in notes[2]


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


CUSTOMERS = "Name;PLZ;Menge;Umsatz\nMeier;80331;3;12,5\nMüller;01067;n/a;7\n"


def rows_by_proposal(source, next_file=None):
    shown = preview(next_file or source, suggest(source, Limits()), Limits())
    return (
        shown.rows.column_names,
        [tuple(row.values()) for row in shown.rows.to_pylist()],
        [each.position for each in shown.rejects],
    )


def test_rows_that_are_not_in_the_encoding_have_their_say_in_the_types(sample):
    source = sample(CUSTOMERS.replace("PLZ", "Ort"), encoding="cp1252")
    layout, notes = suggest_with_notes(source, Limits())
    assert (layout.encoding, layout.replace_invalid_characters) == ("utf-8", False)
    assert (layout.fields["Ort"], layout.fields["Menge"]) == (Field(), Field())
    assert "windows-1252 gives 'Müller;01067;n/a;7'" in notes[0]


def test_a_proposal_keeps_what_is_stated(sample):
    source = sample(CUSTOMERS.replace("Menge", "Größe"), encoding="cp1252")
    with pytest.raises(DataError, match=r"header is not utf-8 .* windows-1252 gives 'Name;PLZ;Größe;Umsatz'"):
        suggest(source, Limits())
    stated = {"encoding": "cp1252", "null_strings": ["n/a"], "fields": {"sales": {"type": "float", "source": "Umsatz"}}}
    layout, notes = suggest_with_notes(source, Limits(), stated=stated)
    assert (layout.encoding, notes) == ("cp1252", [])
    assert list(dump(layout)["fields"].items()) == [
        ("Name", "text"),
        ("PLZ", "text"),
        ("Größe", {"type": "integer", "decimal_separator": ","}),
        ("sales", {"type": "float", "source": "Umsatz"}),
    ]


def test_a_sample_is_shown_in_the_encodings_that_can_read_it(sample):
    lines = lines_by_encoding(sample("a\nMüller\n", encoding="cp850"), Limits())
    assert lines["cp850"] == "Müller" and not {"utf-8", "windows-1252"} & set(lines)
    assert lines_by_encoding(sample("a\nMüller\n", encoding="utf-16"), Limits())["utf-16"] == "Müller"
    assert lines_by_encoding(sample("a\nb\n"), Limits()) == {}


def test_types_have_room_for_the_next_file(sample):
    first = sample("PLZ;Menge;Umsatz\n80331;3;12,5\n")
    following = sample("PLZ;Menge;Umsatz\n01067;1.200;1.007,25\n", "next.csv")
    assert rows_by_proposal(first, following)[1:] == ([("01067", 1200, 1007.25)], [])


def test_a_notice_below_the_sample_may_be_shorter_in_the_next_file(sample):
    table = '"Positions"\n\nSymbol,Quantity\nAAA,10\nBBB,5\n'
    first = sample(f'{table}\n"For information only, and delayed."\n"Downloaded 04/01/2026"\n')
    for source in (first, sample(table, "next.csv")):
        assert rows_by_proposal(first, source) == (["Symbol", "Quantity"], [("AAA", 10), ("BBB", 5)], [])


LISTS = {
    "underlined": "id  Net name   due\n--- ---------- ----\n  1 North Yard    5\n 13 Quay       NULL\n\n"
    "(2 rows affected)\n\nCompletion time: 2026\n",
    "bars between": " id | Net name | due\n----+----+-----\n  1 | North Yard |   5\n 13 | Quay |\n(2 rows)\n",
    "framed": "+--+--+\n| id | Net name | due |\n+--+--+\n| 1 | North Yard | 5 |\n| 13 | Quay | NULL |\n+--+--+\n"
    "2 rows in set (0.00 sec)\n",
    "pages": "04.03.2026 List 1\n-----\n|id|Net name|due|\n|----|\n| 1|North Yard|5|\n-----\n"
    "\f04.03.2026 List 2\n|id|Net name|due|\n|13|Quay| |\n",
    "drawn": "┌──┬──┐\n│ id │ Net name │ due │\n├──┼──┤\n│ 1 │ North Yard │ 5 │\n│ 13 │ Quay │ │\n└──┴──┘\n",
    "markdown": "| id | Net name | due |\n|---:|:--|---|\n| 1 | North Yard | 5 |\n| 13 | Quay | |\n",
    "commas": "id,Net name,due\n--,--------,---\n1,North Yard,5\n13,Quay,NULL\n\n(2 rows affected)\n",
}


@pytest.mark.parametrize("text", LISTS.values(), ids=LISTS)
def test_a_ruled_list_is_proposed_and_fails_once_its_columns_change(sample, text):
    source = sample(text, "list.txt")
    assert rows_by_proposal(source) == (["id", "Net name", "due"], [(1, "North Yard", 5), (13, "Quay", None)], [])
    with pytest.raises(DataError, match="no rows"):
        rows_by_proposal(source, sample(text.replace("due", "fee"), "next.txt"))


def test_bars_around_a_list_with_no_rule_make_no_column(sample):
    assert rows_by_proposal(sample("|id|name|\n| 1|Ann |\n", "list.txt")) == (["id", "name"], [(1, "Ann")], [])


def test_a_reports_proposal_ignores_titles_and_totals_but_no_line_that_may_be_a_row(sample):
    text = "SALES  PAGE 1\nRegion: North\n  17  Ann    5.00\n  18  Bo     7.50\n  ??  Cy  unknown\n  Total     12.50\n"
    following = sample(text.replace("North", "South").replace("PAGE 1", "PAGE 12"), "next.txt")
    _, rows, rejected = rows_by_proposal(sample(text, "sales.txt"), following)
    assert (rows, rejected) == ([("South", 17, "Ann", 5), ("South", 18, "Bo", 7.5)], [5])


@pytest.mark.parametrize("name", ["DALYTRAN.D261231", "data.txt"])
@pytest.mark.parametrize("data", ["0012 SMITH   0500".encode("cp037") * 9, b"\xc1\xc2\0\0\x12\x3c" * 9])
def test_a_mainframe_file_is_told_to_bring_its_copybook(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(DataError, match="copybook") as error:
        suggest(Source(tmp_path / name, name), Limits())
    assert "encoding" not in str(error.value)


def test_a_later_table_is_not_proposed_in_place_of_the_first(sample):
    text = "id  name\n--- -----\n1   Ann\n2   Bo\n\nkind size  n\n---- ----- --\nfirm small 7\n"
    assert rows_by_proposal(sample(text, "lists.txt"))[1][:2] == [(1, "Ann"), (2, "Bo")]
