"""Opens keys, and says why one cannot be used.

Sequoia's binding encrypts to keys that have expired or are revoked, and decrypts with only the first subkey. So the
subkeys are told apart here, and it is given just those that are meant.
"""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from exports.common.errors import MissingExtraError, UnusableKeyError
from exports.openpgp.contract import Key
from exports.openpgp.session_keys import UnknownKindError, WrongPassphraseError, session_key

try:
    from pysequoia import Cert, Policy, PyDecryptor, PySigner, Tsk, encrypt
    from pysequoia.packet import Packet, PacketPile, SignatureType, Tag
except ImportError:
    raise MissingExtraError("OpenPGP", "pgp") from None

T = TypeVar("T")
KEY_TAGS = (Tag.PublicKey, Tag.PublicSubkey, Tag.SecretKey, Tag.SecretSubkey)
WEAK = "If that cannot be changed, set `allow_weak` on the key {!r}."


def policy_for(*keys: Key | None) -> Policy:
    is_weak = any(key and key.allow_weak for key in keys)
    return Policy.from_sequoia_config_file(Path(__file__).with_name("weak.toml")) if is_weak else Policy.default()


def weakness_in(error: Exception) -> str | None:
    """The algorithm for which Sequoia has refused something, if that was its reason."""
    found = re.search(r"(\w+) is not considered secure", str(error))
    return found and found[1]


@dataclass(frozen=True)
class Part:
    """A primary key or a subkey, with the packets that follow it."""

    packets: list[Packet]

    @property
    def key_id(self) -> str:
        return str(self.packets[0].key_id).upper()

    @property
    def lapse(self) -> str:
        """For a subkey: that it has expired or is revoked, as the end of a sentence. Empty if it holds."""
        if any(each.signature_type == SignatureType.SubkeyRevocation for each in self.packets):
            return "is revoked"
        bindings = [each for each in self.packets if each.signature_type == SignatureType.SubkeyBinding]
        newest = max(bindings, key=lambda each: str(each.signature_created), default=None)
        created, period = self.packets[0].key_created, newest.key_validity_period if newest else None
        return _expired(created + period if created and period else None)


