"""The same person, who also takes backups and restores them. The model need not know: nothing may change."""

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from tests.processes.loads.machine.repairing import Repairing


class Restoring(Repairing):
    def set_up(self, *arguments, **keys):
        super().set_up(*arguments, **keys)
        self.office.back_up()

    def pass_days(self, days):
        """The journal is for 90 days, so backups are taken more often than that."""
        super().pass_days(days)
        if days > 1:
            self.back_up()

    def back_up(self):
        self.tell("takes a backup")
        self.office.back_up()

    @precondition(lambda self: "restores" not in "".join(self.story[-6:]))
    @rule(backs_up=st.booleans())
    def restore(self, backs_up):
        self.tell("restores the last backup")
        self.office.restore()
        self.work(None)
        if backs_up:
            self.back_up()
