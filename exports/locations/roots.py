"""Takes the roots of remote locations apart. Errors never repeat a root, which may hold a password."""

import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from exports.common.errors import SettingError

# A user that a password follows. It may be a mail address, whose colon must then not be that of a port.
USER_BEFORE_PASSWORD = r"[^:/@;]*(?:@[^:/@;\[]*(?!:[0-9]+/))?"


@dataclass(frozen=True)
class ServerRoot:
    """A root of the form scheme://user@host:port/folder."""

    user: str
    host: str
    port: int
    # As written, with its leading slash; empty if the root ends at the host.
    folder: str


def split_root(root: str) -> tuple[str, str]:
    """What stands between the scheme and the folder, and the folder with its leading slash."""
    rest = root.strip().partition("://")[2]
    authority, slash, folder = rest.partition("/")
    if ".." in folder.split("/") or re.search(r"[\x00-\x1f]", rest):
        raise SettingError("The address may not hold '..' or control characters.")
    return authority, slash + folder


def parse_server_root(root: str, form: str, default_port: int) -> ServerRoot:
    """Reads a root that names a user and a server. `form` is the example that an error shows."""
    authority, folder = split_root(root)
    try:
        parts = urlsplit(f"//{authority}")
        port = default_port if parts.port is None else parts.port
    except ValueError:
        raise SettingError(f"The host or port is not valid. Write it like {form}.") from None
    if parts.password is not None:
        raise SettingError("Keep the password out of the address, where it would be shown. It has its own setting.")
    if not (parts.username and port and parts.hostname and re.fullmatch(r"[\w.:%-]+", parts.hostname)):
        raise SettingError(f"Give a user and a host, like {form}.")
    return ServerRoot(unquote(parts.username), parts.hostname, port, folder)
