"""Tries a layout on a sample in a process of its own. A half-typed pattern may run for years, and stop all pages."""

import multiprocessing
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from exports.common.errors import AutomatorError, DataError

T = TypeVar("T")
PATIENCE_SECONDS = 30.0
IDLE_SECONDS = 300


class IsolatedProcess:
    """Runs calls in a child process, which is killed if one takes too long.

    It stays for a few minutes, since starting one takes most of a second and previews come in bursts.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: Any = None
        self._used_at = 0.0

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        with self._lock:
            if not (self._process and self._process.is_alive() and time.monotonic() - self._used_at < IDLE_SECONDS):
                self._start()
            try:
                self._pipe.send((function, arguments))
                if not self._pipe.poll(PATIENCE_SECONDS):
                    raise TimeoutError
                result, error = self._pipe.recv()
            except (OSError, EOFError):
                self._stop()
                raise DataError(
                    "Reading the sample took too long, or too much memory. Try a smaller one, or simpler patterns."
                ) from None
            self._used_at = time.monotonic()
        if error:
            raise DataError(error)
        return result

    def _start(self) -> None:
        self._stop()
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), daemon=True)
        self._process.start()
        far_end.close()

    def _stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None


def _serve(pipe: Any) -> None:
    try:
        while pipe.poll(IDLE_SECONDS + 10):
            function, arguments = pipe.recv()
            try:
                pipe.send((function(*arguments), None))
            except (AutomatorError, OSError) as error:
                pipe.send((None, str(error)))
    except (EOFError, KeyboardInterrupt):
        pass


isolated = IsolatedProcess().call
