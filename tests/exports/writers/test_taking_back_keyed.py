import uuid
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyopenvba.access import ColumnSpec, IndexSpec

from exports.common.errors import DataError
from exports.common.taking_back import ChangedSinceError
from exports.writers.access.database import Database
from tests.exports.writers.readers import dbase, delivery
from tests.exports.writers.test_access import PRIMARY, assert_sound, prepare
from tests.exports.writers.test_taking_back import EVERY_TYPE

STOCK = {"branch": ["N", "N", "S"], "item": [1, 2, 1], "note": ["a", "b", None]}
AS_IT_WAS = [["N", "1", "a"], ["N", "2", "b"], ["S", "1", ""]]
MODES = ["update", "upsert", "replace"]


def deliver(target, rows, mode, keys=("branch",), **more):
    displaced = []
    target.write(rows, mode, keys=keys, displaced=displaced.append, **more)
    return delivery(rows, mode, keys, displaced)


@pytest.mark.parametrize("mode", MODES)
def test_the_displaced_rows_are_handed_over_once_and_come_back(keyed, mode):
    keyed.write(STOCK)
    taken = deliver(keyed, {"branch": ["W", "N"], "note": ["new", "changed"]}, mode)
    before = [
        [str(value) for value in row.values()] for batch in taken.displaced.batches() for row in batch.to_pylist()
    ]
    assert before == AS_IT_WAS[:2]
    assert keyed.undo(taken).taken_back == (1 if mode == "update" else 2)
    assert sorted(keyed.texts()) == AS_IT_WAS


@pytest.mark.parametrize("mode", MODES)
def test_deliveries_are_taken_back_in_the_order_given_and_before_the_new_rows(keyed, mode):
    keyed.write(STOCK)
    first, second = (deliver(keyed, {"branch": ["S"], "item": [1], "note": [note]}, mode) for note in "xy")
    with pytest.raises(ChangedSinceError, match="note = 'x'"):
        keyed.undo(first)
    rows = {"branch": ["S"], "item": [1], "note": ["z"]}
    third = deliver(keyed, rows, mode, take_back=[second, first])
    assert keyed.texts()[2] == ["S", "1", "z"]
    keyed.undo(third)
    assert keyed.texts() == AS_IT_WAS


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("later", ["update", "append"])
def test_a_key_whose_rows_have_changed_is_refused(keyed, mode, later):
    keyed.write(STOCK)
    taken = deliver(keyed, {"branch": ["N", "S"], "note": ["x", "y"]}, mode)
    keyed.write({"branch": ["S"], "note": ["by hand"]}, later, keys=("branch",))
    with pytest.raises(ChangedSinceError, match=r"1 of the 2 .*\(branch = 'S', note = 'y'\)"):
        keyed.undo(taken)


def test_a_later_change_to_another_column_stays_or_keeps_its_row(keyed):
    keyed.write(STOCK)
    updated, added = (deliver(keyed, {"branch": [branch], "note": ["x"]}, "upsert") for branch in "SW")
    keyed.write({"branch": ["S", "W"], "item": [8, 9]}, "update", keys=("branch",))
    keyed.undo(updated)
    assert keyed.texts()[2:] == [["S", "8", ""], ["W", "9", "x"]]
    with pytest.raises(ChangedSinceError):
        keyed.undo(added)


def test_a_row_that_update_did_not_match_is_left_to_its_later_owner(keyed):
    keyed.write(STOCK)
    taken = deliver(keyed, {"branch": ["W"], "note": ["x"]}, "update")
    keyed.write({"branch": ["W"], "note": ["x"]}, "append")
    assert keyed.undo(taken).taken_back == 0
    assert keyed.texts() == [*AS_IT_WAS, ["W", "", "x"]]


@pytest.mark.parametrize("mode", MODES)
def test_part_of_a_delivery_restores_only_its_own_keys(keyed, mode):
    keyed.write(STOCK)
    whole = deliver(keyed, {"branch": ["N", "S"], "item": [7, 8]}, mode)
    keyed.undo(delivery({"branch": ["S"], "item": [8]}, mode, whole.keys, list(whole.displaced.batches())))
    assert {(branch, item) for branch, item, _ in keyed.texts()} == {("N", "7"), ("S", "1")}


def test_rows_of_one_key_get_their_own_values_back_in_any_order(keyed):
    keyed.write(STOCK)
    taken = deliver(keyed, {"branch": ["N"], "note": ["x"]}, "update")
    keyed.write({"branch": ["N", "N"], "item": [2, 1], "note": ["x", "x"]})
    keyed.undo(taken)
    assert keyed.texts() == [["N", "2", "b"], ["N", "1", "a"]]


