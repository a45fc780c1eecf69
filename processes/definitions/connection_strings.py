"""An ODBC connection string as a definition has it, with references to secrets: its syntax, and filling it in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from exports.common.errors import SettingError
from exports.databases.connection_strings import PASSWORD_KEYS
from processes.macros.secrets import ValueOf, fill_secrets, is_reference, secrets_in
from processes.macros.values import PLACEHOLDER, secret_in

BRACED = re.compile(r"[^=;]+=\s*\{(?P<value>(?:[^}]|\}\})*+)\}\s*(?=;|\Z)")
PLAIN = re.compile(r"[^=;]+=\s*(?P<value>(?:[^;]*[^;\s])?)\s*|[^;]*")
KEY = re.compile(r"\w[\w .-]*")
# A second setting with no semicolon before it. Base64 may end in equals signs.
FURTHER_SETTING = re.compile(r"[\s,][A-Za-z_]\w*[ \t]*=[^=]")
# Their values are lists of settings, or statements.
NESTING_KEYS = ("pqopt", "connsettings", "initstmt")
DRIVER_KEYS = ("driver", "dsn", "filedsn")
EXAMPLE = "Driver={PostgreSQL Unicode};Server=db;Database=dw;UID=me"


@dataclass(frozen=True)
class Setting:
    """What stands between two semicolons: `before`, `written` and `after`, in that order. Braces are not `written`."""

    before: str
    written: str
    after: str
    is_braced: bool = False

    def __str__(self) -> str:
        return self.before + self.written + self.after

    @property
    def key(self) -> str:
        """In lower case. It is empty where there is no equals sign."""
        return self.before.partition("=")[0].strip().lower()

    @property
    def value(self) -> str:
        return self.written.replace("}}", "}") if self.is_braced else self.written

    @property
    def fault(self) -> str:
        """Why it cannot be read, in words that quote none of it."""
        if not self.key:
            is_stray = self.written.strip() and not is_reference(self.written)
            return "has no key and equals sign. Put a value that holds a semicolon in {braces}" if is_stray else ""
        if not KEY.fullmatch(self.key):
            return "does not start with a key. An address, as for JDBC, is no ODBC connection string"
        if self.is_braced or self.key in NESTING_KEYS or self.written.startswith("("):
            return ""
        if FURTHER_SETTING.search(self.written):
            return "holds several settings. Put a semicolon between them, or {braces} around a value that is meant so"
        return "has a brace that does not close at its end" if self.written.startswith("{") else ""


def settings_in(odbc: str) -> Iterator[Setting]:
    """Each setting in turn. Joined by semicolons, they are the same string again."""
    # The braces of a reference are none of the string's.
    plain = PLACEHOLDER.sub(lambda found: found[0] if secret_in(found) is None else "x" * len(found[0]), odbc)
    start = 0
    while start <= len(odbc):
        found = BRACED.match(plain, start) or PLAIN.match(plain, start)
        assert found is not None
        first, last = found.span(0 if found["value"] is None else "value")
        yield Setting(odbc[start:first], odbc[first:last], odbc[last : found.end()], found.re is BRACED)
        start = found.end() + 1


def check_syntax(odbc: str) -> None:
    """Raises SettingError for a string that a driver would misread, and might take for its default server."""
    check_settings(odbc)
    if not any(each.key in DRIVER_KEYS or (not each.key and each.written.strip()) for each in settings_in(odbc)):
        raise SettingError(f"The connection string names no Driver and no DSN. An example: {EXAMPLE}", "odbc")


def check_settings(odbc: str) -> None:
    """Raises SettingError for the first setting that cannot be read."""
    for number, setting in enumerate(settings_in(odbc), 1):
        if setting.fault:
            raise SettingError(f"Part {number} of the connection string {setting.fault}. An example: {EXAMPLE}", "odbc")


def written_password(odbc: str) -> tuple[str, str | None]:
    """The string without the password that is written in it, and that password. A reference to a secret stays."""
    settings = list(settings_in(odbc))
    found = [each for each in settings if each.key in PASSWORD_KEYS and not secrets_in(each.written)]
    if not found:
        return odbc, None
    return ";".join(str(each) for each in settings if each not in found).lstrip(";"), found[0].value


def filled(odbc: str, value_of: ValueOf) -> tuple[str, str]:
    """The string with its secrets filled in, and apart from it a password that is one. A value stays in its setting."""
    parts, password = [], ""
    for setting in settings_in(odbc):
        if setting.key in PASSWORD_KEYS and secrets_in(setting.written):
            password = fill_secrets(setting.written, value_of)
        elif setting.is_braced:
            inner = fill_secrets(setting.written, lambda name: value_of(name).replace("}", "}}"))
            parts.append(setting.before + inner + setting.after)
        else:
            value = fill_secrets(setting.written, value_of)
            if setting.key and secrets_in(setting.written) and (";" in value or value.startswith("{")):
                value = "{" + value.replace("}", "}}") + "}"
            parts.append(setting.before + value + setting.after)
    return ";".join(parts), password
