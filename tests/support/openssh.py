"""OpenSSH's own server on loopback, with accounts that are limited as banks limit them.

It runs without privileges. nss_wrapper gives it a list of users of its own, who are all the user that it runs as.
"""

import os
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from exports.locations import Address
from tests.support.databases import HOST, Server, find_program
from tests.support.remotes import PASSWORD, FolderPlace
from tests.support.requirements import require

# PASSWORD, as crypt(3) has it.
HASH = "$5$tests$h/raKQxkrP0gO3KG9G5FlF/3pa0SjlvbXJ0hITqzKK5"
# By account, the requests that it is denied.
DENIED = {
    "plain": "posix-rename,fsync",
    "blind": "remove,read",
    "dropper": "rename,posix-rename,remove,read,fsync,setstat,fsetstat,opendir",
    "fixed": "rename,posix-rename",
}
# By account, how it must log in.
METHODS = {"keyfirst": "publickey,password", "keylast": "password,publickey"}


class OpenSshServer(Server):
    def initialise(self):
        wrapper = next(Path("/usr/lib").glob("*/libnss_wrapper.so"), None)
        require(find_program("sshd") and wrapper, "openssh-server and libnss-wrapper")
        self.wrapper, owner = wrapper, self.folder.stat()
        users = ["analyst", *DENIED, *METHODS]
        entries = [f"{user}:{HASH}:{owner.st_uid}:{owner.st_gid}::{self.folder}:/bin/sh\n" for user in users]
        (self.folder / "passwd").write_text("".join(entries))
        (self.folder / "group").write_text(f"users:x:{owner.st_gid}:\n")
        for name, kind in [("ed25519", "ed25519"), ("rsa", "rsa"), ("client", "ed25519")]:
            self.run(*self.wrapped("ssh-keygen"), "-q", "-t", kind, "-b", "2048", "-N", "", "-f", name)
        settings = [
            f"HostKey {self.folder}/ed25519",
            f"HostKey {self.folder}/rsa",
            f"AuthorizedKeysFile {self.folder}/client.pub",
            f"ListenAddress {HOST}",
            "PidFile none",
            "StrictModes no",
            "Subsystem sftp internal-sftp",
            *(f"Match User {user}\nForceCommand internal-sftp -P {requests}" for user, requests in DENIED.items()),
            *(f"Match User {user}\nAuthenticationMethods {methods}" for user, methods in METHODS.items()),
        ]
        (self.folder / "config").write_text("\n".join(settings))

    def wrapped(self, program):
        lists = [f"NSS_WRAPPER_{name.upper()}={self.folder / name}" for name in ("passwd", "group")]
        return ["env", f"LD_PRELOAD={self.wrapper}", *lists, find_program(program)]

    def command(self):
        return [*self.wrapped("sshd"), "-D", "-e", "-f", self.folder / "config", "-p", str(self.port)]

    def connect(self):
        return socket.create_connection((HOST, self.port))

    def fingerprint(self, kind):
        return subprocess.check_output(["ssh-keygen", "-l", "-f", self.folder / f"{kind}.pub"], text=True).split()[1]

    def place(self, user="analyst", parent=None):
        folder = Path(tempfile.mkdtemp(dir=parent or self.folder))
        settings = {"host_key": (self.folder / "ed25519.pub").read_text()}
        root = f"sftp://{user}@{HOST}:{self.port}{folder}"
        place = OwnedPlace(Address(name="remote", root=root, password=PASSWORD, settings=settings), folder)
        place.owner = self.folder.stat()
        place.hand_over()
        return place


@dataclass
class OwnedPlace(FolderPlace):
    """Its files belong to the user that the server runs as."""

    def put(self, path, content=b""):
        super().put(path, content)
        self.hand_over()

    def hand_over(self):
        for path in (self.folder, *self.folder.rglob("*")):
            os.chown(path, self.owner.st_uid, self.owner.st_gid)


@pytest.fixture(scope="session")
def openssh():
    with OpenSshServer() as server:
        yield server
