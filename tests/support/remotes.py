"""SFTP and S3 servers on loopback. Load with `pytest_plugins`, or import the fixtures by name.

`place` runs a test on a local, an SFTP, an FTPS and an S3 location, and among the slow tests on Ceph too.
`sftp_place` and `s3_place` give one kind.
"""

import asyncio
import contextlib
import ctypes
import logging
import os
import socket
import struct
import threading
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from exports.locations import Address
from tests.support.loops import stop_serving

LOOPBACK = "127.0.0.1"
USER, PASSWORD = "analyst", "correct horse"
CEPH = pytest.param("ceph", marks=pytest.mark.slow)
SO_ATTACH_FILTER, SO_DETACH_FILTER = 26, 27
# A socket filter of one instruction: keep 0 bytes.
KEEP_NOTHING = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))
DROP_ALL = struct.pack("HP", 1, ctypes.addressof(KEEP_NOTHING))


def can_unplug():
    """Newer kernels let only root filter a TCP socket."""
    with socket.socket() as probe, contextlib.suppress(OSError):
        probe.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, DROP_ALL)
        return True
    return False


class Relay:
    """Stands between a client and a server, to cut or stall the connection after `limit` more bytes."""

    def __init__(self, server_port, host=LOOPBACK):
        self.host, self.sockets = host, []
        self.restore()
        self.port = self.forward(0, server_port)

    def forward(self, port, server_port):
        listener = socket.create_server((self.host, port))
        self.sockets.append(listener)
        threading.Thread(target=self._accept, args=(listener, server_port), daemon=True).start()
        return listener.getsockname()[1]

    def drop_after(self, count):
        self.limit, self.stalls = count, False

    def stall_after(self, count):
        self.limit, self.stalls = count, True

    def restore(self):
        self.limit, self.stalls = float("inf"), False

    @contextlib.contextmanager
    def unplugged(self):
        """Drops every packet that reaches it, so neither side gets an answer or an error, as with a pulled cable."""
        self._set_on_all(SO_ATTACH_FILTER, DROP_ALL)
        try:
            yield
        finally:
            self._set_on_all(SO_DETACH_FILTER, 0)

    def _set_on_all(self, option, value):
        for each in list(self.sockets):
            with contextlib.suppress(OSError):
                each.setsockopt(socket.SOL_SOCKET, option, value)

    def close(self):
        self._cut(*self.sockets)

    def _accept(self, listener, server_port):
        with contextlib.suppress(OSError):
            while True:
                client = listener.accept()[0]
                try:
                    server = socket.create_connection((LOOPBACK, server_port))
                except ConnectionError:
                    client.close()
                    continue
                self.sockets += [client, server]
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for source, target in ((client, server), (server, client)):
                    threading.Thread(target=self._pass_on, args=(source, target), daemon=True).start()

    def _pass_on(self, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.limit -= len(data)
                if self.limit >= 0:
                    target.sendall(data)
                elif not self.stalls:
                    break
        self._cut(source, target)

    def _cut(self, *ends):
        for end in ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()


class SftpServer:
    """asyncssh, serving this machine's files to USER with PASSWORD or one of `client_keys`."""

    def __init__(self, sftp_factory=True, key_types=("ssh-ed25519",)):
        import asyncssh

        self.host_keys = [asyncssh.generate_private_key(kind) for kind in key_types]
        self.host_key = self.host_keys[0].export_public_key().decode().strip()
        self.fingerprint = self.host_keys[0].get_fingerprint()
        self.client_keys = []
        self.passwords_seen = []
        outer = self

        class Door(asyncssh.SSHServer):
            def password_auth_supported(self):
                return True

            def public_key_auth_supported(self):
                return True

            def validate_password(self, username, password):
                outer.passwords_seen.append(password)
                return (username, password) == (USER, PASSWORD)

            def validate_public_key(self, username, key):
                return username == USER and key.public_data in [known.public_data for known in outer.client_keys]

        async def listen():
            return await asyncssh.listen(
                LOOPBACK, 0, server_factory=Door, server_host_keys=self.host_keys, sftp_factory=sftp_factory
            )

        self.loop = asyncio.new_event_loop()
        self.listener = self.loop.run_until_complete(listen())
        self.port = self.listener.get_port()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    def address(self, folder, port=None):
        root = f"sftp://{USER}@{LOOPBACK}:{port or self.port}/{folder.as_posix().lstrip('/')}"
        return Address(name="remote", root=root, password=PASSWORD, settings={"host_key": self.host_key})

    def close(self):
        stop_serving(self.listener, self.loop, self.thread)


@dataclass
class FolderPlace:
    """A location, and a way to its files that does not go through the product."""

    address: Address
    folder: Path
    relay: Relay | None = None

    def put(self, path, content=b""):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_bytes(content)

    def contents(self):
        files = (file for file in self.folder.rglob("*") if file.is_file())
        return {file.relative_to(self.folder).as_posix(): file.read_bytes() for file in files}


@dataclass
class BucketPlace:
    address: Address
    backend: object
    bucket: str
    relay: Relay

    def put(self, path, content=b""):
        self.backend.put_object(self.bucket, f"root/{path}", content)

    def contents(self):
        keys = self.backend.get_bucket(self.bucket).keys
        return {name.removeprefix("root/"): self.backend.get_object(self.bucket, name).value for name in keys}


@pytest.fixture(scope="session")
def sftp_server():
    with contextlib.closing(SftpServer()) as server:
        yield server


@contextlib.contextmanager
def without_aws_settings():
    """Keeps boto3 from looking at any configuration or credentials of this machine."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_PROXY", LOOPBACK)
        patch.setenv("no_proxy", LOOPBACK)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            patch.setenv(name, os.devnull)
        yield


@pytest.fixture(scope="session")
def s3_server():
    """The port of moto's server."""
    from moto.server import ThreadedMotoServer

    with without_aws_settings():
        logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
        server = ThreadedMotoServer(LOOPBACK, 0, verbose=False)
        server.start()
        yield server.get_host_and_port()[1]
        server.stop()


@pytest.fixture
def local_place(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    return FolderPlace(Address(name="local", root=str(folder)), folder)


@pytest.fixture
def sftp_place(sftp_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sftp")
    with contextlib.closing(Relay(sftp_server.port)) as relay:
        yield FolderPlace(sftp_server.address(folder, relay.port), folder, relay)


@pytest.fixture
def s3_place(s3_server):
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends

    backend, bucket = s3_backends[DEFAULT_ACCOUNT_ID]["aws"], uuid.uuid4().hex
    backend.create_bucket(bucket, "us-east-1")
    with contextlib.closing(Relay(s3_server)) as relay:
        address = Address(
            name="remote",
            root=f"s3://{bucket}/root",
            password="testing",
            settings={"access_key": "testing", "endpoint": f"http://{LOOPBACK}:{relay.port}"},
        )
        yield BucketPlace(address, backend, bucket, relay)


@pytest.fixture(params=["local", "sftp", "ftps", "s3", CEPH])
def place(request):
    return request.getfixturevalue(f"{request.param}_place")


@pytest.fixture(params=["sftp", "ftps", "s3", CEPH])
def remote_place(request):
    return request.getfixturevalue(f"{request.param}_place")
