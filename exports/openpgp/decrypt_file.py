"""The program that decrypts one file. It reads its request from standard input, and prints what went wrong."""

import pickle
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from exports.common.errors import AutomatorError, DataError, UnavailableError, UnusableKeyError
from exports.openpgp import ocb
from exports.openpgp.contract import Decryption, Key
from exports.openpgp.framing import CHANGED, HIDDEN_RECIPIENT, Message
from exports.openpgp.keyring import WEAK, Certificate, certificates_in, policy_for, weakness_in
from exports.openpgp.session_keys import under_password

# isort: split
# The keyring says what to install if this is missing.
from pysequoia import Cert, decrypt_file


def decrypt(message: Message, plain: Path, decryption: Decryption) -> None:
    name, signer, recipients = decryption.keys[0].name, decryption.signed_by, message.recipients
    signers, issuers = certificates_in(signer) if signer else [], list[str]()

    def store(key_ids: list[str]) -> list[Cert]:
        issuers.extend(each.upper() for each in key_ids)
        return [each.public for each in signers if not _fault_of(each, issuers)]

    own = [
        (certificate, part.key_id)
        for key in decryption.keys
        for certificate in certificates_in(key)
        for part in certificate.parts
    ]
    named = [each for each in own if each[1] in recipients]
    faults = []
    for certificate, key_id in named or (own if HIDDEN_RECIPIENT in recipients else ()):
        try:
            if opening := _opening(message, certificate, key_id, plain.with_name("packets")):
                policy = policy_for(certificate.key, signer)
                decrypt_file(output=plain, store=store if signer else None, policy=policy, **opening)
                return
            if named:
                raise DataError(CHANGED)
        except UnusableKeyError as error:
            faults.append(error)
        except (RuntimeError, OSError) as error:
            if signer and str(error).startswith("Signature verification failed"):
                raise _bad_signature(signer, signers, issuers) from None
            if named or not str(error).startswith("No key to decrypt"):
                raise _refusal(error, signer.name if signer else name) from None
    if faults and (named or len(faults) == len(own)):
        raise faults[-1]
    others = f"the key with the ID {' and '.join(recipients[:5])}" if recipients else "a password"
    raise DataError(
        f"It is encrypted for {others}, and not for the key {name!r}. Does the sender have your public key?"
    )


def _opening(message: Message, certificate: Certificate, key_id: str, spare: Path) -> dict[str, Any] | None:
    """Gives Sequoia a file and what opens it, or None if that part of the key does not fit.

    It knows no OCB, and refuses a key that has expired. Then it gets a `spare` file that needs no key of ours, in which
    it still checks the signature.
    """
    if not message.is_ocb:
        try:
            return {"input": message.path, "decryptor": certificate.decryptor(key_id)}
        except UnusableKeyError:
            if not certificate.has_expired(key_id):
                raise
    if not (key := certificate.session_key(key_id, message.sessions_for(key_id))):
        return None
    packet, password = under_password(key)
    with spare.open("wb") as file, message.path.open("rb") as original:
        if message.is_ocb:
            file.writelines(ocb.decrypted(message.body(), key[1:]))
        else:
            file.write(packet)
            original.seek(message.start)
            shutil.copyfileobj(original, file)
    return {"input": spare, "passwords": [password]}


def _parts_named(certificate: Certificate, issuers: Sequence[str]) -> list[str]:
    """An issuer is a key's ID, or its fingerprint, which has the ID at one end."""
    return [part.key_id for part in certificate.parts if any(part.key_id in issuer for issuer in issuers)]


def _fault_of(certificate: Certificate, issuers: Sequence[str]) -> str:
    return next(filter(None, map(certificate.fault, _parts_named(certificate, issuers))), "")


def _bad_signature(signer: Key, signers: Sequence[Certificate], issuers: Sequence[str]) -> AutomatorError:
    if not issuers:
        return DataError(f"It is not signed, and must be signed by the key {signer.name!r}.")
    meant = [each for each in signers if _parts_named(each, issuers)]
    if not meant:
        return DataError(f"It is signed by the key {issuers[0]}, and not by the key {signer.name!r}.")
    if fault := _fault_of(meant[0], issuers):
        return UnusableKeyError(f"{fault} What it has signed is not taken. Get the sender's present public key.")
    weak = "" if signer.allow_weak else f", or the sender signs with SHA-1. {WEAK.format(signer.name)[:-1]}"
    return DataError(f"Its signature by the key {signer.name!r} does not hold. It has been changed since{weak}.")


def _refusal(error: Exception, name: str) -> AutomatorError:
    if weakness := weakness_in(error):
        return DataError(f"Its sender uses {weakness}, which is no longer safe. {WEAK.format(name)}")
    if found := re.search(r"(.*) \(os error \d+\)", str(error)):
        return UnavailableError(f"Cannot decrypt a file: {found[1].strip()}.")
    return DataError(CHANGED)


if __name__ == "__main__":
    try:
        decrypt(*pickle.load(sys.stdin.buffer))
    except AutomatorError as fault:
        pickle.dump(fault, sys.stdout.buffer)
