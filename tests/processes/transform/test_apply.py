import random
from datetime import UTC, date, datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext

import pyarrow as pa
import pytest

from exports.common.errors import DataError
from processes.extract.contract import Reject
from processes.staging import Stage, read_rejects
from tests.processes.transform.values import columns_of, money

REGIONS = {"input": "regions.csv", "keys": ["region_id"]}


def accounts(stage):
    return [(file.read, file.filtered, file.rejected, file.staged) for file in stage.files]


def test_all_steps_apply_in_order(stage_of, transformed):
    result = transformed(
        stage_of({"region_id": [1, 2, 1, 9, 2], "amount": money("10.00", "50.00", "0.05", "1.00", "-4.00")}),
        stage_of({"region_id": ["2", "1"], "region": ["South", "North"]}),
        joins=[REGIONS],
        formulas={"gross": {"expression": "amount * 1.19", "type": "decimal", "scale": 2}},
        where="gross > 0",
        summary={"by": ["region"], "totals": {"revenue": "sum(gross)", "orders": "count(*)"}},
        sort=["revenue desc"],
    )
    assert columns_of(result) == {
        "region": ["South", "North", None],
        "revenue": ["59.50", "11.96", "1.19"],
        "orders": [1, 2, 1],
    }
    assert accounts(result) == [(5, 1, 0, 4)]
    assert Stage.open(result.folder).digest == result.digest


def test_formulas_replace_columns_and_use_earlier_ones(stage_of, transformed):
    stage = stage_of({"Name": ["ann", None], "address.city": ["Ulm", "Rom"], "$0": [1, 2]})
    result = transformed(stage, formulas={"name": "name.upper()", "label": "NAME || address.city", "n": '"$0" + 1'})
    assert columns_of(result) == {
        "Name": ["ANN", None],
        "address.city": ["Ulm", "Rom"],
        "$0": [1, 2],
        "label": ["ANNUlm", None],
        "n": [2, 3],
    }


def test_expressions_see_where_a_row_came_from(stage_of, transformed):
    stage = stage_of({"n": [1]}, {"n": [2, 3]}, header_values={"branch": "X"}, trailer_values={"total": Decimal("1.5")})
    text = "concat_ws(' ', _path, _folder, _file, _line, _run_date, _header.branch, _trailer.total)"
    assert columns_of(transformed(stage, formulas={"n": text}))["n"] == [
        "in/a.csv in a.csv 2 2027-01-31 X 1.5",
        "in/b.csv in b.csv 2 2027-01-31 X 1.5",
        "in/b.csv in b.csv 3 2027-01-31 X 1.5",
    ]


def test_a_failing_formula_costs_its_row_alone_and_every_row_is_accounted_for(stage_of, transformed):
    earlier = Reject("in/b.csv", 9, "line", "x", "n", "Not a number.")
    stage = stage_of({"n": [4, 0, None]}, {"n": [2**62, 0, -1, 2]}, rejects=[earlier])
    result = transformed(stage, formulas={"part": "8 // n", "twice": "n * 2"}, where="n > 0", sort=["n"])
    assert columns_of(result) == {"n": [2, 4], "part": [4, 2], "twice": [4, 8]}
    assert accounts(result) == [(3, 1, 1, 1), (5, 1, 3, 1)]
    assert result.origin(1) == "in/b.csv, line 5"
    rejects = list(read_rejects(result.rejects_path))
    assert [(reject.file, reject.position, reject.column) for reject in rejects] == [
        ("in/a.csv", 3, "part"),
        ("in/b.csv", 2, "twice"),
        ("in/b.csv", 3, "part"),
        ("in/b.csv", 9, "n"),
    ]
    assert rejects[0].reason == "The formula cannot be worked out for n = 0. Division by zero."
    assert "Overflow" in rejects[1].reason


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("1 / (n - 1)", "Division by zero."),
        ("1e0 / (n - 1)", "Division by zero."),
        ({"expression": "n / 2", "type": "integer"}, "is not a whole number. Use round()."),
        ({"expression": "if(n = 1, '1.5', '2')", "type": "integer"}, "is not a whole number. Use round()."),
        ({"expression": "1000 // n", "precision": 3, "scale": 0}, "DECIMAL(3,0)"),
        ("if(n = 1, 'inf', '1')::DOUBLE", "inf is not a finite number."),
        ("make_date(10001 - n, 1, 1)", "10000-01-01 is outside the years 1 to 9999."),
        ("make_timestamp(10001 - n, 1, 1, 0, 0, 0)", "is outside the years 1 to 9999."),
    ],
)
def test_a_value_that_does_not_fit_is_rejected_with_its_reason(stage_of, transformed, formula, reason):
    result = transformed(stage_of({"n": [1, 2]}), formulas={"x": formula})
    assert columns_of(result)["n"] == [2]
    [reject] = read_rejects(result.rejects_path)
    assert reason in reject.reason


