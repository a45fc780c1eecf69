"""vsftpd on loopback. It runs without privileges, so its one account is the anonymous one, with a password."""

import contextlib
import os
import socket
import tempfile
from pathlib import Path

import pytest

from exports.locations import Address
from tests.support import certificates
from tests.support.databases import HOST, Server, find_program
from tests.support.remotes import PASSWORD, FolderPlace, Relay
from tests.support.requirements import require

RELAY_HOST = certificates.HOSTS[1]
DATA_PORTS = 12
ON = (
    "listen run_as_launching_user anonymous_enable secure_email_list_enable write_enable anon_upload_enable "
    "anon_mkdir_write_enable anon_other_write_enable ssl_enable allow_anon_ssl force_anon_logins_ssl "
    "force_anon_data_ssl require_ssl_reuse strict_ssl_read_eof"
)
OFF = "background seccomp_sandbox isolate isolate_network anon_world_readable_only port_enable"
PLAIN = {"ssl_enable": "NO", "force_anon_logins_ssl": "NO", "force_anon_data_ssl": "NO"}


class FtpServer(Server):
    """Insists on TLS for the login and for each transfer, unless `settings` say otherwise."""

    def __init__(self, certificate=None, **settings):
        super().__init__()
        self.certificate, self.settings = certificate or {}, settings

    def initialise(self):
        require(find_program("vsftpd"), "vsftpd")
        certificates.issue(self.folder, **self.certificate)
        (self.folder / "passwords").write_text(f"{PASSWORD}\n")
        self.data_ports = _free_range()

    def command(self):
        settings = dict.fromkeys(ON.split(), "YES") | dict.fromkeys(OFF.split(), "NO")
        settings |= {
            "listen_address": HOST,
            "listen_port": self.port,
            "pasv_min_port": self.data_ports[0],
            "pasv_max_port": self.data_ports[-1],
            "anon_root": self.folder,
            "anon_umask": "022",
            "email_password_file": self.folder / "passwords",
            "rsa_cert_file": self.folder / "server.pem",
            "ssl_ciphers": "HIGH",
            "delay_failed_login": 0,
        }
        config = self.folder / "config"
        config.write_text("".join(f"{name}={value}\n" for name, value in (settings | self.settings).items()))
        os.chown(config, self.folder.stat().st_uid, -1)
        return [find_program("vsftpd"), config]

    def connect(self):
        return socket.create_connection((HOST, self.port))

    def place(self, scheme="ftps", relay=None):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        server = f"{RELAY_HOST}:{relay.port}" if relay else f"{HOST}:{self.port}"
        settings = {"ca_file": str(self.folder / "ca.pem")} if scheme == "ftps" else {}
        address = Address(name="remote", root=f"{scheme}://ftp@{server}{folder}", password=PASSWORD, settings=settings)
        os.chown(folder, self.folder.stat().st_uid, -1)
        return FtpPlace(address, folder, relay)

    @contextlib.contextmanager
    def relayed_place(self, scheme="ftps"):
        """Transfers pass the relay too: it has the server's data ports, on another address of loopback."""
        with contextlib.closing(Relay(self.port, RELAY_HOST)) as relay:
            for port in self.data_ports:
                relay.forward(port, port)
            yield self.place(scheme, relay)


class FtpPlace(FolderPlace):
    def put(self, path, content=b""):
        super().put(path, content)
        for each in (Path(path), *Path(path).parents):
            os.chown(self.folder / each, self.folder.stat().st_uid, -1)


def _free_range():
    """Ports in a row from one that the system chooses, all free on the relay's address."""
    while True:
        with contextlib.suppress(OSError, OverflowError), contextlib.ExitStack() as held:
            first = held.enter_context(socket.create_server((RELAY_HOST, 0))).getsockname()[1]
            for port in range(first + 1, first + DATA_PORTS):
                held.enter_context(socket.create_server((RELAY_HOST, port)))
            return range(first, first + DATA_PORTS)


@pytest.fixture(scope="session")
def ftps_server():
    with FtpServer() as server:
        yield server


@pytest.fixture
def ftps_place(ftps_server):
    with ftps_server.relayed_place() as place:
        yield place
