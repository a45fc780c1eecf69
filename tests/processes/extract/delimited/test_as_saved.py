"""Files as people save them give the clean file's rows, or a message that names the setting."""

import pytest

from exports.common.errors import DataError
from tests.support.reading import read, read_headed

CLEAN = "id,name,city\n1,Ann,Leeds\n2,Bob,York\n"
ROWS = [("1", "Ann", "Leeds"), ("2", "Bob", "York")]
FIELDS = dict.fromkeys(["id", "name", "city"], "text")
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "byte order mark": "\ufeff" + CLEAN,
    "sep line": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";"),
    "blank lines on top": "\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n"),
    "trailing empty column": CLEAN.replace("\n", ",\n"),
    "trailing delimiter in the header alone": CLEAN.replace("city", "city,"),
    "trailing delimiter in the rows alone": CLEAN.replace("Leeds", "Leeds,").replace("York", "York,"),
    "spaced header": CLEAN.replace("id,name,city", " id , name,city "),
    "a space after each delimiter": CLEAN.replace(",", ", "),
    "spaces before quotes": 'id; "name"; city\n1;  Ann; "Leeds"\n"2";"Bob"; York\n',
    "protected from a spreadsheet": '="id",name,city\n="1",Ann,Leeds\n"=""2""",Bob,="York"\n',
    "all quoted": '"id","name","city"\n"1","Ann","Leeds"\n"2","Bob","York"\n',
    "comment on top": "# exported, today\n" + CLEAN,
}
TITLED = {
    "title": "Customers\n" + CLEAN,
    "padded titles": "Customers,,\nAs of,2026-03-04,\n,,\n" + CLEAN,
    "title with a comma": "Customers, March\n" + CLEAN,
    "labels": "Account:,Main\nOwner:,Ann\n\n" + CLEAN,
    "title with a stray quote": '"Top customers\n\n' + CLEAN,
    "titles over semicolons": "Kunden, alle\nStand 4.3.2026\n\n" + CLEAN.replace(",", ";"),
    "notes over most columns": "Some notes,,\nthat,spread,\nout,,far\n" + CLEAN,
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("header", [1, "auto"])
def test_a_saved_file_gives_the_clean_rows(text, header):
    outcome = read(text, name="IN.CSV", num_header_lines=header)
    assert (outcome.columns, outcome.rows, outcome.rejects) == (list(FIELDS), ROWS, [])


@pytest.mark.parametrize("text", TITLED.values(), ids=TITLED)
@pytest.mark.parametrize("fields", [{}, FIELDS])
def test_auto_finds_the_header_below_titles(text, fields):
    outcome = read(text, num_header_lines="auto", fields=fields)
    assert (outcome.columns, outcome.rows, outcome.rejects) == (list(FIELDS), ROWS, [])


@pytest.mark.parametrize(
    ("text", "columns", "count"),
    [
        ("1,Ann,12.50\n2,Bob,3.00\n", ["$0", "$1", "$2"], 2),
        ("region,2025,2026\nnorth,5,7\n", ["region", "2025", "2026"], 1),
        ("Sales\n\nregion,2025,2026\nnorth,5,7\n", ["region", "2025", "2026"], 1),
        ("land,2026-01-01\nPeru,5\n", ["land", "2026-01-01"], 1),
        (",name\n0,Ann\n1,Bob\n", ["$0", "name"], 2),
        (",a,b\nx,y,z\np,q,r\n", ["$0", "a", "b"], 2),
        ("a,b,c,d\nx,,,\ny,,,\np,q,r,s\n", ["a", "b", "c", "d"], 3),
        ("name\nAnn\nBob\n", ["name"], 2),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_auto_takes_no_row_for_a_header_or_a_title(text, columns, count):
    outcome = read(text, num_header_lines="auto")
    assert (outcome.columns, len(outcome.rows)) == (columns, count)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("1,5;2,5\n3,5;4,5\n", ("1,5", "2,5")),
        ("Lee, Ann;5\nRoe, Bob;6\n", ("Lee, Ann", "5")),
        ("1,a;b;c\n2,d;e;f\n", ("1", "a;b;c")),
        ("1,a|b\n2,c\n", ("1", "a|b")),
        ('"a;b;c"\n"d;e;f"\n', ("a;b;c",)),
        ("a,b\tc\nd,e\tf\n", ("a,b", "c")),
    ],
)
def test_the_delimiter_is_a_comma_unless_another_is_plain(text, first):
    assert read(text).rows[0] == first


def test_a_header_with_no_delimiter_means_one_column():
    assert read_headed("emails\na@x;b@x\nc@x;d@x\n").rows == [("a@x;b@x",), ("c@x;d@x",)]


@pytest.mark.parametrize(
    ("text", "layout", "message"),
    [
        ("Title\n\n" + CLEAN, {"num_header_lines": 1, "fields": FIELDS}, "line 3. Set `num_header_lines` to 3"),
        ("Title\n\n" + CLEAN, {"num_header_lines": 1}, "`num_header_lines` to 3"),
        ("Title,,\n" + CLEAN, {"num_header_lines": 1}, "`num_header_lines` to 2"),
        (CLEAN, {"fields": FIELDS}, "line 1. Set `num_header_lines` to 1"),
        (CLEAN, {"num_header_lines": 2, "fields": FIELDS}, "line 1. Set `num_header_lines` to 1"),
        ("1,2,3\n", {"fields": FIELDS}, "give the names in `headers`"),
        (SAVED["semicolons"], {"num_header_lines": 1, "field_delimiter": ",", "fields": FIELDS}, "delimiter` to ';'"),
        (CLEAN, {"num_header_lines": 1, "fields": {"id": "text", "zip": "text"}}, "column 'zip' is missing"),
        ("a,b\nx,1\nTotal,1\n", {"num_header_lines": "auto", "fields": {"total": "text"}}, "'total' is missing"),
        (CLEAN, {"num_header_lines": 9}, "ends before its header"),
        (CLEAN.encode("utf-16"), {"num_header_lines": 1}, "`encoding`"),
        (CLEAN.encode("utf-16"), {"num_header_lines": "auto"}, "`encoding`"),
        (CLEAN.encode("utf-16-le"), {"num_header_lines": "auto"}, "`encoding`"),
        ('id, "name"\n1,Ann\n', {"num_header_lines": 1, "fields": {"name": "text"}}, "`trim_whitespace`"),
        ("", {}, "in.csv: The file is empty"),
        ("\ufeff \r\n", {"num_header_lines": 1}, "in.csv: The file is empty"),
    ],
)
def test_settings_that_do_not_fit_are_named(text, layout, message):
    with pytest.raises(DataError, match=message):
        read(text, **layout)


def test_spaces_are_values_unless_one_follows_every_delimiter():
    assert read_headed("a,b\n1, x\n").rows == [("1", " x")]
    assert read_headed('a, b, c\n1,, " x, y"\n2, " z", w \n').rows == [("1", None, " x, y"), ("2", " z", "w ")]


def test_a_backslash_escape_knows_null_and_control_characters():
    lines = [r"1,\N", r"2,a\tb\nc\rd\0", r"3,\\N", r"4,N\,\x", r'5,"\N\t"', "6,"]
    outcome = read("\n".join(lines), escape="\\", empty_as_null=False)
    assert [value for _, value in outcome.rows] == [None, "a\tb\nc\rd\0", "\\N", "N,x", "N\t", ""]
    assert read("1,^N^t", escape="^").rows == [("1", "Nt")]


def test_values_are_taken_as_stored_on_request():
    outcome = read('1, \\N\\t\n="2", x\n', escape="\\", as_stored=True)
    assert outcome.rows == [("1", " Nt"), ('="2"', " x")]
