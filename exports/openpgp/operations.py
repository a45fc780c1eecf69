"""Encrypts and decrypts files, and describes keys."""

import contextlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

from exports.common.errors import DataError, UnavailableError, UnusableKeyError
from exports.openpgp.contract import Decryption, Encryption, Key
from exports.openpgp.framing import as_binary, message_in

CHECKOUT = Path(__file__).resolve().parents[2]
WATCH_SECONDS = 0.05


def decrypt(message: Path, plain: Path, decryption: Decryption, limit: int) -> None:
    """Writes a message's content to `plain`, whose folder must be the caller's own. It counts only if this returns.

    Sequoia unpacks without limit, so it runs in a process of its own, which is ended once it has written `limit` bytes.
    """
    from exports.openpgp.keyring import certificates_in

    for key in decryption.keys:
        certificates_in(key)
    binary = as_binary(message, plain.with_name("message"))
    request: bytes | None = pickle.dumps((message_in(binary), plain, decryption))
    plain.write_bytes(b"")
    paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(CHECKOUT)]))
    command = [sys.executable, "-P", "-m", "exports.openpgp.decrypt_file"]
    environment = os.environ | {"PYTHONPATH": paths, "RUST_BACKTRACE": "0"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as program:
        try:
            fault = None
            while fault is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    fault, _ = program.communicate(request, WATCH_SECONDS)
                request = None
                if plain.stat().st_size > limit:
                    raise DataError(f"It unpacks to more than the limit of {limit:,} bytes.")
        finally:
            program.kill()
    if fault:
        raise pickle.loads(fault)
    if program.returncode:
        raise UnavailableError(f"The program that decrypts a file ended with the status {program.returncode}.")


def encrypt(plain: Path, message: Path, encryption: Encryption) -> None:
    """Encrypts for each valid key that `to` holds, and signs with the last valid one of `sign_with`."""
    from exports.openpgp.keyring import Certificate, certificates_in, usable

    # isort: split
    from pysequoia import encrypt_file

    recipients, signer = list(usable(certificates_in(encryption.to), Certificate.recipient)), None
    if encryption.sign_with:
        signer = next(usable(certificates_in(encryption.sign_with), Certificate.signer))
    try:
        encrypt_file(plain, message, recipients, signer, armor=encryption.armor)
    except RuntimeError as error:
        raise UnavailableError(f"Cannot encrypt a file: {str(error).splitlines()[0]}.") from None


def describe(key: Key) -> str:
    """Says whose key it is and until when it holds. It raises if it cannot be used, or its passphrase is wrong."""
    from exports.openpgp.keyring import Certificate, certificates_in, usable

    def check(certificate: Certificate) -> None:
        if fault := certificate.fault():
            raise UnusableKeyError(fault)
        if certificate.is_private:
            certificate.check_passphrase()

    certificates = certificates_in(key)
    next(usable(certificates, check))
    return " ".join(each.describe() for each in certificates)
