"""Plays a person against a plain model of what each destination must hold."""

import itertools

import pytest
from hypothesis import Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.processes.loads.machine.appending import Appending
from tests.processes.loads.machine.backfilling import Backfilling
from tests.processes.loads.machine.keyed import Keyed
from tests.processes.loads.machine.repairing import Repairing
from tests.processes.loads.machine.restoring import Restoring
from tests.support.reading import seeded

# The first story of a seed is the plainest, and those after the second are much alike. So each seed tells two.
# A failure is not shrunk, which would take hours. It comes with its story.
TWO_STORIES = settings(seeded(2), derandomize=False, stateful_step_count=20, phases=[Phase.generate])
# A backup has only what is committed.
COMMITS = pytest.mark.django_db(transaction=True)
SOAK = [pytest.mark.slow, pytest.mark.queue]


@pytest.mark.parametrize(
    ("person", "steps", "first_seed"),
    [
        pytest.param(Appending, 100, 1, marks=pytest.mark.queue),
        (Keyed, 20, 1),
        (Backfilling, 20, 1),
        (Repairing, 20, 1),
        pytest.param(Restoring, 20, 1, marks=[COMMITS, pytest.mark.queue]),
        # 10,000 steps in ten parts, so that one that fails can be played again alone.
        *(pytest.param(Appending, 1_000, first, marks=SOAK) for first in range(1, 10_000, 1_000)),
        pytest.param(Keyed, 1_000, 1, marks=SOAK),
        pytest.param(Backfilling, 1_000, 1, marks=SOAK),
        pytest.param(Repairing, 2_000, 1, marks=SOAK),
        pytest.param(Restoring, 1_000, 1, marks=[COMMITS, *SOAK]),
    ],
)
def test_whatever_a_person_does_no_row_is_lost_or_doubled_and_no_input_is_falsely_held(
    office, person, steps, first_seed
):
    seeds = itertools.count(first_seed)
    while office.steps < steps:
        run_state_machine_as_test(seed(next(seeds))(lambda: person(office)), settings=TWO_STORIES)
