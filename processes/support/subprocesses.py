"""Child processes that run Automator's own code, and end with their parent."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from exports.common.posix import kill_family

CHECKOUT = Path(__file__).resolve().parents[2]
# A child that fails as it starts is not started again at full speed.
SHORTEST_LIFE_SECONDS = 2.0


class Subprocess:
    """Runs one of our modules as a child process.

    It leads its own process group, so Ctrl-C reaches only the parent, and a kill takes its subprocesses too.
    """

    def __init__(self, module: str, *arguments: str) -> None:
        paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(CHECKOUT)]))
        self.process = subprocess.Popen(
            # -P: a folder named `exports` where the server was started must not stand in for our package.
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            # What handlers print must not end up in a command's JSON.
            stdout=sys.__stderr__,
            env=os.environ | {"PYTHONPATH": paths},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.pid = self.process.pid
        self._launched: int | None = None
        self.started_at = time.monotonic()

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    def is_running_as(self, pid: int) -> bool:
        """Whether it is alive, and the process that calls itself `pid`.

        On Windows a virtual environment's python.exe is only a launcher, whose child does the work.
        """
        if pid != self.pid and self._launched is None:
            with contextlib.suppress(psutil.Error):
                if any(parent.pid == self.pid for parent in psutil.Process(pid).parents()):
                    self._launched = pid
        return pid in (self.pid, self._launched) and self.is_alive

    @property
    def may_be_replaced(self) -> bool:
        has_failed = (self.process.returncode or 0) > 0
        return not has_failed or time.monotonic() - self.started_at > SHORTEST_LIFE_SECONDS

    def ask_to_stop(self) -> None:
        assert self.process.stdin is not None
        with contextlib.suppress(OSError, ValueError):
            os.write(self.process.stdin.fileno(), b"stop\n")

    def kill(self) -> None:
        assert self.process.stdin is not None
        if not self.process.stdin.closed:
            kill_family(self.pid)
            self.process.wait()
            self.process.stdin.close()
