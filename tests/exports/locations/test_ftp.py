"""What is particular to FTP, on vsftpd."""

import os
import stat
from dataclasses import replace
from datetime import datetime

import pytest

from exports.common.errors import DeniedError, ServerAwayError, UnavailableError
from exports.locations import ftp_client, open_store, sessions
from exports.locations.ftp_client import Client
from exports.locations.ftp_listings import entries_of
from tests.exports.locations.test_stores import LARGE, anything, listed, read, write
from tests.support import certificates
from tests.support.vsftpd import PLAIN, FtpServer


@pytest.fixture
def sent(monkeypatch):
    """The commands that the client sends."""
    lines, putline = [], Client.putline
    monkeypatch.setattr(Client, "putline", lambda client, line: putline(client, line) or lines.append(line))
    return lines


def refusal(address):
    """The error that a look at the location gives, which must be of the kind that is not tried again."""
    with pytest.raises(UnavailableError) as caught, open_store(address) as store:
        store.check()
    assert type(caught.value) is UnavailableError
    return str(caught.value)


def test_a_certificate_of_an_unknown_authority_gets_no_password(ftps_place, tmp_path, sent):
    certificates.issue(tmp_path)
    for settings in ({}, {"ca_file": str(tmp_path / "ca.pem")}):
        assert "certificate is not trusted" in refusal(replace(ftps_place.address, settings=settings))
    assert sent == ["AUTH TLS"] * 2


@pytest.mark.parametrize(
    ("certificate", "reason"),
    [
        ({"hosts": ["bank.test"]}, "mismatch"),
        ({"not_before": datetime(2001, 1, 1), "not_after": datetime(2002, 1, 1)}, "expired"),
    ],
)
def test_a_certificate_must_name_the_host_and_be_in_date(certificate, reason, sent):
    with FtpServer(certificate) as server:
        assert reason in refusal(server.place().address)
    assert sent == ["AUTH TLS"]


def test_the_ca_file_may_be_the_servers_own_certificate_and_must_be_one(ftps_server, ftps_place, tmp_path):
    def trusting(file):
        return replace(ftps_place.address, settings={"ca_file": str(file)})

    with open_store(trusting(ftps_server.folder / "server.pem")) as store:
        assert listed(store) == []
    assert "No such file" in refusal(trusting(tmp_path / "ca.pem"))
    assert "no certificate in PEM form" in refusal(trusting(ftps_server.folder / "passwords"))


def test_a_server_without_tls_is_reached_only_as_ftp(tmp_path, sent):
    with FtpServer(**PLAIN) as server:
        assert "offers no TLS" in refusal(server.place("ftps").address)
        assert sent == ["AUTH TLS"]
        with open_store((place := server.place("ftp")).address) as store:
            write(store, "in/a.csv", b"1\r\n2\n", tmp_path)
            assert {path: read(store, path, tmp_path) for path in listed(store)} == {"in/a.csv": b"1\r\n2\n"}
        assert place.contents() == {"in/a.csv": b"1\r\n2\n"}


def test_a_server_that_encrypts_only_the_login_gets_no_file(sent):
    with FtpServer(cmds_denied="PROT", force_anon_data_ssl="NO") as server:
        assert "will not encrypt files" in refusal(server.place().address)
    assert sent[-1] == "PROT P"


def test_on_the_implicit_port_tls_starts_at_once(monkeypatch, tmp_path):
    with FtpServer(implicit_ssl="YES") as server, open_store((place := server.place()).address) as store:
        monkeypatch.setattr(ftp_client, "IMPLICIT_PORT", server.port)
        write(store, "a.csv", b"1", tmp_path)
        assert place.contents() == {"a.csv": b"1"}


def test_a_wrong_password_is_sent_once_and_not_shown(ftps_place, sent):
    error = refusal(replace(ftps_place.address, password="hunter2"))
    assert "did not accept the user 'ftp'" in error and "hunter2" not in error
    assert sent.count("PASS hunter2") == 1


