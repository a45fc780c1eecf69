"""A real worker is killed at each step of appending to a file with a trailer, and of undoing that."""

import itertools

import pytest

from processes.definitions.files import apply_data
from tests.crash.test_taking_back import finish, serve, undo_last
from tests.processes.loads.settings import TYPED
from tests.processes.loads.test_fixed_width import EXPORT, layout, records
from tests.support.server import wait_for


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_each_row_once_under_a_trailer_that_counts_them(live):
    apply_data({"layouts": [layout()]})
    export = EXPORT | {"path": "out/pay.txt", "if_exists": "append", "header_values": {"sender": "'X'"}}
    serve(live, [export], layout=TYPED)

    def start():
        run = live.start()
        return wait_for(lambda: run.jobs.first())

    live.write("inbox/first.csv", "id,amount\n1,100\n")
    finish(live, start)
    for step in itertools.count():
        file = live.write(f"inbox/{step}.csv", f"id,amount\n2,{step}\n")
        was_killed = finish(live, start, step)
        assert records(live, "out/pay.txt") == f"HX 1100 2{step:03} T2{100 + step}"
        file.unlink()
        was_killed |= finish(live, undo_last, step)
        assert records(live, "out/pay.txt") == "HX 1100 T1100"
        if not was_killed:
            break
    assert step > 3