@dataclass(frozen=True)
class Certificate:
    """One of the keys that a Key holds."""

    key: Key
    private: Tsk
    public: Cert

    @property
    def parts(self) -> list[Part]:
        return _parts_of(bytes(self.public))

    @property
    def is_private(self) -> bool:
        return any(part.packets[0].tag in (Tag.SecretKey, Tag.SecretSubkey) for part in _parts_of(bytes(self.private)))

    def fault(self, key_id: str = "") -> str:
        """Says why it cannot be used, or why its subkey with that ID cannot. Empty if it can."""
        subject = f"The key {self.key.name!r}"
        try:
            lapse = "is revoked" if self.public.is_revoked else _expired(self.public.expiration)
        except RuntimeError as error:
            if weakness := weakness_in(error):
                return f"{subject} relies on {weakness}, which is no longer safe. {WEAK.format(self.key.name)}"
            return f"{subject} is not valid now. It may be damaged, or this machine's clock may be behind."
        if lapse:
            return f"{subject} {lapse}."
        lapse = next((part.lapse for part in self.parts[1:] if part.key_id == key_id), "")
        return lapse and f"The subkey {key_id} of the key {self.key.name!r} {lapse}."

    def has_expired(self, key_id: str) -> bool:
        """Whether it has, or its subkey with that ID."""
        try:
            is_over = _expired(self.public.expiration)
        except RuntimeError:
            return False
        return bool(is_over) or any(part.lapse.startswith("expired") for part in self.parts if part.key_id == key_id)

    def describe(self) -> str:
        fault, kind = self.fault(), "private" if self.is_private else "public"
        fingerprint = " ".join(re.findall("....", self.public.fingerprint.upper()))
        if fault:
            return f"{fingerprint}: {fault}"
        owner, end = ", ".join(map(str, self.public.user_ids)) or "nobody named", self.public.expiration
        expiry = f"It expires on {end:%Y-%m-%d}." if end else "It does not expire."
        return f"The {kind} key of {owner}, with the fingerprint {fingerprint}. {expiry}"

    def recipient(self) -> Cert:
        """It, without the subkeys that have lapsed."""
        if fault := self.fault():
            raise UnusableKeyError(fault)
        primary, *subkeys = self.parts
        packets = [
            packet for part in (primary, *(each for each in subkeys if not each.lapse)) for packet in part.packets
        ]
        cert = Cert.from_packets(packets, policy_for(self.key))
        try:
            encrypt(b"", [cert])
        except RuntimeError:
            faults = (self.fault(each.key_id) for each in reversed(subkeys))
            unfit = (
                f"The key {self.key.name!r} is only for signing, or of a kind that is not supported, such as ElGamal."
            )
            raise UnusableKeyError(next(filter(None, faults), unfit)) from None
        return cert

    def signer(self) -> PySigner:
        if fault := self.fault():
            raise UnusableKeyError(fault)
        return self._unlocked(self.private.signer, "sign")

    def decryptor(self, key_id: str) -> PyDecryptor:
        """A key that is revoked still opens what was sent to it. One that has expired is refused by Sequoia."""
        primary, *subkeys = _parts_of(bytes(self.private))
        chosen = [packet for part in subkeys if part.key_id == key_id for packet in part.packets]
        packets = [*self.parts[0].packets, *chosen] if chosen else primary.packets
        try:
            return self._unlocked(Tsk.from_packets(packets, policy_for(self.key)).decryptor, "decrypt")
        except UnusableKeyError as error:
            raise UnusableKeyError(self.fault(key_id) or str(error)) from None

    def session_key(self, key_id: str, packets: Sequence[bytes]) -> bytes | None:
        """Gives the session key from the first of the packets that is for its part with that ID."""
        name, parts = self.key.name, (*self.parts, *_parts_of(bytes(self.private)))
        public, *_, private = (part.packets[0] for part in parts if part.key_id == key_id)
        self._refuse_public("decrypt")
        if (fault := self.fault()) and not (self.has_expired(key_id) or fault.endswith("is revoked.")):
            raise UnusableKeyError(fault)
        try:
            keys = (session_key(each, public.body, private.body, self.key.passphrase) for each in packets)
            return next(filter(None, keys), None)
        except WrongPassphraseError:
            raise self._locked() from None
        except UnknownKindError:
            unfit = f"The key {name!r} is of a kind that cannot open a file in OCB mode. Make one with RSA or cv25519."
            raise UnusableKeyError(self.fault(key_id) or unfit) from None

    def check_passphrase(self) -> None:
        """Raises unless it can sign or decrypt."""
        try:
            self._unlocked(self.private.signer, "sign")
        except UnusableKeyError:
            self._unlocked(self.private.decryptor, "decrypt")

    def _unlocked(self, unlock: Callable[[str | None], T], purpose: str) -> T:
        name = self.key.name
        self._refuse_public(purpose)
        try:
            return unlock(None)
        except RuntimeError as error:
            if str(error).startswith("No suitable"):
                raise UnusableKeyError(f"The key {name!r} has no valid part with which to {purpose}.") from None
        with contextlib.suppress(RuntimeError):
            return unlock(self.key.passphrase)
        raise self._locked()

    def _refuse_public(self, purpose: str) -> None:
        if not self.is_private:
            raise UnusableKeyError(f"The key {self.key.name!r} is a public key. Only a private key can {purpose}.")

    def _locked(self) -> UnusableKeyError:
        if self.key.passphrase:
            return UnusableKeyError(f"The passphrase of the key {self.key.name!r} is wrong.")
        return UnusableKeyError(f"The key {self.key.name!r} is locked. Give it its `passphrase`.")


def certificates_in(key: Key) -> list[Certificate]:
    """Each armoured block is read apart, since people join the files of an old key and a new one."""
    blocks = re.findall(rb"-----BEGIN PGP .*?-----END PGP [A-Z ]+-----", key.data, re.DOTALL) or [key.data]
    try:
        found = [each for block in blocks for each in Tsk.split_bytes(block, policy_for(key))]
    except RuntimeError:
        found = []
    if not found:
        raise UnusableKeyError(f"The key {key.name!r} is no OpenPGP key. Give it what `gpg --armor --export` prints.")
    return [Certificate(key, each, each.extract_certificate()) for each in found]


def usable(certificates: Sequence[Certificate], use: Callable[[Certificate], T]) -> Iterator[T]:
    """Yields what each is good for, the last first. If none is, it raises the last one's fault."""
    faults = []
    for certificate in reversed(certificates):
        try:
            yield use(certificate)
        except UnusableKeyError as error:
            faults.append(error)
    if len(faults) == len(certificates):
        raise faults[0]


def _parts_of(data: bytes) -> list[Part]:
    parts: list[Part] = []
    for packet in PacketPile.from_bytes(data):
        if packet.tag in KEY_TAGS:
            parts.append(Part([]))
        parts[-1].packets.append(packet)
    return parts


def _expired(end: datetime | None) -> str:
    return f"expired on {end:%Y-%m-%d}" if end and end <= datetime.now(UTC) else ""
