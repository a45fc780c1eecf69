import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from exports.common.errors import DataError, SettingError
from exports.common.shapes import load
from processes.transform import crowds, pairing
from processes.transform.balances import Balance
from processes.transform.settings import Transform
from tests.processes.transform.values import columns_of, money

DAY = date(2027, 1, 1)


def days(*numbers):
    return pa.array([None if each is None else DAY + timedelta(each) for each in numbers], pa.date32())


def slowly(ours, theirs, passes):
    """The rule itself: list every pair, sort them, and take each whose rows are free. Gives {row: (other, pass)}."""
    found = {}
    for number, (keys, within) in enumerate(passes, 1):
        pairs = [
            ([abs(one[name] - other[name]) for name in within], row, partner)
            for row, one in enumerate(ours)
            for partner, other in enumerate(theirs)
            if all(one[name] is not None and other[name] is not None for name in (*keys, *within))
            and all(one[name] == other[name] for name in keys)
            and all(abs(one[name] - other[name]) <= most for name, most in within.items())
        ]
        for _, row, partner in sorted(pairs):
            if row not in found and partner not in {each for each, _ in found.values()}:
                found[row] = partner, number
    return found


def paired(groups, measures, count, tolerances):
    rows = np.arange(len(groups))
    candidates = pairing.Candidates(rows, rows >= count, np.array(groups, np.int64), measures)
    parts = pairing.pair_up(candidates, tolerances)
    return sorted((one, other - count) for part in parts for one, other in zip(*map(list, part), strict=True))


@pytest.fixture
def reconciled(stage_of, transformed):
    def reconciled(ours, theirs, *passes, batch_rows=10_000, **settings):
        sides = stage_of(ours, batch_rows=batch_rows), stage_of(theirs, names=["ledger.csv"], batch_rows=batch_rows)
        return transformed(*sides, reconcile={"input": "ledger.csv", "passes": list(passes)}, **settings)

    return reconciled


def test_each_row_of_either_side_comes_out_once_and_the_sums_balance(reconciled):
    ours = {"ref": ["A", "B", None, "D"], "amount": money("10.00", "20.00", "30.00", "40.00"), "day": days(0, 0, 1, 1)}
    theirs = {"ref": ["X", "C", "A", "B"], "amount": money("5.00", "30.00", "10.05", "20.06"), "day": days(0, 1, 2, 0)}

    stage = reconciled(
        ours, theirs, {"keys": ["ref"], "within": {"amount": "0.05", "day": "2d"}}, {"keys": ["amount", "day"]}
    )

    found = columns_of(stage)
    assert list(found) == ["ref", "amount", "day", "match", "match_pass", "other_ref", "other_amount", "other_day"]
    assert list(zip(found["ref"], found["match"], found["match_pass"], found["other_ref"], strict=True)) == [
        ("A", "both", 1, "A"),
        ("B", "input_only", None, None),
        (None, "both", 2, "C"),
        ("D", "input_only", None, None),
        (None, "other_only", None, "X"),
        (None, "other_only", None, "B"),
    ]
    assert [(line.label, *line.cells) for line in Balance.load(stage.folder).lines] == [
        ("Both, by pass 1", "1", "1", "10.00", "10.05", "-0.05"),
        ("Both, by pass 2", "1", "1", "30.00", "30.00", "0.00"),
        ("Input only", "2", "", "60.00", "", "60.00"),
        ("Other only", "", "2", "", "25.06", "-25.06"),
        ("All", "4", "4", "100.00", "65.11", "34.89"),
    ]
    assert (stage.files[0].read, stage.files[0].staged) == (4, 4)


