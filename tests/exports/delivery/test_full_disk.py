import contextlib
import math
import resource
import signal

import pytest

from exports.delivery import settling
from exports.writers import Format
from processes.queue import attempt

OLD = "id\r\n" + "old\r\n" * 20


@contextlib.contextmanager
def files_limited_to(size):
    """The kernel then refuses a write part of the way through, as on a full disk."""
    before, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(
    ("mode", "owner", "step", "room", "kept"),
    [
        ("overwrite", Format, "write", 5, 0),
        ("append", Format, "write", 5, 20),
        ("append", settling, "_copy", len(OLD) + 5, 20),
    ],
)
def test_a_write_that_runs_out_of_room_leaves_the_target_as_it_was_and_is_retried(
    site, clock, monkeypatch, mode, owner, step, room, kept
):
    site.write("inbox/a.csv", "id\nfirst new\nsecond new\n")
    target = site.write("out/a.csv", OLD)
    site.define(process="export_retry: {every: 1m, at_most: 1}", exports=f"[{{path: out/a.csv, if_exists: {mode}}}]")
    # The limit is on all files, so a slow job's report of its progress would find our own database full.
    monkeypatch.setattr(attempt, "PROGRESS_SECONDS", math.inf)
    monkeypatch.setattr(owner, step, files_limited_to(room)(getattr(owner, step)))

    job = site.run().jobs.get()
    assert (job.state, "Cannot write out/a.csv" in job.reason) == ("waiting", True)
    assert (target.read_bytes(), site.names("out")) == (OLD.encode(), ["a.csv"])

    monkeypatch.undo()
    site.pass_time(clock, job, minutes=1)
    assert (job.state, site.rows("out/a.csv")[1:]) == ("succeeded", [["old"]] * kept + [["first new"], ["second new"]])
