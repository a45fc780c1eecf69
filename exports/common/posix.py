"""What only POSIX systems offer. On Windows each function does the nearest thing, or nothing."""

import contextlib
import ctypes
import errno
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import psutil

PR_SET_PDEATHSIG = 1
AT_FDCWD = -100
RENAME_NOREPLACE = 1


def sync_folder(folder: Path) -> None:
    """Makes a rename or a new name survive a power cut. Some network file systems cannot, and say so."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def rename_to_new(source: Path, target: Path) -> None:
    """Renames a file, but raises FileExistsError sooner than replace one.

    Windows and most of Linux's file systems check and rename in one step.
    """
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename and rename(AT_FDCWD, bytes(source), AT_FDCWD, bytes(target), RENAME_NOREPLACE) == 0:
        return
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))
    source.rename(target)


def kill_family(pid: int) -> None:
    """Kills a process that leads its own group, with all that it started."""
    descendants = []
    with contextlib.suppress(psutil.Error):
        descendants = psutil.Process(pid).children(recursive=True)
    for descendant in descendants:
        with contextlib.suppress(psutil.Error):
            descendant.kill()
    with contextlib.suppress(ProcessLookupError, PermissionError, psutil.Error):
        if sys.platform == "win32":
            psutil.Process(pid).kill()
        else:
            os.killpg(pid, signal.SIGKILL)


def die_with_parent() -> None:
    """Has this process killed when its parent ends, even while native code holds the interpreter."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def process_namespace() -> str:
    """Names the set of processes that this one can see. Containers may share a host name, but not that."""
    link = Path("/proc/self/ns/pid")
    return str(link.readlink()) if link.is_symlink() else ""


def offer_to_oom_killer() -> None:
    """Asks Linux to end this process first when memory runs out, so that the server lives on."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("500")


def on_child_exit(callback: Callable[..., None]) -> None:
    """Calls `callback` whenever a child process ends."""
    if sys.platform != "win32":
        signal.signal(signal.SIGCHLD, callback)
