import random
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from exports.common.errors import DataError, MisfitError
from exports.common.rows import Rows
from exports.common.taking_back import ChangedSinceError, TakeBack
from exports.databases import (
    DISPLACED_BY,
    Database,
    LoadRequest,
    connecting,
    loading,
    row_edits,
    rows_committed,
    try_load,
)
from exports.databases.dialects.mariadb import MariaDb
from exports.databases.dialects.standard import Dialect
from exports.databases.displaced_rows import DisplacedRows
from tests.exports.databases.conftest import Place
from tests.exports.databases.samples import EVERY_TYPE
from tests.exports.databases.test_modes import NEW, OLD, fill

SERIAL = {
    "postgres": "int GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "mariadb": "int AUTO_INCREMENT PRIMARY KEY",
    "sqlite": "INTEGER PRIMARY KEY",
}
MODES = ("append", "update", "upsert", "replace")


def deliver(place, columns, mode="append", keys=("id",), **settings):
    """Loads the rows, and gives what takes them back."""
    batches, rows = [], Rows.of(pa.table(columns))
    place.load(rows, mode, keys=keys, displaced=batches.append, **settings)
    return TakeBack(rows, mode, keys, Rows.of(pa.Table.from_batches(batches)) if batches else None)


def nothing(earlier):
    return Rows.of(earlier.rows.schema.empty_table())


def attempt(place, columns, mode="append", key="trial", **settings):
    rows = columns if isinstance(columns, Rows) else Rows.of(pa.table(columns))
    try_load(place.database, LoadRequest(rows, "orders", mode, key=key, bulk=place.bulk, **settings))


def undo(place, *earlier, **settings):
    attempt(place, nothing(earlier[0]), take_back=earlier)
    return place.load(nothing(earlier[0]), take_back=earlier, **settings)


def refused(place, earlier, message, mode="append"):
    before = place.rows()
    for run in (attempt, Place.load):
        with pytest.raises(ChangedSinceError, match=message):
            run(place, nothing(earlier[0]), mode, take_back=earlier, allow_empty=True)
    assert place.rows() == before


def test_the_latest_of_exactly_equal_rows_go_once(place):
    collation = "COLLATE NOCASE" * (place.kind == "sqlite")
    place.execute(f"CREATE TABLE orders (n {SERIAL[place.kind]}, name varchar(9) {collation})")
    place.load({"name": ["a", None, "a"]})
    earlier = deliver(place, {"name": ["a", None, "a"]})
    place.load({"name": ["A", "a ", ""]})
    assert [undo(place, earlier, key="undo").taken_back for _ in range(2)] == [3, 3]
    assert place.rows() == [(1, "a"), (2, None), (3, "a"), (7, "A"), (8, "a "), (9, "")]


@pytest.mark.parametrize("mode", MODES)
def test_every_type_is_found_and_restored(place, mode):
    place.load(EVERY_TYPE)
    before = place.rows()
    undo(place, deliver(place, EVERY_TYPE.set_column(0, "id", pa.array([2, 3, 4, 5])), mode))
    assert place.rows() == before


ODD = {
    "postgres": {
        "real": [0.1, 16777216.0],
        "json": ['{"b": 1,  "a": 2}', "[]"],
        "jsonb": ['{"b": 1,  "a": 2.0}', "[]"],
        "uuid": ["A0EEBC999C0B4EF8BB6D6BB9BD380A11", None],
        "char(5)": ["a ", "b"],
        "money": ["1.5", "-1000"],
        "numeric": ["1.50", "100"],
        "int[]": ["{1, 2}", "{}"],
        "interval": ["36 hours", "1 mon"],
        "timestamptz": [datetime(2027, 7, 1, 1), datetime(2027, 1, 1, 1, 0, 0, 10)],
    },
    "mariadb": {
        "float": [0.1, 16777216.0],
        "float(6,2)": [0.1, 12.0],
        "json": ['{"b": 1,  "a": 2}', "[]"],
        "uuid": ["A0EEBC999C0B4EF8BB6D6BB9BD380A11", None],
        "char(5)": ["a ", "b"],
        "binary(4)": [b"a", b"\xff"],
        "bit(9)": [300, 0],
        "int(5) zerofill": [7, 100],
        "decimal(9,3)": ["100", "0.5"],
        "enum('a','b')": ["A", "b"],
        "set('a','b')": ["b,a", ""],
        "inet6": ["2001:0DB8::0001", "::1"],
        "timestamp(3) NULL": [datetime(2027, 7, 1, 1, tzinfo=UTC), datetime(2027, 1, 1, 1, 0, 10, 10000, UTC)],
    },
    "sqlite": {
        "numeric": [Decimal("2.00"), Decimal("0.10")],
        "uuid": ["12", "it's"],
        "": [1.0, 1e300],
        "blob": ["1", "X'00'"],
        "real": [float("inf"), 5e-324],
        "char(5)": ["a ", "a"],
    },
}


