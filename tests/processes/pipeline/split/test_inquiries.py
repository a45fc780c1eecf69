"""Tracing and rehearsing a split export."""

import pytest

from tests.processes.pipeline.test_rehearsal import counts, rehearsed
from tests.processes.pipeline.test_trace import traced


def went_to(text):
    return [[each.target for each in row.destinations] for row in traced(text).rows]


def test_a_row_is_traced_to_its_own_group_only(branches):
    totals = {"path": "sums/&[group.branch].csv", "split_by": ["branch"], "summary": {"totals": {"sum": "sum(amount)"}}}
    branches.define(more=[totals])
    branches.drop("a", "n:1 s:2 n:3")
    branches.run()

    assert went_to("amount=2") == [["out/s.csv", "sums/s.csv"]]
    assert went_to("sum=4") == [["sums/n.csv"]]


@pytest.fixture
def delivered(branches, smtp):
    branches.define({})
    branches.drop("a", "n:1 s:2 n:3")
    branches.run()


def test_a_rehearsal_shows_who_would_get_what_and_sends_nothing(delivered, branches, smtp):
    report = rehearsed(transform="{formulas: {branch: \"replace(branch, 's', 'w')\"}}")

    assert counts(report) == [[("parts", 0, 0, 1)]]
    assert report.loads[0].steps[-1].detail == (
        "out/{branch}.csv, split by branch (overwrite): out/n.csv with 2 of the rows, mailed to n@example.com; "
        "out/w.csv with 1 of the rows, mailed to s@example.com"
    )
    assert (len(smtp.messages), branches.parts()) == (2, {"n": "1 3", "s": "2"})


def test_a_rehearsal_finds_names_that_clash(delivered):
    report = rehearsed(transform="{formulas: {branch: \"replace(branch, 's', 'N')\"}}")

    assert "'n' and 'N' would share out/n.csv" in report.loads[0].after.error
