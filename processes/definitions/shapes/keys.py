"""OpenPGP keys, and the settings that use them."""

from dataclasses import dataclass

from exports.common.errors import SettingError
from exports.common.shapes import SECRETS, setting
from processes.definitions.shapes.rules import check_name, one_of
from processes.definitions.shapes.teams import team_setting
from processes.macros.secrets import is_reference, secrets_in

ARMOUR = "-----BEGIN PGP"
# The settings whose value is the name of a key.
KEY_REFERENCES = ("key", "signed_by", "to", "sign_with")


@dataclass(frozen=True, kw_only=True)
class KeyDef:
    name: str = setting(help="What inputs and exports call it.")
    team: str | None = team_setting()
    file: str = setting("", help="The file that holds it on each node, such as /etc/automator/bank.asc.")
    secret: str = setting("", help="Or ${secrets.NAME}. A key that is written out moves into a secret.", fills=SECRETS)
    passphrase: str = setting(
        "", help="What unlocks a private key: ${secrets.NAME}, or text, which moves into a secret.", fills=SECRETS
    )
    allow_weak: bool = setting(False, help="Also take SHA-1, CAST5, 3DES and short keys, which old software uses.")

    def __post_init__(self) -> None:
        check_name(self.name)
        one_of(self, "file", "secret")
        if "-----BEGIN" in self.file or not self.file.isprintable():
            raise SettingError("This takes the path of a file. The key itself goes under secret.", "file")
        if self.secret and not (is_reference(self.secret) or (ARMOUR in self.secret and not secrets_in(self.secret))):
            raise SettingError(f"Give ${{secrets.NAME}}, or the whole key, which starts with {ARMOUR}.", "secret")
        check_whole_secret(self.passphrase, "passphrase")


@dataclass(frozen=True, kw_only=True)
class Decrypt:
    shorthand = "key"

    key: str = setting(help="Your private key, for which the files are encrypted.")
    signed_by: str | None = setting(None, help="The sender's public key. A file without its signature is refused.")


@dataclass(frozen=True, kw_only=True)
class Encrypt:
    shorthand = "to"

    to: str = setting(help="The receiver's public key.")
    sign_with: str | None = setting(None, help="Your private key, by which the receiver knows that it is from you.")
    armor: bool = setting(False, help="Write text in place of binary, as a name that ends in .asc does.")


def check_whole_secret(text: str, key: str) -> None:
    """Text beside a reference would be shown to everybody."""
    if secrets_in(text) and not is_reference(text):
        raise SettingError(f"A secret stands for the whole {key}. Write ${{secrets.NAME}} alone.", key)