@pytest.mark.parametrize("mode", MODES)
def test_every_type_is_restored_so_that_the_delivery_before_can_be_taken_back(keyed, mode):
    old = pa.table(EVERY_TYPE).append_column("id", [[1, 2, 3, 4]])
    keyed.write(old, "append")
    before = keyed.read()
    keyed.undo(deliver(keyed, pa.table(EVERY_TYPE).append_column("id", [[4, 3, 2, 1]]), mode, ("id",)))
    assert sorted(keyed.read(), key=str) == sorted(before, key=str)
    assert keyed.undo(delivery(old)).taken_back == 4


def test_dbase_restores_bytes_that_it_cannot_read_and_keeps_deleted_records(make):
    target = make("dbf")
    target.write({"branch": ["N", "N", "S"], "note": ["gone", "é", "c"]}, options={"encoding": "utf-8"})
    data = bytearray(target.path.read_bytes())
    data[data.index(b"\r ") + 1] = ord("*")
    target.path.write_bytes(data)
    target.undo(deliver(target, {"branch": ["N"], "note": ["x"]}, "update"))
    assert target.path.read_bytes()[4:] == data[4:]
    target.undo(delivery({"branch": ["S"], "note": ["c"]}))
    assert dbase(target.path, encoding="utf-8")[1:] == [["N", "é"]]
    with pytest.raises(ChangedSinceError):
        target.undo(delivery({"branch": ["N"], "note": ["gone"]}))


def test_dbase_restores_two_fields_of_one_name(make):
    target = make("dbf")
    target.write({"branch": ["N"], "note": ["a"], "nota": ["b"]})
    target.path.write_bytes(target.path.read_bytes().replace(b"nota", b"note"))
    target.undo(deliver(target, {"branch": ["N"]}, "replace"))
    assert target.read() == [["branch", "note", "note"], ["N", "a", "b"]]


@pytest.mark.parametrize("mode", ["append", *MODES])
def test_access_keeps_its_indexes_numbers_and_defaults(database, mode):
    columns = [
        ColumnSpec("id", "long", autonumber=True),
        ColumnSpec("code", "text"),
        ColumnSpec("price", "currency"),
        ColumnSpec("tag", "guid"),
        ColumnSpec("story", "memo"),
        ColumnSpec("state", "text", default='"new"'),
        ColumnSpec("seen", "datetime", default="Now()"),
        ColumnSpec("done", "boolean"),
    ]
    prepare(database, columns, [PRIMARY, IndexSpec("Price", ("price",), unique=True)])

    def rows(numbers, step):
        return {
            "code": [f"c{n}" for n in numbers],
            "price": [Decimal(n) + step for n in numbers],
            "tag": [str(uuid.UUID(int=n + 1000 * step)) for n in numbers],
            "story": [f"é{step}" * 10 * n for n in numbers],
        }

    database.write(rows(range(200), 0) | {"seen": [datetime(2027, 1, 31, 9)] * 200}, "append")
    before = database.texts()
    database.undo(deliver(database, rows(range(100, 300), 1000), mode, ("code",)))
    assert sorted(database.texts()) == sorted(before)
    assert_sound(database.path)


def test_access_refuses_to_restore_a_value_that_a_unique_index_has_given_away(database):
    prepare(database, [ColumnSpec("id", "long"), ColumnSpec("code", "text")], [IndexSpec("C", ("code",), unique=True)])
    database.write({"id": [1], "code": ["a"]})
    taken = deliver(database, {"id": [1], "code": ["b"]}, "update", ("id",))
    database.write({"id": [2], "code": ["a"]}, "append")
    with pytest.raises(ChangedSinceError, match="'a' is already in 'Data'"):
        database.undo(taken)


def test_access_needs_related_rows_to_have_their_match_only_at_the_end(make):
    target = make("accdb")
    prepare(target, [ColumnSpec("id", "long"), ColumnSpec("name", "text")], [PRIMARY])
    made = Database(target.path)
    made.create_table("Orders", [ColumnSpec("buyer", "long")])
    made.create_relationship("Buyers", "Orders", ["buyer"], "Data", ["id"])
    made.save(target.path)
    taken = delivery({"id": [1], "name": ["Ad"]})
    target.write(taken.rows, "append")
    target.write({"buyer": [1]}, "append", table="Orders")
    with pytest.raises(DataError, match="would have no match"):
        target.undo(taken)
    target.write({"id": [1], "name": ["Ada"]}, "append", take_back=[taken])
    assert target.texts() == [["1", "Ada"]]
