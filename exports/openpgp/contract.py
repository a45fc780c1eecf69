"""The keys that an operation is given."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Key:
    """What a key's file or secret holds: one or more keys, public or private, armoured or binary."""

    name: str
    data: bytes = field(repr=False)
    passphrase: str = field(default="", repr=False)
    allow_weak: bool = False


@dataclass(frozen=True)
class Decryption:
    # Any of these may open the message.
    keys: tuple[Key, ...]
    signed_by: Key | None = None


@dataclass(frozen=True)
class Encryption:
    to: Key
    sign_with: Key | None = None
    armor: bool = False
