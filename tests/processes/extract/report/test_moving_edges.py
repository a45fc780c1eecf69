import pytest

from tests.processes.extract.positional import read_file

SLACK = {"text": {"offset": 0, "width": 10}, "amount": {"offset": 10, "slack": 5}}
ONE_WORD = {"code": {"offset": 0, "width": 5, "one_word": True}, "name": {"offset": 5}}


def read(tmp_path, line, columns):
    (tmp_path / "a.txt").write_text(f"{line}\nx\n")
    result = read_file(tmp_path / "a.txt", "report", detail={"mask": ["*", "  *"], "columns": columns})
    return None if result.rejects else tuple(result.table.to_pylist()[0].values())


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("Tea            12.00", ("Tea", "12.00")),
        ("Hire of a van  12.00", ("Hire of a van", "12.00")),
        ("Hire of van 7  12.00", ("Hire of van 7", "12.00")),
        ("Hire of van 77 12.00", ("Hire of van 77", "12.00")),
        ("Hire of a van", ("Hire of a van", "")),
        ("Tea    -1,234,567.00", ("Tea", "-1,234,567.00")),
        ("Tea     1 234 567,00", ("Tea", "1 234 567,00")),
        ("Teacups 1,234,567.00", ("Teacups", "1,234,567.00")),
        ("Teacup set  $  12.00", ("Teacup set", "$  12.00")),
        ("Teacup set - 1212.00", ("Teacup set", "- 1212.00")),
        # Past the slack, and where digits may belong to either side, the edge stays and cuts.
        ("Hire of lawnmowers 1", None),
        ("Teacups 123 456,00", None),
        ("Order 12345678901234", None),
    ],
)
def test_an_edge_with_slack_gives_way_to_a_long_text_or_number(tmp_path, line, values):
    assert read(tmp_path, line, SLACK) == values


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("4010 Cash at bank", ("4010", "Cash at bank")),
        ("7 Cash at bank", ("7", "Cash at bank")),
        ("  1004010 - Cash - petty", ("1004010", "Cash - petty")),
        ("12   -5 degrees", ("12", "-5 degrees")),
        ("1004010", ("1004010", "")),
    ],
)
def test_a_column_of_one_word_ends_where_that_does(tmp_path, line, values):
    assert read(tmp_path, line, ONE_WORD) == values


def test_a_column_starts_after_its_words_wherever_they_stand(tmp_path):
    (tmp_path / "a.txt").write_text("7 Acme Terms: 30\n4010 Birch and Sons   Terms: none\n12 Juno\n")
    columns = {**ONE_WORD, "name": {"offset": 5, "width": 5}, "terms": {"offset": 16, "after": "Terms:"}}
    result = read_file(tmp_path / "a.txt", "report", detail={"mask": "#", "columns": columns})

    assert [tuple(row.values()) for row in result.table.to_pylist()] == [
        ("7", "Acme", "30"),
        ("4010", "Birch and Sons", "none"),
    ]
    assert [reject.raw for reject in result.rejects] == ["12 Juno"]