@pytest.mark.parametrize("mode", ["append", "upsert", "replace"])
def test_values_that_the_table_respells_are_found_and_restored(place, mode):
    odd = ODD[place.kind]
    place.execute(f"CREATE TABLE orders (id int, {', '.join(f'c{n} {type}' for n, type in enumerate(odd))})")
    values = {f"c{n}": pair for n, pair in enumerate(odd.values())}
    place.load({"id": [1, 2]} | values)
    before = place.query("SELECT * FROM orders ORDER BY id")
    undo(place, deliver(place, {"id": [2, 1]} | values, mode))
    assert place.query("SELECT * FROM orders ORDER BY id") == before


@pytest.mark.parametrize("mode", MODES[1:])
def test_rows_of_one_key_get_their_own_values_back(place, mode):
    computed = "twice int GENERATED ALWAYS AS (id * 2) STORED"
    place.execute(f"CREATE TABLE orders (n {SERIAL[place.kind]}, id int, name text, note text, {computed})")
    place.load({"id": [2, 2, 2, 1], "name": list("cabd"), "note": list("wxyz")})
    before = place.rows()
    assert undo(place, deliver(place, NEW, mode)).taken_back == (1 if mode == "update" else 2)
    assert place.rows() == before


@pytest.mark.parametrize("mode", MODES[1:])
def test_a_key_that_matched_by_collation_is_restored(each, mode):
    if each.kind == "postgres":
        each.execute("CREATE EXTENSION citext")
    type = {"postgres": "citext", "mariadb": "varchar(9)", "sqlite": "text COLLATE NOCASE"}[each.kind]
    each.execute(f"CREATE TABLE orders (id {type} PRIMARY KEY, name text)")
    each.load({"id": ["a"], "name": ["old"]})
    undo(each, deliver(each, {"id": ["A"], "name": ["new"]}, mode))
    assert each.rows() == [("a", "old")]


@pytest.mark.parametrize("mode", ["upsert", "replace"])
def test_sqlite_gets_mixed_types_back(sqlite, mode):
    place = Place(sqlite)
    place.execute("CREATE TABLE orders (id int PRIMARY KEY, name) WITHOUT ROWID")
    place.execute("INSERT INTO orders VALUES (1, 1), (2, '1'), (3, 1.5), (4, X'01'), (5, NULL), (6, '')")
    undo(place, deliver(place, {"id": range(1, 8), "name": ["x"] * 7}, mode))
    assert place.rows() == [(1, 1), (2, "1"), (3, 1.5), (4, b"\1"), (5, None), (6, "")]


def test_an_index_that_has_the_rows_in_another_order_misleads_nothing(place):
    place.execute("CREATE TABLE orders (id int, name varchar(9))")
    place.execute("CREATE INDEX covering ON orders (name, id)")
    place.load({"id": range(300), "name": [f"z{-n % 7}" for n in range(300)]})
    before = place.rows()
    undo(place, deliver(place, {"id": [5, 400, 17], "name": ["c", "b", "a"]}, "upsert"))
    assert place.rows() == before


def test_mariadb_instants_survive_a_session_that_is_not_in_utc(mariadb, monkeypatch):
    setup = MariaDb.setup
    monkeypatch.setattr(MariaDb, "setup", lambda *a, **k: [*setup(*a, **k), "SET time_zone = '+05:00'"])
    place = Place(mariadb)
    place.execute("CREATE TABLE orders (id int, at timestamp(3) NULL)")
    naive = {"id": [1], "at": [datetime(2027, 1, 1, 5, 0, 0, 250000)]}
    place.load(naive)
    replaced = deliver(place, {"id": [1], "at": [datetime(2027, 6, 1, tzinfo=UTC)]}, "replace")
    place.load(naive, take_back=[replaced, deliver(place, naive | {"id": [2]})])
    assert place.query("SELECT id, UNIX_TIMESTAMP(at) FROM orders") == [(1, Decimal("1798761600.250"))] * 2


def test_replace_needs_no_right_to_update(server):
    fill(server)
    server.become_clerk("SELECT, INSERT, DELETE")
    undo(server, deliver(server, NEW, "replace"))
    assert server.rows() == OLD


