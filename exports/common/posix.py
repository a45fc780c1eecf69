"""What only POSIX systems offer. On Windows each function does the nearest thing, or nothing."""

import contextlib
import ctypes
import errno
import os
import signal
import stat
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from exports.common.windows import despite_scanners

PR_SET_PDEATHSIG = 1
ACCESS_LIST = "system.posix_acl_access"
AT_FDCWD = -100
RENAME_NOREPLACE = 1
AT_STATX_DONT_SYNC = 0x4000
STATX_INO = 0x100
STATX_BTIME = 0x800
# `struct statx` has 256 bytes: the inode is at 32, and the two numbers of its device are at 136.
STATX = struct.Struct("=32xQ96xII112x")
# It starts with the mask of what is known, and has the seconds and nanoseconds of the birth at 80.
STATX_BIRTH = struct.Struct("=I76xqI164x")
# Windows has Ctrl-Break too, which unlike Ctrl-C also reaches the children that lead their own group.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, *filter(None, [getattr(signal, "SIGBREAK", None)]))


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
    despite_scanners(source.rename, target)


def copy_access(source: Path, target: Path) -> None:
    """Gives a file another's owner, group, mode and access list, each as far as our user and the file system may."""
    with contextlib.suppress(OSError):
        found = source.stat()
        if sys.platform == "linux":
            # The folder may have handed down a list that the other file does not have.
            with contextlib.suppress(OSError):
                os.removexattr(target, ACCESS_LIST)
            with contextlib.suppress(OSError):
                os.setxattr(target, ACCESS_LIST, os.getxattr(source, ACCESS_LIST))
        with contextlib.suppress(OSError):
            target.chmod(found.st_mode & 0o777)
        if sys.platform != "win32":
            # Only root may give a file away, but anybody may choose among their own groups.
            with contextlib.suppress(OSError):
                os.chown(target, -1, found.st_gid)
            os.chown(target, found.st_uid, -1)


def birth_of(path: Path) -> str:
    """Gives what a file keeps for life, and a copy of it does not have.

    That is the time at which it was made. Its inode, which a later file may get again, serves where that is not known.
    """
    statx = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
    answer = ctypes.create_string_buffer(STATX_BIRTH.size)
    if statx and statx(AT_FDCWD, os.fsencode(path), 0, STATX_BTIME, answer) == 0:
        known, seconds, nanoseconds = STATX_BIRTH.unpack(answer.raw)
        if known & STATX_BTIME and seconds:
            return f"{seconds}.{nanoseconds:09}"
    return str(Path(path).stat().st_ino)


def files_being_written() -> dict[tuple[int, int], int]:
    """By device and inode, the files that programs have open for writing, each with one such program's PID.

    Linux lists them under /proc, for the programs that our user may inspect. Other systems give none. A lease on the
    file would tell as well, but it holds up a writer that comes meanwhile, and signals us.
    """
    statx = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
    if statx is None:
        return {}
    found, answer = {}, ctypes.create_string_buffer(STATX.size)
    for pid, link in _writing_descriptors():
        # Not stat, which would flush the writer's data to a share, and hang if that is away.
        if statx(AT_FDCWD, os.fsencode(link), AT_STATX_DONT_SYNC, STATX_INO, answer) == 0:
            inode, major, minor = STATX.unpack(answer.raw)
            found[os.makedev(major, minor), inode] = pid
    return found


def _writing_descriptors() -> Iterator[tuple[int, str]]:
    """Each descriptor is a link whose own mode says how it was opened. It or its program may go at any moment."""
    for pid in psutil.pids():
        with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as links:
            for link in links:
                with contextlib.suppress(FileNotFoundError):
                    if link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                        yield pid, link.path


def kill_family(pid: int) -> None:
    """Kills a process that leads its own group, with all that it started.

    If it leads a session too, that finds the groups which it started even after it has ended.
    """
    family = []
    with contextlib.suppress(psutil.Error):
        family = psutil.Process(pid).children(recursive=True)
    for member in family:
        with contextlib.suppress(psutil.Error):
            member.kill()
    if sys.platform == "win32":
        with contextlib.suppress(psutil.Error):
            psutil.Process(pid).kill()
        # The one that does the work may be a launcher's child, and holds its files until it is gone.
        psutil.wait_procs(family, timeout=5)
        return
    for other in set(psutil.pids()) - {pid, os.getpid()}:
        with contextlib.suppress(OSError):
            if os.getsid(other) == pid:
                os.kill(other, signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def die_with_parent() -> None:
    """Has this process killed when its parent ends, even while native code holds the interpreter."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def take_standard_input() -> int:
    """Moves standard input to a descriptor of its own, for a thread to wait on, and leaves nothing in its place.

    On Windows, loading numpy asks about standard input, and hangs for as long as a thread waits there.
    """
    taken, nothing = os.dup(0), os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    return taken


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
