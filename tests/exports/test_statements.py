"""A statement gives what the query that it stands for would."""

from datetime import UTC, datetime

import pytest

from exports.models import Delivery, DeliveryState
from exports.models.intents import Commit
from exports.models.statements import Statement, insert

pytestmark = pytest.mark.queue

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)
DELIVERIES = Statement(Delivery.objects.filter(project="main"))


@pytest.fixture
def deliveries(db):
    rows = [
        Delivery(job_number=1, project="main", name="a'%s", result={"rows": 3}, finished_at=NOON, intent=Commit(True)),
        Delivery(job_number=2, project="main", name="b", state=DeliveryState.DONE, is_current=False),
        Delivery(job_number=2, project="other", name="c"),
    ]
    insert(rows)
    return rows


def fields_of(rows):
    return [[getattr(row, field.attname) for field in Delivery._meta.concrete_fields] for row in rows]


def test_lookups_find_what_a_filter_finds(deliveries):
    for lookups, names in [
        ({"name": "a'%s"}, ["a'%s"]),
        ({"name": "b"}, ["b"]),
        ({"finished_at": None}, ["b"]),
        ({"finished_at": NOON}, ["a'%s"]),
        ({"finished_at__isnull": False}, ["a'%s"]),
        ({"is_current": False, "state": DeliveryState.DONE}, ["b"]),
        ({"job_number__in": {1, 2}, "job_number__gt": 0}, ["a'%s", "b"]),
        ({"job_number__in": []}, []),
    ]:
        found = DELIVERIES.all(**lookups)
        assert [row.name for row in found] == names
        assert fields_of(found) == fields_of(Delivery.objects.filter(project="main", **lookups))
    assert fields_of(DELIVERIES.all()) == fields_of(deliveries[:2])


def test_an_update_counts_and_changes_only_the_rows_that_fit(deliveries):
    assert DELIVERIES.update({"result": {"rows": 5}, "finished_at": NOON}, job_number=2) == 1
    assert DELIVERIES.update({"name": "none"}, pk__in=[]) == 0
    assert Statement(Delivery.objects.values_list("result", "finished_at")).all() == [
        ({"rows": 3}, NOON),
        ({"rows": 5}, NOON),
        ({}, None),
    ]


def test_an_insert_that_meets_a_row_takes_its_number_and_changes_only_the_named_fields(deliveries):
    again = Delivery(key=deliveries[1].key, job_number=9, project="main", name="new")
    many = [Delivery(job_number=number, project="many") for number in range(200)]
    insert([again, *many], unique=["key"], update=["name"])

    assert (again.pk, DELIVERIES.get(name="new").job_number) == (deliveries[1].pk, 2)
    assert [row.pk for row in many] == [row.pk for row in Delivery.objects.filter(project="many")]
