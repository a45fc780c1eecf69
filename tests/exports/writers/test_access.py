import random
import shutil
import struct
from datetime import datetime, timedelta
from decimal import Decimal

import pytest
from pyopenvba.access import AccessDatabase, ColumnSpec, IndexSpec
from pyopenvba.access._index import leaf_entries
from pyopenvba.access._pages import read_usage_map, read_usage_map_ref
from pyopenvba.access._rows import split_row

from exports.common.errors import DataError, MisfitError
from exports.writers.access.collation import index_key
from exports.writers.access.database import Database, blank
from tests.exports.writers.readers import mdbtools, stored
from tests.support.corpus import corpus

PRIMARY = IndexSpec("PrimaryKey", ("id",), primary=True, unique=True, required=True)


def prepare(target, columns, indexes=()):
    made = blank(target.format.name)
    made.create_table("Data", columns, indexes)
    made.save(target.path)


def assert_sound(path):
    """Each index lists each row under its key and in order, and no page is both free and in use, or used twice."""
    made = Database(path)
    used = []
    for table in (*made.tables(), made.table("MSysObjects")):
        definition = table.definition
        rows = {(page, slot): table._exact_values(split_row(definition, data)) for page, slot, data in table.raw_rows()}
        assert len(rows) == table.row_count
        for _, real, columns in table._real_indexes():
            keys = ((table._key(real, columns, values), *place) for place, values in rows.items())
            stored = [(entry.key, entry.page, entry.row) for entry in leaf_entries(made.store, real.root_page)]
            assert stored == sorted(key for key in keys if key[0] is not None)
        maps = [definition.owned_pages_ref, *(real.usage_map_ref for real in definition.real_indexes)]
        maps += [owned for owned, _ in definition.column_usage_maps.values()]
        used += [page for reference in maps for page in read_usage_map_ref(made.store, reference).pages()]
    assert len(used) == len(set(used))
    assert set(used).isdisjoint(read_usage_map(made.store, 1, 0).pages())


@pytest.fixture(params=["accdb", "accdb-dao"])
def real(request, make):
    target = make(request.param)
    shutil.copyfile(corpus("databases/testV2010.accdb"), target.path)
    return target


def test_other_tables_stay(database):
    database.write({"a": ["one"]}, table="First")
    database.write({"b": ["two"]}, table="Second table")
    database.write({"a": ["three"]}, table="FIRST")
    assert (database.texts("First"), database.texts("Second table")) == ([["three"]], [["two"]])
    assert mdbtools("mdb-ver", database.path).strip() == {"mdb": "JET4", "accdb": "ACE12"}[database.format.name]


def test_narrow_rows_never_pass_255_a_page(database):
    database.write({"flag": [n % 3 == 0 for n in range(700)]})
    assert database.texts() == [["0" if n % 3 else "1"] for n in range(700)]
    assert max(slot for _, slot, _ in AccessDatabase(database.path).table("Data").raw_rows()) == 254


def test_long_text_of_every_storage_kind_reads_back(database):
    texts = ["", "abc", "é" * 32, "x" * 33, "y" * 1908, "z" * 1909, "w" * 2036, "ü" * 40_000, None, "v" * 300]
    database.write({"id": range(10), "memo": texts})
    assert [row["memo"] for row in AccessDatabase(database.path).table("Data").rows()] == texts
    database.write({"id": [7, 1], "memo": ["short", "q" * 9000]}, "update", keys=("id",))
    texts[7], texts[1] = "short", "q" * 9000
    # mdb-export prints an empty memo as it does a null.
    assert [memo for _, memo in database.texts()] == [text or "" for text in texts]
    assert_sound(database.path)


def test_microseconds_are_stored(database):
    moment = datetime(2027, 1, 31, 1, 2, 3, 4005)
    assert "finer digits" in database.write({"at": [moment]}).notes[0]
    (row,) = AccessDatabase(database.path).table("Data").rows()
    assert abs(row["at"] - moment) < timedelta(microseconds=1)


