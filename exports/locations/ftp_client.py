"""Python's FTP client, made to encrypt all or nothing and to notice a transfer that was cut short."""

import contextlib
import ftplib
import io
import re
import shutil
import socket
import ssl
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import IO

from exports.locations.local import NATIVE, STORABLE
from exports.locations.sessions import LastingError

# Here TLS starts with the first byte. On any other port the client asks for it.
IMPLICIT_PORT = 990
BLOCK = 1 << 18


class Client(ftplib.FTP):
    """With a `context`, nothing but the request for TLS is ever sent in the clear.

    A refusal is raised as a PermissionError. FTP has one answer for a file that is missing and one that is forbidden.
    """

    def __init__(self, context: ssl.SSLContext | None, timeout: float) -> None:
        # One character for each byte, so that a name which is not UTF-8 fails no listing.
        super().__init__(timeout=timeout, encoding="latin-1")
        self.context = context

    def open(self, host: str, port: int) -> None:
        self.host = host
        self._speak_through(socket.create_connection((host, port), self.timeout))
        if self.context and port == IMPLICIT_PORT:
            self._start_tls(self.context)
        self.getresp()
        if self.context and port != IMPLICIT_PORT:
            self._insist("AUTH TLS", "the server offers no TLS, so nothing was sent to it")
            self._start_tls(self.context)

    def sign_in(self, user: str, password: str) -> None:
        answer = self.sendcmd(f"USER {user}")
        if answer.startswith("3"):
            self.voidcmd(f"PASS {password}")

    def prepare(self) -> None:
        if self.context:
            for command in ("PBSZ 0", "PROT P"):
                self._insist(command, "the server will not encrypt files on their way")
        with contextlib.suppress(PermissionError):
            self.sendcmd("OPTS UTF8 ON")
        self.voidcmd("TYPE I")

    def putline(self, line: str) -> None:
        if re.search("[\r\n]", line):
            raise LastingError("FTP cannot send a name or a password that has a line break")
        super().putline(line.translate(NATIVE).encode(errors="surrogateescape").decode("latin-1"))

    def getresp(self) -> str:
        try:
            return as_text(super().getresp().encode("latin-1"))
        except ftplib.error_perm as error:
            raise PermissionError(as_text(str(error).encode("latin-1"))) from None

    def modified_ns(self, place: str) -> int:
        """When a file was last written, to the second."""
        stamp = self.sendcmd(f"MDTM {place}")[4:].strip()[:14]
        return int(datetime.strptime(stamp, "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()) * 1_000_000_000

    def listing(self, folder: str) -> list[str]:
        """The lines that describe a folder. It is entered first, since LIST takes a name for a pattern."""
        self.voidcmd(f"CWD {folder}")
        with contextlib.suppress(PermissionError):
            if lines := self._lines("LIST -a"):
                return lines
        # Some servers refuse the option that shows hidden files, or take it for a name.
        return self._lines("LIST")

    def receive(self, command: str, into: IO[bytes]) -> str:
        """Copies what the command sends, and gives the server's last word on it."""
        with self._channel(command) as channel, channel.makefile("rb") as stream:
            shutil.copyfileobj(stream, into, BLOCK)
        return self.voidresp()

    def upload(self, content: IO[bytes], place: str) -> None:
        with self._channel(f"STOR {place}") as channel:
            while block := content.read(BLOCK):
                channel.sendall(block)
        try:
            self.voidresp()
        except PermissionError as error:
            # The file has been begun, so this is no refusal that left all as it was.
            raise LastingError(str(error)) from None

    def _lines(self, command: str) -> list[str]:
        # vsftpd reports a folder that it cannot read as a success.
        if "failed" in (answer := self.receive(command, received := io.BytesIO())):
            raise PermissionError(answer)
        return [line.removesuffix("\r") for line in as_text(received.getvalue()).split("\n") if line.strip()]

    @contextlib.contextmanager
    def _channel(self, command: str) -> Iterator[socket.socket]:
        """Opens a transfer's own connection. It goes to the same host, whichever address the server names."""
        with self.transfercmd(command) as plain:
            if not isinstance(self.sock, ssl.SSLSocket):
                yield plain
                return
            # Servers ask for the login's own TLS session, as proof that this is the same client.
            with self.sock.context.wrap_socket(
                plain, server_hostname=self.host, session=self.sock.session, suppress_ragged_eofs=False
            ) as secure:
                yield secure
                # Not every server answers the farewell. Its reply to the command says whether all arrived.
                with contextlib.suppress(OSError):
                    secure.unwrap()

    def _insist(self, command: str, otherwise: str) -> None:
        try:
            self.voidcmd(command)
        except PermissionError as error:
            raise LastingError(f"{otherwise}: {error}") from None

    def _start_tls(self, context: ssl.SSLContext) -> None:
        assert self.sock and self.file
        self.file.close()
        self._speak_through(context.wrap_socket(self.sock, server_hostname=self.host))

    def _speak_through(self, connection: socket.socket) -> None:
        # A firewall may drop a connection that is silent during a long transfer.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self.sock, self.af = connection, connection.family
        self.file = connection.makefile("r", encoding=self.encoding)


def as_text(sent: bytes) -> str:
    return sent.decode(errors="surrogateescape").translate(STORABLE)
