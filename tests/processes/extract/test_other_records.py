"""Header, trailer and parent records, in each kind of file that has them."""

import pytest

from exports.common.errors import DataError, SettingError
from processes.extract.binary import framing
from processes.extract.delimited import reader as delimited
from processes.extract.fixed_text import reader as fixed_text
from tests.processes.extract.positional import column
from tests.support.reading import read

# A type and a value each: a bank, an account in it, a payment, and a note.
RECORDS = ["P0", "B1", "A2", "P3", "N9", "P4", "A5", "P6", "B7", "P8"]
CARRIED = [(None, None, 0), (1, 2, 3), (1, 2, 4), (1, 5, 6), (7, None, 8)]


@pytest.fixture(params=["delimited", "fixed_width_text", "fixed_width_binary"])
def read_records(request):
    def with_value(name, **keys):
        return keys | ({"headers": [None, name]} if request.param == "delimited" else {"columns": {name: column(1, 1)}})

    def run(records, header=False, trailer=False, select=True):
        layout = {
            "record_type": request.param,
            "select": {"kind": "P"},
            "parents": [with_value("bank", select={"kind": "B"}), with_value("account", select={"kind": ["A"]})],
            "header": with_value("day", pattern="^H") if header else None,
            "trailer": with_value("count", pattern="^T") if trailer else None,
            "fields": dict.fromkeys(["bank", "account", "amount"], "integer"),
            "exclude_columns": ["kind"],
        }
        if not select:
            layout |= {"select": {}, "parents": [], "fields": {"amount": "integer"}}
        stored = [record.encode("latin-1") for record in records]
        if request.param == "delimited":
            lines = [b"%b,%b%b" % (each[:1], each[1:], b",more,fields" * (each[:1] in b"NB")) for each in stored]
            return read(b"\n".join(lines), headers=["kind", "amount"], **layout)
        layout["columns"] = {"kind": column(0, 1), "amount": column(1, 1)}
        is_text = request.param == "fixed_width_text"
        return read(b"\n".join(stored), **layout) if is_text else read(b"".join(stored), record_width=2, **layout)

    return run


@pytest.mark.parametrize("is_in_small_blocks", [False, True])
def test_parents_go_down_into_their_rows_until_an_outer_one_comes(read_records, monkeypatch, is_in_small_blocks):
    if is_in_small_blocks:
        monkeypatch.setattr(framing, "BLOCK_BYTES", 2)
        monkeypatch.setattr(framing, "BLOCK_RECORDS", 1)
        monkeypatch.setattr(fixed_text, "BLOCK_CHARACTERS", 50)
        monkeypatch.setattr(delimited, "WINDOW_BYTES", 5)
    outcome = read_records(RECORDS)
    assert (outcome.rows, outcome.rejects, outcome.files[0].filtered) == (CARRIED, [], 5)


def test_a_parent_that_cannot_be_read_costs_its_rows(read_records):
    outcome = read_records(["A1", "P2", "A\xff", "P3", "P4", "A5", "P6"])
    assert outcome.rows == [(None, 1, 2), (None, 5, 6)]
    assert ["Its parent record" in reject.reason for reject in outcome.rejects] == [True, True]


def test_the_header_and_the_trailer_go_to_checks(read_records):
    outcome = read_records(["H4", *RECORDS, "T5"], header=True, trailer=True)
    file = outcome.files[0]
    assert (outcome.rows, file.header_values, file.trailer_values, file.skipped) == (
        CARRIED,
        {"day": "4"},
        {"count": "5"},
        2,
    )


@pytest.mark.parametrize(("records", "role"), [(["P1", "T1"], "header"), (["H4", "P1"], "trailer"), (["H4"], "record")])
def test_no_row_is_taken_for_a_missing_header_or_trailer(read_records, records, role):
    with pytest.raises(DataError, match=f"{role}.* is missing"):
        read_records(records, header=True, trailer=True)


