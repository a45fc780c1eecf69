"""Locations and connections."""

import re
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import unquote

from exports.common.errors import SettingError
from exports.common.shapes import SECRETS, setting, write_only
from exports.locations import check_root, kinds
from exports.locations.roots import USER_BEFORE_PASSWORD
from processes.definitions.connection_strings import check_syntax, written_password
from processes.definitions.shapes.rules import DEFAULT, at, check_name, check_variable, one_of
from processes.definitions.shapes.teams import team_setting
from processes.macros.secrets import is_reference, replace_references, secrets_in

T = TypeVar("T")
LABELS = {"ca_file": "CA file"}


@dataclass(frozen=True, kw_only=True)
class Guarded:
    name: str = setting(help="What processes call it.")
    team: str | None = team_setting()
    password: str | None = write_only("Stored encrypted, and never shown again. Or ${secrets.NAME}.", fills=SECRETS)
    password_env: str | None = setting(
        None, label="Password variable", help="Or the environment variable that holds the password."
    )

    def __post_init__(self) -> None:
        check_name(self.name)
        if self.password and self.password_env:
            raise SettingError("Give a password or password_env, not both.", "password_env")
        check_variable(self.password_env, "password_env")
        if secrets_in(self.password) and not self.password_reference:
            raise SettingError("A secret stands for the whole password. Write ${secrets.NAME} alone.", "password")

    @property
    def password_reference(self) -> str:
        """The password, if it is a reference to a secret. That is stored and shown like any other setting."""
        return self.password.strip() if self.password and is_reference(self.password) else ""

    @property
    def typed_password(self) -> str | None:
        """The password, if it is written out. None leaves the stored one."""
        return None if self.password_reference else self.password

    def _lift_password(self, key: str, rest: str, password: str) -> None:
        """Moves a password out of an address, so that it is kept like any other: apart, and encrypted."""
        object.__setattr__(self, key, rest)
        object.__setattr__(self, "password", self.typed_password or password or self.password or None)


def _with_settings_of_kinds(shape: type[T]) -> type[T]:
    """Gives the shape a field for each setting that a kind of location declares."""
    for name, help in kinds.setting_helps().items():
        shape.__annotations__[name] = str
        fills = SECRETS if name in kinds.secret_settings() else ()
        setattr(
            shape, name, setting("", help=help, label=LABELS.get(name, ""), only=kinds.schemes_with(name), fills=fills)
        )
    return shape


@dataclass(frozen=True, kw_only=True)
@_with_settings_of_kinds
class LocationDef(Guarded):
    root: str = setting(help=kinds.root_help())

    @property
    def kind_settings(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in kinds.setting_helps()}

    def __post_init__(self) -> None:
        if login := re.fullmatch(rf"(\w+://{USER_BEFORE_PASSWORD}):(.*)(@[^@]*)", self.root):
            self._lift_password("root", login[1] + login[3], unquote(login[2]))
        if self.team and self.name == DEFAULT:
            raise SettingError("The default location is open to all. Add another for the team.", "team")
        with at("root"):
            check_root(self.root)
        kinds.check_settings(self.root, self.kind_settings)
        for name in kinds.secret_settings():
            if replace_references(getattr(self, name), lambda _: ""):
                raise SettingError("Add it as a secret, and write ${secrets.NAME} here, where it would be shown.", name)
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class ConnectionDef(Guarded):
    odbc: str = setting(
        "",
        label="ODBC",
        help="A connection string, such as Driver={PostgreSQL Unicode};Server=db;Database=dw;UID=me.",
        fills=SECRETS,
    )
    kafka: str = setting("", help="Or Kafka's brokers, such as kafka1:9092,kafka2:9092.")
    options: dict[str, str] = setting(
        {}, help="Further Kafka settings, such as security.protocol and sasl.username.", fills=SECRETS
    )

    def __post_init__(self) -> None:
        one_of(self, "odbc", "kafka")
        rest, password = written_password(self.odbc)
        if password is not None:
            # Where a semicolon is missing, or is part of the password, nobody knows where that ends.
            check_syntax(self.odbc)
            self._lift_password("odbc", rest, password)
        if re.search(r"://[^/@;]*:[^@;]*@", self.odbc or self.kafka):
            reason = "An address cannot hold a login. Give the password in its own field, where it is stored encrypted."
            raise SettingError(reason, "odbc" if self.odbc else "kafka")
        if self.odbc and "=" not in self.odbc and not secrets_in(self.odbc):
            raise SettingError("A connection string has key=value pairs, such as DSN=warehouse.", "odbc")
        if self.options and self.odbc:
            raise SettingError("These are for Kafka. ODBC settings go in the connection string.", "options")
        super().__post_init__()
