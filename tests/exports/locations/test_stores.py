"""One suite for every kind of location."""

import os
import random
import sys
from dataclasses import replace

import pytest
from botocore.exceptions import ClientError

from exports.common.errors import DataError, MissingExtraError, SettingError, UnavailableError
from exports.locations import Address, check_root, open_store
from tests.exports.locations.mail_place import MailPlace, WithoutMessages
from tests.support.remotes import CEPH

LARGE = random.Random(1).randbytes(9_000_000)
SLOW_MAIL = pytest.param("mail", marks=pytest.mark.slow)


def anything(path):
    return True


def listed(store, wants_file=anything, wants_folder=anything):
    return sorted(file.path for file in store.scan(wants_file, wants_folder))


def write(store, path, content, scratch):
    with store.create(path, scratch) as file:
        file.write_bytes(content)


def read(store, path, scratch):
    with store.fetch(path, scratch) as file:
        return file.read_bytes()


@pytest.fixture(params=["local", "sftp", "ftps", "s3", "mail", CEPH])
def place(request):
    return request.getfixturevalue(f"{request.param}_place")


@pytest.fixture(params=["sftp", "ftps", "s3", "mail", CEPH])
def remote_place(request):
    return request.getfixturevalue(f"{request.param}_place")


@pytest.fixture
def mail_place(mailbox):
    return MailPlace(mailbox)


@pytest.fixture
def store(place):
    with opened(place) as store:
        yield store


def opened(place, **options):
    store = open_store(place.address, **options)
    return WithoutMessages(store) if isinstance(place, MailPlace) else store


@pytest.fixture(params=["local", "sftp", "ftps"])
def folder_place(request):
    return request.getfixturevalue(f"{request.param}_place")


def test_awkward_names_are_listed_read_moved_and_deleted(place, store, tmp_path):
    names = ["-rf.csv", "100% a+b #1.csv", "in box/r[1].csv", "r1.csv", "Übersicht (März).csv"]
    for name in names:
        place.put(name, name.encode())
    assert listed(store) == names
    for name in names:
        assert read(store, name, tmp_path) == name.encode()
        store.rename(name, f"done/2027/{name}")
    store.delete("done/2027/r1.csv")
    assert place.contents() == {f"done/2027/{name}": name.encode() for name in names if name != "r1.csv"}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("place", ["local", "sftp", "ftps", "s3", SLOW_MAIL, CEPH], indirect=True)
def test_2500_files_are_all_listed(place, store):
    names = [f"in/{number:04}.csv" for number in range(2500)]
    for name in names:
        place.put(name)
    assert listed(store) == names


def test_only_wanted_files_in_wanted_folders_are_listed(place, store):
    for name in ["a.csv", "a.txt", "in/b.csv", "in/deep/c.csv", "out/d.csv"]:
        place.put(name)
    assert listed(store, lambda path: path.endswith(".csv"), lambda path: path == "in") == ["a.csv", "in/b.csv"]


def test_stat_agrees_with_the_listing_and_sees_a_change(place, store):
    place.put("in/a.csv", b"123")
    [found] = store.scan(anything, anything)
    assert (found.size, found.version) == (3, store.stat("in/a.csv").version)
    place.put("in/a.csv", b"1234")
    assert store.stat("in/a.csv").version != found.version
    assert [store.stat(path) for path in ("in", "in/b.csv", "no/b.csv")] == [None, None, None]


@pytest.mark.parametrize("place", ["local", "sftp", "ftps", "s3", CEPH], indirect=True)
@pytest.mark.parametrize("content", [b"", LARGE], ids=["empty", "large"])
def test_a_file_made_under_a_hidden_name_replaces_the_old_one(place, store, tmp_path, content):
    place.put("out/a.csv", b"old")
    write(store, "out/.a.tmp", content, tmp_path)
    store.rename("out/.a.tmp", "out/a.csv")
    assert place.contents() == {"out/a.csv": content}
    assert read(store, "out/a.csv", tmp_path) == content


def test_renaming_a_file_to_itself_keeps_it(place, store):
    place.put("a.csv", b"1")
    store.rename("a.csv", "./a.csv")
    store.delete("never/there.csv")
    assert place.contents() == {"a.csv": b"1"}


@pytest.mark.parametrize("path", ["../a.csv", "in/../../a.csv", "/a.csv", "..\\a.csv"])
def test_a_path_cannot_leave_the_root(place, store, tmp_path, path):
    place.put("a.csv", b"1")
    for attempt in (
        lambda: store.stat(path),
        lambda: store.delete(path),
        lambda: store.rename("a.csv", path),
        lambda: read(store, path, tmp_path),
        lambda: write(store, path, b"2", tmp_path),
    ):
        with pytest.raises(DataError):
            attempt()
    assert place.contents() == {"a.csv": b"1"}


def test_a_missing_root_is_unavailable_and_not_empty(place):
    root = place.address.root
    gone = "s3://no-such-bucket/root" if root.startswith("s3") else f"{root}/gone"
    with open_store(replace(place.address, root=gone)) as store:
        for attempt in (store.check, lambda: listed(store), lambda: store.stat("a.csv")):
            with pytest.raises(UnavailableError, match=place.address.name):
                attempt()