def test_a_name_cannot_carry_a_command(ftps_place, tmp_path):
    ftps_place.put("a.csv", b"1")
    with open_store(ftps_place.address) as store, pytest.raises(UnavailableError, match="line break"):
        write(store, "b\r\nDELE a.csv", b"2", tmp_path)
    assert ftps_place.contents() == {"a.csv": b"1"}


def test_names_that_a_listing_garbles_are_kept_apart(ftps_place, tmp_path):
    names = [" a.csv", ".a.csv", "a -> b -> c.csv", "a.csv", "a.csv ", "{x,y}*/a.csv"]
    for name in names:
        ftps_place.put(name, name.encode())
    with open_store(ftps_place.address) as store:
        assert [read(store, path, tmp_path).decode() for path in listed(store)] == names


def test_a_file_has_its_exact_time_however_old_it_is(ftps_place):
    ftps_place.put("a.csv")
    os.utime(ftps_place.folder / "a.csv", (0, 951_827_696))
    with open_store(ftps_place.address) as store:
        assert [file.modified_ns for file in store.scan(anything, anything)] == [951_827_696 * 10**9]


@pytest.mark.parametrize("mode", [0o100, 0], ids=["listing", "entering"])
def test_a_closed_folder_is_not_taken_for_empty(ftps_place, mode):
    ftps_place.put("in/a.csv")
    (ftps_place.folder / "in").chmod(mode)
    with open_store(ftps_place.address) as store, pytest.raises(DeniedError, match="list in"):
        listed(store)
    (ftps_place.folder / "in").chmod(0o700)


def test_a_file_whose_size_is_withheld_is_not_taken_for_missing():
    with FtpServer(cmds_denied="SIZE") as server, open_store((place := server.place()).address) as store:
        place.put("a.csv")
        with pytest.raises(DeniedError):
            store.stat("a.csv")


def test_an_upload_that_the_server_takes_for_whole_is_measured(ftps_place, tmp_path, monkeypatch):
    upload = Client.upload
    monkeypatch.setattr(Client, "upload", lambda client, file, place: file.read(5) and upload(client, file, place))
    with open_store(ftps_place.address) as store, pytest.raises(ServerAwayError, match="has 4 of its 9 bytes"):
        write(store, "a.csv", LARGE[:9], tmp_path)


def test_a_server_that_will_not_replace_a_file_has_the_old_one_step_aside(ftps_place, monkeypatch):
    def rename_as_on_windows(client, source, target, rename=Client.rename):
        if os.path.lexists(target):
            raise PermissionError("550 Cannot create a file when that file already exists.")
        rename(client, source, target)

    monkeypatch.setattr(Client, "rename", rename_as_on_windows)
    ftps_place.put("a.csv", b"new")
    ftps_place.put("b.csv", b"old")
    with open_store(ftps_place.address) as store:
        store.rename("a.csv", "b.csv")
    assert ftps_place.contents() == {"b.csv": b"new"}


def test_a_login_that_was_dropped_while_idle_is_made_again(ftps_place, monkeypatch):
    monkeypatch.setattr(sessions, "IDLE_SECONDS", 0)
    ftps_place.put("a.csv")
    with open_store(ftps_place.address) as store:
        store.check()
        store.client.sendcmd("QUIT")
        assert listed(store) == ["a.csv"]


def test_a_windows_listing_is_read_and_an_unknown_one_refused():
    found = entries_of(["02-29-24  03:25PM       <DIR>          in box", "10-23-2026  15:25     1234 a b.csv"])
    assert [(name, stat.S_ISDIR(each.mode), each.size) for name, each in found.items()] == [
        ("in box", True, 0),
        ("a b.csv", False, 1234),
    ]
    with pytest.raises(OSError, match="unknown form"):
        entries_of(["A.CSV;1  2  1-JAN-2027"])
