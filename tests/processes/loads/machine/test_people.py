"""Plays a person against a plain model of what each destination must hold."""

import itertools

import pytest
from hypothesis import Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.processes.loads.machine.appending import Appending
from tests.processes.loads.machine.keyed import Keyed
from tests.processes.loads.machine.restoring import Restoring
from tests.support.reading import seeded

# The first story of a seed is the plainest, and those after the second are much alike. So each seed tells two.
# A failure is not shrunk, which would take hours. It comes with its story.
TWO_STORIES = settings(seeded(2), derandomize=False, stateful_step_count=20, phases=[Phase.generate])
# A backup has only what is committed.
COMMITS = pytest.mark.django_db(transaction=True)
SOAK = [pytest.mark.slow, pytest.mark.queue]


@pytest.mark.parametrize(
    ("person", "steps"),
    [
        pytest.param(Appending, 100, marks=pytest.mark.queue),
        (Keyed, 20),
        pytest.param(Restoring, 20, marks=[COMMITS, pytest.mark.queue]),
        pytest.param(Appending, 10_000, marks=SOAK),
        pytest.param(Keyed, 1_000, marks=SOAK),
        pytest.param(Restoring, 1_000, marks=[COMMITS, *SOAK]),
    ],
)
def test_whatever_a_person_does_no_row_is_lost_or_doubled_and_no_input_is_falsely_held(office, person, steps):
    seeds = itertools.count(1)
    while office.steps < steps:
        run_state_machine_as_test(seed(next(seeds))(lambda: person(office)), settings=TWO_STORIES)
