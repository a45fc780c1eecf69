import pytest

from exports.common.errors import DataError
from exports.common.rows import Rows
from exports.common.taking_back import ChangedSinceError
from tests.exports.writers.readers import delivery
from tests.exports.writers.test_taking_back import people


def check(target, *arguments, **more):
    scratch = target.path.with_name("scratch")
    before = target.path.read_bytes() if target.path.exists() else None
    try:
        target.format.check(target.request(*arguments, **more), scratch)
    finally:
        assert not list(scratch.iterdir())
        assert (target.path.read_bytes() if target.path.exists() else None) == before


def refusal(action, *arguments, **more):
    try:
        action(*arguments, **more)
    except DataError as error:
        return type(error), str(error)
    return None


@pytest.mark.parametrize("is_there", [False, True])
@pytest.mark.parametrize(
    ("rows", "mode", "more"),
    [
        (people(3), "append", {}),
        (people(), "overwrite", {}),
        (people(), "overwrite", {"allow_empty": True}),
        ({"nmae": ["Alan"]}, "append", {}),
        ({"id": [3.0, 3.5]}, "append", {}),
        ({"id": [3.0, float("nan")]}, "append", {}),
        ({"name": ["a", "b" * 40_000]}, "append", {}),
        ({"name": ["a", "東京"]}, "append", {"options": {"encoding": "cp1252"}}),
        (people(3, 3), "upsert", {"keys": ("id",)}),
        (people(3), "append", {"take_back": [delivery(people(2))]}),
        (people(3), "append", {"take_back": [delivery(people(4))]}),
    ],
)
@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet", "xlsx", "dbf", "mdb"])
def test_a_check_refuses_just_what_a_write_refuses(make, kind, is_there, rows, mode, more):
    target = make(kind)
    if is_there:
        target.write(people(1, 2))
    assert refusal(check, target, rows, mode, **more) == refusal(target.write, rows, mode, **more)


def test_a_check_finds_a_change_and_writes_nothing(target):
    target.write(people(1))
    check(target, people(), "append", take_back=[delivery(people(1))])
    with pytest.raises(ChangedSinceError):
        check(target, people(), "append", take_back=[delivery(people(2))])


def test_a_check_hands_over_no_rows(keyed):
    keyed.write(people(1))
    handed = []
    more = {"keys": ("id",), "unmatched": handed.append, "displaced": handed.append}
    check(keyed, people(1, 2), "update", **more)
    assert not handed
    keyed.write(people(1, 2), "update", **more)
    assert len(handed) == 2


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_rows_that_cannot_be_refused_are_not_read(make, kind):
    def batches():
        yield from people(1).to_batches()
        pytest.fail("The second batch was read.")

    check(make(kind), Rows(people().schema, 2, batches))
