"""Signs in to an SSH server, but only once it has shown the expected host key."""

import base64
import contextlib
import hashlib
import io
import logging
import re
import socket
from pathlib import Path

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from exports.common.errors import SettingError, UnavailableError
from exports.locations.contract import Address
from exports.locations.roots import ServerRoot

PUBLIC_KEY = re.compile(r"(ssh-[\w-]+|ecdsa-[\w-]+)\s+(AAAA[A-Za-z0-9+/]+=*)")
FINGERPRINT = re.compile(r"SHA256:[A-Za-z0-9+/]{43}")

# paramiko logs a traceback for each failure that it also raises.
logging.getLogger("paramiko.transport").setLevel(logging.CRITICAL)


def sign_in(address: Address, root: ServerRoot, timeout: float) -> paramiko.Transport:
    """Connects, checks the host key, and logs in with the private key if there is one, or else the password."""
    private_key = _private_key(address) if address.setting("private_key").strip() else None
    lines = [line for line in address.setting("host_key").splitlines() if not line.lstrip().startswith(("#", "@"))]
    keys: list[tuple[str, str]] = PUBLIC_KEY.findall("\n".join(lines))
    with contextlib.ExitStack() as on_failure:
        connection = on_failure.enter_context(socket.create_connection((root.host, root.port), timeout))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport = on_failure.enter_context(paramiko.Transport(connection))
        transport.banner_timeout = transport.handshake_timeout = timeout
        transport.auth_timeout = transport.channel_timeout = timeout
        _prefer_key_kinds(transport, {kind for kind, _ in keys})
        transport.start_client(timeout=timeout)
        if not transport.initial_kex_done:
            raise TimeoutError
        offered = transport.get_remote_server_key()
        fingerprint = _fingerprint(offered.asbytes())
        is_known = offered.get_base64() in {key for _, key in keys}
        if not is_known and fingerprint not in FINGERPRINT.findall("\n".join(lines)):
            raise _untrusted(address, root, f"{offered.get_name()} {fingerprint}")
        if private_key:
            transport.auth_publickey(root.user, private_key)
        else:
            transport.auth_password(root.user, address.password)
        if not transport.is_authenticated():
            raise paramiko.AuthenticationException("The server asks for a second factor.")
        on_failure.pop_all()
    return transport


def _prefer_key_kinds(transport: paramiko.Transport, kinds: set[str]) -> None:
    """Asks first for the kinds of host key that can be checked, since a server has several."""
    options = transport.get_security_options()
    options.key_types = sorted(
        options.key_types, key=lambda kind: re.sub(r"rsa-sha2-\d+", "ssh-rsa", kind) not in kinds
    )


def _fingerprint(key: bytes) -> str:
    return "SHA256:" + base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip("=")


def _untrusted(address: Address, root: ServerRoot, offered: str) -> UnavailableError:
    fault = "is not the one that was set" if address.setting("host_key").strip() else "is not set"
    return UnavailableError(
        f"The host key of {root.host} (location {address.name!r}) {fault}. The server offered {offered}. "
        "If its owner confirms that fingerprint, set it as the location's host key."
    )


def _private_key(address: Address) -> paramiko.PKey:
    """Loads the location's private key. The setting holds the key itself, or the path of its file."""
    given = address.setting("private_key").strip()
    try:
        data = given.encode() if given.startswith("-----") else Path(given).expanduser().read_bytes()
        is_openssh = b"OPENSSH PRIVATE KEY" in data
        load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
        key = load(data, address.password.encode() or None)
        text = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        ).decode()
        if isinstance(key, rsa.RSAPrivateKey):
            return paramiko.RSAKey(key=key)
        kind = paramiko.ECDSAKey if isinstance(key, ec.EllipticCurvePrivateKey) else paramiko.Ed25519Key
        return kind.from_private_key(io.StringIO(text))
    except (OSError, ValueError, TypeError, UnsupportedAlgorithm, paramiko.SSHException):
        raise SettingError(
            f"The private key of the location {address.name!r} cannot be read. Give an OpenSSH or PEM key, or the "
            "path of its file. The password must be the key's passphrase, or empty if it has none."
        ) from None
