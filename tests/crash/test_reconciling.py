"""A real worker is killed at each step of delivering a reconciliation, and of taking it back."""

import itertools

import pytest

from tests.crash.test_taking_back import finish, serve, undo_last
from tests.support.server import wait_for
from tests.support.sources import connect, fill


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_each_row_of_either_side_once(live, sqlite):
    connect(db=sqlite)
    fill(sqlite, (1, "one"), (2, "two"), (2, "two"))
    other = "{connection: db, query: 'SELECT * FROM source ORDER BY id'}"
    exports = [
        {"path": "out/all.csv", "if_exists": "append"},
        {"connection": "db", "table": "copy", "if_exists": "append"},
    ]
    serve(live, exports, transform=f"{{reconcile: {{input: {other}, passes: [{{keys: [id]}}]}}}}")

    def start():
        run = live.start()
        return wait_for(run.jobs.first)

    def held():
        table = sqlite.query("SELECT match FROM copy")
        return sorted(row[1] for row in live.rows("out/all.csv")[1:]), sorted(row[0] for row in table)

    for step in itertools.count():
        live.write("inbox/a.csv", f"id\n2\n{step + 10}\n")

        was_killed = finish(live, start, step)

        assert (step, *held()) == (step, *[["both", "input_only", "other_only", "other_only"]] * 2)
        was_killed |= finish(live, undo_last, step)
        assert (step, *held()) == (step, [], [])
        if not was_killed:
            break
    assert step >= 8
