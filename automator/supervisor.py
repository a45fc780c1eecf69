"""Keeps the server's parts running. The web server is in this process; the others are its children."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable

from django.conf import settings

from exports.common.posix import STOP_SIGNALS, die_with_parent, on_child_exit, take_standard_input
from processes.support import wakeups
from processes.support.subprocesses import Subprocess

# For a sentinel to kill its workers and give their jobs back, once the drain time is over.
LAST_SECONDS = 5.0

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, parts: dict[str, list[str]]) -> None:
        """Takes over the signals. `parts` has the arguments of each part's command."""
        self.parts = parts
        self.children: dict[str, Subprocess] = {}
        self.listener = wakeups.Listener()
        self.stop_by: float | None = None
        for number in STOP_SIGNALS:
            signal.signal(number, self.stop)
        on_child_exit(lambda *_: self.listener.wake())

    def stop(self, number: int, frame: object) -> None:
        """Begins to stop, on a signal. A second Ctrl-C does not wait for running jobs."""
        if self.stop_by is None:
            self.stop_by = time.monotonic() + settings.DRAIN.total_seconds() + LAST_SECONDS
        elif number == signal.SIGINT:
            self.stop_by = 0
        self.listener.wake()

    def start_parts(self) -> None:
        """Starts each part that is not running."""
        for name, arguments in self.parts.items():
            child = self.children.get(name)
            if child is None or (not child.is_alive and child.may_be_replaced):
                if child:
                    logger.warning("The %s ended with %s, and is started again.", name, child.process.returncode)
                    child.kill()
                self.children[name] = Subprocess("automator", *arguments, "--supervised")

    def run(self, web: Callable[[], None]) -> None:
        """Keeps the web server and the parts running until a signal comes, then lets the parts drain."""
        thread = None
        while self.stop_by is None:
            if thread is None or not thread.is_alive():
                thread = threading.Thread(target=web, daemon=True)
                thread.start()
            self.start_parts()
            self.listener.wait(1)
        for child in self.children.values():
            child.ask_to_stop()
        while time.monotonic() < self.stop_by and any(child.is_alive for child in self.children.values()):
            self.listener.wait(0.2)
        for child in self.children.values():
            child.kill()


def obey_supervisor(stop: Callable[[], None]) -> None:
    """Ties a part to its supervisor. A line on standard input calls `stop`, and the end of that input ends the part."""
    die_with_parent()
    line = take_standard_input()

    def listen() -> None:
        while os.read(line, 64):
            stop()
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
