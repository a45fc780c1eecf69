import itertools
import threading

import pytest

from exports.common.cores import AHEAD, map_ahead, read_ahead

WAYS = {"read": lambda items: read_ahead(map(abs, items)), "map": lambda items: map_ahead(abs, items, threads=2)}
each_way = pytest.mark.parametrize("way", WAYS.values(), ids=list(WAYS))


@each_way
@pytest.mark.parametrize("count", [0, 1, 2, 3, 50])
def test_each_item_comes_once_and_in_order(way, count):
    assert list(way(range(0, -count, -1))) == list(range(count))


@each_way
def test_an_error_comes_in_its_items_place(way):
    found = []
    with pytest.raises(TypeError):
        found.extend(way([1, 2, 3, 4, "five", 6]))
    assert found == [1, 2, 3, 4]


@each_way
def test_only_a_few_are_taken_ahead_and_no_thread_is_left(way):
    numbers, threads = itertools.count(), set(threading.enumerate())
    results = way(numbers)
    assert list(itertools.islice(results, 10)) == list(range(10))
    results.close()
    assert next(numbers) <= 10 + 2 * AHEAD
    assert set(threading.enumerate()) <= threads


def test_map_ahead_takes_items_in_the_callers_thread_and_works_in_another():
    here = threading.get_ident()
    pairs = list(map_ahead(lambda taker: (taker, threading.get_ident()), (threading.get_ident() for _ in range(3))))
    assert [(taker == here, worker == here) for taker, worker in pairs] == [(True, True), (True, False), (True, False)]
