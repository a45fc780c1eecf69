"""A real worker is killed at each step of a split export and of its mail."""

import itertools

import pytest

from processes.operations.controls import resolve_doubt_job
from tests.processes.pipeline.split.conftest import mailed
from tests.support.server import wait_until
from tests.support.traps import TRAPS

# Just before and just after the first mail is sent.
SOME_STEPS = (23, 22)


@pytest.mark.parametrize(
    ("mode", "steps"),
    [
        ("append", SOME_STEPS),
        *(pytest.param(mode, None, marks=pytest.mark.slow) for mode in ("append", "overwrite")),
    ],
)
def test_a_kill_at_any_step_doubles_no_row_and_repeats_no_mail(live, smtp, mode, steps):
    live.handlers(TRAPS)
    live.define(
        exports="[{name: parts, path: 'out/&[group.to].csv', split_by: [to], columns: [id], if_exists: " + mode + "}]",
        after="[{email: ['${group.to}@example.com'], for_each: parts, attach: output}]",
    )
    live.serve(workers=2, **smtp.options)
    ids, doubts = [], []
    for step in steps or itertools.count():
        (live.files / "sprung").unlink(missing_ok=True)
        live.write("trap", f"SIGKILL {step}")
        live.write("inbox/a.csv", f"to,id\nn,n{step}\ns,s{step}\n")
        ids, before = [*ids, step] if mode == "append" else [step], len(smtp.messages)
        run = wait_until(live.start(), "succeeded", "failed")
        job = run.jobs.get()
        if job.held_for == "doubt":
            has_it = any(each[0] in job.error for each in mailed(smtp)[before:])
            doubts.append(has_it)
            resolve_doubt_job(job, it_happened=has_it)
        wait_until(job, "succeeded")

        files = {name: " ".join(f"{name}{each}" for each in ids) for name in "ns"}
        assert mailed(smtp)[before:] == [(f"{name}@example.com", {f"{name}.csv": files[name]}) for name in "ns"]
        assert live.names("out") == ["n.csv", "s.csv"]
        if not (live.files / "sprung").exists():
            break
    assert set(doubts) == {True, False}
