"""Locations and connections."""

import re
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import unquote

from exports.common.errors import SettingError
from exports.common.shapes import setting
from exports.locations import check_root, kinds
from processes.definitions.shapes.rules import at, check_name, one_of

T = TypeVar("T")

ODBC_PASSWORD = re.compile(r"(?:^|;)\s*(?:pwd|password)\s*=\s*(?:\{((?:[^}]|\}\})*)\}|([^;]*))", re.IGNORECASE)
SECRET_OPTION = re.compile(r"password|secret|passphrase|key\.pem", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Guarded:
    name: str = setting(help="What processes call it.")
    password: str | None = field(
        default=None, repr=False, metadata={"help": "Stored encrypted, and never shown again."}
    )
    password_env: str | None = setting(
        None, label="Password variable", help="Or the environment variable that holds the password."
    )

    def __post_init__(self) -> None:
        check_name(self.name)
        if self.password and self.password_env:
            raise SettingError("Give a password or password_env, not both.", "password_env")
        if self.password_env and not re.fullmatch(r"[A-Za-z_]\w*", self.password_env):
            raise SettingError("Give the name of an environment variable, such as DW_PASSWORD.", "password_env")

    def _lift_password(self, key: str, rest: str, password: str) -> None:
        """Moves a password out of an address, so that it is kept like any other: apart, and encrypted."""
        object.__setattr__(self, key, rest)
        object.__setattr__(self, "password", self.password or password or None)


def _with_settings_of_kinds(shape: type[T]) -> type[T]:
    """Gives the shape a field for each setting that a kind of location declares."""
    for name, help in kinds.setting_helps().items():
        shape.__annotations__[name] = str
        setattr(shape, name, setting("", help=help, only=kinds.schemes_with(name)))
    return shape


@dataclass(frozen=True, kw_only=True)
@_with_settings_of_kinds
class LocationDef(Guarded):
    root: str = setting(help=kinds.root_help())

    @property
    def kind_settings(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in kinds.setting_helps()}

    def __post_init__(self) -> None:
        if login := re.fullmatch(r"(\w+://[^:/@]*):(.*)(@[^@]*)", self.root):
            self._lift_password("root", login[1] + login[3], unquote(login[2]))
        with at("root"):
            check_root(self.root)
        kinds.check_settings(self.kind_settings)
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class ConnectionDef(Guarded):
    odbc: str = setting(
        "", label="ODBC", help="A connection string, such as Driver={PostgreSQL Unicode};Server=db;Database=dw;UID=me."
    )
    kafka: str = setting("", help="Or Kafka's brokers, such as kafka1:9092,kafka2:9092.")
    options: dict[str, str] = setting({}, help="Further Kafka settings, such as security.protocol and sasl.username.")

    def __post_init__(self) -> None:
        one_of(self, "odbc", "kafka")
        if found := ODBC_PASSWORD.search(self.odbc):
            password = found[2].strip() if found[1] is None else found[1].replace("}}", "}")
            self._lift_password("odbc", ODBC_PASSWORD.sub("", self.odbc).lstrip(";"), password)
        if re.search(r"://[^/@;]*:[^@;]*@", self.odbc or self.kafka):
            reason = "An address cannot hold a login. Give the password in its own field, where it is stored encrypted."
            raise SettingError(reason, "odbc" if self.odbc else "kafka")
        if self.odbc and "=" not in self.odbc:
            raise SettingError("A connection string has key=value pairs, such as DSN=warehouse.", "odbc")
        if self.options and self.odbc:
            raise SettingError("These are for Kafka. ODBC settings go in the connection string.", "options")
        for option in self.options:
            if SECRET_OPTION.search(option):
                raise SettingError("Give the secret as the connection's password.", "options", option)
        super().__post_init__()
