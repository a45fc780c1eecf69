"""The store of a folder in a mailbox. Each message is a folder, named by its key, and its attachments are the files."""

import contextlib
import imaplib
import posixpath
import ssl
from collections.abc import Callable, Iterator
from pathlib import Path

from imapclient import IMAPClient
from imapclient.exceptions import LoginError

from exports.common.errors import DataError
from exports.locations.contract import Address, FileInfo
from exports.locations.mail_folders import KEY, Copy, File, MailFolder
from exports.locations.paths import clean_path
from exports.locations.remote import is_addressable
from exports.locations.roots import ServerRoot
from exports.locations.senders import parse_senders
from exports.locations.sessions import LastingError, SessionStore

UNSELECTABLE = {rb"\noselect", rb"\nonexistent"}
# What a server says when it cannot check a login just now (RFC 5530).
TRY_LATER = ("[UNAVAILABLE]", "[INUSE]", "[LIMIT]")


class MailboxStore(SessionStore):
    """An open folder of mail, with the folders below it. A path is `folders/KEY/name`."""

    files_can_grow = False
    failures = (OSError, EOFError, ValueError, imaplib.IMAP4.error)
    # Both are set by `_connect`. The delimiter stands between the steps of a folder's name on the server.
    client: IMAPClient
    delimiter: str

    def __init__(self, address: Address, server: ServerRoot, timeout: float, context: ssl.SSLContext) -> None:
        super().__init__(address, server, timeout)
        self.context = context
        self.senders = parse_senders(address.setting("senders"))

    def check(self) -> None:
        with self._connected("list the root"):
            self._select("")

    def scan(self, wants_file: Callable[[str], bool], wants_folder: Callable[[str], bool]) -> Iterator[FileInfo]:
        with self._connected("list the root"):
            below = sorted(self._folders_below())
        for path in ["", *below]:
            steps = path.split("/") if path else []
            if not all(wants_folder("/".join(steps[:depth])) for depth in range(1, len(steps) + 1)):
                continue
            found: dict[str, FileInfo] = {}
            with self._connected(f"list {path or 'the root'}"):
                folder = self._select(path)
                for copy in folder.all() if folder else ():
                    if folder and wants_folder(message := posixpath.join(path, copy.mail.key)):
                        with contextlib.suppress(FileNotFoundError):
                            for file in folder.shown(copy):
                                found.setdefault(name := f"{message}/{file.name}", _info(name, copy, file))
            yield from (info for name, info in found.items() if wants_file(name))

    def stat(self, path: str) -> FileInfo | None:
        with self._connected(f"look at {path}"):
            _, found = self._find(path)
            if not found:
                self._select("")
        return _info(path, *found[0]) if found else None

    def rename(self, path: str, to: str) -> None:
        """Files the message in the folder of `to`. An attachment keeps its name, whatever `to` calls it."""
        source, target = _split(path)[0], _split(to)[0]
        with self._connected(f"rename {path} to {to}"):
            folder, found = self._find(path, writes=True)
            if not (folder and found):
                raise FileNotFoundError("there is no such attachment")
            if self._name(source) == (name := self._name(target)):
                return
            copy, file = found[0]
            for each, _ in found:
                folder.check_can_take(each)
            self._make_folder(name)
            if len(found) == 1 and folder.files_of(copy.mail) == [file] and self.client.has_capability("MOVE"):
                self.client.move([copy.mail.uid], name)
                return
            # First it shows there, and then it goes from here, so a crash leaves it in both places.
            if not self._show(target, copy.mail.key, file):
                self._copy(path, name)
            self._take_out(path, file)

    def delete(self, path: str) -> None:
        with self._connected(f"delete {path}"):
            self._take_out(path)

    def _show(self, path: str, key: str, file: File) -> bool:
        """Shows an attachment in a folder that has its message already. False if that has none."""
        folder = self._select(path, writes=True)
        for copy in folder.with_key(key) if folder else ():
            if folder and file in folder.files_of(copy.mail):
                self.client.remove_flags([copy.mail.uid], [file.gone_mark], silent=True)
                return True
        return False

    def _copy(self, path: str, name: str) -> None:
        """Puts the message in another folder, where only this one of its attachments shows."""
        folder, found = self._find(path)
        if not (folder and found):
            raise FileNotFoundError("there is no such attachment")
        copy, file = found[0]
        flags = copy.flags - {rb"\recent"} | {each.gone_mark for each in folder.files_of(copy.mail) if each != file}
        # COPY could set the marks only in a second step.
        self.client.append(name, folder.raw(copy.mail), sorted(flags), copy.mail.arrived)

    def _take_out(self, path: str, only: File | None = None) -> None:
        folder, found = self._find(path, writes=True)
        for copy, file in found:
            if folder and only in (None, file):
                folder.check_can_take(copy)
                folder.take_out(copy, file)

    def _download(self, path: str, to: Path) -> None:
        with self._connected(f"read {path}"):
            folder, found = self._find(path)
            if not (folder and found):
                raise FileNotFoundError("there is no such attachment")
            copy, file = found[0]
            if copy.mail.excess:
                raise DataError(f"{path} cannot be read, since {copy.mail.excess}. Have it sent in another way.")
            attachment = folder.attachments(copy.mail, folder.raw(copy.mail))[file.position - 1]
            if attachment.is_damaged:
                raise DataError(f"{path} is cut off or wrongly encoded in its message. Ask the sender for it again.")
            to.write_bytes(attachment.content)

    def _upload(self, source: Path, path: str, like: str) -> None:
        raise DataError(f"The location {self.address.name!r} is a mailbox, so no file can be written to it.")

    def _find(self, path: str, writes: bool = False) -> tuple[MailFolder | None, list[tuple[Copy, File]]]:
        """Selects an attachment's folder, and finds it in each copy of its message that has the same bytes."""
        above, key, name = _split(path)
        if not key or not (folder := self._select(above, writes)):
            return None, []
        found = []
        for copy in folder.with_key(key):
            with contextlib.suppress(FileNotFoundError):
                found += [(copy, file) for file in folder.shown(copy) if file.name == name]
        return folder, [(copy, file) for copy, file in found if file.sha256 == found[0][1].sha256]

    def _select(self, path: str, writes: bool = False) -> MailFolder | None:
        """None if there is no such folder, or it only holds others. Without its root a location is unavailable."""
        name, account = self._name(path), (self.server.host, self.server.port, self.server.user)
        try:
            return MailFolder(self.client, account, name, self.senders, writes)
        except IMAPClient.ReadOnlyError:
            raise PermissionError(f"this account may only read the folder {name!r}") from None
        except IMAPClient.AbortError:
            raise
        except IMAPClient.Error:
            if name in self._folders(name):
                raise
            if not path:
                raise LastingError(f"the mailbox has no folder {name!r}") from None
        return None

    def _make_folder(self, name: str) -> None:
        if name not in self._folders(name):
            try:
                self.client.create_folder(name)
            except IMAPClient.Error:
                # Another job may have made it just now.
                if name not in self._folders(name):
                    raise
            # Many mail programs show only the folders that are subscribed.
            with contextlib.suppress(IMAPClient.Error):
                self.client.subscribe_folder(name)

    def _folders_below(self) -> set[str]:
        start = self._name("") + self.delimiter
        names = (name.removeprefix(start) for name in self._folders(f"{start}*") if name.startswith(start))
        return {path for name in names if is_addressable(path := name.replace(self.delimiter, "/"))}

    def _folders(self, pattern: str) -> set[str]:
        """The names of the folders that can hold mail."""
        listed = self.client.list_folders("", pattern)
        return {self._spelled(name) for flags, _, name in listed if UNSELECTABLE.isdisjoint(map(bytes.lower, flags))}

    def _name(self, path: str) -> str:
        return self._spelled(self.delimiter.join(filter(None, f"{self.server.folder}/{path}".split("/"))))

    def _spelled(self, name: str) -> str:
        """INBOX is the one name in which letter case does not count."""
        first, delimiter, rest = name.partition(self.delimiter)
        return f"INBOX{delimiter}{rest}" if first.upper() == "INBOX" else name

    def _connect(self) -> None:
        user, password = self.server.user, self.address.password
        self.client = IMAPClient(self.server.host, self.server.port, ssl_context=self.context, timeout=self.timeout)
        self.client.normalise_times = False
        try:
            # LOGIN can send only plain ASCII.
            is_plain = (user + password).isascii() and (user + password).isprintable()
            (self.client.login if is_plain else self.client.plain_login)(user, password)
        except LoginError as error:
            is_lost = isinstance(error.__context__, IMAPClient.AbortError)
            raise (
                error if is_lost or any(code in str(error) for code in TRY_LATER) else self._wrong_login(error)
            ) from None
        self.delimiter = (self.client.list_folders("", "")[0][1] or b"/").decode()

    def _ping(self) -> None:
        self.client.noop()

    def _hang_up(self) -> None:
        if client := self.__dict__.pop("client", None):
            client.shutdown()


def _split(path: str) -> tuple[str, str, str]:
    """The folders, the message's key, which is empty if the path has none, and the name."""
    above, name = posixpath.split(clean_path(path))
    folders, key = posixpath.split(above)
    return (folders, key, name) if KEY.fullmatch(key) else (above, "", name)


def _info(path: str, copy: Copy, file: File) -> FileInfo:
    return FileInfo(path, file.size, int(copy.mail.arrived.timestamp()) * 1_000_000_000, tag=file.sha256[:32])
