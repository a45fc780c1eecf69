"""The store of a folder on an SFTP server."""

import contextlib
import posixpath
import secrets
import stat
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import paramiko

from exports.common.errors import DataError, DeniedError, ServerAwayError, UnavailableError
from exports.locations.contract import Address, FileInfo
from exports.locations.local import NATIVE
from exports.locations.paths import HIDDEN, clean_path
from exports.locations.remote import RemoteStore, is_addressable
from exports.locations.roots import ServerRoot
from exports.locations.sftp_client import REFUSALS, Client, FailureError
from exports.locations.sftp_reads import read_into
from exports.locations.ssh import sign_in


class SftpStore(RemoteStore):
    """An open folder on a server. Links are followed only where they stay inside it."""

    # Set by `_connect`, which `_connected` calls.
    client: Client

    def __init__(self, address: Address, server: ServerRoot, timeout: float) -> None:
        self.address = address
        self.server = server
        self.timeout = timeout
        self.transport: paramiko.Transport | None = None
        self.root = ""
        # By folder, whether this account may rename there.
        self.renames_in: dict[str, bool] = {}

    def close(self) -> None:
        if self.transport:
            self.transport.close()
        self.transport, self.root = None, ""

    def check(self) -> None:
        with self._connected("list the root"):
            self.client.entries(_as_bytes(self.root))

    def scan(self, wants_file: Callable[[str], bool], wants_folder: Callable[[str], bool]) -> Iterator[FileInfo]:
        folders, followed = [""], set[str]()
        while folders:
            folder = folders.pop()
            files = []
            with self._connected(f"list {folder or 'the root'}"):
                for name, found in self.client.entries(_as_bytes(posixpath.join(self.root, folder))):
                    path = posixpath.join(folder, name)
                    if "/" in name or not is_addressable(path):
                        continue
                    target = (
                        self._link_target(posixpath.join(self.root, path)) if _has_type(stat.S_ISLNK, found) else None
                    )
                    if target is not None:
                        found = self.client.stat(_as_bytes(target))
                    wants = wants_folder if _has_type(stat.S_ISDIR, found) else wants_file
                    if not wants(path):
                        continue
                    if target is not None:
                        # A link must not offer the same file a second time.
                        if target in followed or target == self.root or wants(posixpath.relpath(target, self.root)):
                            continue
                        followed.add(target)
                    if _has_type(stat.S_ISDIR, found):
                        folders.append(path)
                    elif _has_type(stat.S_ISREG, found):
                        files.append(_info(path, found))
            yield from files

    def stat(self, path: str) -> FileInfo | None:
        with self._connected(f"look at {path}"):
            found = self._find(self._server_path(path), follow=True)
            if found is None:
                self.client.stat(_as_bytes(self.root))
        return _info(path, found) if _has_type(stat.S_ISREG, found) else None

    def rename(self, path: str, to: str) -> None:
        with self._connected(f"rename {path} to {to}"):
            source, target = _as_bytes(self._server_path(path)), self._server_path(to, make_folders=True)
            self.client.lstat(source)
            if source == _as_bytes(target):
                return
            is_beside = posixpath.dirname(source) == posixpath.dirname(_as_bytes(target))
            try:
                self._rename(source, target)
            except PermissionError:
                if is_beside and (self._find(target) is None or self._is_stuck(source)):
                    self.renames_in[posixpath.dirname(clean_path(to))] = False
                raise
            except FailureError:
                if is_beside:
                    raise
                raise PermissionError("the server cannot, as between two of its file systems") from None

    def can_rename(self, path: str) -> bool:
        """Asks with a name that no file has, so that no draft is left where it could not be renamed.

        Servers that look for the file first show their refusal only at a real rename.
        """
        folder = posixpath.dirname(clean_path(path))
        if folder not in self.renames_in:
            with self._connected(f"write {path}"):
                absent = posixpath.join(self.root, folder, HIDDEN + secrets.token_hex(12))
                try:
                    with contextlib.suppress(FileNotFoundError, FailureError):
                        self._rename(_as_bytes(absent), f"{absent}.tmp")
                    self.renames_in[folder] = True
                except PermissionError:
                    self.renames_in[folder] = False
        return self.renames_in[folder]

    def delete(self, path: str) -> None:
        with self._connected(f"delete {path}"), contextlib.suppress(FileNotFoundError):
            place = _as_bytes(self._server_path(path))
            # An account that may not delete is refused even for a file that is not there.
            self.client.lstat(place)
            self.client.remove(place)

    def discard(self, path: str) -> None:
        with self._connected(f"delete {path}"):
            if self._find(place := self._server_path(path)):
                self._discard(_as_bytes(place))

    def _discard(self, place: bytes) -> None:
        """Deletes a hidden file. Where that is denied it gets another name, and only then is emptied."""
        with contextlib.suppress(FileNotFoundError):
            with contextlib.suppress(PermissionError):
                return self.client.remove(place)
            with contextlib.suppress(PermissionError):
                self._rename(place, (place + b".void").decode(errors="surrogateescape"))
                place += b".void"
            with contextlib.suppress(PermissionError):
                self.client.open(place, "wb").close()

    def _download(self, path: str, to: Path) -> None:
        with (
            self._connected(f"read {path}"),
            self.client.open(_as_bytes(self._server_path(path))) as source,
            to.open("wb") as copy,
        ):
            size = source.stat().st_size
            if read_into(copy, self.client, source.handle, size) != size or source.stat().st_size != size:
                raise OSError("it changed while it was being read")

    def _upload(self, source: Path, path: str, like: str) -> None:
        with self._connected(f"write {path}"), source.open("rb") as content:
            model = self._find(self._server_path(like), follow=True) if like else None
            self.client.upload(content, _as_bytes(self._server_path(path, make_folders=True)), model)

    def _rename(self, source: bytes, target: str) -> None:
        try:
            self.client.posix_rename(source, _as_bytes(target))
        except REFUSALS:
            self._rename_plainly(source, target)

    def _is_stuck(self, source: bytes) -> bool:
        """Whether a draft cannot be given even a free name, so that the file in its way is not the cause."""
        if not posixpath.basename(source).startswith(HIDDEN.encode()):
            return False
        try:
            self._rename(source, (source + b".try").decode(errors="surrogateescape"))
        except PermissionError:
            return True
        self._rename(source + b".try", source.decode(errors="surrogateescape"))
        return False

    def _rename_plainly(self, source: bytes, target: str) -> None:
        """Renames with SFTP's own request, which cannot replace a file.

        The old file steps aside, and returns if the new one fails.
        """
        if not _has_type(stat.S_ISREG, self._find(target)):
            self.client.rename(source, _as_bytes(target))
            return
        aside = _as_bytes(posixpath.join(posixpath.dirname(target), f".{secrets.token_hex(8)}.replaced"))
        self.client.rename(_as_bytes(target), aside)
        try:
            self.client.rename(source, _as_bytes(target))
        except OSError:
            self.client.rename(aside, _as_bytes(target))
            raise
        self._discard(aside)

    def _server_path(self, path: str, make_folders: bool = False) -> str:
        """The path on the server, after a look at each step of it for a link that leads out."""
        place = self.root
        steps = clean_path(path).split("/")
        for number, step in enumerate(steps, 1):
            place = posixpath.join(place, step)
            found = self._find(place)
            if _has_type(stat.S_ISLNK, found) and self._link_target(place) is None:
                raise DataError(f"{path!r} leads out of the location {self.address.name!r} through a link.")
            if found is None and make_folders and number < len(steps):
                try:
                    self.client.mkdir(_as_bytes(place))
                except OSError:
                    # Another job may have made it just now.
                    if not _has_type(stat.S_ISDIR, self._find(place)):
                        raise
        return place

    def _link_target(self, place: str) -> str | None:
        """Where a link leads, if that is to something inside the root."""
        try:
            target: str = self.client.normalize(_as_bytes(place))
            # A server that does not resolve links answers with the link itself.
            if _has_type(stat.S_ISLNK, self.client.lstat(_as_bytes(target))):
                return None
        except (FileNotFoundError, *REFUSALS):
            return None
        return target if f"{target}/".startswith(self.root.rstrip("/") + "/") else None

    def _find(self, place: str, follow: bool = False) -> paramiko.SFTPAttributes | None:
        """The attributes of what is at that path on the server, or None."""
        try:
            return (self.client.stat if follow else self.client.lstat)(_as_bytes(place))
        except FileNotFoundError:
            return None

    def _connect(self) -> None:
        self.transport = sign_in(self.address, self.server, self.timeout)
        # paramiko would wait for ever for the SFTP service to start.
        alarm = threading.Timer(self.timeout, self.transport.close)
        alarm.start()
        try:
            self.client = Client.from_transport(self.transport)
        finally:
            alarm.cancel()
        self.client.get_channel().settimeout(self.timeout)
        folder = self.server.folder
        is_under_home = not folder or f"{folder}/".startswith("/~/")
        self.root = self.client.normalize(_as_bytes("." + folder[2:] if is_under_home else folder))

    @contextlib.contextmanager
    def _connected(self, action: str) -> Iterator[None]:
        """Wraps one action: connects if need be, and turns paramiko's errors into ours.

        After a failure the connection is dropped, so that the next call starts afresh. A denial keeps it, or an
        account that may not read would log in once more for each file.
        """
        try:
            if self.transport is None or not self.transport.is_active():
                self._connect()
            yield
        except (OSError, EOFError, UnicodeError, paramiko.SSHException, paramiko.SFTPError) as error:
            if not (isinstance(error, PermissionError) and self.root):
                self.close()
            where = f"{self.server.host}:{self.server.port} (location {self.address.name!r})"
            # A wrong password is not tried again unasked, since that can lock the account.
            is_lasting = isinstance(error, FileNotFoundError) or _is_wrong_login(error)
            kind = UnavailableError if is_lasting else ServerAwayError
            kind = DeniedError if isinstance(error, PermissionError) else kind
            raise kind(f"Cannot {action} on {where}: {self._reason(error)}.") from None

    def _reason(self, error: Exception) -> str:
        if isinstance(error, TimeoutError) or isinstance(error.__context__, TimeoutError):
            return f"no answer within {self.timeout:g} seconds"
        if _is_wrong_login(error):
            wanted = " or ".join(getattr(error, "allowed_types", ()))
            wish = f". It asks for: {wanted}" if wanted else ""
            return f"the server did not accept the user {self.server.user!r} with this password or key{wish}"
        return str(getattr(error, "strerror", None) or error).rstrip(".: ") or "the connection was lost"


def _as_bytes(place: str) -> bytes:
    """The path as the server has it, with any bytes that are not UTF-8 restored."""
    return place.translate(NATIVE).encode(errors="surrogateescape")


def _has_type(kind: Callable[[int], bool], found: paramiko.SFTPAttributes | None) -> bool:
    return found is not None and kind(found.st_mode or stat.S_IFREG)


def _is_wrong_login(error: Exception) -> bool:
    """Whether the login was refused. paramiko raises the same type if the server falls silent or hangs up."""
    is_unanswered = "timeout" in str(error) or "shut down" in str(error)
    return isinstance(error, paramiko.AuthenticationException) and not is_unanswered


def _info(path: str, found: paramiko.SFTPAttributes) -> FileInfo:
    return FileInfo(path, found.st_size or 0, (found.st_mtime or 0) * 1_000_000_000)
