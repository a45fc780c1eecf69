from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from exports.common.errors import DataError, MisfitError
from exports.databases import execute
from tests.exports.databases.conftest import Place
from tests.exports.databases.samples import EVERY_TYPE


def as_the_client_reads(kind, value):
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None if kind == "mariadb" else UTC)
    if kind == "mariadb" and isinstance(value, time):
        return datetime.combine(date(2000, 1, 1), value) - datetime(2000, 1, 1)
    if kind == "sqlite" and isinstance(value, Decimal):
        return format(value, "f")
    return str(value) if kind == "sqlite" and isinstance(value, date | time) else value


def every_type(kind):
    return [tuple(as_the_client_reads(kind, value) for value in row.values()) for row in EVERY_TYPE.to_pylist()]


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_every_type_arrives_unchanged(place, mode):
    assert place.load(EVERY_TYPE, mode, keys=("id",)).rows == 4
    assert place.rows() == every_type(place.kind)


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_every_type_arrives_unchanged_without_the_extras(request, without_extras, kind):
    place = Place(request.getfixturevalue(kind))
    place.load(EVERY_TYPE)
    assert place.rows() == every_type(kind)


def test_every_type_arrives_unchanged_in_an_update_by_a_user_who_may_create_nothing(server):
    server.load(EVERY_TYPE.slice(0, 0))
    server.execute("INSERT INTO orders (id) VALUES (1), (2), (4)")
    server.become_clerk("SELECT, INSERT, UPDATE")
    assert server.load(EVERY_TYPE, "upsert", keys=("id",)).updated == 3
    assert server.rows() == every_type(server.kind)


def test_every_type_arrives_unchanged_as_the_parameters_of_a_statement(each):
    each.load(EVERY_TYPE.slice(0, 0))
    rows = [tuple(row.values()) for row in EVERY_TYPE.to_pylist()]
    execute(each.database, f"INSERT INTO orders VALUES ({', '.join('?' * 11)})", rows, "k")
    assert each.rows() == every_type(each.kind)


def test_every_type_but_binary_can_be_a_key(place):
    rows = EVERY_TYPE.drop_columns(["raw", "words"]).slice(0, 3)
    place.load(rows)
    loaded = place.load(rows, "upsert", keys=tuple(rows.column_names))
    assert (loaded.updated, len(place.rows())) == (3, 3)


def test_no_rows_still_make_the_table(place):
    assert place.load(EVERY_TYPE.slice(0, 0)).rows == 0
    assert place.query("SELECT id, raw FROM orders") == []


def test_a_lone_column_of_nulls_keeps_its_rows(place):
    place.load({"note": pa.array([None, "", None], pa.string())})
    assert place.rows() == [("",), (None,), (None,)]


def test_reserved_words_and_awkward_names_are_only_names(place):
    names = ["select", "Order Date", 'say "hi"', "a`b]", "what?", "100%s", "größe", "x'); DROP TABLE t; --", "{d}", "n"]
    table = 'group "by"; ?'
    place.load({name: [1] for name in names}, table=table)
    place.load({name: [1 if name == "what?" else 2] for name in names}, "upsert", table=table, keys=("what?",))
    listed = ", ".join('"' + name.replace('"', '""') + '"' for name in names)
    assert place.query(f'SELECT {listed} FROM "group ""by""; ?"') == [(2, 2, 2, 2, 1, 2, 2, 2, 2, 2)]


def test_a_table_may_be_in_another_schema(server):
    schema = f"sales_{server.fresh.name}"
    server.execute(f"CREATE SCHEMA {schema}")
    server.load({"id": [1]}, table=f"{schema}.orders")
    server.load({"id": [2]}, table=f'{schema}."v1.2"')
    assert server.query(f'SELECT * FROM {schema}.orders, {schema}."v1.2"') == [(1, 2)]
    assert server.tables() == []


def test_a_name_that_the_server_would_shorten_is_refused(server):
    with pytest.raises(DataError, match="cannot be a name"):
        server.load({"x" * 65: [1]})
    assert server.tables() == []


def test_tables_and_columns_are_matched_whatever_their_case_and_order(place):
    place.execute("CREATE TABLE orders (id int, name text, source varchar(9) DEFAULT 'file')")
    place.load({"NAME": ["Ada"], "Id": [1]}, table="Orders")
    assert (place.tables(), place.rows()) == (["orders"], [(1, "Ada", "file")])


def test_a_column_that_the_table_lacks_is_refused(each):
    each.execute("CREATE TABLE orders (id int, amount int)")
    with pytest.raises(DataError, match=r"has no column 'amuont'. Did you mean 'amount'"):
        each.load({"id": [1], "amuont": [2]})


