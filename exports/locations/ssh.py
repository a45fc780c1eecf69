"""Signs in to an SSH server, but only once it has shown the expected host key."""

import base64
import contextlib
import hashlib
import io
import logging
import re
import socket
from collections.abc import Set
from functools import partial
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

# Spares later logins the search.
_kinds_by_fingerprint: dict[str, str] = {}

# paramiko logs a traceback for each failure that it also raises.
logging.getLogger("paramiko.transport").setLevel(logging.CRITICAL)


def sign_in(address: Address, root: ServerRoot, timeout: float) -> paramiko.Transport:
    """Connects, checks the host key, and logs in with the private key, the password or both."""
    key, password = _credentials(address)
    transport = _connect_to_known(address, root, timeout)
    try:
        _log_in(transport, root.user, key, password)
    except BaseException:
        transport.close()
        raise
    return transport


def _connect_to_known(address: Address, root: ServerRoot, timeout: float) -> paramiko.Transport:
    """Connects to a server that shows a known host key.

    A server has several, and shows one on each connection. A fingerprint does not say which, so each kind is asked for.
    """
    lines = address.setting("host_key").splitlines()
    known = "\n".join(line for line in lines if not line.lstrip().startswith(("#", "@")))
    keys, fingerprints = PUBLIC_KEY.findall(known), FINGERPRINT.findall(known)
    preferred = {kind for kind, _ in keys} | {_kinds_by_fingerprint.get(each, "") for each in fingerprints}
    offered: dict[str, str] = {}
    while transport := _connect(root, timeout, preferred, seen=offered.keys()):
        key = transport.get_remote_server_key()
        fingerprint = offered[key.get_name()] = _fingerprint(key.asbytes())
        if fingerprint in fingerprints or key.get_base64() in {text for _, text in keys}:
            _kinds_by_fingerprint[fingerprint] = key.get_name()
            return transport
        transport.close()
        if not fingerprints:
            break
    raise _untrusted(address, root, " and ".join(map(" ".join, offered.items())))


def _connect(root: ServerRoot, timeout: float, preferred: Set[str], seen: Set[str]) -> paramiko.Transport | None:
    """Connects, asking first for the preferred kinds of host key. Gives None if the server has only those seen."""
    with contextlib.ExitStack() as on_failure:
        connection = on_failure.enter_context(socket.create_connection((root.host, root.port), timeout))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport = on_failure.enter_context(paramiko.Transport(connection))
        transport.banner_timeout = transport.handshake_timeout = timeout
        transport.auth_timeout = transport.channel_timeout = timeout
        options = transport.get_security_options()
        kinds = {name: re.sub(r"rsa-sha2-\d+", "ssh-rsa", name) for name in options.key_types}
        unseen = (name for name, kind in kinds.items() if kind not in seen)
        options.key_types = sorted(unseen, key=lambda name: kinds[name] not in preferred)
        try:
            transport.start_client(timeout=timeout)
        except (paramiko.SSHException, EOFError, ConnectionResetError):
            # With no kind in common, the server may hang up before paramiko has seen that.
            if seen:
                return None
            raise
        if not transport.initial_kex_done:
            raise TimeoutError
        on_failure.pop_all()
    return transport


def _log_in(transport: paramiko.Transport, user: str, key: paramiko.PKey | None, password: str | None) -> None:
    """Gives the key and then the password, or the other way round where the server wants that, until it is content."""
    steps = [partial(transport.auth_publickey, user, key)] if key else []
    steps += [] if password is None else [partial(transport.auth_password, user, password)]
    try:
        wanted = steps[0]()
        rest = steps[1:]
    except paramiko.BadAuthenticationType:
        if len(steps) == 1:
            raise
        rest = steps[::-1]
    for step in rest:
        if not transport.is_authenticated():
            wanted = step()
    if not transport.is_authenticated():
        raise paramiko.BadAuthenticationType("The server asks for more.", wanted)


def _fingerprint(key: bytes) -> str:
    return "SHA256:" + base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip("=")


def _untrusted(address: Address, root: ServerRoot, offered: str) -> UnavailableError:
    fault = "is not the one that was set" if address.setting("host_key").strip() else "is not set"
    return UnavailableError(
        f"The host key of {root.host} (location {address.name!r}) {fault}. The server offered {offered}. "
        "If its owner confirms a fingerprint, set it as the location's host key."
    )


def _credentials(address: Address) -> tuple[paramiko.PKey | None, str | None]:
    """The private key, and the password to send. A password that opens the key is its passphrase, and is not sent."""
    if not (given := address.setting("private_key").strip()):
        return None, address.password
    try:
        data = given.encode() if given.startswith("-----") else Path(given).expanduser().read_bytes()
        with contextlib.suppress(TypeError, ValueError):
            return _private_key(data, address.setting("passphrase")), address.password or None
        return _private_key(data, address.password), None
    except (OSError, ValueError, TypeError, UnsupportedAlgorithm, paramiko.SSHException):
        raise SettingError(
            f"The private key of the location {address.name!r} cannot be read. Give an OpenSSH or PEM key, or the "
            "path of its file, and its passphrase if it has one."
        ) from None


def _private_key(data: bytes, passphrase: str) -> paramiko.PKey:
    load = serialization.load_ssh_private_key if b"OPENSSH PRIVATE KEY" in data else serialization.load_pem_private_key
    key = load(data, passphrase.encode() or None)
    text = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    ).decode()
    if isinstance(key, rsa.RSAPrivateKey):
        return paramiko.RSAKey(key=key)
    kind = paramiko.ECDSAKey if isinstance(key, ec.EllipticCurvePrivateKey) else paramiko.Ed25519Key
    return kind.from_private_key(io.StringIO(text))