@pytest.mark.parametrize("mode", ["upsert", "replace"])
def test_a_row_that_slips_in_during_a_load_is_displaced_too_and_none_twice(postgres, monkeypatch, mode):
    place, collect, late = Place(postgres), DisplacedRows.collect_joined, ["INSERT INTO orders VALUES (3, 'late')"]
    fill(place)
    monkeypatch.setattr(DisplacedRows, "collect_joined", lambda *a: (collect(*a), late and place.execute(late.pop())))
    undo(place, deliver(place, NEW, mode))
    assert place.rows() == [*OLD, (3, "late")]


def test_a_column_that_no_longer_holds_the_rows_is_a_change(postgres):
    place = Place(postgres)
    earlier = deliver(place, NEW)
    place.execute("ALTER TABLE orders ALTER name TYPE varchar(3) USING left(name, 3)")
    refused(place, [earlier], "'name' of 'orders' has changed its type")
    place.execute("ALTER TABLE orders DROP name")
    refused(place, [earlier], "no column 'name' any more")


def test_partitions_do_not_lose_each_others_rows(postgres):
    place = Place(postgres)
    place.execute("CREATE TABLE orders (id int) PARTITION BY LIST (id)")
    for number in (1, 2):
        place.execute(f"CREATE TABLE part{number} PARTITION OF orders FOR VALUES IN ({number})")
    place.load({"id": [1]})
    undo(place, deliver(place, {"id": [2]}))
    assert place.rows() == [(1,)]


def test_part_of_a_delivery_is_taken_back_alone(each):
    fill(each)
    whole = deliver(each, {"id": [1, 2], "name": ["x", "y"]}, "replace")
    undo(each, TakeBack(Rows.of(pa.table({"id": [2], "name": ["y"]})), "replace", ("id",), whole.displaced))
    assert each.rows() == [(1, "x"), *OLD[1:]]


def test_changed_rows_are_refused_and_named(place):
    fill(place)
    appended = deliver(place, {"id": [7, 7, 8], "name": ["x", "x", None]})
    upserted = deliver(place, NEW, "upsert")
    refused(place, [appended, appended], r"3 of .* \(id = '7', name = 'x'\); \(id = '8', name = null\)")
    place.execute("UPDATE orders SET name = 'NEW' WHERE id = 3")
    refused(place, [appended, upserted], r"1 of .*name = 'new'\), whose key now has \(id = '3', name = 'NEW'\)")
    place.execute("DROP TABLE orders")
    for run in (attempt, Place.load):
        with pytest.raises(ChangedSinceError, match="is gone"):
            run(place, NEW, take_back=[appended])


def test_an_overwrite_gives_way_to_the_one_before_unless_rows_were_added(place):
    earlier = deliver(place, NEW, "overwrite")
    other = deliver(place, {"id": [9]})
    refused(place, [earlier], "gained 1 other row", "overwrite")
    place.load({"id": [1], "name": ["before"]}, "overwrite", take_back=[other, earlier])
    assert place.rows() == [(1, "before")]


@pytest.mark.parametrize("mode", ["skip", "fail"])
def test_the_load_that_created_a_table_can_be_replaced(each, mode):
    each.load({"id": [1], "name": ["mended"]}, mode, take_back=[deliver(each, NEW, mode)])
    assert each.rows() == [(1, "mended")]


def test_a_refused_replacement_takes_nothing_back(place, monkeypatch):
    monkeypatch.setattr(loading, "CHUNK_ROWS", 1)
    place.execute("CREATE TABLE orders (id int PRIMARY KEY)")
    earlier = deliver(place, {"id": [1, 2]})
    with pytest.raises(DataError, match="Row 3 was refused"):
        place.load({"id": [1, 3, 3]}, take_back=[earlier], use_transaction=False)
    assert place.rows() == [(1,), (2,)]


def test_each_chunk_hands_over_its_rows_before_its_commit(place, monkeypatch):
    monkeypatch.setattr(loading, "CHUNK_ROWS", 1)
    fill(place)
    assert rows_committed(place.database, "orders", "k") is None
    events = []

    def before_commit(_):
        events.append("commit")
        if events.count("commit") == 2:
            raise KeyboardInterrupt

    def displaced(batch):
        assert batch.schema.names == ["id", "name", DISPLACED_BY]
        events.append(sorted(name.strip("'") for name in batch["name"].to_pylist()))

    settings = {"displaced": displaced, "displacing": events.append, "before_commit": before_commit}
    settings |= {"keys": ("id",), "key": "k", "use_transaction": False}
    with pytest.raises(KeyboardInterrupt):
        place.load(NEW, "upsert", **settings)
    assert [rows_committed(place.database, "orders", key) for key in ("k", "other")] == [1, 0]
    place.load(NEW, "upsert", **settings)
    assert events == [0, "commit", *[1, ["old", "older"], "commit"] * 2]