MISFITS = [
    ("varchar(3)", ["äöü", "abc "], "longer than 3 characters"),
    ("bigint", [Decimal("2.00"), Decimal("2.50")], "not a whole number"),
    ("bigint", [1.0, 1.5], "not a whole number"),
    ("bigint", ["12", "0x1F"], "not a number"),
    ("bigint", ["12", "9" * 19], "out of range"),
    ("decimal(5,2)", [Decimal("999.990"), Decimal("1.005")], "more than 2 decimal places"),
    ("decimal(5,2)", [-999, 1000], "more than 3 digits before"),
    ("decimal(5,2)", [0.1, 1e-9], "more than 2 decimal places"),
    ("double precision", [2**53, 2**53 + 1], "more digits"),
    ("date", [datetime(2027, 1, 1), datetime(2027, 1, 1, 0, 0, 1)], "time of day"),
    ("date", ["2027-01-02", "01/02/27"], "ISO"),
    ("text", [None, b"\xff"], "binary"),
]
OWN_MISFITS = {
    "postgres": [
        ("smallint", [32767, 32768], "not between"),
        ("timestamp(3)", [datetime(2027, 1, 1, 0, 0, 0, 1000), datetime(2027, 1, 1, 0, 0, 0, 1)], "after the seconds"),
        ("real", [0.1, 0.123456789], "more digits"),
        ("text", ["a", "a\0b"], "NUL"),
        ("money", [1.25, 1.255], "decimal places"),
        ("numeric(50,2)", [1.25, 1.255], "rounded"),
        ("boolean", [1, 2], "true or false"),
    ],
    "mariadb": [
        ("tinyint unsigned", [255, -1], "not between 0 and 255"),
        ("datetime", [datetime(2027, 1, 1), datetime(2027, 1, 1, 0, 0, 0, 1)], "after the seconds"),
        ("time", [time(1), time(1, 0, 0, 5)], "after the seconds"),
        ("tinytext", ["ä" * 127, "ä" * 128], "255 bytes"),
        ("double", [1.0, float("nan")], "not a number"),
        ("float(7,2)", [1.25, 1.255], "decimal places"),
    ],
    "sqlite": [
        ("numeric", [Decimal("1.5"), Decimal("1234567890.123456789")], "more digits"),
        ("real", [1.0, float("nan")], "not a number"),
        ("string", ["12", "00123"], "turned into a number"),
    ],
}


def test_a_value_that_would_be_cut_or_rounded_names_its_row_and_column(each):
    for number, (declared, values, reason) in enumerate(MISFITS + OWN_MISFITS[each.kind]):
        each.execute(f"CREATE TABLE t{number} (v {declared})")
        each.load({"v": pa.array(values)[:1]}, table=f"t{number}")
        before = each.rows(f"t{number}")
        with pytest.raises(MisfitError, match=f"Row 2, column 'v': .*{reason}"):
            each.load({"v": values}, "overwrite", table=f"t{number}")
        assert each.rows(f"t{number}") == before


def test_values_of_another_type_go_in_when_nothing_is_lost(place):
    place.execute("CREATE TABLE orders (a int, b text, c decimal(6,2), d double precision, e text, f boolean)")
    place.load(
        {"a": ["-7"], "b": [Decimal("0E-8")], "c": [1.5], "d": [Decimal("0.10")], "e": [date(2027, 1, 2)], "f": [1]}
    )
    assert place.rows() == [(-7, "0.00000000", 1.5, 0.1, "2027-01-02", True)]


def test_the_servers_own_types_are_parsed_by_it(postgres):
    postgres.execute("CREATE TABLE orders (id uuid, data jsonb, wait interval)")
    for bulk in (True, False):
        rows = {"id": ["0" * 32], "data": ['{"a": 1}'], "wait": ["1 day"]}
        Place(postgres, bulk).load(rows, "upsert", keys=("id",))
        assert postgres.query("SELECT data, wait FROM orders") == [({"a": 1}, timedelta(days=1))]


def test_a_character_outside_the_columns_character_set_names_its_row(mariadb):
    mariadb.execute("CREATE TABLE orders (name text CHARACTER SET latin1)")
    for bulk in (True, False):
        with pytest.raises(DataError, match=r"Row 2 was refused.*name"):
            Place(mariadb, bulk).load({"name": ["é", "Ж"]})


def test_dropping_a_time_zone_is_noted(mariadb):
    notes = Place(mariadb).load(EVERY_TYPE.select(["instant"])).notes
    assert notes == ("The column 'instant' keeps no time zone, so its times are in UTC.",)


def test_a_missing_required_value_names_its_row_and_column(place):
    place.execute("CREATE TABLE orders (id int, name text NOT NULL)")
    with pytest.raises(MisfitError, match="Row 3, column 'name'"):
        place.load({"id": [1, 2, 3], "name": ["a", "b", None]})
    assert place.rows() == []


def test_a_table_created_for_rows_that_do_not_fit_is_gone_again(each):
    with pytest.raises(MisfitError):
        each.load({"v": ["\0"] if each.kind == "postgres" else [float("nan")]})
    assert each.tables() == []


@pytest.mark.parametrize("bulk", [True, False])
def test_what_mariadb_would_take_for_another_value_is_a_misfit(mariadb, bulk):
    place = Place(mariadb, bulk)
    place.execute("CREATE TABLE orders (flag ENUM('1','0'), tags SET('a','8'), year YEAR)")
    place.load({"flag": ["0", "1"], "tags": ["8", "a,8"], "year": [2024, 0]})
    for column, value in [("flag", "2"), ("flag", 2), ("flag", "01"), ("tags", "1"), ("year", 24), ("year", "24")]:
        with pytest.raises(MisfitError, match=f"Row 2, column '{column}'"):
            place.load({column: [None, value]})
    assert place.rows() == [("0", "8", 2024), ("1", "a,8", 0)]


@pytest.mark.parametrize("bulk", [True, False])
def test_a_row_past_mariadbs_largest_packet_is_a_misfit(mariadb, bulk):
    place = Place(mariadb, bulk)
    [(most,)] = place.query("SELECT @@max_allowed_packet")
    place.load({"a": ["'" * (most - 20_000)], "b": ["x"]})
    with pytest.raises(MisfitError, match=r"Row 2, column 'b'.*max_allowed_packet"):
        place.load({"a": ["x", "x" * (most // 2)], "b": ["x", "é" * (most // 3)]})
    with pytest.raises(DataError, match=r"Row 1: .*max_allowed_packet"):
        execute(place.database, "UPDATE orders SET a = ?", [("x" * most,)], "action")
    assert place.query("SELECT LENGTH(a) FROM orders") == [(most - 20_000,)]
