import subprocess
import sys

import pytest

from exports.common.errors import SettingError
from exports.common.shapes import keys_of, load
from exports.locations import Address, check_root, is_remote, kinds, open_store
from exports.locations.contract import Kind
from exports.locations.roots import ServerRoot, parse_server_root
from exports.models import Location
from processes.definitions.shapes import LocationDef


def test_one_entry_adds_a_kind(monkeypatch):
    def parse(root):
        return parse_server_root(root, "webdav://user@host:21/folder", 21)

    webdav = Kind(
        scheme="webdav",
        form="webdav://user@host:21/folder",
        is_remote=True,
        settings={"host_key": "The server's fingerprint."},
        check_root=parse,
        open=lambda address, timeout: (parse(address.root), address.setting("host_key"), timeout),
    )
    monkeypatch.setattr(kinds, "KINDS", (*kinds.KINDS, webdav))

    address = Address(name="bank", root="WEBDAV://ada@bank/in", settings={"host_key": "abc"})
    assert open_store(address, 5) == (ServerRoot("ada", "bank", 21, "/in"), "abc", 5)
    assert kinds.schemes_with("host_key") == ("sftp", "webdav")
    with pytest.raises(SettingError, match="root: Give a user and a host, like webdav://"):
        load(LocationDef, {"name": "bank", "root": "webdav://bank"})
    with pytest.raises(SettingError, match="/INBOX or webdav://user@host:21/folder"):
        check_root("webdav:/ada@bank")


def test_each_setting_of_a_kind_is_a_key_and_a_column():
    only = {name: key.metadata["only"] for name, key in keys_of(LocationDef).items() if key.metadata.get("only")}
    assert only == {name: kinds.schemes_with(name) for kind in kinds.KINDS for name in kind.settings}
    assert (only["host_key"], only["region"]) == (("sftp",), ("s3",))
    assert only.keys() <= {field.name for field in Location._meta.fields}


@pytest.mark.parametrize(
    ("root", "expected"),
    [("/data", False), ("s3", False), (r"C:\data", False), (" SFTP://a@b", True), ("ftp://b", True), ("://b", True)],
)
def test_only_a_folder_is_not_remote(root, expected):
    assert is_remote(root) == expected


def test_a_secret_in_an_endpoint_is_refused_whatever_the_root():
    with pytest.raises(SettingError, match="endpoint: Give the secret key as the password"):
        load(LocationDef, {"name": "here", "root": "/data", "endpoint": "https://key:secret@storage"})


def test_checking_a_root_loads_no_library_of_its_kind():
    code = (
        "import sys; from exports.locations import check_root; check_root('sftp://a@b'); check_root('s3://ab');"
        "print({'paramiko', 'boto3'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("root", ["ftps://me@bank:21/in@2027", "ftps://me@[::1]/in@2027", "ftps://a@b@bank:21/c@d"])
def test_a_port_is_not_taken_for_a_password(root):
    location = load(LocationDef, {"name": "bank", "root": root})
    assert (location.root, location.password) == (root, None)
