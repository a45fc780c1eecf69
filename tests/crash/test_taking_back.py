"""A real worker is killed at each step of a replace and of an undo. The destinations must end as after a clean one."""

import itertools
import json

import pytest

from processes.models import Load
from processes.operations.controls import release_job
from processes.operations.undoing import start_undo
from tests.crash.test_deliveries import EXPORTS, FURTHER, ids_in, lay_out
from tests.support.server import wait_for, wait_until
from tests.support.sources import connect
from tests.support.traps import TRAPS

DATABASES = {"table": "postgres", "sqlite": "sqlite", "mariadb": "mariadb"}
USUAL = ("table", "append", "rebuild")
# Rows of another load, one of which each later file has too.
OTHERS = ["same", "other 1", "other 2"]


def serve(live, exports, **keys):
    live.handlers(TRAPS)
    live.define(exports=json.dumps(exports), **keys)
    live.serve(workers=2)


def finish(live, start, step=None):
    """Does the job that `start` gives, with a kill at that step. Tells whether it had so many steps."""
    sprung = live.files / "sprung"
    sprung.unlink(missing_ok=True)
    if step is not None:
        live.write("trap", f"SIGKILL {step}")
    job = wait_until(start(), "succeeded", "suspended")
    (live.files / "trap").unlink(missing_ok=True)
    assert (step, job.state, job.error, job.interruptions) == (step, "succeeded", "", sprung.exists())
    assert [name for name in live.names("out") if name.startswith(".")] == []
    return sprung.exists()


def send(live, *lines):
    live.write("inbox/a.csv", "\n".join([*lines, ""]))
    return wait_until(live.start(), "succeeded", "failed").jobs.get()


def replace(job):
    release_job(job, answer="replace")
    return job


def undo_last():
    return start_undo(Load.objects.filter(state="delivered").latest("id"), "It was wrong.")


@pytest.mark.parametrize(
    ("kinds", "is_thorough"),
    [(USUAL, False), *(pytest.param(kinds, True, marks=pytest.mark.slow) for kinds in (USUAL, *zip(FURTHER)))],
    ids=lambda value: "+".join(value) if isinstance(value, tuple) else "every step" if value else "short",
)
def test_a_kill_at_any_step_of_a_replace_or_an_undo_neither_loses_nor_doubles(request, live, kinds, is_thorough):
    databases = {kind: request.getfixturevalue(DATABASES[kind]) for kind in kinds if kind in DATABASES}
    for database in databases.values():
        connect(db=database)
    lay_out(live, kinds)
    serve(live, [(EXPORTS | FURTHER)[kind] for kind in kinds])
    send(live, "id", *OTHERS)

    def assert_holding(*ids):
        found = {kind: sorted(ids_in(live, kind, databases.get(kind))) for kind in kinds}
        assert (step, found) == (step, dict.fromkeys(kinds, sorted(ids)))

    # The moment after one effect is mostly the moment before the next. The short form takes the latter, and those
    # just before a table's commit, which is a replace's first effect and an undo's last.
    steps = itertools.count() if is_thorough else sorted([*range(0, 40, 2), 1, 17])
    for step in steps:
        kept = ["same", f"one {step}", f"two {step}"]
        send(live, "id", *kept, "wrong")
        held = send(live, "id", *kept, "right")

        was_killed = finish(live, lambda held=held: replace(held), step)
        assert_holding(*OTHERS, *kept, "right")
        was_killed |= finish(live, undo_last, step)
        assert_holding(*OTHERS)

        if not was_killed:
            break
    assert step >= 6 * len(kinds)


def test_a_kill_at_any_step_of_an_upsert_or_its_undo_puts_the_old_values_back(live, postgres):
    connect(db=postgres)
    postgres.execute("CREATE TABLE t (id TEXT, amount TEXT); INSERT INTO t VALUES ('a', 'old'), ('b', 'old')")
    serve(live, [EXPORTS["table"] | {"if_exists": "upsert", "keys": ["id"]}])

    def start():
        live.write("inbox/a.csv", f"id,amount\na,{step}\nc,{step}\n")
        return wait_for(live.start().jobs.first)

    # Before and after the records on each side of the commit.
    for step in range(4):
        assert finish(live, start, step)
        assert postgres.query("SELECT * FROM t ORDER BY id") == [("a", f"{step}"), ("b", "old"), ("c", f"{step}")]
        assert finish(live, undo_last, step)
        assert postgres.query("SELECT * FROM t ORDER BY id") == [("a", "old"), ("b", "old")]


def test_a_load_whose_worker_was_killed_while_keeping_its_input_can_be_undone(live):
    serve(live, [EXPORTS["append"]], after="[{delete: input}]")

    def start():
        live.write("inbox/a.csv", f"id\n{step}\n")
        return wait_for(live.start().jobs.first)

    for step in ("before rename while keeping", "after rename while keeping"):
        assert finish(live, start, step)
        assert ids_in(live, "append") == [step]
        finish(live, undo_last)
        assert ids_in(live, "append") == []