def test_a_delimited_header_record_may_stand_above_the_names():
    layout = {"header": {"headers": [None, "day"]}, "trailer": {"headers": [None, "total"]}, "num_header_lines": 1}
    text = 'HDR;"4; March"\nid;name;due\n1;Ann;2,50\n2;Bo;1,00\n'
    outcome = read(f"{text}TRL;3,50;\nEOF\n\n", num_trailer_lines=1, **layout)
    assert (outcome.columns, outcome.lines) == (["id", "name", "due"], [3, 4])
    assert (outcome.files[0].header_values, outcome.files[0].trailer_values) == ({"day": "4; March"}, {"total": "3,50"})
    with pytest.raises(DataError, match="should have 2 fields, but '2;Bo;1,00' has 3"):
        read(text, **layout)


def test_a_bank_statement_in_bai2_gives_its_transactions_with_their_accounts():
    text = (
        "01,BANK,US,260304,0800,1,,,2/\n02,US,BANK,1,260303,,USD,2/\n03,111,USD,010,500,,/\n"
        "16,165,1500,0,R1,,DEALER/\n16,475,20,0,R2/\n49,2020,4/\n03,222/\n16,195,7,0,R3,,WIRE\n49,7,3/\n"
        "98,2027,2,9/\n99,2027,1,11/\n"
    )
    outcome = read(
        text,
        record_suffix="/",
        short_rows="pad",
        headers=["record", "code", "amount", None, "reference", None, "text"],
        select={"record": "16"},
        parents=[{"select": {"record": "03"}, "headers": [None, "account"]}],
        trailer={"pattern": "^99,", "headers": [None, "total", "groups", "records"]},
    )
    assert outcome.rows == [
        ("111", "16", "165", "1500", "R1", "DEALER"),
        ("111", "16", "475", "20", "R2", None),
        ("222", "16", "195", "7", "R3", "WIRE"),
    ]
    assert outcome.files[0].trailer_values["records"] == "11"


def test_a_quote_in_a_record_of_another_type_swallows_no_row():
    assert read('N,"a\nP,1\nN,b"\n', headers=["kind", "n"], select={"kind": "P"}).rows == [("P", "1")]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"select": {"kind": "P"}}, "select.kind: There is no such column in `headers`"),
        ({"headers": ["a"], "parents": [{"headers": ["b"]}]}, "by which values"),
        ({"headers": ["a"], "parents": [{"select": {"a": "1"}, "headers": ["a"]}]}, "already have a column 'a'"),
        ({"header": {"columns": {"a": column(0, 1)}}}, "give `headers` instead"),
    ],
)
def test_settings_that_cannot_work_are_refused(layout, message):
    with pytest.raises(SettingError, match=message):
        read("a\n", **layout)


@pytest.mark.parametrize("window", [5, 2**20])
def test_records_that_go_on_in_further_lines_lose_nothing(monkeypatch, window):
    monkeypatch.setattr(delimited, "WINDOW_BYTES", window)
    text = (
        "03/\r\n88,111,USD/\r\n16,165,1500,0,R1,,ACME, INC\r\n88,INVOICE 7\r\n88,AND 8\r\n16,475/\r\n"
        "88,20,V,260304,,R2/\r\n49,1520/\r\n88,9/\r\n16,195,7/\r\n99,1527,1,11/\r\n"
    )
    outcome = read(
        text,
        record_suffix="/",
        continuation_prefix="88,",
        short_rows="pad",
        long_rows="join",
        headers=["record", "code", "amount", "details"],
        select={"record": "16"},
        parents=[{"select": {"record": "03"}, "headers": [None, "account"]}],
        trailer={"pattern": "^99,"},
    )
    assert outcome.rows == [
        ("111", "16", "165", "1500", "0,R1,,ACME, INC,INVOICE 7,AND 8"),
        ("111", "16", "475", "20", "V,260304,,R2"),
        ("111", "16", "195", "7", None),
    ]
    assert (outcome.lines, outcome.rejects) == ([3, 6, 10], [])


def test_the_trailer_and_header_between_two_joined_files_are_no_rows(read_records):
    outcome = read_records(["H1", "P2", "T1", "H3", "P4", "T1"], header=True, trailer=True, select=False)
    assert [row[0] for row in outcome.rows] == [2, 4]
    assert ["several files joined" in reject.reason for reject in outcome.rejects] == [True, True]
