"""Reads and extends ODBC connection strings."""

import ctypes
import re
import sys

from exports.common.masking import masked
from exports.databases.contract import Database

PAIR = re.compile(r"([^=;]+)=\s*(?:\{((?:[^}]|\}\})*)\}\s*(?=;|\Z)|([^;]*))")
PASSWORD_KEYS = ("pwd", "password")


def parse(odbc: str) -> dict[str, str]:
    """The settings in a connection string, with their keys in lower case."""
    pairs = PAIR.finditer(odbc)
    return {pair[1].strip().lower(): (pair[2] or "").replace("}}", "}") or (pair[3] or "").strip() for pair in pairs}


def settings_of(database: Database) -> dict[str, str]:
    """The string's settings over those of its DSN. The key `dsn` stays only if that could not be read."""
    settings = parse(database.odbc)
    if "dsn" in settings and (stored := _read_dsn(settings["dsn"])):
        del settings["dsn"]
        return stored | settings
    return settings


def full_string(database: Database, forced: dict[str, str], defaults: dict[str, str]) -> str:
    """Builds the string to connect with: the user's, with the dialect's options and the password."""
    given = settings_of(database)
    added = {key: value for key, value in defaults.items() if key.lower() not in given} | forced
    dropped = {key.lower() for key in forced}
    if database.password:
        dropped.update(PASSWORD_KEYS)
        # Some drivers know no braces, so they are used only where they are needed.
        is_simple = re.fullmatch(r"[A-Za-z0-9_.#$-]+", database.password)
        added["PWD"] = database.password if is_simple else "{" + database.password.replace("}", "}}") + "}"
    kept = [pair[0].strip() for pair in PAIR.finditer(database.odbc) if pair[1].strip().lower() not in dropped]
    return ";".join(kept + [f"{key}={value}" for key, value in added.items()])


def without_passwords(message: str, database: Database) -> str:
    """The message with the connection's passwords and secrets hidden, since drivers quote the string in errors."""
    written = parse(database.odbc)
    for password in filter(None, [database.password, *map(written.get, PASSWORD_KEYS)]):
        message = message.replace(password.replace("}", "}}"), "***").replace(password, "***")
    return masked(message, database.secrets)


def _read_dsn(name: str) -> dict[str, str]:
    """Reads a DSN's settings through the driver manager, which knows where user and system DSNs are kept."""
    try:
        library = ctypes.WinDLL("odbccp32") if sys.platform == "win32" else ctypes.CDLL("libodbcinst.so.2")  # type: ignore[attr-defined,unused-ignore]
    except OSError:
        return {}

    def read(key: bytes | None) -> bytes:
        buffer = ctypes.create_string_buffer(16384)
        length = library.SQLGetPrivateProfileString(name.encode(), key, b"", buffer, len(buffer), b"odbc.ini")
        return buffer.raw[: max(length, 0)]

    try:
        keys = filter(None, read(None).split(b"\0"))
        return {key.decode().lower(): read(key).rstrip(b"\0").decode() for key in keys}
    except UnicodeError:
        return {}
