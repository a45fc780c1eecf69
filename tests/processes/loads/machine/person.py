"""What the state machines share. A failure comes with the story of all that the person did."""

import sys

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant

from tests.processes.loads.machine.mishaps import Mishap

ORDERS = st.permutations(["csv", "workbook", "table"])
STEMS = st.sampled_from("abc")
# Counted from the newest.
PICKS = st.sampled_from([0, 0, 0, 1, 1, 2, 3, 5])
MISHAPS = st.none() | st.builds(
    Mishap, st.sampled_from(["cancel", "cancel", "kill", "last kill", "lock"]), st.sampled_from(range(16))
)


def pick(things, which):
    things = list(things)
    return things[-1 - which % len(things)]


class Person(RuleBasedStateMachine):
    def __init__(self, office):
        super().__init__()
        self.office, self.story, self.definition = office, [], None
        self.has_started = False
        office.open()

    def set_up(self, order, mode, **keys):
        self.definition, self.is_monitored = {"order": order, "mode": mode, **keys}, keys["is_monitored"]
        self.tell(f"defines {self.definition}")
        self.office.define(project="main", **self.definition)

    def rename_project(self, name):
        self.tell(f"renames the project to {name}")
        self.office.define(project=name, **self.definition)

    def pass_days(self, days):
        if days:
            self.tell(f"comes back after {days} days")
            self.office.pass_days(days)

    def tell(self, deed, mishap=None):
        self.story.append(f"The person {deed}{f', with a {mishap.kind} at step {mishap.step}' if mishap else ''}.")

    def tell_of(self, job):
        self.story.append(f"    Job {job.pk} is {job.state}. {job.error}")

    @invariant()
    def destinations_hold_what_they_must(self):
        # It is also called once the project is defined, which is no step.
        self.office.steps += self.has_started
        self.has_started = True
        self.check_destinations()

    def check_destinations(self):
        raise NotImplementedError

    def wind_up(self):
        """Does what the person would before they leave."""

    def teardown(self):
        with self.office.closing:
            error = sys.exception()
            try:
                if self.definition and error is None:
                    self.wind_up()
                    self.check_destinations()
            except Exception as late:
                error = late
                raise
            finally:
                if isinstance(error, Exception):
                    error.add_note("\n".join(self.story))
