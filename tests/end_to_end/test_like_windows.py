"""A server under those of Windows's conditions that Linux can be given."""

import os
import sys
from datetime import timedelta

import psutil

from processes.handlers import submit
from processes.models import Node
from processes.operations.controls import cancel_job
from tests.support.server import is_running, wait_for, wait_until

HANDLERS = """
    import time
    from django.conf import settings
    from processes.handlers import SimpleJob

    class Gate(SimpleJob):
        key = "gate"

        def map(self):
            print("Łódź")
            while not (settings.HOME / "files/open").exists():
                time.sleep(0.01)
"""


def test_workers_that_a_launcher_starts_are_known_kept_and_killed(live, tmp_path, monkeypatch):
    launcher = tmp_path / "python"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.executable = {str(launcher)!r}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    live.handlers(HANDLERS)
    live.write("inbox/a.csv", "id\n1\n")
    live.define(layout="{num_header_lines: 1}", transform="{formulas: {one: '1'}}", exports="[out.csv]")
    server = live.serve(lease="5s")

    wait_until(live.start(), "succeeded")
    job = wait_until(submit("gate"), "running")
    worker = psutil.Process(int(job.worker.rpartition(":")[2]))
    assert worker.parent().cmdline()[1] == str(launcher)
    # No thread waits on standard input, where on Windows it would keep numpy from loading.
    pythons = [each for each in server.family() if each.cmdline()[0] == sys.executable]
    assert [os.readlink(f"/proc/{each.pid}/fd/0") for each in pythons] == [os.devnull] * 4  # noqa: PTH115

    sentinels = Node.objects.filter(role="workers")
    wait_for(sentinels.filter(lease_until__gt=sentinels.get().lease_until + timedelta(seconds=1)).exists)
    job.refresh_from_db()
    assert (job.state, job.claim, live.rows("out.csv")) == ("running", 1, [["id", "one"], ["1", "1"]])

    cancel_job(job)
    wait_until(job, "cancelled")
    wait_for(lambda: not is_running(worker))
    family = server.family()
    assert server.stop() == 0
    wait_for(lambda: not any(map(is_running, family)))
