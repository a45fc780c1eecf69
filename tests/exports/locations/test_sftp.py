import contextlib
import random
from dataclasses import replace

import asyncssh
import pytest

from exports.common.errors import SettingError, UnavailableError
from exports.locations import open_store
from tests.support.remotes import SftpServer


def size_seen(address):
    with open_store(address) as store:
        return store.stat("a.csv").size


@pytest.fixture
def address(sftp_place):
    sftp_place.put("a.csv", b"123")
    return sftp_place.address


@pytest.mark.parametrize("form", ["{key}", "# ours\n[host]:22 {key} comment", "{print}", "256 {print} host (ED25519)"])
def test_a_host_key_is_a_line_or_a_fingerprint(address, sftp_server, form):
    host_key = form.format(key=sftp_server.host_key, print=sftp_server.fingerprint)
    assert size_seen(replace(address, settings={"host_key": host_key})) == 3


@pytest.mark.parametrize("form", ["", "{old}", "@revoked * {new}"], ids=["missing", "changed", "revoked"])
def test_an_unknown_server_is_shown_and_never_sent_the_password(sftp_server, tmp_path, form):
    with contextlib.closing(SftpServer()) as other:
        host_key = form.format(old=sftp_server.host_key, new=other.host_key)
        with pytest.raises(UnavailableError, match="host key") as caught:
            size_seen(replace(other.address(tmp_path), settings={"host_key": host_key}))
    assert other.fingerprint in str(caught.value)
    assert other.passwords_seen == []


def test_of_several_host_keys_the_known_one_is_asked_for(tmp_path):
    (tmp_path / "a.csv").write_text("1")
    with contextlib.closing(SftpServer(key_types=("ssh-rsa", "ssh-ed25519"))) as server:
        assert size_seen(server.address(tmp_path)) == 1


def test_a_wrong_password_names_the_user(address):
    with pytest.raises(UnavailableError, match="did not accept the user 'analyst'"):
        size_seen(replace(address, password="wrong"))


@pytest.mark.parametrize(
    ("kind", "form", "passphrase"),
    [("ssh-ed25519", "openssh", None), ("ssh-rsa", "pkcs1-pem", None), ("ecdsa-sha2-nistp256", "pkcs8-pem", "phrase")],
)
def test_a_private_key_signs_in_as_text_or_as_a_file(address, sftp_server, tmp_path, kind, form, passphrase):
    key = asyncssh.generate_private_key(kind)
    sftp_server.client_keys.append(key)
    key.write_private_key(tmp_path / "key", form, passphrase)
    for given in (str(tmp_path / "key"), (tmp_path / "key").read_text().replace("\n", "\r\n")):
        assert (
            size_seen(replace(address, settings={**address.settings, "private_key": given}, password=passphrase or ""))
            == 3
        )
    with_password = replace(address, settings={**address.settings, "private_key": given}, password="unwanted")
    with pytest.raises(SettingError, match="passphrase") if passphrase else contextlib.nullcontext():
        size_seen(with_password)
    assert not {"phrase", "unwanted"} & set(sftp_server.passwords_seen)


def test_a_server_without_extensions_still_replaces_a_file(tmp_path):
    class Plain(asyncssh.SFTPServer):
        def posix_rename(self, *paths):
            raise asyncssh.SFTPOpUnsupported("Unsupported")

        fsync = posix_rename

    (tmp_path / "a.csv").write_text("old")
    with contextlib.closing(SftpServer(Plain)) as server, open_store(server.address(tmp_path)) as store:
        with store.create(".a", tmp_path) as file:
            file.write_text("new")
        store.rename(".a", "a.csv")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.csv": "new"}


@pytest.mark.parametrize("failing", [0, 65_536, 98_304])
def test_a_write_that_the_server_refuses_is_not_taken_for_done(tmp_path, failing):
    class Full(asyncssh.SFTPServer):
        def write(self, file, offset, data):
            if offset == failing:
                raise asyncssh.SFTPFailure("No space left")
            return super().write(file, offset, data)

    with (
        contextlib.closing(SftpServer(Full)) as server,
        open_store(server.address(tmp_path)) as store,
        pytest.raises(UnavailableError, match="No space left"),
        store.create(".a", tmp_path) as file,
    ):
        file.write_bytes(b"x" * 100_000)


def test_a_file_that_the_server_refuses_when_it_is_closed_is_not_taken_for_done(tmp_path):
    class Checking(asyncssh.SFTPServer):
        def close(self, file):
            super().close(file)
            raise asyncssh.SFTPFailure("Quota exceeded")

    with (
        contextlib.closing(SftpServer(Checking)) as server,
        open_store(server.address(tmp_path)) as store,
        pytest.raises(UnavailableError, match="Quota exceeded"),
        store.create(".a", tmp_path) as file,
    ):
        file.write_bytes(b"x")


def test_a_download_fetches_each_byte_once_even_from_a_server_that_gives_short_reads(tmp_path):
    served = []

    class Sparing(asyncssh.SFTPServer):
        def read(self, file, offset, size):
            data = super().read(file, offset, min(size, 20_000))
            served.append(len(data))
            return data

    (tmp_path / "a.bin").write_bytes(content := random.Random(1).randbytes(5_000_001))
    with (
        contextlib.closing(SftpServer(Sparing)) as server,
        open_store(server.address(tmp_path)) as store,
        store.fetch("a.bin", tmp_path / "scratch") as copy,
    ):
        assert copy.read_bytes() == content
    assert sum(served) == len(content)