def test_a_condition_that_fails_rejects_and_a_batch_may_lose_every_row(stage_of, transformed):
    result = transformed(stage_of({"code": ["x", "7", "1"]}, batch_rows=1), formulas={"a": "1"}, where="code::INT > 5")
    assert columns_of(result) == {"code": ["7"], "a": [1]}
    assert accounts(result) == [(3, 1, 1, 1)]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("amount / 3", "3333333333333333.3300000000"),
        ("amount * 1.19", "11899999999999999.9881"),
        ("amount + amount", "19999999999999999.98"),
        ("cents / 100", "90071992547409.9300000000"),
        ("cents // 100", 90071992547409),
        ("round(2 / 3, 2)", "0.67"),
        ({"expression": "2.01 / 2", "scale": 2}, "1.01"),
        ({"expression": "-2.01 / 2", "scale": 2}, "-1.01"),
        ({"expression": "1.005e0", "scale": 2}, "1.01"),
        ({"expression": "1000000000 / (1 / 3)", "scale": 2}, "3000000000.00"),
        ({"expression": "(1 / 3) * (1 / 7) * (1 / 9) * 189000", "scale": 2}, "1000.00"),
        ({"expression": "1 / 4", "type": "float"}, 0.25),
        ("1e0 / 4", 0.25),
    ],
)
def test_money_stays_exact(stage_of, transformed, formula, expected):
    stage = stage_of({"amount": money("9999999999999999.99"), "cents": [2**53 + 1]})
    assert columns_of(transformed(stage, formulas={"x": formula}))["x"] == [expected]


def test_quotients_agree_with_pythons_decimals(stage_of, transformed):
    chance = random.Random(7)
    a, b, c = ([Decimal(chance.randrange(1, 10 ** chance.randint(1, 9))) / 100 for _ in range(500)] for _ in "abc")
    a = [chance.choice([1, -1]) * value for value in a]
    formulas = {"x": {"expression": "a / b", "scale": 6}, "y": {"expression": "a / (1 + b / c)", "scale": 4}}
    result = columns_of(transformed(stage_of({"a": money(*a), "b": money(*b), "c": money(*c)}), formulas=formulas))
    with localcontext(prec=60, rounding=ROUND_HALF_UP):
        assert list(map(Decimal, result["x"])) == [round(a / b, 6) for a, b in zip(a, b, strict=True)]
        assert list(map(Decimal, result["y"])) == [round(a / (1 + b / c), 4) for a, b, c in zip(a, b, c, strict=True)]


