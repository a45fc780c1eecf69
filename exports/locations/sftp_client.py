"""paramiko's SFTP client, with the requests that it lacks and the answers that it passes over."""

import contextlib
import errno
from typing import IO

import paramiko
from paramiko.sftp import CMD_CLOSE, CMD_EXTENDED, CMD_OPENDIR, CMD_READDIR, SFTP_OP_UNSUPPORTED

from exports.locations.local import STORABLE
from exports.locations.sftp_reads import CHUNK, WINDOW


class FailureError(OSError):
    """The server tried and failed. SFTP has one answer for a full disk, another file system and much else."""


# The server said no, and the connection is sound.
REFUSALS = (PermissionError, FailureError)


class Client(paramiko.SFTPClient):
    """Raises PermissionError for a request that the server denies or does not know, and else FailureError."""

    def _convert_status(self, message: paramiko.Message) -> None:
        is_unsupported = int.from_bytes(message.get_remainder()[:4]) == SFTP_OP_UNSUPPORTED
        try:
            super()._convert_status(message)
        except OSError as error:
            if error.errno:
                raise
            raise (PermissionError(errno.EACCES, str(error)) if is_unsupported else FailureError(error)) from None

    def entries(self, folder: bytes) -> list[tuple[str, paramiko.SFTPAttributes]]:
        """Lists a folder. paramiko's own listing fails as a whole on one name that is not UTF-8."""
        handle = self._request(CMD_OPENDIR, folder)[1].get_binary()
        entries = []
        with contextlib.suppress(EOFError):
            while True:
                answer = self._request(CMD_READDIR, handle)[1]
                for _ in range(answer.get_int()):
                    name, _long_name = answer.get_string(), answer.get_string()
                    found = paramiko.SFTPAttributes._from_msg(answer)
                    entries.append((name.decode(errors="surrogateescape").translate(STORABLE), found))
        # Also proves that the listing ended because it was complete, and not with the connection.
        self._request(CMD_CLOSE, handle)
        return entries

    def upload(self, content: IO[bytes], place: bytes, like: paramiko.SFTPAttributes | None) -> None:
        """Writes a file, and returns only if the server has confirmed all of it."""
        with self.open(place, "wb") as target:
            if like:
                _copy_access(like, target)
            while window := content.read(WINDOW):
                for start in range(0, len(window), CHUNK):
                    # paramiko reads the answers to pipelined writes, a full disk among them, only at a plain one.
                    target.set_pipelined(start + CHUNK < len(window))
                    target.write(window[start : start + CHUNK])
            with contextlib.suppress(*REFUSALS):
                self._request(CMD_EXTENDED, "fsync@openssh.com", target.handle)
            # Some servers store or check a file only now, and paramiko's own close ignores their answer.
            paramiko.BufferedFile.close(target)
            self._request(CMD_CLOSE, target.handle)


def _copy_access(like: paramiko.SFTPAttributes, target: paramiko.SFTPFile) -> None:
    if like.st_mode is not None:
        with contextlib.suppress(*REFUSALS):
            target.chmod(like.st_mode & 0o777)
    if like.st_uid is not None:
        # Only root may give a file away, but anybody may choose among their own groups.
        with contextlib.suppress(*REFUSALS):
            own = target.stat()
            if own.st_uid is not None and (own.st_uid, own.st_gid) != (like.st_uid, like.st_gid):
                target.chown(own.st_uid, like.st_gid)
                target.chown(like.st_uid, like.st_gid)
