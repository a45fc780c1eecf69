"""What the stores of FTP servers and mailboxes share: one login, which is made again when it has been lost."""

import contextlib
import ssl
import time
from abc import abstractmethod
from collections.abc import Iterator

from exports.common.errors import DeniedError, ServerAwayError, UnavailableError
from exports.locations.contract import Address
from exports.locations.remote import RemoteStore
from exports.locations.roots import ServerRoot
from exports.locations.tls import distrust

# Servers hang up on an idle client, as a job is while it works on its rows.
IDLE_SECONDS = 5.0


class LastingError(OSError):
    """Trying again would not help. With a wrong password it could lock the account."""


class SessionStore(RemoteStore):
    """A store that logs in when it is first used. Each action of a subclass runs within `_connected`."""

    # What the protocol's library raises.
    failures: tuple[type[Exception], ...]

    def __init__(self, address: Address, server: ServerRoot, timeout: float) -> None:
        self.address = address
        self.server = server
        self.timeout = timeout
        self.last_used: float | None = None

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _ping(self) -> None: ...

    @abstractmethod
    def _hang_up(self) -> None:
        """Closes whatever `_connect` has opened, if anything, without waiting for the server."""

    def close(self) -> None:
        self.last_used = None
        with contextlib.suppress(*self.failures):
            self._hang_up()

    def _wrong_login(self, answer: object) -> LastingError:
        said = str(answer).replace(self.address.password, "***") if self.address.password else answer
        return LastingError(f"the server did not accept the user {self.server.user!r} with this password: {said}")

    @contextlib.contextmanager
    def _connected(self, action: str) -> Iterator[None]:
        """Wraps one action: connects if need be, and turns failures into errors that say whether a retry could help.

        A PermissionError keeps the login. After any other failure the next action starts afresh.
        """
        try:
            if self.last_used is not None and time.monotonic() - self.last_used > IDLE_SECONDS:
                try:
                    self._ping()
                except self.failures:
                    self.close()
            if self.last_used is None:
                self.close()
                self._connect()
            self.last_used = time.monotonic()
            yield
            self.last_used = time.monotonic()
        except self.failures as error:
            is_denied = isinstance(error, PermissionError)
            if not is_denied:
                self.close()
            is_lasting = isinstance(error, LastingError | FileNotFoundError | ssl.SSLCertVerificationError)
            kind = DeniedError if is_denied else UnavailableError if is_lasting else ServerAwayError
            where = f"{self.server.host}:{self.server.port} (location {self.address.name!r})"
            raise kind(f"Cannot {action} on {where}: {self._reason(error)}.") from None

    def _reason(self, error: Exception) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            return distrust(error)
        if isinstance(error, TimeoutError):
            return f"no answer within {self.timeout:g} seconds"
        if isinstance(error, ssl.SSLEOFError | EOFError):
            return "the connection was lost"
        return " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".: ")