def test_results_have_types_that_every_export_takes(stage_of, transformed):
    expected = {
        "length('ab')::TINYINT": (pa.int64(), 2),
        "1.5::FLOAT": (pa.float64(), 1.5),
        "1.5": (pa.decimal128(38, 1), "1.5"),
        "18446744073709551615::UBIGINT": (pa.decimal128(38, 0), "18446744073709551615"),
        "NULL": (pa.string(), None),
        "[x + 1 for x in [1, 2]]": (pa.string(), "[2, 3]"),
        "INTERVAL 2 DAY": (pa.string(), "2 days"),
        "n > 0": (pa.bool_(), True),
        "_run_date + 1": (pa.date32(), date(2027, 2, 1)),
        "TIME '10:30'": (pa.time64("us"), time(10, 30)),
        "'2027-01-31 10:30'::TIMESTAMP_NS": (pa.timestamp("us"), datetime(2027, 1, 31, 10, 30)),
        "TIMESTAMPTZ '2027-01-31 10:30:00+01'": (pa.timestamp("us", "UTC"), datetime(2027, 1, 31, 9, 30, tzinfo=UTC)),
    }
    result = transformed(stage_of({"n": [1]}), formulas={text: text for text in expected})
    values = columns_of(result)
    assert {text: (result.schema.field(text).type, *values[text]) for text in expected} == expected


def test_a_datetime_with_a_zone_is_read_on_its_own_clock(stage_of, transformed):
    moment = pa.array([datetime(2027, 1, 31, 23, 30, tzinfo=UTC)], pa.timestamp("us", "Europe/Berlin"))
    result = transformed(stage_of({"moment": moment}), formulas={"day": "moment::DATE"})
    assert columns_of(result)["day"] == [date(2027, 2, 1)]


def test_a_summary_keeps_first_appearance_and_averages_exactly(stage_of, transformed):
    stage = stage_of({"k": ["b", "a", "b", None], "amount": money("0.01", None, "0.02", "5.00"), "t": list("wxyz")})
    totals = {
        "amount": "sum(amount)",
        "mean": "avg(amount)",
        "large": "avg(amount) FILTER (amount > 0.01)",
        "median": "median(amount)",
        "each": "sum(amount) / (count(*) + length(k))",
        "all": "string_agg(t, '')",
        "kinds": "string_agg(DISTINCT t, '')",
        "last": "last(t)",
    }
    assert columns_of(transformed(stage, summary={"by": ["K"], "totals": totals})) == {
        "k": ["b", "a", None],
        "amount": ["0.03", None, "5.00"],
        "mean": ["0.0150000000", None, "5.0000000000"],
        "large": ["0.0200000000", None, "5.0000000000"],
        "median": ["0.015", None, "5.000"],
        "each": ["0.0100000000", None, None],
        "all": ["wy", "x", "z"],
        "kinds": ["wy", "x", "z"],
        "last": ["y", "x", "z"],
    }


def test_no_rows_still_give_the_columns(stage_of, transformed):
    result = transformed(
        stage_of({"region_id": pa.array([], pa.int64()), "amount": money()}),
        stage_of({"region_id": [1], "region": ["North"]}),
        joins=[REGIONS],
        formulas={"half": "amount / 2"},
        summary={"by": ["region"], "totals": {"total": "sum(half)"}},
        sort=["total"],
    )
    assert (result.count, result.schema) == (0, pa.schema({"region": pa.string(), "total": pa.decimal128(38, 10)}))


def test_a_sort_is_stable_and_changes_no_value(stage_of, transformed):
    when = pa.array([1, 2, 3, 4], pa.timestamp("us", "Europe/Berlin"))
    stage = stage_of(
        {"Order Date": [1, None, 2, 1], "a": ["w\0", "x", "y", ""], "A": [b"1", b"", None, b"4"], "t": when}
    )
    result = transformed(stage, sort=['"order date" DESC'])
    assert result.schema == stage.schema
    assert columns_of(result) == {name: [v[i] for i in (2, 0, 3, 1)] for name, v in columns_of(stage).items()}
    assert columns_of(transformed(stage, sort=["Order Date nulls first", "_line desc"]))["a"] == ["x", "", "w\0", "y"]