def test_many_long_texts_in_one_row_become_memos_in_a_new_table_and_a_misfit_in_an_old_one(database):
    rows = {f"c{n}": ["é€" * 120] for n in range(12)}
    database.write(rows)
    assert database.texts() == [["é€" * 120] * 12]
    prepare(database, [ColumnSpec(name, "text") for name in rows])
    with pytest.raises(MisfitError, match=r"Row 1.*4,000 bytes"):
        database.write(rows, "append")


def test_values_go_into_each_type_of_a_table_that_is_there(database):
    kinds = ["byte", "integer", "single", "currency", "guid", "boolean"]
    prepare(database, [ColumnSpec(kind, kind) for kind in kinds])
    guid = "{12345678-9ABC-DEF0-1234-56789ABCDEF0}"
    row = dict(zip(kinds, ([255], ["-7"], [1.5], [Decimal("-2.25")], [guid], [1]), strict=True))
    database.write(row, "append")
    # mdb-export prints a GUID with one hyphen less, and then as hex.
    printed = b"{12345678-9ABC-DEF0-123456789ABCDEF0}".hex().upper()
    assert database.texts() == [["255", "-7", "1.5", "-2.2500", printed, "1"]]
    for wrong in (
        {"byte": [256]},
        {"single": [0.123456789]},
        {"currency": [0.00001]},
        {"currency": [Decimal("0.00001")]},
        {"currency": [10**15]},
        {"currency": [Decimal(10**37)]},
        {"boolean": [None]},
    ):
        with pytest.raises(MisfitError, match=f"Row 1, column '{next(iter(wrong))}'"):
            database.write(wrong, "append")


def test_the_table_s_numbers_defaults_and_rules_apply(database):
    columns = [
        ColumnSpec("id", "long", autonumber=True),
        ColumnSpec("name", "text", 5, required=True),
        ColumnSpec("state", "text", default='"new"'),
        ColumnSpec("age", "long", validation_rule=">0"),
    ]
    prepare(database, columns, [PRIMARY])
    database.write({"id": [10, 3], "name": ["a", "b"]}, "append")
    database.write({"name": ["c"], "age": [1]}, "append")
    assert database.texts() == [["10", "a", "new", ""], ["3", "b", "new", ""], ["11", "c", "new", "1"]]
    for column, wrong in (("age", [1, 0]), ("name", ["x", None]), ("name", ["x", "sixsix"]), ("id", [12, 3])):
        with pytest.raises(MisfitError, match=f"Row 2, column '{column}'"):
            database.write({"name": ["x", "y"], column: wrong}, "append")
    with pytest.raises(DataError, match="requires the column 'name'"):
        database.write({"age": [1]}, "append")


@pytest.mark.parametrize("kind", ["mdb", "accdb-dao"])
def test_indexes_three_levels_deep_stay_true_through_every_mode(make, kind):
    database, shuffled = make(kind), random.Random(1).sample(range(900), 900)
    prepare(database, [ColumnSpec("id", "long"), ColumnSpec("name", "text")], [PRIMARY, IndexSpec("n", ("name",))])
    database.write({"id": shuffled, "name": [f"{n % 50}" + "x" * 200 for n in shuffled]})
    database.write({"id": range(850, 950), "name": ["y" * 250] * 100}, "upsert", keys=("id",))
    database.write({"id": range(300), "name": ["z"] * 300}, "replace", keys=("id",))
    assert_sound(database.path)
    expected = [[str(n), "z" if n < 300 else "y" * 250 if n >= 850 else f"{n % 50}" + "x" * 200] for n in range(950)]
    assert sorted(database.texts(), key=lambda row: int(row[0])) == expected
    # Deleting finds each entry from the root down, which tries the nodes as well as the leaves.
    table = AccessDatabase(database.path).table("Data")
    for row, _ in list(table.rows_with_ids())[::19]:
        table.delete_row(row)
    assert table.row_count == 900


def test_overwriting_uses_the_same_pages_again(make):
    database, rows = make("accdb-dao"), {"id": range(3000), "memo": ["x" * 400] * 3000}
    database.write(rows, table="First")
    database.write(rows)
    size = database.path.stat().st_size
    database.write({"id": [1]}, table="First")
    database.write(rows, "append")
    assert database.path.stat().st_size < size * 1.1
    assert sorted(database.texts()) == sorted([[str(n), "x" * 400] for n in range(3000)] * 2)
    assert_sound(database.path)