def test_a_trial_raises_what_the_load_would_and_creates_nothing(place):
    attempt(place, EVERY_TYPE, "upsert", keys=("id",))
    with pytest.raises(MisfitError, match="Row 1"):
        attempt(place, {"v": [float("nan")] if place.kind == "mariadb" else ["\0"]})
    assert place.tables() == []
    place.execute("CREATE TABLE orders (id int NOT NULL, name varchar(3))")
    place.execute("INSERT INTO orders VALUES (1, 'a')")
    for columns, mode, message in [
        ({"id": [1], "name": ["long"]}, "append", "Row 1, column 'name'"),
        ({"id": [1, None]}, "append", "Row 2, column 'id': the table requires"),
        ({"id": [1], "nme": ["a"]}, "append", "no column 'nme'"),
        ({"id": [1, 1]}, "upsert", "key"),
        ({"id": [2]}, "fail", "exists already"),
        ({"id": pa.array([], pa.int64())}, "overwrite", "allow_empty"),
    ]:
        with pytest.raises(DataError, match=message):
            attempt(place, columns, mode, keys=("id",))
    attempt(place, {"nme": ["a"]}, "skip")
    assert (place.rows(), rows_committed(place.database, "orders", "trial")) == ([(1, "a")], None)


@pytest.mark.parametrize("bulk", [True, False])
def test_a_trial_creates_no_sqlite_file(tmp_path, bulk):
    database = Database("new", f"Driver=SQLite3;Database={tmp_path / 'new.db'}")
    try_load(database, LoadRequest(Rows.of(EVERY_TYPE), "orders", "append", key="k", bulk=bulk))
    assert (rows_committed(database, "orders", "k"), list(tmp_path.glob("new.db*"))) == (None, [])


def play(place, seed, steps=14):
    """Delivers and takes back at random, and compares the table with a list."""
    dice, model, history = random.Random(seed), list(place.rows()), []
    for _ in range(steps):
        back = dice.sample(history, min(len(history), dice.choice([0, 0, 1, 2])))
        mode = dice.choice(MODES)
        ids = dice.sample(range(5), 3) if mode in ("update", "upsert") else dice.choices(range(5), k=3)
        new = [(id, dice.choice(["a", "A", "a ", None])) for id in ids]
        columns = {"id": ids, "name": pa.array([name for _, name in new], pa.string())}
        rows = Counter(model)
        for _, was, keys, added, removed in back:
            held = Counter(row for row in rows.elements() if row[0] in keys)
            if added - rows if was == "append" else held != added:
                refused(place, [entry[0] for entry in back], "missing or changed")
                break
            rows = rows - added + removed
        else:
            removed = Counter(row for row in rows.elements() if row[0] in ids and mode != "append")
            added = Counter(new)
            if mode in ("update", "upsert"):
                matches = Counter(id for id, _ in removed.elements())
                added = +Counter({row: matches[row[0]] or int(mode == "upsert") for row in new})
            settings = {"take_back": [entry[0] for entry in back]}
            attempt(place, columns, mode, keys=("id",), **settings)
            earlier = deliver(place, columns, mode, **settings)
            history = [entry for entry in history if entry not in back]
            history.append((earlier, mode, {id for id, _ in added}, added, removed))
            model = list((rows - removed + added).elements())
        assert Counter(place.rows()) == Counter(model)
    return history


def test_any_order_of_loads_and_undos_matches_a_list(place, monkeypatch):
    monkeypatch.setattr(row_edits, "MOST_BOUNDS", 2)
    fill(place)
    for seed in range(3):
        play(place, seed)


def test_a_user_who_may_create_nothing_takes_back_too(server):
    fill(server)
    server.become_clerk("SELECT, INSERT, UPDATE, DELETE")
    play(server, 4, steps=25)


def test_a_trial_follows_a_whole_history_back(place):
    fill(place)
    history = [deliver(place, {"id": [2, 3], "name": [mode, "x"]}, mode) for mode in (*MODES, *MODES[::-1])]
    undo(place, *reversed(history))
    assert place.rows() == OLD


def test_standard_sql_takes_back_too(sqlite, monkeypatch):
    monkeypatch.setattr(connecting, "dialect_for", lambda _: Dialect())
    place = Place(sqlite)
    fill(place)
    play(place, 5, steps=40)
