"""OpenPGP, through Sequoia. `keyring` and `decrypt_file` import that library, so they are loaded on first use."""

from exports.openpgp.contract import Decryption, Encryption, Key
from exports.openpgp.operations import decrypt, describe, encrypt

__all__ = ["Decryption", "Encryption", "Key", "decrypt", "describe", "encrypt"]