def test_a_relationship_is_kept_whole(database):
    made = blank(database.format.name)
    made.create_table("Data", [ColumnSpec("id", "long")], [PRIMARY])
    made.create_table("Orders", [ColumnSpec("customer", "long")])
    made.create_relationship("Link", "Orders", ["customer"], "Data", ["id"])
    made.save(database.path)
    database.write({"id": [1]})
    database.write({"customer": [1, None]}, table="Orders")
    for table, rows in (("Orders", {"customer": [2]}), ("Data", {"id": [2]})):
        with pytest.raises(DataError, match="would have no match in 'Data'"):
            database.write(rows, table=table)


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        ("a.b", ["x"], "does not allow the name 'a.b'"),
        ("Data", ["x" * 65], "does not allow the name"),
        ("MSysObjects", ["x"], "does not allow the name"),
        ("Data", ["x", "X"], "the same column"),
        ("Data", [f"c{n}" for n in range(256)], "255 at most"),
    ],
)
def test_what_access_could_not_open_is_refused(make, table, columns, message):
    with pytest.raises(DataError, match=message):
        make("accdb").write({name: [1] for name in columns}, table=table)


def test_text_keys_are_those_that_access_2010_wrote():
    made, compared = AccessDatabase(corpus("databases/testV2010.accdb")), 0
    for index in (index for table in made.tables(include_system=True) for index in table.indexes):
        if all(column.type_name in ("Text", "Long") for column, _ in index.columns):
            for entry, row in zip(leaf_entries(made.store, index.real.root_page), index.rows(), strict=True):
                if "\x03" not in str(row.get("Name")):
                    assert index_key([row[name] for name in index.column_names], index.columns) == entry.key
                    compared += 1
    assert compared > 100


def test_a_real_file_keeps_its_rows_and_other_tables(real):
    before = {name: real.read(name) for name in ("Table1", "Table2", "Table3", "Table4")}
    real.write({"A": ["O'Neil-Zoë"], "E": [7], "G": [datetime(1950, 6, 1, 18)], "I": [True]}, "append", table="Table1")
    real.write({"b": ["x", "y"]}, "append", table="Table3")
    real.write({"name": ["x", "y"]}, "append", table="Table4")
    real.write({"n": [1]}, table="Brand new")
    added = ["O'Neil-Zoë", None, "0", "0", "7", "0", "1950-06-01 18:00:00", "0.0000", "1"]
    assert real.read("Table1") == [*before["Table1"], added]
    assert real.read("Table2") == before["Table2"]
    assert real.texts("Table3") == [["1", "x"], ["2", "y"]]
    assert len({guid for _, guid in real.texts("Table4")}) == 2
    assert real.texts("Brand new") == [["1"]]
    assert_sound(real.path)


@pytest.mark.parametrize(
    ("key", "message"), [("ABCDEFG", "already in"), (None, "cannot be empty"), ("東", "sort order")]
)
def test_a_real_file_s_primary_key_is_enforced(real, key, message):
    with pytest.raises(MisfitError, match=f"Row 2, column 'A'.*{message}"):
        real.write({"A": ["fine", key]}, "append", table="Table1")


@pytest.mark.slow
def test_a_file_past_128_mb_changes_to_the_larger_kind_of_usage_map(make):
    database = make("accdb-dao")
    rows = {"id": range(80_000), **{name: ["€" * 250] * 80_000 for name in "abc"}}
    database.write(rows)
    database.write({"id": [-1]}, "append")
    assert database.path.stat().st_size > 140 << 20
    assert [row[0] for row in database.texts()] == [*map(str, range(80_000)), "-1"]
    assert_sound(database.path)


def test_a_moment_just_before_midnight_stays_in_its_day(database):
    last = [datetime(year, 12, 31, 23, 59, 59, 999999) for year in (9999, 2999, 100)]
    database.write({"until": last})
    # mdbtools cannot print such years.
    serials = [struct.unpack("<d", bytes.fromhex(value))[0] for value in stored(database.path, "until", 9)]
    assert list(map(int, serials)) == [(moment - datetime(1899, 12, 30)).days for moment in last]
    assert round(serials[0] % 1 * 86400, 3) == 86399
