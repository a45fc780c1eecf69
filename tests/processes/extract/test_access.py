import json
import uuid
from datetime import date, datetime
from decimal import Decimal

import pytest
from pyopenvba.access import AccessDatabase, ColumnSpec
from pyopenvba.access._complex import Attachment

from exports.common.errors import DataError
from exports.writers.access.database import blank
from tests.support.corpus import corpus
from tests.support.reading import read


@pytest.fixture(scope="module")
def two_tables():
    database = blank("accdb")
    kinds = {"id": "guid", "amount": "currency", "single": "single", "at": "datetime", "note": "memo"}
    table = database.create_table("Orders", [ColumnSpec(*each) for each in kinds.items()])
    gone = table.insert_row({"note": "deleted"})
    values = uuid.UUID(int=5), Decimal("1.2345"), 0.1, 46000.0 + 1 / 86400 - 7e-12, "é€" * 5000
    table.insert_row(dict(zip(kinds, values, strict=True)))
    table.delete_row(gone)
    table = database.create_table("Shops", [ColumnSpec("name", "text")])
    for number in range(600):
        table.insert_row({"name": str(number)})
    return database.to_bytes()


def test_a_file_of_access_itself_has_its_publishers_values():
    expected = json.loads(corpus("databases/testV2010.accdb.expected.json").read_text())
    outcome = read(corpus("databases/testV2010.accdb").read_bytes(), "a.accdb", table="table1", exclude_columns=["H"])
    rows = [tuple((row | {"G": date.fromisoformat(row["G"])}).values()) for row in expected["rows"]]
    assert sorted(outcome.rows) == sorted(rows)


def test_a_tables_types_are_kept_and_deleted_rows_left_out(two_tables):
    assert read(two_tables, "a.accdb", table="Orders").rows == [
        (str(uuid.UUID(int=5)), Decimal("1.2345"), 0.1, datetime(2025, 12, 9, 0, 0, 1), "é€" * 5000)
    ]


@pytest.mark.parametrize("table", [None, "Order"])
def test_the_tables_are_listed_where_none_is_picked(two_tables, table):
    with pytest.raises(DataError, match=r"Set `table` to one of 'Orders', 'Shops'\."):
        read(two_tables, "a.accdb", table=table)


def test_a_damaged_file_fails(two_tables):
    last_page = (
        two_tables.rindex("599".encode("utf-16-le") if b"\xff\xfe599" not in two_tables else b"\xff\xfe599") // 4096
    )
    for content, message in (
        (two_tables[: last_page * 4096], "cut short"),
        (two_tables[:-1], "cut short"),
        (two_tables[:20] + b"\0" + two_tables[21:], "Access 97"),
        (b"a,b\n", "no Access database"),
    ):
        with pytest.raises(DataError, match=message):
            read(content, "a.mdb", table="Shops")


def test_several_values_and_attachments_are_json(tmp_path):
    database = AccessDatabase.create_new(tmp_path / "a.accdb")
    table = database.create_table("Shops", [ColumnSpec("name", "text")])
    table.add_complex_column("tags", "Text")
    database.table("Shops").add_complex_column("files", "attachment")
    table = database.table("Shops")
    table.insert_row({"name": "A"})
    table.insert_row({"name": "B"})
    key = next(table.rows())["tags"]
    table.set_multi_values("tags", key, ["x", "y"])
    table.set_attachments("files", key, [Attachment(name="a.txt", data=b"hi")])
    assert read(database.to_bytes(), "a.accdb", table="Shops").rows == [
        ("A", '["x","y"]', '[{"name":"a.txt","data":"6869"}]'),
        ("B", None, None),
    ]