@pytest.mark.parametrize("crowded", [0, 1, 1000], ids=["searched", "both ways", "listed"])
def test_pairs_are_those_of_the_slow_rule(monkeypatch, crowded):
    monkeypatch.setattr(pairing, "CROWDED", crowded)
    monkeypatch.setattr(pairing, "CANDIDATES_AT_ONCE", 20)
    for seed in range(250):
        chance = random.Random(seed)
        unit, keys = chance.choice([1, 1, 10**15 + 1, 10**25]), chance.choice([1, 2, 12])
        spans = {name: chance.choice([1, 3, 10, 60]) for name in "abc"[: chance.randrange(4)]}
        within = {name: chance.choice([0, 1, 4, 100]) * unit for name in spans}

        def row(chance=chance, keys=keys, spans=spans, unit=unit):
            values = {name: chance.randint(-span, span) * unit + chance.randrange(2) for name, span in spans.items()}
            return values | {"key": chance.randrange(keys)}

        ours, theirs = ([row() for _ in range(chance.randrange(30))] for _ in range(2))
        measures = [np.array([each[n] for each in ours + theirs], object if unit > 2**63 else np.int64) for n in spans]

        found = paired([each["key"] for each in ours + theirs], measures, len(ours), list(within.values()))

        wanted = slowly(ours, theirs, [(["key"], within)])
        assert found == sorted((one, other) for one, (other, _) in wanted.items()), seed


@pytest.mark.parametrize("seed", range(12))
def test_whole_reconciliations_are_those_of_the_slow_rule(reconciled, seed):
    chance = random.Random(seed)
    choices = {
        "ref": [None, "A", "A", "a", "B"],
        "amount": [None, *(Decimal(cents).scaleb(-2) + 10**20 * (seed % 4 == 0) for cents in range(-4, 9))],
        "day": [None, *(DAY + timedelta(each) for each in range(5))],
    }
    most = {"amount": ("0.035", Decimal("0.035")), "day": ("2d", timedelta(2))}
    ours, theirs = (
        [{"id": at} | {name: chance.choice(each) for name, each in choices.items()} for at in range(count)]
        for count in (chance.randrange(60) * (seed != 1), chance.randrange(60) * (seed != 2))
    )
    passes = []
    for _ in range(3):
        names = chance.sample(list(choices), chance.randint(1, 3))
        near = [name for name in names if name in most and chance.random() < 0.7]
        passes.append(([name for name in names if name not in near], near))

    def table(rows, scale):
        types = {"id": pa.int64(), "ref": pa.string(), "amount": pa.decimal128(38, scale), "day": pa.date32()}
        return {name: pa.array([row[name] for row in rows], kind) for name, kind in types.items()}

    settings = [{"keys": keys, "within": {name: most[name][0] for name in near}} for keys, near in passes]
    found = columns_of(reconciled(table(ours, 2), table(theirs, 2 + seed % 3), *settings, batch_rows=7))

    pairs = slowly(ours, theirs, [(keys, {name: most[name][1] for name in near}) for keys, near in passes])
    left = sorted(set(range(len(theirs))) - {other for other, _ in pairs.values()})
    assert list(zip(found["id"], found["match"], found["other_id"], found["match_pass"], strict=True)) == [
        *((at, "both", *pairs[at]) if at in pairs else (at, "input_only", None, None) for at in range(len(ours))),
        *((None, "other_only", at, None) for at in left),
    ]


@pytest.mark.parametrize("shape", ["scattered", "far apart", "few values"])
def test_the_steps_in_a_crowd_of_equal_keys_do_not_grow_with_its_square(monkeypatch, shape):
    steps, usual = [], crowds.heappop
    monkeypatch.setattr(crowds, "heappop", lambda waiting: steps.append(1) or usual(waiting))

    def count_steps(count):
        chance = np.random.default_rng(1)
        amounts, dates = (
            chance.integers(3 if shape == "few values" else 10**6, size=2 * count),
            chance.integers(9, size=2 * count),
        )
        amounts[count:] += 0 if shape == "scattered" else 10**6
        steps.clear()
        assert len(paired([0] * 2 * count, [amounts, dates], count, [10**7, 3])) > count * 0.9
        return len(steps)

    assert 0 < count_steps(1000) < 7 * count_steps(250)


