"""A real worker is killed amid the reading of a large file. What it had staged must not reach the destination."""

import json

from processes.models import Load
from tests.crash.test_deliveries import EXPORTS, ids_in
from tests.crash.test_taking_back import finish, undo_last
from tests.support.server import wait_for
from tests.support.traps import TRAPS

IN_STAGING = """
    from processes.staging.writer import StageWriter

    around(StageWriter, "write", lambda self, batch: " of more rows" if self.count and len(batch) else "")
    around(StageWriter, "finish")
"""
STEPS = ("before write of more rows", "before finish", "after finish")
# Enough for several batches.
ROWS, FILLER = 20_000, "x" * 500


def test_a_kill_amid_the_reading_leaves_each_row_and_each_reject_once(live):
    live.handlers(TRAPS + IN_STAGING)
    live.define(exports=json.dumps([EXPORTS["append"]]), max_rejects="1")
    live.serve(workers=2)

    def start():
        live.write("inbox/a.csv", "id,note\n1,2,3\n" + "".join(f"{id},{FILLER}\n" for id in ids))
        return wait_for(live.start().jobs.first)

    for step in STEPS:
        ids = [f"{step} {number}" for number in range(ROWS)]
        assert finish(live, start, step)
        assert (ids_in(live, "append"), Load.objects.get(state="delivered").rejected) == (ids, 1)
        finish(live, undo_last)
        assert ids_in(live, "append") == []
