"""The kinds of location. A new kind is one more file here, and its entry in `KINDS`."""

import importlib.util
import re
from collections.abc import Mapping

from exports.common.errors import MissingExtraError, SettingError
from exports.locations.contract import Address, Kind, Store
from exports.locations.kinds import ftp, local, mailbox, s3, sftp

KINDS = (local.KIND, sftp.KIND, ftp.KIND, ftp.PLAIN_KIND, s3.KIND, mailbox.KIND)
TIMEOUT_SECONDS = 30.0


def kind_of(root: str) -> Kind:
    """The kind that the root's scheme names. Raises SettingError if there is none."""
    if kind := _find_kind(root):
        return kind
    raise SettingError(f"A root is {_one_of([kind.form for kind in KINDS])}.")


def is_remote(root: str) -> bool:
    """Whether the root is on a server. One with an unknown scheme counts as such, so it is never taken for a folder."""
    kind = _find_kind(root)
    return kind is None or kind.is_remote


def check_root(root: str) -> None:
    """Raises SettingError for an unknown scheme or a malformed address. Nothing is contacted."""
    kind_of(root).check_root(root)


def check_settings(root: str, settings: Mapping[str, str]) -> None:
    """Raises SettingError for a missing value, and for a wrong one of any kind: all of them are stored and shown."""
    for name, reason in kind_of(root).required.items():
        if not settings[name].strip(" ,;"):
            raise SettingError(reason, name)
    for kind in KINDS:
        kind.check_settings(settings)


def open_store(address: Address, timeout: float = TIMEOUT_SECONDS) -> Store:
    """Opens a location. A remote one connects when first used, and gives up after `timeout` seconds of silence."""
    kind = kind_of(address.root)
    if kind.needs and importlib.util.find_spec(kind.needs.module) is None:
        raise MissingExtraError(kind.needs.purpose, kind.needs.name)
    return kind.open(address, timeout)


def setting_helps() -> dict[str, str]:
    """The settings of all kinds, each with its help. Kinds may share a setting."""
    return {name: help for kind in KINDS for name, help in kind.settings.items()}


def secret_settings() -> set[str]:
    return {name for kind in KINDS for name in kind.secret_settings}


def schemes_with(setting: str) -> tuple[str, ...]:
    """The schemes of the kinds that have this setting."""
    return tuple(kind.scheme for kind in KINDS if setting in kind.settings)


def root_help() -> str:
    """The help of the setting `root`: the form of each kind, without its optional port."""
    forms = [re.sub(r":[0-9]+", "", kind.form) for kind in KINDS if kind.scheme]
    return _one_of(["A folder", *forms]) + "."


def _find_kind(root: str) -> Kind | None:
    by_scheme = {kind.scheme: kind for kind in KINDS if kind.scheme}
    if "://" in root:
        return by_scheme.get(root.strip().partition("://")[0].lower())
    # `sftp:/host` is an address with a slash missing, not the name of a folder.
    return None if root.lower().startswith(tuple(f"{scheme}:" for scheme in by_scheme)) else local.KIND


def _one_of(choices: list[str]) -> str:
    return f"{', '.join(choices[:-1])} or {choices[-1]}"