def test_batches_that_are_joined_keep_each_rows_account(stage_of, transformed):
    codes = ["x" if number % 50_000 == 0 else str(number) for number in range(160_000)]
    result = transformed(stage_of({"code": codes[:90_000]}, {"code": codes[90_000:]}), where="code::INT >= 80000")
    assert [(each.filtered, each.rejected, each.staged) for each in result.files] == [
        (79_998, 2, 10_000),
        (0, 2, 69_998),
    ]
    kept = [code for batch in result.rows().batches() for code in batch["code"].to_pylist()]
    assert kept == [code for code in codes[80_000:] if code != "x"]


def test_a_join_keeps_every_row_in_order_however_they_are_batched(stage_of, transformed):
    ids = [number * 7919 % 50_000 for number in range(40_000)]
    reference = stage_of({"region_id": range(45_000), "twice": range(0, 90_000, 2)})
    one, other = (
        transformed(stage_of({"region_id": ids}, batch_rows=size), reference, joins=[REGIONS]) for size in (999, 30_000)
    )
    assert columns_of(one) == {"region_id": ids, "twice": [key * 2 if key < 45_000 else None for key in ids]}
    assert one.digest == other.digest


def test_text_keys_match_numbers_only_exactly(stage_of, transformed):
    reference = stage_of({"region_id": ["01", "1.5", "x", None, None], "region": list("abcde")})
    result = transformed(stage_of({"region_id": [1, 2, None]}), reference, joins=[REGIONS])
    assert columns_of(result)["region"] == ["a", None, None]


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ({"region_id": [1, 2, 1]}, "region_id = 1 is at in/a.csv, line 2 and at in/a.csv, line 4"),
        ({"region_id": ["1", "01"]}, "may be there only once"),
        ({"region_id": [1], "Name": ["x"]}, "Both sides have a column 'Name'"),
        ({"regionid": [1]}, "no column 'region_id'. Did you mean 'regionid'"),
    ],
)
def test_a_reference_that_does_not_fit_is_an_error(stage_of, transformed, reference, message):
    with pytest.raises(DataError, match=f"The join with regions.csv: .*{message}"):
        transformed(stage_of({"region_id": [1], "name": ["a"]}), stage_of(reference), joins=[REGIONS])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"formulas": {"x": "amout + 1"}}, "The formula 'x': There is no column 'amout'. Did you mean 'amount'"),
        ({"formulas": {"x": "amount * 2"}}, "until the layout gives it a type"),
        ({"formulas": {"x": "localtimestamp"}}, "no column 'localtimestamp'"),
        ({"formulas": {"x": {"expression": "amount", "type": "decimal"}}}, "Give a scale"),
        ({"where": "amount"}, "must be true or false"),
        ({"summary": {"totals": {"t": "sum(amount)"}}}, "The total 't': .*until the layout gives it a type"),
        ({"summary": {"totals": {"t": "sum(amount::INT)"}}}, "The summary: Could not convert string 'x'"),
        ({"sort": ["price"]}, "The sort: There is no column 'price'"),
    ],
)
def test_a_transform_that_does_not_fit_the_rows_says_why(stage_of, transformed, settings, message):
    with pytest.raises(DataError, match=message):
        transformed(stage_of({"amount": ["x"]}), **settings)


def test_a_summary_after_a_filter_gets_the_columns_that_it_reads_and_rejects_still_show_all(stage_of, transformed):
    stage = stage_of({"k": ["a", "b", "a", "a"], "n": [1, 2, 3, 4], "test": ["1", "1", "0", "x"], "note": list("wxyz")})
    totals = {"sum": "sum(N)", "last": "max(_line)"}
    result = transformed(stage, where="test::INT = 1", summary={"by": ["K"], "totals": totals})
    assert columns_of(result) == {"k": ["a", "b"], "sum": [1, 2], "last": [2, 3]}
    assert [reject.raw for reject in read_rejects(result.rejects_path)] == [
        '{"k": "a", "n": 4, "test": "x", "note": "z"}'
    ]
    assert columns_of(transformed(stage, where="n > 1", summary={"totals": {"rows": "count(*)"}})) == {"rows": [3]}