@pytest.mark.parametrize(
    ("ours", "theirs", "settings", "wanted"),
    [
        (["007", "1.5", "x", ""], [7, 2, 1, 0], {"keys": ["v"]}, [1, None, None, None]),
        (["", "a"], ["", "a"], {"keys": ["v"]}, [None, 1]),
        ([0.0, 1.5], [-0.0, 1.25], {"keys": ["v"]}, [1, None]),
        (money("1.00", "2.50"), [1, 2], {"keys": ["v"]}, [1, None]),
        ([1.05, 7.0], [1.0, 7.051], {"within": {"v": "0.05"}}, [1, None]),
        (["1.05", "7"], ["1", "7.051"], {"within": {"v": "0.05"}}, [1, None]),
        (["2027-01-03", "2027-02-01"], days(0, 9), {"within": {"v": "2d"}}, [1, None]),
        (days(0, 5), [datetime(2027, 1, 1, 0, 30), datetime(2027, 1, 6, 0, 31)], {"within": {"v": "30m"}}, [1, None]),
    ],
)
def test_sides_of_different_types_are_compared_by_their_values(reconciled, ours, theirs, settings, wanted):
    assert columns_of(reconciled({"v": ours}, {"V": theirs}, settings))["match_pass"][: len(wanted)] == wanted


@pytest.mark.parametrize(
    ("ours", "theirs", "settings", "message"),
    [
        ({"v": [1]}, {"vv": [1]}, {"keys": ["v"]}, "Pass 1: On the other side: There is no column 'v'"),
        ({"v": [1], "Match": [1]}, {"v": [1]}, {"keys": ["v"]}, "already has a column 'match'"),
        ({"v": [1], "other_v": [1]}, {"v": [1]}, {"keys": ["v"]}, "already has a column 'other_v'"),
        ({"v": [1]}, {"v": days(1)}, {"keys": ["v"]}, "numbers in the input and dates on the other side"),
        ({"v": days(1)}, {"v": days(1)}, {"within": {"v": "2"}}, "needs a unit, as in 2d"),
        ({"v": [1]}, {"v": [1]}, {"within": {"v": "2d"}}, "its tolerance is a number"),
        ({"v": ["01/01/27"]}, {"v": ["01/01/28"]}, {"within": {"v": "2d"}}, "cannot be read as a date"),
        ({"v": [1]}, {"v": ["1", "1,50"]}, {"within": {"v": "1"}}, "'1,50', at ledger.csv, line 3, cannot be read as"),
    ],
)
def test_what_cannot_be_compared_is_an_error_that_names_the_cause(reconciled, ours, theirs, settings, message):
    with pytest.raises(DataError, match=message):
        reconciled(ours, theirs, settings)


def test_later_steps_see_both_sides_and_the_inputs_counts_add_up(reconciled):
    formulas = {"gap": "coalesce(amount, 0) - coalesce(other_amount, 0)"}
    ours, theirs = {"id": [1, 2], "amount": money("1.00", "2.00")}, {"id": [1, 3, 4], "amount": money("1", "5", "0")}

    stage = reconciled(
        ours, theirs, {"keys": ["id"]}, formulas=formulas, where="match <> 'both' and gap <> 0", sort=["gap"]
    )

    assert columns_of(stage)["gap"] == ["-5.00", "2.00"]
    assert [(file.read, file.filtered, file.staged) for file in stage.files] == [(2, 1, 1)]


def test_a_formula_that_fails_rejects_no_row_with_its_partner(reconciled):
    with pytest.raises(DataError, match=r"in/a\.csv, line 2, ratio: .*Division by zero"):
        reconciled({"id": [0]}, {"id": [0]}, {"keys": ["id"]}, formulas={"ratio": "id / other_id"})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"passes": []}, "at least one pass"),
        ({"passes": [{}]}, "at least one column"),
        ({"passes": [{"within": {"a": "-1"}}]}, "no tolerance"),
        ({"passes": [{"within": {"a": "0,05"}}]}, "no tolerance"),
        ({"passes": [{"keys": ["a"], "within": {"A": "1"}}]}, "named twice"),
        ({"input": {"query": "select 1"}}, "which connection"),
        ({"input": {"query": "select 1", "path": "a.csv"}}, "cannot go together"),
    ],
)
def test_settings_that_make_no_sense_are_refused(settings, message):
    with pytest.raises(SettingError, match=message):
        load(Transform, {"reconcile": {"input": "a.csv", "passes": [{"keys": ["a"]}]} | settings})
