import random
from collections import Counter
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from exports.common.errors import DataError
from exports.common.taking_back import ChangedSinceError
from tests.exports.writers.readers import delivery

SCHEMA = pa.schema({"id": pa.int64(), "name": pa.string()})
NAMES = {1: "Ada", 2: "Grace", 3: "Alan", 4: "Edsger", 5: "Barbara"}
EVERY_TYPE = {
    "text": ['=1+1,"é"\r\n<&>', " padded ", "", None],
    "a rather long name": [-(2**63), 0, -1, None],
    "amount": pa.array([Decimal("1.50"), Decimal("-1234567890123456.78"), Decimal(0), None], pa.decimal128(20, 2)),
    "ratio": [0.1 + 0.2, 1e-30, -2.0, None],
    "flag": [True, False, True, None],
    "day": [date(2027, 1, 31), date(1815, 12, 10), date(1900, 2, 28), None],
    "moment": [datetime(2027, 1, 31, 1, 2, 3, 4005), datetime(1850, 6, 1, 18), datetime(2027, 1, 1), None],
    "zoned": [datetime(2027, 1, 31, 9, tzinfo=UTC)] * 3 + [None],
    "time": [time(13, 30), time(0), time(23, 59, 59), None],
    "bytes": [b"\xab\x00", b"\x00", b"", None],
}


def people(*ids):
    return pa.table({"id": ids, "name": [NAMES[each] for each in ids]}, SCHEMA)


def ids(target):
    return [int(row[0]) for row in target.texts()]


def append(target, *loads):
    for load in loads:
        target.write(load, "append")


@pytest.mark.parametrize("mode", ["append", "skip", "fail"])
def test_the_rows_of_a_delivery_go_and_equal_rows_of_others_stay(target, mode):
    target.write(people(1, 2, 2), mode)
    append(target, people(2, 3, 1))
    written = target.undo(delivery(people(1, 2, 2), mode))
    assert (written.rows, written.taken_back) == (0, 3)
    assert target.texts() == [["2", "Grace"], ["3", "Alan"], ["1", "Ada"]]


def test_rows_that_stand_together_go_first_even_where_the_delivery_is_broken_up(target):
    append(target, people(2, 5, 1, 2, 5, 3, 4, 5, 1, 4, 3))
    target.undo(delivery(people(1, 2, 3, 4)))
    assert ids(target) == [2, 5, 5, 5, 1, 4, 3]


def test_every_type_is_found_again(target):
    append(target, EVERY_TYPE)
    before = target.read()
    append(target, EVERY_TYPE)
    assert target.undo(delivery(pa.table(EVERY_TYPE).take([3, 1, 0, 2]))).taken_back == 4
    assert target.read() == before


def test_several_deliveries_are_replaced_in_one_write(target):
    append(target, people(1, 2), people(3), people(4), people(1))
    written = target.write(people(5), "append", take_back=[delivery(people(4)), delivery(people(1, 2))])
    assert (written.rows, written.taken_back) == (1, 3)
    assert sorted(ids(target)) == [1, 3, 5]


@pytest.mark.parametrize("mode", ["skip", "fail"])
def test_replacing_the_load_that_made_a_file_keeps_the_rows_added_since(target, mode):
    target.write(people(1), mode)
    append(target, people(2))
    target.write(people(3), mode, take_back=[delivery(people(1), mode)])
    # An Access table has no order, and fills the room that was freed.
    assert sorted(ids(target)) == [2, 3]


def test_a_file_whose_rows_are_all_taken_back_takes_new_ones(target):
    append(target, people(1, 2))
    target.undo(delivery(people(1, 2)))
    assert target.texts() == []
    append(target, people(3))
    target.write(people(4), "append", take_back=[delivery(people(3))])
    assert target.read()[0] == ["id", "name"]
    assert ids(target) == [4]


def test_missing_and_changed_rows_are_counted_and_shown(target):
    append(target, people(1), {"id": [2], "name": ["grace"]})
    shown = r"5 of the 6 .*\(id = '1', name = 'Ada'\), \(id = '2', name = 'Grace'\), \(id = '3'.* and 2 more"
    with pytest.raises(ChangedSinceError, match=shown):
        target.undo(delivery(people(1, 1, 2, 3, 4, 5)))


def test_a_row_with_a_value_in_another_column_is_not_taken_for_ours(target):
    append(target, people(1), {"id": [1]}, people(1))
    target.undo(delivery({"id": [1]}))
    assert target.texts() == [["1", "Ada"], ["1", "Ada"]]
    with pytest.raises(ChangedSinceError, match="given a note"):
        target.undo(delivery({"id": [1]}))


def test_a_missing_file_table_or_column_is_a_change(target):
    with pytest.raises(ChangedSinceError, match="no longer there"):
        target.undo(delivery(people(1)))
    target.write({"id": [1]})
    with pytest.raises(ChangedSinceError):
        target.undo(delivery(people(1)))
    if target.format.container:
        with pytest.raises(ChangedSinceError, match="'Other' is no longer there"):
            target.undo(delivery({"id": [1]}), table="Other")


def test_an_overwrite_gives_way_to_the_load_before_or_to_nothing(target):
    target.write(people(1, 2))
    assert target.write(people(3), take_back=[delivery(people(1, 2), "overwrite")]).taken_back == 2
    assert ids(target) == [3]
    with pytest.raises(DataError, match="allow_empty"):
        target.write(people(), take_back=[delivery(people(3), "overwrite")])
    target.write(people(), take_back=[delivery(people(3), "overwrite")], allow_empty=True)
    assert ids(target) == []
    target.write(people(4), take_back=[delivery(people(), "overwrite")])
    assert ids(target) == [4]


def test_an_overwrite_is_not_taken_back_from_under_later_rows(target):
    target.write(people(1, 2))
    append(target, people(3))
    with pytest.raises(ChangedSinceError, match=r"1 row has been added.*Alan"):
        target.write(people(4), take_back=[delivery(people(1, 2), "overwrite")])


@pytest.mark.parametrize("kind", ["xlsx", "accdb"])
def test_other_sheets_and_tables_stay(make, kind):
    target = make(kind)
    target.write(people(1, 2), table="Other")
    append(target, people(1, 2))
    target.undo(delivery(people(1, 2)))
    assert (target.texts(), target.texts("Other")) == ([], [["1", "Ada"], ["2", "Grace"]])


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet", "xlsx", "dbf", "mdb-dao"])
def test_any_order_of_undoing_leaves_the_rows_of_the_other_loads(make, kind):
    target, chance = make(kind), random.Random(13)
    sizes = (9000 if kind != "mdb-dao" else 600, 1, 40, 7)
    loads = [chance.choices(list(NAMES), k=size) for size in sizes]
    append(target, *(people(*load) for load in loads))
    while loads:
        load = loads.pop(chance.randrange(len(loads)))
        target.undo(delivery(people(*chance.sample(load, len(load)))))
        assert Counter(ids(target)) == Counter(each for load in loads for each in load)