def test_a_link_cannot_lead_out_or_offer_a_file_twice(folder_place, tmp_path):
    (tmp_path / "private.csv").write_text("private")
    folder_place.put("a.csv", b"1")
    links = {"out": tmp_path, "b.csv": tmp_path / "private.csv", "c.csv": tmp_path / "new.csv", "d.csv": "a.csv"}
    for name, target in {**links, "loop": "."}.items():
        (folder_place.folder / name).symlink_to(target)
    with open_store(folder_place.address) as store:
        assert listed(store) == ["a.csv"]
        assert listed(store, lambda path: path == "d.csv") == ["d.csv"]
        for path in ("out/private.csv", "b.csv", "c.csv", "out/new/e.csv"):
            with pytest.raises(DataError, match="through a link"):
                read(store, path, tmp_path)
            with pytest.raises(DataError, match="through a link"):
                write(store, path, b"2", tmp_path)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"private.csv": "private"}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux allows such names.")
def test_a_name_that_is_not_utf8_can_be_read(folder_place, tmp_path):
    folder_place.put(os.fsdecode(b"M\xe4rz.csv"), b"1")
    with open_store(folder_place.address) as store:
        assert [read(store, path, tmp_path) for path in listed(store)] == [b"1"]


def test_a_dropped_connection_is_unavailable_and_the_next_try_works(remote_place, tmp_path):
    remote_place.put("a.csv", LARGE)
    with opened(remote_place) as store:
        attempts = [lambda: read(store, "a.csv", tmp_path), lambda: write(store, ".b", LARGE[:999_999], tmp_path)]
        # A mailbox takes no files.
        for attempt in attempts[:1] if isinstance(remote_place, MailPlace) else attempts:
            remote_place.relay.drop_after(300_000)
            with pytest.raises(UnavailableError):
                attempt()
        remote_place.relay.restore()
        assert read(store, "a.csv", tmp_path) == LARGE
    assert list(tmp_path.iterdir()) == []


def test_a_listing_that_is_cut_off_is_not_taken_for_complete(remote_place):
    for number in range(600):
        remote_place.put(f"{number}.csv")
    with opened(remote_place) as store:
        store.stat("0.csv")
        remote_place.relay.drop_after(30_000)
        with pytest.raises(UnavailableError):
            listed(store)


@pytest.mark.parametrize("passed", [0, 300_000], ids=["at once", "midway"])
def test_a_silent_server_times_out(remote_place, tmp_path, passed):
    remote_place.put("a.csv", LARGE)
    remote_place.relay.stall_after(passed)
    with opened(remote_place, timeout=0.5) as store, pytest.raises(UnavailableError):
        read(store, "a.csv", tmp_path)


def test_renaming_a_missing_file_keeps_the_target(remote_place):
    remote_place.put("b.csv", b"1")
    with opened(remote_place) as store, pytest.raises(UnavailableError, match=r"rename \S*a\.csv"):
        store.rename("a.csv", "b.csv")
    assert remote_place.contents() == {"b.csv": b"1"}


@pytest.mark.slow
def test_ceph_hides_a_missing_file_from_keys_that_are_limited_to_a_prefix(ceph_place):
    with pytest.raises(ClientError, match="403"):
        ceph_place.client.head_object(Bucket=ceph_place.bucket, Key="root/a.csv")
    with open_store(ceph_place.address) as store:
        assert store.stat("a.csv") is None
        store.delete("a.csv")


def test_a_403_is_a_missing_file_only_if_a_listing_lacks_it(s3_place):
    def forbid(**_):
        raise ClientError({"Error": {"Code": "403"}, "ResponseMetadata": {"HTTPStatusCode": 403}}, "HeadObject")

    s3_place.put("a.csv.bak")
    with open_store(s3_place.address) as store:
        store.client.head_object = forbid
        assert store.stat("a.csv") is None
        with pytest.raises(UnavailableError, match="403"):
            store.stat("a.csv.bak")


def test_a_bucket_lists_no_folder_markers_or_neighbours(s3_place):
    for name in ["in/", "in/a.csv", "../b.csv"]:
        s3_place.put(name)
    s3_place.backend.put_object(s3_place.bucket, "root2/c.csv", b"")
    with open_store(s3_place.address) as store:
        assert listed(store) == ["in/a.csv"]


@pytest.mark.parametrize(
    ("module", "root", "extra"),
    [
        ("paramiko", "sftp://a@b/c", "sftp"),
        ("boto3", "s3://ab", "s3"),
        ("ftputil", "ftps://a@b", "ftp"),
        ("imapclient", "imaps://a@b/INBOX", "imap"),
    ],
)
def test_a_missing_extra_gives_the_install_command(monkeypatch, module, root, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtraError, match=rf"pip install .*\[{extra}\]"):
        open_store(Address(name="remote", root=root))


def test_well_formed_roots_pass():
    for root in ["/data", r"C:\data", "sftp://a@b", "sftp://a@corp@[::1]:2222/in box", "S3://bucket", "s3://b.c/d/"]:
        check_root(root)


@pytest.mark.parametrize(
    ("root", "reason"),
    [
        ("http://a@b/c", "A root is a folder"),
        ("sftp:/a@b/c", "A root is a folder"),
        ("sftp://b/c", "user and a host"),
        ("sftp://a@/c", "user and a host"),
        ("sftp://a@b:port/c", "port"),
        ("sftp://a:hunter2@b/c", "Keep the password out"),
        ("imap://a@b/INBOX", "imaps://"),
        ("imaps://a@b/", "Name the mailbox's folder"),
        ("ftps://a:hunter2@b/c", "Keep the password out"),
        ("s3:///c", "s3://bucket/prefix"),
        ("s3://bucket/../c", "may not hold"),
    ],
)
def test_a_malformed_root_is_refused(root, reason):
    with pytest.raises(SettingError, match=reason) as caught:
        check_root(root)
    assert "hunter2" not in str(caught.value)
