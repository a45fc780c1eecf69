"""Runs work on expressions in a process of its own, which is killed if it outgrows its memory.

DuckDB's limit covers sorts and groups, but not the values that functions make: repeat('x', 2e9) passes it.
Each thread keeps its process for a while, since starting one takes far longer than a small job.
"""

import contextlib
import dataclasses
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Generic, TypeVar, TypeVarTuple

import psutil

from exports.common.errors import AutomatorError, DataError, SettingError, UnavailableError
from exports.common.posix import STOP_SIGNALS, die_with_parent, take_standard_input
from processes.transform.context import ExpressionContext, Progress

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

WATCH_SECONDS = 0.01
REPORT_SECONDS = 0.5
IDLE_SECONDS = 60
# A process that holds more than this share of its limit after its work is not kept for the next.
KEPT_SHARE = 0.4
START = "import sys; sys.path[:] = sys.argv[1:]; from processes.transform.sandbox import serve; serve()"

_kept = threading.local()


@dataclasses.dataclass(frozen=True)
class _Request(Generic[T, *Arguments]):
    """One call for the sandbox to make."""

    work: Callable[[*Arguments, ExpressionContext, Progress], T]
    arguments: tuple[*Arguments]
    context: ExpressionContext
    # The caller's working directory, on which relative paths depend.
    folder: Path


@dataclasses.dataclass(frozen=True)
class _Result(Generic[T]):
    value: T


def run_sandboxed(
    work: Callable[[*Arguments, ExpressionContext, Progress], T],
    arguments: tuple[*Arguments],
    context: ExpressionContext,
    progress: Progress = lambda _: None,
) -> T:
    """Call `work(*arguments, context, progress)` in the sandbox, with a scratch folder that goes afterwards.

    The function, its arguments and its result must pickle.
    """
    context.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=context.scratch, ignore_cleanup_errors=True) as scratch:
        request = _Request(work, arguments, dataclasses.replace(context, scratch=Path(scratch)), Path.cwd())
        sandbox: _Sandbox = vars(_kept).pop("sandbox", None) or _Sandbox()
        try:
            if not sandbox.begin(request):
                # It had been idle for too long, and left.
                sandbox.end()
                sandbox = _Sandbox()
                if not sandbox.begin(request):
                    raise UnavailableError("The process that evaluates expressions did not start.")
            outcome = sandbox.wait(request, progress)
        except BaseException:
            sandbox.end()
            raise
        if sandbox.memory() < context.memory_limit * KEPT_SHARE:
            _kept.sandbox = sandbox
        else:
            sandbox.end()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome.value


def out_of_memory(limit: int) -> DataError:
    return DataError(
        f"The expressions need more than their {limit // 1024**2:,} MB of memory. "
        "Look for one that makes very long text or lists, or for a reconciliation of millions of rows."
    )


class _Sandbox:
    """The caller's end of one sandbox process."""

    def __init__(self) -> None:
        command = [sys.executable, "-c", START, str(Path(__file__).parents[2]), *filter(None, sys.path)]
        self.child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.process: psutil.Process | None = None
        self.messages = _listen(self.child.stdout)

    def begin(self, request: _Request[T, *Arguments]) -> bool:
        """Send a request, and wait until it is taken up. False if the process has ended."""
        with contextlib.suppress(OSError):
            _send(self.child.stdin, request)
        # On Windows the child may be only a launcher, so the process that works gives its own id.
        pid = self.messages.get()
        if isinstance(pid, int):
            with contextlib.suppress(psutil.Error):
                self.process = psutil.Process(pid)
        return pid is not None

    def wait(self, request: _Request[T, *Arguments], progress: Progress) -> _Result[T] | Exception:
        """Pass on the counts of rows done until the work ends. Raises DataError if it outgrows its memory."""
        done, reported = 0, time.monotonic()
        while self.memory() <= request.context.memory_limit:
            try:
                message = self.messages.get(timeout=WATCH_SECONDS)
            except queue.Empty:
                # Reporting is also how a stop is noticed, so it goes on while one long step runs.
                if time.monotonic() - reported < REPORT_SECONDS:
                    continue
                message = done
            if isinstance(message, _Result | Exception):
                return message
            if not isinstance(message, int):
                raise UnavailableError(f"The process that evaluates expressions ended with code {self.child.wait()}.")
            done, reported = message, time.monotonic()
            progress(done)
        raise out_of_memory(request.context.memory_limit)

    def memory(self) -> int:
        try:
            return self.process.memory_info().rss if self.process else 0
        except psutil.Error:
            return 0

    def end(self) -> None:
        if self.process:
            with contextlib.suppress(psutil.Error):
                self.process.kill()
        self.child.kill()
        self.child.wait()
        assert self.child.stdin is not None
        with contextlib.suppress(OSError):
            self.child.stdin.close()


def serve() -> None:
    """Do requests until none comes for a while. Each is answered with the process's id, counts, and its outcome."""
    die_with_parent()
    # Ctrl+C reaches the whole group, and the worker may want to finish its job.
    for number in set(STOP_SIGNALS) - {signal.SIGTERM}:
        signal.signal(number, signal.SIG_IGN)
    # Whatever a library prints must not get among the messages.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests = _listen(os.fdopen(take_standard_input(), "rb"), at_end=lambda: os._exit(0))
    with contextlib.suppress(queue.Empty, BrokenPipeError):
        while isinstance(request := requests.get(timeout=IDLE_SECONDS), _Request):
            _send(replies, os.getpid())
            _send(replies, _attempt(request, partial(_send, replies)))
    os._exit(0)


def _attempt(request: _Request[T, *Arguments], progress: Progress) -> _Result[T] | Exception:
    """Do a request's work. An error is returned, in a form that the caller can unpickle and raise."""
    try:
        os.chdir(request.folder)
        return _Result(request.work(*request.arguments, request.context, progress))
    except SettingError as error:
        return DataError(str(error))
    except AutomatorError as error:
        return error
    except MemoryError:
        return out_of_memory(request.context.memory_limit)
    except OSError as error:
        return UnavailableError(f"The staged rows cannot be read or written: {error}")
    except Exception:
        return RuntimeError(traceback.format_exc())


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe is not None
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _listen(pipe: IO[bytes] | None, at_end: Callable[[], None] = lambda: None) -> queue.SimpleQueue[object]:
    """Queue the pipe's messages, and then None.

    A thread reads them, as Windows cannot wait on a pipe with a time-out.
    """
    assert pipe is not None
    messages: queue.SimpleQueue[object] = queue.SimpleQueue()

    def read() -> None:
        try:
            with pipe, contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
                while True:
                    messages.put(pickle.load(pipe))
        finally:
            messages.put(None)
            at_end()

    threading.Thread(target=read, daemon=True).start()
    return messages
